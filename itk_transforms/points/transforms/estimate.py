"""Transforms that know how far off they may be."""

from abc import abstractmethod

from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.base import Composite


class Estimate(Composite):
    """A transform with an uncertainty, in lengths of the moving space."""

    @abstractmethod
    def std(self, points: ArrayLike) -> Floats:
        """The standard deviation of the mapped points along each axis, (M, D)."""

    @abstractmethod
    def uncertainty(self, points: ArrayLike, level: float = 0.95) -> Floats:
        """The radius, (M,), about the mapped point that holds the matching landmark at `level`."""
