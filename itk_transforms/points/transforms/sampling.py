"""Any transform on a grid, as cubic B-splines that follow it to a tolerance.

A transform's first part is sampled by its own quick way, if it has one. What is left is evaluated
point by point, as finely as it needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.inverse import Inverse
from itk_transforms.points.transforms.lattice import Axis, Lattice, affine_on, summed
from itk_transforms.points.transforms.samples import AdaptiveSamples, rows_of

_SQUARE = 1e-4  # Axes that are further from right angles are sheared, and have no quick way.


@dataclass(frozen=True, eq=False)
class Sampling:
    """A transform on a grid: a lattice of its first part, samples of the rest, or both."""

    direct: Lattice | None
    rest: AdaptiveSamples | None

    def lattices(self, part: Sequence[Axis]) -> list[Lattice]:
        """Lattices whose sum holds on a part of the grid. Only now is the finest detail sampled."""
        lattices = [self.direct] if self.direct else []
        if self.rest and not (self.direct and self.rest.vanishes(part)):
            lattices.append(self.rest.refined(part).lattice)
        return lattices


def sampling(
    transform: Transform,
    frame: Floats,
    axes: Sequence[Axis],
    tolerance: float,
    displacements: bool = False,
) -> Sampling:
    """Where the points `frame @ u` of a grid go; or, with `displacements`, how far they move."""
    first, *others = transform.parts
    rest = chain(*others) if others else None
    near = tolerance / (2 * rest.stretch if rest else 1)
    is_square = np.abs(frame.T @ frame - np.eye(frame.shape[1])).max() < _SQUARE
    sampled = first.lattice(frame, axes, near) if is_square else None
    if sampled is None:
        whole = partial(_point_by_point, chain(transform), frame, tolerance, displacements)
        step = transform.step(tolerance)
        return Sampling(
            None, AdaptiveSamples.of(whole, axes, step, tolerance, transform.resolution)
        )
    direct, affine = sampled
    if isinstance(rest, Affine):
        direct = direct.multiplied_by(rest.matrix[:-1, :-1])
        affine, rest = rest.matrix[:-1] @ np.r_[affine, np.eye(len(axes) + 1)[-1:]], None
    if displacements:
        affine = affine - _without_offset(frame)
    direct = replace(direct, coefficients=direct.coefficients + affine_on(affine, direct.axes))
    if rest is None:
        return Sampling(direct, None)

    def remainder(nodes: Sequence[Axis], chosen: Bools, guess: Floats | None) -> Floats:
        halfway = rows_of(on_grid(first, frame, nodes, near), chosen)
        return rest.map(halfway, tolerance / 2) - halfway

    step, resolution = rest.step(tolerance) / first.stretch, rest.resolution / first.stretch
    return Sampling(direct, AdaptiveSamples.of(remainder, axes, step, tolerance, resolution))


def on_grid(transform: Transform, frame: Floats, axes: Sequence[Axis], tolerance: float) -> Floats:
    """Where the points `frame @ u` of a grid go, [*u, axis]."""
    return summed(sampling(transform, frame, axes, tolerance).lattices(axes), axes)


def _point_by_point(
    transform: Transform,
    frame: Floats,
    tolerance: float,
    displacements: bool,
    nodes: Sequence[Axis],
    chosen: Bools,
    guess: Floats | None,
) -> Floats:
    points = rows_of(_places(frame, nodes), chosen)
    origins = points if displacements else 0
    if isinstance(transform, Inverse) and guess is not None:
        return transform.map(points, tolerance / 2, start=guess + origins) - origins
    return transform.map(points, tolerance / 2) - origins


def _places(frame: Floats, axes: Sequence[Axis]) -> Floats:
    return affine_on(_without_offset(frame), axes)


def _without_offset(linear: Floats) -> Floats:
    return np.column_stack([linear, np.zeros(len(linear))])
