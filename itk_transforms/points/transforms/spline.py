"""A transform that is given by its displacements on a grid: a B-spline, or a sampled field."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.base import Affine, Transform
from itk_transforms.points.transforms.lattice import Axis, Lattice, affine_on
from itk_transforms.points.transforms.roots import differences, invert

_MARGIN = 2  # Nodes beyond which a cubic B-spline no longer feels a coefficient.
_THICK = 1e6  # Spacings: a 2D spline lifted into 3D is as good as endless along z.


@dataclass(frozen=True, eq=False)
class Spline(Transform):
    """p -> matrix (p + spline(p)), with coefficients [z, y, x, axis] on the nodes of `grid`.

    `degree` is 3 for a cubic B-spline, and 1 for a field that is interpolated linearly. Beyond the
    grid the outermost coefficients continue; or, if it is `bounded` as ITK's are, the spline is 0.
    """

    matrix: Floats
    grid: Grid
    coefficients: Floats
    degree: int = 3
    bounded: bool = False

    @property
    def dimension(self) -> int:
        return self.grid.dimension

    def map(self, points: Floats, tolerance: float | None = None) -> Floats:
        coordinates = points @ np.linalg.inv(self._frame).T
        displacements = self._displacements.at(coordinates)
        if self.bounded:
            for axis, along in enumerate(coordinates.T):
                displacements[~self._covers(axis, along)] = 0
        return self._affine.map(points + displacements)

    def derivative(self, points: Floats) -> Floats:
        return differences(self.map, points, 1e-5 * self.grid.spacing.min())

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        spacing = float(self.grid.spacing.min())
        ends, reached = self._affine.solve(targets)
        start = ends if start is None else start
        goal = tolerance / 2 if tolerance else 1e-7 * spacing * self.stretch
        near, coordinates = goal / self.stretch, start @ np.linalg.inv(self._frame).T
        coordinates, missed = self._displacements.approach(ends, coordinates, self._frame, near)
        reached &= missed <= near
        for axis in range(self.dimension * self.bounded):
            reached &= self._covers(axis, coordinates[:, axis])
        points, left = coordinates @ self._frame.T, np.flatnonzero(~reached)
        if len(left):
            points[left], reached[left] = invert(
                self.map, targets[left], start[left], self.matrix[:-1, :-1], goal, 10 * spacing
            )
        if tolerance and self.bounded and len(left := np.flatnonzero(~reached)):
            # The drop to 0 at the rim leaves a gap, which is no fold. An image may bridge it.
            points[left], reached[left] = invert(
                self._continued, targets[left], points[left], self.matrix[:-1, :-1], goal, spacing
            )
        return points, reached

    def _continued(self, points: Floats) -> Floats:
        shifts = self._displacements.at(points @ np.linalg.inv(self._frame).T)
        return self._affine.map(points + shifts)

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

    def lattice(self, frame: Floats, axes: Sequence[Axis], tolerance: float) -> Lattice | None:
        if not np.allclose(frame, self._frame, rtol=0, atol=1e-6):
            return None
        shifts = self._displacements.around(axes)
        if shifts is None or any(a.step > n.step for a, n in zip(axes, shifts.axes, strict=True)):
            values = self._displacements.on(axes).astype(np.float64)
            for axis in range(len(axes) * self.bounded):
                np.moveaxis(values, axis, 0)[~self._covers(axis, axes[axis].coordinates)] = 0
            shifts = Lattice(tuple(axes), (False,) * len(axes), values)
        places = affine_on(np.c_[frame, np.zeros(len(frame))], shifts.axes)
        return replace(shifts, coefficients=self._affine.map(places + shifts.coefficients))

    def padded(self, nodes: int) -> Spline:
        """The same unbounded spline, on a grid that is so many nodes larger on every side."""
        grid = self.grid.block([-nodes] * self.dimension, np.add(self.grid.size, 2 * nodes))
        widths = [(nodes, nodes)] * self.dimension + [(0, 0)]
        return replace(self, grid=grid, coefficients=np.pad(self.coefficients, widths, "edge"))

    @cached_property
    def _affine(self) -> Affine:
        return Affine(self.matrix)

    @property
    def _frame(self) -> Floats:
        return self.grid.direction[:, ::-1]

    @cached_property
    def _displacements(self) -> Lattice:
        whole = self if self.bounded else self.padded(_MARGIN)
        smooth = (True,) * self.dimension
        return Lattice(tuple(whole.grid.axes), smooth, whole.coefficients, self.degree)

    def _covers(self, axis: int, coordinates: Floats) -> Bools:
        """As in ITK, a field reaches half a voxel beyond its nodes, and a B-spline one short."""
        nodes, inset = self._displacements.axes[axis], 1 if self.degree == 3 else -0.5
        index = (coordinates - nodes.start) / nodes.step
        return (index > inset - 1e-9) & (index < nodes.count - 1 - inset + 1e-9)
