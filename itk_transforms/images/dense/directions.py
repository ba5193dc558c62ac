"""Both directions of the dense stage, from coarse to fine, in step with each other."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.contours import Contours
from itk_transforms.images.dense.likelihood import Octave
from itk_transforms.images.dense.outliers import outlying_regions, without
from itk_transforms.images.dense.search import OctaveResult, search_octave, steps_on
from itk_transforms.images.dense.start import InitialWarp
from itk_transforms.images.dense.symmetry import reconciled
from itk_transforms.images.pyramid import Level
from itk_transforms.images.steps import Steps, between, in_turn, together, with_progress
from itk_transforms.images.structures.guide import Guide
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.voxels.grid import Grid

_Result = TypeVar("_Result")
AnchorPairs: TypeAlias = tuple[Floats, Floats, Floats]

_SIDE_BY_SIDE = 2**23  # Voxels. Two larger jobs at once would take too much memory.
_OUTLIER_LEVELS = 2  # Those that are registered before outliers are looked for.


@dataclass(frozen=True, eq=False)
class Direction:
    """One direction of the registration: both images on each level, coarsest first."""

    start: InitialWarp
    fixed: Sequence[Level]
    moving: Sequence[Level]
    voxels: Sequence[float]
    anchors: Anchors | None
    guides: Sequence[Guide]

    def reversed(self, start: InitialWarp, pairs: AnchorPairs | None) -> Direction:
        """The other direction, from its own start. `pairs` are this direction's anchors."""
        stretch, anchors = self.start.stretch, None
        if pairs:
            anchors = Anchors.of((pairs[1], pairs[0], pairs[2] / stretch**2), start)
        own = [level.around(start.box.corners) for level in self.moving]
        voxels = [voxel * stretch for voxel in self.voxels]
        guides = [guide.exchanged for guide in self.guides]
        return Direction(start, own, self.fixed, voxels, anchors, guides)

    def steps(self, row: int, coarser: OctaveResult | None) -> Steps[OctaveResult]:
        images = self.fixed[row], self.moving[row]
        octave = Octave(*images, self.start, self.voxels[row], coarser.change if coarser else None)
        contours = Contours(self.guides, octave) if self.guides else None
        work = search_octave(octave, coarser, self.anchors, contours)
        pauses = 2 * steps_on(octave, is_coarsest=not coarser) + 4
        return (yield from with_progress(work, 0, 1, pauses))


class Results(NamedTuple):
    """What the levels have found so far.

    Attributes:
        levels: Each level's result in each direction.
        misses: For each direction, the squared distance at each node of the last level between its
            result and the inverse of the other's.
    """

    levels: Sequence[list[OctaveResult]] = ()
    misses: Sequence[Array] = ()


def register_levels(directions: Sequence[Direction], count: int) -> Steps[Results]:
    """Register on so many levels. If the coarse ones show outliers, begin again without those."""
    coarse = min(count, _OUTLIER_LEVELS)
    sizes = [level.known.size for level in directions[0].fixed[:count]]
    share = sum(sizes[:coarse]) / (sum(sizes[:coarse]) + sum(sizes))
    done = yield from between(0, share, _coarse_to_fine(directions, coarse, Results()))
    masked = list(directions)
    for own, result in enumerate(done.levels[-1]):
        level = directions[own].fixed[coarse - 1]
        if (regions := outlying_regions(level, result)).any():
            masked, done = _without_outliers(masked, own, regions, level.grid), Results()
    return (yield from between(share, 1, _coarse_to_fine(masked, count, done)))


def side_by_side(jobs: Sequence[Steps[_Result]], grid: Grid) -> Steps[list[_Result]]:
    """The jobs at once, unless they work on so large a grid that they must take turns."""
    return together(jobs) if math.prod(grid.size) <= _SIDE_BY_SIDE else in_turn(jobs)


def _without_outliers(
    directions: Sequence[Direction], own: int, regions: Bools, grid: Grid
) -> list[Direction]:
    """The image that is fixed in direction `own` is the moving one in the other."""
    return [
        replace(each, fixed=without(regions, grid, each.fixed))
        if row == own
        else replace(each, moving=without(regions, grid, each.moving))
        for row, each in enumerate(directions)
    ]


def _coarse_to_fine(directions: Sequence[Direction], count: int, done: Results) -> Steps[Results]:
    """Go on until so many levels are done. The directions leave each as each other's inverse."""
    levels, misses, fixed = list(done.levels), done.misses, directions[0].fixed
    marks = np.cumsum([0, *(level.known.size for level in fixed[len(levels) : count])])
    for row, shares in enumerate(itertools.pairwise(marks / max(marks[-1], 1)), len(levels)):
        jobs = [
            each.steps(row, levels[-1][n] if row else None) for n, each in enumerate(directions)
        ]
        found = yield from between(*shares, side_by_side(jobs, fixed[row].grid))
        misses = [np.zeros_like(each.spread) for each in found]
        if len(found) == 2 and any(each.has_moved for each in found):
            changes, misses = reconciled(found[0].change, found[1].change)
            found = [replace(each, change=new) for each, new in zip(found, changes, strict=True)]
        levels.append(found)
    return Results(levels, misses)
