"""Sums of Gaussians on grids, through cubic B-splines.

Two facts make a dense field nearly free. A Gaussian factorises along the axes of a grid, so one
scale on a grid is a matrix product. And a cubic B-spline of step h blurs as a Gaussian of variance
h^2 / 3 does, but for h^4 / 360 of the fourth derivative, so the spline's coefficients are samples
of slightly narrower Gaussians. Each scale is therefore sampled no finer than it needs.

Nodes lie at whole multiples of their step, so a part of a grid gets the values of the whole.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.gaussians import Gaussians

_TILE = 32**3  # Nodes in one matrix product, where a scale is narrow enough to be local.
_TAILS = 30  # A Gaussian is cut off where so many like it would add up to the tolerance.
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

    def nodes(self, step: float) -> Axis:
        """The nodes of a cubic B-spline of this step that covers the axis."""
        end = self.start + self.step * (self.count - 1)
        first, last = int(self.start // step) - 1, int(end // step) + 2
        return Axis(first * step, step, last - first + 1)

    def coarsened(self, step: float) -> Axis:
        """Such nodes, or the axis itself where they would save little."""
        return self.nodes(step) if step > 1.5 * self.step else self


@dataclass(frozen=True, eq=False)
class Lattice:
    """A cubic or linear B-spline with vector values, which continue beyond its edges. Along an
    axis that is not `smooth` it holds samples.
    """

    axes: tuple[Axis, ...]
    smooth: tuple[bool, ...]
    coefficients: Floats
    degree: int = 3

    @staticmethod
    def layout(axes: Sequence[Axis], steps: Iterable[float]) -> tuple[list[Axis], list[bool]]:
        """Nodes at these steps that cover a grid, and along which axes they are not its own."""
        nodes = [axis.coarsened(step) for axis, step in zip(axes, steps, strict=True)]
        return nodes, [new is not old for new, old in zip(nodes, axes, strict=True)]

    @classmethod
    def of_gaussians(
        cls, terms: Terms, axes: Sequence[Axis], smooth: Sequence[bool] | None = None
    ) -> Lattice:
        smooth = smooth or [True] * len(axes)
        blur = np.array([axis.step**2 / 3 for axis in axes]) * smooth
        return cls(tuple(axes), tuple(smooth), terms.sharpened(blur).on(axes))

    @classmethod
    def through(cls, values: Floats, axes: Sequence[Axis], smooth: Sequence[bool]) -> Lattice:
        """The spline on these nodes through the values on their `sample_axes`."""
        for axis in np.flatnonzero(smooth):
            values = ndimage.correlate1d(values, _PREFILTER, axis)
            values = values.take(np.arange(2, values.shape[axis] - 2), axis)
        return cls(tuple(axes), tuple(smooth), values)

    def around(self, axes: Sequence[Axis]) -> Lattice | None:
        """The part of a smooth lattice that a grid needs, or None if the grid reaches beyond it."""
        window, kept = [], []
        for nodes, axis in zip(self.axes, axes, strict=True):
            ends = (axis.coordinates[[0, -1]] - nodes.start) / nodes.step
            if np.abs(self._clamped(ends, nodes) - ends).max() > 1e-6:
                return None
            first, *_, last = basis(self._clamped(ends, nodes), self.degree)[0].ravel().tolist()
            window.append(slice(first, last + 1))
            kept.append(Axis(nodes.start + first * nodes.step, nodes.step, last - first + 1))
        return replace(self, axes=tuple(kept), coefficients=self.coefficients[tuple(window)])

    def on(
        self, axes: Sequence[Axis], out: Floats | None = None, derivative: int | None = None
    ) -> Floats:
        """The values on a grid, or their derivative along one of its axes."""
        window, matrices = [], []
        for number, axis in enumerate(axes):
            part, matrix = self._along(number, axis, number == derivative)
            window.append(part)
            matrices.append(matrix)
        return along_axes(matrices, self.coefficients[tuple(window)], out)

    def at(self, points: Floats) -> Floats:
        """The values at scattered points."""
        values = np.empty((len(points), self.coefficients.shape[-1]))
        components = np.moveaxis(self.coefficients, -1, 0)
        columns = zip(points.T, self.axes, strict=True)
        position = np.array([self._clamped((x - a.start) / a.step, a) for x, a in columns])
        order = np.argsort(position[0].astype(np.int16), kind="stable")  # Kind to the cache.

        def interpolate(rows: Ints) -> None:
            where = position[:, rows]
            for column, part in enumerate(components):
                values[rows, column] = ndimage.map_coordinates(
                    part, where, np.float64, self.degree, prefilter=False
                )

        list(in_parallel(interpolate, np.array_split(order, len(order) // 2**13 + 1)))
        return values

    def _along(self, number: int, axis: Axis, differentiate: bool) -> tuple[slice, Floats | None]:
        """The nodes that one axis of a grid needs, and the matrix that weights them, if any."""
        nodes = self.axes[number]
        position = (axis.coordinates - nodes.start) / nodes.step
        if self.smooth[number]:
            position = self._clamped(position, nodes)
            index, weights = basis(position, self.degree, differentiate)
        elif differentiate:  # Samples take fourth-order differences, and need two more each side.
            index = position.round().astype(np.intp)[:, None] + np.arange(-2, 3)
            weights = np.array([1, -8, 0, 8, -1]) / 12
        else:
            return slice(round(position[0]), round(position[0]) + axis.count), None
        first, end = index[0, 0], min(index[-1, -1] + 1, nodes.count)  # A lone node has no next.
        matrix = np.zeros((axis.count, end - first + 1))
        np.put_along_axis(matrix, index - first, weights / nodes.step**differentiate, axis=1)
        return slice(first, end), matrix[:, :-1]

    def _clamped(self, position: Floats, nodes: Axis) -> Floats:
        """Positions, counted in nodes, brought to where the spline has all of its support."""
        inset = self.degree // 2
        return position.clip(inset, max(nodes.count - 1 - inset - 1e-9, inset))


@dataclass(frozen=True, eq=False)
class Terms:
    """An affine function plus Gaussians, narrowest scale first, with the step that each needs."""

    affine: Floats
    gaussians: Gaussians
    steps: Floats
    tolerance: float

    def sharpened(self, variance: Floats) -> Terms:
        return Terms(self.affine, self.gaussians.sharpened(variance), self.steps, self.tolerance)

    def on(self, axes: Sequence[Axis]) -> Floats:
        """The values on a grid: the narrowest scale directly, the others from a coarser grid."""
        if not len(self.steps):
            return affine_on(self.affine, axes)
        nodes, smooth = Lattice.layout(axes, self.steps.min(axis=0))
        if any(smooth):
            return Lattice.of_gaussians(self, nodes, smooth).on(axes)
        wider = self.gaussians.scales(slice(1, None))
        values = Terms(self.affine, wider, self.steps[1:], self.tolerance).on(axes)
        width, weights = self.gaussians.widths[0], self.gaussians.weights[0]
        reach = np.sqrt(2 * np.log(np.e + _TAILS * np.abs(weights).max() / self.tolerance))
        coordinates = [axis.coordinates / w for axis, w in zip(axes, width, strict=True)]
        _add_scale(values, coordinates, self.gaussians.centres / width, weights, reach)
        return values


def sample_axes(nodes: Sequence[Axis], smooth: Sequence[bool]) -> list[Axis]:
    """Where a function must be sampled to give a spline on these nodes."""
    return [
        Axis(axis.start - 2 * axis.step, axis.step, axis.count + 4) if filtered else axis
        for axis, filtered in zip(nodes, smooth, strict=True)
    ]


def affine_on(affine: Floats, axes: Sequence[Axis]) -> Floats:
    """An affine function, (D, D + 1), on a grid."""
    slopes = zip(np.ix_(*[axis.coordinates for axis in axes]), affine.T, strict=False)
    return sum((ramp[..., None] * slope for ramp, slope in slopes), affine[:, -1])


def basis(position: Floats, degree: int = 3, differentiate: bool = False) -> tuple[Ints, Floats]:
    """The nodes, and their B-spline weights or the slopes of those, at positions in nodes."""
    cell, polynomials = np.floor(position), _POLYNOMIALS[degree]
    if differentiate:
        polynomials = polynomials[1:] * np.arange(1, degree + 1)[:, None]
    weights = (position - cell)[..., None] ** np.arange(len(polynomials)) @ polynomials
    return cell.astype(np.intp)[..., None] + np.arange(degree + 1) - degree // 2, weights


def along_axes(
    matrices: Sequence[Floats | None], values: Floats, out: Floats | None = None
) -> Floats:
    """Multiply an array, [..., component], by a matrix along each axis that has one."""
    products = [(axis, matrix) for axis, matrix in enumerate(matrices) if matrix is not None]
    if out is not None and not products:
        out[:] = values
        return out
    # The last axis is the slow one to multiply along, so it is done while the array is small.
    if not all(matrix.shape[0] < matrix.shape[1] for _, matrix in products):
        products.reverse()
    for axis, matrix in products:
        before, after = values.shape[:axis], values.shape[axis + 1 :]
        source = values.reshape(*before, values.shape[axis], -1)
        last = axis == products[-1][0]
        values = out if last and out is not None else np.empty((*before, len(matrix), *after))
        target = values.reshape(*before, len(matrix), -1)
        if source.shape[-1] == 1:  # One component: the last axis is a plain product too.
            np.matmul(source[..., 0], matrix.T, out=target[..., 0])
            continue
        width = max(128, 2**18 // matrix.size)  # Too little for BLAS to start threads on.
        for start in range(0, source.shape[-1], width):
            columns = slice(start, start + width)
            np.matmul(matrix, source[..., columns], out=target[..., columns])
    return values


def _add_scale(
    values: Floats, coordinates: list[Floats], centres: Floats, weights: Floats, reach: float
) -> None:
    """Add Gaussians of unit width to a grid of values, tile by tile."""
    low, high = np.array([along[[0, -1]] for along in coordinates]).T
    near = ((centres > low - reach) & (centres < high + reach)).all(axis=1)
    centres, weights = centres[near], weights[near]
    longest = int(np.argmax(high - low))
    if len(centres) and values[..., 0].size > _TILE:
        half = values.shape[longest] // 2
        for part in slice(half), slice(half, None):
            halved = [c[part] if axis == longest else c for axis, c in enumerate(coordinates)]
            _add_scale(values[(slice(None),) * longest + (part,)], halved, centres, weights, reach)
        return
    for start in range(0, len(centres), 512):
        some = slice(start, start + 512)
        *slow, fast = (
            np.exp(-0.5 * np.minimum((along[:, None] - centre) ** 2, 80))
            for along, centre in zip(coordinates, centres[some].T, strict=True)
        )
        left = slow[0] if len(slow) == 1 else (slow[0][:, None] * slow[1])
        right = fast[:, None] * weights[some].T
        values += (left @ right.reshape(-1, fast.shape[1]).T).reshape(values.shape)
