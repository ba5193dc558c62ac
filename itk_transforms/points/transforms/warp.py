"""The function that a fit produces: an affine map plus a sum of Gaussians."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Bools, Floats, rms_radius
from itk_transforms.points.linear import apply_matrix
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Sampled, Transform
from itk_transforms.points.transforms.gaussians import Gaussians
from itk_transforms.points.transforms.lattice import Axis, Equation, Lattice
from itk_transforms.points.transforms.roots import differences, invert
from itk_transforms.points.transforms.terms import Terms

_MOST_STRIDE = 128  # Voxels between two nodes.
_MOST_NODES = 2**22
_NODES_PER_POINT = 16  # A Gaussian costs as much at one scattered point as at so many nodes.
_EXACT_UP_TO = 2**25  # So many Gaussians are summed directly, in about a tenth of a second.
_FOURTH_DIFFERENCES = 90  # A cubic B-spline is off by about the fourth difference over this.
_GENTLE = 0.03  # The height, in its own widths, below which a scale hardly changes a slope.
_ROUGH = 0.005  # A tolerance of this share of the narrowest width keeps slopes to about 1%.
_PRECISION = 2e-5  # The default tolerance of a large job, as a share of the landmarks' RMS radius.


@dataclass(frozen=True, eq=False)
class Warp(Transform):
    """p -> matrix p + gaussians(p), with a homogeneous matrix."""

    matrix: Floats
    gaussians: Gaussians

    @property
    def dimension(self) -> int:
        return len(self.matrix) - 1

    def map(self, points: Floats, tolerance: float | None = None) -> Floats:
        return self._evaluator(points, tolerance)(points)

    def derivative(self, points: Floats) -> Floats:
        if len(points) * self.gaussians.weights[..., 0].size <= 4 * _EXACT_UP_TO:
            return _Evaluator(self).derivative(points)
        return self._evaluator(points, None, self.dimension + 1, margin=0.01).derivative(points)

    def derivative_for(self, count: int) -> Callable[[Floats], Floats]:
        """A quick `derivative`, good to a few percent, for so many points among the centres."""
        whole = self.gaussians
        if count * whole.weights[..., 0].size <= _EXACT_UP_TO:
            return self.derivative
        steep = (whole.peaks[0] > _GENTLE * self.stretch * whole.widths).any(axis=1)
        steep[-1] = True
        part = Warp(self.matrix, whole.scales(steep))
        narrowest = part.gaussians.widths.min()
        calls = (self.dimension + 1) * count // len(whole.centres) + 1
        function = part._evaluator(
            whole.centres, _ROUGH * narrowest * self.stretch, calls, margin=0.1
        )
        return function.derivative

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        centres, images, slope = self._probes
        if start is None:
            start = centres.mean(axis=0) + (targets - images.mean(axis=0)) @ np.linalg.pinv(slope).T
        function = self._evaluator(start, tolerance, calls=8, margin=0.05)
        goal = tolerance / 2 if tolerance else 1e-8 * self._size
        points, reached = function.newton(targets, start, goal)
        if len(left := np.flatnonzero(~reached)):
            size = rms_radius(centres) or self._size
            points[left], reached[left] = invert(
                function, targets[left], points[left], slope, goal, size
            )
        return points, reached

    def step(self, tolerance: float) -> float:
        return float(self.steps(tolerance).min(initial=np.inf))

    def lattice(self, frame: Floats, axes: Sequence[Axis], tolerance: float) -> Sampled | None:
        if (terms := self.terms(frame, tolerance)) is None:
            return None
        widest = [_MOST_STRIDE * axis.step for axis in axes]
        steps = np.minimum(terms.steps.min(axis=0, initial=np.inf), widest)
        bends = replace(terms, affine=0 * terms.affine)
        return bends.lattice(*Lattice.layout(axes, steps)), terms.affine

    def steps(self, tolerance: float) -> Floats:
        """The B-spline step, (R, D), that keeps each scale within tolerance.

        It is infinite for a scale that is too faint to matter.
        """
        height, _, fourth = self.gaussians.peaks
        with np.errstate(divide="ignore"):
            steps = np.minimum(
                (_FOURTH_DIFFERENCES * tolerance / fourth) ** 0.25, self.gaussians.widths
            )
        return np.where(height > tolerance / 2, steps, np.inf)

    def terms(self, frame: Floats, tolerance: float, coarsest: float = 0) -> Terms | None:
        """The warp at `frame @ u`, ready for a grid of u, or None if it does not factorise there.

        Scales that need a step below `coarsest` are left out.
        """
        steps = self.steps(tolerance)
        kept = np.isfinite(steps[:, 0]) & (steps.min(axis=1) >= coarsest)
        gaussians = replace(self.gaussians, tolerance=tolerance).scales(kept).in_frame(frame)
        if gaussians is None:
            return None
        fineness = (steps / self.gaussians.widths)[kept].min(axis=1, keepdims=True)
        affine = Affine(self.matrix).in_frame(frame)
        return Terms(affine, gaussians, fineness * gaussians.widths)

    @cached_property
    def in_3d(self) -> Warp:
        old = self.gaussians
        widths = np.c_[old.widths, 1e8 * old.widths.max(axis=1)]
        weights = np.pad(old.weights, [(0, 0), (0, 0), (0, 1)])
        centres = np.pad(old.centres, [(0, 0), (0, 1)])
        return Warp(Affine(self.matrix).in_3d.matrix, Gaussians(centres, widths, weights))

    @cached_property
    def stretch(self) -> float:
        return float(np.linalg.norm(self._probes[2], 2)) or 1.0

    @cached_property
    def _probes(self) -> tuple[Floats, Floats, Floats]:
        """A few of the centres, where they go, and the mean Jacobian there."""
        centres = self.gaussians.centres[:: len(self.gaussians.centres) // 32 + 1]
        return centres, self.exactly(centres), self.derivative(centres).mean(axis=0)

    @property
    def _size(self) -> float:
        """The landmarks' RMS radius, in the space that the warp maps to."""
        images = self._probes[1]
        return max(rms_radius(images), 1e-5 * np.abs(images).max()) or 1.0

    def exactly(self, points: Floats) -> Floats:
        return apply_matrix(self.matrix, points) + self.gaussians(points)

    def _evaluator(
        self, points: Floats, tolerance: float | None, calls: int = 1, margin: float = 0
    ) -> _Evaluator:
        """The quickest way to evaluate the warp, `calls` times, around these points.

        In a large job the wide scales come from a lattice, and only the narrow ones are summed
        directly. The lattice reaches beyond the points by `margin`, a share of their extent.
        """
        work = calls * len(points) * self.gaussians.weights[..., 0].size
        if work <= (_EXACT_UP_TO if tolerance is None else _EXACT_UP_TO / 8):
            return _Evaluator(self)
        tolerance = tolerance or _PRECISION * self._size
        low, high = points.min(axis=0), points.max(axis=0)
        extent, axis_steps = (high - low).max(), self.steps(tolerance)
        low, high, steps = low - margin * extent, high + margin * extent, axis_steps.min(axis=1)
        most_nodes = min(_MOST_NODES, work / 64, _NODES_PER_POINT * calls * len(points))
        for step in np.sort(steps[np.isfinite(steps)]):  # Take the finest lattice that repays.
            along = axis_steps[steps >= step].min(axis=0).clip(max=max(step, extent))
            if np.prod((high - low) / along + 4) <= most_nodes:
                break
        else:
            return _Evaluator(self)
        terms = self.terms(np.eye(len(low)), tolerance, coarsest=step)
        assert terms is not None
        axes = [Axis(a, b - a, 2).nodes(h) for a, b, h in zip(low, high, along, strict=True)]
        lattice = terms.lattice(axes, [True] * len(axes))
        narrow = replace(self.gaussians, tolerance=tolerance).scales(steps < step)
        return _Evaluator(self, (lattice, narrow, np.array([low, high])))


