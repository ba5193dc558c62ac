"""A warp that never folds. Where the posterior mean would, smaller steps reach the same points.

Each step is itself a posterior mean, in which the pairs next to a fold are given more noise until
there is none. Later steps move only what is still short of its place. A chain of maps that do not
fold does not fold either.
"""

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Bools, Floats, Ints, distinct, rms_radius
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.posterior import Posterior, Prior
from itk_transforms.points.process.regression import EXACT_UP_TO
from itk_transforms.points.transforms.folds import find_folds
from itk_transforms.points.transforms.gaussians import Gaussians
from itk_transforms.points.transforms.warp import Warp

_FOLDED = 0.01  # The share of its volume below which a place counts as folded.
_MARGIN = 0.2  # The share of its volume that each step leaves every place.
_MOST_STEPS = 24
_RELAXATIONS = 12  # Attempts to remove the folds from one step.
_COLLISION = 1 / 50  # Two points collide if they come within this share of their usual distance.
_CLOSE_ENOUGH = 0.01  # A pair is met within so many standard deviations of its noise.
_PRECISION = 1e-8  # RMS radii.
_REACH = 5.0  # Widths within which a step holds the other points still.
_MOST_SCALES = 8


def unfolded_warps(posterior: Posterior, meet_pairs: bool = True) -> tuple[tuple[Warp, ...], Bools]:
    """The steps, in the order in which they act, and the pairs that they could not meet.

    Without `meet_pairs` there is only one step, in which the pairs next to a fold count less.
    """
    first, places = distinct(posterior.fixed)
    if len(first) < len(places):
        merged, unmet = unfolded_warps(_merged(posterior, first, places), meet_pairs)
        return merged, unmet[places]
    mean, fixed = posterior.mean(), posterior.fixed
    linear = _reference_linear_part(posterior, mean)
    squeezed = find_folds(mean, linear, _MARGIN) if np.linalg.det(linear) else fixed[:0]
    if not _has_fold(mean, linear, squeezed):
        return (mean,), np.zeros(len(fixed), bool)

    steps = [_relaxed(posterior, mean, linear, squeezed)]
    # The iterative solver of a large fit cannot meet points exactly.
    if len(fixed) > EXACT_UP_TO or not meet_pairs:
        only_the_trend = not steps[0].gaussians.weights.any()
        return tuple(steps), np.full(len(fixed), only_the_trend)
    targets, here = mean.map(fixed), steps[0].map(fixed)
    least = _PRECISION * max(rms_radius(targets), np.ptp(targets - here))
    goal = np.maximum(_CLOSE_ENOUGH * np.sqrt(posterior.variances.mean(axis=1)), least)
    start, crossing = fixed @ linear.T, np.zeros(len(fixed), bool)
    merging = _collisions(targets, start, start, least)
    crossing[merging.max(axis=0)] = True  # Of two that end in one place, one can still get there.
    for _ in range(_MOST_STEPS):
        crossing[_collisions(here, start, targets, least)] = True
        short = (np.linalg.norm(targets - here, axis=1) > goal) & ~crossing
        if not short.any():
            break
        steps.append(_step(here[~crossing], targets[~crossing], short[~crossing], least))
        here = steps[-1].map(here)
    unmet = np.linalg.norm(targets - here, axis=1) > goal / _CLOSE_ENOUGH
    unmet[merging[:, unmet[merging].any(axis=0)]] = True
    return tuple(steps), unmet


def _has_fold(mean: Warp, linear: Floats, squeezed: Floats) -> bool:
    """Whether it folds, given the places where it keeps less than `_MARGIN` of the volume."""
    if not len(squeezed):
        return False
    is_plain = (_volumes(mean, linear, squeezed) < _FOLDED).any()
    return bool(is_plain or len(find_folds(mean, linear, _FOLDED)))


def _volumes(mean: Warp, linear: Floats, points: Floats) -> Floats:
    """The Jacobian's determinants, as shares of the linear part's."""
    return np.asarray(np.linalg.det(mean.derivative(points)) / np.linalg.det(linear))


