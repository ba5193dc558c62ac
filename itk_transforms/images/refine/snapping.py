"""Moving one click to its best match nearby."""

import numpy as np

from itk_transforms.errors import MatchError
from itk_transforms.files.images import ImageLike
from itk_transforms.images.comparing import check_images, voxel_of
from itk_transforms.images.constants import SNAP_WINDOW
from itk_transforms.images.matching.likelihoods import by_structure
from itk_transforms.images.matching.volume import CostVolume
from itk_transforms.images.metrics.cost_volume import Cells
from itk_transforms.images.pair import Pyramids, Side
from itk_transforms.images.pyramid import Pyramid
from itk_transforms.images.refine.clicks import fit_of
from itk_transforms.inputs.placement import voxels_for
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping, require_fit
from itk_transforms.voxels.grid import (
    Grid,
    enclosing_box,
    extended_axes,
    extended_dimension,
    in_grid_dimension,
)


def snap(fixed: ImageLike, moving: ImageLike, mapping: Mapping, index: int) -> Floats:
    """The point near pair `index`'s moving point that looks most like its fixed point.

    The search reaches past where the other pairs put the point. It raises `MatchError` if nothing
    there matches better than chance.
    """
    require_fit(mapping)
    fixed, moving = voxels_for(mapping, "fixed", fixed), voxels_for(mapping, "moving", moving)
    check_images(fixed, moving, None, mapping.dimension)
    count, grid = len(mapping.fixed), Grid.of(fixed)
    if not -count <= index < count:
        raise ValueError(f"expected the row of one of the {count} pairs, not {index}")
    point, name = mapping.fixed[[index]], mapping.labels[index]
    best: Floats = mapping.moving[index]
    if not grid.contains(
        grid.to_physical(grid.to_index(in_grid_dimension(point, grid)) * extended_axes(grid))
    ):
        raise ValueError(f"pair {name} lies outside the fixed image")

    # The others give the patch its shape, which a wrong click would distort.
    rows = mapping.inliers & (np.arange(count) != index % count)
    others = fit_of(mapping, rows) if rows.sum() > mapping.dimension else mapping
    patch, stretch = SNAP_WINDOW[extended_dimension(grid)], others.stretch
    finest = max(voxel_of(grid), voxel_of(Grid.of(moving)) / stretch)
    reach = float(np.linalg.norm(others(point) - best)) / stretch + patch * finest
    sides, has_matched = (Side(fixed), Side(moving)), False
    for octave in range(max(1, int(np.ceil(np.log2(reach / (2 * patch * finest))))), -1, -1):
        guess = others.moved(others.fixed, others.moving + best - others(point))
        if (match := _match(*sides, guess, point, finest * 2**octave, reach)) is not None:
            best, reach, has_matched = match, patch * finest * 2**octave, True
    if not has_matched:
        raise MatchError(f"nothing near pair {name} looks like its fixed point")
    return best


def _match(
    fixed: Side, moving: Side, guess: Mapping, point: Floats, voxel: float, reach: float
) -> Floats | None:
    """The point's partner, as voxels of this size show it, unless chance does as well."""
    patch = SNAP_WINDOW[extended_dimension(Grid.of(fixed.image))] * voxel
    images = Pyramids(
        _around(fixed, point, 4 * patch), _around(moving, guess(point), 6 * patch * guess.stretch)
    )
    first, mapped = images.fixed.level(voxel), images.local(guess)
    second = images.moving.level(voxel * guess.stretch).on(first.grid, mapped(first.grid.points()))
    centre = images.fixed.from_physical(in_grid_dimension(point, images.fixed.place))
    cells = Cells.over(first.grid, patch, 1, min(reach, 2 * patch), on=centre[0])
    volume = CostVolume(cells, voxel, first, second, by_structure)
    cell = np.linalg.norm(cells.grid.points() - centre, axis=1).argmin()
    if not volume.beyond_chance[cell]:
        return None
    peak = volume.shifts[volume.likelihoods[:, cell].argmax()]
    shift = volume.posterior(peak[:, None], 2)[0][:, cell] * voxel
    there = images.fixed.to_physical(centre + shift) - images.fixed.to_physical(centre)
    return guess(point[0] + there[0, : guess.dimension])


def _around(side: Side, point: Floats, reach: float) -> Pyramid:
    """The pyramid of the block of an image that lies within this distance of a point."""
    grid = Grid.of(side.image)
    centre = grid.to_index(in_grid_dimension(point, grid))
    corners = np.r_[centre - reach / grid.spacing, centre + reach / grid.spacing]
    return side.pyramid_of(grid.block(*enclosing_box(corners, grid, 1)))
