"""The dense stage from end to end: the levels from coarse to fine, and the spline that results."""

import itertools
from collections.abc import Generator

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.arrays import Array, interpolate
from itk_transforms.images.dense.folds import unfolded
from itk_transforms.images.dense.likelihood import Level
from itk_transforms.images.dense.pyramid import (
    MARGIN,
    Picture,
    anatomy,
    block_around,
    continued,
    voxel_sizes,
)
from itk_transforms.images.dense.search import (
    STEPS,
    STIFFNESSES,
    Proposal,
    polished,
    validated,
)
from itk_transforms.images.dense.start import Start
from itk_transforms.images.dense.uncertainty import error_variance
from itk_transforms.images.steps import Steps, counted
from itk_transforms.points.arrays import Floats
from itk_transforms.points.process.calibration import MATCH_TAIL
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid, wide

_REACH = 0.15  # Of the anatomy's extent: how far beyond the start the moving image is kept.
_MAP_NODES = 2**17  # Of the maps of uncertainty.
_UNREFINED = 2  # Times the variance: the steps not taken would have corrected as much again.
_SHARES = 0.12, 0.5, 0.88  # Of the time: when the search begins, reaches the finest level, ends.


def dense_steps(
    fixed: sitk.Image,
    moving: sitk.Image,
    start: Transform,
    *,
    mask: sitk.Image | None = None,
    anchors: tuple[Floats, Floats, Floats] | None = None,
) -> Steps[DenseEstimate]:
    """Refine a mapping down to the voxel. Yields the fraction done; to cancel, stop iterating.

    Args:
        start: Fixed to moving, right to within about a twentieth of the anatomy's width.
        mask: Where in the fixed space to compare the images: its nonzero voxels, on any grid.
        anchors: Pairs to heed as well: fixed points, (N, D), moving points, (N, D), and the
            variance of each pair's coordinates in the moving space, (N,).
    """
    begin, middle, end = _SHARES
    levels, origin, whole = yield from counted(_levels(fixed, moving, start, mask), 0, begin, 7)
    pairs = None if anchors is None else Anchors.of(anchors, origin)

    proposals = [Proposal.of(levels[-1], np.zeros_like(levels[-1].start))]
    sizes = np.cumsum([0] + [level.start.size for level in levels[:0:-1]])
    marks = itertools.pairwise(begin + (middle - begin) * sizes / sizes[-1])
    for (level, finer), (first, last) in zip(itertools.pairwise(levels[::-1]), marks, strict=True):
        search = validated(level, finer, proposals[-1], pairs)
        proposals.append((yield from counted(search, first, last, 2 * STEPS * len(STIFFNESSES))))

    # If the start was as good as every coarser level could make it, the finest may still polish it.
    finest, found = levels[0], proposals[-1]
    change, helped = found.change, any(proposal.choice is not None for proposal in proposals)
    if found.choice is not None or (found.beats_chance and not helped):
        change = yield from counted(polished(finest, found, pairs), middle, end, 2 * STEPS)

    spline = yield from counted(_spline(finest, change, origin, whole), end, 0.98, 6)
    grid, held_out = whole.at_most(_MAP_NODES), [p.held_out for p in proposals]
    variance = error_variance(finest, change, held_out, origin, grid)
    yield 1.0
    return DenseEstimate(spline, grid, variance, MATCH_TAIL)


def error_steps(
    fixed: sitk.Image, moving: sitk.Image, start: Transform, points: Floats, mask: sitk.Image | None
) -> Steps[Floats]:
    """The squared scale, per axis, of a mapping's error at some fixed points, by how well the
    images agree under it. It comes from the uncertainty of a dense stage that takes no step.
    """
    levels, origin, whole = yield from counted(_levels(fixed, moving, start, mask), 0, 0.6, 7)
    agreements = []
    for level in reversed(levels):
        agreements.append(level.agreement(level.start))
        yield 0.9
    grid = whole.at_most(_MAP_NODES)
    variance = error_variance(levels[0], 0 * levels[0].start, agreements, origin, grid)
    return _UNREFINED * interpolate(variance, grid.to_index(points).T[::-1].astype(np.float32))[0]


def _levels(
    fixed: sitk.Image, moving: sitk.Image, mapping: Transform, mask: sitk.Image | None
) -> Generator[None, None, tuple[list[Level], Start, Grid]]:
    """The levels, finest first; the mapping as their start; and the fixed image's grid.

    The finest level has the voxels of the coarser image.
    """
    fixed, moving = (_in_plane(image, mapping.dimension) for image in (fixed, moving))
    mask = None if mask is None else _in_plane(mask, mapping.dimension)
    box = anatomy(fixed, mask)
    start = Start.of(mapping, box)
    reached = block_around(start.reached, Grid.of(moving), _REACH)
    voxels = voxel_sizes(box, Grid.of(fixed), voxel_of(reached) / start.stretch)
    first = yield from Picture.of(fixed, box, voxels[0])
    first = first if mask is None else first.within(mask)
    second = yield from Picture.of(moving, reached, voxels[0] * start.stretch)
    # Zeros around the anatomy are darker than it in any image. Between inverted images, that false
    # edge would be matched with true ones.
    bare = first.without_padding(), second.without_padding()
    if bare[0] is not first or bare[1] is not second:
        probes = bare[0].shrunk(voxels[1]), bare[1].shrunk(voxels[1] * start.stretch)
        if Level(*probes, start, voxels[1]).is_inverted():
            first, second = bare
    yield
    levels = [Level(first, second, start, voxels[0])]
    yield
    for voxel in voxels[1:]:
        first, second = first.shrunk(voxel), second.shrunk(voxel * start.stretch)
        levels.append(Level(first, second, start, voxel))
    return levels, start, Grid.of(fixed)


def _spline(
    level: Level, change: Array, start: Start, fixed: Grid
) -> Generator[None, None, Spline]:
    """The start over the whole image, plus the change, which is constant beyond the box."""
    lattice = continued(level.lattice, fixed)
    before = lattice.to_index(level.lattice.origin).round().astype(int)
    after = np.array(lattice.size) - level.lattice.size - before
    warp = np.pad(change * np.float32(level.voxel), [(0, 0), *np.c_[before, after][::-1]], "edge")
    warp += start.coefficients(lattice)
    layers = (MARGIN + 1) * ~wide(lattice)  # A slice gets the same warp on each side of it.
    warp = np.pad(warp, [(0, 0), *np.c_[layers, layers][::-1]], "edge")
    lattice = lattice.block(-layers, lattice.size + 2 * layers)
    warp = yield from unfolded(warp, lattice.spacing[::-1].astype(np.float32))
    frame = lattice.direction[:, ::-1].astype(np.float32)
    return Spline(start.matrix, lattice, np.tensordot(warp, frame, (0, 1)))


def _in_plane(image: sitk.Image, dimension: int) -> sitk.Image:
    """An image of one axial slice as a 2D image, if the mapping is 2D."""
    size = image.GetSize()
    if dimension == 2 and size[2:3] == (1,):
        image = image[(slice(None), slice(None), *[0] * (len(size) - 2))]
    grid = Grid.of(image)
    if grid.dimension != dimension or wide(grid).sum() < 2:
        raise ValueError(f"the mapping is {dimension}D, but an image has size {size}")
    return image
