"""What two images and a mapping have in common: their axes, and the size of a voxel."""

import numpy as np

from itk_transforms.images.comparing import voxel_of
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.voxels.grid import Grid, lifted, wide

_SAMPLES = 32  # Pairs at which the mapping's stretch is taken.


def onto_slice(points: Floats, grid: Grid) -> Floats:
    """The points in the grid's space, and in its plane if it is a single slice."""
    return grid.to_physical(grid.to_index(lifted(points, grid)) * wide(grid))


def stretch_of(fixed: Grid, mapping: Mapping) -> float:
    """The typical moving length of a unit of length in the fixed image."""
    along = fixed.direction[: mapping.dimension, wide(fixed)]
    centres = mapping.fixed[mapping.rows[:: len(mapping.rows) // _SAMPLES + 1]]
    return float(np.median(np.linalg.norm(mapping.jacobian(centres) @ along, axis=1))) or 1.0


def finest_spacing(fixed: Grid, moving: Grid, mapping: Mapping) -> float:
    """The side of a cube as large as a voxel of the coarser image, in the fixed space."""
    return max(voxel_of(fixed), voxel_of(moving) / stretch_of(fixed, mapping))


def box_around(points: Floats, margin: float, spacing: float, fixed: Grid, clicks: Floats) -> Grid:
    """An isotropic grid along the fixed image's axes, over the part of it near these points.

    On a single slice it lies in the plane of the clicks, which the matches then share.
    """
    index, last = fixed.to_index(lifted(points, fixed)), np.array(fixed.size) - 1
    low = np.clip(index.min(axis=0) - margin / fixed.spacing, 0, np.maximum(last - 1, 0)).round()
    high = np.clip(index.max(axis=0) + margin / fixed.spacing, low, last)
    size = np.where(wide(fixed), np.maximum((high - low) * fixed.spacing // spacing + 1, 2), 1)
    low = np.where(wide(fixed), low, np.median(fixed.to_index(lifted(clicks, fixed)), axis=0))
    spacings = np.full(fixed.dimension, spacing)
    return Grid(tuple(size.astype(int).tolist()), fixed.to_physical(low), spacings, fixed.direction)
