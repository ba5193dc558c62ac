"""Between SimpleITK's images, their grids and their arrays."""

from __future__ import annotations

import ctypes
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid as Grid


def lifted(points: Floats, grid: Grid) -> Floats:
    """Points with as many coordinates as the grid: 2D points lie in its one axial slice."""
    return np.hstack([points, np.tile(grid.origin[points.shape[1] :], (len(points), 1))])


def covering(extent: Grid, size: tuple[int, ...]) -> Grid:
    """A grid of this size whose voxels fill the same space as those of `extent`."""
    ratio = np.divide(extent.size, size)
    origin = extent.to_physical((ratio - 1) / 2)
    return replace(extent, size=size, origin=origin, spacing=extent.spacing * ratio)


def writable(image: sitk.Image) -> np.ndarray:
    """The voxels of a new image, to fill in place. The image must outlive the array.

    SimpleITK's own ways in are a copy of the whole image, or a paste that is several times slower.
    """
    view = sitk.GetArrayViewFromImage(image)
    memory = (ctypes.c_byte * view.nbytes).from_address(view.ctypes.data)
    return np.frombuffer(memory, view.dtype).reshape(view.shape)


def window(start: ArrayLike, size: ArrayLike) -> tuple[slice, ...]:
    """The slices, x first as SimpleITK takes them, of a block that begins at index `start`."""
    bounds = np.array([start, np.add(start, size)]).T.tolist()
    return tuple(slice(*ends) for ends in bounds)
