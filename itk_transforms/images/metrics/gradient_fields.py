"""Normalised gradient fields (Haber and Modersitzki 2006): how far two images' edges are parallel.

That holds in any contrast, and not where shades merely rise and fall together.
"""

from collections.abc import Sequence

import numpy as np

from itk_transforms.images.dense.arrays import Array, central_difference
from itk_transforms.images.pyramid import Level


def alignment(first: Array, second: Array, scales: Sequence[Array]) -> Array:
    """From 0 to 1 at each voxel of two images, [channel, z, y, x].

    `scales` turn the differences along each axis into slopes. An edge counts half where it is as
    steep as the first image's are on average.
    """
    own, other, both = np.zeros((3, *first.shape[1:]), np.float32)
    for channels in zip(first, second, strict=True):
        for axis, scale in enumerate(scales):
            a, b = (central_difference(each, axis) * scale for each in channels)
            own += a * a
            other += b * b
            both += a * b
    typical = own.mean() + np.float32(1e-9)
    return np.asarray(both * both / ((own + typical) * (other + typical)))


def gradient_magnitude(level: Level) -> Array:
    """As one channel from 0 to 1. It is large at a boundary, whichever side is brighter.

    So it correlates between modalities whose values rise and fall in any relation.
    """
    known, squares = (level.known > 0.5).astype(np.float32), np.zeros_like(level.values)
    for axis, step in enumerate(level.grid.spacing[::-1]):
        slopes = central_difference(level.values, axis + 1) / np.float32(step)
        squares += slopes * slopes * (central_difference(known, axis) == 0)
    magnitude = np.sqrt(squares.sum(axis=0, keepdims=True))
    return np.asarray(magnitude / (magnitude.max() or 1))
