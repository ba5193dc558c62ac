"""B-splines with vector values: on grids, at scattered points, and solved for given values.

Nodes lie at whole multiples of their step, so a part of a grid gets the values of the whole. For
B-splines and their prefilters, see Unser (1999).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import ndimage

from itk_transforms.points import compiled
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.bands import Band, banded, correlation
from itk_transforms.points.transforms.bands import along_axes as along_axes

if TYPE_CHECKING:
    from itk_transforms.points.compiled.splines import Packed

POINT_COST = 16  # Without the compiler, a scattered point takes as long as so many voxel values.
_SOLVES = 8  # Solving for a point takes as long as evaluating so many.
_CHUNK = 2**14  # Points for one thread at a time.
_POLYNOMIALS = {  # The weight of each node (column) in each power of the position (row).
    1: np.array([[1.0, 0], [-1, 1]]),
    3: np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6,
}
_PREFILTER = np.array([1, -10, 54, -10, 1]) / 36  # Undoes a cubic B-spline's blur, to sixth order.


@dataclass(frozen=True)
class Axis:
    """Evenly spaced coordinates."""

    start: float
    step: float
    count: int

    @property
    def coordinates(self) -> Floats:
        return self.start + self.step * np.arange(self.count, dtype=np.float64)

    def part(self, first: int, count: int) -> Axis:
        return Axis(self.start + first * self.step, self.step, count)

    def nodes(self, step: float) -> Axis:
        """The nodes of a cubic B-spline of this step that covers the axis."""
        end = self.start + self.step * (self.count - 1)
        first, last = int(self.start // step) - 1, int(end // step) + 2
        return Axis(first * step, step, last - first + 1)

    def coarsened(self, step: float) -> Axis:
        """The `nodes` of this step, or the axis itself if they would be nearly as many."""
        return self.nodes(step) if step > 1.5 * self.step else self


class Equation(NamedTuple):
    """left p + lattice(p) = right target, with homogeneous matrices and a `frame` as in `at`."""

    left: Floats
    right: Floats
    frame: Floats


@dataclass(frozen=True, eq=False)
class Lattice:
    """A cubic or linear B-spline with vector values, which continue beyond its edges.

    Along an axis that is not `smooth`, the coefficients are plain samples at the voxels.
    """

    axes: tuple[Axis, ...]
    smooth: tuple[bool, ...]
    coefficients: Floats
    degree: int = 3

    @staticmethod
    def layout(axes: Sequence[Axis], steps: Iterable[float]) -> tuple[list[Axis], list[bool]]:
        """The nodes at these steps that cover a grid, and whether each axis is `smooth`."""
        nodes = [axis.coarsened(step) for axis, step in zip(axes, steps, strict=True)]
        return nodes, [new is not old for new, old in zip(nodes, axes, strict=True)]

    @classmethod
    def through(cls, values: Floats, axes: Sequence[Axis], smooth: Sequence[bool]) -> Lattice:
        """The spline on these nodes through the values on their `sample_axes`."""
        sizes = zip(values.shape, smooth, strict=False)
        filters = [correlation(_PREFILTER, n) if filtered else None for n, filtered in sizes]
        return cls(tuple(axes), tuple(smooth), along_axes(filters, values))

    def around(self, axes: Sequence[Axis]) -> Lattice | None:
        """The part of a smooth lattice that a grid needs, or None if the grid reaches beyond it."""
        window = [_needed(*each, self.degree) for each in zip(self.axes, axes, strict=True)]
        if None in window:
            return None
        kept = (a.part(w.start, w.stop - w.start) for a, w in zip(self.axes, window, strict=True))
        return replace(self, axes=tuple(kept), coefficients=self.coefficients[tuple(window)])

    def multiplied_by(self, matrix: Floats) -> Lattice:
        """The spline with each value multiplied by a matrix."""
        values = np.ascontiguousarray(self.coefficients, np.float64)
        vectors = values.reshape(-1, matrix.shape[1]) @ matrix.T
        return replace(self, coefficients=vectors.reshape(*self.coefficients.shape[:-1], -1))

    def on(
        self,
        axes: Sequence[Axis],
        out: Floats | None = None,
        derivative: int | None = None,
        add: bool = False,
    ) -> Floats:
        """The values on a grid, or their derivative along one of its axes; or `out` plus those."""
        windows, matrices = [], []
        for number, axis in enumerate(axes):
            degree = self.degree if self.smooth[number] else 0
            window, matrix = _along(self.axes[number], axis, degree, number == derivative)
            windows.append(window)
            matrices.append(matrix)
        return along_axes(matrices, self.coefficients[tuple(windows)], out, add)

    def at(self, points: Floats, frame: Floats | None = None) -> Floats:
        """The values at scattered points. The lattice's axes run along the columns of `frame`."""
        frame = np.eye(len(self.axes)) if frame is None else frame
        values = np.empty((len(points), self.coefficients.shape[-1]))
        if self._is_compiled(len(points) * POINT_COST):
            from itk_transforms.points.compiled import jit, splines

            spline, points = self._packed(frame), jit.given(points, float)
            _in_chunks(lambda rows: splines.evaluate(spline, points[rows], values[rows]), points)
            return values
        components = np.moveaxis(self.coefficients, -1, 0)
        columns = zip(np.linalg.inv(frame) @ points.T, self.axes, strict=True)
        position = np.array([_clamped((x - a.start) / a.step, a, self.degree) for x, a in columns])
        order = np.argsort(position[0].astype(np.int16), kind="stable")  # For fewer cache misses.

        def interpolate(chunk: slice) -> None:
            where = position[:, order[chunk]]
            for column, part in enumerate(components):
                values[order[chunk], column] = ndimage.map_coordinates(
                    part, where, np.float64, self.degree, prefilter=False
                )

        _in_chunks(interpolate, points)
        return values

    def newton(
        self, equation: Equation, targets: Floats, starts: Floats, goal: float
    ) -> tuple[Floats, Bools]:
        """Newton's steps towards each target: the points, and which are within `goal` of it.

        Only the compiled loop takes such steps. If the job is too small to repay it, the points
        stay at their starts.
        """
        if not self._is_compiled(len(starts) * POINT_COST * _SOLVES):
            return starts.copy(), np.zeros(len(starts), bool)
        from itk_transforms.points.compiled import jit, splines

        spline, right = self._packed(equation.frame), splines.columns_of(equation.right)
        linear = splines.columns_of(equation.left @ self._from_nodes(equation.frame))
        targets, starts = jit.given(targets, float), jit.given(starts, float)
        points, reached = np.empty(starts.shape), np.empty(len(starts), bool)

        def solve(rows: slice) -> None:
            given, found = (targets[rows], starts[rows]), (points[rows], reached[rows])
            splines.newton(spline, linear, right, *given, float(goal), *found)

        _in_chunks(solve, points)
        return points, reached

    def _is_compiled(self, size: float) -> bool:
        """Whether the compiled loops serve this spline, and repay a job of this size."""
        *counts, components = self.coefficients.shape
        has_loop = min(counts) > self.degree and components == len(counts)
        return has_loop and compiled.repays(compiled.job_size(size))

    def _packed(self, frame: Floats) -> Packed:
        from itk_transforms.points.compiled.splines import Packed

        return Packed.of(self.coefficients, self._from_nodes(frame), _POLYNOMIALS[self.degree])

    def _from_nodes(self, frame: Floats) -> Floats:
        """The homogeneous matrix from a position in nodes, with the last axis first, to a point."""
        matrix = np.eye(len(frame) + 1)
        matrix[:-1, :-1] = (frame * [axis.step for axis in self.axes])[:, ::-1]
        matrix[:-1, -1] = frame @ [axis.start for axis in self.axes]
        return matrix