def _merged(posterior: Posterior, first: Ints, places: Ints) -> Posterior:
    """The posterior in which pairs that share a fixed point are one, at their weighted mean.

    No warp can part such pairs, and without noise their weights would be huge and cancel.
    """
    variances = np.maximum(posterior.variances, np.finfo(np.float32).tiny)
    precision, total = np.zeros((2, len(first), posterior.moving.shape[1]))
    np.add.at(precision, places, 1 / variances)
    np.add.at(total, places, posterior.moving / variances)
    return posterior.prior.given(posterior.fixed[first], total / precision, 1 / precision)


def _reference_linear_part(posterior: Posterior, mean: Warp) -> Floats:
    """What a fold is measured against: the mean's linear part, if that is the right way up."""
    own, trend = mean.matrix[:-1, :-1], posterior.trend[:-1, :-1]
    return own if np.linalg.det(np.linalg.pinv(trend) @ own) > _MARGIN else trend


def _relaxed(posterior: Posterior, mean: Warp, linear: Floats, folds: Floats) -> Warp:
    """The posterior mean, once the pairs that pull hardest near each of its folds pull less.

    If that does not end the folding, it is the trend alone.
    """
    prior, fixed, moving = posterior.prior, posterior.fixed, posterior.moving
    tree, many = KDTree(fixed), len(fixed) > EXACT_UP_TO
    for attempt in range(_RELAXATIONS):
        if attempt:  # Among many pairs a search is slow, so the known folds are mended first.
            folds = folds[_volumes(mean, linear, folds) < _MARGIN] if many else folds[:0]
            folds = folds if len(folds) else find_folds(mean, linear, _MARGIN)
        if not len(folds):
            return mean
        neighbours = min(4 * 2 ** (attempt // 2), len(fixed))
        near = tree.query(folds, np.arange(neighbours) + 1)[1]
        pulls = np.linalg.norm(mean.gaussians.weights[0], axis=1)[near]
        culprits = np.unique(near[pulls >= pulls.max(axis=1, keepdims=True) / 2])
        # As much noise again as a pair's leave-one-out variance halves its pull.
        variances = posterior.variances.copy()
        growth = 2**attempt if many else 2 ** (attempt // 3)
        variances[culprits] += growth * posterior.leave_one_out[1][culprits]
        posterior = prior.given(fixed, moving, variances)
        mean = posterior.mean()
    nothing = Gaussians(fixed[:1], mean.gaussians.widths[:1], np.zeros((1, 1, fixed.shape[1])))
    return Warp(posterior.trend, nothing)


def _step(here: Floats, targets: Floats, short: Bools, least: float) -> Warp:
    """A local warp that brings these points nearer, and holds those around them."""
    longest = np.linalg.norm(targets - here, axis=1)[short].max()
    gaps = np.maximum(KDTree(here).query(here[short], [2])[0], least).clip(max=1e6 * longest)
    widest = max(1.5 * longest, float(np.median(gaps)) / 2 if len(here) > 1 else 0)
    count = int(np.clip(np.log2(widest / gaps.min()) + 2, 1, _MOST_SCALES))
    scales = np.geomspace(widest, min(gaps.min(), widest), count)[::-1]
    near = KDTree(here[short]).query(here, distance_upper_bound=_REACH * widest)[0] < np.inf
    # Variances that grow as the square of the width give every scale the same slope.
    kernel = Kernel.local(np.outer(scales, np.ones(here.shape[1])), scales**2, 0.0)
    exact = np.full(here[near].shape, least**2 / 100)
    posterior = Prior((kernel,), "identity").given(here[near], targets[near], exact)
    mean, identity = posterior.mean(), np.eye(here.shape[1])
    return _relaxed(posterior, mean, identity, find_folds(mean, identity, _MARGIN))


def _collisions(points: Floats, first: Floats, second: Floats, least: float) -> Ints:
    """The rows, (2, K), of neighbours that are far closer than in both other arrangements."""
    if len(points) < 2:
        return np.zeros((2, 0), np.intp)
    gaps, near = KDTree(points).query(points, [1, 2])
    rows = np.arange(len(points))
    other = np.where(near[:, 0] == rows, near[:, 1], near[:, 0])
    apart = np.minimum(*(np.linalg.norm(p - p[other], axis=1) for p in (first, second)))
    hit = (gaps[:, 1] < _COLLISION * apart) & (apart > least)
    return np.array([rows[hit], other[hit]])
