"""What the dense stage finds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.special import fdtri

from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.grid import Grid
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.spline import Spline

TAIL = 3.0  # The degrees of freedom of the Student-t errors.


@dataclass(frozen=True, eq=False)
class Dense:
    """The whole transform, start included, and how far it can be trusted.

    Attributes:
        spline: Fixed to moving. It does not fold.
        grid: A coarse grid over the fixed image, for the two maps, which are [z, y, x].
        variance: The squared scale, per axis, of the error in the moving space. See `radius`.
        disagreement: The share of local detail that the images do not have in common, from 0 to 1.
            It is 0 where neither shows any, or where they do not overlap.
        agreement: The share that they do have in common, over the anatomy. Chance gives 0.03.
        declined: Whether no level agreed better than chance. The spline is then the start.
    """

    spline: Spline
    grid: Grid
    variance: Array
    disagreement: Array
    agreement: float
    declined: bool

    def uncertainty(self, points: ArrayLike, level: float = 0.95) -> Floats:
        """The radius, (M,), about each mapped point that holds its true match at `level`."""
        index = self.grid.to_index(np.atleast_2d(points)).T[::-1]
        variance = ndimage.map_coordinates(self.variance, index, float, order=1, mode="nearest")
        return radius(variance, int((np.array(self.grid.size) > 1).sum()), level)


def radius(variance: ArrayLike, dimension: int, level: float = 0.95) -> Floats:
    """The radius that holds a Student-t error of this squared scale per axis, at `level`.

    >>> radius([1.0, 4.0], dimension=2).round(2)
    array([4.37, 8.74])
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
    found: Floats = np.sqrt(np.asarray(variance) * dimension * fdtri(dimension, TAIL, level))
    return found
