"""An image's coarser levels, each half the size of the one before."""

import numpy as np

from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.level import Level
from itk_transforms.images.grid import Grid, covering
from itk_transforms.images.voxels import image_of


def halvings(grid: Grid, in_plane: bool = False) -> list[Grid]:
    """A pyramid's grids, down to one chunk. OME-TIFF wants x and y halved alike, and z kept."""
    size, chunk = np.array(grid.size), ome_zarr.CHUNK[2 if in_plane else grid.dimension]
    if max(grid.size[: 2 if in_plane else 3]) <= chunk:
        return [grid]
    halved = (np.arange(len(size)) < 2) & (size > 1) if in_plane else size > chunk // 2
    size //= 1 + halved
    coarser = covering(grid.block(0 * size, size * (1 + halved)), tuple(size.tolist()))
    return [grid, *halvings(coarser, in_plane)]


def shrink(
    fine: Level, coarse: Level, labels: bool, box: tuple[np.ndarray, np.ndarray], time: int
) -> None:
    """Fill a box (start and size) of a pyramid's level from the level before it."""
    factor = np.where(np.equal(fine.grid.size, coarse.grid.size), 1, 2)
    for offset, chunk in coarse.grid.block(*box).tiles(coarse.chunk or ome_zarr.CHUNK[len(factor)]):
        start = box[0] + offset
        voxels = fine.voxels(start * factor, chunk.size * factor, t=time)
        voxels = voxels.reshape(*voxels.shape[-1 - len(factor) :])
        halved = _sampled(voxels, factor[::-1]) if labels else _averaged(voxels, factor[::-1])
        coarse.write(image_of(halved.reshape((1, 1, *halved.shape)[-5:]), chunk), start, time)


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
