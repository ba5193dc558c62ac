"""Features that other stains and modalities share, [feature, z, y, x]. They are 0 where unknown.

Edges see what is thin, such as vessels. Shades see through a texture whose own edges do not
correspond, such as the alveoli in two sections of a lung.
"""

import itertools
from functools import cache

import numpy as np
from scipy.ndimage import minimum_filter

from itk_transforms.images.constants import FAINT, SOFT, SURROUNDINGS
from itk_transforms.images.dense.arrays import ROUNDING, Array, central_difference
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.pyramid import Level


def edge_orientations(level: Level) -> Array:
    """Orientations: the structure tensor less its trace (Bigun and Granlund 1987).

    They have no sign and next to no magnitude.
    """
    known, steps = minimum_filter(level.known, 3) > 0.9, level.grid.spacing[::-1]
    slopes = [
        central_difference(level.values, axis + 1) * known * np.float32(steps.min() / step)
        for axis, step in enumerate(steps)
    ]
    tensor = np.array([[np.einsum("c...,c...->...", a, b) for b in slopes] for a in slopes])
    energy = np.trace(tensor)
    scale = energy + np.float32(SOFT) * _typical(energy)
    return np.asarray(np.tensordot(tensor_basis(len(slopes)), tensor, 2) / scale)


def band_passed(level: Level) -> Array:
    """Band-passed intensity, relative to its own size nearby. Another contrast may invert it."""
    band = high_passed(level.values.mean(axis=0, keepdims=True) * level.known, level.known)
    return np.asarray(band / np.sqrt(band**2 + _typical(band[0] ** 2)))


def high_passed(features: Array, known: Array) -> Array:
    """Features that are 0 where unknown, less their local mean."""
    smooth = blur(known.shape, SURROUNDINGS)
    detail = features - smooth(features) / (smooth(known) + np.float32(1e-6)) * known
    return np.where(np.abs(detail) > ROUNDING, detail, 0)  # Products of tiny numbers are slow.


@cache
def tensor_basis(dimension: int) -> Array:
    """An orthonormal basis of the symmetric matrices with no trace, for `edge_orientations`."""
    axes = np.eye(dimension)
    matrices = [np.outer(a, b) + np.outer(b, a) for a, b in itertools.combinations(axes, 2)]
    matrices += [np.diag(axes[:n].sum(axis=0) - n * axes[n]) for n in range(1, dimension)]
    return np.array([matrix / np.linalg.norm(matrix) for matrix in matrices], np.float32)


def _typical(energy: Array) -> Array:
    """The mean energy around each voxel, but not much less than that of the whole image."""
    least = np.float32(FAINT * energy.mean() + ROUNDING**2)
    return blur(energy.shape, SURROUNDINGS)(energy) + least
