"""Warping one block from the part of the source that it needs."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.level import Box, StoredLevel
from itk_transforms.images.field import Field
from itk_transforms.images.interpolation import Interpolation
from itk_transforms.images.sampler import reached
from itk_transforms.points.arrays import Ints
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.arrays import contiguous_voxels
from itk_transforms.voxels.grid import Grid, enlarged_block_size
from itk_transforms.voxels.kinds import declare
from itk_transforms.voxels.labels import choose_interpolator

BLOCK_VOXELS = 2**24
BLOCK_BYTES = 2**26
_PROBE = {2: 16, 3: 8}  # Voxels between the points that find what a block needs.


def block_size(level: StoredLevel) -> Ints:
    """Whole chunks, so that no two tasks write to one file."""
    return enlarged_block_size(
        level.chunk or ome_zarr.CHUNK[level.grid.dimension], level.grid, _budget(level)
    )


def blocks(level: StoredLevel) -> list[Box]:
    """The boxes of that size which tile the level."""
    return [(start, np.array(tile.size)) for start, tile in level.grid.tiles(block_size(level))]


def _budget(level: StoredLevel) -> int:
    return min(BLOCK_VOXELS, BLOCK_BYTES // level.voxel_bytes)


@dataclass(frozen=True)
class BlockWarp:
    """All that a worker needs to warp any block. Both grids lie in the transform's coordinates."""

    source: StoredLevel
    target: Grid
    transform: Transform
    interpolation: Interpolation

    def __call__(self, box: Box, time: int) -> np.ndarray:
        """The warped voxels, [1, z, y, x, channel]."""
        n = self.target.dimension  # It may be one slice, where the box is of a picture.
        grid = self.target.block(np.append(box[0], 0)[:n], np.append(box[1], 1)[:n])
        return self._warp(grid, time)

    def _field(self, grid: Grid) -> Field:
        job_size = math.prod(self.target.size) * self.source.count("c") * self.source.count("t")
        return Field(self.transform, grid, job_size=job_size)

    def _warp(self, grid: Grid, time: int) -> np.ndarray:
        start, size = self._needed(grid)
        if math.prod(size.tolist()) > 4 * _budget(self.source) and max(grid.size) > 1:
            return self._warp_halves(grid, time)  # The source is much finer than the target.
        voxels, out = (
            contiguous_voxels(self.source.voxels(start, size, t=time)),
            self.source.blank(grid.size),
        )
        part = self.source.grid.block(start, size)
        self.interpolation.warp(voxels, part, self._field(grid), out)
        return out

    def _warp_halves(self, grid: Grid, time: int) -> np.ndarray:
        axis = int(np.argmax((np.array(grid.size) - 1) * grid.spacing))
        cut = np.eye(grid.dimension, dtype=int)[axis] * (grid.size[axis] // 2)
        halves = (
            grid.block(0 * cut, np.where(cut, cut, grid.size)),
            grid.block(cut, grid.size - cut),
        )
        return np.concatenate([self._warp(half, time) for half in halves], axis=3 - axis)

    def _needed(self, grid: Grid) -> Box:
        probe = grid.coarsened(np.clip(np.array(grid.size) // 8, 1, _PROBE[grid.dimension]))
        shifts = sitk.GetArrayFromImage(self._field(probe).image())
        points = probe.points().reshape(shifts.shape) + shifts
        return reached(self.source.grid, points, self.interpolation.method)


def interpolation_for(
    level: StoredLevel, interpolator: str, fill: float | None
) -> tuple[str, Interpolation]:
    """The interpolator's name, and one way to read all blocks: alone, each would choose its own."""
    if interpolator == "auto" or fill is None:
        sample = overview(level)
    else:  # Nothing is left to choose, and one voxel shows the pixel type.
        one = np.ones(level.grid.dimension, int)
        sample = level.read(0 * one, one)
    name = choose_interpolator(sample, interpolator)
    return name, Interpolation.of(sample, name, fill)


def overview(level: StoredLevel) -> sitk.Image:
    """A mosaic of full-resolution patches, the corners among them, from which to choose defaults.

    A small image is its own overview.
    """
    dimension, size = level.grid.dimension, np.array(level.grid.size)
    if size.prod() <= _budget(level):
        return level.read(0 * size, size)
    count, edge = (8, 128) if dimension == 2 else (4, 32)
    patch = np.where(size < count * edge, np.minimum(size, edge), edge)
    starts = [np.unique(np.linspace(0, n, count).astype(int)) for n in size - patch]
    corners = itertools.product(*starts[::-1])
    patches = [level.read(corner[::-1], patch) for corner in corners]
    for image in patches:
        image.SetOrigin([0] * dimension)
    mosaic: sitk.Image = sitk.Tile(patches, [len(each) for each in starts])
    return declare(mosaic, level.kind)
