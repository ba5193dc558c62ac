"""What matches and clicks ask of a displacement that is a weighted sum of functions.

Lengths are RMS radii, and each weight has the prior standard deviation `strain`.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import chdtri

from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.calibration import MATCH_TAIL
from itk_transforms.points.threads import in_parallel
from itk_transforms.surfaces.matching import Matches
from itk_transforms.surfaces.surface import Samples, dot

STRAIN = 0.1  # The prior's standard deviation at each scale: specimens differ by about a tenth.
_INDEPENDENT = 500  # All matches count as so many independent ones, since neighbours err alike.
_BLOCK = 2048  # Matches that one core takes at a time.
LEAST_NOISE = 1e-3  # RMS radii: the basis follows no surface more closely.


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The normal equations of the functions' weights: those for x, then for y, then for z."""

    precision: Floats
    right_side: Floats

    def __add__(self, other: NormalEquations) -> NormalEquations:
        return NormalEquations(self.precision + other.precision, self.right_side + other.right_side)

    def mean(self, strain: float | Floats) -> Floats:
        """The posterior mean, (functions, 3)."""
        return np.asarray(cho_solve(self._factor(strain), self.right_side).reshape(3, -1).T)

    def covariance(self, strain: float | Floats) -> Floats:
        """The posterior covariance, (3, functions, 3, functions)."""
        size = len(self.right_side)
        return np.asarray(cho_solve(self._factor(strain), np.eye(size)).reshape((3, size // 3) * 2))

    def _factor(self, strain: float | Floats) -> object:
        prior = np.diag(np.resize(1 / strain**2, len(self.right_side)))
        return cho_factor(self.precision + prior, check_finite=False)


def point_to_plane(
    matches: Matches, fixed: Samples, warped: Samples, values: Floats
) -> tuple[NormalEquations, float]:
    """The point-to-plane equations of the matches, with Student-t weights; and their variance.

    `values` holds each basis function at each fixed sample.
    """
    rows, normals, overlap = matches.rows, matches.normals, matches.overlap
    squares = dot(matches.partners - warped.points[rows], normals) ** 2
    median = np.quantile(squares, 0.5, weights=overlap, method="inverted_cdf")
    noise = max(float(median) / chdtri(1, 0.5), LEAST_NOISE**2)
    precisions = (MATCH_TAIL + 1) / (MATCH_TAIL * noise + squares)
    roots = np.sqrt(precisions * overlap * _INDEPENDENT / overlap.sum())
    heights = roots * dot(matches.partners - fixed.points[rows], normals)

    def of_block(block: Ints) -> NormalEquations:
        slopes = (roots[block, None] * normals[block])[:, :, None] * values[rows[block], None]
        slopes = slopes.reshape(len(block), -1)
        return NormalEquations(slopes.T @ slopes, heights[block] @ slopes)

    blocks = np.array_split(np.arange(len(rows)), len(rows) // _BLOCK + 1)
    return reduce(operator.add, in_parallel(of_block, blocks)), noise


def click_precisions(clicks: Pairs, misses: Floats, noise: float) -> Floats:
    """The clicks' Student-t weights. A click that the surfaces contradict gets a small one."""
    squares = dot(misses, misses)
    typical = np.median(squares) / chdtri(3, 0.5)
    if clicks.variances is not None:
        typical = np.maximum(typical, clicks.variances.mean(axis=1))
    variances = noise + typical
    doubted = (MATCH_TAIL + 3) / (MATCH_TAIL * variances + squares)
    return np.asarray(np.where(clicks.trusted, 1 / variances, doubted))


def point_to_point(values: Floats, clicks: Pairs, precisions: Floats) -> NormalEquations:
    """The point-to-point equations of the clicks, at which the functions have these `values`."""
    weighted = values.T * precisions
    right_side = weighted @ (clicks.moving - clicks.fixed)
    return NormalEquations(np.kron(np.eye(3), weighted @ values), right_side.T.ravel())
