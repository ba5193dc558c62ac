"""The script's coordinates: continuous indices, x first, and always three of them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.grid import Grid, in_grid_dimension


def padded_to_3d(values: ArrayLike, fill: float = 0) -> np.ndarray:
    """The values with `fill` as a third coordinate, if the last axis has only two.

    >>> padded_to_3d([4, 5], 1).tolist()
    [4, 5, 1]
    """
    given = np.asarray(values)
    missing = np.full((*given.shape[:-1], 3 - given.shape[-1]), fill, given.dtype)
    return np.concatenate([given, missing], axis=-1)


def index_of(grid: Grid, points: Floats) -> Floats:
    """Physical points, (N, D), as (N, 3) indices."""
    return padded_to_3d(grid.to_index(in_grid_dimension(points[:, : grid.dimension], grid)))


def point_at(grid: Grid, index: Floats) -> Floats:
    """Indices, (N, 3), as physical points, (N, D)."""
    return grid.to_physical(index[:, : grid.dimension])


def matrix_of(affine: Callable[[Floats], Floats]) -> Floats:
    """The (D, 4) matrix of an affine function from (N, 3) indices to (N, D) numbers."""
    *ends, start = affine(np.eye(4, 3))
    return np.column_stack([*(ends - start), start])


def index_matrix(start: Grid, end: Grid) -> Floats:
    """The matrix from one grid's indices to another's, at the same physical place."""
    return matrix_of(lambda index: index_of(end, point_at(start, index)))
