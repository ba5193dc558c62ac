"""The colour overlay, in which what agrees is grey: its tones, and its pictures for paper."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.report import paint
from itk_transforms.report.indices import index_of, padded_to_3d
from itk_transforms.report.planes import View
from itk_transforms.report.volume import Volume
from itk_transforms.report.warp import SampledWarp

_STILL = 300  # Pixels along the longer side of a picture for paper.


@dataclass(frozen=True, eq=False)
class Overlay:
    """`tones` are, by side, the byte that each of 256 greys becomes.

    The moving image takes the fixed one's background, and nearly its histogram.
    """

    fixed: Volume
    moving: Volume
    warp: SampledWarp
    tones: dict[str, np.ndarray]

    @classmethod
    def of(cls, fixed: Volume, moving: Volume, warp: SampledWarp, anatomy: Floats) -> Overlay:
        """The histograms are those at the points of `anatomy`, whatever the share of air is."""
        index = index_of(fixed.grid, anatomy)
        in_fixed, in_moving = fixed.greys(index), moving.greys(warp(index))
        # Greys from anywhere count for a window's range. NaN keeps them out of its histogram.
        compared = np.r_[in_moving, np.full(len(index), np.nan)]

        def window(volume: Volume, in_anatomy: Floats) -> paint.Window:
            sample = np.r_[in_anatomy, _anywhere(volume, len(index))]
            return paint.Window.of([sample], volume.bright, [compared])

        of_fixed, of_moving = window(fixed, in_fixed), window(moving, in_moving)
        greys = np.linspace(0, 1, 256)
        tones = {
            "fixed": of_fixed.shades(greys, of_fixed),
            "moving": of_moving.shades(greys, of_fixed),
        }
        return cls(fixed, moving, warp, tones)

    def still(self, view: View, through: Floats) -> str:
        """The address of a picture of the slice through a physical point."""
        plane = view.plane(self.fixed.grid, through, _STILL)
        index = index_of(self.fixed.grid, plane.points())
        first = self.toned("fixed", self.fixed.greys(index)).reshape(plane.size[1::-1])
        second = self.toned("moving", self.moving.greys(self.warp(index))).reshape(first.shape)
        return paint.data_url(paint.magenta_and_green(first, second, self.fixed.bright))

    def toned(self, side: str, greys: Floats) -> np.ndarray:
        """The bytes of a side's `Volume.greys`. What lies outside it is background."""
        tones = self.tones[side][paint.as_bytes(np.nan_to_num(greys))]
        return np.where(np.isnan(greys), np.uint8(255 if self.fixed.bright else 0), tones)


def _anywhere(volume: Volume, count: int) -> Floats:
    """Greys from all over an image, which give its range."""
    size = padded_to_3d(volume.grid.size, 1)
    return volume.greys(np.random.default_rng(0).integers(size, size=(count, 3)).astype(float))
