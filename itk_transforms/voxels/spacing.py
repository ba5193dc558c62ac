"""The size of pixels: bringing two images to one scale, and keeping an image's own in a warp."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.units import MILLIMETRES
from itk_transforms.voxels.grid import Grid, has_same_extent, wide

_ALIKE = 1e-3  # Spacings that differ by less are taken for equal.
_PROBES = 4**3  # Points at which the transform's turn and zoom are averaged.


def source_voxel(source: Grid, transform: Transform, target: Grid) -> Floats:
    """The edges of a voxel of `source` in voxels of `target`, along the target's axes.

    Each axis takes the source's axis that the transform turns it to. Where both images know their
    size, the voxel keeps it. Otherwise the transform's zoom tells.
    """
    n, m = transform.dimension, transform.moving_dimension
    if n > target.dimension or m > source.dimension:
        raise ValueError("the mapping is 3D, but the image is 2D: fit it on 2D points")
    jacobian = transform.jacobian(target.at_most(_PROBES).points()[:, :n]).mean(axis=0)
    steps = np.linalg.pinv(source.direction[:m, :m]) @ jacobian @ target.direction[:n, :n]
    axes = list(range(n))
    partners = list(max(permutations(range(m), n), key=lambda order: abs(steps[order, axes]).sum()))
    zoom = np.linalg.norm(steps * target.spacing[:n] / source.spacing[:m, None], axis=0)[axes]
    stated = _millimetres(source)[partners] / _millimetres(target)[axes]
    edges = np.ones(target.dimension)
    edges[axes] = np.where(np.isnan(stated), 1 / zoom, stated)
    return np.where(wide(target), edges, 1)


def with_voxel(grid: Grid, edges: Floats) -> Grid:
    """The same frame, from the same first voxel, in voxels that are `edges` times as long."""
    size = np.ceil(np.round(grid.size / edges, 3)).astype(int)
    return replace(grid, size=tuple(size.tolist()), spacing=grid.spacing * edges)


def in_proportion(grid: Grid) -> Grid:
    """The grid with the specimen's proportions, which ITK does not give a stack or oblong pixels.

    x keeps its spacing. Slices of unknown thickness are as thick as a pixel is wide.
    """
    if (own := grid.calibration) is None:
        return grid
    edges = _millimetres(grid) if own.measured else np.append(grid.spacing[:2], np.nan)
    ratios = np.nan_to_num(edges[: grid.dimension] / edges[0], nan=1)
    spacing = np.where(wide(grid), grid.spacing[0] * ratios, grid.spacing)
    return _stretched(grid, spacing)


def to_scale(fixed: Grid, moving: Grid) -> tuple[Grid, Grid]:
    """Both grids in proportion and at one scale, so that a rigid motion is not taken for a zoom.

    ITK ignores most calibrations, and heeds a print's DPI. Here, two pictures have pixels of one
    size unless both were measured.

    >>> from itk_transforms import calibrate
    >>> pictures = (calibrate(np.zeros((8, 8)), size) for size in (0.5, 2))
    >>> [grid.spacing.tolist() for grid in to_scale(*map(Grid.of, pictures))]
    [[0.25, 0.25], [1.0, 1.0]]
    """
    grids = [in_proportion(fixed), in_proportion(moving)]
    lengths = [_millimetres(grid)[0] / grid.spacing[0] for grid in grids]
    if fixed.calibration and moving.calibration and np.isnan(lengths).any():
        lengths = [1 / grid.spacing[0] for grid in grids]
    # Errors are lengths in the moving image, so the fixed one is rescaled if it can be.
    side = 0 if fixed.calibration else 1
    if np.isfinite(zoom := lengths[side] / lengths[1 - side]):
        grids[side] = _stretched(grids[side], grids[side].spacing * zoom)
    return grids[0], grids[1]


def at_true_size(grid: Grid, unit: str = "mm") -> Grid:
    """The grid whose spacing is its measured pixel size in `unit`. Any other grid stays.

    >>> from itk_transforms import calibrate
    >>> at_true_size(Grid.of(calibrate(np.zeros((8, 8)), 500))).spacing.tolist()
    [0.5, 0.5]
    """
    if np.isnan(edges := _millimetres(grid))[0] or grid.calibration is None:
        return grid
    return _stretched(grid, np.nan_to_num(edges, nan=edges[0]) / MILLIMETRES[unit])


def back_on(grid: Grid, picture: Grid) -> Grid:
    """A grid that covers a calibrated picture at its true size, in the picture's physical space.

    Any other grid stays, such as that of labels that were drawn on the picture in Slicer.
    """
    true = at_true_size(picture)
    if grid.dimension != picture.dimension or np.isnan(_millimetres(picture)[0]):
        return grid
    own = at_true_size(grid)
    spacing = own.spacing * (zoom := picture.spacing / true.spacing)
    if not has_same_extent(own, true) or np.allclose(spacing / grid.spacing, 1, atol=_ALIKE):
        return grid
    return replace(own, origin=own.origin * zoom, spacing=spacing, calibration=picture.calibration)


def _stretched(grid: Grid, spacing: Floats) -> Grid:
    """The same calibrated voxels, with another spacing in the physical space."""
    if (own := grid.calibration) is None or np.allclose(spacing / grid.spacing, 1, atol=_ALIKE):
        return grid
    moved = replace(grid, origin=grid.origin * spacing / grid.spacing, spacing=spacing)
    scale = tuple((grid.pixel_size / spacing).tolist())
    return replace(moved, calibration=replace(own, scale=scale))


def _millimetres(grid: Grid) -> Floats:
    """A voxel's edges, or NaN where they are unknown."""
    if grid.calibration is None:
        return grid.spacing
    known = grid.calibration.scale_in("mm") * grid.spacing
    return np.where(grid.calibration.measured, known, np.nan)
