"""Choosing the pairs that a fit uses, by whichever test suits them."""

from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.points.arrays import Bools, radius
from itk_transforms.points.options import Outliers
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.posterior import Posterior
from itk_transforms.points.robust.matches import FEWEST_MATCHES, judge_with_matches
from itk_transforms.points.robust.mean_shift import mean_shift
from itk_transforms.points.robust.outliers import fewest_to_judge, judge
from itk_transforms.points.robust.ransac import ransac


@dataclass(frozen=True, eq=False)
class Selection:
    """The pairs, with their noise if it is known by now, and the right ones among them.

    `posterior` is the default fit of exactly those, if the test has left one at hand.
    """

    pairs: Pairs
    inliers: Bools
    posterior: Posterior | None = None
    has_consensus: bool = True


def select(pairs: Pairs, outliers: Outliers) -> Selection:
    fixed, moving, known = pairs.fixed, pairs.moving, pairs.variances
    estimator = None if outliers == "none" else mean_shift if outliers == "mean-shift" else ransac
    if FEWEST_MATCHES <= pairs.automatic.sum() < len(pairs):
        inliers, posterior, learned = judge_with_matches(pairs, estimator)
        if known is not None:
            return Selection(pairs, inliers)
        return Selection(replace(pairs, noise=np.sqrt(learned)), inliers, posterior)
    enough = len(pairs) >= fewest_to_judge(moving) and radius(fixed) and radius(moving)
    if not (estimator and enough):
        return Selection(pairs, np.ones(len(pairs), bool))
    loose = known if known is not None and known.all() else None  # An exact pair can be wrong too.
    inliers, settled, agreed = judge(fixed, moving, loose, pairs.trusted, estimator)
    return Selection(pairs, inliers, settled if known is None else None, agreed)
