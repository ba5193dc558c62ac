"""Rejected pairs that predict each other are deformation: a bent joint, a shift, a torn piece.

A stationary process cannot see that, since it must be as flexible everywhere as it is there. So
each neighbourhood gets a likelihood-ratio test. Either its rejected pairs are independent mistakes,
or they show one more displacement: a smooth one that vanishes at the accepted pairs, or an affine.
"""

import math

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from itk_transforms.points.arrays import Bools, Floats, Ints, rank, rms_radius
from itk_transforms.points.process.calibration import log_student_t
from itk_transforms.points.robust.mistakes import TAIL, WRONG_SHARE, find_swaps, log_mistake

_NEIGHBOURHOOD = 40  # The pairs in one test.
_LENGTH_SCALES = np.array([0.25, 0.5, 1, 2, 4])  # In RMS radii of the neighbourhood.
_STRAINS = np.array([0.1, 0.25, 0.6, 1.5])  # Candidates for a smooth displacement's RMS gradient.
_STEEPEST = 2 * _STRAINS[-1]  # The largest gradient that it may have between two pairs.
_TURNS = np.array([0.3, 1.0])  # Candidates for the gradient of a piece that turns as a whole.
_FEWEST_ON_A_PIECE = 4  # An affine map fits any three pairs, so they show nothing.
_GIVE = 0.02  # RMS radii by which such a piece deforms.


def moving_together(
    fixed: Floats, moving: Floats, errors: Floats, variances: Floats, inliers: Bools
) -> Bools:
    """Which of the rejected pairs move together.

    It takes every pair's held-out error, (N, D), and that error's variance per axis, (N,).
    """
    found, rejected = np.zeros(len(fixed), bool), int((~inliers).sum())
    if rejected < 2:
        return found
    size, dimension = rms_radius(moving), max(rank(moving), 1)
    fixed = fixed * size / rms_radius(fixed)
    suspects = _within_reach(fixed, moving, errors, inliers)
    if not len(seeds := _with_company(fixed, errors, np.flatnonzero(suspects))):
        return found

    slips = log_mistake((errors**2).sum(axis=1), variances, dimension, size)
    from_centre = ((moving - moving.mean(axis=0)) ** 2).sum(axis=1)
    anywhere = log_student_t(from_centre, size**2 / dimension, dimension, TAIL)
    as_mistakes = np.maximum(logsumexp(slips, axis=0, b=0.5), anywhere - np.log(2))
    # The threshold allows for multiple tests: there are so many groups of two or three.
    threshold = np.log(2 * math.comb(rejected + 1, 3))
    rows = np.flatnonzero(inliers | suspects)
    neighbourhoods = KDTree(fixed[rows]).query(fixed[seeds], min(_NEIGHBOURHOOD, len(rows)))[1]
    for seed, near in zip(seeds, rows[neighbourhoods], strict=True):
        if found[seed]:
            continue
        group = near[suspects[near]]
        observed = errors[group], as_mistakes[group], dimension
        neighbours = fixed[near], variances[near], suspects[near]
        bend_ratios, bend_members = _best_groups(_bend_covariances(*neighbours), *observed)
        piece_ratios, piece_members = _best_groups(_piece_covariances(*neighbours), *observed)
        piece_ratios[piece_members.sum(axis=1) < _FEWEST_ON_A_PIECE] = -np.inf
        log_ratios = np.concatenate([bend_ratios, piece_ratios])
        members = np.concatenate([bend_members, piece_members])
        best = members[log_ratios.argmax()]
        if logsumexp(log_ratios, b=0.5) > threshold and best.sum() > 1:
            found[group[best]] = True
    return found


def _within_reach(fixed: Floats, moving: Floats, errors: Floats, inliers: Bools) -> Bools:
    """The rejected pairs that are no swap, and far enough from any right pair to have moved so."""
    gaps = [KDTree(side[inliers]).query(side[~inliers])[0] for side in (fixed, moving)]
    suspects = ~inliers
    suspects[~inliers] = np.linalg.norm(errors[~inliers], axis=1) < _STEEPEST * np.minimum(*gaps)
    suspects[np.array(find_swaps(moving, errors, inliers), np.intp)] = False
    return suspects


def _with_company(fixed: Floats, errors: Floats, rows: Ints) -> Ints:
    """The rows whose error is much like that of one of their three nearest neighbours."""
    if len(rows) < 2:
        return rows[:0]
    gaps, near = KDTree(fixed[rows]).query(fixed[rows], list(range(2, min(len(rows), 4) + 1)))
    differences = np.linalg.norm(errors[rows[near]] - errors[rows, None], axis=-1)
    lengths = np.linalg.norm(errors[rows], axis=1, keepdims=True)
    alike: Ints = rows[(differences < np.minimum(lengths, _STEEPEST * gaps)).any(axis=1)]
    return alike


def _bend_covariances(points: Floats, variances: Floats, rejected: Bools) -> Floats:
    """Covariances of the rejected pairs' errors, given none at the others, under Matern 3/2."""
    scales = _LENGTH_SCALES[:, None, None] * rms_radius(points) / np.sqrt(3)
    reduced = cdist(points, points) / scales
    shapes = (1 + reduced) * np.exp(-reduced) * scales**2  # With a gradient of 1.
    joint = np.concatenate(np.multiply.outer(_STRAINS**2, shapes)) + np.diag(variances)
    own, others = joint[:, rejected], joint[:, ~rejected]
    explained = np.linalg.solve(others[:, :, ~rejected], others[:, :, rejected])
    conditional: Floats = own[:, :, rejected] - own[:, :, ~rejected] @ explained
    return conditional


def _piece_covariances(points: Floats, variances: Floats, rejected: Bools) -> Floats:
    """The same for a stiff piece, such as a bone: an affine map about the nearest accepted pair."""
    levers, size = points[rejected] - points[np.argmin(rejected)], rms_radius(points)
    give = (np.median(variances) + (_GIVE * size) ** 2) * np.eye(len(levers))
    covariances: Floats = np.multiply.outer(_TURNS**2, levers @ levers.T + size**2 / 4) + give
    return covariances


def _best_groups(
    covariances: Floats, errors: Floats, as_mistakes: Floats, dimension: int
) -> tuple[Floats, Bools]:
    """Each kernel's best group of pairs: its log likelihood ratio, and its members.

    The ratio includes the kernel's share of the prior. The first pair starts the group. Each later
    one, nearest first, joins if those before it predict it better than a mistake would. Otherwise
    it counts as a wrong click within the group.
    """
    surprises = np.tile(errors, (len(covariances), 1, 1))
    gains = np.empty(covariances.shape[:2])
    members = np.empty(gains.shape, bool)
    for row in range(len(errors)):
        variance, squares = covariances[:, row, row], (surprises[:, row] ** 2).sum(axis=1)
        gain = log_student_t(squares, variance, dimension, TAIL) - as_mistakes[row]
        members[:, row] = (gain > 0) | (row == 0)
        gains[:, row] = np.where(members[:, row], gain, np.log(WRONG_SHARE))
        pull = covariances[:, :, row, None] * (members[:, row] / variance)[:, None, None]
        surprises = surprises - pull * surprises[:, None, row]
        covariances = covariances - pull * covariances[:, None, row]
    totals = gains.cumsum(axis=1) - np.log(len(gains))
    return totals.max(axis=1), members & (np.arange(len(errors)) <= totals.argmax(axis=1)[:, None])