def summed(
    lattices: Sequence[Lattice],
    axes: Sequence[Axis],
    out: Floats | None = None,
    derivative: int | None = None,
) -> Floats:
    """The sum of lattices on a grid, or its derivative along one axis."""
    if out is None:
        out = np.empty((*(axis.count for axis in axes), lattices[0].coefficients.shape[-1]))
    for number, lattice in enumerate(lattices):
        lattice.on(axes, out, derivative, add=number > 0)
    return out


def sample_axes(nodes: Sequence[Axis], smooth: Sequence[bool]) -> list[Axis]:
    """Where a function must be sampled to give a spline on these nodes."""
    return [
        axis.part(-2, axis.count + 4) if filtered else axis
        for axis, filtered in zip(nodes, smooth, strict=True)
    ]


def affine_on(affine: Floats, axes: Sequence[Axis]) -> Floats:
    """An affine function, (D, D + 1), on a grid."""
    *slow, fast = (axis.coordinates for axis in axes)
    slopes = zip(np.ix_(*slow), affine.T, strict=False)
    starts = sum((ramp[..., None] * slope for ramp, slope in slopes), affine[:, -1])
    # One product makes whole rows, since numpy is slow along an axis as short as a vector's.
    repeats, ramp = np.tile(np.eye(len(affine)), len(fast)), np.outer(fast, affine[:, len(slow)])
    rows = np.c_[starts.reshape(-1, len(affine)), np.ones(starts.size // len(affine))]
    values: Floats = rows @ np.r_[repeats, ramp.reshape(1, -1)]
    return values.reshape(*starts.shape[:-1], len(fast), -1)


def basis(position: Floats, degree: int = 3, differentiate: bool = False) -> tuple[Ints, Floats]:
    """The nodes, and their B-spline weights or the slopes of those, at positions in nodes."""
    cell, polynomials = np.floor(position), _POLYNOMIALS[degree]
    if differentiate:
        polynomials = polynomials[1:] * np.arange(1, degree + 1)[:, None]
    weights = (position - cell)[..., None] ** np.arange(len(polynomials)) @ polynomials
    return cell.astype(np.intp)[..., None] + np.arange(degree + 1) - degree // 2, weights


@lru_cache(maxsize=256)  # The blocks of a grid share their axes.
def _needed(nodes: Axis, axis: Axis, degree: int) -> Any:
    """The slice of the nodes that one axis of a grid needs, or None if it reaches beyond them."""
    ends = (axis.coordinates[[0, -1]] - nodes.start) / nodes.step
    if np.abs((inside := _clamped(ends, nodes, degree)) - ends).max() > 1e-6:
        return None
    first, *_, last = basis(inside, degree)[0].ravel().tolist()
    return slice(first, last + 1)


@lru_cache(maxsize=256)
def _along(nodes: Axis, axis: Axis, degree: int, differentiate: bool) -> tuple[slice, Band | None]:
    """The nodes that one axis of a grid needs, and their weights. Degree 0 is for samples."""
    position = (axis.coordinates - nodes.start) / nodes.step
    if degree:
        index, weights = basis(_clamped(position, nodes, degree), degree, differentiate)
        weights = weights[:, : nodes.count]  # A lone node has no next.
        return banded(index[:, 0], weights / nodes.step if differentiate else weights)
    first = round(position[0])
    if not differentiate:
        return slice(first, first + axis.count), None
    weights = np.array([1, -8, 0, 8, -1]) / 12  # Fourth-order differences need two more each side.
    differences = correlation(weights / nodes.step, axis.count + 4)
    return slice(first - 2, first + axis.count + 2), differences


def _clamped(position: Floats, nodes: Axis, degree: int) -> Floats:
    """Positions, counted in nodes, brought to where the spline has all of its support."""
    inset = degree // 2
    return position.clip(inset, max(nodes.count - 1 - inset - 1e-9, inset))


def _in_chunks(work: Callable[[slice], None], points: Floats) -> None:
    list(in_parallel(work, [slice(n, n + _CHUNK) for n in range(0, len(points), _CHUNK)]))
