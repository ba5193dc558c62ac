"""The directions in which an image is viewed."""

import itertools
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.grid import Grid

Direction: TypeAlias = tuple[int, int]  # An axis, and 1 or -1 for the way along it.

_VIEWS = {  # The LPS axes that run rightwards and downwards, and their ends: left, right, top
    "Axial": ((0, 1), (1, 1), "RLA"),
    "Coronal": ((0, 1), (2, -1), "RLS"),
    "Sagittal": ((1, 1), (2, -1), "APS"),
}


@dataclass(frozen=True)
class View:
    """The image's own axes that run rightwards, downwards and from slice to slice."""

    right: Direction
    down: Direction
    across: Direction
    name: str = ""
    ends: str = ""

    def plane(self, grid: Grid, through: Floats, pixels: int) -> Grid:
        """The slice nearest to a point, with so many pixels along its longer side.

        Its x runs to the right on the page, and its y down.
        """
        axes, signs = np.transpose([self.right, self.down, self.across][: grid.dimension])
        counts, spacing = np.array(grid.size)[axes], grid.spacing[axes]
        extent = (counts * spacing)[:2]
        size = np.ceil(extent * pixels / extent.max() - 1e-6).clip(2).astype(int)
        steps = np.r_[extent / size, spacing[2:]]
        inset = (steps / spacing - 1) / 2
        first = np.where(signs > 0, inset, counts - 1 - inset)
        first[2:] = np.rint(grid.to_index(through))[axes[2:]].clip(0, counts[2:] - 1)
        origin, shape = grid.to_physical(first[np.argsort(axes)]), (*size.tolist(), 1)
        return Grid(shape[: grid.dimension], origin, steps, grid.direction[:, axes] * signs)


def views(grid: Grid) -> list[View]:
    """A 2D image as it is stored, and a volume's own slices as radiologists view them."""
    if grid.dimension == 2:
        return [View((0, 1), (1, 1), (2, 1))]
    # For each of L, P and S, the image's own axis that is most nearly parallel to it.
    own = max(itertools.permutations(range(3)), key=lambda p: abs(grid.direction[:, p]).trace())

    def along(axis: int, sign: int) -> Direction:
        return own[axis], sign if grid.direction[axis, own[axis]] > 0 else -sign

    found = []
    for name, (right, down, ends) in _VIEWS.items():
        (third_axis,) = {0, 1, 2} - {right[0], down[0]}
        across = along(third_axis, 1)
        if min(grid.size) > 1 or grid.size[across[0]] == 1:
            found.append(View(along(*right), along(*down), across, name, ends))
    return found
