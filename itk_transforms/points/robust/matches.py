"""A person's few pairs among a program's many matches.

Matches are more precise than clicks, but neighbouring ones share their errors and go wrong
together. So each kind has its own noise, and where the matches around a click contradict it, the
pairs farther away decide.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from itk_transforms.points.arrays import Bools, Floats, Ints, rank, rms_radius
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.posterior import Posterior, Prior
from itk_transforms.points.robust.mistakes import log_odds
from itk_transforms.points.robust.outliers import Estimator, find_inliers

FEWEST_MATCHES = 16  # Fewer cannot stand without the clicks, and count as clicks do.
_MOST_HELD_OUT = 128  # The most matches, and the most clicks, in one test.
_RARE = 0.01  # A click is contradicted if so few miss the matches by as much.
_CLUSTERS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # Shares of the matches that may be false.
_THRESHOLD = 2.0  # The log likelihood ratio that a click needs to overrule matches.
_SIZE_PENALTY = 10.0  # It needs this much more, times the share of the matches that it overrules.
_BEND_PER_SHIFT = 3.0  # The distance over which the warp bends to a click, in lengths of its miss.


def find_inliers_among_matches(
    pairs: Pairs, estimator: Estimator | None
) -> tuple[Bools, Posterior, Floats]:
    """The right pairs, their fit, and the variance of each pair's noise.

    If `estimator` is None, every pair is kept.
    """
    fixed, moving, matches, trusted = pairs.fixed, pairs.moving, pairs.automatic, pairs.trusted
    clicks, inliers = np.flatnonzero(~matches), np.ones(len(fixed), bool)
    inliers[matches], alone = _fit_of_matches(
        fixed[matches], moving[matches], trusted[matches], estimator
    )
    prior, noise = alone.prior, alone.prior.variances(None, fixed.shape)
    precise = noise[0].copy()

    # The clicks' own noise is the median of their distances from the matches' fit.
    predicted, spread = alone.predict(fixed[clicks])
    errors, dimension = moving[clicks] - predicted, max(rank(moving), 1)
    squares = (errors**2).sum(axis=1)
    typical = np.quantile(squares, 0.5, method="lower") / chdtri(dimension, 0.5)
    variances = spread + precise + typical
    contradicted = (squares > chdtri(dimension, _RARE) * variances[:, 0]) & (estimator is not None)
    likely = log_odds(errors, variances, ~contradicted, dimension, rms_radius(moving)) > 0
    noise[clicks] = precise + typical

    used = np.flatnonzero(matches & inliers)
    test = _ClusterTest(fixed, moving, noise, used, clicks[~contradicted])
    ordinary = ~contradicted
    for row in np.flatnonzero(contradicted):
        click = clicks[row]
        false = test.false_cluster(click, -errors[row])
        if len(false) or (trusted[click] and not likely[row]):
            # The click wins. Its neighbours give way, and the kernel learns to bend there.
            distances = np.linalg.norm(fixed - fixed[click], axis=1)
            bend = _BEND_PER_SHIFT * np.sqrt(squares[row]) * rms_radius(fixed) / rms_radius(moving)
            bend = np.clip(bend, *np.quantile(distances[used], [0.01, 0.5]))
            false = np.union1d(false, used[distances[used] <= bend])
            inliers[false[~trusted[false]]] = False
            prior = _bending(prior, bend / 2, squares[row] / dimension * len(false) / len(used))
            noise[click] = precise
        else:
            inliers[click] = ordinary[row] = likely[row]
    # The mean square of a few clicks understates the next one's, so the divisor is 2 smaller.
    expected = squares[ordinary].sum() / max(ordinary.sum() - 2, 1)
    unexplained = expected / dimension - np.median(spread[ordinary])
    noise[clicks[ordinary]] = np.maximum(precise, unexplained)
    posterior = Posterior(prior, fixed[inliers], moving[inliers], noise[inliers])
    return inliers, posterior, noise


def _fit_of_matches(
    fixed: Floats, moving: Floats, trusted: Bools, estimator: Estimator | None
) -> tuple[Bools, Posterior]:
    """The matches that agree with each other, and their fit."""
    inliers = np.ones(len(fixed), bool)
    if estimator:
        inliers, posterior, _ = find_inliers(fixed, moving, None, trusted, estimator)
        if posterior:
            return inliers, posterior
    fixed, moving = fixed[inliers], moving[inliers]
    prior = Prior.learn("multiscale", fixed, moving, None)
    return inliers, Posterior(prior, fixed, moving, prior.variances(None, fixed.shape))


def _bending(prior: Prior, width: float, variance: float) -> Prior:
    """The prior with at least this variance on the scale nearest to this width."""
    kernel = prior.kernels[0]
    variances, scale = kernel.variances.copy(), np.abs(np.log(kernel.widths[:, 0] / width)).argmin()
    variances[scale] = max(variances[scale], variance)
    return replace(prior, kernels=(replace(kernel, variances=variances),))


@dataclass(frozen=True, eq=False)
class _ClusterTest:
    """A likelihood-ratio test between a click and the matches around it.

    It holds all the pairs, and the rows of the matches and of the clicks that are not contradicted.
    """

    fixed: Floats
    moving: Floats
    noise: Floats
    matches: Ints
    clicks: Ints

    def false_cluster(self, click: int, miss: Floats) -> Ints:
        """The matches to blame for missing a click by `miss`; none, if the click is to blame.

        Ever more of the matches around it are set aside, to see if the rest side with the click.
        """
        fixed, moving, noise = self.fixed, self.moving, self.noise
        matches, clicks = (
            rows[np.argsort(np.linalg.norm(fixed[rows] - fixed[click], axis=1), kind="stable")]
            for rows in (self.matches, self.clicks)
        )
        cluster, best = matches[:0], _THRESHOLD
        for count in np.ceil(np.multiply(_CLUSTERS, len(matches))).astype(int):
            rows = np.r_[
                clicks[:_MOST_HELD_OUT], matches[count :: len(matches) // _MOST_HELD_OUT + 1]
            ]
            # False matches would also have made the kernel rough, so it is learned without them.
            prior = Prior.learn("multiscale", fixed[rows], moving[rows], noise[rows])
            rest = prior.given(fixed[rows], moving[rows], noise[rows])
            expected, variance = rest.predict(fixed[[click]])
            to_click = ((moving[click] - expected) ** 2).sum()
            to_matches = ((moving[click] + miss - expected) ** 2).sum()
            odds = (to_matches - to_click) / (2 * np.mean(variance + noise[click]))
            odds -= _SIZE_PENALTY * count / len(matches)
            if odds > best and to_click < to_matches / 2:
                near = matches[: 2 * count]
                offsets = moving[near] - rest.predict(fixed[near])[0]
                cluster, best = near[offsets @ miss > miss @ miss / 4], odds
        return cluster
