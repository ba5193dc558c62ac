"""Stacks that are too thin for a search in 3D to find their pose, or their scale in depth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import polar

from itk_transforms.images.constants import THIN
from itk_transforms.images.pair import Pyramids
from itk_transforms.images.pyramid import Level, Pyramid
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid


@dataclass(frozen=True, eq=False)
class Slabs:
    """Two thin stacks, and the axis across each."""

    images: Pyramids
    axes: tuple[int, int]

    @classmethod
    def of(cls, images: Pyramids) -> Slabs | None:
        grids = images.fixed.finest.grid, images.moving.finest.grid
        first, second = extents = [grid.size * grid.spacing for grid in grids]
        if images.dimension < 3 or any(each.min() > THIN * np.median(each) for each in extents):
            return None
        return cls(images, (int(first.argmin()), int(second.argmin())))

    def projected(self) -> Pyramids:
        """The means of their slices, as two pictures."""
        return Pyramids(*map(_mean_projection, (self.images.fixed, self.images.moving), self.axes))

    def in_plane(self, turn: Floats) -> Floats:
        """The rotation of the pictures that is nearest to this rotation of the stacks."""
        return np.asarray(polar(np.delete(np.delete(turn, self.axes[1], 0), self.axes[0], 1))[0])

    def raised(self, flat: Floats, handedness: float) -> Floats:
        """A map of the pictures, as one that lays the stacks' middle planes on each other."""
        matrix = np.insert(np.insert(flat, self.axes[1], 0, 0), self.axes[0], 0, 1)
        matrix[self.axes[1], -1] = self._middle(self.images.moving)[self.axes[1]]
        return self.unstretched(matrix, handedness)

    def unstretched(self, matrix: Floats, handedness: float) -> Floats:
        """The map that agrees at the fixed stack's middle, with no tilt and no stretch in depth.

        If the planes are mirrored, the stack was turned over.
        """
        middle = self._middle(self.images.fixed)
        level = matrix.copy()
        level[self.axes[1], :-1] = level[:-1, self.axes[0]] = 0
        level[self.axes[::-1]] = 1
        level[self.axes[::-1]] = np.sign(np.linalg.det(level) * handedness)
        level[:, -1] += (matrix - level) @ middle
        return level

    @staticmethod
    def _middle(image: Pyramid) -> Floats:
        return np.append(image.finest.grid.corners.mean(axis=0), 1)


def _mean_projection(image: Pyramid, axis: int) -> Pyramid:
    level, own = image.finest, image.finest.grid
    size, origin, spacing = (np.delete(each, axis) for each in (own.size, own.origin, own.spacing))
    grid = Grid(tuple(size.tolist()), origin, spacing, np.eye(2))
    counts = level.known.sum(axis=2 - axis)
    values = (level.values * level.known).sum(axis=3 - axis) / counts.clip(1e-6)
    return Pyramid(Level(grid, values, counts.clip(max=1)), grid)
