"""The size of the error at each place.

The posterior's own variance is far too small: neighbouring voxels share their errors, and a wrong
match looks as sharp as a right one. So the variance is a sum of disagreements that were measured.
`benchmarks/uncertainty.py` fits their weights to the errors at public landmarks, so they include a
rater's own error.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.constants import FAINT, LEAST_SCALE, NEIGHBOURHOOD, WEIGHTS
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.likelihood import Warp
from itk_transforms.images.dense.posterior import strain
from itk_transforms.images.dense.search import OctaveResult
from itk_transforms.images.dense.separable import blur, smoothed_on
from itk_transforms.images.dense.start import InitialWarp
from itk_transforms.points.transforms.estimate import Estimate
from itk_transforms.voxels.grid import Grid, extended_axes, extended_dimension

_START_NODES = 2**11  # Where the start's own variance is taken. It is slow, and smooth.


def error_variance(
    found: Sequence[OctaveResult], misses: Array, start: InitialWarp, grid: Grid
) -> Array:
    """The squared scale, per axis, of the error in the moving space, at a grid's voxels.

    `misses` is the squared distance between both directions' results, on the last octave's lattice.
    """
    unlike = 1 - np.mean([_inside(f.held_out.squared_lncc, f.change, grid) for f in found], axis=0)
    measured = terms(found, misses, unlike, start, grid)
    variance = np.sum([weight * measured[name] for name, weight in WEIGHTS.items()], axis=0)
    side = max(found[-1].change.octave.voxel, *start.box.spacing[extended_axes(start.box)])
    variance += (LEAST_SCALE * side * start.stretch) ** 2
    variance += start.stretch**2 * _unobserved(found[-1], variance / start.stretch**2, grid)
    # Where the images show nothing alike, the result is the start, and is as unsure.
    return np.asarray(variance + unlike**4 * _start_variance(start, grid), np.float32)


def terms(
    found: Sequence[OctaveResult], misses: Array, unlike: Array, start: InitialWarp, grid: Grid
) -> dict[str, Array]:
    """Squared lengths in the moving space that tell of the error, by the names of `WEIGHTS`.

    The disagreements are those between the two directions, among the warps that each octave chose
    from, and between the start and the result. The more alike the images are, the surer it is that
    the better side has won, and the less they count. What the images do not share may lie anywhere.
    """
    change, lattice = found[-1].change, found[-1].change.octave.lattice

    def squares(values: Array, on: Warp) -> Array:
        return _pooled(values, on, grid) * np.float32(on.octave.voxel**2 * doubt)

    doubt = 1 - np.mean([each.held_out.mean_squared_lncc for each in found])
    width = math.prod(lattice.size) ** (1 / extended_dimension(lattice)) * voxel_of(lattice)
    in_fixed = {
        "directions": squares(misses, change),
        "choices": np.sum([squares(each.spread, each.change) for each in found], axis=0),
        "start": squares((change.values**2).sum(axis=0), change),
        "unlike": (width * unlike) ** 2,
    }
    return {name: start.stretch**2 * values for name, values in in_fixed.items()}


def _unobserved(finest: OctaveResult, variance: Array, grid: Grid) -> Array:
    """What is added away from all detail, as in empty background, in the fixed space.

    There the warp is only continued, so the posterior reverts to the prior: that is the observed
    warp's own variance, reached over the distance in which its strain would build it up.
    """
    detail, octave = finest.held_out.local_variance, finest.change.octave
    nodes, seen = detail > FAINT, _inside(detail, finest.change, grid) > FAINT
    if not seen.any():
        return np.zeros_like(variance)
    warp = octave.start + finest.change.values
    prior = warp[:, nodes].var(axis=1).mean() * octave.voxel**2 + variance[seen].mean()
    squared_slope = np.mean(strain(warp, octave.steps)[nodes] ** 2) / len(warp) ** 2
    distances = distance_transform_edt(~seen, grid.spacing[::-1])
    added: Array = -prior * np.expm1(-squared_slope * distances**2 / prior)
    return added


def _pooled(values: Array, on: Warp, grid: Grid) -> Array:
    return smoothed_on(on.octave.lattice, grid, 0.5)(blur(values.shape, NEIGHBOURHOOD[3])(values))


def _inside(values: Array, on: Warp, grid: Grid) -> Array:
    """Local means of the values at a lattice's nodes, on a grid. They are 0 beyond the lattice."""
    within = on.octave.lattice.contains(grid.points()).reshape(grid.size[::-1])
    return _pooled(values, on, grid) * within


def _start_variance(start: InitialWarp, grid: Grid) -> Array:
    if not isinstance(mapping := start.mappings[0], Estimate):
        return np.zeros(grid.size[::-1], np.float32)
    coarse = grid.at_most(_START_NODES)
    variance = (mapping.std(coarse.points()) ** 2).mean(axis=1).astype(np.float32)
    return smoothed_on(coarse, grid, 0.5)(variance.reshape(coarse.size[::-1]))
