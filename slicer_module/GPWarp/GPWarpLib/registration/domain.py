"""The region of fixed space that the transform must cover. The library adds a margin."""

import itertools
import warnings

import numpy as np

from GPWarpLib.scene import volumes
from itk_transforms import Grid, Mapping

NOMINAL_SIZE = 256  # voxels along the longest side, if there is no fixed image
_REACH = 4  # What lands farther away than so many times the size of the data is not covered.


def extent(node, frame):
    """The corners, edge centres and face centres of a node's box, in the frame of the fit."""
    if node.IsA("vtkMRMLVolumeNode"):
        if node.GetImageData() is None:
            return np.empty((0, 3))
        grid = volumes.grid_of(node, frame)
        return grid.to_physical(_box(np.zeros(3), np.array(grid.size) - 1))
    bounds = np.zeros(6)
    node.GetBounds(bounds)
    if (bounds[::2] > bounds[1::2]).any():
        return np.empty((0, 3))
    return frame.from_node(node, _box(bounds[::2], bounds[1::2]))


def covering(mapping, fixed_volume, moving_extent, frame):
    """A grid that holds the landmarks, the fixed volume, and where the moving data will land."""
    grid = volumes.grid_of(fixed_volume, frame) if fixed_volume else None
    points = mapping.fixed if isinstance(mapping, Mapping) else np.empty((0, 3))
    if grid:
        points = np.concatenate([points, grid.corners])
    if not len(points):
        points = np.concatenate([moving_extent, np.zeros((1, 3))])
    if len(moving_extent):
        with warnings.catch_warnings(action="ignore"):
            landed = mapping.inverse(moving_extent)
        # A warp that collapses has an inverse that flies off, or none.
        reach = _REACH * max(np.ptp(points, axis=0).max(), np.ptp(moving_extent, axis=0).max())
        near = np.linalg.norm(landed - points.mean(axis=0), axis=1) < reach
        points = np.concatenate([points, landed[near]])
    grid = grid or Grid.around(points, (np.ptp(points, axis=0).max() or 1.0) / NOMINAL_SIZE)
    axes = np.linalg.qr(grid.direction)[0]  # A parent transform may have sheared the volume.
    axes *= np.linalg.det(axes)  # This makes them right-handed.
    along = points @ axes
    size = np.rint(np.ptp(along, axis=0) / grid.spacing).astype(int) + 1
    return Grid(tuple(size.tolist()), axes @ along.min(axis=0), grid.spacing, axes)


def widened(grid):
    """The grid with room for the small changes that a correction makes to `covering`."""
    margin = np.array(grid.size) // 20 + 2
    return grid.block(-margin, grid.size + 2 * margin)


def _box(low, high):
    return np.array(list(itertools.product(*np.linspace(low, high, 3).T)))
