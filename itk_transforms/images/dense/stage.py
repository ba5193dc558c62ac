"""The dense stage from end to end: from coarse to fine in both directions, and the spline."""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.constants import STEPS
from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.contours import Contours
from itk_transforms.images.dense.folds import unfolded
from itk_transforms.images.dense.geometry import (
    MARGIN,
    anatomy,
    block_around,
    continued,
    spacing_for,
    voxel_sizes,
)
from itk_transforms.images.dense.likelihood import Octave, Warp
from itk_transforms.images.dense.search import Found, searched
from itk_transforms.images.dense.start import Start, nearest_inverse
from itk_transforms.images.dense.symmetry import reconciled
from itk_transforms.images.dense.uncertainty import error_variance
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.pyramid import Level
from itk_transforms.images.steps import Steps, between, counted, in_turn, together
from itk_transforms.images.structures.guide import Guide
from itk_transforms.points.arrays import Floats
from itk_transforms.points.process.calibration import MATCH_TAIL
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid, wide

_Result = TypeVar("_Result")

_REACH = 0.15  # Of the anatomy's extent: how far beyond the start the moving image is kept.
_ROUGH = 2**19  # Voxels of the finest level of a rough result.
_SIDE_BY_SIDE = 2**23  # Voxels. Two larger jobs at once would take too much memory.
_MAP_NODES = 2**17  # Of the maps of uncertainty.
_SHARES = 0.1, 0.9  # Of the time: when the search begins and ends.


def dense_steps(
    pair: Pair,
    starts: Sequence[Transform],
    *,
    anchors: tuple[Floats, Floats, Floats] | None = None,
    rough: bool = False,
) -> Steps[DenseEstimate]:
    """Refine a mapping down to the voxel. Yields the fraction done; to cancel, stop iterating.

    Args:
        starts: Fixed to moving, the likeliest first. At each place, one of them should be right to
            within about a tenth of the anatomy's width.
        anchors: Pairs to heed as well: fixed points, (N, D), moving points, (N, D), and the
            variance of each pair's coordinates in the moving space, (N,).
        rough: Leave out the large levels, which take most of the time.
    """
    begin, end = _SHARES
    fixed, moving = (_in_plane(side, starts[0].dimension) for side in (pair.fixed, pair.moving))
    whole, start = Grid.of(fixed.image), Start.of(starts, anatomy(fixed.image, fixed.mask))
    reached = block_around(start.reached, Grid.of(moving.image), _REACH)
    voxels = voxel_sizes(start.box, whole, voxel_of(reached) / start.stretch)
    parts = (fixed, start.box, voxels), (moving, reached, np.multiply(voxels, start.stretch))
    reading = _all([_levels(*part) for part in parts], start.box)
    first, second = yield from between(0, begin, reading)

    pinned = anchors and Anchors.of(anchors, start)
    ways = [_Way(start, first, second, voxels, pinned, pair.guides)]
    if pair.has_inverse:
        ways.append(ways[0].reversed(_overlap(moving, reached), anchors))
    levels = max(1, sum(level.known.size <= _ROUGH for level in first)) if rough else len(first)
    found, misses = yield from between(begin, end, _coarse_to_fine(ways, levels))
    spline = yield from counted(_spline(found[-1].change, start, whole), end, 0.98, 6)
    grid = whole.at_most(_MAP_NODES)
    variance = error_variance(found, misses, start, grid)
    yield 1.0
    return DenseEstimate(spline, grid, variance, MATCH_TAIL)


@dataclass(frozen=True, eq=False)
class _Way:
    """One direction of the registration: both images on each level, coarsest first."""

    start: Start
    fixed: Sequence[Level]
    moving: Sequence[Level]
    voxels: Sequence[float]
    anchors: Anchors | None
    guides: Sequence[Guide]

    def reversed(self, box: Grid, pairs: tuple[Floats, Floats, Floats] | None) -> _Way:
        start = Start.of([nearest_inverse(each) for each in self.start.mappings], box)
        stretch = self.start.stretch
        anchors = pairs and Anchors.of((pairs[1], pairs[0], pairs[2] / stretch**2), start)
        own = [level.around(box.corners) for level in self.moving]
        voxels, guides = [v * stretch for v in self.voxels], [g.exchanged for g in self.guides]
        return _Way(start, own, self.fixed, voxels, anchors, guides)

    def steps(self, row: int, coarser: Found | None) -> Steps[Found]:
        images = self.fixed[row], self.moving[row]
        octave = Octave(*images, self.start, self.voxels[row], coarser.change if coarser else None)
        contours = Contours(self.guides, octave) if self.guides else None
        work = searched(octave, coarser, self.anchors, contours)
        return (yield from counted(work, 0, 1, 2 * STEPS + 4))


