"""Finding wrong pairs. A linear consensus only starts it: the Gaussian process judges each pair,
so that real local deformation is kept.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Bools, Floats, rank, rms_radius
from itk_transforms.points.linear import Model, is_mirrored
from itk_transforms.points.process.posterior import Posterior, Prior, held_out_errors
from itk_transforms.points.robust.coherence import moving_together
from itk_transforms.points.robust.consensus import Consensus, NoConsensusError
from itk_transforms.points.robust.mistakes import log_odds

Estimator: TypeAlias = Callable[[Floats, Floats, Model], Consensus]

_STRAIN = 0.02  # An error of this share of the gap to the next pair is always tolerated.
_ROUNDS = 6  # The most times that the kernel is learned, or that coherent pairs are taken back.
_STEPS = 3  # The most times that the pairs are judged with one kernel.
_SETTLED = 0.01  # The share of the verdicts that may change without a new kernel.
_NEIGHBOURS = 6  # The pairs on which a wrong one casts doubt.
_AMPLE = 5  # An affine consensus is safe with so many times the pairs of a minimal sample.


def fewest_to_judge(moving: Floats) -> int:
    """How many pairs it takes to reject one: three more than fix an affine map."""
    return max(rank(moving), 2) + 4


def find_inliers(
    fixed: Floats, moving: Floats, known: Floats | None, trusted: Bools, estimator: Estimator
) -> tuple[Bools, Posterior | None, bool]:
    """The right pairs; their posterior, if it is at hand; and whether a linear map came close.

    `known` holds the variances of the pairs' noise, if those are given.
    """
    consensus = _linear_inliers(fixed, moving, estimator)
    inliers = np.ones(len(fixed), bool) if consensus is None else consensus | trusted
    taken_back = np.zeros(len(fixed), bool)
    for _ in range(_ROUNDS):
        inliers, posterior, errors, variances = _settle(fixed, moving, known, inliers, trusted)
        together = moving_together(fixed, moving, errors, variances.mean(axis=1), inliers)
        if not together.any():
            break
        # They are judged again together, which exposes a wrong one among them. Those that are
        # taken back a second time are trusted.
        trusted, taken_back = trusted | (together & taken_back), taken_back | together
        inliers, posterior = inliers | together, None
    return inliers, posterior, consensus is not None


def _settle(
    fixed: Floats, moving: Floats, known: Floats | None, inliers: Bools, trusted: Bools
) -> tuple[Bools, Posterior | None, Floats, Floats]:
    """Alternate between learning the kernel from the pairs believed, and judging all the pairs.

    Returns the inliers, their posterior if it is at hand, and every held-out error and variance.
    """
    dimension, size, fewest = max(rank(moving), 1), rms_radius(moving), fewest_to_judge(moving) - 2
    slack = (_STRAIN * KDTree(fixed).query(fixed, [2])[0] * size / rms_radius(fixed)) ** 2
    seen, settled = set(), None
    for _ in range(_ROUNDS):
        learned_on, given = inliers, None if known is None else known[inliers]
        prior = Prior.learn("multiscale", fixed[inliers], moving[inliers], given)
        variances = prior.variances(known, fixed.shape)
        for step in range(_STEPS):
            posterior = prior.given(fixed[inliers], moving[inliers], variances[inliers])
            errors, spread = held_out_errors(posterior, fixed, moving, variances, inliers)
            odds = log_odds(errors, spread + slack, inliers, dimension, size)
            seen.add(inliers.tobytes())
            believed = _next_inliers(fixed, inliers, np.where(trusted, np.inf, odds), fewest)
            if believed.tobytes() in seen:
                settled = None if step else posterior
                break
            inliers = believed
        if (inliers != learned_on).mean() < _SETTLED:
            break
    return inliers, settled, errors, spread + slack


def _linear_inliers(fixed: Floats, moving: Floats, estimator: Estimator) -> Bools | None:
    """The inliers of an affine map; or, among few pairs, of the map least likely to be chance."""
    if fixed.shape[1] == 3 and rank(fixed) == rank(moving) == 2:
        fixed, moving = _in_plane(fixed, moving)
    count, dimension = fixed.shape

    def attempt(source: Floats, model: Model) -> Consensus | None:
        try:
            return estimator(source, moving, model)
        except NoConsensusError:
            return None

    solid = rank(fixed) == rank(moving) == dimension
    if solid and count >= _AMPLE * (dimension + 1):
        best = attempt(fixed, "affine")
    else:
        flip = [-1 if is_mirrored(fixed, moving) else 1] + [1] * (dimension - 1)
        best = attempt(fixed * flip, "similarity")
        if solid and not (best and best.inliers.all()):
            found = filter(None, [best, attempt(fixed, "affine")])
            best = min(found, key=lambda consensus: consensus.log_false_alarms, default=None)
    return best.inliers if best else None


def _in_plane(fixed: Floats, moving: Floats) -> tuple[Floats, Floats]:
    """Two flat clouds in 2D coordinates, seen from the same side."""
    first, second = (np.linalg.eigh(np.cov(points.T))[1] for points in (fixed, moving))
    if first[:, 0] @ second[:, 0] * np.linalg.det(first) * np.linalg.det(second) < 0:
        second[:, 1] *= -1
    return fixed @ first[:, 1:], moving @ second[:, 1:]


def _next_inliers(fixed: Floats, inliers: Bools, odds: Floats, fewest: int) -> Bools:
    """The next inliers: likely pairs come in, and unlikely ones leave.

    A wrong pair casts doubt on its neighbours, so of several doubtful neighbours only the worst
    leaves at a time.
    """
    believed = inliers | (odds > 0)
    rows = np.flatnonzero(inliers)
    if len(doubtful := rows[odds[rows] <= 0]):
        near = KDTree(fixed[rows]).query(fixed[doubtful], min(len(rows), _NEIGHBOURS))[1]
        worst = doubtful[odds[doubtful] <= odds[rows[near]].min(axis=1)]
        spare = max(0, believed.sum() - fewest)
        believed[worst[np.argsort(odds[worst])[:spare]]] = False
    return believed
