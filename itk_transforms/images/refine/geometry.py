"""What two images and a mapping have in common: their axes, and the size of a voxel."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid, lifted, wide
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping


def check(
    fixed: sitk.Image, moving: sitk.Image, mapping: Mapping, mask: sitk.Image | None = None
) -> None:
    """Say what is wrong, unless these images can be matched through this mapping."""
    if not isinstance(mapping, Mapping):
        raise ValueError(f"expected a Mapping, from fit, not {type(mapping).__name__}")
    check_images(fixed, moving, mask)
    first, second = Grid.of(fixed), Grid.of(moving)
    if not wide(second).sum() <= mapping.dimension <= first.dimension:
        raise ValueError(f"the mapping is {mapping.dimension}D, but {_sizes(first, second)}")


def check_images(fixed: sitk.Image, moving: sitk.Image, mask: sitk.Image | None = None) -> None:
    """Say what is wrong, unless these images can be matched."""
    for image in [fixed, moving] + [mask] * (mask is not None):
        if not isinstance(image, sitk.Image):
            raise ValueError(f"expected a SimpleITK image, not {type(image).__name__}")
    first, second = Grid.of(fixed), Grid.of(moving)
    sizes = _sizes(first, second)
    if first.dimension != second.dimension or not 2 <= wide(first).sum() <= wide(second).sum():
        raise ValueError(f"expected two volumes or two slices to match, but {sizes}")
    if mask is not None and mask.GetDimension() != first.dimension:
        raise ValueError(f"the mask is {mask.GetDimension()}D, but {sizes}")


def _sizes(fixed: Grid, moving: Grid) -> str:
    return f"the images have sizes {fixed.size} and {moving.size}"


def onto_slice(points: Floats, grid: Grid) -> Floats:
    """The points in the grid's space, and in its plane if it is a single slice."""
    return grid.to_physical(grid.to_index(lifted(points, grid)) * wide(grid))


def stretch_of(fixed: Grid, mapping: Mapping) -> float:
    """The typical moving length of a unit of length in the fixed image."""
    along = fixed.direction[: mapping.dimension, wide(fixed)]
    centres = mapping.fixed[mapping.rows[:: len(mapping.rows) // 32 + 1]]
    return float(np.median(np.linalg.norm(mapping.jacobian(centres) @ along, axis=1))) or 1.0


def finest_spacing(fixed: Grid, moving: Grid, mapping: Mapping) -> float:
    """The side of a cube as large as a voxel of the coarser image, in the fixed space."""
    first, second = (np.exp(np.log(grid.spacing[wide(grid)]).mean()) for grid in (fixed, moving))
    return float(max(first, second / stretch_of(fixed, mapping)))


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
