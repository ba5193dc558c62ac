"""What the images say about the warp: local correlation, linearised at each node of a lattice.

Displacements are counted in voxels of the level, so that every level is the same problem.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from itk_transforms.images.dense.arrays import Array, central_difference, each, interpolate
from itk_transforms.images.dense.pyramid import Picture, lattice_for
from itk_transforms.images.dense.separable import Separable, blur, prefilter, spline_on
from itk_transforms.images.dense.start import Start, ramp
from itk_transforms.voxels.grid import Grid, wide

_FAINT = 0.17  # Of the mean local contrast. Much fainter detail is not amplified.
_WIDER_IN_2D = 1.0  # Nodes of blur, so that a window holds about as many values as in 3D.
_ROUNDING = 1e-5  # Of an image's magnitude. Any fainter detail is rounding error.
_EMPTY = 0.01  # A window whose normalised values have less variance shows nothing.
_BEYOND = 1e-3  # The weight of a fixed voxel that the moving image does not reach.
_REGION = 1.0  # Nodes: the blur that pools windows, until chance correlations are small.
_INVERTED = -1  # Log odds. Chance, or noise within a plain outline, gives about 0.
_SIGN_EVIDENCE = 8  # The log odds for a sign, per unit of a region's correlation.


@dataclass(frozen=True, eq=False)
class Observations:
    """The quadratic x'Hx / 2 - b'x in the step x of each node: H is `precision`, b is `force`."""

    precision: Array
    force: Array


@dataclass(frozen=True, eq=False)
class Agreement:
    """How alike two images are about each node of a lattice.

    `local` is the squared correlation, and `detail` is near 1 where both images show something
    and 0 where neither does.
    """

    lattice: Grid
    local: Array
    detail: Array

    @property
    def overall(self) -> float:
        """The mean of `local` where there is detail."""
        return float(np.vdot(self.local, self.detail) / (self.detail.sum() + _EMPTY))


@dataclass(frozen=True, eq=False)
class Comparison:
    """The warped image, normalised; where both are known; and local moments at the nodes."""

    warped: Array
    known: Array
    covariance: Array
    variance: Array

    def regional_correlation(self) -> Array:
        pool = blur(self.variance.shape, _REGION)
        return pool(self.covariance) / (pool(self.variance) + _EMPTY)

    def expected_sign(self) -> Array:
        """The posterior mean of the sign of the contrast, which may differ from place to place.

        Its prior is the share of the strong correlations that have each sign. So images of one
        kind are never matched bright to dark, and T1 and T2 are wherever they need to be.
        """
        correlation = self.regional_correlation()
        sign: Array = np.tanh((self.log_odds(correlation) + _SIGN_EVIDENCE * correlation) / 2)
        return sign

    def log_odds(self, correlation: Array) -> float:
        """Of a strong correlation being positive."""
        strength = np.square(np.square(correlation)) * self.variance
        same, opposite = (strength.sum(where=s * correlation > 0) + 1e-6 for s in (1, -1))
        return float(np.log(same / opposite))


class Level:
    """Both images at one resolution, and a B-spline lattice over the fixed one.

    Attributes:
        voxel: The unit of displacements, as a length in the fixed space.
        steps: The distance between nodes along each axis of the arrays, in that unit.
        start: The coefficients of the warp to start from.
    """

    def __init__(self, fixed: Picture, moving: Picture, start: Start, voxel: float) -> None:
        box = start.box
        self.voxel, self.lattice = voxel, lattice_for(box, voxel)
        self.steps = (self.lattice.spacing[::-1] / voxel).astype(np.float32)
        self.start = start.coefficients(self.lattice) / np.float32(voxel)
        self._moving, self._voxel_steps = moving.voxels, fixed.grid.spacing[::-1] / voxel
        self._to_voxels = spline_on(self.lattice, fixed.grid)
        cells = (self.lattice.spacing / fixed.grid.spacing)[::-1].clip(max=fixed.voxels.shape)
        matrices = zip(self._to_voxels.matrices, cells, strict=True)
        self._to_nodes = Separable([matrix.T / cell for matrix, cell in matrices])

        to_index = np.linalg.inv(moving.grid.direction * moving.grid.spacing)[::-1]
        affine = to_index @ start.matrix[:-1]
        affine[:, -1] -= to_index @ moving.grid.origin
        self._index_at_rest = ramp(affine, self.lattice)
        self._index_per_voxel = (voxel * affine[:, :-1] @ box.direction[:, ::-1]).astype(np.float32)

        missing = np.isnan(fixed.voxels)
        self._known = (~missing).astype(np.float32) if missing.any() else None
        # Both images' windows must cover the same voxels, but the overlap may yet grow.
        weights = self._warped(self.start)[1] + _BEYOND * (~missing).astype(np.float32)
        self._fixed = self._normalised(np.where(missing, 0, fixed.voxels), weights)

    def refined(self, coarser: Level, change: Array) -> Array:
        """A displacement on a coarser level's lattice, on this one's."""
        values = spline_on(coarser.lattice, self.lattice)(change)
        return prefilter(values.shape[1:])(values) * np.float32(coarser.voxel / self.voxel)

    def agreement(self, warp: Array) -> Agreement:
        return self._agreement(self._compare(warp))

    def agreement_and_chance(self, warp: Array) -> tuple[Agreement, Agreement]:
        """Also the agreement that is left with the warped image moved by an eighth of its size."""
        aligned = self._compare(warp)
        shape = aligned.warped.shape
        moved = np.roll(aligned.warped, np.array(shape) // 8, tuple(range(len(shape))))
        return self._agreement(aligned), self._agreement(self._moments(moved, aligned.known))

    def is_inverted(self) -> bool:
        """Whether, at the start, what is bright in one image is mostly dark in the other."""
        comparison = self._compare(self.start)
        return comparison.log_odds(comparison.regional_correlation()) < _INVERTED

    def observe(self, warp: Array) -> Observations:
        """Gauss-Newton's terms for a step in the fixed space, with the mean of both gradients."""
        comparison = self._compare(warp)
        known, sign = comparison.known, comparison.expected_sign()
        correlation = comparison.covariance / (comparison.variance + _EMPTY / 100)
        weight = np.abs(sign) / (2 - np.sign(sign) * correlation)  # Student's t, of the residual.
        flips = np.float32(1) if sign.min() > 0 else np.sign(self._to_voxels(sign))
        residual = self._fixed - flips * comparison.warped
        axes = range(known.ndim)

        def gradient(axis: int) -> Array:
            both = central_difference(comparison.warped, axis)
            both *= flips
            both += central_difference(self._fixed, axis)
            both *= known
            both *= central_difference(known, axis) == 0  # Not across the edge of what is known.
            both *= np.float32(1 / (4 * self._voxel_steps[axis]))
            return both

        terms = [*each(gradient, axes, known.size), residual]
        products = np.empty((len(terms), len(terms), *sign.shape), np.float32)

        def pool(pair: tuple[int, ...]) -> None:
            i, j = pair
            products[i, j] = products[j, i] = self._to_nodes(terms[i] * terms[j]) * weight

        pairs = list(itertools.combinations_with_replacement(range(len(terms)), 2))
        each(pool, pairs[:-1], known.size)
        return Observations(products[:-1, :-1], products[-1, :-1])

    def _compare(self, warp: Array) -> Comparison:
        warped, known = self._warped(warp)
        return self._moments(self._normalised(warped, known), known)

    def _agreement(self, comparison: Comparison) -> Agreement:
        return Agreement(self.lattice, comparison.regional_correlation() ** 2, comparison.variance)

    def _warped(self, warp: Array) -> tuple[Array, Array]:
        index = self._index_at_rest + np.tensordot(self._index_per_voxel, warp, 1)
        warped, known = interpolate(self._moving, self._to_voxels(index))
        return warped, known if self._known is None else known * self._known

    def _normalised(self, voxels: Array, known: Array) -> Array:
        """Less the local mean, over the local standard deviation. It overwrites the voxels."""
        count: Array = np.maximum(self._windows(known), np.float32(1e-6))
        voxels -= self._to_voxels(self._windows(voxels * known) / count)
        variance = self._windows(voxels * voxels * known) / count
        contrast = np.vdot(np.sqrt(variance), count) / count.sum()
        voxels *= self._to_voxels(1 / np.sqrt(variance + (_FAINT * contrast + _ROUNDING) ** 2))
        return voxels

    def _windows(self, values: Array) -> Array:
        """The means in a window about each node."""
        means = self._to_nodes(values)
        return means if wide(self.lattice).sum() == 3 else blur(means.shape, _WIDER_IN_2D)(means)

    def _moments(self, warped: Array, known: Array) -> Comparison:
        covariance = self._to_nodes(self._fixed * warped * known)
        both = self._to_nodes((self._fixed * self._fixed + warped * warped) * known)
        return Comparison(warped, known, covariance, both / np.float32(2))
