"""Both images on one isotropic grid in the fixed space, at a chosen resolution."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.outline import Outline
from itk_transforms.images.reduction import Voxels, blurred, channels_first, reduced, thickened
from itk_transforms.images.refine.geometry import onto_slice, stretch_of
from itk_transforms.images.warp import warp
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.threads import in_parallel
from itk_transforms.voxels.grid import Grid, lifted, wide


@dataclass(frozen=True, eq=False)
class Scene:
    """The parts of two images that show one box of the fixed space, with values from 0 to 1.

    `stretch` is the moving length of a unit of fixed length.
    """

    box: Grid
    fixed: sitk.Image
    moving: sitk.Image
    stretch: float

    @classmethod
    def of(cls, box: Grid, fixed: sitk.Image, moving: sitk.Image, mapping: Mapping) -> Scene:
        spacing, stretch = box.spacing[0], stretch_of(box, mapping)
        reached = mapping(box.corners[:, : mapping.dimension])
        reached += (reached - reached.mean(axis=0)) / 2  # The mapping is only a first guess.
        parts = (fixed, box.corners, spacing), (moving, reached, spacing * stretch)
        first, second = in_parallel(lambda part: reduced(*part), parts)
        return cls(box, first, second, stretch)

    def inside(self, fixed: Outline, moving: Outline) -> Scene:
        """The scene with nothing known at or beyond these outlines."""

        def cut(image: sitk.Image, outline: Outline) -> sitk.Image:
            grid, voxels = Grid.of(image), sitk.GetArrayFromImage(image)
            hidden = outline.depth_on(grid) < outline.accuracy
            voxels[hidden.reshape(grid.size[::-1])] = np.nan
            return grid.image(voxels)

        return replace(self, fixed=cut(self.fixed, fixed), moving=cut(self.moving, moving))

    def level(self, stride: int = 1, mask: sitk.Image | None = None) -> Level:
        """The scene with voxels `stride` times the box's. Of the fixed, only `mask` is seen."""
        grid = self.box.coarsened(stride)
        blurs = (self.fixed, grid.spacing[0]), (self.moving, grid.spacing[0] * self.stretch)
        first, second = in_parallel(lambda blur: blurred(*blur), blurs)
        fixed = channels_first(grid.sample(first, fill=np.nan))
        level = Level(grid, fixed, second, self.stretch)
        if mask is not None:  # Its outline stays in sight.
            fixed[:, ~ndimage.maximum_filter(level.within(mask), 5)] = np.nan
        return level


@dataclass(frozen=True, eq=False)
class Level:
    """Arrays are [channel, z, y, x], less the axis across a single slice, and NaN where unknown.

    A place is an index into them, in that order.
    """

    grid: Grid
    fixed: Voxels
    moving: sitk.Image
    stretch: float

    @property
    def voxel(self) -> float:
        """The length of a voxel in the moving space."""
        return float(self.grid.spacing[0] * self.stretch)

    def warped(self, mapping: Mapping) -> Voxels:
        image = warp(self.moving, mapping, self.grid, interpolator="linear", fill=np.nan)
        return channels_first(image)

    def shows(self, points: Floats) -> Bools:
        """Which moving points lie in the moving image."""
        grid = Grid.of(self.moving)
        return grid.contains(onto_slice(points, grid))

    def within(self, mask: sitk.Image) -> Bools:
        inside: Bools = (
            channels_first(self.grid.sample(thickened(mask), sitk.sitkNearestNeighbor))[0] != 0
        )
        return inside

    def axes(self, dimension: int) -> Floats:
        """The physical step, as a column, along each axis of the arrays."""
        return (self.grid.direction * self.grid.spacing)[:dimension, wide(self.grid)][:, ::-1]

    def to_physical(self, places: Floats | Ints, dimension: int) -> Floats:
        return self.grid.origin[:dimension] + places @ self.axes(dimension).T

    def to_places(self, points: Floats) -> Floats:
        return self.grid.to_index(lifted(points, self.grid))[:, wide(self.grid)][:, ::-1]
