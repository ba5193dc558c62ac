"""Transforms one after another."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform


class Composite(Transform):
    """A transform that is nothing but its `parts`, one after another."""

    @property
    @abstractmethod
    def parts(self) -> tuple[Transform, ...]: ...

    @property
    def dimension(self) -> int:
        return self.parts[0].dimension

    @property
    def moving_dimension(self) -> int:
        return self.parts[-1].moving_dimension

    def map(self, points: Floats, tolerance: float | None = None) -> Floats:
        for part, share in self._with_tolerances(tolerance):
            points = part.map(points, share)
        return points

    def derivative(self, points: Floats) -> Floats:
        *inner, last = self.parts
        jacobians = []
        for part in inner:
            jacobians.append(part.derivative(points))
            points = part.map(points)
        return reduce(np.matmul, reversed(jacobians), last.derivative(points))

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        stages: list[tuple[Transform, float | None, Floats | None]] = []
        for part, share in self._with_tolerances(tolerance):
            if stages and start is not None:
                start = stages[-1][0].map(start, stages[-1][1])
            stages.append((part, share, start))
        converged = np.ones(len(targets), bool)
        for part, share, start in reversed(stages):
            targets, reached = part.solve(targets, share, start)
            converged &= reached
        return targets, converged

    def step(self, tolerance: float) -> float:
        steps, stretch = [], 1.0
        for part in self.parts:
            steps.append(part.step(tolerance * stretch * part.stretch / self.stretch) / stretch)
            stretch *= part.stretch
        return min(steps)

    @property
    def resolution(self) -> float:
        before = np.cumprod([1.0] + [part.stretch for part in self.parts[:-1]])
        return float(np.max([part.resolution for part in self.parts] / before))

    @cached_property
    def stretch(self) -> float:
        return math.prod(part.stretch for part in self.parts)

    @property
    def in_3d(self) -> Transform:
        return chain(*(part.in_3d if part.dimension == 2 else part for part in self.parts))

    def _with_tolerances(self, tolerance: float | None) -> list[tuple[Transform, float | None]]:
        """Each part with the error that it may make, measured where it ends."""
        if tolerance is None:
            return [(part, None) for part in self.parts]
        stretches = np.cumprod([part.stretch for part in self.parts]) / self.stretch
        shares = stretches / np.sqrt(len(self.parts))  # The parts' errors add in quadrature.
        return [(part, tolerance * share) for part, share in zip(self.parts, shares, strict=True)]


@dataclass(frozen=True, eq=False)
class Chain(Composite):
    """Transforms in the order in which they act. `b @ a` makes one."""

    links: tuple[Transform, ...]

    @property
    def parts(self) -> tuple[Transform, ...]:
        return self.links


def chain(*transforms: Transform) -> Transform:
    """The transforms one after another, with neighbouring affines multiplied out."""
    parts: list[Transform] = []
    for part in (part for each in transforms for part in each.parts):
        if parts and parts[-1].moving_dimension != part.dimension:
            raise ValueError(
                f"a {part.dimension}D transform cannot follow a {parts[-1].moving_dimension}D one"
            )
        if parts and isinstance(part, Affine) and isinstance(last := parts[-1], Affine):
            parts[-1] = Affine(part.matrix @ last.matrix)
        else:
            parts.append(part)
    return parts[0] if len(parts) == 1 else Chain(tuple(parts))
