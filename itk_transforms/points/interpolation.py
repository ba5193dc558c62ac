"""Linear interpolation of values on a grid, at scattered points."""

import numpy as np
from scipy import sparse

from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.threads import in_parallel

BATCH = 2**14  # Points whose intermediate results fit the cache.


def interpolate(grid: Grid, values: Floats, points: Floats) -> Floats:
    """The values, [z, y, x] or [z, y, x, component], at finite physical points, (M, D).

    Beyond the grid, the values at its edge continue. A point next to a NaN is NaN.

    >>> grid = Grid((2, 1), np.zeros(2), np.ones(2), np.eye(2))
    >>> interpolate(grid, np.array([[4.0, 8]]), np.array([[0.25, 0], [5, 5]])).tolist()
    [5.0, 8.0]
    """
    rows = values.reshape(-1, *values.shape[grid.dimension :])
    result = np.empty((len(points), *rows.shape[1:]), values.dtype)
    to_index = np.linalg.inv(grid.direction * grid.spacing)
    first = (to_index @ grid.origin)[:, None]

    def fill(start: int) -> None:
        batch = slice(start, start + BATCH)
        index = to_index @ points[batch].T - first
        result[batch] = _weights(index, grid.size, values.dtype) @ rows

    list(in_parallel(fill, range(0, len(points), BATCH)))
    return result


def _weights(index: Floats, size: tuple[int, ...], dtype: np.dtype) -> sparse.csr_array:
    """Each node's weight (column) in each point (row), for continuous indices, (D, M)."""
    corners, count, stride = 2 ** len(size), index.shape[1], 1
    nodes = np.zeros((corners, count), np.int32)
    weights = np.ones(nodes.shape, dtype)
    for axis, length in enumerate(size):  # Each axis doubles the corners.
        position = index[axis].clip(0, length - 1)
        below = np.minimum(position.astype(np.int32), max(length - 2, 0))
        old, new = slice(2**axis), slice(2**axis, 2 ** (axis + 1))
        nodes[old] += below * stride
        nodes[new] = nodes[old] + (stride if length > 1 else 0)
        weights[new] = weights[old] * (position - below)
        weights[old] -= weights[new]
        stride *= int(length)
    starts = np.arange(0, nodes.size + 1, corners, dtype=np.int32)
    return sparse.csr_array((weights.T.ravel(), nodes.T.ravel(), starts), (count, stride))
