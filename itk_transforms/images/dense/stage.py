"""The dense stage from end to end: the levels from coarse to fine, and the spline that results."""

import itertools
from collections.abc import Generator

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.folds import unfolded
from itk_transforms.images.dense.likelihood import Level
from itk_transforms.images.dense.pyramid import (
    MARGIN,
    Picture,
    anatomy,
    block_around,
    covering,
    voxel_of,
    voxel_sizes,
)
from itk_transforms.images.dense.search import (
    STEPS,
    STIFFNESSES,
    Estimate,
    descend,
    validated,
)
from itk_transforms.images.dense.start import Start
from itk_transforms.images.dense.uncertainty import TAIL, error_variance
from itk_transforms.images.grid import Grid, wide
from itk_transforms.images.steps import Steps, counted
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline

_REACH = 0.15  # Of the anatomy's extent: how far beyond the start the moving image is kept.
_MAP_NODES = 2**17  # Of the maps of uncertainty.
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
        start: Fixed to moving, right to within about a tenth of the anatomy's width.
        mask: Where in the fixed space to compare the images: its nonzero voxels, on any grid.
        anchors: Pairs to heed as well: fixed points, (N, D), moving points, (N, D), and the
            variance of each pair's coordinates in the moving space, (N,).
    """
    fixed, moving = (_in_plane(image, start.dimension) for image in (fixed, moving))
    box = anatomy(fixed, None if mask is None else (mask := _in_plane(mask, start.dimension)))
    origin = Start.of(start, box)
    pairs = None if anchors is None else Anchors.of(anchors, origin, box)
    begin, middle, end = _SHARES
    levels = yield from counted(_levels(fixed, moving, origin, box, mask), 0, begin, 7)

    estimates = [Estimate.of(levels[-1], np.zeros_like(levels[-1].start))]
    sizes = np.cumsum([0] + [level.start.size for level in levels[:0:-1]])
    marks = itertools.pairwise(begin + (middle - begin) * sizes / sizes[-1])
    for (level, finer), (first, last) in zip(itertools.pairwise(levels[::-1]), marks, strict=True):
        search = validated(level, finer, estimates[-1], pairs)
        estimates.append((yield from counted(search, first, last, 2 * STEPS * len(STIFFNESSES))))

    # No finer level can judge the finest, so it follows the choice of the one before. If the
    # start was as good as every coarser level could make it, the finest may still polish it.
    finest, found = levels[0], estimates[-1]
    change, helped = found.change, any(estimate.choice is not None for estimate in estimates)
    if found.choice is not None or (found.beats_chance and not helped):
        polish = descend(finest, change, STIFFNESSES[found.choice or 0], pairs)
        change = yield from counted(polish, middle, end, 2 * STEPS)

    spline = yield from counted(_spline(finest, change, origin, Grid.of(fixed)), end, 0.98, 6)
    grid, held_out = Grid.of(fixed).at_most(_MAP_NODES), [e.held_out for e in estimates]
    variance = error_variance(finest, change, held_out, origin, grid)
    yield 1.0
    return DenseEstimate(spline, grid, variance, TAIL)


def _levels(
    fixed: sitk.Image, moving: sitk.Image, start: Start, box: Grid, mask: sitk.Image | None
) -> Generator[None, None, list[Level]]:
    """The levels, finest first. The finest has the voxels of the coarser image."""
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
        if Level(*probes, start, box, voxels[1]).is_inverted():
            first, second = bare
    yield
    levels = [Level(first, second, start, box, voxels[0])]
    yield
    for voxel in voxels[1:]:
        first, second = first.shrunk(voxel), second.shrunk(voxel * start.stretch)
        levels.append(Level(first, second, start, box, voxel))
    return levels


def _spline(
    level: Level, change: Array, start: Start, fixed: Grid
) -> Generator[None, None, Spline]:
    """The start over the whole image, plus the change, which is constant beyond the box."""
    lattice = covering(level.lattice, fixed)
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
