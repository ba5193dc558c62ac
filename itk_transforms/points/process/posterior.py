"""The mapping as a Gaussian process: a trend, and a regression of what is left on each axis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from itk_transforms.points.arrays import Bools, Floats, radius
from itk_transforms.points.function.gaussians import Gaussians
from itk_transforms.points.function.warp import Warp
from itk_transforms.points.linear import transform, trend
from itk_transforms.points.process.ard import learn_ard
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.multiscale import can_learn, learn_multiscale, vague_kernel
from itk_transforms.points.process.nearby import NearbyRegression
from itk_transforms.points.process.regression import EXACT_UP_TO, Regression

KernelName: TypeAlias = Literal["multiscale", "ard"]

_JITTER = 1e-13  # The least noise, as a share of the prior variance: float64 can do no better.


@dataclass(frozen=True, eq=False)
class Prior:
    """One kernel, or one for each axis, about a similarity or else about a constant."""

    kernels: tuple[Kernel, ...]
    similarity: bool = True

    @classmethod
    def learn(cls, name: KernelName, fixed: Floats, moving: Floats, noise: Floats | None) -> Prior:
        """`noise` holds the known variances, (N, D), if there are any."""
        residuals = moving - transform(trend(fixed, moving), fixed)
        if not can_learn(fixed):
            return cls((vague_kernel(fixed, radius(fixed) or radius(moving) or 1.0),))
        if name == "multiscale":
            return cls((learn_multiscale(fixed, residuals, noise),))
        # The paper regresses the moving coordinates themselves. That would flatten space across
        # points that are nearly flat, so those keep the similarity.
        spread = np.linalg.svd(fixed - fixed.mean(axis=0), compute_uv=False)
        if spread[-1] > spread[0] / 20:
            return cls(learn_ard(fixed, moving - moving.mean(axis=0), noise), similarity=False)
        return cls(learn_ard(fixed, residuals, noise))

    def noise(self, known: Floats | None, shape: tuple[int, ...]) -> Floats:
        """The variance of each coordinate of each pair: as known, or else as learned."""
        return np.full(shape, [k.noise for k in self.kernels]) if known is None else known


class Posterior:
    """The prior, given pairs whose coordinates have these variances of noise, (N, D)."""

    def __init__(self, prior: Prior, fixed: Floats, moving: Floats, noise: Floats) -> None:
        self.prior, self.fixed, self.moving, self.noise = prior, fixed, moving, noise
        dimension = fixed.shape[1]
        if prior.similarity:
            self.trend = trend(fixed, moving)
        else:
            self.trend = np.diag([0.0] * dimension + [1.0])
            self.trend[:-1, -1] = moving.mean(axis=0)
        self._targets = moving - transform(self.trend, fixed)

        alike = len(prior.kernels) == 1 and (noise == noise[:, :1]).all()
        groups = [slice(0, None)] if alike else [slice(a, a + 1) for a in range(dimension)]
        kind = Regression if len(fixed) <= EXACT_UP_TO else NearbyRegression
        self._regressions: list[tuple[slice, Regression | NearbyRegression]] = []
        for axes in groups:
            kernel = prior.kernels[axes.start % len(prior.kernels)]
            jitter = _JITTER * np.sqrt(len(fixed)) * kernel.diagonal(fixed)
            variances = np.maximum(noise[:, axes.start], jitter)
            self._regressions.append((axes, kind(kernel, fixed, variances)))

    def warp(self) -> Warp:
        """The mean of equation 7, collected into a matrix and weights on the Gaussians."""
        kernels = self.prior.kernels
        widths = np.concatenate([kernel.widths for kernel in kernels])
        matrix, weights = self.trend.copy(), np.zeros((len(widths), *self.fixed.shape))
        for axes, regression in self._regressions:
            kernel = regression.kernel
            coefficients = regression.coefficients(self._targets[:, axes])
            slope = kernel.linear * coefficients.T @ (self.fixed - kernel.centre)
            offset = kernel.bias * coefficients.sum(axis=0) - slope @ kernel.centre
            matrix[:-1][axes] += np.c_[slope, offset]
            rungs = slice(None) if len(kernels) == 1 else axes
            weights[rungs, :, axes] = kernel.variances[:, None, None] * coefficients
        return Warp(matrix, Gaussians(self.fixed, widths, weights))

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance, (M, D) each, noise apart."""
        mean, variance = transform(self.trend, points), np.empty(points.shape)
        for axes, regression in self._regressions:
            shift, spread = regression.predict(points, self._targets[:, axes])
            mean[:, axes] += shift
            variance[:, axes] = spread[:, None]
        return mean, variance

    def log_evidence(self, dimension: int) -> float:
        """Equation 4, summed over the axes. Exact regressions only."""
        total = flat = 0.0
        for axes, regression in self._regressions:
            assert isinstance(regression, Regression)
            total += sum(map(regression.log_evidence, self._targets[:, axes].T))
            flat = regression.log_evidence(np.zeros(len(self.fixed)))
        return total - (int(self.fixed.shape[1]) - dimension) * flat

    @cached_property
    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Each moving point minus its prediction from the other pairs, and the variance of that.

        The trend is refitted each time; the kernel is held.
        """
        count, dimension = self.fixed.shape
        if count == 1:
            return np.full((1, dimension), np.nan), np.full((1, dimension), np.nan)
        middle = np.eye(dimension + 1)
        middle[:-1, -1] = self.fixed.mean(axis=0)
        change = np.zeros((count, dimension + 1, dimension + 1))
        if self.prior.similarity and count <= EXACT_UP_TO:  # One of very many cannot move it.
            change = (trend(self.fixed, self.moving, leave_one_out=True) - self.trend) @ middle
        columns = np.c_[self._targets, self.fixed - middle[:-1, -1], np.ones(count)]
        residuals, variances = np.empty((2, count, dimension))
        for axes, regression in self._regressions:
            missed, variance = regression.leave_one_out(columns)  # Linear in the targets.
            refit = np.einsum("nij,nj->ni", change[:, :-1], missed[:, dimension:])
            residuals[:, axes] = (missed[:, :dimension] - refit)[:, axes]
            variances[:, axes] = variance[:, None]
        return residuals, variances


def held_out(
    posterior: Posterior, fixed: Floats, moving: Floats, noise: Floats, used: Bools
) -> tuple[Floats, Floats]:
    """Each pair's error against the fit without it, and its variance; `used` are in the fit."""
    errors, variances = np.empty((2, *fixed.shape))
    errors[used], variances[used] = posterior.leave_one_out
    if not used.all():
        mean, variance = posterior.predict(fixed[~used])
        errors[~used], variances[~used] = moving[~used] - mean, variance + noise[~used]
    return errors, variances
