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

from itk_transforms.points.arrays import Bools, Floats, Ints, radius, rank
from itk_transforms.points.process.calibration import log_student
from itk_transforms.points.robust.mistakes import TAIL, WRONG_SHARE, find_swaps, log_mistake

_NEIGHBOURHOOD = 40  # Pairs.
_LENGTH_SCALES = np.array([0.25, 0.5, 1, 2, 4])  # In RMS radii of the neighbourhood.
_STRAINS = np.array([0.1, 0.25, 0.6, 1.5])  # The displacement's RMS gradient,
_STEEPEST = 2 * _STRAINS[-1]  # and the most that it has between two pairs.
_TURNS = np.array([0.3, 1.0])  # The same gradient, of a piece that turns as a whole.
_FEWEST_ON_A_PIECE = 4  # Any three pairs fit one.
_GIVE = 0.02  # RMS radii by which such a piece deforms.


def coherent(
    fixed: Floats, moving: Floats, errors: Floats, variances: Floats, inliers: Bools
) -> Bools:
    """Which of the rejected pairs move together, given every pair's held-out error, (N, D), and
    its variance along each axis, (N,).
    """
    found, rejected = np.zeros(len(fixed), bool), int((~inliers).sum())
    if rejected < 2:
        return found
    size, dimension = radius(moving), max(rank(moving), 1)
    fixed = fixed * size / radius(fixed)
    suspects = _within_reach(fixed, moving, errors, inliers)
    if not len(seeds := _with_company(fixed, errors, np.flatnonzero(suspects))):
        return found

    slips = log_mistake((errors**2).sum(axis=1), variances, dimension, size)
    from_centre = ((moving - moving.mean(axis=0)) ** 2).sum(axis=1)
    anywhere = log_student(from_centre, size**2 / dimension, dimension, TAIL)
    as_mistakes = np.maximum(logsumexp(slips, axis=0, b=0.5), anywhere - np.log(2))
    threshold = np.log(2 * math.comb(rejected + 1, 3))  # Chance has so many pairs and triples.
    rows = np.flatnonzero(inliers | suspects)
    neighbourhoods = KDTree(fixed[rows]).query(fixed[seeds], min(_NEIGHBOURHOOD, len(rows)))[1]
    for seed, near in zip(seeds, rows[neighbourhoods], strict=True):
        if found[seed]:
            continue
        group = near[suspects[near]]
        bends, pieces = (
            _test(
                kind(fixed[near], variances[near], suspects[near]),
                errors[group],
                as_mistakes[group],
                dimension,
            )
            for kind in (_bend, _piece)
        )
        pieces[0][pieces[1].sum(axis=1) < _FEWEST_ON_A_PIECE] = -np.inf
        log_ratios, members = map(np.concatenate, zip(bends, pieces, strict=True))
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
    """The rows that miss in much the same way as one of the next three does."""
    if len(rows) < 2:
        return rows[:0]
    gaps, near = KDTree(fixed[rows]).query(fixed[rows], list(range(2, min(len(rows), 4) + 1)))
    differences = np.linalg.norm(errors[rows[near]] - errors[rows, None], axis=-1)
    lengths = np.linalg.norm(errors[rows], axis=1, keepdims=True)
    alike: Ints = rows[(differences < np.minimum(lengths, _STEEPEST * gaps)).any(axis=1)]
    return alike


def _bend(points: Floats, variances: Floats, rejected: Bools) -> Floats:
    """Covariances of the rejected pairs' errors, given none at the others, under Matern 3/2."""
    scales = _LENGTH_SCALES[:, None, None] * radius(points) / np.sqrt(3)
    reduced = cdist(points, points) / scales
    shapes = (1 + reduced) * np.exp(-reduced) * scales**2  # With a gradient of 1.
    joint = np.concatenate(np.multiply.outer(_STRAINS**2, shapes)) + np.diag(variances)
    own, others = joint[:, rejected], joint[:, ~rejected]
    explained = np.linalg.solve(others[:, :, ~rejected], others[:, :, rejected])
    conditional: Floats = own[:, :, rejected] - own[:, :, ~rejected] @ explained
    return conditional


def _piece(points: Floats, variances: Floats, rejected: Bools) -> Floats:
    """The same for a bone: an affine map about the nearest accepted pair, with a little give."""
    levers, size = points[rejected] - points[np.argmin(rejected)], radius(points)
    give = (np.median(variances) + (_GIVE * size) ** 2) * np.eye(len(levers))
    covariances: Floats = np.multiply.outer(_TURNS**2, levers @ levers.T + size**2 / 4) + give
    return covariances


def _test(
    covariances: Floats, errors: Floats, as_mistakes: Floats, dimension: int
) -> tuple[Floats, Bools]:
    """For each kernel, its best group: the log likelihood ratio, with the kernel's share of the
    prior, and the members.

    The first pair founds it. Each later one, nearest first, joins if those before it predict it
    better than a mistake would, and otherwise counts as a wrong click within the group.
    """
    surprises = np.tile(errors, (len(covariances), 1, 1))
    gains = np.empty(covariances.shape[:2])
    members = np.empty(gains.shape, bool)
    for row in range(len(errors)):
        variance, squares = covariances[:, row, row], (surprises[:, row] ** 2).sum(axis=1)
        gain = log_student(squares, variance, dimension, TAIL) - as_mistakes[row]
        members[:, row] = (gain > 0) | (row == 0)
        gains[:, row] = np.where(members[:, row], gain, np.log(WRONG_SHARE))
        pull = covariances[:, :, row, None] * (members[:, row] / variance)[:, None, None]
        surprises = surprises - pull * surprises[:, None, row]
        covariances = covariances - pull * covariances[:, None, row]
    totals = gains.cumsum(axis=1) - np.log(len(gains))
    return totals.max(axis=1), members & (np.arange(len(errors)) <= totals.argmax(axis=1)[:, None])
