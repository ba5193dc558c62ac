"""Choosing where to click next."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from itk_transforms.points.arrays import Floats, rms_radius
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.process.posterior import Prior
from itk_transforms.points.process.regression import cholesky

_MOST_PAIRS = 1500
_REGION = 0.2  # RMS radii of the candidates: about how far one click helps, without a kernel.


def most_informative(mapping: Mapping, candidates: Floats, count: int = 1) -> list[int]:
    """The candidates that, one after another, remove most variance over all the candidates.

    This is the active learning criterion of Cohn, Ghahramani and Jordan (1996), applied greedily.
    """
    if not 1 <= count <= len(candidates):
        raise ValueError(f"count must be between 1 and {len(candidates)}, not {count}")
    covariances = _covariances(mapping, candidates)
    chosen: list[int] = []
    for _ in range(count):
        # Observing point j removes cov(i, j)^2 / (cov(j, j) + noise) from the variance at point i.
        gains = [(cov * cov).sum(axis=0) / (cov.diagonal() + noise) for cov, noise in covariances]
        gain = np.sum(gains, axis=0)
        gain[chosen] = -1
        best = int(gain.argmax())
        chosen.append(best)
        for covariance, noise in covariances:
            with_best = covariance[best]
            covariance -= np.outer(with_best, with_best) / (with_best[best] + noise)
    return chosen


def _covariances(mapping: Mapping, candidates: Floats) -> list[tuple[Floats, float]]:
    """For each kernel, the posterior covariance of the candidates and a click's variance."""
    if not isinstance(mapping.prior, Prior) or mapping.prior.is_local:
        spread = mapping.std(candidates).mean(axis=1) + 1e-12
        distances = cdist(candidates, candidates) / (_REGION * rms_radius(candidates) or 1)
        return [(np.exp(-(distances**2) / 2) * np.outer(spread, spread), spread.min() ** 2)]
    rows = mapping.rows[:: len(mapping.rows) // _MOST_PAIRS + 1]
    points, candidates = map(mapping.before_steps, (mapping.fixed[rows], candidates))
    covariances = []
    for axis, kernel in enumerate(mapping.prior.kernels):
        noise = mapping.noise[rows, axis] ** 2 + 1e-10 * kernel.diagonal(points)
        factor = cholesky(kernel(points, points) + np.diag(noise))
        whitened = solve_triangular(factor, kernel(points, candidates), lower=True)
        posterior = kernel(candidates, candidates) - whitened.T @ whitened
        covariances.append((posterior, float(np.median(noise))))
    return covariances
