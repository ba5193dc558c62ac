"""The best shift of each patch, to a fraction of a voxel."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_transforms.images.refine.pyramid import Voxels
from itk_transforms.images.refine.similarity import HALF, similarities
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.threads import in_parallel, serial_blas

_BATCH = 2**17  # Voxels of the windows that are compared at once.
_DOUBT = 0.15  # The share of its score that the longest shift loses; less, if the match is close.
_RISE = 0.1  # A summit is no peak if the score next to it is higher by this share.
_SAMPLES = 40  # A patch weighs as much as so many independent samples would.
_FLATTEST = 1 / 400  # The least curvature of a peak, as a share of its greatest.


class Peaks(NamedTuple):
    """Each patch's shift and the covariance of that, in voxels; its score, which is 0 where there
    is no peak; and the score that it gets in a wrong place.
    """

    shifts: Floats
    covariances: Floats
    scores: Floats
    chance: Floats


@serial_blas
def search(fixed: Voxels, warped: Voxels, places: Ints, reach: Floats) -> Peaks:
    """Look for the patch of `fixed` at each place in `warped`, as far as its reach in voxels."""
    dimension = places.shape[1]
    half = HALF[dimension] + 1
    order = np.argsort(reach, kind="stable")
    voxels = (2 * (half + int(reach.max())) + 3) ** dimension
    batches = np.array_split(order, len(order) // max(2, int(_BATCH / voxels)) or 1)

    def compare(rows: Ints) -> Peaks:
        windows = _cut(warped, places[rows], half + int(reach[rows].max()) + 1)
        own, other = similarities(_cut(fixed, places[rows], half), windows)
        best, near = _summits(own, reach[rows])
        fraction, covariances = _quadratic(near)
        chance = _heights(_summits(other, reach[rows])[1])
        return Peaks(best + fraction, covariances, _heights(near), chance)

    columns = zip(*in_parallel(compare, batches), strict=True)
    return Peaks(*(np.concatenate(column)[np.argsort(order)] for column in columns))


def _cut(voxels: Voxels, places: Ints, half: int) -> Voxels:
    """The cubes around these places, (N, channel, *voxels), NaN beyond the array."""
    cubes = np.full((len(places), len(voxels), *[2 * half + 1] * places.shape[1]), np.nan, "f")
    starts = places - half
    lows, highs = np.maximum(starts, 0), np.minimum(places + half + 1, voxels.shape[1:])
    for cube, start, low, high in zip(cubes, starts, lows, highs, strict=True):
        cube[:, *map(slice, low - start, high - start)] = voxels[:, *map(slice, low, high)]
    return cubes


def _summits(scores: Voxels, reach: Floats) -> tuple[Ints, Floats]:
    """The best shift of each map within reach, and the logs of the scores next to it.

    Of two that are about as good, the shorter shift wins.
    """
    count, side, dimension = len(scores), scores.shape[-1], scores.ndim - 1
    offsets = np.indices(scores.shape[1:]).reshape(dimension, -1).T - side // 2
    far = (offsets**2).sum(axis=1) / reach[:, None] ** 2
    logs = np.log(np.maximum(scores, 1e-3))
    within = np.where(far <= 1, logs.reshape(count, -1), -np.inf)
    doubt = _DOUBT * -np.expm1(within.max(axis=1, keepdims=True))
    best = offsets[(within - doubt * far).argmax(axis=1)]
    cubes = sliding_window_view(logs, [3] * dimension, tuple(range(1, scores.ndim)))
    return best, cubes[np.arange(count), *(best + side // 2 - 1).T].astype(np.float64)


def _heights(near: Floats) -> Floats:
    """The scores at the summits, or 0 where they go on rising beyond reach."""
    near = near.reshape(len(near), -1)
    top = near[:, near.shape[1] // 2]
    return np.where((top > near.max(axis=1) - _RISE) & (top > np.log(2e-3)), np.exp(top), 0)


def _quadratic(near: Floats) -> tuple[Floats, Floats]:
    """Where a Gaussian through the scores peaks, and the covariance that its width implies."""
    dimension = near.ndim - 1

    def at(step: Ints) -> Floats:
        values: Floats = near[:, *(step + 1)]
        return values

    steps = np.eye(dimension, dtype=np.intp)
    top = at(0 * steps[0])
    slope = np.transpose([(at(a) - at(-a)) / 2 for a in steps])
    bend = np.empty((len(near), dimension, dimension))
    for (i, a), (j, b) in itertools.product(enumerate(steps), repeat=2):
        if i == j:
            bend[:, i, j] = 2 * top - at(a) - at(-a)
        else:
            bend[:, i, j] = (at(a - b) + at(b - a) - at(a + b) - at(-a - b)) / 4
    values, vectors = np.linalg.eigh(bend)
    values = np.maximum(values, _FLATTEST * values[:, -1:].clip(1e-3))
    along = np.clip((slope[:, None] @ vectors)[:, 0] / values, -1, 1)
    explained = np.minimum(np.exp(2 * top), 0.9)[:, None]
    variances = (1 - explained) / (_SAMPLES * explained * values)
    return (vectors @ along[..., None])[..., 0], (vectors * variances[:, None]) @ vectors.mT
