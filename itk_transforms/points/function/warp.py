"""The function that a fit produces: an affine map plus a sum of Gaussians."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from itk_transforms.points.arrays import Bools, Floats, radius
from itk_transforms.points.function.gaussians import Gaussians
from itk_transforms.points.function.lattice import Axis, Lattice, Terms
from itk_transforms.points.function.roots import find_roots
from itk_transforms.points.linear import transform

_MOST_NODES = 2**22
_EXACT_UP_TO = 2**25  # Gaussians evaluated one by one: about a tenth of a second.
_PRECISION = 2e-5  # Of larger jobs, as a share of the landmarks' RMS radius.


@dataclass(frozen=True, eq=False)
class Warp:
    """p -> matrix p + gaussians(p), with a homogeneous matrix."""

    matrix: Floats
    gaussians: Gaussians

    def __call__(self, points: Floats, tolerance: float | None = None) -> Floats:
        return self._near(points, tolerance)(points)

    def jacobian(self, points: Floats) -> Floats:
        return self.matrix[:-1, :-1] + self.gaussians.gradient(points)

    def inverse(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        """The points that map nearest to the targets, and whether each one reaches its target."""
        centres, images, slope = self._outline
        if start is None:
            start = centres.mean(axis=0) + (targets - images.mean(axis=0)) @ np.linalg.pinv(slope).T
        function = self._near(start, tolerance, calls=8, margin=0.05)
        goal = tolerance / 2 if tolerance else 1e-8 * self._size
        points, missed = find_roots(function, targets, start, slope, goal)
        rng = np.random.default_rng(0)
        for spread in 0.05, 0.1, 0.2, 0.4:  # A fold stalls the search: start again beside it.
            if not len(rows := np.flatnonzero(missed > goal)):
                break
            jump = rng.normal(0, spread * radius(centres), targets.shape[1])
            again, left = find_roots(function, targets[rows], points[rows] + jump, slope, goal)
            better = left < missed[rows]
            points[rows[better]], missed[rows[better]] = again[better], left[better]
        return points, missed <= (10 if tolerance else 100) * goal

    def steps(self, tolerance: float) -> Floats:
        """The B-spline step, (R, D), that keeps each rung within tolerance. It is infinite for a
        rung too faint to matter.
        """
        height, _, fourth = self.gaussians.peaks
        with np.errstate(divide="ignore"):
            steps = np.minimum((90 * tolerance / fourth) ** 0.25, self.gaussians.widths)
        return np.where(height > tolerance / 8, steps, np.inf)

    def terms(self, frame: Floats, tolerance: float, coarsest: float = 0) -> Terms | None:
        """The warp at `frame @ u`, ready for a grid of u, or None if it does not factorise there.

        Rungs that need a step below `coarsest` are left out.
        """
        steps = self.steps(tolerance)
        kept = np.isfinite(steps[:, 0]) & (steps.min(axis=1) >= coarsest)
        gaussians = self.gaussians.rungs(kept).in_frame(frame)
        if gaussians is None:
            return None
        fineness = (steps / self.gaussians.widths)[kept].min(axis=1, keepdims=True)
        affine = np.c_[self.matrix[:-1, :-1] @ frame, self.matrix[:-1, -1]]
        return Terms(affine, gaussians, fineness * gaussians.widths, tolerance)

    def inverse_step(self, tolerance: float) -> float:
        """The B-spline step that keeps the inverse within tolerance, from its fourth differences
        at the landmarks that bend it most.
        """
        step = self.stretch * self.steps(tolerance * self.stretch).min(initial=np.inf)
        if np.isinf(step):
            return np.inf
        heaviest = np.argsort(-np.abs(self.gaussians.weights[0]).sum(axis=1))[:48]
        probes = self(self.gaussians.centres[heaviest])
        stencil = step * np.arange(-3, 4)[:, None, None, None] * np.eye(probes.shape[1])[:, None]
        points = probes + stencil
        found = self.inverse(points.reshape(-1, probes.shape[1]))[0].reshape(points.shape)
        error = np.linalg.norm(np.diff(found, 4, axis=0), axis=-1).max(axis=0).sum(axis=0).max()
        return float(step * np.clip((180 * tolerance / (error + 1e-300)) ** 0.25, 0.25, 1))

    @cached_property
    def in_3d(self) -> Warp:
        """A 2D warp as the 3D one that does the same in every plane of constant z."""
        old = self.gaussians
        matrix = np.eye(4)
        matrix[np.ix_([0, 1, 3], [0, 1, 3])] = self.matrix
        widths = np.c_[old.widths, 1e8 * old.widths.max(axis=1)]
        weights = np.pad(old.weights, [(0, 0), (0, 0), (0, 1)])
        return Warp(matrix, Gaussians(np.pad(old.centres, [(0, 0), (0, 1)]), widths, weights))

    @property
    def stretch(self) -> float:
        """The typical length that a unit of length is mapped to."""
        return float(np.linalg.norm(self._outline[2], 2)) or 1.0

    @cached_property
    def _outline(self) -> tuple[Floats, Floats, Floats]:
        """A few of the centres, where they go, and the mean Jacobian there."""
        centres = self.gaussians.centres[:: len(self.gaussians.centres) // 32 + 1]
        return centres, self._exactly(centres), self.jacobian(centres).mean(axis=0)

    @property
    def _size(self) -> float:
        """The landmarks' RMS radius, in the space that the warp maps to."""
        images = self._outline[1]
        return max(radius(images), 1e-5 * np.abs(images).max()) or 1.0

    def _exactly(self, points: Floats) -> Floats:
        return transform(self.matrix, points) + self.gaussians(points)

    def _near(
        self, points: Floats, tolerance: float | None, calls: int = 1, margin: float = 0
    ) -> Callable[[Floats], Floats]:
        """The quickest way to evaluate the warp around these points: for a large job, the wide
        rungs come from a lattice, and only the narrow, local ones are summed one by one.
        """
        work = calls * len(points) * self.gaussians.weights[..., 0].size
        if work <= (_EXACT_UP_TO if tolerance is None else _EXACT_UP_TO / 8):
            return self._exactly
        tolerance = tolerance or _PRECISION * self._size
        steps = self.steps(tolerance).min(axis=1)
        low, high = points.min(axis=0), points.max(axis=0)
        low, high = low - margin * (high - low), high + margin * (high - low)
        affordable = [
            step
            for step in steps[np.isfinite(steps)]
            if np.prod((high - low) / step + 4) <= min(_MOST_NODES, work / 64)
        ]
        if not affordable:
            return self._exactly
        step = min(affordable)
        terms = self.terms(np.eye(len(low)), tolerance, coarsest=step)
        assert terms is not None
        axes = [Axis(a, b - a, 2).nodes(step) for a, b in zip(low, high, strict=True)]
        lattice = Lattice.of_gaussians(terms, axes)
        narrow = self.gaussians.rungs(steps < step)

        def evaluate(points: Floats) -> Floats:
            values = lattice.at(points) + narrow(points)
            outside = ((points < low) | (points > high)).any(axis=1)
            values[outside] = self._exactly(points[outside])
            return values

        return evaluate
