"""An image's coarser levels, each half the size of the one before."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.level import Box, StoredLevel
from itk_transforms.points.arrays import Bools, Ints
from itk_transforms.points.threads import in_parallel
from itk_transforms.voxels.arrays import contiguous_voxels
from itk_transforms.voxels.grid import Grid, block_slices, covering, overlaps

# By dimension, the size of a block that is averaged at once. It stays in the cache.
_CELLS = {2: (1024, 64), 3: (128, 32, 16)}


def pyramid_grids(grid: Grid, in_plane: bool = False) -> list[Grid]:
    """A pyramid's grids, down to the size of one chunk.

    With `in_plane`, x and y are halved alike and z is kept, as OME-TIFF requires.
    """
    size, chunk = np.array(grid.size), ome_zarr.CHUNK[2 if in_plane else grid.dimension]
    if max(grid.size[: 2 if in_plane else 3]) <= chunk:
        return [grid]
    is_halved = (np.arange(len(size)) < 2) & (size > 1) if in_plane else size > chunk // 2
    return [grid, *pyramid_grids(halved_grid(grid, is_halved), in_plane)]


def halved_grid(grid: Grid, is_halved: Bools) -> Grid:
    """The grid with voxels twice as long along these axes. An odd last voxel is dropped."""
    factor = np.where(is_halved, 2, 1)
    size = np.array(grid.size) // factor
    return covering(grid.block(np.zeros_like(size), size * factor), tuple(size.tolist()))


def downsampled(voxels: np.ndarray, fine: Grid, coarse: Grid, labels: bool) -> np.ndarray:
    """A block [t, z, y, x, channel] downsampled to the next level.

    Each new voxel is the mean of those that it covers or, for labels, the first of them.
    """
    factor = factor_between(fine, coarse)
    size = voxels.shape[3:0:-1][: len(factor)] // factor
    out = np.empty((len(voxels), *(*size, 1)[2::-1], voxels.shape[-1]), voxels.dtype)

    def fill(tile: tuple[Ints, Grid]) -> None:
        start, count = tile[0], np.array(tile[1].size)
        cells = part_of(voxels, start * factor, count * factor)
        steps = np.array((*factor, 1, 1)[3::-1])
        halved = _sampled(cells, steps) if labels else _averaged(cells, steps)
        part_of(out, start, count)[:] = contiguous_voxels(halved)

    if out.size:
        list(in_parallel(fill, coarse.block(np.zeros_like(size), size).tiles(_CELLS[len(size)])))
    return out


def halved_block(
    fine: StoredLevel, coarse: StoredLevel, labels: bool, box: Box, time: int
) -> np.ndarray:
    """A block of a level from the level before it, a chunk at a time."""
    factor, out = factor_between(fine.grid, coarse.grid), coarse.blank(box[1])
    edges = coarse.chunk or ome_zarr.CHUNK[coarse.grid.dimension]
    along = map(overlaps, block_slices(*box), np.broadcast_to(edges, len(factor)))
    for chunk in itertools.product(*along):
        start, size = np.transpose([(own.start, own.stop - own.start) for *_, own in chunk])
        voxels = contiguous_voxels(fine.voxels((box[0] + start) * factor, size * factor, t=time))
        part_of(out, start, size)[:] = downsampled(voxels, fine.grid, coarse.grid, labels)
    return out


def part_of(voxels: np.ndarray, start: ArrayLike, size: ArrayLike) -> np.ndarray:
    """A view of a box in voxels [t, z, y, x, channel]."""
    where = block_slices(start, size)[::-1]
    return voxels[(slice(None),) * (4 - len(where)) + where]


def factor_between(fine: Grid, coarse: Grid) -> Ints:
    return np.where(np.equal(fine.size, coarse.size), 1, 2)


def _sampled(voxels: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return voxels[tuple(slice(None, None, factor) for factor in factors)]


def _averaged(voxels: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The mean of each cell. Each step is arranged so that numpy loops along rows."""
    kind = np.result_type(voxels, np.float32)
    total = voxels
    for axis in np.flatnonzero(factors[:-1] > 1):
        lines = np.moveaxis(total, axis, 0)
        total = np.moveaxis(np.add(lines[::2], lines[1::2], dtype=kind), 0, axis)
    planes = np.moveaxis(total, -1, 0)
    if factors[-1] > 1:
        planes = np.add(planes[..., ::2], planes[..., 1::2], dtype=kind, order="C")
    mean = np.divide(planes, factors.prod(), dtype=kind)
    stored: np.ndarray = (mean if voxels.dtype.kind in "fc" else np.rint(mean)).astype(voxels.dtype)
    return np.moveaxis(stored, 0, -1)
