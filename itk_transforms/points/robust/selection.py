"""Choosing the pairs that a fit uses, by whichever test suits them."""

from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.points.arrays import Bools, rms_radius
from itk_transforms.points.options import Outliers
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.posterior import Posterior
from itk_transforms.points.robust.matches import FEWEST_MATCHES, find_inliers_among_matches
from itk_transforms.points.robust.mean_shift import mean_shift
from itk_transforms.points.robust.outliers import Estimator, fewest_to_judge, find_inliers
from itk_transforms.points.robust.ransac import ransac

_ESTIMATORS: dict[Outliers, Estimator | None] = {
    "auto": ransac,
    "ransac": ransac,
    "mean-shift": mean_shift,
    "none": None,
}


@dataclass(frozen=True, eq=False)
class Selection:
    """The pairs, with their noise if it is known by now, and the right ones among them.

    `posterior` is the default fit of exactly those, if the test has left one at hand.
    """

    pairs: Pairs
    inliers: Bools
    posterior: Posterior | None = None
    has_consensus: bool = True


def select_inliers(pairs: Pairs, outliers: Outliers) -> Selection:
    fixed, moving, known = pairs.fixed, pairs.moving, pairs.variances
    estimator = _ESTIMATORS[outliers]
    if FEWEST_MATCHES <= pairs.automatic.sum() < len(pairs):
        inliers, posterior, learned = find_inliers_among_matches(pairs, estimator)
        if known is not None:
            return Selection(pairs, inliers)
        return Selection(replace(pairs, noise=np.sqrt(learned)), inliers, posterior)
    enough = (
        len(pairs) >= fewest_to_judge(moving) and rms_radius(fixed) > 0 and rms_radius(moving) > 0
    )
    if estimator is None or not enough:
        return Selection(pairs, np.ones(len(pairs), bool))
    # A pair that is said to be exact can be wrong too, so a noise of 0 is learned instead.
    noise = known if known is not None and known.all() else None
    inliers, settled, has_consensus = find_inliers(fixed, moving, noise, pairs.trusted, estimator)
    return Selection(pairs, inliers, settled if known is None else None, has_consensus)
