"""The search from coarse to fine: on each level, every cell scores every shift nearby."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itk_transforms.images.constants import (
    CHANCE,
    SEARCH_CELL,
    SEARCH_LEVELS,
    SEARCH_WINDOW,
    SIGNIFICANT,
)
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.folds import relaxed
from itk_transforms.images.dense.separable import prefilter, spline_on
from itk_transforms.images.matching.coupling import by_mean_field, by_regression, some_of
from itk_transforms.images.matching.likelihoods import by_appearance, by_structure
from itk_transforms.images.matching.volume import CostVolume
from itk_transforms.images.metrics.cost_volume import Cells
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair
from itk_transforms.images.pyramid import Pyramid
from itk_transforms.images.steps import Steps
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.spline import Spline


@dataclass(frozen=True, eq=False)
class Search:
    """What a search has found.

    Attributes:
        warp: From the fixed space to the moving one; or None, if it has gained nothing.
        is_clear: Whether the images match far better than unrelated ones could be made to.
        points: Physical places in the fixed image that show enough to be matched.
    """

    warp: Transform | None
    is_clear: bool
    points: Floats

    def starts(self, start: Transform) -> list[Transform]:
        """For the dense stage: the warp, if there is one, and the start that it was found from."""
        return [self.warp, start] if self.warp else [start]


def search_steps(pair: Pair, start: Transform) -> Steps[Search]:
    """Search for a warp of the fixed space that should come before `start`."""
    fixed, warp, most_match = pair.fixed.pyramid, None, False
    is_picture = fixed.dimension == 2
    for done, level in enumerate(levels := SEARCH_LEVELS[fixed.dimension]):
        volume = cost_volume(pair, start, level, warp)
        yield (done + 0.5) / len(levels)
        before = _vectors(warp, volume.cells.grid) / np.float32(volume.voxel)
        if (after := (by_regression if is_picture else by_mean_field)(volume, before)) is not None:
            warp = _spline(after, volume)
            most_match |= is_picture and volume.matched_share > 1 / 2
        yield (done + 1) / len(levels)
    rows = some_of(volume.surer_than(volume.usual_gain(1 / 2)))
    points = fixed.to_physical(volume.cells.grid.points(rows))[:, : start.dimension]
    if warp is None:
        return Search(None, False, points)
    whole = chain(_in_physical_space(warp, fixed, start.dimension), start)
    if is_picture:
        return Search(whole if most_match else None, most_match, points)
    # The mean field is fitted to the metrics that vote, and makes both significant by chance.
    vote = Evidence.for_transform(pair, whole).total
    is_clear = vote > 3 * SIGNIFICANT
    has_gained = is_clear or vote > Evidence.for_transform(pair, start).total + 2 * CHANCE
    return Search(whole if has_gained else None, is_clear, points)


def cost_volume(
    pair: Pair, start: Transform, level: tuple[int, int], warp: Spline | None = None
) -> CostVolume:
    """That of one level, about the start and a warp of the fixed pyramid's space before it.

    A picture's outline is left out, since it is often that of a lens or of a probe.
    """
    dimension, (across, reach) = pair.whole.dimension, level
    images = pair.interiors if dimension == 2 else pair.whole
    mapped = images.local(start)
    voxel, stretch = images.spacing_and_stretch(across, mapped)
    first = images.fixed.level(voxel).cropped(reach).around(images.reach(mapped), reach)
    points = first.grid.points() + _vectors(warp, first.grid).reshape(dimension, -1).T
    second = images.moving.level(voxel * stretch).on(first.grid, mapped(points))
    # In an image of few voxels, the cells and the shifts keep their share of its width.
    unit = images.width(stretch) / across
    side, length = max(SEARCH_CELL[dimension] * unit, 3 * voxel), max(reach * unit, 2 * voxel)
    cells = Cells.over(
        first.grid, side, SEARCH_WINDOW[dimension], length, 1 + (length > 10 * voxel)
    )
    return CostVolume(
        cells, voxel, first, second, by_structure if dimension == 2 else by_appearance
    )


def _in_physical_space(warp: Spline, fixed: Pyramid, dimension: int) -> Spline:
    """The same warp, for a mapping of this dimension. A slice's holds on either side of it."""
    grid, axes = fixed.physical(warp.grid), fixed.frame[:dimension, :-1]
    grid = grid.flattened() if dimension == 2 else grid
    vectors = (warp.coefficients @ axes.T).reshape(*grid.size[::-1], dimension)
    return Spline(np.eye(dimension + 1), grid, vectors)


def _spline(vectors: Array, volume: CostVolume) -> Spline:
    """The warp with these displacements of a cost volume's cells, smoothed where it folds."""
    grid, vectors = volume.cells.grid, vectors * np.float32(volume.voxel)
    vectors = relaxed(vectors[::-1], grid.spacing[::-1].astype(np.float32))[0][::-1]
    coefficients = np.moveaxis(prefilter(vectors.shape[1:])(vectors), 0, -1)
    return Spline(np.eye(grid.dimension + 1), grid, coefficients.astype(float))


def _vectors(warp: Spline | None, grid: Grid) -> Array:
    """A warp's displacements on a grid, [axis, z, y, x], with x as the first axis."""
    if warp is None:
        return np.zeros((grid.dimension, *grid.size[::-1]), np.float32)
    return spline_on(warp.grid, grid)(np.moveaxis(warp.coefficients, -1, 0).astype(np.float32))
