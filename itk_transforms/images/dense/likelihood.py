"""The data term: local normalised cross-correlation (LNCC), linearised at each node of a lattice.

Displacements are counted in voxels of the level, so that every level is the same problem.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from itk_transforms.images.constants import FAINT, SIGN_EVIDENCE, SMOOTHING, UNEXPLAINED
from itk_transforms.images.dense.arrays import (
    ROUNDING,
    Array,
    central_difference,
    interpolate,
    map_in_threads,
    second_difference,
)
from itk_transforms.images.dense.geometry import lattice_for
from itk_transforms.images.dense.separable import Separable, blur, prefilter, spline_on
from itk_transforms.images.dense.start import InitialWarp, ramp
from itk_transforms.images.metrics.canonical_correlation import canonical_pairs
from itk_transforms.images.metrics.gradient_fields import alignment, gradient_magnitude
from itk_transforms.images.pyramid import Level
from itk_transforms.voxels.grid import extended_dimension

_BEYOND = 1e-3  # The weight of a fixed voxel that the moving image does not reach.


@dataclass(frozen=True, eq=False)
class Observations:
    """The quadratic x'Hx / 2 - b'x in the step x of each node: H is `precision`, b is `force`.

    Attributes:
        squared_lncc: The square of the LNCC about each node.
        local_variance: That of the normalised images: near 1 where both show something, and 0
            where neither does.
    """

    precision: Array
    force: Array
    squared_lncc: Array
    local_variance: Array

    @property
    def mean_squared_lncc(self) -> float:
        """Over the whole image, weighted by the local variance."""
        return _weighted_mean(self.squared_lncc, self.local_variance)


class Comparison(NamedTuple):
    """The moving channels on the fixed voxels, normalised; and where both images are known."""

    warped: Array
    known: Array


class Octave:
    """Both images at one resolution, and a B-spline lattice over the fixed one.

    Attributes:
        voxel: The unit of displacements, as a length in the fixed space.
        size: The number of fixed voxels.
        steps: The distance between nodes along each axis of the arrays, in that unit.
        matrix: The affine that follows the displacements.
        start: The coefficients of the first warp to start from.
        inherited: Those of the coarser octave's result.
        to_voxels: From coefficients on the lattice to values at the fixed voxels.
    """

    def __init__(
        self, fixed: Level, moving: Level, start: InitialWarp, voxel: float, coarser: Warp | None
    ) -> None:
        box = start.box
        self.voxel, self.lattice = voxel, lattice_for(box, voxel)
        self.size = fixed.known.size
        self.steps = (self.lattice.spacing[::-1] / voxel).astype(np.float32)
        self._start, self.matrix = start, start.matrix
        self.start = start.coefficients(self.lattice) / np.float32(voxel)
        self._voxel_steps = fixed.grid.spacing[::-1] / voxel
        self.to_voxels = spline_on(self.lattice, fixed.grid)
        cells = (self.lattice.spacing / fixed.grid.spacing)[::-1].clip(max=fixed.known.shape)
        matrices = zip(self.to_voxels.matrices, cells, strict=True)
        self._to_nodes = Separable([matrix.T / cell for matrix, cell in matrices])

        to_index = np.linalg.inv(moving.grid.direction * moving.grid.spacing)[::-1]
        affine = to_index @ start.matrix[:-1]
        affine[:, -1] -= to_index @ moving.grid.origin
        self._index_at_rest = ramp(affine, self.lattice)
        self._index_per_voxel = (voxel * affine[:, :-1] @ box.direction[:, ::-1]).astype(np.float32)

        self.inherited = self.start + self.refined(coarser) if coarser else self.start
        self._known = (fixed.known > 0.5).astype(np.float32)
        self._moving = np.where(moving.known > 0.5, moving.values, np.float32("nan"))
        self._choose_channels(fixed, moving, coarser.octave if coarser else None)

    def _choose_channels(self, fixed: Level, moving: Level, coarser: Octave | None) -> None:
        """Colours are mixed into what both images share. Grey values may get a second channel."""
        values, (warped, known) = fixed.values, self.warped(self.inherited)
        is_grey = len(values) == len(warped) == 1
        if not is_grey:
            details = (self._normalised(each.copy(), known) * known for each in (values, warped))
            own, other = canonical_pairs(*(each.reshape(len(each), -1) for each in details))
            values = np.tensordot(own, values, 1)
            self._moving = np.tensordot(other, self._moving, 1)
        self._channels = len(values)
        # Both images' windows must cover the same voxels, but the overlap may yet grow.
        weights = known + _BEYOND * self._known
        self._fixed = self._each_normalised(values.copy(), weights)
        if coarser.is_multimodal if coarser else is_grey:
            own = self._normalised(gradient_magnitude(fixed), weights)
            other = np.where(np.isnan(self._moving), np.nan, gradient_magnitude(moving))
            self._fixed, self._moving = np.r_[self._fixed, own], np.r_[self._moving, other]
            if not (coarser or self._gradients_correlate_better()):
                self._fixed, self._moving = self._fixed[:1], self._moving[:1]

    @property
    def is_multimodal(self) -> bool:
        """Whether the gradients' magnitudes are compared too, as the coarsest octave decides."""
        return len(self._fixed) > self._channels

    def _gradients_correlate_better(self) -> bool:
        warped, known = self.compared(self.inherited)
        channels = zip(self._fixed, warped, strict=True)
        by_values, by_gradients = (self._mean_squared_lncc(*each, known) for each in channels)
        return by_gradients > by_values

    def starts(self) -> list[Array]:
        """The coefficients of each warp to start from."""
        others = self._start.alternatives(self.lattice)
        return [self.start, *(each / np.float32(self.voxel) for each in others)]

    def refined(self, change: Warp) -> Array:
        """A displacement on a coarser octave's lattice, on this one's."""
        values = spline_on(change.octave.lattice, self.lattice)(change.values)
        return prefilter(values.shape[1:])(values) * np.float32(change.octave.voxel / self.voxel)

    def compared(self, warp: Array) -> Comparison:
        warped, known = self.warped(warp)
        return Comparison(self._each_normalised(warped, known), known)

    def alignment(self, warp: Array) -> Array:
        """How far the images' edges are parallel about each node. No step is taken by this."""
        warped, known = self.warped(warp, slice(self._channels))
        channels = self._fixed[: self._channels], self._each_normalised(warped, known)
        return self._to_nodes(alignment(*channels, self._slope_scales(known)))

    def observe(self, comparison: Comparison) -> Observations:
        """Gauss-Newton's terms for a step in the fixed space, summed over the channels."""
        warped, known = comparison
        scales = self._slope_scales(known)
        first, *others = (
            self._observed(*channel, known, scales)
            for channel in zip(self._fixed, warped, strict=True)
        )
        for other in others:
            first.precision[:] += other.precision
            first.force[:] += other.force
        return first

    def chance(self, comparison: Comparison) -> float:
        """The mean squared LNCC with the images an eighth of their size apart."""
        warped, known = comparison
        apart = np.roll(warped[0], np.array(known.shape) // 8, tuple(range(known.ndim)))
        return self._mean_squared_lncc(self._fixed[0], apart, known)

    def _mean_squared_lncc(self, fixed: Array, warped: Array, known: Array) -> float:
        correlation, detail = self._correlation(fixed, warped, known)
        return _weighted_mean(correlation**2, detail)

    def _observed(
        self, fixed: Array, warped: Array, known: Array, scales: list[Array]
    ) -> Observations:
        """The terms of one channel, with the mean of both images' gradients.

        A region weighs by how well it correlates, and so does the image as a whole. So what only
        one image shows has little say, and images that share little are hardly bent.
        """
        correlation, detail = self._correlation(fixed, warped, known)
        sign = _expected_sign(correlation, detail)
        if sign.min() <= 0:
            warped = warped * np.sign(self.to_voxels(sign))
        local = (np.sign(sign) * correlation).clip(0, 1)
        shared = np.sqrt(local * _weighted_mean(local**2, detail) ** 0.5)
        weight = 2 * np.abs(sign) * shared**3 / (1 + UNEXPLAINED - shared**2)
        both = fixed + warped
        slopes = map_in_threads(
            lambda a: central_difference(both, a) * scales[a], range(both.ndim), both.size
        )
        terms = [*slopes, self._without_blur(fixed - warped, both * known, scales)]
        products = np.empty((len(terms), len(terms), *sign.shape), np.float32)

        def pool(pair: tuple[int, ...]) -> None:
            i, j = pair
            products[i, j] = products[j, i] = self._to_nodes(terms[i] * terms[j]) * weight

        pairs = list(itertools.combinations_with_replacement(range(len(terms)), 2))
        map_in_threads(pool, pairs[:-1], known.size)
        return Observations(products[:-1, :-1], products[-1, :-1], local**2, detail)

    def _without_blur(self, residual: Array, both: Array, scales: list[Array]) -> Array:
        """The residual, less the part that a difference in sharpness explains.

        Scans differ in resolution, and interpolation blurs too. A warp would squeeze the softer
        edges to sharpen them. To first order, a blur adds a multiple of the Laplacian, and the
        normalisation then changes the gain. Both multiples are fitted in a window about each node.
        """
        laplacian = np.zeros_like(both)
        for axis, scale in enumerate(scales):
            laplacian += second_difference(both, axis) * (scale > 0)
        pool = blur(self.start.shape[1:], SMOOTHING)

        def mean(factors: tuple[Array, Array]) -> Array:
            return pool(self._to_nodes(factors[0] * factors[1]))

        factors = [(laplacian, laplacian), (laplacian, both), (both, both)]
        factors += [(laplacian, residual), (both, residual)]
        ll, lb, bb, lr, br = map_in_threads(mean, factors, both.size)
        ll += np.float32(FAINT**2)
        bb += np.float32(FAINT**2)
        blur_and_gain: Array = np.array([bb * lr - lb * br, ll * br - lb * lr]) / (ll * bb - lb**2)
        for term, multiple in zip((laplacian, both), self.to_voxels(blur_and_gain), strict=True):
            multiple *= term
            residual -= multiple
        return residual

    def _slope_scales(self, known: Array) -> list[Array]:
        """For the central differences of a sum of two images; 0 at the edge of what is known."""
        return [
            known * (central_difference(known, axis) == 0) * np.float32(1 / (4 * step))
            for axis, step in enumerate(self._voxel_steps)
        ]

    def _correlation(self, fixed: Array, warped: Array, known: Array) -> tuple[Array, Array]:
        """That of the region about each node, and the normalised values' variance at the node."""
        covariance = self._to_nodes(fixed * warped * known)
        variance = self._to_nodes((fixed * fixed + warped * warped) * known) / np.float32(2)
        pool = blur(variance.shape, SMOOTHING)
        return pool(covariance) / (pool(variance) + FAINT**2), variance

    def warped(self, warp: Array, channels: slice = slice(None)) -> tuple[Array, Array]:
        """The moving channels on the fixed voxels, and where both images are known."""
        index = self.to_voxels(self._index_at_rest + np.tensordot(self._index_per_voxel, warp, 1))
        warped, known = interpolate(self._moving[channels], index)
        return warped, known * self._known

    def _each_normalised(self, channels: Array, known: Array) -> Array:
        for row in range(len(channels)):
            self._normalised(channels[row : row + 1], known)
        return channels

    def _normalised(self, channels: Array, known: Array) -> Array:
        """Less their local means, over their joint local deviation. It overwrites the channels."""
        count: Array = np.maximum(self._windows(known), np.float32(1e-6))
        channels -= self.to_voxels(self._windows(channels * known) / count)
        variance = self._windows(np.einsum("c...,c...->...", channels, channels) * known) / count
        contrast = np.vdot(np.sqrt(variance), count) / count.sum()
        channels *= self.to_voxels(1 / np.sqrt(variance + (FAINT * contrast + ROUNDING) ** 2))
        return channels

    def _windows(self, values: Array) -> Array:
        """The means in a window about each node. In 2D it is wider, to hold as many values."""
        means, shape = self._to_nodes(values), self.lattice.size[::-1]
        return means if extended_dimension(self.lattice) == 3 else blur(shape, SMOOTHING)(means)


@dataclass(frozen=True, eq=False)
class Warp:
    """Displacements on an octave's lattice, [component, z, y, x], in its voxels."""

    octave: Octave
    values: Array


def _expected_sign(correlation: Array, detail: Array) -> Array:
    """The posterior mean of the sign of the contrast, which may differ from place to place.

    Its prior is the share of the strong correlations that have each sign. So images of one kind are
    never matched bright to dark, and T1 and T2 are wherever they need to be.
    """
    strength = np.square(np.square(correlation)) * detail
    same, opposite = (strength.sum(where=s * correlation > 0) + 1e-6 for s in (1, -1))
    sign: Array = np.tanh((float(np.log(same / opposite)) + SIGN_EVIDENCE * correlation) / 2)
    return sign


def _weighted_mean(values: Array, detail: Array) -> float:
    return float(np.vdot(values, detail) / (detail.sum() + FAINT**2))
