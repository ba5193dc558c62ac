"""From the cells' equations to a smooth correction, as far as the cells agree.

The cells are split into two halves, like a chessboard's squares. Each half gives its own weighted
least squares in a Gaussian window. What both find is signal and the rest is noise, so the ratio
of their covariance to their mean's variance is the gain of a Wiener filter.
"""

from dataclasses import dataclass

import numpy as np

from itk_transforms.images.constants import (
    AGREEING,
    FAINT,
    LONGEST_STEP,
    SMOOTHING,
    TILE_WINDOWS,
    UNEXPLAINED,
)
from itk_transforms.images.dense.arrays import Array, matrix_times_vector
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.slides.cells import Cells
from itk_transforms.points.cofactors import cofactors


@dataclass(frozen=True, eq=False)
class TileCorrection:
    """Maps over the cells, in the units of `Cells`.

    Attributes:
        confirmed: The share of the proposed shifts that the cells bear out.
        shifts: What else to add to a fixed point before it is mapped, [component, z, y, x].
        correlation: The local correlation of the images' gradients; 0 if too low, or on glass.
        variance: The variance of the noise in the shifts, along each axis.
    """

    confirmed: Array
    shifts: Array
    correlation: Array
    variance: Array


def tile_correction(cells: Cells, proposed: Array) -> TileCorrection:
    shape, detail = cells.agreement.shape, cells.detail
    near, around = blur(shape, SMOOTHING), blur(shape, TILE_WINDOWS[0])
    own = (near(cells.agreement) / (near(detail) + FAINT**2)).clip(0, 1)
    correlation = around(cells.agreement) / (around(detail) + FAINT**2)
    correlation *= (correlation > AGREEING) & (near(detail) > FAINT**2)

    # A cell's weight is its ratio of signal to noise, so dust on one slide alone counts little.
    weight = (correlation > 0) * own**2 / (1 + UNEXPLAINED - own**2)
    precision, force = weight * (1 + own) / 2 * cells.structure, weight * cells.pull
    damping = np.float32(FAINT**2) * around(np.trace(precision)) + np.float32(1e-6)
    # The proposed shifts lower the misfit only if the cells ask for more than half of them.
    expected = matrix_times_vector(precision, proposed)
    found, asked = (around((proposed * each).sum(axis=0)) for each in (force, expected))
    confirmed = (2 * found / (asked + np.float32(1e-12)) - 1).clip(0, 1)
    force = force - confirmed * expected

    white = (np.indices(shape).sum(axis=0) % 2).astype(np.float32)
    shifts = np.zeros_like(force)
    for window in TILE_WINDOWS:
        smooth, left = blur(shape, window), force - matrix_times_vector(precision, shifts)
        first, second = (
            _solved(smooth(precision * half), smooth(left * half), damping)
            for half in (white, 1 - white)
        )
        mean = (first + second) / np.float32(2)
        weights, pool = smooth(np.trace(precision)), blur(shape, 4 * window)
        noise, total = pool(weights * _squares(first - second)) / 4, pool(weights * _squares(mean))
        gain = (1 - noise / (total + np.float32(1e-12))).clip(0)
        shifts += gain * mean
    shifts /= np.maximum(1, np.sqrt(_squares(shifts)) / np.float32(LONGEST_STEP))
    variance = gain * noise / (pool(weights) + np.float32(1e-6)) / len(shape)
    return TileCorrection(confirmed, shifts, correlation, variance)


def _solved(precision: Array, force: Array, damping: Array) -> Array:
    for axis in range(len(force)):
        precision[axis, axis] += damping
    minors, determinant = cofactors(precision)
    return np.asarray(matrix_times_vector(minors, force) / determinant)


def _squares(vectors: Array) -> Array:
    return np.asarray(np.einsum("i...,i...->...", vectors, vectors))
