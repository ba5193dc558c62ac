"""The colour overlay, in which what agrees is grey: its tones, and its pictures for paper."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.report import paint
from itk_transforms.report.indices import three
from itk_transforms.report.planes import View
from itk_transforms.report.volume import Volume
from itk_transforms.report.warp import Warp

_GREYS, _QUANTILES = np.linspace(0, 1, 256), np.linspace(0, 1, 65)
_OWN_CONTRAST = 0.15  # The share of it that an image keeps when it takes on another's histogram.
_SAMPLE = 2**15  # Voxels, for a histogram.
_STILL, _STILL_QUALITY = 360, 85  # Pixels across, and of JPEG.


@dataclass(frozen=True, eq=False)
class Overlay:
    """`tones` are, by side, the byte that each of 256 greys becomes.

    The moving image takes the fixed one's background, and nearly its histogram.
    """

    fixed: Volume
    moving: Volume
    warp: Warp
    tones: dict[str, np.ndarray]

    @classmethod
    def of(cls, fixed: Volume, moving: Volume, warp: Warp) -> Overlay:
        index = np.random.default_rng(0).integers(three(fixed.grid.size, 1), size=(_SAMPLE, 3))
        first, second = fixed.greys(index.astype(float)), moving.greys(warp(index.astype(float)))
        shared = np.isfinite(second)  # Histograms compare only over the same places.
        ours, theirs = _ink(fixed, first, _GREYS), _ink(moving, second, _GREYS)
        if shared.any():
            wanted = np.quantile(_ink(fixed, first, first[shared]), _QUANTILES)
            found = np.quantile(_ink(moving, second, second[shared]), _QUANTILES)
            own, lowest = np.unique(found, return_index=True)  # A flat background stays low.
            theirs += (1 - _OWN_CONTRAST) * (np.interp(theirs, own, wanted[lowest]) - theirs)
        inks = {"fixed": ours, "moving": theirs}
        tones = {side: paint.as_bytes(1 - x if fixed.bright else x) for side, x in inks.items()}
        return cls(fixed, moving, warp, tones)

    def still(self, view: View, through: Floats) -> str:
        """The address of a picture of the slice through an index."""
        size, spacing = three(self.fixed.grid.size, 1), three(self.fixed.grid.spacing, 1)
        longest = max((size * spacing)[axis] for axis, _ in (view.right, view.down))
        lines = []
        for axis, sign in view.right, view.down:
            count = max(1, round(_STILL * size[axis] * spacing[axis] / longest))
            lines.append(((np.arange(count) + 0.5) * size[axis] / count - 0.5)[::sign])
        index = np.tile(np.rint(through), (len(lines[1]), len(lines[0]), 1))
        index[..., view.right[0]], index[..., view.down[0]] = np.meshgrid(*lines)
        flat = index.reshape(-1, 3)
        first = self._toned("fixed", self.fixed.greys(flat))
        second = self._toned("moving", self.moving.greys(self.warp(flat)))
        channels = (second, first, second) if self.fixed.bright else (first, second, first)
        return paint.data_url(np.stack(channels, axis=-1).reshape(index.shape), _STILL_QUALITY)

    def _toned(self, side: str, greys: Floats) -> np.ndarray:
        tones = self.tones[side][paint.as_bytes(np.nan_to_num(greys))]
        return np.where(np.isnan(greys), np.uint8(255 * self.fixed.bright), tones)


def _ink(volume: Volume, sample: Floats, greys: Floats) -> Floats:
    """0 for the image's background, dark or bright, and 1 for nearly the most that it has."""
    known = sample[np.isfinite(sample)]
    low, high = np.percentile(known, [0.5, 99.5]) if len(known) else (0, 1)
    ink = np.interp(greys, (low, high) if low < high else (0, 1), (0, 1))
    return np.asarray(1 - ink if volume.bright else ink)
