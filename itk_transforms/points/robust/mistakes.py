"""What wrong pairs look like: slips, mix-ups and swaps."""

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.process.calibration import log_student_t

TAIL = 8.0  # Degrees of freedom of a right pair's error, when there are many pairs.
_MISTAKES = np.array([0.4, 1.4])  # The RMS lengths of a slip and of a mix-up, in RMS radii.
_MISTAKE_TAIL = 10.0
_PRIOR_COUNTS = np.array([9.0, 0.5, 0.5])  # Of right pairs, slips and mix-ups (Dirichlet).
WRONG_SHARE = 1 - _PRIOR_COUNTS[0] / _PRIOR_COUNTS.sum()
_EM_STEPS = 5


def log_odds(
    errors: Floats, variances: Floats, inliers: Bools, dimension: int, size: float
) -> Floats:
    """The log odds that each pair is right, and not a slip or a mix-up.

    The three kinds are a mixture, whose weights are fitted by expectation maximisation.
    """
    squares = (errors**2).sum(axis=1)
    variance = np.maximum(variances.mean(axis=1), (1e-6 * size) ** 2)
    tail = 1 / (1 / TAIL + 1 / inliers.sum())  # Few pairs leave the variance itself uncertain.
    right = log_student_t(squares, variance, dimension, tail)
    logs = np.vstack([right, log_mistake(squares, variance, dimension, size)])
    densities, counts = np.exp(logs - logs.max(axis=0)), _PRIOR_COUNTS[:, None]
    for _ in range(_EM_STEPS):  # How common each kind is among the other pairs.
        chances = counts * densities
        chances /= chances.sum(axis=0)
        counts = (_PRIOR_COUNTS + chances.sum(axis=1))[:, None] - chances
    logs += np.log(counts)
    odds: Floats = logs[0] - np.logaddexp(logs[1], logs[2])
    return odds


def log_mistake(squares: Floats, variance: Floats, dimension: int, size: float) -> Floats:
    """The log densities, (2, N), of these squared errors as slips and as mix-ups."""
    spread = (size * _MISTAKES[:, None]) ** 2 / dimension + variance
    return log_student_t(squares, spread, dimension, _MISTAKE_TAIL)


def find_swaps(moving: Floats, errors: Floats, inliers: Bools) -> list[tuple[int, int]]:
    """The rejected pairs that would each land near their prediction with the other's point."""
    rows = np.flatnonzero(~inliers)
    if len(rows) < 2:
        return []
    distance, nearest = KDTree(moving[rows]).query(moving[rows] - errors[rows])
    close = distance < np.linalg.norm(errors[rows], axis=1) / 2
    mutual = close & close[nearest] & (nearest[nearest] == np.arange(len(rows)))
    return [(rows[a], rows[nearest[a]]) for a in np.flatnonzero(mutual) if a < nearest[a]]
