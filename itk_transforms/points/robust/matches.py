"""A person's few pairs among a program's many matches.

Matches are more precise than clicks, but neighbouring ones share their errors and go wrong
together. So each kind has its own noise, and where the matches around a click contradict it, the
pairs farther away decide.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from itk_transforms.points.arrays import Bools, Floats, Ints, radius, rank
from itk_transforms.points.process.posterior import Posterior, Prior
from itk_transforms.points.robust.mistakes import log_odds
from itk_transforms.points.robust.outliers import Estimator, Verdict, judge

FEWEST_MATCHES = 16  # Fewer cannot stand without the clicks, and count as clicks do.
_WITNESSES = 128  # The most matches, and the most clicks, that settle one dispute.
_CLUSTERS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # Shares of the matches that may be false.
_CONVINCING = 2.0  # The log odds that the witnesses must give a click,
_LARGE = 10.0  # and how much more for each share of the matches that they blame.


def judge_with_matches(
    fixed: Floats, moving: Floats, matches: Bools, trusted: Bools, estimator: Estimator | None
) -> tuple[Verdict, Floats]:
    """The right pairs, and the variance of each pair's noise, (N, D). No estimator keeps all."""
    clicks, inliers = np.flatnonzero(~matches), np.ones(len(fixed), bool)
    inliers[matches], alone = _alone(fixed[matches], moving[matches], trusted[matches], estimator)
    prior, noise = alone.prior, alone.prior.noise(None, fixed.shape)
    precise = noise[0].copy()

    predicted, spread = alone.predict(fixed[clicks])
    errors, dimension = moving[clicks] - predicted, max(rank(moving), 1)
    squares = (errors**2).sum(axis=1)
    typical = np.quantile(squares, 0.5, method="lower") / chdtri(dimension, 0.5)
    variances = spread + precise + typical
    disputed = (squares > chdtri(dimension, 0.01) * variances[:, 0]) & (estimator is not None)
    likely = log_odds(errors, variances, ~disputed, dimension, radius(moving)) > 0
    noise[clicks] = precise + typical

    used = np.flatnonzero(matches & inliers)
    witnesses, ordinary = (
        _Witnesses(prior, fixed, moving, noise, used, clicks[~disputed]),
        ~disputed,
    )
    for row in np.flatnonzero(disputed):
        click = clicks[row]
        false = witnesses.false_cluster(click, -errors[row])
        if len(false) or (trusted[click] and not likely[row]):
            # The click wins. Its neighbours make room, and the kernel learns to bend there.
            distances = np.linalg.norm(fixed - fixed[click], axis=1)
            room = 3 * np.sqrt(squares[row]) * radius(fixed) / radius(moving)
            room = np.clip(room, *np.quantile(distances[used], [0.01, 0.5]))
            false = np.union1d(false, used[distances[used] <= room])
            inliers[false[~trusted[false]]] = False
            prior = _bending(prior, room / 2, squares[row] / dimension * len(false) / len(used))
            noise[click] = precise
        else:
            inliers[click] = ordinary[row] = likely[row]
    expected = squares[ordinary].sum() / max(ordinary.sum() - 2, 1)  # Of the next click, from few.
    unexplained = expected / dimension - np.median(spread[ordinary])
    noise[clicks[ordinary]] = np.maximum(precise, unexplained)
    posterior = Posterior(prior, fixed[inliers], moving[inliers], noise[inliers])
    return Verdict(inliers, posterior, True), noise


def _alone(
    fixed: Floats, moving: Floats, trusted: Bools, estimator: Estimator | None
) -> tuple[Bools, Posterior]:
    """The matches that agree with each other, and their fit."""
    inliers = np.ones(len(fixed), bool)
    if estimator:
        verdict = judge(fixed, moving, None, trusted, estimator)
        if verdict.posterior:
            return verdict.inliers, verdict.posterior
        inliers = verdict.inliers
    fixed, moving = fixed[inliers], moving[inliers]
    prior = Prior.learn("multiscale", fixed, moving, None)
    return inliers, Posterior(prior, fixed, moving, prior.noise(None, fixed.shape))


def _bending(prior: Prior, width: float, variance: float) -> Prior:
    """The prior with at least this variance on the rung nearest to this width."""
    kernel = prior.kernels[0]
    variances, rung = kernel.variances.copy(), np.abs(np.log(kernel.widths[:, 0] / width)).argmin()
    variances[rung] = max(variances[rung], variance)
    return replace(prior, kernels=(replace(kernel, variances=variances),))


@dataclass(frozen=True, eq=False)
class _Witnesses:
    """All the pairs, and the rows of the matches and of the clicks that are in no dispute."""

    prior: Prior
    fixed: Floats
    moving: Floats
    noise: Floats
    matches: Ints
    clicks: Ints

    def false_cluster(self, click: int, dispute: Floats) -> Ints:
        """The matches to blame for missing a click by `dispute`; none, if the click is to blame.

        Ever more of the matches around it are set aside, to see if the rest side with the click.
        """
        fixed, moving, noise = self.fixed, self.moving, self.noise
        matches, clicks = (
            rows[np.argsort(np.linalg.norm(fixed[rows] - fixed[click], axis=1), kind="stable")]
            for rows in (self.matches, self.clicks)
        )
        cluster, best = matches[:0], _CONVINCING
        for count in np.ceil(np.multiply(_CLUSTERS, len(matches))).astype(int):
            rows = np.r_[clicks[:_WITNESSES], matches[count :: len(matches) // _WITNESSES + 1]]
            rest = Posterior(self.prior, fixed[rows], moving[rows], noise[rows])
            expected, variance = rest.predict(fixed[[click]])
            to_click, to_matches = ((moving[click] + [0 * dispute, dispute] - expected) ** 2).sum(1)
            odds = (to_matches - to_click) / (2 * np.mean(variance + noise[click]))
            odds -= _LARGE * count / len(matches)
            if odds > best and to_click < to_matches / 2:
                near = matches[: 2 * count]
                offsets = moving[near] - rest.predict(fixed[near])[0]
                cluster, best = near[offsets @ dispute > dispute @ dispute / 4], odds
        return cluster
