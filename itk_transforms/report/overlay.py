"""The colour overlay, in which what agrees is grey: its tones, and its pictures for paper."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.report import paint
from itk_transforms.report.indices import index_of, three
from itk_transforms.report.planes import View
from itk_transforms.report.volume import Volume
from itk_transforms.report.warp import SampledWarp

_STILL = 300  # Pixels across.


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
        within = fixed.greys(index), moving.greys(warp(index))
        compared = np.r_[within[1], np.full(len(index), np.nan)]
        ours, theirs = (
            paint.Window.of(
                [np.r_[greys, _anywhere(volume, len(index))]], volume.bright, [compared]
            )
            for volume, greys in zip((fixed, moving), within, strict=True)
        )
        greys = np.linspace(0, 1, 256)
        tones = {"fixed": ours.shades(greys, ours), "moving": theirs.shades(greys, ours)}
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
        return np.where(np.isnan(greys), np.uint8(255 * self.fixed.bright), tones)


def _anywhere(volume: Volume, count: int) -> Floats:
    """Greys from all over an image, which give its range."""
    size = three(volume.grid.size, 1)
    return volume.greys(np.random.default_rng(0).integers(size, size=(count, 3)).astype(float))
