"""The slices of the fixed image that the report steps through."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.voxels.grid import Grid, covering, lifted

_PIXELS_OF_PICTURE, _PIXELS_OF_VOLUME = 900, 300  # Across, at most.
_MOST_SLICES = 32  # In each direction.
_VIEWS = {  # The LPS axes that run rightwards and downwards, and their ends: left, right, top
    "Axial": ((0, 1), (1, 1), "RLA"),
    "Coronal": ((0, 1), (2, -1), "RLS"),
    "Sagittal": ((1, 1), (2, -1), "APS"),
}


@dataclass(frozen=True)
class Stack:
    """Parallel slices of square pixels. The grid's x runs to the right on the page, its y down."""

    grid: Grid
    name: str = ""
    ends: str = ""

    @property
    def size(self) -> tuple[int, int]:
        return self.grid.size[0], self.grid.size[1]

    @property
    def count(self) -> int:
        return self.grid.size[2] if self.grid.dimension == 3 else 1

    def locate(self, points: Floats) -> tuple[Floats, Ints]:
        """Physical points as places on the page, (N, 2), and the nearest slice to each."""
        index = self.grid.to_index(lifted(points, self.grid))
        slices = np.rint(index[:, 2:].sum(axis=1)).clip(0, self.count - 1).astype(np.intp)
        return index[:, :2] + 0.5, slices

    def coarse(self, across: int) -> Grid:
        """The same slices with this many pixels along their longer side."""
        size = np.ceil(np.array(self.size) * across / max(self.size)).clip(2).astype(int)
        return covering(self.grid, (*size.tolist(), *self.grid.size[2:]))

    def positions(self) -> list[float]:
        """Each slice's physical distance from the origin: towards the head, back or left."""
        first, step = self.grid.axes[0].start, self.grid.spacing[-1]
        return [float(first + step * number) for number in range(self.count)]


def stacks(grid: Grid, centre: Floats) -> list[Stack]:
    """A 2D image as it is stored; of a volume, the slices that it has, as radiologists view them.

    One slice of each stack passes through `centre`.
    """
    if grid.dimension == 2:
        return [Stack(_turned(grid, centre, (0, 1), (1, 1)))]
    own = max(itertools.permutations(range(3)), key=lambda p: abs(grid.direction[:, p]).trace())

    def along(axis: int, sign: int) -> tuple[int, int]:
        return own[axis], sign if grid.direction[axis, own[axis]] > 0 else -sign

    found = []
    for name, (right, down, ends) in _VIEWS.items():
        across = along(3 - right[0] - down[0], 1)
        if min(grid.size) > 1 or grid.size[across[0]] == 1:
            found.append(
                Stack(_turned(grid, centre, along(*right), along(*down), across), name, ends)
            )
    return found


def slices_of(image: sitk.Image) -> Floats:
    """The values of an image on a stack's grid, (slices, rows, columns)."""
    return np.asarray(sitk.GetArrayFromImage(image).reshape(-1, *image.GetSize()[1::-1]))


def _turned(grid: Grid, centre: Floats, *directions: tuple[int, int]) -> Grid:
    """The grid along its own axes, each with its sign: rightwards, downwards and across."""
    axes, signs = np.transpose(directions)
    size, spacing = np.array(grid.size)[axes], grid.spacing[axes]
    extent, is_volume = (size * spacing)[:2], min(size[2:], default=1) > 1
    most_pixels = _PIXELS_OF_VOLUME if is_volume else _PIXELS_OF_PICTURE
    pixel = max(spacing[:2].min(), extent.max() / most_pixels)
    shape, steps = np.floor(extent / pixel + 1e-6).clip(1).astype(int).tolist(), [pixel, pixel]
    first = pixel / spacing / 2 - 0.5  # The first voxel's index, counted along `directions`.
    if grid.dimension == 3:
        stride = -(-size[2] // _MOST_SLICES)
        through = np.clip(np.round(grid.to_index(centre)[axes[2]]), 0, size[2] - 1)
        first[2] = (through if signs[2] > 0 else size[2] - 1 - through) % stride
        shape.append(len(range(int(first[2]), size[2], stride)))
        steps.append(stride * spacing[2])
    origin = grid.to_physical(np.where(signs > 0, first, size - 1 - first)[np.argsort(axes)])
    return Grid(tuple(shape), origin, np.array(steps), grid.direction[:, axes] * signs)
