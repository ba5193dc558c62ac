"""The best shift of each patch, to a fraction of a voxel."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_transforms.images.refine.levels import Voxels
from itk_transforms.images.refine.similarity import HALF, similarities
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.threads import in_parallel

_BATCH = 2**17  # Voxels of the windows that are compared at once.
_DOUBT = 0.1  # The share of its score that a shift loses at the edge of the range.


class Peaks(NamedTuple):
    """Each patch's shift in voxels; its score, 0 if it has no peak; a wrong window's score."""

    shifts: Floats
    scores: Floats
    chance: Floats


def search(fixed: Voxels, warped: Voxels, places: Ints, reach: Floats) -> Peaks:
    """Look for the patch of `fixed` at each place in `warped`, as far as its reach in voxels."""
    dimension = places.shape[1]
    half = HALF[dimension] + 1
    order = np.argsort(np.ceil(reach), kind="stable")
    voxels = (2 * (half + np.ceil(reach.max())) + 3) ** dimension
    batches = np.array_split(order, len(order) // max(2, int(_BATCH / voxels)) or 1)

    def compare(rows: Ints) -> Floats:
        windows = _cut(warped, places[rows], half + int(np.ceil(reach[rows].max())) + 1)
        own, other = similarities(_cut(fixed, places[rows], half), windows)
        return np.c_[*_peaks(own, reach[rows]), _peaks(other, reach[rows])[1]]

    found = np.empty((len(places), dimension + 2))
    found[order] = np.concatenate(list(in_parallel(compare, batches)))
    return Peaks(found[:, :-2], found[:, -2], found[:, -1])


def _cut(voxels: Voxels, places: Ints, half: int) -> Voxels:
    """The cubes around these places, (N, channel, *voxels), NaN beyond the array."""
    cubes = np.full((len(places), len(voxels), *[2 * half + 1] * places.shape[1]), np.nan, "f")
    starts = places - half
    lows, highs = np.maximum(starts, 0), np.minimum(places + half + 1, voxels.shape[1:])
    for cube, start, low, high in zip(cubes, starts, lows, highs, strict=True):
        cube[:, *map(slice, low - start, high - start)] = voxels[:, *map(slice, low, high)]
    return cubes


def _peaks(scores: Voxels, reach: Floats) -> tuple[Floats, Floats]:
    """The highest point of each map within reach, and its height.

    A slight preference for no shift settles what the image leaves open, such as along an edge.
    """
    count, side, dimension = len(scores), scores.shape[-1], scores.ndim - 1
    offsets = np.indices(scores.shape[1:]).reshape(dimension, -1).T - side // 2
    far = (offsets**2).sum(axis=1) / reach[:, None] ** 2
    logs = np.log(np.maximum(scores.reshape(count, -1), 1e-3)) - _DOUBT * far
    best = np.where(far <= 1, logs, -np.inf).argmax(axis=1)
    cubes = sliding_window_view(logs.reshape(scores.shape), [3] * dimension, range(1, scores.ndim))
    near = cubes[np.arange(count), *(offsets[best] + side // 2 - 1).T]

    def at(step: Ints) -> Floats:
        values: Floats = near[:, *(step + 1)]
        return values

    steps = np.eye(dimension, dtype=np.intp)
    top = at(0 * steps[0])
    slope = np.transpose([(at(a) - at(-a)) / 2 for a in steps])
    bend = np.empty((count, dimension, dimension))
    for (i, a), (j, b) in itertools.product(enumerate(steps), repeat=2):
        if i == j:
            bend[:, i, j] = 2 * top - at(a) - at(-a)
        else:
            bend[:, i, j] = (at(a - b) + at(b - a) - at(a + b) - at(-a - b)) / 4
    values, vectors = np.linalg.eigh(bend)
    along = (slope[:, None] @ vectors)[:, 0] / np.maximum(values, 1e-6)
    fraction = (vectors @ np.clip(along, -0.7, 0.7)[..., None])[..., 0]
    peaked = (top >= near.reshape(count, -1).max(axis=1)) & (top > np.log(2e-3))
    return offsets[best] + fraction, np.where(peaked, np.exp(top), 0)
