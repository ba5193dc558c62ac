"""Finding wrong pairs. A linear consensus only starts it: the Gaussian process judges each pair,
so that real local deformation is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Bools, Floats, radius, rank
from itk_transforms.points.linear import Model, is_mirrored
from itk_transforms.points.process.posterior import Posterior, Prior, held_out
from itk_transforms.points.process.regression import EXACT_UP_TO
from itk_transforms.points.robust.consensus import Consensus, NoConsensusError
from itk_transforms.points.robust.mistakes import SLIP_REACH, log_odds, separate_pieces, wins_appeal

Outliers: TypeAlias = Literal["auto", "ransac", "mean-shift", "none"]
Estimator: TypeAlias = Callable[[Floats, Floats, Model], Consensus]

_STRAIN = 0.02  # Of the gap to the next pair: no error, even if all the others fit exactly.
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Verdict:
    """The right pairs, and the default posterior on exactly those if it is already at hand."""

    inliers: Bools
    posterior: Posterior | None
    agreed: bool


def fewest_to_judge(moving: Floats) -> int:
    return max(rank(moving), 2) + 4


def judge(
    fixed: Floats, moving: Floats, noise: Floats | None, trusted: Bools, estimator: Estimator
) -> Verdict:
    """Alternate between learning the kernel from the pairs believed, and judging all the pairs."""
    consensus = _start(fixed, moving, estimator)
    inliers = np.ones(len(fixed), bool) if consensus is None else consensus | trusted
    dimension, size, fewest = max(rank(moving), 1), radius(moving), fewest_to_judge(moving) - 2
    slack = (_STRAIN * KDTree(fixed).query(fixed, [2])[0] * size / radius(fixed)) ** 2

    def learn(rows: Bools) -> tuple[Prior, Floats]:
        known = None if noise is None else noise[rows]
        prior = Prior.learn("multiscale", fixed[rows], moving[rows], known)
        return prior, prior.noise(noise, fixed.shape)

    seen, settled = set(), None
    for _ in range(_ROUNDS):
        (prior, variances), learned_on = learn(inliers), inliers
        for step in range(3):
            posterior = Posterior(prior, fixed[inliers], moving[inliers], variances[inliers])
            errors, spread = held_out(posterior, fixed, moving, variances, inliers)
            odds = log_odds(errors, spread + slack, inliers, dimension, size)
            seen.add(inliers.tobytes())
            believed = _update(fixed, inliers, np.where(trusted, np.inf, odds), fewest)
            if believed.tobytes() in seen:
                settled = None if step else posterior
                break
            inliers = believed
        if (inliers != learned_on).mean() < 0.01:
            break
    near = ~inliers & (np.linalg.norm(errors, axis=1) < SLIP_REACH * size)
    if settled and near.any() and len(fixed) <= EXACT_UP_TO:
        both = inliers | near
        prior, variances = learn(both)
        lenient = Posterior(prior, fixed[both], moving[both], variances[both])
        if wins_appeal(settled, lenient, errors[near], size):
            inliers, settled = both, lenient
    pieces = separate_pieces(fixed, moving, errors, inliers)
    return Verdict(inliers | pieces, None if pieces.any() else settled, consensus is not None)


def _start(fixed: Floats, moving: Floats, estimator: Estimator) -> Bools | None:
    """The inliers of the most flexible linear model that the pairs can check."""
    if fixed.shape[1] == 3 and rank(fixed) == rank(moving) == 2:
        fixed, moving = _in_plane(fixed, moving)
    count, dimension = fixed.shape
    try:
        if count >= 5 * (dimension + 1) and rank(fixed) == rank(moving) == dimension:
            return estimator(fixed, moving, "affine").inliers
        if is_mirrored(fixed, moving):
            fixed = fixed * ([-1] + [1] * (dimension - 1))
        return estimator(fixed, moving, "similarity").inliers
    except NoConsensusError:
        return None


def _in_plane(fixed: Floats, moving: Floats) -> tuple[Floats, Floats]:
    """Two flat clouds in 2D coordinates, seen from the same side."""
    first, second = (np.linalg.eigh(np.cov(points.T))[1] for points in (fixed, moving))
    if first[:, 0] @ second[:, 0] * np.linalg.det(first) * np.linalg.det(second) < 0:
        second[:, 1] *= -1
    return fixed @ first[:, 1:], moving @ second[:, 1:]


def _update(fixed: Floats, inliers: Bools, odds: Floats, fewest: int) -> Bools:
    """Take in the likely pairs. A wrong pair casts doubt on its neighbours, so of several
    doubtful neighbours only the worst leaves at a time.
    """
    believed = inliers | (odds > 0)
    rows = np.flatnonzero(inliers)
    if len(doubtful := rows[odds[rows] <= 0]):
        near = KDTree(fixed[rows]).query(fixed[doubtful], min(len(rows), 6))[1]
        worst = doubtful[odds[doubtful] <= odds[rows[near]].min(axis=1)]
        spare = max(0, believed.sum() - fewest)
        believed[worst[np.argsort(odds[worst])[:spare]]] = False
    return believed
