"""The directions in which an image is viewed."""

import itertools
from dataclasses import dataclass
from typing import TypeAlias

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


def views(grid: Grid) -> list[View]:
    """A 2D image as it is stored; of a volume, the slices that it has, as radiologists view them."""
    if grid.dimension == 2:
        return [View((0, 1), (1, 1), (2, 1))]
    own = max(itertools.permutations(range(3)), key=lambda p: abs(grid.direction[:, p]).trace())

    def along(axis: int, sign: int) -> Direction:
        return own[axis], sign if grid.direction[axis, own[axis]] > 0 else -sign

    found = []
    for name, (right, down, ends) in _VIEWS.items():
        across = along(3 - right[0] - down[0], 1)
        if min(grid.size) > 1 or grid.size[across[0]] == 1:
            found.append(View(along(*right), along(*down), across, name, ends))
    return found
