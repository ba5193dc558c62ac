"""What RANSAC and mean shift share: minimal samples, a test of agreement, and the final refit."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtri, gammaln

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import (
    Bools,
    Floats,
    Ints,
    as_pairs,
    distinct,
    frozen,
    rms_radius,
)
from itk_transforms.points.linear import Model, apply_matrix, least_squares
from itk_transforms.points.transforms.affine import Affine

_MOST_SCORED = 1000  # The most pairs that score a candidate. The refit takes them all.
_REFITS = 8
_LOST = 0.01  # The accepted chance that the threshold leaves out a right pair.


class NoConsensusError(ValueError):
    """No linear map agrees with more pairs than chance would give."""


@dataclass(frozen=True, eq=False)
class Consensus(Affine):
    """A linear map from fixed to moving, and the pairs within `threshold` of it. Chance would give
    as good a consensus exp(`log_false_alarms`) times.
    """

    inliers: Bools
    threshold: float
    log_false_alarms: float


class ConsensusSearch:
    """The search for a linear map among pairs of which many may be wrong."""

    def __init__(self, fixed: ArrayLike, moving: ArrayLike, model: Model, seed: int) -> None:
        if model not in get_args(Model):
            raise ValueError(f"model must be one of {get_args(Model)}, not {model!r}")
        self.fixed, self.moving = as_pairs(fixed, moving)
        self.model, self.rng = model, np.random.default_rng(seed)
        count, self.dimension = self.fixed.shape
        self.sample_size = self.dimension + (model == "affine")
        if count < self.sample_size:
            raise ValueError(
                f"the {model} model needs {self.sample_size} pairs, but there are {count}"
            )
        # Sorting makes the order of the pairs irrelevant, and repeated pairs count once.
        pairs = np.concatenate([self.fixed, self.moving], axis=1)
        pairs = pairs[distinct(pairs[:, ::-1])[0]]
        if len(pairs) > _MOST_SCORED:
            pairs = self.rng.permutation(pairs)[:_MOST_SCORED]
        self.scored = pairs
        self._radii = rms_radius(self.fixed), rms_radius(self.moving)

    def candidates(self, first: int, most: int) -> Iterator[tuple[int, Floats]]:
        """Growing batches of maps through minimal samples, each with the samples drawn so far.

        If there are at most `first` samples to draw, each is drawn once.
        """
        count = len(self.scored)
        if math.comb(count, self.sample_size) <= first:
            if count >= self.sample_size:
                everything = itertools.combinations(range(count), self.sample_size)
                yield most, self._through(np.array(list(everything)))
            return
        drawn, batch = 0, first
        while drawn < most:
            drawn += batch
            yield drawn, self._through(self.rng.integers(count, size=(batch, self.sample_size)))
            batch = min(2 * batch, max(first, 2**17 // count))

    def squared_distances(self, matrices: Floats) -> Floats:
        """How far each map, (H, D + 1, D + 1), misses each scored pair, (H, N)."""
        source, target = self._columns
        offsets = (matrices[:, :-1].reshape(-1, len(source)) @ source).reshape(-1, *target.shape)
        offsets -= target
        squares: Floats = np.einsum("hdn,hdn->hn", offsets, offsets)
        return squares

    def false_alarms(self, matrices: Floats) -> tuple[Floats, Floats, Floats]:
        """The a contrario test of Moisan and Stival (2004), for each map.

        Returns the log of the number of false alarms, which is how often chance gives as good a
        consensus; the share of the pairs in that consensus; and its threshold.
        """
        count = len(self.scored)
        if count == self.sample_size:
            misses = np.sqrt(self.squared_distances(matrices).max(axis=1))
            return np.where(misses < self._radii[1] / 10, -1.0, 1.0), np.ones(len(misses)), misses
        squares = np.sort(self.squared_distances(matrices), axis=1)[:, self.sample_size :]
        # A map that shrinks space comes close to more points: measure against the smaller cloud.
        volume = np.abs(np.linalg.det(matrices[:, :-1, :-1]))
        shrink = volume ** (1 / self.dimension) * self._radii[0] / self._radii[1]
        unit = self._radii[1] * np.clip(shrink, 1e-9, 1)[:, None]
        log_distance = np.log(np.maximum(squares / unit**2, 1e-18)) / 2
        log_chance = sum(np.minimum(log_distance - side, 0) for side in self._log_sides)
        alarms = self._log_tests + np.arange(1, count - self.sample_size + 1) * log_chance
        maps, best = np.arange(len(alarms)), alarms.argmin(axis=1)
        return (
            alarms[maps, best],
            (best + 1 + self.sample_size) / count,
            np.sqrt(squares[maps, best]),
        )

    def conclude(self, matrix: Floats | None, threshold: float | None) -> Consensus:
        """Refit the best map on the pairs that agree with it, until those stay the same."""
        if matrix is None:
            raise NoConsensusError(
                f"no consensus: the points are too few, collinear or coplanar for the {self.model} "
                "model"
            )
        inliers = np.zeros(len(self.fixed), bool)
        alarms, _, natural = self.false_alarms(matrix[None])
        limit = threshold or natural[0]
        for _ in range(_REFITS):
            distances = np.linalg.norm(apply_matrix(matrix, self.fixed) - self.moving, axis=1)
            if threshold is None and inliers.any():
                alarms, _, natural = self.false_alarms(matrix[None])
                limit = max(
                    natural[0], self._noise_threshold(distances[distances <= natural[0] * 1.000001])
                )
            limit = limit if threshold else limit + 1e-8 * self._radii[1]
            if np.array_equal(distances <= limit, inliers):
                break
            # A minimal sample's own noise can hide a consensus that a refit would reveal.
            only_the_sample = not inliers.any() and (distances <= limit).sum() <= self.sample_size
            inliers = distances <= limit * (3 if only_the_sample else 1)
            if inliers.sum() < self.sample_size:
                break
            matrix = least_squares(self.fixed[inliers], self.moving[inliers], self.model)
        beats_chance = alarms[0] < 0
        is_supported = inliers.sum() > self.sample_size and beats_chance
        is_unanimous = inliers.all() and (threshold is not None or beats_chance)
        if not (is_supported or is_unanimous):
            raise NoConsensusError(
                f"no consensus: no {self.model} map agrees with more of the {len(inliers)} pairs "
                "than chance would give" + (f" within {threshold:g}" if threshold else "")
            )
        return Consensus(frozen(matrix), frozen(inliers), float(limit), float(alarms[0]))

    def _noise_threshold(self, distances: Floats) -> float:
        """The distance that Gaussian noise of this size rarely exceeds among so many pairs."""
        freedom = (len(distances) - self.sample_size) * self.dimension
        if freedom <= 0:
            return 0.0
        ratio = fdtri(self.dimension, freedom, 1 - _LOST / len(distances))
        return float(np.sqrt(distances @ distances / freedom * self.dimension * ratio))

    def _through(self, samples: Ints) -> Floats:
        """The maps through these samples, but for those that are degenerate on either side."""
        pairs = self.scored[samples].reshape(*samples.shape, 2, self.dimension).swapaxes(1, 2)
        edges = pairs[:, :, 1:] - pairs[:, :, :1]
        gram = edges @ edges.mT
        lengths = np.einsum("hsii->hsi", gram)
        sound = np.linalg.det(gram) > 1e-6 * lengths.max(axis=-1) ** edges.shape[2]
        pairs = pairs[sound.all(axis=1)]
        return least_squares(pairs[:, 0], pairs[:, 1], self.model)

    @cached_property
    def _columns(self) -> tuple[Floats, Floats]:
        source, target = self.scored.T[: self.dimension], self.scored.T[self.dimension :]
        return np.vstack([source, np.ones(len(self.scored))]), np.ascontiguousarray(target)

    @cached_property
    def _log_sides(self) -> Floats:
        """The log half-widths, in RMS radii, of the box in which a wrong point may lie."""
        centred = self.moving - self.moving.mean(axis=0)
        shares = np.linalg.eigvalsh(centred.T @ centred) / (centred**2).sum()
        sides: Floats = np.log(np.maximum(4 * shares, 1e-20)) / 2
        return sides

    @cached_property
    def _log_tests(self) -> Floats:
        """log of (n - m) C(n, k) C(k, m): the ways to choose a consensus of k, and its sample."""
        n, m = len(self.scored), self.sample_size
        k = np.arange(m + 1, n + 1)
        ways = gammaln(n + 1) - gammaln(n - k + 1) - gammaln(k - m + 1) - gammaln(m + 1)
        tests: Floats = np.log(n - m) + ways
        return tests
