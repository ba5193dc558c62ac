"""Millions of points through a transform, by linear interpolation on a grid.

The grid is as fine as most of the warp needs. Where it bends more, points go one by one.
"""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import sparse

from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.sampling import on_grid

_MANY = 2**17  # points, from which a grid is quicker
_TRIAL_NODES, _MOST_NODES = 2**12, 2**21
_NODES_PER_POINT = 4  # at most: a node costs far less than a point of an inverse
_BATCH = 2**14  # points whose intermediate results fit the cache
_EXACT_BATCH = 2**19  # points whose inverse fits in memory


def map_many(transform: Transform, points: Floats, tolerance: float) -> Floats:
    """Where the points go, to within about a tolerance; NaN where an inverse finds no place."""
    if len(points) < _MANY or isinstance(transform, Affine):
        return transform(points)
    return _interpolated(*_sampled(transform, points, tolerance), points, transform)


def normal_matrices(transform: Transform, points: Floats, tolerance: float) -> Floats:
    """The matrices, (M, 3, 3), that turn the normals at these points, up to their length."""

    def exactly(some: Floats) -> Floats:
        return _cofactors(*np.moveaxis(transform.jacobian(some), -1, 0))

    if len(points) < _MANY:
        return exactly(points).reshape(-1, 3, 3)
    grid, values = _sampled(transform, points, tolerance)
    slopes = np.gradient(values.astype(np.float32), axis=(2, 1, 0))
    return _interpolated(grid, _cofactors(*slopes), points, exactly).reshape(-1, 3, 3)


def _cofactors(a: Floats, b: Floats, c: Floats) -> Floats:
    """The inverse transpose of the matrices of these columns, times |determinant|, flattened."""
    cofactors = np.stack([np.cross(b, c), np.cross(c, a), np.cross(a, b)], axis=-1)
    sign = np.sign(np.einsum("...i,...i", a, cofactors[..., 0]))
    flat: Floats = cofactors.reshape(*sign.shape, 9) * sign[..., None]
    return flat


def _sampled(transform: Transform, points: Floats, tolerance: float) -> tuple[Grid, Floats]:
    """A grid around the points, and where its nodes go; NaN where the warp bends too much."""
    batches = (points[start : start + _BATCH].T.copy() for start in range(0, len(points), _BATCH))
    ends = np.array([(batch.min(axis=1), batch.max(axis=1)) for batch in batches])
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    volume = np.maximum(high - low, (high - low).max() / 100 or 1).prod()

    def sample(step: float) -> tuple[Grid, Floats, Floats]:
        grid = Grid.around(np.array([low - step, high + step]), step)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # Only points in a fold make it matter.
            values = on_grid(transform, grid.direction[:, ::-1], grid.axes, tolerance / 2)
        return grid, np.array(values, float), _errors(values)

    most = min(len(points) * _NODES_PER_POINT, _MOST_NODES)
    coarse, finest = ((volume / nodes) ** (1 / len(low)) for nodes in (_TRIAL_NODES, most))
    excess = np.quantile(sample(coarse)[2], 0.99) / tolerance  # It falls as the step's square.
    grid, values, errors = sample(max(coarse / np.sqrt(1 + 2 * excess), finest))
    values[errors > tolerance] = np.nan
    return grid, values


def _errors(values: Floats) -> Floats:
    """Linear interpolation is off by an eighth of the second difference along each axis."""
    axes, bends = range(values.ndim - 1), np.zeros(1)
    for axis in axes:
        inner = tuple(slice(None) if other == axis else slice(1, -1) for other in axes)
        bends = bends + abs(np.diff(values[inner], 2, axis))
    return np.pad(np.sqrt(np.einsum("...i,...i", bends, bends)) / 8, 1, "edge")


def _interpolated(
    grid: Grid, values: Floats, points: Floats, exactly: Callable[[Floats], Floats]
) -> Floats:
    """The nodes' values, [z, y, x, component], at the points: a sparse matrix times the values."""
    values = values.reshape(-1, values.shape[-1])
    result = np.empty((len(points), values.shape[1]), values.dtype)
    strides, corners = np.cumprod([1, *grid.size[:-1]]).tolist(), 2**grid.dimension

    def interpolate(start: int) -> None:
        batch = points[start : start + _BATCH]
        nodes = np.zeros((corners, len(batch)), np.int32)
        weights = np.ones(nodes.shape, values.dtype)
        for axis, stride in enumerate(strides):  # Each axis doubles the corners.
            position = (batch[:, axis] - grid.origin[axis]) / grid.spacing[axis]
            below = position.astype(np.int32)
            old, new = slice(2**axis), slice(2**axis, 2 ** (axis + 1))
            nodes[old] += below * stride
            nodes[new] = nodes[old] + stride
            weights[new] = weights[old] * (position - below)
            weights[old] -= weights[new]
        starts = np.arange(0, nodes.size + 1, corners, dtype=np.int32)
        entries = weights.T.ravel(), nodes.T.ravel(), starts
        matrix = sparse.csr_array(entries, (len(batch), len(values)))
        result[start : start + _BATCH] = matrix @ values

    list(in_parallel(interpolate, range(0, len(points), _BATCH)))
    left = np.flatnonzero(np.isnan(result[:, 0]))
    for start in range(0, len(left), _EXACT_BATCH):
        rows = left[start : start + _EXACT_BATCH]
        result[rows] = exactly(points[rows])
    return result
