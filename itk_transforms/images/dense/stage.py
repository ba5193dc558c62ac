"""The dense stage from end to end: from coarse to fine in both directions, and the spline."""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.contours import Contours
from itk_transforms.images.dense.folds import unfolded
from itk_transforms.images.dense.geometry import (
    MARGIN,
    anatomy,
    block_around,
    continued,
    least_voxel,
    spacing_for,
    voxel_sizes,
)
from itk_transforms.images.dense.likelihood import Octave, Warp
from itk_transforms.images.dense.outliers import outlying_regions, without
from itk_transforms.images.dense.search import OctaveResult, search_octave, steps_on
from itk_transforms.images.dense.start import InitialWarp, nearest_inverse
from itk_transforms.images.dense.symmetry import reconciled
from itk_transforms.images.dense.uncertainty import error_variance
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.pyramid import Level
from itk_transforms.images.steps import Steps, between, in_turn, together, with_progress
from itk_transforms.images.structures.guide import Guide
from itk_transforms.points.arrays import Floats
from itk_transforms.points.process.calibration import MATCH_TAIL
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid, extended_axes

_Result = TypeVar("_Result")

_REACH = 0.15  # Of the anatomy's extent: how far beyond the start the moving image is kept.
_ROUGH = 2**19  # Voxels of the finest level of a rough result.
_SIDE_BY_SIDE = 2**23  # Voxels. Two larger jobs at once would take too much memory.
_OUTLIER_LEVELS = 2  # Those that are registered before outliers are looked for.
_MAP_NODES = 2**17  # Of the maps of uncertainty.
_SHARES = 0.1, 0.9  # Of the time: when the search begins and ends.


def dense_steps(
    pair: Pair,
    starts: Sequence[Transform],
    *,
    backward: Sequence[Transform] = (),
    anchors: tuple[Floats, Floats, Floats] | None = None,
    rough: bool = False,
) -> Steps[DenseEstimate]:
    """Refine a mapping down to the voxel. Yields the fraction done; to cancel, stop iterating.

    Args:
        starts: Fixed to moving, the likeliest first. At each place, one of them should be right to
            within about a tenth of the anatomy's width.
        backward: The inverses of the starts, in the order that exchanging the images would give
            them. The work is then the very same whichever image is fixed.
        anchors: Pairs to heed as well: fixed points, (N, D), moving points, (N, D), and the
            variance of each pair's coordinates in the moving space, (N,).
        rough: Leave out the large levels, which take most of the time.
    """
    begin, end = _SHARES
    sides = [_in_plane(side, starts[0].dimension) for side in (pair.fixed, pair.moving)]
    whole, guides = Grid.of(sides[0].image), pair.guides
    own = int(bool(backward) and not pair.is_in_order)  # The direction whose result is wanted.
    if own:
        sides, starts, backward, guides = sides[::-1], backward, starts, pair.exchanged.guides
    fixed, moving = sides
    start = InitialWarp.of(starts, anatomy(fixed.image, fixed.mask))
    reached = block_around(start.reached, Grid.of(moving.image), _REACH)
    least = max(voxel_of(reached) / start.stretch, least_voxel(whole) / start.stretch**own)
    voxels = voxel_sizes(start.box, least)
    parts = (fixed, start.box, voxels), (moving, reached, np.multiply(voxels, start.stretch))
    reading = _all([_levels(*part) for part in parts], start.box)
    first, second = yield from between(0, begin, reading)

    pinned = anchors and Anchors.of(anchors, start)
    ways = [_Way(start, first, second, voxels, pinned, guides)]
    if pair.has_inverse:
        inverses = backward or [nearest_inverse(each) for each in starts]
        ways.append(ways[0].reversed(InitialWarp.of(inverses, _overlap(moving, reached)), anchors))
    levels = max(1, sum(level.known.size <= _ROUGH for level in first)) if rough else len(first)
    found, misses = yield from between(begin, end, _robustly(ways, levels))
    start, results = ways[own].start, [each[own] for each in found]
    spline = yield from with_progress(_spline(results[-1].change, start, whole), end, 0.98, 6)
    grid = whole.at_most(_MAP_NODES)
    variance = error_variance(results, misses[own], start, grid)
    yield 1.0
    return DenseEstimate(spline, grid, variance, MATCH_TAIL)


