"""The size of pixels: bringing two images to one scale, and keeping an image's own in a warp."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.units import MILLIMETRES
from itk_transforms.voxels.grid import Grid, extended_axes, has_same_extent

_ALIKE = 1e-3  # Spacings whose relative difference is smaller count as equal.
_PROBES = 4**3  # The transform's Jacobian is averaged over so many points.


def source_voxel(source: Grid, transform: Transform, target: Grid) -> Floats:
    """The edges of a voxel of `source` in voxels of `target`, along the target's axes.

    Each target axis is paired with the source axis that the transform turns it to. If both images
    state their voxel size, the voxel keeps its physical size. Otherwise the transform's scale gives
    it.
    """
    n, m = transform.dimension, transform.moving_dimension
    if n > target.dimension or m > source.dimension:
        raise ValueError("the mapping is 3D, but the image is 2D: fit it on 2D points")
    jacobian = transform.jacobian(target.at_most(_PROBES).points()[:, :n]).mean(axis=0)
    steps = np.linalg.pinv(source.direction[:m, :m]) @ jacobian @ target.direction[:n, :n]
    axes = list(range(n))
    source_axes = list(
        max(permutations(range(m), n), key=lambda order: abs(steps[order, axes]).sum())
    )
    zoom = np.linalg.norm(steps * target.spacing[:n] / source.spacing[:m, None], axis=0)[axes]
    stated = _voxel_size_mm(source)[source_axes] / _voxel_size_mm(target)[axes]
    edges = np.ones(target.dimension)
    edges[axes] = np.where(np.isnan(stated), 1 / zoom, stated)
    return np.where(extended_axes(target), edges, 1)


def with_voxel(grid: Grid, edges: Floats) -> Grid:
    """The same frame, from the same first voxel, in voxels that are `edges` times as long."""
    size = np.ceil(np.round(grid.size / edges, 3)).astype(int)
    return replace(grid, size=tuple(size.tolist()), spacing=grid.spacing * edges)


def in_proportion(grid: Grid) -> Grid:
    """The grid with the specimen's true aspect ratio.

    ITK ignores the calibration of a stack's slices and of pixels that are not square. Here x keeps
    its spacing, and slices of unknown thickness are as thick as a pixel is wide.
    """
    if (calibration := grid.calibration) is None:
        return grid
    edges = _voxel_size_mm(grid) if calibration.measured else np.append(grid.spacing[:2], np.nan)
    ratios = np.nan_to_num(edges[: grid.dimension] / edges[0], nan=1)
    spacing = np.where(extended_axes(grid), grid.spacing[0] * ratios, grid.spacing)
    return _with_spacing(grid, spacing)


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
    unit_lengths = [_voxel_size_mm(grid)[0] / grid.spacing[0] for grid in grids]
    if fixed.calibration and moving.calibration and np.isnan(unit_lengths).any():
        unit_lengths = [1 / grid.spacing[0] for grid in grids]
    # Errors are lengths in the moving image, so the fixed one is rescaled if it can be.
    side = 0 if fixed.calibration else 1
    zoom = unit_lengths[side] / unit_lengths[1 - side]
    if np.isfinite(zoom):
        grids[side] = _with_spacing(grids[side], grids[side].spacing * zoom)
    return grids[0], grids[1]


def at_true_size(grid: Grid, unit: str = "mm") -> Grid:
    """The grid with its measured pixel size, in `unit`, as its spacing; unchanged if it has none.

    >>> from itk_transforms import calibrate
    >>> at_true_size(Grid.of(calibrate(np.zeros((8, 8)), 500))).spacing.tolist()
    [0.5, 0.5]
    """
    edges = _voxel_size_mm(grid)
    if grid.calibration is None or np.isnan(edges[0]):
        return grid
    return _with_spacing(grid, np.nan_to_num(edges, nan=edges[0]) / MILLIMETRES[unit])


def in_picture_space(grid: Grid, picture: Grid) -> Grid:
    """A grid that covers a calibrated picture at its true size, moved to the picture's own space.

    This undoes `at_true_size`. Any other grid is returned as it is, such as that of labels that
    were drawn on the picture in Slicer.
    """
    true_picture = at_true_size(picture)
    if grid.dimension != picture.dimension or np.isnan(_voxel_size_mm(picture)[0]):
        return grid
    true_grid = at_true_size(grid)
    zoom = picture.spacing / true_picture.spacing
    origin, spacing = true_grid.origin * zoom, true_grid.spacing * zoom
    is_there_already = np.allclose(spacing / grid.spacing, 1, atol=_ALIKE)
    if is_there_already or not has_same_extent(true_grid, true_picture):
        return grid
    return replace(true_grid, origin=origin, spacing=spacing, calibration=picture.calibration)


def _with_spacing(grid: Grid, spacing: Floats) -> Grid:
    """The same calibrated voxels, with another spacing in the physical space."""
    if (calibration := grid.calibration) is None or np.allclose(
        spacing / grid.spacing, 1, atol=_ALIKE
    ):
        return grid
    moved = replace(grid, origin=grid.origin * spacing / grid.spacing, spacing=spacing)
    scale = tuple((grid.pixel_size / spacing).tolist())
    return replace(moved, calibration=replace(calibration, scale=scale))


def _voxel_size_mm(grid: Grid) -> Floats:
    """A voxel's edges, or NaN where they are unknown."""
    if grid.calibration is None:
        return grid.spacing
    known = grid.calibration.scale_in("mm") * grid.spacing
    return np.where(grid.calibration.measured, known, np.nan)
