"""The kernel of Yu, Tian and Liu, with automatic relevance determination (ARD).

The hyperparameters of their equation 6 maximise the log marginal likelihood, their equation 4.
"""

import numpy as np
from scipy.linalg import lapack

from itk_transforms.points.arrays import Floats, rms_radius
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.regression import cholesky, log_evidence
from itk_transforms.points.transforms.gaussians import rbf, squared_offsets

STARTS = 12
_STARTING_PAIRS = 300  # Every start is tried on so many pairs, and only the best on all of them.
MOST_PAIRS = 1000  # Beyond this, a sample of the pairs chooses the hyperparameters.

# For v0, a0, a1, v1 and each alpha, in units of the points' and the targets' RMS radius:
BOUNDS = np.array([(1e-10, 1e2), (1e-10, 1e2), (1e-10, 1e2), (1e-10, 1.0), (1e-4, 1e3)])
START_RANGES = np.array([(1e-4, 1.0), (1e-4, 1.0), (0.1, 1.0), (1e-6, 1e-2), (0.1, 30.0)])


class MarginalLikelihood:
    """Equations 4 and 5 for one axis, as functions of log(v0, a0, a1, v1, alpha_1, ...)."""

    def __init__(self, points: Floats, targets: Floats, noise: Floats | None = None) -> None:
        self.points, self.targets, self.noise = points, targets, noise
        self.offsets = squared_offsets(points, points)
        self.products = points @ points.T

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        parameters = np.exp(theta)
        v0, a0, a1, v1 = parameters[:4]
        local = rbf(self.offsets, parameters[None, 4:] ** -0.5)[0]
        covariance = v0 * local
        covariance += a1 * self.products
        covariance += a0
        covariance.flat[:: len(local) + 1] += v1 if self.noise is None else self.noise
        factor = cholesky(covariance)
        coefficients = lapack.dpotrs(factor, self.targets, lower=True)[0]
        evidence = log_evidence(factor, self.targets, coefficients)

        # Equation 5 is the sum over W dC/dtheta, with W = (C^-1 t t' C^-1 - C^-1) / 2. As dC/dtheta
        # is symmetric, one triangle of C^-1 with half of its diagonal stands for C^-1 / 2.
        triangle = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
        triangle.flat[:: len(local) + 1] /= 2
        w = np.outer(coefficients, coefficients / 2)
        w -= triangle
        local *= w
        by_noise = w.trace() if self.noise is None else 0
        by_alpha = -v0 / 2 * (self.offsets.reshape(len(self.offsets), -1) @ local.ravel())
        slopes = [local.sum(), w.sum(), np.vdot(w, self.products), by_noise, *by_alpha]
        return evidence, parameters * slopes

    def maximise(self) -> Floats:
        """The best of 12 local maxima, from seeded starts."""
        low, high = np.log(self._per_parameter(START_RANGES)).T
        starts = np.random.default_rng(0).uniform(low, high, (STARTS, len(low)))
        rows = np.sort(np.random.default_rng(0).permutation(len(self.points))[:_STARTING_PAIRS])
        noise = None if self.noise is None else self.noise[rows]
        sample = MarginalLikelihood(self.points[rows], self.targets[rows], noise)
        maxima = [sample._local_maximum(start, 1e-2) for start in starts]
        return self._local_maximum(max(maxima, key=lambda theta: self(theta)[0]), 1e-6)

    def _local_maximum(self, start: Floats, tolerance: float) -> Floats:
        """L-BFGS, until the gradient is within the tolerance."""
        from scipy.optimize import minimize  # Slow to import, and only this kernel needs it.

        count, bounds = len(self.targets), np.log(self._per_parameter(BOUNDS))

        def loss(theta: Floats) -> tuple[float, Floats]:
            evidence, gradient = self(theta)
            return -evidence / count, -gradient / count

        options = {"gtol": tolerance / count, "ftol": 1e-13, "maxcor": 20}
        end = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options)
        return np.asarray(end.x)

    def _per_parameter(self, ranges: Floats) -> Floats:
        """A table of ranges, with its last row once for each axis."""
        return ranges[[0, 1, 2, 3] + [4] * self.points.shape[1]]


def has_enough(points: Floats) -> bool:
    """Whether there are more pairs than hyperparameters."""
    hyperparameters = 4 + int(points.shape[1])  # v0, a0, a1, v1, and an alpha for each axis
    return len(points) > hyperparameters


def learn_ard(points: Floats, targets: Floats, noise: Floats | None) -> tuple[Kernel, ...]:
    """One kernel for each column of the targets. `noise` holds known variances, (N, D)."""
    centre, size, scale = (
        points.mean(axis=0),
        rms_radius(points),
        rms_radius(targets) or rms_radius(points),
    )
    rows = np.sort(np.random.default_rng(0).permutation(len(points))[:MOST_PAIRS])
    kernels = []
    for axis, column in enumerate(targets[rows].T / scale):
        known = None if noise is None else noise[rows, axis] / scale**2 + BOUNDS[3, 0]
        parameters = np.exp(
            MarginalLikelihood((points[rows] - centre) / size, column, known).maximise()
        )
        v0, a0, a1, v1 = parameters[:4] * scale**2
        widths = size / np.sqrt(parameters[None, 4:])
        learned = v1 if noise is None else 0.0
        linear = a1 / size**2 * np.eye(len(centre))
        kernels.append(Kernel(centre, widths, np.array([v0]), a0, linear, learned))
    return tuple(kernels)
