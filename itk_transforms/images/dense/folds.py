"""Keeping the Jacobian determinant of p + u(p) positive, by smoothing u where it is too small."""

import itertools
from collections.abc import Generator
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_transforms.images.constants import LEAST_DETERMINANT, SMOOTHING
from itk_transforms.images.dense.arrays import Array, central_difference, map_in_threads
from itk_transforms.images.dense.separable import blur
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.cofactors import cofactors
from itk_transforms.points.transforms.lattice import basis

_LEAST_AT_NODES = 2 * LEAST_DETERMINANT  # While the warp is sought, to leave little to repair.
_SAFE_STRAIN = 0.7  # Below this Frobenius norm of G, det(I + G) > (1 - 0.7 / 3**0.5)**3 = 0.21.
_PASSES = 3  # Of smoothing, in one step of the search.
_PATIENCE = 6  # Passes of the last repair, before it smooths twice as widely.
_BATCH = 2**11  # Cells.


def relaxed(warp: Array, steps: Array) -> tuple[Array, Array]:
    """A warp, smoothed where it nearly folds, and its inverse Jacobian, transposed, at the nodes.

    This is quick, and looks only at the nodes, which are `steps` apart.
    """
    for remaining in range(_PASSES, -1, -1):
        jacobian = np.empty((len(warp), *warp.shape), np.float32)
        for axis, step in enumerate(steps):
            np.divide(central_difference(warp, axis + 1), 2 * step, out=jacobian[:, axis])
            jacobian[axis, axis] += 1
        minors, determinant = cofactors(jacobian)
        if not remaining or determinant.min() >= _LEAST_AT_NODES:
            break
        warp = _smoothed(warp, determinant < _LEAST_AT_NODES, SMOOTHING)[0]
    minors /= np.maximum(determinant, _LEAST_AT_NODES)
    return warp, minors


def unfolded(warp: Array, steps: Array) -> Generator[None, None, Array]:
    """A cubic B-spline, smoothed until its determinant is at least `LEAST_DETERMINANT`.

    The smoothing widens while folds remain. It must end, since a constant does not fold.
    """
    doubtful = _strain_bound(warp, steps) > _SAFE_STRAIN
    for attempt in itertools.count():
        cells, folded = np.argwhere(doubtful), np.zeros(warp.shape[1:], bool)
        for part in np.array_split(cells, len(cells) // (128 * _BATCH) + 1):
            yield
            failing = part[_least_determinants(warp, steps, part) < LEAST_DETERMINANT]
            for corner in itertools.product((1, 2), repeat=len(steps)):
                folded[tuple((failing + corner).T)] = True
        if not folded.any():
            break
        warp, changed = _smoothed(warp, folded, SMOOTHING * 2 ** (attempt // _PATIENCE))
        doubtful = _over_cells(changed, [4] * len(steps))
    return warp


def _smoothed(warp: Array, where: Bools, sigma: float) -> tuple[Array, Bools]:
    """The warp, blurred about these nodes, and which nodes that changed."""
    smooth = blur(where.shape, sigma)
    share = np.clip(np.float32(6 * sigma) * smooth(where.astype(np.float32)) - 0.05, 0, 1)
    return warp + share * (smooth(warp) - warp), share > 0


def _strain_bound(warp: Array, steps: Array) -> Array:
    """The most that |grad u| can be in each cell: it is a mean of the coefficients' differences."""

    def squares(axis: int) -> Array:
        change = np.diff(warp, axis=axis + 1)
        widths = [4 - (other == axis) for other in range(len(steps))]
        most = _over_cells(np.einsum("i...,i...->...", change, change), widths)
        scaled: Array = most / np.square(steps[axis])
        return scaled

    bound: Array = np.sqrt(sum(map_in_threads(squares, range(len(steps)), warp.size)))
    return bound


def _over_cells(values: np.ndarray, widths: list[int]) -> np.ndarray:
    """The maximum over each window of these widths."""
    for axis, width in enumerate(widths):
        values = reduce(np.maximum, np.moveaxis(sliding_window_view(values, width, axis), -1, 0))
    return values


def _least_determinants(warp: Array, steps: Array, cells: Ints) -> Array:
    """The least determinant among the samples of each cell, which is named by its first node."""
    dimension, flat = len(steps), warp.reshape(len(warp), -1)
    samples, nudge = np.array([1, 3, 5]) / 6, 1e-4
    values = basis(samples)[1]
    slopes = (basis(samples + nudge)[1] - basis(samples - nudge)[1]) / (2 * nudge)

    def derivative(axis: int) -> Floats:
        factors = [slopes / steps[axis] if other == axis else values for other in range(dimension)]
        return reduce(np.kron, factors)

    derivatives = np.concatenate([derivative(axis) for axis in range(dimension)], dtype=np.float32)
    support = np.ravel_multi_index(tuple(np.indices([4] * dimension)), warp.shape[1:]).ravel()
    first = np.ravel_multi_index(tuple(cells.T), warp.shape[1:])

    def least(batch: Ints) -> Array:
        jacobian = derivatives @ flat.take(support[:, None] + batch, axis=1)
        jacobian = jacobian.reshape(dimension, dimension, 3**dimension, len(batch))
        for axis in range(dimension):
            jacobian[axis, axis] += 1
        found: Array = cofactors(jacobian)[1].min(axis=0)
        return found

    batches = np.array_split(first, len(first) // _BATCH + 1)
    return np.concatenate(map_in_threads(least, batches, len(first) * len(support)))
