"""Warping one block from the part of the source that it needs."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.level import Level
from itk_transforms.images.field import displacement_field
from itk_transforms.images.grid import Grid
from itk_transforms.images.kinds import declare
from itk_transforms.images.resample import resample
from itk_transforms.points import compiled
from itk_transforms.points.transforms.base import Transform

BLOCK_VOXELS = 2**24
BLOCK_BYTES = 2**26
_PROBE = {2: 16, 3: 8}  # voxels between the points that find what a block needs
_REACH = {"lanczos": 6, "bspline": 16}  # voxels that an interpolator reads; the others read 2

Box = tuple[np.ndarray, np.ndarray]  # start and size


def blocks(level: Level) -> list[Box]:
    """Boxes that tile the level in whole chunks, so that no two tasks write to one file."""
    size = np.array(level.grid.size)
    block = np.minimum(size, level.chunk or ome_zarr.CHUNK[len(size)])
    while (block < size).any() and 2 * block.prod() <= _budget(level):
        block[np.where(block < size, block, np.inf).argmin()] *= 2
    return [(start, np.array(tile.size)) for start, tile in level.grid.tiles(block)]


def _budget(level: Level) -> int:
    return min(BLOCK_VOXELS, BLOCK_BYTES // level.voxel_bytes)


@dataclass(frozen=True)
class BlockWarp:
    """All that a worker needs to warp any block. Both levels lie in the mapping's coordinates."""

    source: Level
    target: Level
    mapping: Transform
    interpolator: str
    fill: float
    inverse: bool

    def __call__(self, box: Box, time: int) -> None:
        with compiled.job(math.prod(self.target.shape)):
            warped = self._warp(self.target.grid.block(*box), time)
        self.target.write(warped, box[0], time)

    def _warp(self, grid: Grid, time: int) -> sitk.Image:
        start, size = self._needed(grid)
        if math.prod(size.tolist()) > 4 * _budget(self.source) and max(grid.size) > 1:
            return self._warp_halves(grid, time)  # the source is much finer than the target
        return resample(
            self.source.read(start, size, time),
            self.mapping,
            grid,
            interpolator=self.interpolator,
            fill=self.fill,
            inverse=self.inverse,
        )

    def _warp_halves(self, grid: Grid, time: int) -> sitk.Image:
        axis = int(np.argmax((np.array(grid.size) - 1) * grid.spacing))
        cut = np.eye(grid.dimension, dtype=int)[axis] * (grid.size[axis] // 2)
        halves = (
            grid.block(0 * cut, np.where(cut, cut, grid.size)),
            grid.block(cut, grid.size - cut),
        )
        voxels = [sitk.GetArrayFromImage(self._warp(half, time)) for half in halves]
        return grid.image(np.concatenate(voxels, grid.dimension - 1 - axis))

    def _needed(self, grid: Grid) -> Box:
        """The box of source voxels that the grid maps into; at least one voxel."""
        probe = grid.coarsened(np.clip(np.array(grid.size) // 8, 1, _PROBE[grid.dimension]))
        field = sitk.GetArrayFromImage(
            displacement_field(self.mapping, probe, inverse=self.inverse)
        )
        index = self.source.grid.to_index(probe.points().reshape(field.shape) + field)
        # Between the probes the warp strays by less than it bends from one to the next.
        bends = sum(abs(np.diff(index, 2, axis)).max(initial=0) for axis in range(grid.dimension))
        index, margin = index.reshape(-1, grid.dimension), bends + _REACH.get(self.interpolator, 2)
        last = np.array(self.source.grid.size) - 1
        low = np.floor(index.min(axis=0) - margin).clip(0, last).astype(int)
        high = np.ceil(index.max(axis=0) + margin).clip(0, last).astype(int)
        return low, high - low + 1


def overview(level: Level) -> sitk.Image:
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
