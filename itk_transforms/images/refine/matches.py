"""Matches: finding those that chance does not explain, and making them agree."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres
from scipy.spatial import KDTree

from itk_transforms.images.refine.levels import Level
from itk_transforms.images.refine.search import Peaks, Search
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.linear import transform
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.posterior import Posterior
from itk_transforms.points.process.regression import Regression
from itk_transforms.points.threads import serial_blas

_CHANCE = 0.1  # The share of the patches that pass in a wrong place.
_NEIGHBOURS = 12  # Of so many patches around a match,
_AGREEING = 0.3  # at least this share pass too.
_WEAKEST = 5  # The factor on the variance of a match that barely beats chance.
_STEP = 200  # Patches searched between two pauses.
_PRECISION = 0.01  # Voxels: no match is better.


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of points, (N, D) each, and the covariance of each moving point, (N, D, D)."""

    fixed: Floats
    moving: Floats
    covariances: Floats

    def __len__(self) -> int:
        return len(self.fixed)

    def __getitem__(self, rows: Bools) -> Matches:
        return Matches(self.fixed[rows], self.moving[rows], self.covariances[rows])

    def completed(self, coarser: Matches, gap: float) -> Matches:
        """These, and the coarser matches that are more precise or have none within `gap`."""
        distances, nearest = KDTree(self.fixed).query(coarser.fixed)
        better = (coarser.variances < self.variances[nearest]) & (distances > gap / 100)
        others = coarser[better | (distances > gap)]
        columns = zip(vars(self).values(), vars(others).values(), strict=True)
        return Matches(*map(np.concatenate, columns))

    @property
    def variances(self) -> Floats:
        """The mean over the axes, (N,)."""
        variances: Floats = np.einsum("nii->n", self.covariances) / self.fixed.shape[1]
        return variances

    def screened(self) -> Mapping:
        """A draft fit of the matches alone, each with its own noise."""
        pairs = Pairs.of(self.fixed, self.moving, noise=np.sqrt(self.variances))
        return fit_pairs(pairs, Options(noise_given=True), draft=True)

    @serial_blas
    def reconciled(self, screened: Mapping) -> Floats:
        """The moving points, corrected by each other under the kernel of `screened`.

        A patch on an edge or a shell can slide along it. Given the whole covariances, the Gaussian
        process takes from its neighbours what such a patch leaves open. That couples the axes, so
        it is solved by iteration, about the regression that treats them alike.
        """
        count, dimension = self.fixed.shape
        posterior = screened.posterior
        assert isinstance(posterior, Posterior)
        alike = Regression(posterior.prior.kernels[0], self.fixed, self.variances)
        inverse = alike.coefficients(np.eye(count))
        excess = self.covariances - self.variances[:, None, None] * np.eye(dimension)

        def coupled(flat: Floats) -> Floats:
            unmet = np.einsum("nij,nj->in", excess, flat.reshape(count, dimension))
            product: Floats = flat + (unmet @ inverse).T.ravel()
            return product

        start = inverse @ (self.moving - transform(posterior.trend, self.fixed))
        system = LinearOperator((start.size, start.size), coupled, dtype=float)
        weights = gmres(system, start.ravel(), rtol=1e-4, restart=80, maxiter=1)[0]
        shifts: Floats = np.einsum("nij,nj->ni", self.covariances, weights.reshape(count, -1))
        return self.moving - shifts


def find_matches(
    level: Level, mapping: Mapping, places: Ints, reach: Floats
) -> Generator[None, None, tuple[Matches, float]]:
    """The matches near the mapping's predictions, and the patches' mean score. It takes pauses."""
    search, parts = Search(level.fixed, level.warped(mapping)), []
    for rows in np.array_split(np.arange(len(places)), len(places) // _STEP + 1):
        yield
        parts.append(search(places[rows], reach[rows]))
    peaks = Peaks(*map(np.concatenate, zip(*parts, strict=True)))
    passed = peaks.scores > (chance := chance_score(peaks))
    neighbours = KDTree(places).query(places, np.arange(min(_NEIGHBOURS, len(places))) + 1)[1]
    good = passed & (passed[neighbours].mean(axis=1) >= _AGREEING)

    dimension = mapping.dimension
    there = level.to_physical(places + peaks.shifts, dimension)[good]
    steps = mapping.jacobian(there) @ level.axes(dimension)
    least = (_PRECISION * level.voxel) ** 2 * np.eye(dimension)
    covariances = steps @ peaks.covariances[good] @ steps.mT + least
    covariances /= 1 - (1 - 1 / _WEAKEST) * (chance / peaks.scores[good, None, None]) ** 2
    matches = Matches(level.to_physical(places[good], dimension), mapping(there), covariances)
    return matches, float(peaks.scores.mean())


def chance_score(peaks: Peaks) -> float:
    """The score that few patches reach in a wrong place, of those that find any peak there."""
    chance = peaks.chance[peaks.chance > 0]
    return float(np.quantile(chance, 1 - _CHANCE)) if len(chance) else 0.0
