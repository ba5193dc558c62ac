"""A function on a grid as a cubic B-spline, from as few of its values as will do.

It is evaluated on a coarse lattice, and then on ever finer ones only where fourth differences show
that it bends.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.transforms.bands import Band, along_axes, banded, correlation
from itk_transforms.points.transforms.lattice import Axis, Lattice, sample_axes

# It gives the values at the chosen nodes of a grid, and may start from a coarser grid's guess.
_Function: TypeAlias = Callable[[Sequence[Axis], Bools, Floats | None], Floats]

# A cubic spline misses a smooth function by 1 / 384 of its fourth difference, and by several times
# that where the nodes barely resolve it.
_ERROR_PER_DIFFERENCE = 1 / 120
# Detail that lies between the samples is an eighth of its fourth difference: this many times more.
_ALIASED = 15
_FOURTH_DIFFERENCE = np.array([1.0, -4, 6, -4, 1])
_FIRST_STRIDE = {2: (3, 64), 3: (6, 64)}  # Voxels: the least and the greatest step to begin with.
_MOST_AT_ONCE = 2**20  # Nodes. Finer lattices are made for those parts of the grid that need them.
_NEGLIGIBLE = 0.01  # Of the tolerance.
_STENCIL = 6  # Samples that predict one between them.


@dataclass(frozen=True, eq=False)
class AdaptiveSamples:
    """A function's values at one step, on the `sample_axes` of these nodes."""

    function: _Function
    tolerance: float
    resolution: float  # The step of a spline in the function, or 0. Coarser samples alias it.
    step: float
    nodes: Sequence[Axis]
    smooth: Sequence[bool]
    values: Floats
    evaluated: Bools  # The others were interpolated, where the function is smooth.

    @classmethod
    def of(
        cls,
        function: _Function,
        axes: Sequence[Axis],
        step: float,
        tolerance: float,
        resolution: float,
    ) -> AdaptiveSamples:
        """Begin at the step that is expected, and refine while that is cheap for all."""
        long_axes = [axis for axis in axes if axis.count > 1] or axes
        voxel = min(axis.step for axis in long_axes)
        step = float(np.clip(step, *np.multiply(_FIRST_STRIDE[len(axes)], voxel)))
        nodes, smooth = Lattice.layout(axes, [step] * len(axes))
        places = sample_axes(nodes, smooth)
        every = np.ones([axis.count for axis in places], bool)
        values = function(places, every, None).reshape(*every.shape, -1)
        first = cls(function, tolerance, resolution, step, nodes, smooth, values, every)
        return first.refined(axes, at_once=True)

    def refined(self, axes: Sequence[Axis], at_once: bool = False) -> AdaptiveSamples:
        """Halve the step on a part of the grid, until the spline holds or reaches the voxels.

        Each block that is refined alone needs a margin. So all are first refined `at_once`, and to
        a larger lattice the more of them are rough.
        """
        if not any(self.smooth):
            return self
        old = sample_axes(self.nodes, self.smooth)
        if not self._rough[*map(_span, old, axes)].any():
            return self
        nodes, smooth = Lattice.layout(axes, [self.step / 2] * len(axes))
        new = sample_axes(nodes, smooth)
        most = _MOST_AT_ONCE * max(self._rough.mean(), 1 / 4)
        if at_once and math.prod(axis.count for axis in new) > most:
            return self
        window, matrices = zip(*map(_interpolation, old, new), strict=True)
        values, chosen = along_axes(matrices, self.values[window]), self._rough
        for number, (before, after) in enumerate(zip(old, new, strict=True)):
            chosen = chosen.take(_nearest(before, after), number)
        if chosen.any():
            _put_rows(values, chosen, self.function(new, chosen, rows_of(values, chosen)))
        finer = replace(
            self, step=self.step / 2, nodes=nodes, smooth=smooth, values=values, evaluated=chosen
        )
        return finer.refined(axes, at_once)

    def vanishes(self, axes: Sequence[Axis]) -> bool:
        """Whether the function is negligible on a part of the grid, as far from a correction."""
        spans = map(_span, sample_axes(self.nodes, self.smooth), axes)
        window = tuple(slice(max(s.start - 2, 0), s.stop + 2) for s in spans)  # A cubic's support.
        return bool(np.abs(self.values[window]).max() < _NEGLIGIBLE * self.tolerance)

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice.through(self.values, self.nodes, self.smooth)

    @cached_property
    def _rough(self) -> Bools:
        """The samples around which the spline may be off by too much, and their neighbours."""
        allowed = self.tolerance / (_ALIASED if 0 < self.resolution < self.step else 1)
        rough = (spline_errors(self.values, self.smooth) > allowed) & self.evaluated
        for axis in range(rough.ndim):
            lines = np.moveaxis(rough, axis, 0)
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
        return rough


def spline_errors(values: Floats, smooth: Sequence[bool]) -> Floats:
    """How far a cubic B-spline through these samples may be off, around each of them."""
    errors = np.zeros(values.shape[:-1])
    for axis in np.flatnonzero(smooth):
        count = values.shape[axis]
        fourth = along_axes([*[None] * axis, correlation(_FOURTH_DIFFERENCE, count)], values)
        lengths = np.sqrt(np.square(fourth, out=fourth) @ np.ones(values.shape[-1]))
        errors += lengths.take(np.arange(-2, count - 2), axis, mode="clip")
    return errors * _ERROR_PER_DIFFERENCE


def rows_of(values: Floats, chosen: Bools) -> Floats:
    """`values[chosen]` of vectors on a grid, several times faster."""
    return values.reshape(chosen.size, -1).take(np.flatnonzero(chosen), axis=0)


def _put_rows(values: Floats, chosen: Bools, rows: Floats) -> None:
    """`values[chosen] = rows`, several times faster. `values` must be contiguous."""
    vector = np.dtype((np.void, values.itemsize * values.shape[-1]))
    values.view(vector).ravel()[chosen.ravel()] = np.ascontiguousarray(rows).view(vector).ravel()


def _nearest(samples: Axis, axis: Axis) -> Ints:
    position = (axis.coordinates - samples.start) / samples.step
    return position.round().astype(np.intp).clip(0, samples.count - 1)


@lru_cache(maxsize=256)
def _span(samples: Axis, axis: Axis) -> slice:
    nearest = _nearest(samples, axis)
    return slice(nearest[0], nearest[-1] + 1)


@lru_cache(maxsize=256)
def _interpolation(old: Axis, new: Axis) -> tuple[slice, Band | None]:
    """The old samples that the new ones come from, and their weights in local polynomials."""
    if old.step == new.step:  # Both are at the voxels.
        return _span(old, new), None
    position = (new.coordinates - old.start) / old.step
    first = (np.floor(position).astype(np.intp) - _STENCIL // 2 + 1).clip(0, old.count - _STENCIL)
    inverse = np.linalg.inv(np.vander(np.arange(_STENCIL)))
    return banded(first, np.vander(position - first, _STENCIL) @ inverse)
