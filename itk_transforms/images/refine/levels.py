"""Both images on one isotropic grid in the fixed space, at a chosen resolution."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from itk_transforms.images.content import background
from itk_transforms.images.grid import Grid, lifted, window
from itk_transforms.images.refine.geometry import onto_slice, stretch_of, wide
from itk_transforms.images.resample import resample
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.threads import in_parallel

Voxels: TypeAlias = NDArray[np.float32]

_BLUR = 0.8  # In voxels of a level: enough that products of gradients hardly alias.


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
        first, second = in_parallel(lambda part: _part(*part), parts)
        return cls(box, first, second, stretch)

    def level(self, stride: int = 1, mask: sitk.Image | None = None) -> Level:
        """The scene with voxels `stride` times the box's. Of the fixed, only `mask` is seen."""
        grid = self.box.coarsened(stride)
        blurs = (self.fixed, grid.spacing[0]), (self.moving, grid.spacing[0] * self.stretch)
        first, second = in_parallel(lambda blur: _blurred(*blur), blurs)
        fixed = _array(grid.sample(first, fill=np.nan))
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
        image = resample(self.moving, mapping, self.grid, interpolator="linear", fill=np.nan)
        return _array(image)

    def shows(self, points: Floats) -> Bools:
        """Which moving points lie in the moving image."""
        grid = Grid.of(self.moving)
        return grid.contains(onto_slice(points, grid))

    def within(self, mask: sitk.Image) -> Bools:
        inside: Bools = _array(self.grid.sample(_thick(mask), sitk.sitkNearestNeighbor))[0] != 0
        return inside

    def axes(self, dimension: int) -> Floats:
        """The physical step, as a column, along each axis of the arrays."""
        return (self.grid.direction * self.grid.spacing)[:dimension, wide(self.grid)][:, ::-1]

    def to_physical(self, places: Floats | Ints, dimension: int) -> Floats:
        return self.grid.origin[:dimension] + places @ self.axes(dimension).T

    def to_places(self, points: Floats) -> Floats:
        return self.grid.to_index(lifted(points, self.grid))[:, wide(self.grid)][:, ::-1]


def _part(image: sitk.Image, points: Floats, spacing: float) -> sitk.Image:
    """What lies around the points, as up to three channels of floats, not much finer than needed.

    Of a 4D image it takes the first frame.
    """
    grid = Grid.of(image)
    index, size = grid.to_index(lifted(points, grid)), np.array(grid.size)
    low = np.clip(index.min(axis=0) - 4, 0, np.maximum(size - 2, 0)).astype(int)
    count = np.clip(index.max(axis=0) + 6, low + 2, size).astype(int) - low
    if image.GetDimension() > grid.dimension or count.prod() < size.prod() / 2:
        image = image[(*window(low, count), *[0] * (image.GetDimension() - grid.dimension))]
    image = _binned(image, spacing)
    voxels = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)[..., :3]
    floats = (np.abs(voxels) if voxels.dtype.kind == "c" else voxels).astype(np.float32)
    if not np.isfinite(floats).all():
        floats[~np.isfinite(floats)] = np.nan_to_num(background(image))
    floats -= floats.min()
    floats /= floats.max() or 1
    return _thick(Grid.of(image).image(floats if floats.shape[-1] > 1 else floats[..., 0]))


def _binned(image: sitk.Image, spacing: float) -> sitk.Image:
    """Means over as many whole voxels as fit in `spacing`."""
    most = np.maximum(np.array(image.GetSize()) // 2, 1)
    factors = np.clip(spacing / np.array(image.GetSpacing()) + 1e-6, 1, most).astype(int)
    binned: sitk.Image = sitk.BinShrink(image, factors.tolist()) if factors.max() > 1 else image
    return binned


def _blurred(image: sitk.Image, spacing: float) -> sitk.Image:
    image = _binned(image, spacing / 1.5)
    grid = Grid.of(image)
    variances = (_BLUR * spacing / grid.spacing[::-1]) ** 2 - 1 / 12  # Less a voxel's own extent.
    sigmas, axes = np.sqrt(np.maximum(variances, 0)), tuple(range(grid.dimension))
    voxels = sitk.GetArrayViewFromImage(image)
    return grid.image(ndimage.gaussian_filter(voxels, sigmas, truncate=3, axes=axes))


def _thick(image: sitk.Image) -> sitk.Image:
    """A single slice made so thick that no point near its plane misses it."""
    grid = Grid.of(image)
    if wide(grid).all():
        return image
    spacing = np.where(wide(grid), grid.spacing, (grid.spacing * grid.size).max())
    return replace(grid, spacing=spacing).place(sitk.Image(image))


def _array(image: sitk.Image) -> Voxels:
    shape = [n for n in image.GetSize()[::-1] if n > 1]
    voxels: Voxels = np.moveaxis(sitk.GetArrayViewFromImage(image).reshape(*shape, -1), -1, 0)
    return voxels.copy()
