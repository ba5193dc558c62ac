"""What wrong pairs look like: slips, mix-ups and swaps, and what is only taken for them."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import betaln

from itk_transforms.points.arrays import Bools, Floats, rank
from itk_transforms.points.process.calibration import log_student
from itk_transforms.points.process.posterior import Posterior

_TAIL = 8.0  # Degrees of freedom of a right pair's error, when there are many pairs.
_MISTAKES = np.array([0.4, 1.4])  # The RMS lengths of a slip and of a mix-up, in RMS radii.
SLIP_REACH = 1.5 * _MISTAKES[0]
_EXPECTED = np.array([9.0, 0.5, 0.5])  # Right pairs, slips and mix-ups: the prior, as counts.
_BENEFIT_OF_DOUBT = 3.0  # Log odds. To lose real deformation costs more than to keep a small slip.
_PIECE = 8  # The fewest pairs that show a separately moving piece.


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


def wins_appeal(strict: Posterior, lenient: Posterior, errors: Floats, size: float) -> bool:
    """Whether some rejected pairs are better explained by a kernel that has learned from them."""
    dimension, right, wrong = max(rank(lenient.moving), 1), len(strict.fixed), len(errors)
    slips = _log_wrong((errors**2).sum(axis=1), 0, dimension, size)[0].sum()
    a, b = _EXPECTED[:2]
    rarity = betaln(a + right, b + wrong) - betaln(a + right + wrong, b)
    against = strict.log_evidence(dimension) + slips + rarity
    return bool(lenient.log_evidence(dimension) + _BENEFIT_OF_DOUBT > against)


def separate_pieces(fixed: Floats, moving: Floats, errors: Floats, inliers: Bools) -> Bools:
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


def find_swaps(moving: Floats, errors: Floats, inliers: Bools) -> list[tuple[int, int]]:
    """The rejected pairs that would each land near their prediction with the other's point."""
    rows = np.flatnonzero(~inliers)
    if len(rows) < 2:
        return []
    distance, nearest = KDTree(moving[rows]).query(moving[rows] - errors[rows])
    close = distance < np.linalg.norm(errors[rows], axis=1) / 2
    mutual = close & close[nearest] & (nearest[nearest] == np.arange(len(rows)))
    return [(rows[a], rows[nearest[a]]) for a in np.flatnonzero(mutual) if a < nearest[a]]


def _log_wrong(squares: Floats, variance: Floats | float, dimension: int, size: float) -> Floats:
    """The log densities, (2, N), of these squared errors as slips and as mix-ups."""
    spread = (size * _MISTAKES[:, None]) ** 2 / dimension + variance
    logs: Floats = log_student(squares / spread, dimension, 10.0) - dimension / 2 * np.log(spread)
    return logs
