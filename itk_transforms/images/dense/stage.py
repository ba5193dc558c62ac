"""The dense stage from end to end: the levels of both images, and the spline of the result."""

from __future__ import annotations

from collections.abc import Generator, Sequence

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.directions import (
    AnchorPairs,
    Direction,
    register_levels,
    side_by_side,
)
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
from itk_transforms.images.dense.likelihood import Warp
from itk_transforms.images.dense.start import InitialWarp, nearest_inverse
from itk_transforms.images.dense.uncertainty import error_variance
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.pyramid import Level
from itk_transforms.images.steps import Steps, between, with_progress
from itk_transforms.points.process.calibration import MATCH_TAIL
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid, extended_axes, extended_dimension

_REACH = 0.15  # Of the anatomy's extent: how far beyond the start the moving image is kept.
_ROUGH = 2**19  # Voxels of the finest level of a rough result.
_MAP_NODES = 2**17  # Of the maps of uncertainty.
_SHARES = 0.1, 0.9  # Of the time: when the search begins and ends.


def dense_steps(
    pair: Pair,
    starts: Sequence[Transform],
    *,
    backward: Sequence[Transform] = (),
    anchors: AnchorPairs | None = None,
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
    whole = Grid.of(_in_plane(pair.fixed, starts[0].dimension).image)
    is_exchanged = bool(backward) and pair.has_inverse and not pair.is_in_order
    if is_exchanged:
        pair, starts, backward = pair.exchanged, backward, starts
    fixed, moving = (_in_plane(side, starts[0].dimension) for side in (pair.fixed, pair.moving))
    start = InitialWarp.of(starts, anatomy(fixed.image, fixed.mask))
    reached = block_around(start.reached, Grid.of(moving.image), _REACH)
    least = least_voxel(whole) / (start.stretch if is_exchanged else 1)
    voxels = voxel_sizes(start.box, max(least, voxel_of(reached) / start.stretch))
    parts = (fixed, start.box, voxels), (moving, reached, np.multiply(voxels, start.stretch))
    reading = side_by_side([_levels(*part) for part in parts], start.box)
    first, second = yield from between(0, begin, reading)

    own_anchors = Anchors.of(anchors, start) if anchors else None
    directions = [Direction(start, first, second, voxels, own_anchors, pair.guides)]
    if pair.has_inverse:
        inverses = backward or [nearest_inverse(each) for each in starts]
        start_back = InitialWarp.of(inverses, _overlap(moving, reached))
        directions.append(directions[0].reversed(start_back, anchors))
    count = max(1, sum(level.known.size <= _ROUGH for level in first)) if rough else len(first)
    levels, misses = yield from between(begin, end, register_levels(directions, count))

    wanted = 1 if is_exchanged else 0
    start, results = directions[wanted].start, [level[wanted] for level in levels]
    spline = yield from with_progress(_spline(results[-1].change, start, whole), end, 0.98, 6)
    grid = whole.at_most(_MAP_NODES)
    variance = error_variance(results, misses[wanted], start, grid)
    yield 1.0
    return DenseEstimate(spline, grid, variance, MATCH_TAIL)


def _levels(side: Side, block: Grid, voxels: Sequence[float]) -> Steps[list[Level]]:
    """A block of an image in voxels of each size. It is read anew, to have all of its detail."""
    yield 0.0
    levels = [side.read(block, spacing_for(block, voxels[-1]))]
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
    # A slice gets the same warp on each side of it.
    layers = (MARGIN + 1) * ~extended_axes(lattice)
    warp = np.pad(warp, [(0, 0), *np.c_[layers, layers][::-1]], "edge")
    lattice = lattice.padded(layers)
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
        if grid.dimension != dimension or extended_dimension(grid) < 2:
            raise ValueError(f"the mapping is {dimension}D, but an image has size {size}")
        return image

    image, mask = flat(side.image), None if side.mask is None else flat(side.mask)
    return side if image is side.image and mask is side.mask else Side(image, mask)
