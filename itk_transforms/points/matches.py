"""A person's few pairs among a program's many matches.

Matches are more precise than clicks, but neighbouring ones share their errors and go wrong
together. So each kind has its own noise, and no number of matches is enough to reject a click.
"""

import numpy as np
from scipy.special import chdtri

from itk_transforms.points.arrays import Bools, Floats, Ints, radius, rank
from itk_transforms.points.outliers import Estimator, Verdict, judge, log_odds
from itk_transforms.points.posterior import Posterior, Prior

FEWEST_MATCHES = 16  # Fewer cannot stand without the clicks, and count as clicks do.
_WITNESSES = 128  # The most matches, and the most clicks, that settle one dispute.
_HOLES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # The shares of the matches that a false cluster may be.


def judge_with_matches(
    fixed: Floats, moving: Floats, matches: Bools, trusted: Bools, estimator: Estimator | None
) -> tuple[Verdict, Floats]:
    """The right pairs, and the variance of each pair's noise, (N, D). No estimator keeps all."""
    clicks, inliers = np.flatnonzero(~matches), np.ones(len(fixed), bool)
    alone, agreed = None, True
    if estimator:
        verdict = judge(fixed[matches], moving[matches], None, trusted[matches], estimator)
        inliers[matches], alone, agreed = verdict.inliers, verdict.posterior, verdict.agreed
    used = matches & inliers
    if alone is None:
        prior = Prior.learn("multiscale", fixed[used], moving[used], None)
        alone = Posterior(prior, fixed[used], moving[used], prior.noise(None, fixed[used].shape))
    prior = alone.prior
    noise = prior.noise(None, fixed.shape)

    predicted, spread = alone.predict(fixed[clicks])
    errors, dimension = moving[clicks] - predicted, max(rank(moving), 1)
    squares = (errors**2).sum(axis=1)
    typical = np.quantile(squares, 0.5, method="lower") / chdtri(dimension, 0.5)
    everyone = np.ones(len(clicks), bool)
    odds = log_odds(errors, spread + noise[clicks] + typical, everyone, dimension, radius(moving))
    agree = (odds > 0) | (squares <= np.median(squares)) | (estimator is None)
    unexplained = squares[agree].mean() / dimension - np.median(spread[agree])
    noise[clicks] = np.maximum(noise[clicks], unexplained)

    rows = np.flatnonzero(used), clicks[agree]
    for click, rival in zip(clicks[~agree], predicted[~agree], strict=True):
        false = _false_cluster(prior, fixed, moving, noise, *rows, click, rival, trusted[click])
        inliers[false[~trusted[false]]] = False
        inliers[click] = len(false) > 0
    posterior = None  # Where a click won, the kernel must learn to bend for it.
    if np.array_equal(used, matches & inliers):
        posterior = Posterior(prior, fixed[inliers], moving[inliers], noise[inliers])
    return Verdict(inliers, posterior, agreed), noise


def _false_cluster(
    prior: Prior,
    fixed: Floats,
    moving: Floats,
    noise: Floats,
    matches: Ints,
    clicks: Ints,
    click: int,
    rival: Floats,
    trusted: bool,
) -> Ints:
    """The matches to blame for putting a click at `rival`; none, if the click is to blame.

    Ever more of the matches around it are set aside, until the pairs beyond side with the click.
    """

    def by_distance(rows: Ints) -> Ints:
        return rows[np.argsort(np.linalg.norm(fixed[rows] - fixed[click], axis=1), kind="stable")]

    matches, clicks = by_distance(matches), by_distance(clicks)[:_WITNESSES]
    dispute = rival - moving[click]
    for share in _HOLES:
        hole = int(np.ceil(share * len(matches)))
        rows = np.r_[clicks, matches[hole :: len(matches) // _WITNESSES + 1]]
        beyond = Posterior(prior, fixed[rows], moving[rows], noise[rows])
        expected = beyond.predict(fixed[[click]])[0][0]
        if np.linalg.norm(expected - moving[click]) < np.linalg.norm(expected - rival) * 0.6:
            near = matches[: 2 * hole]
            offsets = moving[near] - beyond.predict(fixed[near])[0]
            guilty = offsets @ dispute > dispute @ dispute / 4
            guilty[0] = True
            return near[guilty]
    return matches[: len(matches) // 8 if trusted else 0]
