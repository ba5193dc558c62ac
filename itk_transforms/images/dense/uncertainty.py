"""The size of the error at each place.

The posterior's own variance is far too small: neighbouring voxels share their errors, and a wrong
match looks as sharp as a right one. So the variance is a sum of terms that do predict the error.
Their weights were fitted to the errors at landmarks in lungs, livers, brains, retinas and stained
sections, and so include a rater's own error.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.likelihood import Agreement, Level
from itk_transforms.images.dense.posterior import strain
from itk_transforms.images.dense.separable import blur, smoothed_on
from itk_transforms.images.dense.start import Start
from itk_transforms.points.transforms.estimate import Estimate
from itk_transforms.voxels.grid import Grid, wide

_ROUNDING = 1 / 12  # The variance of a position that is known to the voxel.
_CHANGE = 0.2  # Of the squared distance from the start: two methods differ where both are unsure.
_ROUGHNESS = 0.5  # Of the warp's local variance, as where organs slide.
_UNLIKE = 0.0085  # Of the anatomy's width: the error between images that have nothing in common.
_OBSERVED = 0.1  # The least `detail` of a place that the images show.
_NEIGHBOURHOOD = 2.0  # Nodes.
_START_NODES = 2**11  # Where the start's own variance is taken. It is slow, and smooth.


def error_variance(
    level: Level, change: Array, held_out: Sequence[Agreement], start: Start, grid: Grid
) -> Array:
    """The squared scale, per axis, of the error in the moving space, at a grid's voxels.

    `held_out` is the agreement on each level, finest last, before the warp was fitted to it.
    """
    smooth, warp = blur(change.shape[1:], _NEIGHBOURHOOD), level.start + change
    squares = _CHANGE * change**2 + _ROUGHNESS * (warp - smooth(warp)) ** 2
    dimension = int(wide(level.lattice).sum())
    own = _ROUNDING + _pooled(squares.sum(axis=0) / dimension, level.lattice, grid)

    unlike = 1 - np.mean([_inside(a.local, a.lattice, grid) for a in held_out], axis=0)
    overall = 1 - np.mean([agreement.overall for agreement in held_out])
    width = math.prod(level.lattice.size) ** (1 / dimension) * voxel_of(level.lattice)
    in_fixed = own * level.voxel**2 + (_UNLIKE * width) ** 2 * unlike**2 * overall**3
    in_fixed += _unobserved(level, warp, held_out[-1].detail, in_fixed, grid)
    # Where the images show nothing alike, the result is the start, and is as unsure.
    variance: Array = start.stretch**2 * in_fixed + unlike**4 * _start_variance(start, grid)
    return variance.astype(np.float32)


def _unobserved(level: Level, warp: Array, detail: Array, variance: Array, grid: Grid) -> Array:
    """What is added away from all detail, as in empty background, in the fixed space.

    There the warp is only continued, so the posterior reverts to the prior: that is the observed
    warp's own variance, reached over the distance in which its strain would build it up.
    """
    nodes, seen = detail > _OBSERVED, _inside(detail, level.lattice, grid) > _OBSERVED
    if not seen.any():
        return np.zeros_like(variance)
    prior = warp[:, nodes].var(axis=1).mean() * level.voxel**2 + variance[seen].mean()
    squared_slope = np.mean(strain(warp, level.steps)[nodes] ** 2) / len(warp) ** 2
    distances = distance_transform_edt(~seen, grid.spacing[::-1])
    added: Array = -prior * np.expm1(-squared_slope * distances**2 / prior)
    return added


def _pooled(values: Array, lattice: Grid, grid: Grid) -> Array:
    return smoothed_on(lattice, grid, 0.5)(blur(values.shape, _NEIGHBOURHOOD)(values))


def _inside(values: Array, lattice: Grid, grid: Grid) -> Array:
    """Local means of the values at a lattice's nodes, on a grid. They are 0 beyond the lattice."""
    within = lattice.contains(grid.points()).reshape(grid.size[::-1])
    return _pooled(values, lattice, grid) * within


def _start_variance(start: Start, grid: Grid) -> Array:
    if not isinstance(start.mapping, Estimate):
        return np.zeros(grid.size[::-1], np.float32)
    coarse = grid.at_most(_START_NODES)
    variance = (start.mapping.std(coarse.points()) ** 2).mean(axis=1).astype(np.float32)
    return smoothed_on(coarse, grid, 0.5)(variance.reshape(coarse.size[::-1]))
