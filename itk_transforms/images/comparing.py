"""What all three stages of a registration take from the two images."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from itk_transforms.voxels.arrays import voxels_of
from itk_transforms.voxels.grid import Grid, extended_axes, extended_dimension


def channels(image: sitk.Image) -> np.ndarray:
    """A view of what is compared, [z, y, x, channel]: the first frame, in up to three channels."""
    return voxels_of(image)[0, ..., :3].reshape(*image.GetSize()[:3][::-1], -1)


def as_floats(voxels: np.ndarray) -> NDArray[np.float32]:
    """A copy in single precision. Of complex values it takes the magnitudes."""
    return (np.abs(voxels) if voxels.dtype.kind == "c" else voxels).astype(np.float32)


def voxel_of(grid: Grid) -> float:
    """The side of a square or cube as large as a voxel."""
    return float(np.exp(np.log(grid.spacing[extended_axes(grid)]).mean()))


def check_images(
    fixed: sitk.Image, moving: sitk.Image, mask: sitk.Image | None, dimension: int | None = None
) -> None:
    """Say what is wrong, unless these images can be matched by a mapping of this dimension."""
    first, second = Grid.of(fixed), Grid.of(moving)
    sizes = f"the images have sizes {first.size} and {second.size}"
    fits_inside = 2 <= extended_dimension(first) <= extended_dimension(second)
    if first.dimension != second.dimension or not fits_inside:
        raise ValueError(f"expected two volumes or two slices to match, but {sizes}")
    if mask is not None and mask.GetDimension() != first.dimension:
        raise ValueError(f"the mask is {mask.GetDimension()}D, but {sizes}")
    if dimension and not extended_dimension(second) <= dimension <= first.dimension:
        raise ValueError(f"the mapping is {dimension}D, but {sizes}")


def thickened(image: sitk.Image) -> sitk.Image:
    """A single slice made so thick that no point near its plane misses it."""
    grid = Grid.of(image)
    if extended_axes(grid).all():
        return image
    spacing = np.where(extended_axes(grid), grid.spacing, (grid.spacing * grid.size).max())
    return replace(grid, spacing=spacing).place(sitk.Image(image))
