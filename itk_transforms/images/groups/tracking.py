"""The linear map from a reference to a frame that is much like it, in a few milliseconds.

It is the inverse compositional method (Baker and Matthews, 2004), so all that depends on the
reference is computed once. Each cell of the frame has its own gain and offset, so that a change of
contrast causes no motion. It also has its own noise, so that a cell that has changed counts little.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.linalg import expm

from itk_transforms.images.constants import (
    FAINT,
    FINE,
    SIGNIFICANT,
    SMOOTHING,
    SURROUNDINGS,
    TRACKED_CELL,
)
from itk_transforms.images.dense.arrays import Array, interpolate
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.polish import generators_of
from itk_transforms.images.pyramid import Level, Pyramid
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import Model

_SAMPLES = 2**16  # So many voxels of a level are used, from the cells with most contrast.
_STEPS = 12  # The most Gauss-Newton steps on a level.
_ROUGH, _EXACT = 0.1, 0.01  # A step of fewer voxels ends a coarse level, or the finest.


class Track(NamedTuple):
    """A map between the pyramids, and the variance of each of its parameters.

    `correlations` are those of the cells that both images show, which are at least two.
    """

    matrix: Floats
    variances: Floats
    correlations: Array

    @property
    def mean_correlation(self) -> float:
        return float(np.abs(self.correlations).mean())

    @property
    def is_significant(self) -> bool:
        """Whether the cells' mean correlation differs from 0, by a t-test."""
        r = self.correlations
        return bool(abs(r.mean()) * len(r) ** 0.5 > SIGNIFICANT * r.std())