def _coarse_to_fine(ways: Sequence[_Way], levels: int) -> Steps[tuple[list[Found], Array]]:
    """What each level finds in the first direction; and its squared miss of the other, at the last.

    Both directions leave each level as each other's inverse.
    """
    marks = np.cumsum([0, *(level.known.size for level in ways[0].fixed[:levels])])
    found: list[list[Found]] = []
    for row, shares in enumerate(itertools.pairwise(marks / marks[-1])):
        jobs = [way.steps(row, found[-1][n] if found else None) for n, way in enumerate(ways)]
        own = yield from between(*shares, _all(jobs, ways[0].fixed[row].grid))
        misses = np.zeros_like(own[0].spread)
        if len(own) == 2 and any(each.has_moved for each in own):
            forward, backward, misses = reconciled(own[0].change, own[1].change)
            own = [replace(own[0], change=forward), replace(own[1], change=backward)]
        found.append(own)
    return [own[0] for own in found], misses


def _all(jobs: Sequence[Steps[_Result]], grid: Grid) -> Steps[list[_Result]]:
    return together(jobs) if math.prod(grid.size) <= _SIDE_BY_SIDE else in_turn(jobs)


def _levels(side: Side, block: Grid, voxels: Sequence[float]) -> Steps[list[Level]]:
    """A block of an image in voxels of each size. It is read anew, to have all of its detail."""
    level, levels = Level.of(side.image, side.mask, block), []
    for done, voxel in enumerate(reversed(voxels)):
        yield 1 - 0.5 / 8**done
        levels.append(level := level.shrunk(spacing_for(block, voxel)))
    return levels[::-1]


def _overlap(side: Side, block: Grid) -> Grid:
    """The part of a block of an image that holds its anatomy."""
    return block_around(anatomy(side.image, side.mask).corners, block, 0)


def _spline(change: Warp, start: Start, fixed: Grid) -> Generator[None, None, Spline]:
    """The start over the whole image, plus the change, which is constant beyond the box."""
    inner, values = change.octave.lattice, change.values * np.float32(change.octave.voxel)
    lattice = continued(inner, fixed)
    before = lattice.to_index(inner.origin).round().astype(int)
    after = np.array(lattice.size) - inner.size - before
    warp = np.pad(values, [(0, 0), *np.c_[before, after][::-1]], "edge")
    warp += start.coefficients(lattice)
    layers = (MARGIN + 1) * ~wide(lattice)  # A slice gets the same warp on each side of it.
    warp = np.pad(warp, [(0, 0), *np.c_[layers, layers][::-1]], "edge")
    lattice = lattice.block(-layers, lattice.size + 2 * layers)
    warp = yield from unfolded(warp, lattice.spacing[::-1].astype(np.float32))
    frame = lattice.direction[:, ::-1].astype(np.float32)
    return Spline(start.matrix, lattice, np.tensordot(warp, frame, (0, 1)))


def _in_plane(side: Side, dimension: int) -> Side:
    """An image of one axial slice as a 2D image, if the mapping is 2D."""

    def flat(image: sitk.Image) -> sitk.Image:
        size = image.GetSize()
        if dimension == 2 and size[2:3] == (1,):
            image = image[(slice(None), slice(None), *[0] * (len(size) - 2))]
        grid = Grid.of(image)
        if grid.dimension != dimension or wide(grid).sum() < 2:
            raise ValueError(f"the mapping is {dimension}D, but an image has size {size}")
        return image

    return Side(flat(side.image), None if side.mask is None else flat(side.mask))
