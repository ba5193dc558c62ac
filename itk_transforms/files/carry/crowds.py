"""Millions of points through a transform, by way of a grid."""

import warnings

import numpy as np
from scipy import ndimage

from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.base import Affine, Transform
from itk_transforms.points.transforms.sampling import on_grid

_CROWD = 2**17  # points, from which a grid is quicker
_POINTS_PER_NODE = 4
_MOST_NODES = 2**21
_BATCH = 2**15  # points whose intermediate results fit the cache


def map_many(transform: Transform, points: Floats, tolerance: float) -> Floats:
    """Where the points go, to within a tolerance; NaN where an inverse finds no place."""
    if len(points) < _CROWD or isinstance(transform, Affine):
        return transform(points)
    low, high = (np.array([end(x) for x in points.T]) for end in (np.min, np.max))
    nodes = min(len(points) // _POINTS_PER_NODE, _MOST_NODES)
    extent = np.maximum(high - low, (high - low).max() / 100 or 1)
    step = float((extent.prod() / nodes) ** (1 / len(extent)))
    grid = Grid.around(np.array([low - step, high + step]), step)
    components = _samples(transform, grid, tolerance)
    moved = np.empty((len(points), transform.moving_dimension))

    def interpolate(start: int) -> None:
        rows = slice(start, start + _BATCH)
        index = np.array([(x - a) / step for x, a in zip(points[rows].T, grid.origin, strict=True)])
        for axis, values in enumerate(components):
            ndimage.map_coordinates(values, index[::-1], moved[rows, axis], order=1)

    list(in_parallel(interpolate, range(0, len(points), _BATCH)))
    left = np.flatnonzero(np.isnan(moved[:, 0]))
    for start in range(0, len(left), _MOST_NODES // 4):
        rows = left[start : start + _MOST_NODES // 4]
        moved[rows] = transform(points[rows])
    return moved


def _samples(transform: Transform, grid: Grid, tolerance: float) -> Floats:
    """The transform at the nodes, [axis, z, y, x], but NaN where it bends too much between them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # A fold matters only if points lie in it.
        values = on_grid(transform, grid.direction[:, ::-1], grid.axes, tolerance / 2)
    values = np.ascontiguousarray(np.moveaxis(values, -1, 0), float)
    # Linear interpolation is off by an eighth of the second difference along each axis.
    bends = sum(
        abs(ndimage.correlate1d(values, [1, -2, 1], axis)) for axis in range(1, values.ndim)
    )
    error = np.linalg.norm(bends, axis=0)[(slice(1, -1),) * grid.dimension] / 8
    values[:, np.pad(error > tolerance, 1, "edge")] = np.nan
    return values
