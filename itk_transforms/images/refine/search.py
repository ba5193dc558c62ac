"""The best shift of each patch, to a fraction of a voxel."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_transforms.images.reduction import Voxels
from itk_transforms.images.refine.similarity import (
    HALF,
    Features,
    high_passed,
    orientations,
    shades,
    similarities,
)
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.threads import in_parallel, serial_blas

_BATCH = 2**17  # Voxels of the windows that are compared at once.
_SHIFT_PENALTY = 0.15  # The share of a poor score that the longest shift loses.
_RISE = 0.1  # A maximum is no peak if a score just out of reach is higher by this share.
_SAMPLES = 40  # A patch weighs as much as so many independent samples would.
_LEAST_SCORE = 1e-3  # Lower ones are raised to this, to have a logarithm.
_MOST_EXPLAINED = 0.9  # Of the variance of a patch: interpolation alone loses the rest.
_FLATTEST = 1 / 400  # The least curvature of a peak, as a share of its greatest.


class Peaks(NamedTuple):
    """Each patch's shift and the covariance of that, in voxels; its score, which is 0 where there
    is no peak; and the score that it gets in a wrong place.
    """

    shifts: Floats
    covariances: Floats
    scores: Floats
    chance: Floats


class Search:
    """Two images on one grid, [channel, z, y, x]: the fixed one, and the moving one warped."""

    def __init__(self, fixed: Voxels, warped: Voxels) -> None:
        self._edges = fixed, warped
        # Sections of tissue differ in their fine texture. Volumes are matched better without.
        self._shades = (high_passed(fixed), high_passed(warped)) if fixed.ndim == 3 else None

    @serial_blas
    def __call__(self, places: Ints, reach: Floats) -> Peaks:
        """Look for the fixed patch at each place, as far as its reach in voxels."""
        order = np.argsort(reach, kind="stable")
        voxels = (2 * (HALF[places.shape[1]] + int(reach.max())) + 5) ** places.shape[1]
        batches = np.array_split(order, len(order) // max(2, int(_BATCH / voxels)) or 1)
        parts = in_parallel(lambda rows: self._batch(places[rows], reach[rows]), batches)
        columns = zip(*parts, strict=True)
        return Peaks(*(np.concatenate(column)[np.argsort(order)] for column in columns))

    def _batch(self, places: Ints, reach: Floats) -> Peaks:
        half = HALF[places.shape[1]] + 1

        def scores(images: tuple[Voxels, Voxels], features: Features) -> Voxels:
            windows = _cut(images[1], places, half + int(reach.max()) + 1)
            return np.array(similarities(_cut(images[0], places, half), windows, features))

        both = scores(self._edges, orientations)
        if self._shades:  # What is light in one image may be dark in the other.
            both += np.abs(scores(self._shades, shades))
            both /= 2
        (best, near), (_, elsewhere) = (_peaks(maps, reach) for maps in both)
        fraction, covariances = _quadratic(near)
        return Peaks(best + fraction, covariances, _heights(near), _heights(elsewhere))


def _cut(voxels: Voxels, places: Ints, half: int) -> Voxels:
    """The cubes around these places, (N, channel, *voxels), NaN beyond the array."""
    cubes = np.full((len(places), len(voxels), *[2 * half + 1] * places.shape[1]), np.nan, "f")
    starts = places - half
    lows, highs = np.maximum(starts, 0), np.minimum(places + half + 1, voxels.shape[1:])
    for cube, start, low, high in zip(cubes, starts, lows, highs, strict=True):
        cube[:, *map(slice, low - start, high - start)] = voxels[:, *map(slice, low, high)]
    return cubes


def _peaks(scores: Voxels, reach: Floats) -> tuple[Ints, Floats]:
    """The best shift of each map within reach, and the logs of the scores next to it.

    Of two that are about as good, the shorter shift wins.
    """
    count, side, dimension = len(scores), scores.shape[-1], scores.ndim - 1
    offsets = np.indices(scores.shape[1:]).reshape(dimension, -1).T - side // 2
    far = (offsets**2).sum(axis=1) / reach[:, None] ** 2
    logs = np.log(np.maximum(scores, _LEAST_SCORE))
    within = np.where(far <= 1, logs.reshape(count, -1), -np.inf)
    penalty = _SHIFT_PENALTY * -np.expm1(within.max(axis=1, keepdims=True))
    best = offsets[(within - penalty * far).argmax(axis=1)]
    cubes = sliding_window_view(logs, [3] * dimension, tuple(range(1, scores.ndim)))
    return best, cubes[np.arange(count), *(best + side // 2 - 1).T].astype(np.float64)


def _heights(near: Floats) -> Floats:
    """The scores at the peaks, or 0 where they go on rising beyond reach."""
    near = near.reshape(len(near), -1)
    top = near[:, near.shape[1] // 2]
    return np.where(
        (top > near.max(axis=1) - _RISE) & (top > np.log(2 * _LEAST_SCORE)), np.exp(top), 0
    )


def _quadratic(near: Floats) -> tuple[Floats, Floats]:
    """Where a Gaussian through the scores peaks, and the covariance that its width implies."""
    dimension = near.ndim - 1

    def at(step: Ints) -> Floats:
        values: Floats = near[:, *(step + 1)]
        return values

    steps = np.eye(dimension, dtype=np.intp)
    top = at(0 * steps[0])
    slope = np.transpose([(at(a) - at(-a)) / 2 for a in steps])
    hessian = np.empty((len(near), dimension, dimension))  # Of minus the log of the score.
    for (i, a), (j, b) in itertools.product(enumerate(steps), repeat=2):
        if i == j:
            hessian[:, i, j] = 2 * top - at(a) - at(-a)
        else:
            hessian[:, i, j] = (at(a - b) + at(b - a) - at(a + b) - at(-a - b)) / 4
    values, vectors = np.linalg.eigh(hessian)
    values = np.maximum(values, _FLATTEST * values[:, -1:].clip(1e-3))
    along = np.clip((slope[:, None] @ vectors)[:, 0] / values, -1, 1)
    explained = np.minimum(np.exp(2 * top), _MOST_EXPLAINED)[:, None]
    variances = (1 - explained) / (_SAMPLES * explained * values)
    return (vectors @ along[..., None])[..., 0], (vectors * variances[:, None]) @ vectors.mT
