"""A transform that is given by its displacements on a grid: a B-spline, or a sampled field."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.grid import Grid
from itk_transforms.points.linear import apply_matrix
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Sampled, Transform
from itk_transforms.points.transforms.lattice import Axis, Equation, Lattice
from itk_transforms.points.transforms.roots import differences, invert

_MARGIN = 2  # The support of a cubic B-spline reaches so many nodes to each side.
_SETTLED = 4  # Nodes over which the ringing of an interpolating cubic falls below 1%.
_RIM = 1e-6  # A point that is within so many spacings of the spline's edge counts as inside.
_TABLE = 2**14  # Points whose images are kept, to start an inversion from.
_THICK = 1e6  # The node distance along z, in spacings, of a 2D spline that is lifted into 3D.


@dataclass(frozen=True, eq=False)
class Spline(Transform):
    """p -> matrix (p + spline(p)), with coefficients [z, y, x, axis] on the nodes of `grid`.

    `degree` is 3 for a cubic B-spline, and 1 for a field that is interpolated linearly. Beyond the
    grid the outermost coefficients continue; or, if it is `bounded` as ITK's are, the spline is 0.
    A `clamped` cubic keeps the value that it has one node inside the grid, as Slicer's fields do.
    """

    matrix: Floats
    grid: Grid
    coefficients: Floats
    degree: int = 3
    bounded: bool = False
    clamped: bool = False

    @classmethod
    def clamped_through(cls, grid: Grid, vectors: Floats) -> Spline:
        """The cubic through displacements on a grid, which keeps their edge value beyond it."""
        dimension = grid.dimension
        widths = [(_SETTLED, _SETTLED)] * dimension + [(0, 0)]
        sloping = np.pad(vectors, widths, "reflect", reflect_type="odd")
        coefficients = _interpolating(sloping)[(slice(_SETTLED - 1, 1 - _SETTLED),) * dimension]
        return cls(np.eye(dimension + 1), grid.padded(1), coefficients.copy(), clamped=True)

    @property
    def dimension(self) -> int:
        return self.grid.dimension

    def map(self, points: Floats, tolerance: float | None = None) -> Floats:
        moved = self._continued(points)
        if self.bounded:
            beyond = ~self._is_inside(points)
            moved[beyond] = points[beyond]
        return self._affine.map(moved)

    def derivative(self, points: Floats) -> Floats:
        return differences(self.map, points, 1e-5 * self.resolution)

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        # Three attempts follow, each on the points that are still unsolved: Newton's method from
        # `start`, the same from the nearest entry of a table, and Broyden's method with restarts.
        newton, undo = self._displacements.newton, self._equation.right
        start = apply_matrix(undo, targets) if start is None else start
        goal = tolerance / 2 / self.stretch if tolerance else 1e-7 * self.resolution
        points, reached = newton(self._equation, targets, start, goal)
        if len(left := np.flatnonzero(~reached)):
            nearer = self._nearer_starts(apply_matrix(undo, targets[left]), start[left])
            points[left], reached[left] = newton(self._equation, targets[left], nearer, goal)
            nearer, left = nearer[~reached[left]], np.flatnonzero(~reached)
        if len(left):
            slope, size = np.eye(self.dimension), 10 * self.resolution
            points[left], reached[left] = invert(
                self._continued, apply_matrix(undo, targets[left]), nearer, slope, goal, size
            )
        if self.bounded:
            # Nothing moves beyond the rim. Where the spline draws away from it, a gap opens that
            # no point maps to. That is no fold, and an image may bridge it.
            beyond = np.flatnonzero(~(reached & self._is_inside(points)))
            ends = apply_matrix(undo, targets[beyond])
            unmoved = ~self._is_inside(ends)
            points[beyond[unmoved]] = ends[unmoved]
            reached[beyond] = (unmoved | reached[beyond]) if tolerance else unmoved
        return points, reached & self._affine.is_invertible

    @cached_property
    def _equation(self) -> Equation:
        return Equation(np.eye(len(self.matrix)), self._affine.pseudoinverse, self._frame)

    def _nearer_starts(self, ends: Floats, start: Floats) -> Floats:
        """Each start, or a node that lands nearer its end: a part may have turned a long way."""
        nodes, landed = self._table
        misses, rows = landed.query(ends)
        is_nearer = misses < np.linalg.norm(self._continued(start) - ends, axis=1)
        return np.where(is_nearer[:, None], nodes[rows], start)

    @cached_property
    def _table(self) -> tuple[Floats, Any]:
        from scipy.spatial import KDTree  # It is slow to import, and most jobs do without.

        nodes = self.grid.at_most(_TABLE).points()
        return nodes, KDTree(self._continued(nodes))

    def _continued(self, points: Floats) -> Floats:
        """p + spline(p), with the outermost coefficients continued."""
        return points + self._displacements.at(points, self._frame)

    def _is_inside(self, points: Floats) -> Bools:
        along = np.linalg.inv(self._frame) @ points.T
        inside: Bools = np.logical_and.reduce(
            [self._is_inside_along(*each) for each in enumerate(along)]
        )
        return inside

    def step(self, tolerance: float) -> float:
        return self.resolution

    @property
    def resolution(self) -> float:
        return float(self.grid.spacing.min())

    @property
    def stretch(self) -> float:
        return self._affine.stretch

    @property
    def in_3d(self) -> Spline:
        old, direction, count = self.grid, np.eye(3), self.degree + 1
        direction[:2, :2], step = old.direction, _THICK * old.spacing.max()
        origin = np.append(old.origin, -step * self.degree / 2)
        grid = Grid((*old.size, count), origin, np.append(old.spacing, step), direction)
        coefficients = np.stack([np.pad(self.coefficients, [(0, 0), (0, 0), (0, 1)])] * count)
        return replace(self, matrix=self._affine.in_3d.matrix, grid=grid, coefficients=coefficients)

    def lattice(self, frame: Floats, axes: Sequence[Axis], tolerance: float) -> Sampled | None:
        if np.abs(frame - self._frame).max() > 1e-6:
            return None
        shifts = self._displacements.around(axes)
        if shifts is None or any(a.step > n.step for a, n in zip(axes, shifts.axes, strict=True)):
            values = self._displacements.on(axes)
            if self.bounded:
                for number, axis in enumerate(axes):
                    np.moveaxis(values, number, 0)[
                        ~self._is_inside_along(number, axis.coordinates)
                    ] = 0
            shifts = Lattice(tuple(axes), (False,) * len(axes), values)
        return shifts.multiplied_by(self.matrix[:-1, :-1]), self._affine.in_frame(frame)

    def padded(self, nodes: int | Ints) -> Spline:
        """The same unbounded spline, on a grid with so many more nodes at each end of x, y, z.

        A clamped one has a kink at its edge, so the result is the same only at the nodes.
        """
        margins = np.broadcast_to(nodes, self.dimension)
        grid = self.grid.padded(margins)
        if self.clamped:
            values = _interpolating(self._displacements.on(grid.axes))
            return replace(self, grid=grid, coefficients=values, clamped=False)
        widths = [(n, n) for n in margins[::-1]] + [(0, 0)]
        return replace(self, grid=grid, coefficients=np.pad(self.coefficients, widths, "edge"))

    @cached_property
    def _affine(self) -> Affine:
        return Affine(self.matrix)

    @property
    def _frame(self) -> Floats:
        return self.grid.direction[:, ::-1]

    @cached_property
    def _displacements(self) -> Lattice:
        whole = self if self.bounded or self.clamped else self.padded(_MARGIN)
        smooth = (True,) * self.dimension
        return Lattice(tuple(whole.grid.axes), smooth, whole.coefficients, self.degree)

    def _is_inside_along(self, axis: int, coordinates: Floats) -> Bools:
        """As in ITK, a field reaches half a voxel beyond its nodes, and a B-spline one short."""
        nodes, inset = self._displacements.axes[axis], 1 if self.degree == 3 else -0.5
        index = (coordinates - nodes.start) / nodes.step
        return (index > inset - _RIM) & (index < nodes.count - 1 - inset + _RIM)


def _interpolating(values: Floats) -> Floats:
    """Turn vectors on a grid, in place, into the coefficients of the cubic through them."""
    for axis in range(values.ndim - 1):
        ndimage.spline_filter1d(values, 3, axis, values, "nearest")
    return values
