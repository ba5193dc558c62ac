"""The slices of the fixed image that the report shows."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.files.large.level import covering
from itk_transforms.images.grid import Grid
from itk_transforms.points.arrays import Floats

_MOST_PIXELS = 800  # across
_VIEWS = {  # The LPS axes that run rightwards and downwards, and their ends: left, right, top
    "Axial": ((0, 1), (1, 1), "RLA"),
    "Coronal": ((0, 1), (2, -1), "RLS"),
    "Sagittal": ((1, 1), (2, -1), "APS"),
}


@dataclass(frozen=True)
class Plane:
    """Square pixels on a grid whose x runs to the right on the page and whose y runs down."""

    grid: Grid
    name: str = ""
    ends: str = ""

    @property
    def size(self) -> tuple[int, int]:
        return self.grid.size[0], self.grid.size[1]

    def points(self) -> Floats:
        """The pixels' centres, (rows, columns, D)."""
        return self.grid.points().reshape(*self.size[::-1], -1)

    def resized(self, across: int) -> Plane:
        """The same area with this many pixels along its longer side."""
        size = np.array(self.grid.size)
        size[:2] = np.ceil(size[:2] * across / size.max()).clip(2)
        return replace(self, grid=covering(self.grid, tuple(size.tolist())))


def planes(grid: Grid, centre: Floats) -> list[Plane]:
    """A 2D image as it is stored; of a volume, the slices it has, as radiologists view them."""
    if grid.dimension == 2:
        return [Plane(_slice(grid, centre, (0, 1), (1, 1)))]
    own = max(itertools.permutations(range(3)), key=lambda p: abs(grid.direction[:, p]).trace())

    def along(axis: int, sign: int) -> tuple[int, int]:
        return own[axis], sign if grid.direction[axis, own[axis]] > 0 else -sign

    return [
        Plane(_slice(grid, centre, along(*right), along(*down)), name, ends)
        for name, (right, down, ends) in _VIEWS.items()
        if min(grid.size) == grid.size[3 - own[right[0]] - own[down[0]]] or min(grid.size) > 1
    ]


def _slice(grid: Grid, centre: Floats, right: tuple[int, int], down: tuple[int, int]) -> Grid:
    """The slice through `centre` along two of the grid's axes, each with its sign."""
    axes, signs = [right[0], down[0]], np.array([right[1], down[1]])
    size = np.array(grid.size)
    extent = (size * grid.spacing)[axes]
    pixel = max(grid.spacing[axes].min(), extent.max() / _MOST_PIXELS)
    corner = np.clip(np.round(grid.to_index(centre)), 0, size - 1)
    corner[axes] = np.where(signs > 0, -0.5, size[axes] - 0.5)
    direction = grid.direction[:, axes] * signs
    origin = grid.to_physical(corner) + direction.sum(axis=1) * pixel / 2
    shape = np.floor(extent / pixel + 1e-6).clip(1).astype(int).tolist()
    if grid.dimension == 3:
        shape, direction = [*shape, 1], np.column_stack([direction, np.cross(*direction.T)])
    return Grid(tuple(shape), origin, np.full(grid.dimension, pixel), direction)
