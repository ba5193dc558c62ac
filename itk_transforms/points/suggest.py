"""Choosing where to click next."""

import numpy as np
from scipy.linalg import solve_triangular

from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.process.regression import cholesky

_MOST_PAIRS = 1500


def most_informative(mapping: Mapping, candidates: Floats, count: int = 1) -> list[int]:
    """The candidates that, one after another, remove most variance over all the candidates."""
    if not 1 <= count <= len(candidates):
        raise ValueError(f"count must be between 1 and {len(candidates)}, not {count}")
    rows = mapping.rows[:: len(mapping.rows) // _MOST_PAIRS + 1]
    points, covariances = mapping.fixed[rows], []
    for axis, kernel in enumerate(mapping.prior.kernels):
        noise = mapping.noise[rows, axis] ** 2 + 1e-10 * kernel.diagonal(points)
        factor = cholesky(kernel(points, points) + np.diag(noise))
        known = solve_triangular(factor, kernel(points, candidates), lower=True)
        covariances.append((kernel(candidates, candidates) - known.T @ known, np.median(noise)))
    chosen: list[int] = []
    for _ in range(count):
        gain = np.sum([(c * c).sum(axis=0) / (c.diagonal() + s) for c, s in covariances], axis=0)
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        for covariance, click in covariances:
            covariance -= np.outer(covariance[best], covariance[best]) / (
                covariance[best, best] + click
            )
    return chosen
