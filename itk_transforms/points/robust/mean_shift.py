"""Mean shift (Comaniciu and Meer, 2002): the linear map where minimal samples vote most densely."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import Model, apply_matrix, least_squares
from itk_transforms.points.robust.consensus import Consensus, ConsensusSearch

_ENOUGH_VOTES = 30  # Sampling ends once about so many samples have held only right pairs.
_MOST_SAMPLES = 20_000


def mean_shift(
    fixed: ArrayLike, moving: ArrayLike, model: Model = "similarity", *, seed: int = 0
) -> Consensus:
    """Fit a "rigid", "similarity" or "affine" map to pairs, (N, 2) or (N, 3), some of them wrong.

    A map votes with the places to which it sends a few anchor points. All parameters are then
    lengths, no angle wraps, and two votes are as far apart as their maps are over the landmarks.
    Raises `ValueError` if there is no consensus.

    >>> fixed = np.random.default_rng(0).uniform(0, 100, (8, 2))
    >>> moving = fixed + [5, 0]
    >>> moving[3] += 40
    >>> found = mean_shift(fixed, moving, "rigid")
    >>> found([10, 10]).round(3).tolist(), np.flatnonzero(~found.inliers).tolist()
    ([15.0, 10.0], [3])
    """
    search = ConsensusSearch(fixed, moving, model, seed)
    anchors = _anchors(search.fixed)
    votes, best, counted = np.empty((0, anchors.size)), None, 0
    for drawn, matrices in search.candidates(256, _MOST_SAMPLES):
        votes = np.r_[votes, apply_matrix(matrices, anchors).reshape(-1, anchors.size)]
        if not len(votes) or drawn < min(4 * counted, _MOST_SAMPLES):
            continue
        modes, counted = _modes(votes, search.sample_size).reshape(-1, *anchors.shape), drawn
        maps = least_squares(np.broadcast_to(anchors, modes.shape), modes, model)
        alarms, shares, _ = search.false_alarms(maps)
        best = maps[winner := alarms.argmin()]
        if alarms[winner] < 0 and shares[winner] ** search.sample_size * drawn > _ENOUGH_VOTES:
            break
    return search.conclude(best, None)


def _anchors(points: Floats) -> Floats:
    """Two points on each principal axis, which have the same centre and covariance as these."""
    values, vectors = np.linalg.eigh(np.cov(points.T, bias=True))
    arms = (vectors * np.sqrt(len(values) * np.maximum(values, 1e-12 * values[-1]))).T
    anchors: Floats = points.mean(axis=0) + np.r_[arms, -arms]
    return anchors


def _modes(votes: Floats, sample_size: int) -> Floats:
    """Modes of the votes' density, under a Gaussian kernel.

    How many votes are right is unknown, so several counts k are tried. For each, the searches
    start from the votes whose k-th neighbour is nearest, with that distance as the bandwidth.
    """
    ranks = np.unique(np.minimum([1, sample_size, 4 * sample_size, 32], len(votes) - 1))
    reach = KDTree(votes).query(votes, ranks + 1, eps=1)[0]
    starts = np.argsort(reach, axis=0, kind="stable")[:8]
    bandwidths = np.take_along_axis(reach, starts, axis=0).reshape(-1, 1) + 1e-12 * np.ptp(votes)
    modes: Floats = votes[starts.ravel()]
    for _ in range(30):
        weights = np.exp(-np.minimum((cdist(modes, votes) / bandwidths) ** 2 / 2, 600))
        previous, modes = modes, weights @ votes / weights.sum(axis=1, keepdims=True)
        if (np.abs(modes - previous) < bandwidths / 20).all():
            break
    return modes