class Tracker:
    """A reference, prepared on levels from `FINE` voxels across down to its own."""

    def __init__(self, reference: Pyramid, model: Model) -> None:
        self.generators = generators_of(model, reference.finest.sample(2**10)[0])
        coarsest = max(reference.width / FINE[reference.dimension], reference.voxel)
        count = 1 + round(np.log(coarsest / reference.voxel) / np.log(3) + 0.2)
        self._spacings = np.geomspace(reference.voxel, coarsest, count)[::-1]
        levels = self._levels(reference)
        self._cells = [_ReferenceCells.of(level, self.generators) for level in levels]
        self._shape = [fft.next_fast_len(n + n // 4, real=True) for n in levels[0].known.shape]
        self._spectrum = self._high_passed_spectrum(levels[0]).conj()

    def track(self, frame: Pyramid, matrix: Floats | None = None) -> Track:
        """The frame's track, starting from this map or else from the best shift."""
        levels = self._levels(frame)
        matrix = self._shift(levels[0]) if matrix is None else matrix
        for cells, level, spacing in zip(self._cells, levels, self._spacings, strict=True):
            values = np.where(level.known > 0.5, level.values[0], np.float32("nan"))
            to_index = np.linalg.inv(level.grid.direction * level.grid.spacing)[::-1]
            to_index = np.c_[to_index, -to_index @ level.grid.origin]
            for _ in range(_STEPS):
                index = (to_index @ matrix).astype(np.float32) @ cells.points
                step, variances, correlations = cells.step(*interpolate(values, index))
                matrix = matrix @ expm(-np.tensordot(step, self.generators, 1))
                if np.linalg.norm(step) < spacing * (_EXACT if level is levels[-1] else _ROUGH):
                    break
        return Track(matrix, variances, correlations)

    def _levels(self, pyramid: Pyramid) -> list[Level]:
        """In grey, and smoothed against the noise and against the blur of interpolation."""
        levels = [pyramid.level(each) for each in self._spacings[:-1]] + [pyramid.finest]
        return [
            Level(n.grid, blur(n.known.shape, SMOOTHING)(n.values.mean(axis=0)[None]), n.known)
            for n in levels
        ]

    def _high_passed_spectrum(self, level: Level) -> np.ndarray:
        detail = level.values[0] - blur(level.known.shape, SURROUNDINGS)(level.values[0])
        return np.asarray(fft.rfftn(detail * level.known, self._shape))

    def _shift(self, level: Level) -> Floats:
        scores = np.abs(fft.irfftn(self._spectrum * self._high_passed_spectrum(level), self._shape))
        peak, shape = np.array(np.unravel_index(scores.argmax(), scores.shape)), scores.shape
        matrix = np.eye(len(shape) + 1)
        shift = (peak + np.floor_divide(shape, 2)) % shape - np.floor_divide(shape, 2)
        matrix[:-1, -1] = shift[::-1] * level.grid.spacing
        return matrix


@dataclass(frozen=True, eq=False)
class _ReferenceCells:
    """One level of the reference.

    Attributes:
        points: Homogeneous, (D + 1, cell * voxel).
        values: (cell, voxel), with a mean of 0 in each cell.
        slopes: Their derivatives, (cell, parameter, voxel), less what a gain and offset can mimic.
    """

    points: Array
    values: Array
    slopes: Array
    hessians: Array

    @classmethod
    def of(cls, level: Level, generators: Floats) -> _ReferenceCells:
        grid, image = level.grid, level.values[0]
        # Each cell lies off the voxels by its own amount, or whole shifts would be favoured.
        sides = np.clip(np.subtract(image.shape, 1), 1, TRACKED_CELL[grid.dimension])
        counts = (np.subtract(image.shape, 1) // sides).clip(1)
        corners = np.indices(counts).reshape(len(sides), -1) * sides[:, None]
        corners = corners + np.random.default_rng(0).random(corners.shape)
        offsets = np.indices(sides).reshape(len(sides), 1, -1)
        index = (corners[..., None] + offsets).astype(np.float32)
        samples, known = interpolate(np.where(level.known > 0.5, image, np.float32("nan")), index)
        contrast = np.where(known.min(axis=1) == 1, samples.std(axis=1), 0)
        index = index[:, np.sort(np.argsort(-contrast)[: _SAMPLES // sides.prod()])]

        layers = np.stack([image, *np.gradient(image, *grid.spacing[::-1])[::-1]], dtype=np.float32)
        values, *gradients = interpolate(layers, index)[0]
        points = grid.to_physical(index.reshape(len(sides), -1)[::-1].T).T
        points = np.vstack([points, np.ones(points.shape[1])]).astype(np.float32)
        moves = generators[:, :-1].astype(np.float32) @ points
        moves = moves.reshape(len(generators), *index.shape)
        slopes = np.einsum("pdcv,dcv->cpv", moves, np.array(gradients))
        values = values - values.mean(axis=1, keepdims=True)
        slopes -= slopes.mean(axis=2, keepdims=True)
        unit = values / (np.linalg.norm(values, axis=1, keepdims=True) + np.float32(1e-12))
        slopes -= (slopes @ unit[..., None]) * unit[:, None]
        return cls(points, values, slopes, slopes @ slopes.mT)

    def step(self, found: Array, known: Array) -> tuple[Floats, Floats, Array]:
        """Gauss-Newton's step for the frame's values, its variances, and the correlations."""
        found = found.reshape(self.values.shape)
        found = found - found.mean(axis=1, keepdims=True)
        own, other, shared = (
            np.einsum("cv,cv->c", a, b)
            for a, b in ((self.values, self.values), (found, found), (self.values, found))
        )
        rows = (known.reshape(found.shape).min(axis=1) == 1) & (own * other > 1e-12)
        if rows.sum() < 2:
            raise ValueError("it shares nothing with the other frames")
        own, other, shared = own[rows], other[rows], shared[rows]
        residuals = other - shared**2 / own
        noises = residuals + np.median(residuals) + np.float32(FAINT**4) * other.mean()
        gains = _shrunk(shared / own, noises / own / found.shape[1] ** 0.5)
        scores = (self.slopes @ found[..., None])[rows, :, 0] * (gains / noises)[:, None]
        hessian = np.tensordot(gains**2 / noises, self.hessians[rows], 1)
        inverse = np.linalg.pinv(hessian.astype(float))
        variances = ((scores @ inverse) ** 2).sum(axis=0)  # The sandwich estimate, over the cells.
        return inverse @ scores.sum(axis=0), variances, shared / np.sqrt(own * other)


def _shrunk(gains: Array, variances: Array) -> Array:
    """The cells' gains, shrunk to their mean by empirical Bayes, given their noise's variances."""
    mean = np.average(gains, weights=1 / variances)
    spread = np.maximum(np.average((gains - mean) ** 2 - variances, weights=1 / variances), 0)
    return np.asarray(mean + (gains - mean) * spread / (spread + variances))
