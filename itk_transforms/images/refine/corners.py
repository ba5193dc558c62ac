"""Distinctive, well-spread places in an image."""

import itertools

import numpy as np
from scipy import ndimage

from itk_transforms.images.reduction import Voxels
from itk_transforms.images.refine.similarity import HALF, gradients
from itk_transforms.points.arrays import Bools, Ints

_MOST_VOXELS = 2**19  # Of a larger image, every few voxels are looked at.


def corners(voxels: Voxels, inside: Bools, count: int) -> Ints:
    """About `count` places `inside`: in each cell of a grid, the one best held along every axis."""
    dimension = inside.ndim
    half = HALF[dimension]
    stride = int(np.ceil((inside.size / _MOST_VOXELS) ** (1 / dimension)))
    some = (slice(None, None, stride),) * dimension
    padded = np.pad(voxels[:, *some], [(0, 0)] + [(1, 1)] * dimension, constant_values=np.nan)
    strength = _strength(gradients(padded, dimension), max(1, half / 3 / stride))
    usable = inside[some] & (strength > 0)
    side = max((usable.sum() / count) ** (1 / dimension), half / 2 / stride)
    places, values = np.argwhere(usable), strength[usable]
    # Preferring the middle of a cell keeps two cells from choosing the same corner.
    cells, within = np.divmod((places + 0.5) / side, 1)
    values = values * np.sin(np.pi * within).prod(axis=1)
    names = np.ravel_multi_index(tuple(cells.astype(np.intp).T), usable.shape)
    best = np.zeros(usable.size)
    np.maximum.at(best, names, values)
    winners = np.flatnonzero(values == best[names])
    winners = winners[np.unique(names[winners], return_index=True)[1]]
    fullest = np.argsort(-np.bincount(names)[names[winners]], kind="stable")[:count]
    # In no order, so that the neighbours in the list are strangers in the image.
    chosen: Ints = stride * places[np.random.default_rng(0).permutation(winners[fullest])]
    return chosen


def _strength(slopes: list[Voxels], sigma: float) -> Voxels:
    """Foerstner's measure: the harmonic mean of the structure tensor's eigenvalues."""
    slopes = [np.nan_to_num(slope) for slope in slopes]
    unit = max(np.abs(slope).max() for slope in slopes) or 1
    t = {
        (a, b): ndimage.gaussian_filter(
            (slopes[a] / unit * slopes[b] / unit).sum(axis=0), sigma, truncate=2
        )
        for a, b in itertools.combinations_with_replacement(range(len(slopes)), 2)
    }
    determinant, minors = t[0, 0] * t[1, 1] - t[0, 1] ** 2, t[0, 0] + t[1, 1]
    if len(slopes) == 3:
        mixed = t[1, 1] * t[0, 2] ** 2 + t[0, 0] * t[1, 2] ** 2 - 2 * t[0, 1] * t[0, 2] * t[1, 2]
        minors = determinant + minors * t[2, 2] - t[0, 2] ** 2 - t[1, 2] ** 2
        determinant = determinant * t[2, 2] - mixed
    strength: Voxels = determinant / np.maximum(minors, 1e-30)
    return strength
