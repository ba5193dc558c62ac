"""The tile stage: from an overview's result down to full resolution, octave by octave.

Each octave reads only the tiles where the one before found the images alike. So bare glass is read
only at the coarsest, and neighbouring sections are refined only until their detail differs.
"""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from itk_transforms.files.large.level import StoredLevel
from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.constants import LEAST_SCALE, SMOOTHING, TILE_CELL
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.separable import smoothed_on
from itk_transforms.images.pair import Pair
from itk_transforms.images.slides import splines
from itk_transforms.images.slides.cells import Cells, cell_equations
from itk_transforms.images.slides.correction import TileCorrection, tile_correction
from itk_transforms.images.steps import Steps, between
from itk_transforms.images.work import Task, Work
from itk_transforms.points.arrays import Bools, Ints
from itk_transforms.points.findings import Finding
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid, block_slices, covering, enclosing_box

_TILE = {2: 2048, 3: 256}  # Voxels along the side of what one task reads.
_ALIGNED = 512  # Voxels. A task begins at a multiple of this, as the tiles in a file do.
_MOST_CELLS = 2**21  # The most cells of an octave. The result has about as many nodes.
_PASSES = 3  # The most passes over an octave. A place is read again if it moved by over a voxel.


@dataclass(frozen=True, eq=False)
class _Octave:
    """Both images at one resolution, and a grid of `cells`.

    A cell spans `cell` fixed voxels along each axis, and the grid begins at the voxel `first`.
    """

    fixed: StoredLevel
    moving: StoredLevel
    cell: Ints
    first: Ints
    cells: Grid

    @classmethod
    def over(cls, part: Grid, fixed: StoredLevel, moving: StoredLevel, side: float) -> _Octave:
        """With cells of about this side, over a part of the fixed space."""
        grid = fixed.grid
        side = max(side, TILE_CELL[grid.dimension][0] * grid.spacing.min())
        cell = 2 ** np.log2(side / grid.spacing).round().clip(1, np.log2(grid.size)).astype(int)
        low, size = enclosing_box(grid.to_index(part.padded(1).corners), grid)
        first = low // _ALIGNED * _ALIGNED
        counts = np.maximum((low + size - first) // cell, 1)
        first = np.minimum(first, grid.size - cell)
        cells = covering(grid.block(first, counts * cell), tuple(counts.tolist()))
        return cls(fixed, moving, cell, first, cells)

    @property
    def voxel(self) -> float:
        return float(self.fixed.grid.spacing.min())


def tile_steps(
    fixed: Sequence[StoredLevel],
    moving: Sequence[StoredLevel],
    pair: Pair,
    rough: DenseEstimate,
    work: Work,
) -> Steps[tuple[DenseEstimate, Finding]]:
    """Refine the result for a `pair` of overviews on the images' octaves, which are finest first.

    The finding says down to which resolution the images agreed.
    """
    part, pieces = Grid.of(pair.fixed.image), pair.fixed.pieces
    octaves = _octaves(part, fixed, moving, rough.spline.stretch)
    spline, variance = splines.as_fine_as(octaves[-1].cells, rough.spline, part), rough.variance
    grid, reached = octaves[0].cells, []
    wanted = _known(pair, spline, grid)
    tissue = (pieces.labels > 0) & _known(pair, spline, pieces.grid)
    name = f"tiles {zlib.crc32(part.corners.tobytes())}"  # Each piece of tissue keeps its own.
    marks = np.cumsum([0, *(math.prod(each.fixed.grid.size) for each in octaves)])
    for number, shares in enumerate(itertools.pairwise(marks / marks[-1])):
        octave = octaves[number]
        wanted = smoothed_on(grid, octave.cells, 0.5)(wanted.astype(np.float32)) > 0.5
        grid = octave.cells
        steps = _corrected_on_octave(f"{name} {number}", octave, spline, wanted, work)
        finer, found = yield from between(*shares, steps)
        wanted = found.correlation > 0
        if not wanted.any():
            break
        spline = splines.blended(spline, finer, wanted, grid)
        variance = _variance_after(variance, rough, octave, found)
        agrees = smoothed_on(grid, pieces.grid, 0.5)(wanted.astype(np.float32)) > 0.5
        reached.append((octave.fixed.grid, (agrees & tissue).sum() / max(tissue.sum(), 1)))
    return replace(rough, spline=spline, variance=variance), _resolution_finding(reached)


def _octaves(
    part: Grid, fixed: Sequence[StoredLevel], moving: Sequence[StoredLevel], stretch: float
) -> list[_Octave]:
    """Each fixed level that the moving image can match in detail, coarsest first."""
    sizes = np.array([voxel_of(level.grid) / stretch for level in moving])
    own = [level for level in fixed if 2**0.5 * voxel_of(level.grid) > sizes[0]] or fixed[-1:]
    side = TILE_CELL[part.dimension][1] * own[0].grid.spacing.min()
    while np.prod(part.size * part.spacing / side) > _MOST_CELLS:
        side *= 2
    others = (moving[np.abs(np.log(sizes / voxel_of(level.grid))).argmin()] for level in own)
    return [_Octave.over(part, *both, side) for both in zip(own, others, strict=True)][::-1]


def _known(pair: Pair, spline: Spline, cells: Grid) -> Bools:
    """The cells that both images show, inside any mask."""
    here = cells.points()
    shares = [
        side.pyramid.finest.at(side.pyramid.from_physical(points))[1]
        for side, points in ((pair.fixed, here), (pair.moving, spline.map(here)))
    ]
    return np.asarray(np.minimum(*shares).reshape(cells.size[::-1]) > 0.5)


def _corrected_on_octave(
    name: str, octave: _Octave, spline: Spline, wanted: Bools, work: Work
) -> Steps[tuple[Spline, TileCorrection]]:
    """Correct the spline on one octave, and again wherever it has moved far.

    The spline's ripples may be a coarser octave's noise. They are taken out, and put back where
    the cells confirm them.
    """
    correlation, variance = np.zeros((2, *wanted.shape), np.float32)
    grid, voxel = octave.cells, np.float32(octave.voxel)
    for number, shares in enumerate(itertools.pairwise(1 - 0.25 ** np.arange(_PASSES + 1))):
        smooth = spline if number else splines.without_ripples(spline, grid)
        cells = yield from between(
            *shares, _cell_equations(f"{name}.{number}", octave, smooth, wanted, work)
        )
        found = tile_correction(cells, splines.shifts_between(smooth, spline, grid) / voxel)
        spline = splines.blended(smooth, spline, found.confirmed, grid)
        spline = splines.after(spline, found.shifts * voxel, grid)
        correlation[wanted], variance[wanted] = found.correlation[wanted], found.variance[wanted]
        is_far = np.linalg.norm(found.shifts, axis=0) > 1
        wanted = wanted & ndimage.maximum_filter(is_far, 7)
        if not wanted.any():
            break
    return spline, replace(found, correlation=correlation, variance=variance)


def _cell_equations(
    name: str, octave: _Octave, spline: Spline, wanted: Bools, work: Work
) -> Steps[Cells]:
    """The equations of the wanted cells. Each task reads the wanted part of one tile."""
    grid, cell, boxes = octave.cells, octave.cell, {}
    for row, (start, tile) in enumerate(grid.tiles(np.maximum(_TILE[grid.dimension] // cell, 1))):
        if len(index := np.argwhere(wanted[block_slices(start, tile.size)[::-1]])):
            boxes[row] = enclosing_box(np.add(start, index[:, ::-1], dtype=float), grid)

    def task(row: int) -> Task:
        start, size = boxes[row]
        box, own = (
            (octave.first + start * cell, size * cell),
            wanted[block_slices(start, size)[::-1]],
        )
        part = splines.within(spline, octave.fixed.grid.block(*box))
        return partial(cell_equations, octave.fixed, octave.moving, part, box, cell, own)

    results = yield from work.steps(name, list(boxes), task)
    if results.errors:
        raise ValueError(results.errors[min(results.errors)])
    cells = Cells.blank(wanted.shape)
    for row in results.rows:
        cells.put(boxes[row][0], results[row])
    return cells


def _variance_after(
    variance: np.ndarray, rough: DenseEstimate, octave: _Octave, found: TileCorrection
) -> Array:
    """The error's variance after an octave.

    The share (1 - correlation)^2 of the earlier variance remains. The rest is replaced by the
    noise of the correction, plus the least error that a voxel of this size leaves.
    """
    to_map = smoothed_on(octave.cells, rough.grid, SMOOTHING)
    left = (1 - to_map(found.correlation).clip(0, 1)) ** 2
    own = (to_map(found.variance) + LEAST_SCALE**2) * (octave.voxel * rough.spline.stretch) ** 2
    return np.asarray(left * variance + (1 - left) * own, np.float32)


def _resolution_finding(reached: Sequence[tuple[Grid, float]]) -> Finding:
    """A note on the finest detail that agreed.

    `reached` holds each octave's grid, coarsest first, and the share of the tissue that agreed.
    """
    names = ["that of the overviews", *(pixel_of(grid) for grid, _ in reached)]
    shares = -np.diff([1, *(share for _, share in reached), 0])
    parts = [f"{name}, {s:.0%}" for name, s in zip(names, shares, strict=True) if s >= 0.01]
    return Finding(
        "note", f"The finest detail that agreed, by share of the tissue: {'; '.join(parts[::-1])}."
    )


def pixel_of(grid: Grid) -> str:
    """A level's resolution, for a reader."""
    own, noun = grid.calibration, "pixels" if grid.dimension == 2 else "voxels"
    if own and not own.measured:
        return f"{grid.size[0]:,} {noun} across"
    return f"{noun} of {grid.pixel_size[0]:.3g} {grid.units[0]}"
