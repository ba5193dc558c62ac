"""The separate pieces of the anatomy in an image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.constants import APART, SPECK
from itk_transforms.images.pyramid import Pyramid
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.findings import Finding, FindingKind
from itk_transforms.points.grid import Grid
from itk_transforms.voxels.content import foreground_mask

_BIOPSY = 0.001  # The share of a slide that the least tissue covers.
_ACROSS = {2: 250, 3: 60}  # The most voxels along an axis of the map of pieces.


@dataclass(frozen=True, eq=False)
class Pieces:
    """A coarse map of an image's pieces, numbered from 1 by falling size. Specks are 0."""

    grid: Grid
    labels: Ints

    @classmethod
    def of(cls, pyramid: Pyramid) -> Pieces:
        """Nuclei merge at this resolution. A cleft, or a stroke that is unknown, parts nothing."""
        finest = pyramid.finest.grid
        level = pyramid.level((finest.size * finest.spacing).max() / _ACROSS[pyramid.dimension])
        gaps, nearest = ndimage.distance_transform_edt(level.known < 0.5, return_indices=True)
        is_bridged = gaps < APART / 2 * max(gaps.shape)
        values = np.moveaxis(np.where(is_bridged, level.values[:, *nearest], np.nan), 0, -1)
        image = level.grid.image(values.squeeze(-1) if len(level.values) == 1 else values)
        mask = foreground_mask(image, _BIOPSY)
        inside = ndimage.maximum_filter(sitk.GetArrayFromImage(mask), 3)
        inside = ndimage.binary_fill_holes(ndimage.minimum_filter(inside, 3))
        labels = ndimage.label(inside)[0]
        sizes = np.bincount(labels.ravel())[1:]
        numbers = (np.argsort(np.argsort(-sizes)) + 1) * (sizes > SPECK * sizes.max())
        grid = pyramid.physical(level.grid)
        return cls(grid, np.r_[0, numbers][labels].reshape(grid.size[::-1]))

    @property
    def numbers(self) -> range:
        return range(1, self.labels.max() + 1)

    def points(self, number: int) -> Floats:
        return self.grid.points(np.flatnonzero(self.labels == number))

    def at(self, points: Floats) -> Ints:
        """The piece that each point lies in."""
        index = self.grid.to_index(points).round().astype(int)
        return np.asarray(self.labels[*index.clip(0, np.subtract(self.grid.size, 1)).T[::-1]])

    def place(self, number: int) -> str:
        """Where a piece lies, for a reader: in the unit of the pixels' size, or else in pixels."""
        centre = self.points(number).mean(axis=0) * self.grid.pixel_size / self.grid.spacing
        unit = "" if self.grid.calibration is None else f" {self.grid.units[0]}"
        return f"({', '.join(f'{x:.5g}' for x in centre.round(1))}){unit}"

    def finding(self, kind: FindingKind, number: int, predicate: str) -> Finding:
        """One about a piece of the fixed image, at its centre."""
        text = f"The piece of the fixed image around {self.place(number)} {predicate}"
        return Finding(kind, text).at([self.points(number).mean(axis=0)])

    def without_partner(self, number: int) -> Finding:
        return self.finding(
            "no partner",
            number,
            "matches nothing where it was put: click a few pairs on it, or register it alone with "
            "a mask.",
        )
