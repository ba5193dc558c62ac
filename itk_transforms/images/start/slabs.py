"""Stacks that are too thin for a search in 3D to find their pose, or their scale in depth."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.start.features import Content
from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.grid import Grid

_THIN = 1 / 6  # Of the width: the side of one of the cells in which a volume's pose is tested.


@dataclass(frozen=True)
class Slab:
    """`plane` is one slice as thick as the whole, across `axis`."""

    whole: Content
    plane: Grid
    axis: int

    @classmethod
    def of(cls, whole: Content) -> Slab | None:
        grid = Grid.of(whole.image)
        extent = grid.size * grid.spacing
        if whole.outline.dimension < 3 or extent.min() > _THIN * np.median(extent):
            return None
        axis = int(extent.argmin())
        along = np.eye(3, dtype=int)[axis]
        plane = grid.block(along * (grid.size[axis] - 1) / 2, np.where(along, 1, grid.size))
        return cls(whole, replace(plane, spacing=np.where(along, extent, grid.spacing)), axis)

    @property
    def normal(self) -> Floats:
        return self.plane.direction[:, self.axis]

    def projected(self) -> Content:
        """The sum of its slices, as a picture."""

        def flat(image: sitk.Image, how: np.ufunc) -> sitk.Image:
            voxels = sitk.GetArrayViewFromImage(image)
            return self.plane.image(how.reduce(voxels, 2 - self.axis, keepdims=True))

        image, mask = self.whole.image, self.whole.mask
        if mask is not None:
            mask = flat(Grid.of(image).sample(mask, sitk.sitkNearestNeighbor), np.maximum)
        return Content.of(flat(image, np.add), mask)

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        """The points' feet on the middle plane, and their heights above it."""
        heights = (points - self.plane.origin) @ self.normal
        return points - np.outer(heights, self.normal), heights


def extruded(fixed: Slab, moving: Slab, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Rough pairs as pairs on both faces, with one shift in depth and no stretch.

    If the planes are mirrored, the slab was turned over.
    """
    (x, above_x), (y, above_y) = fixed.split(x), moving.split(y)
    linear = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean(axis=0), rcond=1e-6)[0].T
    sign = np.sign(np.linalg.det(linear + np.outer(moving.normal, fixed.normal)))
    shift, half = np.median(above_y - sign * above_x), fixed.plane.spacing[fixed.axis] / 2
    return (
        np.vstack([x + height * fixed.normal for height in (-half, half)]),
        np.vstack([y + (sign * height + shift) * moving.normal for height in (-half, half)]),
    )
