"""Millions of points through a transform, by linear interpolation on a grid.

The grid is as fine as most of the warp needs. Where it bends more, points go one by one.
"""

import warnings
from collections.abc import Callable

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.cofactors import Matrices, cofactors
from itk_transforms.points.grid import Grid
from itk_transforms.points.interpolation import BATCH, interpolate
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.sampling import on_grid

_MANY = 2**17  # points, from which a grid is quicker
_TRIAL_NODES, _MOST_NODES = 2**12, 2**21
_NODES_PER_POINT = 4  # at most: a node costs far less than a point of an inverse
_EXACT_BATCH = 2**19  # points whose inverse fits in memory


def map_many(transform: Transform, points: Floats, tolerance: float) -> Floats:
    """Where the points go, to within about a tolerance; NaN where an inverse finds no place."""
    if len(points) < _MANY or isinstance(transform, Affine):
        return transform(points)
    return _interpolated(*_sampled(transform, points, tolerance), points, transform)


def normal_matrices(transform: Transform, points: Floats, tolerance: float) -> Floats:
    """The matrices, (M, 3, 3), that turn the normals at these points, up to their length."""

    def exactly(some: Floats) -> Floats:
        return _for_normals(np.moveaxis(transform.jacobian(some), 0, -1))

    if len(points) < _MANY:
        return exactly(points).reshape(-1, 3, 3)
    grid, values = _sampled(transform, points, tolerance)
    values = values.astype(np.float32)
    slopes = [np.asarray(np.gradient(values, axis=axis)) for axis in (2, 1, 0)]
    jacobians = [[slope[..., row] for slope in slopes] for row in range(3)]
    return _interpolated(grid, _for_normals(jacobians), points, exactly).reshape(-1, 3, 3)


def _for_normals(jacobians: Matrices) -> Floats:
    """The inverse transposes of matrices, (3, 3, ...), times |determinant|, as (..., 9)."""
    matrices, volumes = cofactors(jacobians)
    matrices *= np.sign(volumes)
    return np.ascontiguousarray(np.moveaxis(matrices.reshape(9, *volumes.shape), 0, -1))


def _sampled(transform: Transform, points: Floats, tolerance: float) -> tuple[Grid, Floats]:
    """A grid around the points, and where its nodes go; NaN where the warp bends too much."""
    batches = (points[start : start + BATCH].T.copy() for start in range(0, len(points), BATCH))
    ends = np.array([(batch.min(axis=1), batch.max(axis=1)) for batch in batches])
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    thinnest = (high - low).max() / 100 or 1  # Points in a plane must still have a volume.
    volume = np.maximum(high - low, thinnest).prod()

    def sample(step: float) -> tuple[Grid, Floats, Floats]:
        grid = Grid.around(np.array([low - step, high + step]), step)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # Only points in a fold make it matter.
            values = on_grid(transform, grid.direction[:, ::-1], grid.axes, tolerance / 2)
        return grid, np.array(values, float), _errors(values)

    most = min(len(points) * _NODES_PER_POINT, _MOST_NODES)
    coarse, finest = ((volume / nodes) ** (1 / len(low)) for nodes in (_TRIAL_NODES, most))
    # A coarse trial gives the step, since the error of linear interpolation falls as its square.
    trial_errors = sample(coarse)[2]
    excess = np.quantile(trial_errors, 0.99) / tolerance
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
    """The nodes' values, [z, y, x, component], at the points; next to a NaN, the exact ones."""
    result = interpolate(grid, values, points)
    left = np.flatnonzero(np.isnan(result[:, 0]))
    for start in range(0, len(left), _EXACT_BATCH):
        rows = left[start : start + _EXACT_BATCH]
        result[rows] = exactly(points[rows])
    return result