@dataclass(frozen=True, eq=False)
class _Evaluator:
    """A warp, and perhaps a lattice and narrow Gaussians that add up to it between two corners."""

    warp: Warp
    quick: tuple[Lattice, Gaussians, Floats] | None = None

    def __call__(self, points: Floats) -> Floats:
        if not self.quick:
            return self.warp.exactly(points)
        lattice, narrow, corners = self.quick
        values, outside = lattice.at(points) + narrow(points), ~_between(points, corners)
        values[outside] = self.warp.exactly(points[outside])
        return values

    def derivative(self, points: Floats) -> Floats:
        if not self.quick:
            return self.warp.matrix[:-1, :-1] + self.warp.gaussians.gradient(points)
        lattice, narrow, corners = self.quick
        step, outside = 1e-4 * self.warp.gaussians.widths.min(), ~_between(points, corners)
        slopes = differences(lattice.at, points, step) + narrow.gradient(points)
        slopes[outside] = _Evaluator(self.warp).derivative(points[outside])
        return slopes

    def newton(self, targets: Floats, start: Floats, goal: float) -> tuple[Floats, Bools]:
        """A head start on `solve` from the lattice alone, and the points that need no more."""
        if not self.quick:
            return start.copy(), np.zeros(len(start), bool)
        lattice, narrow, corners = self.quick
        identity = np.eye(len(self.warp.matrix))
        equation = Equation(0 * identity, identity, frame=identity[1:, 1:])
        points, reached = lattice.newton(equation, targets, start, goal)
        inside = _between(points, corners)
        points[~inside] = start[~inside]
        if len(narrow.widths):  # The lattice is not all of the warp, so no point is solved yet.
            return points, np.zeros(len(start), bool)
        return points, inside & reached


def _between(points: Floats, corners: Floats) -> Bools:
    inside: Bools = ((points >= corners[0]) & (points <= corners[1])).all(axis=1)
    return inside
