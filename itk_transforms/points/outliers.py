"""Finding wrong pairs. A linear consensus only starts it: the Gaussian process judges each pair,
so that real local deformation is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import betaln

from itk_transforms.points.arrays import Bools, Floats, radius, rank
from itk_transforms.points.calibration import log_student
from itk_transforms.points.consensus import Consensus, NoConsensusError
from itk_transforms.points.linear import Model, is_mirrored
from itk_transforms.points.posterior import Posterior, Prior
from itk_transforms.points.regression import EXACT_UP_TO

Outliers: TypeAlias = Literal["auto", "ransac", "mean-shift", "none"]
Estimator: TypeAlias = Callable[[Floats, Floats, Model], Consensus]

_TAIL = 8.0  # Degrees of freedom of a right pair's error, when there are many pairs.
_MISTAKES = np.array([0.4, 1.4])  # The RMS lengths of a slip and of a mix-up, in RMS radii.
_EXPECTED = np.array([9.0, 0.5, 0.5])  # Right pairs, slips and mix-ups: the prior, as counts.
_BENEFIT_OF_DOUBT = 3.0  # Log odds. To lose real deformation costs more than to keep a small slip.
_STRAIN = 0.02  # Of the gap to the next pair: no error, even if all the others fit exactly.
_ROUNDS = 6
_PIECE = 8  # The fewest pairs that show a separately moving piece.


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
    seen, settled = set(), None
    for _ in range(_ROUNDS):
        known = None if noise is None else noise[inliers]
        prior = Prior.learn("multiscale", fixed[inliers], moving[inliers], known)
        variances, learned_on = prior.noise(noise, fixed.shape), inliers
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
    near = ~inliers & (np.linalg.norm(errors, axis=1) < 1.5 * _MISTAKES[0] * size)
    if settled and near.any() and len(fixed) <= EXACT_UP_TO:
        both = inliers | near
        known = None if noise is None else noise[both]
        prior = Prior.learn("multiscale", fixed[both], moving[both], known)
        lenient = Posterior(prior, fixed[both], moving[both], prior.noise(known, fixed[both].shape))
        if _appeal(settled, lenient, errors[near], size):
            inliers, settled = both, lenient
    pieces = _separate_pieces(fixed, moving, errors, inliers)
    return Verdict(inliers | pieces, None if pieces.any() else settled, consensus is not None)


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


def find_swaps(moving: Floats, errors: Floats, inliers: Bools) -> list[tuple[int, int]]:
    """The rejected pairs that would each land near their prediction with the other's point."""
    rows = np.flatnonzero(~inliers)
    if len(rows) < 2:
        return []
    distance, nearest = KDTree(moving[rows]).query(moving[rows] - errors[rows])
    close = distance < np.linalg.norm(errors[rows], axis=1) / 2
    mutual = close & close[nearest] & (nearest[nearest] == np.arange(len(rows)))
    return [(rows[a], rows[nearest[a]]) for a in np.flatnonzero(mutual) if a < nearest[a]]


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


def log_odds(
    errors: Floats, variances: Floats, inliers: Bools, dimension: int, size: float
) -> Floats:
    """How much likelier each pair is to be right than a slip or a mix-up."""
    squares = (errors**2).sum(axis=1)
    variance = np.maximum(variances.mean(axis=1), (1e-6 * size) ** 2)
    tail = 1 / (1 / _TAIL + 1 / inliers.sum())  # Few pairs leave the variance itself uncertain.
    right = log_student(squares / variance, dimension, tail) - dimension / 2 * np.log(variance)
    logs = np.vstack([right, _log_wrong(squares, variance, dimension, size)])
    densities, shares = np.exp(logs - logs.max(axis=0)), _EXPECTED[:, None]
    for _ in range(5):  # How common each account is among the other pairs.
        chances = shares * densities
        chances /= chances.sum(axis=0)
        shares = (_EXPECTED + chances.sum(axis=1))[:, None] - chances
    logs += np.log(shares)
    odds: Floats = logs[0] - np.logaddexp(logs[1], logs[2])
    return odds


def _log_wrong(squares: Floats, variance: Floats | float, dimension: int, size: float) -> Floats:
    """The log densities, (2, N), of these squared errors as slips and as mix-ups."""
    spread = (size * _MISTAKES[:, None]) ** 2 / dimension + variance
    logs: Floats = log_student(squares / spread, dimension, 10.0) - dimension / 2 * np.log(spread)
    return logs


def _appeal(strict: Posterior, lenient: Posterior, errors: Floats, size: float) -> bool:
    """Whether some rejected pairs are better explained by a kernel that has learned from them."""
    dimension, right, wrong = max(rank(lenient.moving), 1), len(strict.fixed), len(errors)
    slips = _log_wrong((errors**2).sum(axis=1), 0, dimension, size)[0].sum()
    a, b = _EXPECTED[:2]
    rarity = betaln(a + right, b + wrong) - betaln(a + right + wrong, b)
    against = strict.log_evidence(dimension) + slips + rarity
    return bool(lenient.log_evidence(dimension) + _BENEFIT_OF_DOUBT > against)


def _separate_pieces(fixed: Floats, moving: Floats, errors: Floats, inliers: Bools) -> Bools:
    """Rejected pairs that move together, where no right pair is: a jaw, or a torn piece of tissue.

    No smooth warp through the others predicts them, but chance does not make them agree either.
    """
    pieces, rows = np.zeros(len(fixed), bool), np.flatnonzero(~inliers)
    if len(rows) < _PIECE:
        return pieces
    distances, near = KDTree(fixed[rows]).query(fixed[rows], _PIECE)
    differences = np.linalg.norm(errors[rows[near]] - errors[rows, None], axis=-1)
    limit = np.minimum(distances, np.linalg.norm(errors[rows], axis=1, keepdims=True)) / 3
    first, place = np.nonzero(differences < limit)
    links = coo_array((np.ones(len(first)), (first, near[first, place])), shape=(len(rows),) * 2)
    groups = connected_components(links, directed=False)[1]
    if not len(large := np.flatnonzero(np.bincount(groups) >= _PIECE)):
        return pieces
    members = np.isin(groups, large)
    rows, groups = rows[members], groups[members]
    apart = np.ones(len(rows), bool)
    for side in fixed, moving:
        to_own = KDTree(side[rows]).query(side[rows], [3])[0][:, 0]
        apart &= to_own < KDTree(side[inliers]).query(side[rows])[0]
    pieces[rows] = np.bincount(groups, apart)[groups] > 0.6 * np.bincount(groups)[groups]
    return pieces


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
