"""Rigid, similarity and affine fits, with the methods of the Gaussian process's posterior."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Floats, rank, rms_radius
from itk_transforms.points.linear import Model, apply_matrix, is_mirrored, least_squares, trend
from itk_transforms.points.shape import principal_axes
from itk_transforms.points.transforms.affine import Affine

_VAGUE_NOISE = 0.01  # RMS radii: the guess where the pairs are too few to show their noise.
_VAGUE_STRAIN = 1.0  # The prior standard deviation of what the pairs leave open.
_REFITS_UP_TO = 300  # With more pairs than this, leave-one-out is linearised, which is as good.


@dataclass(frozen=True, eq=False)
class LinearPrior:
    """A family of linear maps, and the variance of what the best of them leaves on each axis."""

    model: Model
    noise_variance: float

    @classmethod
    def learn(cls, model: Model, fixed: Floats, moving: Floats) -> LinearPrior:
        matrix = _best_matrix(model, fixed, moving, np.ones(len(fixed)))
        design = _design(model, matrix, fixed - fixed.mean(axis=0))
        freedom = moving.size - np.linalg.matrix_rank(np.concatenate(design))
        if freedom <= 0:
            return cls(model, (_VAGUE_NOISE * (rms_radius(moving) or 1.0)) ** 2)
        return cls(model, float(((apply_matrix(matrix, fixed) - moving) ** 2).sum() / freedom))

    def variances(self, known: Floats | None, shape: tuple[int, ...]) -> Floats:
        """The variance of each coordinate's noise: the known ones, unless any of them is 0.

        A linear map cannot pass through every point, so the learned variance then takes over.
        """
        learned = max(self.noise_variance, 1e-24)
        return np.full(shape, learned) if known is None or not known.all() else known

    def given(self, fixed: Floats, moving: Floats, variances: Floats) -> LinearPosterior:
        return LinearPosterior(self, fixed, moving, variances)


class LinearPosterior:
    """Weighted least squares, with the covariance of its parameters to first order."""

    def __init__(self, prior: LinearPrior, fixed: Floats, moving: Floats, variances: Floats):
        self.prior, self.fixed, self.moving, self.variances = prior, fixed, moving, variances
        self._weights = 1 / variances.mean(axis=1)
        self.matrix = _best_matrix(prior.model, fixed, moving, self._weights)
        rows = np.concatenate(self._design(fixed) * np.sqrt(self._weights)[:, None, None])
        information, directions = np.linalg.eigh(rows.T @ rows)
        determined = information > 1e-12 * information[-1]
        spread = np.full(len(information), _VAGUE_STRAIN**2)
        spread[determined] = 1 / information[determined]
        self._root = directions * np.sqrt(spread)  # A square root of the parameters' covariance.

    def mean(self) -> Affine:
        return Affine(self.matrix)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance, (M, D) each, noise apart."""
        return apply_matrix(self.matrix, points), ((self._design(points) @ self._root) ** 2).sum(-1)

    @cached_property
    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Each moving point minus its prediction from the other pairs, and the variance of that."""
        count, dimension = self.moving.shape
        if count == 1:
            return np.full((1, dimension), np.nan), np.full((1, dimension), np.nan)
        whitened = self._design(self.fixed) @ self._root * np.sqrt(self._weights)[:, None, None]
        # A residual grows by (I - H)^-1 when its pair is left out, where H is the pair's leverage.
        inflation = np.linalg.inv((1 + 1e-9) * np.eye(dimension) - whitened @ whitened.mT)
        variances = np.einsum("nii->ni", inflation) / self._weights[:, None]
        if count > _REFITS_UP_TO:
            residuals = self.moving - apply_matrix(self.matrix, self.fixed)
            return np.einsum("nij,nj->ni", inflation, residuals), variances
        predictions = []
        for row, rest in enumerate(~np.eye(count, dtype=bool)):
            matrix = _best_matrix(
                self.prior.model, self.fixed[rest], self.moving[rest], self._weights[rest]
            )
            predictions.append(apply_matrix(matrix, self.fixed[[row]])[0])
        return self.moving - predictions, variances

    def _design(self, points: Floats) -> Floats:
        return _design(self.prior.model, self.matrix, points - self.fixed.mean(axis=0))


def _best_matrix(model: Model, fixed: Floats, moving: Floats, weights: Floats) -> Floats:
    """The least-squares map. What the points leave open stays as the nearest similarity has it."""
    spanned, dimension = rank(fixed), fixed.shape[1]
    if spanned == dimension or (model != "affine" and spanned > 1):
        matrix = least_squares(fixed, moving, model, weights)
        if np.linalg.det(matrix) > 0 or is_mirrored(fixed, moving):
            return matrix
        spanned -= 1  # A mirror that a bend would also explain is not taken.
    matrix, centre = trend(fixed, moving), np.average(fixed, 0, weights)
    if model == "rigid":
        matrix[:-1, :-1] /= np.linalg.norm(matrix[:-1, 0])
    residuals = moving - apply_matrix(matrix, fixed)
    if model == "affine":
        axes, root = principal_axes(fixed)[1][:, :spanned], np.sqrt(weights)[:, None]
        slopes = np.linalg.lstsq((fixed - centre) @ axes * root, residuals * root)[0]
        matrix[:-1, :-1] += (axes @ slopes).T
    matrix[:-1, -1] += np.average(moving - apply_matrix(matrix, fixed), 0, weights)
    return matrix


def _design(model: Model, matrix: Floats, centred: Floats) -> Floats:
    """How each mapped point, (M, D), changes with each of the model's parameters, (M, D, P)."""
    identity = np.eye(centred.shape[1])
    if model == "affine":
        generators = [np.outer(a, b) for a, b in itertools.product(identity, repeat=2)]
    else:
        motions = [np.outer(a, b) - np.outer(b, a) for a, b in itertools.combinations(identity, 2)]
        if model == "similarity":
            motions.append(identity)
        generators = [motion @ matrix[:-1, :-1] for motion in motions]
    shifts = np.broadcast_to(identity, (len(centred), *identity.shape))
    return np.concatenate([np.einsum("pij,mj->mip", generators, centred), shifts], axis=-1)
