"""The mapping as a Gaussian process: a trend, and a regression of what is left on each axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Bools, Floats, rms_radius
from itk_transforms.points.linear import apply_matrix, stretchable_axes, trend
from itk_transforms.points.options import KernelName
from itk_transforms.points.process.ard import learn_ard
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.linear_model import LinearPosterior
from itk_transforms.points.process.multiscale import can_learn, learn_multiscale, vague_kernel
from itk_transforms.points.process.nearby import NearbyRegression
from itk_transforms.points.process.regression import EXACT_UP_TO, Regression
from itk_transforms.points.shape import FLAT, principal_axes
from itk_transforms.points.transforms.gaussians import Gaussians
from itk_transforms.points.transforms.warp import Warp

Trend: TypeAlias = Literal["similarity", "constant", "identity"]

_JITTER = 1e-13  # The least noise, as a share of the prior variance: float64 can do no better.


@dataclass(frozen=True, eq=False)
class Prior:
    """One kernel, or one for each axis, about a trend that is fitted first."""

    kernels: tuple[Kernel, ...]
    trend: Trend = "similarity"

    @classmethod
    def learn(cls, name: KernelName, fixed: Floats, moving: Floats, known: Floats | None) -> Prior:
        """`known` holds the variances of the noise, (N, D), if those are given."""
        residuals = moving - apply_matrix(trend(fixed, moving), fixed)
        if not can_learn(fixed):
            return cls((vague_kernel(fixed, rms_radius(fixed) or rms_radius(moving) or 1.0),))
        if name == "multiscale":
            kernel = learn_multiscale(fixed, residuals, known, stretchable_axes(fixed, moving))
            return cls((kernel,))
        # The paper regresses the moving coordinates themselves. That would flatten space across
        # points that are nearly flat, so those keep the similarity.
        spreads = principal_axes(fixed)[0]
        if spreads[-1] > FLAT * spreads[0]:
            return cls(learn_ard(fixed, moving - moving.mean(axis=0), known), "constant")
        return cls(learn_ard(fixed, residuals, known))

    @property
    def is_local(self) -> bool:
        """Whether nothing moves far from the pairs."""
        return self.trend == "identity"

    def variances(self, known: Floats | None, shape: tuple[int, ...]) -> Floats:
        """The variance of the noise in each coordinate of each pair: as known, or as learned."""
        return np.full(shape, [k.noise_variance for k in self.kernels]) if known is None else known

    def given(self, fixed: Floats, moving: Floats, variances: Floats) -> Posterior:
        return Posterior(self, fixed, moving, variances)


class Posterior:
    """The prior, given pairs whose coordinates have these variances of noise, (N, D)."""

    def __init__(self, prior: Prior, fixed: Floats, moving: Floats, variances: Floats) -> None:
        self.prior, self.fixed, self.moving, self.variances = prior, fixed, moving, variances
        dimension = fixed.shape[1]
        self.trend = trend(fixed, moving) if prior.trend == "similarity" else np.eye(dimension + 1)
        if prior.trend == "constant":
            self.trend[:-1] = np.c_[np.zeros((dimension, dimension)), moving.mean(axis=0)]
        self._targets = moving - apply_matrix(self.trend, fixed)

        alike = len(prior.kernels) == 1 and (variances == variances[:, :1]).all()
        groups = [slice(0, None)] if alike else [slice(a, a + 1) for a in range(dimension)]
        kind = Regression if len(fixed) <= EXACT_UP_TO else NearbyRegression
        self._regressions: list[tuple[slice, Regression | NearbyRegression]] = []
        for axes in groups:
            kernel = prior.kernels[axes.start % len(prior.kernels)]
            jitter = _JITTER * np.sqrt(len(fixed)) * kernel.diagonal(fixed)
            noise = np.maximum(variances[:, axes.start], jitter)
            self._regressions.append((axes, kind(kernel, fixed, noise)))

    def mean(self) -> Warp:
        """The mean of equation 7, collected into a matrix and weights on the Gaussians."""
        kernels = self.prior.kernels
        widths = np.concatenate([kernel.widths for kernel in kernels])
        matrix, weights = self.trend.copy(), np.zeros((len(widths), *self.fixed.shape))
        for axes, regression in self._regressions:
            kernel = regression.kernel
            coefficients = regression.coefficients(self._targets[:, axes])
            slope = coefficients.T @ (self.fixed - kernel.centre) @ kernel.linear
            offset = kernel.bias * coefficients.sum(axis=0) - slope @ kernel.centre
            matrix[:-1][axes] += np.c_[slope, offset]
            scales = slice(None) if len(kernels) == 1 else axes
            weights[scales, :, axes] = kernel.variances[:, None, None] * coefficients
        return Warp(matrix, Gaussians(self.fixed, widths, weights))

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance, (M, D) each, noise apart."""
        mean, variance = apply_matrix(self.trend, points), np.empty(points.shape)
        for axes, regression in self._regressions:
            shift, spread = regression.predict(points, self._targets[:, axes])
            mean[:, axes] += shift
            variance[:, axes] = spread[:, None]
        return mean, variance

    @cached_property
    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Each moving point minus its prediction from the other pairs, and the variance of that.

        The trend is refitted each time; the kernel is held.
        """
        count, dimension = self.fixed.shape
        if count == 1 and not self.prior.is_local:
            return np.full((1, dimension), np.nan), np.full((1, dimension), np.nan)
        middle = np.eye(dimension + 1)
        middle[:-1, -1] = self.fixed.mean(axis=0)
        change = np.zeros((count, dimension + 1, dimension + 1))
        # One pair among very many cannot move the trend.
        if self.prior.trend == "similarity" and count <= EXACT_UP_TO:
            change = (trend(self.fixed, self.moving, leave_one_out=True) - self.trend) @ middle
        columns = np.c_[self._targets, self.fixed - middle[:-1, -1], np.ones(count)]
        residuals, variances = np.empty((2, count, dimension))
        for axes, regression in self._regressions:
            missed, variance = regression.leave_one_out(columns)  # Linear in the targets.
            refit = np.einsum("nij,nj->ni", change[:, :-1], missed[:, dimension:])
            residuals[:, axes] = (missed[:, :dimension] - refit)[:, axes]
            variances[:, axes] = variance[:, None]
        return residuals, variances


def held_out_errors(
    posterior: Posterior | LinearPosterior,
    fixed: Floats,
    moving: Floats,
    noise: Floats,
    used: Bools,
) -> tuple[Floats, Floats]:
    """Each pair's error against the fit without it, and its variance; `used` are in the fit."""
    errors, variances = np.empty((2, *fixed.shape))
    errors[used], variances[used] = posterior.leave_one_out
    if not used.all():
        mean, variance = posterior.predict(fixed[~used])
        errors[~used], variances[~used] = moving[~used] - mean, variance + noise[~used]
    return errors, variances
