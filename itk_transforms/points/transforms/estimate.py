"""Transforms that know how far off they may be."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtri

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Floats, checked_level
from itk_transforms.points.grid import Grid
from itk_transforms.points.interpolation import interpolate
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform, checked_points, shaped_like
from itk_transforms.points.transforms.chain import Composite, chain
from itk_transforms.points.transforms.spline import Spline


class Estimate(Composite):
    """A transform with an uncertainty, in lengths of the moving space."""

    @abstractmethod
    def std(self, points: ArrayLike) -> Floats:
        """The standard deviation of the mapped points along each axis, (M, D)."""

    @abstractmethod
    def uncertainty(self, points: ArrayLike, level: float = 0.95) -> Floats:
        """The radius, (M,), about the mapped point that holds the matching landmark at `level`."""


@dataclass(frozen=True, eq=False)
class Reframed(Estimate):
    """An estimate made in the specimens' true proportions, between images that ITK stretches.

    `before` and `after` scale the axes unequally, so `uncertainty` is a radius along x.
    """

    before: Affine
    estimate: Estimate
    after: Affine

    @property
    def parts(self) -> tuple[Transform, ...]:
        return chain(self.before, self.estimate, self.after).parts

    def std(self, points: ArrayLike) -> Floats:
        variances = self.estimate.std(self.before(points)) ** 2
        return np.asarray(np.sqrt(variances @ (self.after.matrix[:-1, :-1] ** 2).T))

    def uncertainty(self, points: ArrayLike, level: float = 0.95) -> Floats:
        scale_along_x = float(self.after.matrix[0, 0])
        return self.estimate.uncertainty(self.before(points), level) * scale_along_x


@dataclass(frozen=True, eq=False)
class DenseEstimate(Estimate):
    """What two images say by themselves: a spline, and a map of how far it can be trusted.

    Attributes:
        spline: Fixed to moving.
        grid: A coarse grid over the fixed image, for the map, which is [z, y, x].
        variance: The squared scale, along each axis, of the Student-t error in the moving space.
        tail: The degrees of freedom of that error.
    """

    spline: Spline
    grid: Grid
    variance: Floats
    tail: float

    @property
    def parts(self) -> tuple[Transform, ...]:
        return (self.spline,)

    def std(self, points: ArrayLike) -> Floats:
        scales = np.sqrt(self._variance_at(points))
        return shaped_like(points, np.outer(scales, np.ones(self.dimension)))

    def uncertainty(self, points: ArrayLike, level: float = 0.95) -> Floats:
        axes = sum(count > 1 for count in self.grid.size)
        squares = self._variance_at(points) * axes * fdtri(axes, self.tail, checked_level(level))
        return shaped_like(points, np.sqrt(squares))

    def _variance_at(self, points: ArrayLike) -> Floats:
        return interpolate(self.grid, self._doubles, checked_points(points, self.dimension))

    @cached_property
    def _doubles(self) -> Floats:
        return np.asarray(self.variance, np.float64)
