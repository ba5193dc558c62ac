"""The Markov prior on the warp, and a step towards the posterior's mode.

The prior's energy is the total variation: the sum over the nodes of the strain, |grad u|. That
costs no more for one sharp slip than for the same shear spread out, so organs can slide.
Reweighting makes it a Gaussian Markov random field, whose precision is a graph Laplacian.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from itk_transforms.images.dense.arrays import Array, cofactors, each, forward_difference, times
from itk_transforms.images.dense.likelihood import Observations
from itk_transforms.images.dense.separable import cosines

_ELASTIC = 0.04  # The strain below which the energy is quadratic.
_DAMPING = 0.00075  # Levenberg's, against a typical precision of 0.1.
_ITERATIONS = 6  # Of conjugate gradients.
_WAVES = 24  # Along each axis: the longest ones, which the preconditioner solves for directly.
_LONGEST = 1.5  # Voxels in a step: the linearisation holds no further.


def strain(field: Array, steps: Array) -> Array:
    """The Frobenius norm of a field's gradient at each node, the nodes being `steps` apart."""

    def squares(axis: int) -> Array:
        change = forward_difference(field, axis + 1)
        total: Array = np.einsum("i...,i...->...", change, change) / steps[axis] ** 2
        return total

    norm: Array = np.sqrt(sum(each(squares, range(len(steps)), field.size)))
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
    seen: Observations, stiffness: Array, fields: Sequence[Array], steps: Array
) -> Array:
    """The change of the warp that best meets the observations and the priors.

    Each of the `fields` is the warp's present distance from the mean of one prior.
    """
    shape, components = seen.force.shape, range(len(steps))
    force, weights = seen.force.reshape(len(steps), -1).copy(), np.zeros(shape[1:], np.float32)
    for field in fields:
        own = stiffness / np.sqrt(strain(field, steps) ** 2 + np.float32(_ELASTIC**2))
        weights += own
        pull = Laplacian(-own, steps)
        for component in components:
            pull.add_product(field[component].ravel(), force[component])
    precision = seen.precision.reshape(len(steps), *force.shape).copy()
    precision[components, components] += np.float32(_DAMPING)
    step = _conjugate_gradients(
        precision, Laplacian(weights, steps), _long_waves(precision, weights, steps), force
    )
    step /= np.maximum(1, np.sqrt(np.einsum("in,in->n", step, step)) / np.float32(_LONGEST))
    return step.reshape(shape)


def _long_waves(precision: Array, weights: Array, steps: Array) -> Callable[[Array], Array]:
    """The smooth part of the solution, if the observations and the prior were the same everywhere.

    Where the images say little, the warp is stiff over more nodes than a few iterations can cross.
    """
    analysis, synthesis = cosines(weights.shape, _WAVES)
    angles = (np.pi * np.arange(min(count, _WAVES)) / count for count in weights.shape)
    along = [(2 - 2 * np.cos(a)) / step**2 for a, step in zip(angles, steps, strict=True)]
    eigenvalues = sum(np.ix_(*along))
    observed, stiffness = np.trace(precision).mean() / len(steps), weights.mean()
    own = observed + stiffness * (2 / steps**2).sum()  # As each node's own block has it.
    gains = np.maximum(1 / (observed + stiffness * eigenvalues) - 1 / own, 0).astype(np.float32)
    return lambda x: synthesis(gains * analysis(x.reshape(-1, *weights.shape))).reshape(x.shape)


def _conjugate_gradients(
    precision: Array, prior: Laplacian, long_waves: Callable[[Array], Array], residual: Array
) -> Array:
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
        descent = times(inverse, residual) + long_waves(residual)
        norm = float(np.vdot(residual, descent))
        if norm < 1e-20:
            break
        direction *= norm / before
        direction += descent
        each(multiply, components, size)
        length, before = norm / float(np.vdot(direction, product)), norm
        solution += length * direction
        product *= length
        residual -= product
    result: Array = solution
    return result
