"""MIND, the modality independent neighbourhood descriptor of Heinrich et al. (2012).

It says how much each voxel's patch resembles those beside it, which depends on where the edges are
and not on what is bright.
"""

import itertools

import numpy as np

from itk_transforms.images.constants import FAINT, SMOOTHING
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.pyramid import Level

_WHOLE = 0.97  # The share of a patch that must be known.


def mind(level: Level) -> Array:
    """Descriptors [feature, z, y, x], which are 0 where there is no structure or nothing is known.

    As in the self-similarity context, neighbours are compared with each other: 12 pairs in 3D. In
    2D there are only 4, so each is compared with the centre too.
    """
    values, known = level.values, level.known
    dimension = known.ndim
    axes = np.eye(dimension, dtype=int)
    ends = [(a, sign * b) for a, b in itertools.combinations(axes, 2) for sign in (1, -1)]
    ends += [(-a, -b) for a, b in ends]
    if dimension == 2:
        ends += [(0 * a, sign * a) for a in axes for sign in (1, -1)]
    edge = [(1, 1)] * dimension
    padded, there = np.pad(values, [(0, 0), *edge], "edge"), np.pad(known > 0.9, edge, "edge")
    distances = np.empty((len(ends), *known.shape), np.float32)
    for distance, pair in zip(distances, ends, strict=True):
        first, second = (tuple(map(slice, 1 + end, 1 + end + known.shape)) for end in pair)
        change = padded[:, *first] - padded[:, *second]
        np.einsum("c...,c...->...", change, change, out=distance)
        distance *= there[first] & there[second]
    smooth = blur(known.shape, SMOOTHING)
    distances = smooth(distances)
    variance = distances.mean(axis=0)
    distances /= -(variance + np.float32(FAINT * variance.mean() + 1e-12))
    descriptors: Array = np.exp(distances, out=distances)
    descriptors -= descriptors.mean(axis=0)
    # A patch that reaches into the unknown shows that border, which is alike in any two images.
    return descriptors * (smooth(known) > _WHOLE)
