"""RANSAC (Fischler and Bolles, 1981): the map through a minimal sample that most pairs fit."""

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.linear import Model
from itk_transforms.points.robust.consensus import Consensus, ConsensusSearch

_MISS = 1e-3  # The accepted chance of never drawing a sample of right pairs.
_MOST_SAMPLES = 20_000


def ransac(
    fixed: ArrayLike,
    moving: ArrayLike,
    model: Model = "similarity",
    *,
    threshold: float | None = None,
    seed: int = 0,
) -> Consensus:
    """Fit a "rigid", "similarity" or "affine" map to pairs, (N, 2) or (N, 3), some of them wrong.

    A pair agrees within `threshold`, a distance. Without one, each map is scored at the distance
    where its consensus is least likely to be chance. Raises `ValueError` if there is no consensus.

    >>> fixed = np.random.default_rng(0).uniform(0, 100, (8, 2))
    >>> moving = fixed + [5, 0]
    >>> moving[3] += 40
    >>> found = ransac(fixed, moving, "rigid", threshold=1)
    >>> found([10, 10]).round(3).tolist(), np.flatnonzero(~found.inliers).tolist()
    ([15.0, 10.0], [3])
    """
    if threshold is not None and not 0 < threshold < np.inf:
        raise ValueError(f"threshold must be a positive distance, not {threshold}")
    search = ConsensusSearch(fixed, moving, model, seed)
    best, lowest, share = None, np.inf, 0.0
    first = 128 if len(search.scored) <= 16 else 64  # Enough to try every two of 16 pairs.
    for drawn, matrices in search.candidates(first, _MOST_SAMPLES):
        if not len(matrices):
            continue
        if threshold is None:
            costs, shares, _ = search.false_alarms(matrices)
            shares = np.where(costs < 0, shares, 0)
        else:
            squares = search.squared_distances(matrices)
            costs = (squares / (squares + threshold**2)).sum(axis=1)  # Near misses break ties.
            shares = (squares <= threshold**2).mean(axis=1)
        winner = costs.argmin()
        if costs[winner] < lowest:
            best, lowest, share = matrices[winner], costs[winner], shares[winner]
        if (1 - share**search.sample_size) ** drawn < _MISS:
            break
    return search.conclude(best, threshold)
