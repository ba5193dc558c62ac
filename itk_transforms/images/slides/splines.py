"""What the tile stage does to a spline whose lattice runs along the fixed image's axes."""

from dataclasses import replace

import numpy as np

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.constants import ANTIALIAS, RIPPLE, SMOOTHING
from itk_transforms.images.dense.arrays import Array, central_difference
from itk_transforms.images.dense.geometry import continued
from itk_transforms.images.dense.separable import prefilter, smoothed_on, spline_on
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid, block_slices, enclosing_box


def within(spline: Spline, grid: Grid) -> Spline:
    """The part of a spline that a grid needs."""
    start, size = enclosing_box(spline.grid.to_index(grid.corners), spline.grid, 3)
    coefficients = spline.coefficients[block_slices(start, size)[::-1]]
    return replace(spline, grid=spline.grid.block(start, size), coefficients=coefficients)


def as_fine_as(cells: Grid, spline: Spline, fixed: Grid) -> Spline:
    """The same spline over a fixed grid, with nodes at least as close as these cells."""
    spacing = np.minimum(cells.spacing, spline.grid.spacing)
    lattice = continued(replace(cells, spacing=spacing), fixed)
    values = spline_on(spline.grid, lattice)(_components(spline))
    return _with_components(replace(spline, grid=lattice), prefilter(values.shape[1:])(values))


def without_ripples(spline: Spline, cells: Grid) -> Spline:
    """The spline without the waves that are too short for these cells' windows to correct.

    Twicing (Tukey, 1977) adds back the blur of what one blur removes, so longer waves keep their
    height.
    """
    grid, values = spline.grid, _components(spline)
    smooth = smoothed_on(grid, grid, RIPPLE * voxel_of(cells) / voxel_of(grid))
    once = smooth(values)
    return _with_components(spline, once + smooth(values - once))


def blended(old: Spline, new: Spline, shares: np.ndarray, cells: Grid) -> Spline:
    """The old spline, mixed with these shares of the new one, cell by cell."""
    shares = smoothed_on(cells, old.grid, SMOOTHING)(shares.astype(np.float32))
    return _with_components(old, _components(old) + shares * (_components(new) - _components(old)))


def shifts_between(old: Spline, new: Spline, cells: Grid) -> Array:
    """How far each cell moves from one spline to the other, [component, z, y, x]."""
    along = np.tensordot(_frame(old).T, _components(new) - _components(old), 1)
    return smoothed_on(old.grid, cells, ANTIALIAS)(along)


def after(spline: Spline, shifts: Array, cells: Grid) -> Spline:
    """The spline after small shifts d of the cells. To first order u becomes u + d + (grad u) d."""
    before = _components(spline)
    shifts = prefilter(before.shape[1:])(spline_on(cells, spline.grid)(shifts))
    values = before + np.tensordot(_frame(spline), shifts, 1)
    for axis, step in enumerate(spline.grid.spacing[::-1]):
        values += central_difference(before, axis + 1) * (shifts[axis] / np.float32(2 * step))
    return _with_components(spline, values)


def _frame(spline: Spline) -> Array:
    return spline.grid.direction[:, ::-1].astype(np.float32)


def _components(spline: Spline) -> Array:
    return np.asarray(np.moveaxis(spline.coefficients, -1, 0), np.float32)


def _with_components(spline: Spline, components: Array) -> Spline:
    return replace(spline, coefficients=np.moveaxis(components, 0, -1))
