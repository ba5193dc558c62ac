"""Heavy tails: the noise of each click, and a radius that holds as often as it claims."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import KDTree
from scipy.special import fdtr, fdtri, gammaln

from itk_transforms.points.arrays import Floats, checked_level
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.gaussians import chunks

_SCALES = np.logspace(-3, 3, 121)[:, None]  # Candidates for the true variance over the predicted.
_SCALE_SPREAD = 1.0  # The prior standard deviation of the log of that ratio, whose mean is 0.
_TAILS = np.array([3.0, 4.5, 7.0])  # Candidate degrees of freedom, equally likely a priori.
POOLING = 2.0  # The weight, in pairs, of all the errors against those nearest to a place.
_NEAREST = 7  # So many pairs give the local scale of the errors.
_OUTLYING = 10.0  # In the local scale, a score is capped at this many times the median.
_MOST_SCORES = 500  # If there are more scores, evenly spaced quantiles stand for them.
_CLICK_SCALES = np.logspace(-1.5, 3, 19)[:, None]  # A click's variance over the typical one.
_CLICK_TAIL = 3.0  # The degrees of freedom of the Student-t that is a mixture of those variances.
MATCH_TAIL = 3.0  # The degrees of freedom of the Student-t error of an automatic match.


def log_student_t(
    squares: Floats, variance: Floats | float, dimension: int, tail: Floats | float
) -> Floats:
    """The log density of a Student-t vector at these squared lengths.

    `variance` is its squared scale along each axis, and `tail` is its degrees of freedom.
    """
    half = (tail + dimension) / 2
    constant = gammaln(half) - gammaln(tail / 2) - dimension / 2 * np.log(np.pi * tail * variance)
    density: Floats = constant - half * np.log1p(squares / (tail * variance))
    return density


def squared_radius(variance: float, dimension: int, level: float) -> float:
    """The squared radius that holds an automatic match's error with the probability `level`.

    `variance` is the squared scale per axis. Then r^2 / (D variance) follows Fisher's F.
    """
    return float(variance * dimension * fdtri(dimension, MATCH_TAIL, level))


def click_variances(errors: Floats, variances: Floats, noise: float, dimension: int) -> Floats:
    """Each pair's own variance of noise, (N,), given its leave-one-out error and variance.

    Some clicks are much worse than most, so the noise is Student-t: a Gaussian whose variance is
    drawn from an inverse gamma about `noise`. The result gives each pair its posterior mean
    precision under that mixture.
    """
    others = np.maximum(variances.mean(axis=1) - noise, 0)
    total = others + noise * _CLICK_SCALES
    logs = -_CLICK_TAIL / 2 * (np.log(_CLICK_SCALES) + 1 / _CLICK_SCALES)
    logs = logs - dimension / 2 * np.log(total) - (errors**2).sum(axis=1) / (2 * total)
    chances = np.exp(logs - logs.max(axis=0))
    own: Floats = chances.sum(axis=0) / (chances / total).sum(axis=0) - others
    return own.clip(min=noise * _CLICK_SCALES[0, 0])


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """Landmark errors have heavier tails than a Gaussian's, so they are taken to be Student-t.

    `scores` are the leave-one-out errors at `points`: squared distance over variance per axis.
    They tell the scale and the weight of the tails, and what they leave open widens the radius.
    """

    points: Floats
    scores: Floats
    dimension: int

    def local_scale(self, places: Floats, pooling: float | None) -> Floats | float:
        """How much more variance there is around each place than overall, by the nearest scores.

        The kernel is stationary, but a joint or a lesion deforms more than the rest.
        """
        if pooling is None or len(self.scores) <= _NEAREST or not np.median(self.scores):
            return 1.0
        scores = np.minimum(self.scores, _OUTLYING * np.median(self.scores))
        tree, scales = KDTree(self.points), np.empty(len(places))

        def fill(rows: slice) -> None:
            distances, near = tree.query(places[rows], _NEAREST)
            weights = 1 - (distances / np.maximum(distances[:, -1:], 1e-300)) ** 2
            evidence = (weights * scores[near]).sum(axis=1) / scores.mean()
            scales[rows] = (pooling + evidence) / (pooling + weights.sum(axis=1))

        list(in_parallel(fill, list(chunks(len(places), _NEAREST))))
        return scales

    def factor(self, level: float) -> float:
        """The radius that holds a landmark at this level, in standard deviations per axis."""
        checked_level(level)
        scores = np.sort(self.scores)[:: len(self.scores) // _MOST_SCORES + 1, None, None]
        likelihood = log_student_t(scores, _SCALES, self.dimension, _TAILS).sum(axis=0)
        likelihood /= 2  # Two neighbours that disagree both miss: each such fact appears twice.
        likelihood -= (np.log(_SCALES) / _SCALE_SPREAD) ** 2 / 2
        weights = np.exp(likelihood - likelihood.max())
        weights /= weights.sum()
        likely = weights > 1e-9
        weights, scales, tails = (a[likely] for a in np.broadcast_arrays(weights, _SCALES, _TAILS))

        def shortfall(log_factor: float) -> float:
            ratios = np.exp(2 * log_factor) / (self.dimension * scales)
            return float(level - weights @ fdtr(self.dimension, tails, ratios) / weights.sum())

        return float(np.exp(brentq(shortfall, -35, 35, xtol=1e-8)))
