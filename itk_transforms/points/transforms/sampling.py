"""Any transform on a grid, as cubic B-splines that follow it to a tolerance.

A transform's first part is sampled by its own quick way, if it has one. What is left is evaluated
on a coarse lattice, and then on ever finer ones only where fourth differences show that it bends.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import ndimage

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.base import Affine, Inverse, Transform, chain
from itk_transforms.points.transforms.lattice import (
    Axis,
    Lattice,
    affine_on,
    along_axes,
    sample_axes,
)

# The values at some nodes of a grid, given those that a coarser grid suggests.
_Function: TypeAlias = Callable[[Sequence[Axis], Bools, Floats | None], Floats]

# A cubic spline misses a smooth function by 1 / 384 of its fourth difference, and by several times
# that where the nodes barely resolve it.
_ERROR_PER_DIFFERENCE = 1 / 120
_FIRST_STRIDE = {2: (3, 64), 3: (6, 64)}  # Voxels: the least and the greatest step to begin with.
_SQUARE = 1e-4  # Axes that are further from right angles are sheared, and have no quick way.
_STENCIL = 6  # Samples that predict one between them.


def lattices(
    transform: Transform, frame: Floats, axes: Sequence[Axis], tolerance: float
) -> list[Lattice]:
    """Lattices whose sum is where the points `frame @ u` of a grid go."""
    first, *others = transform.parts
    rest = chain(*others) if others else None
    near = tolerance / (2 * rest.stretch if rest else 1)
    is_square = np.allclose(frame.T @ frame, np.eye(frame.shape[1]), atol=_SQUARE)
    direct = first.lattice(frame, axes, near) if is_square else None
    if direct is None:
        whole = partial(_point_by_point, chain(transform), frame, tolerance)
        return [_adaptive(whole, axes, transform.step(tolerance), tolerance)]
    if rest is None:
        return [direct]
    if isinstance(rest, Affine):
        return [replace(direct, coefficients=rest.map(direct.coefficients))]

    def remainder(nodes: Sequence[Axis], chosen: Bools, guess: Floats | None) -> Floats:
        halfway = on_grid(first, frame, nodes, near)[chosen]
        return rest.map(halfway, tolerance / 2) - halfway

    step = rest.step(tolerance) / first.stretch
    return [direct, _adaptive(remainder, axes, step, tolerance)]


def on_grid(transform: Transform, frame: Floats, axes: Sequence[Axis], tolerance: float) -> Floats:
    """Where the points `frame @ u` of a grid go, [*u, axis]."""
    first, *others = (part.on(axes) for part in lattices(transform, frame, axes, tolerance))
    return sum(others, first)


def spline_errors(values: Floats, smooth: Sequence[bool]) -> Floats:
    """How far a cubic B-spline through these samples may be off, around each of them."""
    errors = np.zeros(values.shape[:-1])
    for axis in np.flatnonzero(smooth):
        fourth = np.diff(values, 4, axis)
        ends = [(2, 2) if other == axis else (0, 0) for other in range(errors.ndim)]
        errors += np.pad(np.sqrt(np.einsum("...i,...i", fourth, fourth)), ends, "edge")
    return errors * _ERROR_PER_DIFFERENCE


def _point_by_point(
    transform: Transform,
    frame: Floats,
    tolerance: float,
    nodes: Sequence[Axis],
    chosen: Bools,
    guess: Floats | None,
) -> Floats:
    points = affine_on(np.c_[frame, np.zeros(len(frame))], nodes)[chosen]
    if isinstance(transform, Inverse):
        return transform.map(points, tolerance / 2, start=guess)
    return transform.map(points, tolerance / 2)


def _adaptive(function: _Function, axes: Sequence[Axis], step: float, tolerance: float) -> Lattice:
    """Halve the step, from twice the one expected, until the spline holds or reaches the voxels."""
    voxel = min(axis.step for axis in axes if axis.count > 1 or all(a.count == 1 for a in axes))
    step = float(np.clip(2 * step, *np.multiply(_FIRST_STRIDE[len(axes)], voxel)))
    known: tuple[list[Axis], Floats, Bools] | None = None
    while True:
        nodes, smooth = Lattice.layout(axes, [step] * len(axes))
        samples = sample_axes(nodes, smooth)
        shape = [axis.count for axis in samples]
        if known is None:
            chosen = np.ones(shape, bool)
            values = function(samples, chosen, None).reshape(*shape, -1)
        else:
            values, chosen = _subdivided(*known, samples)
            values[chosen] = function(samples, chosen, values[chosen])
        if (
            not any(smooth)
            or not (rough := spline_errors(values, smooth) * chosen > tolerance).any()
        ):
            return Lattice.through(values, nodes, smooth)
        known, step = (samples, values, ndimage.maximum_filter(rough, 3)), step / 2


def _subdivided(
    old: Sequence[Axis], values: Floats, rough: Bools, new: Sequence[Axis]
) -> tuple[Floats, Bools]:
    """The samples interpolated onto a finer grid, and which of those to evaluate."""
    matrices, nearest = [], []
    for before, after in zip(old, new, strict=True):
        position = (after.coordinates - before.start) / before.step
        nearest.append(position.round().astype(np.intp).clip(0, before.count - 1))
        matrices.append(None if before == after else _lagrange(position, before.count))
    return along_axes(matrices, values), rough[np.ix_(*nearest)]


def _lagrange(position: Floats, count: int) -> Floats:
    """The matrix that interpolates so many samples at these positions, by local polynomials."""
    first = (np.floor(position).astype(np.intp) - _STENCIL // 2 + 1).clip(0, count - _STENCIL)
    inverse = np.linalg.inv(np.vander(np.arange(_STENCIL)))
    matrix = np.zeros((len(position), count))
    columns = first[:, None] + np.arange(_STENCIL)
    np.put_along_axis(matrix, columns, np.vander(position - first, _STENCIL) @ inverse, axis=1)
    return matrix