@dataclass(frozen=True, eq=False)
class _Way:
    """One direction of the registration: both images on each level, coarsest first."""

    start: InitialWarp
    fixed: Sequence[Level]
    moving: Sequence[Level]
    voxels: Sequence[float]
    anchors: Anchors | None
    guides: Sequence[Guide]

    def reversed(self, start: InitialWarp, pairs: tuple[Floats, Floats, Floats] | None) -> _Way:
        stretch = self.start.stretch
        anchors = pairs and Anchors.of((pairs[1], pairs[0], pairs[2] / stretch**2), start)
        own = [level.around(start.box.corners) for level in self.moving]
        voxels, guides = [v * stretch for v in self.voxels], [g.exchanged for g in self.guides]
        return _Way(start, own, self.fixed, voxels, anchors, guides)

    def steps(self, row: int, coarser: OctaveResult | None) -> Steps[OctaveResult]:
        images = self.fixed[row], self.moving[row]
        octave = Octave(*images, self.start, self.voxels[row], coarser.change if coarser else None)
        contours = Contours(self.guides, octave) if self.guides else None
        work = search_octave(octave, coarser, self.anchors, contours)
        return (yield from with_progress(work, 0, 1, 2 * steps_on(octave, not coarser) + 4))


class _Progress(NamedTuple):
    """What each level has found in each direction; and on the last, the squared distance at each
    node between that direction's result and the inverse of the other's.
    """

    found: list[list[OctaveResult]]
    misses: list[Array]


def _robustly(ways: Sequence[_Way], levels: int) -> Steps[_Progress]:
    """Register on the coarse levels; if those show outliers, begin again without them."""
    coarse = min(levels, _OUTLIER_LEVELS)
    sizes = [level.known.size for level in ways[0].fixed[:levels]]
    share = sum(sizes[:coarse]) / (sum(sizes[:coarse]) + sum(sizes))
    done = yield from between(0, share, _coarse_to_fine(ways, coarse, _Progress([], [])))
    seen = [way.fixed[coarse - 1] for way in ways]
    regions = [outlying_regions(*each) for each in zip(seen, done.found[-1], strict=True)]
    if any(each.any() for each in regions):
        ways, done = list(ways), _Progress([], [])
        for row, (level, region) in enumerate(zip(seen, regions, strict=True)):
            ways[row] = replace(ways[row], fixed=without(region, level.grid, ways[row].fixed))
            if len(ways) == 2:
                other = ways[1 - row]
                ways[1 - row] = replace(other, moving=without(region, level.grid, other.moving))
    return (yield from between(share, 1, _coarse_to_fine(ways, levels, done)))


def _coarse_to_fine(ways: Sequence[_Way], levels: int, done: _Progress) -> Steps[_Progress]:
    """Go on until so many levels are done. Both directions leave each as each other's inverse."""
    found, misses = list(done.found), done.misses
    marks = np.cumsum([0, *(level.known.size for level in ways[0].fixed[len(found) : levels])])
    for row, shares in enumerate(itertools.pairwise(marks / max(marks[-1], 1)), len(found)):
        jobs = [way.steps(row, found[-1][n] if found else None) for n, way in enumerate(ways)]
        own = yield from between(*shares, _all(jobs, ways[0].fixed[row].grid))
        misses = [np.zeros_like(each.spread) for each in own]
        if len(own) == 2 and any(each.has_moved for each in own):
            changes, misses = reconciled(own[0].change, own[1].change)
            own = [replace(each, change=new) for each, new in zip(own, changes, strict=True)]
        found.append(own)
    return _Progress(found, misses)


def _all(jobs: Sequence[Steps[_Result]], grid: Grid) -> Steps[list[_Result]]:
    return together(jobs) if math.prod(grid.size) <= _SIDE_BY_SIDE else in_turn(jobs)


def _levels(side: Side, block: Grid, voxels: Sequence[float]) -> Steps[list[Level]]:
    """A block of an image in voxels of each size. It is read anew, to have all of its detail."""
    yield 0.0
    levels = [Level.of(side.image, side.mask, block, spacing_for(block, voxels[-1]))]
    for voxel in reversed(voxels[:-1]):
        yield 1 - 0.5 / 8 ** len(levels)
        levels.append(levels[-1].shrunk(spacing_for(block, voxel)))
    return levels[::-1]


def _overlap(side: Side, block: Grid) -> Grid:
    """The part of a block of an image that holds its anatomy."""
    return block_around(anatomy(side.image, side.mask).corners, block, 0)


def _spline(change: Warp, start: InitialWarp, fixed: Grid) -> Generator[None, None, Spline]:
    """The start over the whole image, plus the change, which is constant beyond the box."""
    inner, values = change.octave.lattice, change.values * np.float32(change.octave.voxel)
    lattice = continued(inner, fixed)
    before = lattice.to_index(inner.origin).round().astype(int)
    after = np.array(lattice.size) - inner.size - before
    warp = np.pad(values, [(0, 0), *np.c_[before, after][::-1]], "edge")
    warp += start.coefficients(lattice)
    layers = (MARGIN + 1) * ~extended_axes(
        lattice
    )  # A slice gets the same warp on each side of it.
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
        if grid.dimension != dimension or extended_axes(grid).sum() < 2:
            raise ValueError(f"the mapping is {dimension}D, but an image has size {size}")
        return image

    return Side(flat(side.image), None if side.mask is None else flat(side.mask))
