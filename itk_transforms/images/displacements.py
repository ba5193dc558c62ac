"""Displacements by discrete search, which reaches farther than a descent and needs no corners.

On each level, from coarse to fine, every cell scores every shift nearby. Mean-field steps then pull
each cell towards its neighbours, the more the less it is sure itself. Heinrich, Papież, Schnabel
and Handels (2014) couple their cost volume likewise.
"""

from collections.abc import Generator

import numpy as np

from itk_transforms.images.dense.arrays import Array, interpolate
from itk_transforms.images.dense.folds import relaxed
from itk_transforms.images.dense.separable import blur, prefilter, spline_on
from itk_transforms.images.metrics.cost_volume import Cells
from itk_transforms.images.metrics.mutual_information import pointwise_features
from itk_transforms.images.metrics.self_similarity import mind
from itk_transforms.images.pair import PointMap, Pyramids, stretch_of
from itk_transforms.images.pyramid import Level, Pyramid
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.spline import Spline

LEVELS = {2: (24, 34, 48, 68, 96), 3: (16, 22, 32, 45, 60)}  # Voxels across the smaller image.
_REACH = {2: 4, 3: 2}  # Voxels: the longest shift on a level.
_CELL, _WINDOW = 3, 0.6  # A cell's side in voxels, and the deviation of its window in cells.
_OBSERVATIONS = 10  # Independent ones in a cell: the weight of each metric's log likelihood.
_NOISE = 0.05  # Of what unrelated voxels cost: no match counts as better than this.
_NEIGHBOURHOOD = 0.85  # Cells: the deviation of the Gaussian that couples them.
_MEMORY = 0.5  # The share of the earlier levels' displacement that is smoothed again.
_STILLNESS = 0.05  # The weight of staying put, where a cell that is sure of itself has 1.
_STEPS, _LAST_LEEWAY = (
    6,
    0.6,
)  # Of the mean field; and its prior's deviation in the last, in voxels.


def displacement_steps(images: Pyramids, start: PointMap) -> Generator[None, None, Spline]:
    """The warp of the fixed pyramid's space that should come before `start`."""
    stretch, dimension = stretch_of(images.nearest_affine(start)), images.dimension
    overlap = images.reach(start)
    warp: Spline | None = None
    for across in LEVELS[dimension]:
        spacing = images.spacing(across, stretch)
        first = images.fixed.level(spacing).around(overlap, _REACH[dimension])
        moving = images.moving.level(spacing * stretch)
        cells = Cells.over(first.grid, _CELL * spacing, _WINDOW, _REACH[dimension] * spacing)
        points = first.grid.points() + _vectors(warp, first.grid).reshape(dimension, -1).T
        likelihoods = _log_likelihoods(cells, first, moving.on(first.grid, start(points)))
        yield
        before = _vectors(warp, cells.grid)
        shifts = (cells.displacements / spacing).astype(np.float32)
        step = _mean_field(likelihoods, shifts, before / np.float32(spacing)) * np.float32(spacing)
        warp = _composed(before, step, cells.grid)
        yield
    assert warp is not None
    return warp


def in_physical_space(warp: Spline, fixed: Pyramid, dimension: int) -> Spline:
    """The same warp, for a mapping of this dimension. A slice's holds on either side of it."""
    grid, axes = fixed.physical(warp.grid), fixed.frame[:dimension, :-1]
    grid = grid.flattened() if dimension == 2 else grid
    vectors = (warp.coefficients @ axes.T).reshape(*grid.size[::-1], dimension)
    return Spline(np.eye(dimension + 1), grid, vectors)


def _log_likelihoods(cells: Cells, first: Level, second: Level) -> Array:
    """Of each shift for each cell, (shift, cell), by self-similarity and by mutual information.

    The first is that of a squared difference of unknown variance, so a cell that matches nowhere,
    such as a lesion, has little to say. An unknown voxel costs half as much as an unrelated one.
    """
    own, other = mind(first), mind(second)
    energies = [(each * each).sum(axis=0) for each in (own, other)]
    unrelated = (
        sum(e.sum() / max(x.known.sum(), 1) for e, x in zip(energies, (first, second), strict=True))
        + 1e-9
    )
    unknown = np.float32(unrelated / 2)
    squares = cells.scores(
        np.concatenate([-2 * own, [energies[0] - unknown * first.known, first.known]]),
        np.concatenate([other, [second.known, energies[1]]]),
    )
    costs = np.log(np.maximum(squares + unknown, 0) + np.float32(_NOISE * unrelated))
    return np.asarray(_OBSERVATIONS * (cells.scores(*pointwise_features(first, second)) - costs))


def _mean_field(likelihoods: Array, shifts: Array, before: Array) -> Array:
    """Each cell's shift, [axis, z, y, x], given its own likelihoods and its neighbours' shifts."""
    spreads = likelihoods.std(axis=0).reshape(before.shape[1:])
    weights, smooth = spreads / (1 + spreads), blur(before.shape[1:], _NEIGHBOURHOOD)
    total, kept = smooth(weights) + np.float32(_STILLNESS), np.float32(_MEMORY) * before
    squares, expected = (shifts**2).sum(axis=1, keepdims=True), np.zeros_like(before)
    for leeway in np.geomspace(abs(shifts).max(), _LAST_LEEWAY, _STEPS, dtype=np.float32):
        priors = (shifts @ expected.reshape(len(before), -1) - squares / 2) / leeway**2
        logits = likelihoods + priors
        posteriors = np.exp((logits - logits.max(axis=0)).clip(-30))
        means = (shifts.T @ posteriors / posteriors.sum(axis=0)).reshape(before.shape)
        expected = (smooth((kept + means) * weights) + np.float32(_STILLNESS) * kept) / total - kept
    return expected


def _composed(before: Array, step: Array, grid: Grid) -> Spline:
    """The warp that takes the step and then the earlier displacement, smoothed where it folds."""
    index = np.indices(step.shape[1:]) + (step.T / grid.spacing).T[::-1]
    both = step + interpolate(before, index.astype(np.float32))[0]
    after = relaxed(both[::-1].astype(np.float32), grid.spacing[::-1].astype(np.float32))[0][::-1]
    coefficients: Floats = np.moveaxis(prefilter(after.shape[1:])(after), 0, -1).astype(float)
    return Spline(np.eye(grid.dimension + 1), grid, coefficients)


def _vectors(warp: Spline | None, grid: Grid) -> Array:
    """A warp's displacements on a grid, [axis, z, y, x], with x as the first axis."""
    if warp is None:
        return np.zeros((grid.dimension, *grid.size[::-1]), np.float32)
    return spline_on(warp.grid, grid)(np.moveaxis(warp.coefficients, -1, 0).astype(np.float32))
