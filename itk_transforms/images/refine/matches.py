"""Matches: finding those that chance does not explain, and making them agree."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree

from itk_transforms.images.refine.levels import Level
from itk_transforms.images.refine.search import Peaks, search
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.fit import fit
from itk_transforms.points.linear import transform
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.regression import Regression

_CHANCE = 0.1  # The share of the patches that pass in a wrong place.
_COMPANY = 12  # Of so many patches around a match,
_AGREEING = 0.3  # at least this share pass too.
_STEP = 300  # Patches searched between two pauses.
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
        """These, and the coarser matches that have none of these within `gap`."""
        others = coarser[KDTree(self.fixed).query(coarser.fixed)[0] > gap]
        columns = zip(vars(self).values(), vars(others).values(), strict=True)
        return Matches(*map(np.concatenate, columns))

    def screened(self) -> Mapping:
        """The fit of the matches alone, each with its own noise."""
        variances = np.einsum("nii->n", self.covariances) / self.fixed.shape[1]
        return fit(self.fixed, self.moving, noise=np.sqrt(variances))

    def reconciled(self, screened: Mapping, raw: float = 0) -> Floats:
        """Where these matches together put each moving point, under the kernel of `screened`.

        A patch on an edge or a shell can slide along it. Given the whole covariances, the Gaussian
        process takes from its neighbours what such a patch leaves open. That couples the axes, so
        conjugate gradients solve it, starting from the regression that treats them alike.
        """
        kernel, shape = screened.prior.kernels[0], self.fixed.shape
        variances = np.einsum("nii->n", self.covariances) / shape[1]
        prior, alike = kernel(self.fixed, self.fixed), Regression(kernel, self.fixed, variances)

        def covariance(flat: Floats) -> Floats:
            weights = flat.reshape(shape)
            return prior @ weights + (self.covariances @ weights[..., None])[..., 0]

        exact, nearly = (
            LinearOperator((self.fixed.size,) * 2, function, dtype=float)
            for function in (covariance, lambda flat: alike.coefficients(flat.reshape(shape)))
        )
        trend = transform(screened.posterior.trend, self.fixed)
        weights = cg(exact, (self.moving - trend).ravel(), M=nearly, rtol=1e-4, maxiter=100)[0]
        weights = weights.reshape(shape)
        points: Floats = trend + prior @ weights + raw * np.quantile(variances, 0.25) * weights
        return points


def find_matches(
    level: Level, mapping: Mapping, places: Ints, reach: Floats
) -> Generator[None, None, Matches]:
    """Search around the mapping's prediction for each place, pausing now and then."""
    warped, parts = level.warped(mapping), []
    for rows in np.array_split(np.arange(len(places)), len(places) // _STEP + 1):
        yield
        parts.append(search(level.fixed, warped, places[rows], reach[rows]))
    peaks = Peaks(*map(np.concatenate, zip(*parts, strict=True)))
    passed = beats_chance(peaks)
    company = KDTree(places).query(places, np.arange(min(_COMPANY, len(places))) + 1)[1]
    good = passed & (passed[company].mean(axis=1) >= _AGREEING)

    dimension = mapping.dimension
    there = level.to_physical(places + peaks.shifts, dimension)[good]
    steps = mapping.jacobian(there) @ level.axes(dimension)
    least = (_PRECISION * level.voxel) ** 2 * np.eye(dimension)
    covariances = steps @ peaks.covariances[good] @ steps.mT + least
    return Matches(level.to_physical(places[good], dimension), mapping(there), covariances)


def beats_chance(peaks: Peaks) -> Bools:
    """Which patches score higher than most do in a wrong place. Blank places show nothing."""
    chance = peaks.chance[peaks.chance > 0]
    passed: Bools = peaks.scores > (np.quantile(chance, 1 - _CHANCE) if len(chance) else 0)
    return passed
