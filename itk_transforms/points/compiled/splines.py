"""B-splines on grids and at scattered points, and their inverses.

Indices are unsigned, which spares numba a test for negative ones. A tuple's length is known to the
compiler, so `counts` fixes the dimension and `polynomials` the degree, and their loops unroll.
"""

from typing import Any

import numpy as np
from numpy import uint64

from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.compiled.jit import inlined, loop

_MOST_STEPS = 12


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
def evaluate(spline: Any, points: Floats, out: Floats) -> None:
    """The values of a spline, as `Lattice` packs it, at scattered points."""
    coefficients, counts, nodes, polynomials = spline
    weights = np.zeros((2, 3, len(polynomials)))
    for n in range(len(points)):
        corner = _weigh(counts, nodes, polynomials, points, n, weights)
        for c in range(len(counts)):
            out[n, c] = _sums(coefficients, counts, polynomials, corner + c, weights)[0]


@loop
def newton(
    spline: Any, linear: Floats, targets: Floats, goal: float, points: Floats, missed: Floats
) -> None:
    """Move each point u until linear u + spline(u) is within `goal` of its target, if a few damped
    Newton steps can. `missed` is the distance that is left.

    The slope of a cubic spline that does not fold changes by less than itself from one node to the
    next. So a step leaves less of the error than its length in nodes: a short one needs no check.
    """
    coefficients, counts, nodes, polynomials = spline
    dimension, weights = len(counts), np.zeros((2, 3, len(polynomials)))
    bend = nodes[:, 1].max() if len(polynomials) > 2 else np.inf
    slope, error, step, trial = np.eye(3), np.zeros(3), np.zeros(3), np.zeros((1, 3))
    for n in range(len(points)):
        missed[n] = np.inf
        step[0] = step[1] = step[2] = 0
        for _ in range(_MOST_STEPS):
            for a in range(dimension):
                trial[0, a] = points[n, a] - step[a]
            corner = _weigh(counts, nodes, polynomials, trial, 0, weights)
            for c in range(dimension):
                sums = _sums(coefficients, counts, polynomials, corner + c, weights)
                error[c] = sums[0] - targets[n, c]
                for a in range(dimension):
                    error[c] += linear[c, a] * trial[0, a]
                    slope[c, a] = linear[c, a] + sums[4 - dimension + a]
            distance = _length(error)
            if not distance < missed[n]:
                for a in range(dimension):
                    step[a] /= 3
                continue
            missed[n] = distance
            for a in range(dimension):
                points[n, a] = trial[0, a]
            if distance <= goal:
                break
            _solve(slope, error, step)
            left = distance * bend * _length(step)
            if left <= goal:
                missed[n] = left
                for a in range(dimension):
                    points[n, a] -= step[a]
                break


@inlined
def _weigh(
    counts: Any, nodes: Floats, polynomials: Any, points: Floats, n: int, weights: Floats
) -> int:
    """Fill in the weights along z, y and x, and their slopes. Return the first node's offset."""
    taps, corner = len(polynomials), 0
    inset = (taps - 1) // 2
    for a in range(len(counts)):
        free = (points[n, a] - nodes[a, 0]) * nodes[a, 1]
        position = min(free, counts[a] - 1 - inset - 1e-9) if free > inset else inset  # NaN too.
        cell, scale = int(position), nodes[a, 1] * (position == free)
        corner, t = corner * counts[a] + cell - inset, position - cell
        for k in range(taps):
            value, slope = 0.0, 0.0
            for power in range(taps):  # Horner's rule.
                slope = slope * t + value
                value = value * t + polynomials[taps - 1 - power][k]
            weights[0, 3 - len(counts) + a, k] = value
            weights[1, 3 - len(counts) + a, k] = slope * scale
    return corner * len(counts)


@inlined
def _sums(
    coefficients: Floats, counts: Any, polynomials: Any, corner: int, weights: Floats
) -> tuple[float, float, float, float]:
    """One component, and its derivatives along z, y and x."""
    taps, dimension = len(polynomials), len(counts)
    value = by_z = by_y = by_x = 0.0
    for k in range(taps if dimension == 3 else 1):
        plane = plane_y = plane_x = 0.0
        for j in range(taps):
            start = uint64(corner + (k * counts[-2] + j) * counts[-1] * dimension)
            row = row_x = 0.0
            for i in range(taps):
                coefficient = coefficients[start + uint64(i * dimension)]
                row += weights[0, 2, i] * coefficient
                row_x += weights[1, 2, i] * coefficient
            plane += weights[0, 1, j] * row
            plane_y += weights[1, 1, j] * row
            plane_x += weights[0, 1, j] * row_x
        weight = weights[0, 0, k] if dimension == 3 else 1.0
        value += weight * plane
        by_z += weights[1, 0, k] * plane
        by_y += weight * plane_y
        by_x += weight * plane_x
    return value, by_z, by_y, by_x


@inlined
def _length(vector: Floats) -> Any:
    return np.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)


@inlined
def _solve(m: Floats, right: Floats, out: Floats) -> None:
    """Three linear equations, by Cramer's rule."""
    determinant = 0.0
    for a in range(3):
        b, c, total = (a + 1) % 3, (a + 2) % 3, 0.0
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            cofactor = m[j, b] * m[k, c] - m[j, c] * m[k, b]
            total += cofactor * right[i]
            determinant += cofactor * m[i, a] * (a == 0)
        out[a] = total / determinant
