"""Between SimpleITK's images, their grids and their arrays."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.grid import Grid as Grid


def in_grid_dimension(points: Floats, grid: Grid) -> Floats:
    """Points with as many coordinates as the grid: 2D points lie in its one axial slice."""
    return np.hstack([points, np.tile(grid.origin[points.shape[1] :], (len(points), 1))])


def covering(extent: Grid, size: tuple[int, ...]) -> Grid:
    """A grid of this size whose voxels fill the same space as those of `extent`."""
    ratio = np.divide(extent.size, size)
    origin = extent.to_physical((ratio - 1) / 2)
    return replace(extent, size=size, origin=origin, spacing=extent.spacing * ratio)


def writable(image: sitk.Image) -> np.ndarray:
    """The voxels of a new image, to fill in place. The image must outlive the array.

    SimpleITK's own ways in are a copy of the whole image, or a paste that is several times slower.
    """
    view = sitk.GetArrayViewFromImage(image)
    memory = (ctypes.c_byte * view.nbytes).from_address(view.ctypes.data)
    return np.frombuffer(memory, view.dtype).reshape(view.shape)


def block_slices(start: ArrayLike, size: ArrayLike) -> tuple[slice, ...]:
    """The slices, x first as SimpleITK takes them, of a block that begins at index `start`."""
    bounds = np.array([start, np.add(start, size)]).T.tolist()
    return tuple(slice(*ends) for ends in bounds)


def overlaps(span: slice, tile: int) -> Iterator[tuple[int, slice, slice]]:
    """The tiles of this length that meet `span`, along one axis.

    Each is given as its first index, the overlap within the tile, and the overlap within `span`.
    """
    for start in range(span.start // tile * tile, span.stop, tile):
        low, high = max(start, span.start), min(start + tile, span.stop)
        yield start, slice(low - start, high - start), slice(low - span.start, high - span.start)


def enclosing_box(index: Floats, grid: Grid, margin: ArrayLike = 0) -> tuple[Ints, Ints]:
    """The first index and the size of the box of voxels around continuous indices, (..., D).

    It reaches `margin` voxels further, is cut to the grid, and holds at least one voxel.

    >>> grid = Grid((9, 9), np.zeros(2), np.ones(2), np.eye(2))
    >>> np.array(enclosing_box(np.array([[2.5, -4], [4, 20]]), grid, 1)).tolist()
    [[1, 0], [5, 9]]
    """
    columns = index.reshape(-1, grid.dimension).T.copy()  # numpy is slow along a short axis.
    last = np.array(grid.size) - 1
    low = np.floor(columns.min(axis=1) - np.asarray(margin)).clip(0, last).astype(int)
    high = np.ceil(columns.max(axis=1) + np.asarray(margin)).clip(0, last).astype(int)
    return low, high - low + 1


def has_same_extent(first: Grid, second: Grid) -> bool:
    """Whether two grids' spacings make them equally wide and high, to a pixel of the coarser."""
    gap = abs(first.spacing * first.size - second.spacing * second.size)
    return bool((gap <= np.maximum(first.spacing, second.spacing)).all())


def enlarged_block_size(size: ArrayLike, grid: Grid, voxels: int) -> Ints:
    """A block's size, cut to the grid, with its shortest edge doubled while it fits in `voxels`."""
    block: Ints = np.minimum(size, grid.size)
    while (block < grid.size).any() and 2 * block.prod() <= voxels:
        block[np.where(block < grid.size, block, np.inf).argmin()] *= 2
    return block


def extended_axes(grid: Grid) -> Bools:
    """Which axes have more than one voxel."""
    return np.array(grid.size) > 1


def extended_dimension(grid: Grid) -> int:
    """How many axes have more than one voxel: 2 for a single slice of a volume."""
    return int(extended_axes(grid).sum())


def bounding_block(mask: sitk.Image) -> Grid:
    """The block of a mask's grid that holds its nonzero voxels."""
    grid = Grid.of(mask)
    inside = sitk.GetArrayViewFromImage(mask).reshape(*grid.size[::-1], -1)[..., 0].T != 0
    if not inside.any():
        raise ValueError("there is nowhere to match: the mask is empty")
    axes = set(range(grid.dimension))
    ends = [np.flatnonzero(inside.any(axis=tuple(axes - {axis})))[[0, -1]] for axis in sorted(axes)]
    low, high = np.transpose(ends)
    return grid.block(low, high - low + 1)
