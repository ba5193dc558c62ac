"""The Markov prior on the warp, and a step towards the posterior's mode.

The prior's energy is the total variation: the sum over the nodes of the strain, |grad u|. That
costs no more for one sharp slip than for the same shear spread out, so organs can slide.
Reweighting makes it a Gaussian Markov random field, whose precision is a graph Laplacian.
"""

import math
from collections.abc import Sequence

import numpy as np

from itk_transforms.images.constants import ELASTIC, LONGEST_STEP
from itk_transforms.images.dense.arrays import (
    Array,
    forward_difference,
    map_in_threads,
    matrix_times_vector,
)
from itk_transforms.images.dense.likelihood import Observations
from itk_transforms.points.cofactors import cofactors

_ITERATIONS = 8  # Of conjugate gradients.


def strain(field: Array, steps: Array) -> Array:
    """The Frobenius norm of a field's gradient at each node, the nodes being `steps` apart."""

    def squares(axis: int) -> Array:
        change = forward_difference(field, axis + 1)
        total: Array = np.einsum("i...,i...->...", change, change) / steps[axis] ** 2
        return total

    norm: Array = np.sqrt(sum(map_in_threads(squares, range(len(steps)), field.size)))
    return norm


class Laplacian:
    """The precision of a field whose gradient at each node has these precisions, `weights`."""

    def __init__(self, weights: Array, steps: Array) -> None:
        self.diagonal = np.zeros(weights.size, np.float32)
        self._edges = []
        for axis in np.flatnonzero(np.array(weights.shape) > 1):
            stride, edges = math.prod(weights.shape[axis + 1 :]), weights / steps[axis] ** 2
            np.moveaxis(edges, axis, 0)[-1] = 0
            edges = edges.ravel()[:-stride]
            self._edges.append((stride, edges))
            self.diagonal[:-stride] += edges
            self.diagonal[stride:] += edges

    def add_product(self, values: Array, total: Array) -> None:
        """Add the Laplacian times one flat component to a total."""
        for stride, edges in self._edges:
            flux = values[stride:] - values[:-stride]
            flux *= edges
            total[stride:] += flux
            total[:-stride] -= flux


def newton_step(
    seen: Observations, regularisation: Array, fields: Sequence[Array], steps: Array
) -> Array:
    """The change of the warp that best meets the observations and the priors.

    Each of the `fields` is the warp's present distance from the mean of one prior.
    """
    shape, components = seen.force.shape, range(len(steps))
    force, weights = seen.force.reshape(len(steps), -1).copy(), np.zeros(shape[1:], np.float32)
    for field in fields:
        own = regularisation / np.sqrt(strain(field, steps) ** 2 + np.float32(ELASTIC**2))
        weights += own
        pull = Laplacian(-own, steps)
        for component in components:
            pull.add_product(field[component].ravel(), force[component])
    precision = seen.precision.reshape(len(steps), *force.shape)
    step = _conjugate_gradients(precision, Laplacian(weights, steps), force)
    step /= np.maximum(1, np.sqrt(np.einsum("in,in->n", step, step)) / np.float32(LONGEST_STEP))
    return step.reshape(shape)


def _conjugate_gradients(precision: Array, prior: Laplacian, residual: Array) -> Array:
    """Solve (precision + prior) x = residual, preconditioned by each node's own block."""
    components, size = range(len(residual)), residual[0].size
    blocks = precision.copy()
    blocks[components, components] += prior.diagonal
    inverse, determinant = cofactors(blocks)
    inverse /= determinant
    solution, direction, product = np.zeros((3, *residual.shape), np.float32)

    def multiply(component: int) -> None:
        np.einsum("jn,jn->n", precision[component], direction, out=product[component])
        prior.add_product(direction[component], product[component])

    before = np.inf
    for _ in range(_ITERATIONS):
        descent = matrix_times_vector(inverse, residual)
        norm = float(np.vdot(residual, descent))
        if norm < 1e-20:
            break
        direction *= norm / before
        direction += descent
        map_in_threads(multiply, components, size)
        length, before = norm / float(np.vdot(direction, product)), norm
        solution += length * direction
        product *= length
        residual -= product
    result: Array = solution
    return result
