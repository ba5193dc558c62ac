"""B-splines on grids and at scattered points, and their inverses.

Indices are unsigned, which spares numba a test for negative ones. At scattered points, a 2D spline
is treated as a 3D one with a single plane.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import uint64

from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.compiled.contraction import contracted
from itk_transforms.points.compiled.jit import given, inlined, loop

Triple: TypeAlias = tuple[float, float, float]
Matrix: TypeAlias = tuple[Triple, ...]  # The three columns of an affine function, and its offset.

_MOST_STEPS = 12


class Packed(NamedTuple):
    """A B-spline with vector values, as the loops take it.

    The compiler knows a tuple's length, so the two tuples of zeros fix the degree and dimension.
    """

    coefficients: Floats  # [z, y, x, component], flattened.
    counts: tuple[int, ...]  # Of the nodes along x, y and z.
    to_nodes: Matrix  # From a point to its position among those.
    from_nodes: Matrix
    polynomials: Floats  # The weight of each node in each of four powers of the position.
    taps: tuple[float, ...]  # One for each node that is weighed along an axis.
    vector: tuple[float, ...]  # One for each component.

    @classmethod
    def of(cls, coefficients: Floats, from_nodes: Floats, polynomials: Floats) -> "Packed":
        """`from_nodes` is a homogeneous matrix, and `polynomials` has a row for each power."""
        *counts, dimension = coefficients.shape
        taps, kind = len(polynomials), np.float32 if coefficients.dtype == np.float32 else float
        return cls(
            given(coefficients, kind).ravel(),
            (*counts[::-1], 1)[:3],
            columns_of(np.linalg.inv(from_nodes)),
            columns_of(from_nodes),
            given(np.pad(polynomials, [(0, 4 - taps), (0, 0)])).ravel(),
            (0.0,) * taps,
            (0.0,) * dimension,
        )


def columns_of(matrix: Floats) -> Matrix:
    """A homogeneous matrix as the loops take it. A 2D one leaves z as it is."""
    dimension, columns = len(matrix) - 1, np.eye(4, 3)
    columns[[*range(dimension), 3], :dimension] = matrix[:-1].T
    return tuple((x, y, z) for x, y, z in columns.tolist())


@loop
def banded_product(first: Ints, weights: Floats, values: Floats, out: Floats, add: bool) -> None:
    """out[a, row] = sum of weights[row, k] values[a, first[row] + k], or that added to it."""
    width = values.shape[2]
    if width == 3:  # Rows of one vector are too short to loop over: the compiler must know them.
        _banded_product(first, weights, values, out, add, 3)
    elif width == 2:
        _banded_product(first, weights, values, out, add, 2)
    else:
        _banded_product(first, weights, values, out, add, width)


@inlined
def _banded_product(
    first: Ints, weights: Floats, values: Floats, out: Floats, add: bool, width: int
) -> None:
    source, target = values.reshape(-1), out.reshape(-1)
    for a in range(len(values)):
        for row in range(len(first)):
            i, o = (
                (a * values.shape[1] + first[row]) * width,
                uint64((a * len(first) + row) * width),
            )
            for k in range(0, weights.shape[1], 4):  # Any tap beyond the last weighs nothing.
                w0, i0 = _tap(weights, row, k, i, width)
                w1, i1 = _tap(weights, row, k + 1, i, width)
                w2, i2 = _tap(weights, row, k + 2, i, width)
                w3, i3 = _tap(weights, row, k + 3, i, width)
                for column in range(width):
                    n = uint64(column)
                    total = w0 * source[i0 + n] + w1 * source[i1 + n]
                    total += w2 * source[i2 + n] + w3 * source[i3 + n]
                    target[o + n] = target[o + n] + total if add or k else total


@inlined
def _tap(weights: Floats, row: int, k: int, start: int, width: int) -> tuple[float, Any]:
    last = weights.shape[1] - 1
    return weights[row, min(k, last)] * (k <= last), uint64(start + min(k, last) * width)


@loop
def evaluate(spline: Packed, points: Floats, out: Floats) -> None:
    """The values of a spline at scattered points."""
    dimension = len(spline.vector)
    for n in range(len(points)):
        position = _applied(spline.to_nodes, _read(points, n, dimension))
        _write(out, n, dimension, _value_and_slopes(spline, position)[0])


@loop
def newton(
    spline: Packed,
    linear: Matrix,
    right: Matrix,
    targets: Floats,
    starts: Floats,
    goal: float,
    points: Floats,
    reached: Bools,
) -> None:
    """Solve linear(position) + spline(position) = right(target) to within `goal`, where a few
    damped Newton steps can. The position is in nodes, and is given and returned as a point.

    The slope of a cubic spline that does not fold changes by less than itself from one node to the
    next. So a step leaves less of the error than its length in nodes: a short one needs no check.
    """
    dimension, is_smooth = len(spline.vector), len(spline.taps) > 2
    for n in range(len(points)):
        end = _applied(right, _read(targets, n, dimension))
        best = _applied(spline.to_nodes, _read(starts, n, dimension))
        step, least = (0.0, 0.0, 0.0), np.inf
        for _ in range(_MOST_STEPS):
            trial = _minus(best, step)
            value, by_x, by_y, by_z = _value_and_slopes(spline, trial)
            error = _minus(_plus(value, _applied(linear, trial)), end)
            distance = _length(error)
            if not distance < least:
                step = step[0] / 3, step[1] / 3, step[2] / 3
                continue
            best, least = trial, distance
            if distance <= goal:
                break
            slopes = _plus(by_x, linear[0]), _plus(by_y, linear[1]), _plus(by_z, linear[2])
            step = _solved(slopes, error)
            left = distance * _length(step)
            if is_smooth and left <= goal:
                best, least = _minus(best, step), left
                break
        _write(points, n, dimension, _applied(spline.from_nodes, best))
        reached[n] = least <= goal


@inlined
def _value_and_slopes(spline: Packed, position: Triple) -> tuple[Triple, Triple, Triple, Triple]:
    """The spline at a position in nodes, and its derivatives along x, y and z."""
    i, x, slopes_x = _weights(spline, position[0], spline.counts[0])
    j, y, slopes_y = _weights(spline, position[1], spline.counts[1])
    k, z, slopes_z = _weights(spline, position[2], spline.counts[2])
    return (
        _sum(spline, (i, j, k), x, y, z),
        _sum(spline, (i, j, k), slopes_x, y, z),
        _sum(spline, (i, j, k), x, slopes_y, z),
        _sum(spline, (i, j, k), x, y, slopes_z) if len(spline.vector) == 3 else (0.0, 0.0, 0.0),
    )


@inlined
def _weights(spline: Packed, free: float, count: int) -> tuple[int, Any, Any]:
    """Along one axis: the first node that a position weighs, the weights, and their slopes."""
    inset = (len(spline.taps) - 1) // 2
    position = min(free, count - 1 - inset - 1e-9) if free > inset else inset  # NaN too.
    cell = np.floor(position)
    t, moves = position - cell, 1.0 if position == free else 0.0
    powers, slopes = (1.0, t, t * t, t * t * t), (0.0, moves, 2 * t * moves, 3 * t * t * moves)
    return (
        int(cell) - inset,
        contracted(spline.polynomials, 0, (), (powers,), spline.taps),
        contracted(spline.polynomials, 0, (), (slopes,), spline.taps),
    )


@inlined
def _sum(spline: Packed, corner: tuple[int, int, int], x: Any, y: Any, z: Any) -> Triple:
    """The coefficients from this node on, with these weights along each axis."""
    (i, j, k), dimension = corner, len(spline.vector)
    row = spline.counts[0] * dimension
    plane, first = row * spline.counts[1], j * row + i * dimension
    if dimension == 2:
        vector = contracted(spline.coefficients, first, (row,), (y, x), spline.vector)
        return vector[0], vector[1], 0.0
    vector = contracted(
        spline.coefficients, first + k * plane, (plane, row), (z, y, x), spline.vector
    )
    return vector[0], vector[1], vector[-1]


@inlined
def _read(points: Floats, n: int, dimension: int) -> Triple:
    return points[n, 0], points[n, 1], points[n, 2] if dimension == 3 else 0.0


@inlined
def _write(points: Floats, n: int, dimension: int, point: Triple) -> None:
    for axis in range(dimension):
        points[n, axis] = point[axis]


@inlined
def _applied(matrix: Matrix, point: Triple) -> Triple:
    (x, y, z), (a, b, c, offset) = point, matrix
    return (
        offset[0] + a[0] * x + b[0] * y + c[0] * z,
        offset[1] + a[1] * x + b[1] * y + c[1] * z,
        offset[2] + a[2] * x + b[2] * y + c[2] * z,
    )


@inlined
def _plus(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def _minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def _length(a: Triple) -> Any:
    return np.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])


@inlined
def _solved(columns: tuple[Triple, Triple, Triple], right: Triple) -> Triple:
    """Three linear equations, by Cramer's rule."""
    a, b, c = columns
    scale = 1 / _determinant(a, b, c)
    return (
        scale * _determinant(right, b, c),
        scale * _determinant(a, right, c),
        scale * _determinant(a, b, right),
    )


@inlined
def _determinant(a: Triple, b: Triple, c: Triple) -> float:
    return (
        a[0] * (b[1] * c[2] - b[2] * c[1])
        + a[1] * (b[2] * c[0] - b[0] * c[2])
        + a[2] * (b[0] * c[1] - b[1] * c[0])
    )
