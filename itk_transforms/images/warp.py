"""Warping an image: blocks of the field, through an interpolator."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.field import Field
from itk_transforms.images.interpolation import Interpolation
from itk_transforms.points.transforms.base import Transform
from itk_transforms.progress import Progress
from itk_transforms.voxels.arrays import blank_like, voxels_of
from itk_transforms.voxels.description import inherit
from itk_transforms.voxels.grid import Grid, writable
from itk_transforms.voxels.spacing import source_voxel, with_voxel

MOST_BYTES = 2**35


def warp(
    moving: sitk.Image,
    transform: Transform,
    grid: Grid,
    *,
    interpolator: str | int = "auto",
    fill: float | None = None,
    keep_spacing: bool = False,
    progress: Progress | None = None,
) -> sitk.Image:
    """The image's values where the transform sends each voxel of the grid. See `resample`."""
    source = Grid.of(moving)
    if moving.GetDimension() == 4 and source.size[2] == 1:  # A picture with time points.
        grid = grid.raised(1)
    if keep_spacing:
        grid = with_voxel(grid, source_voxel(source, transform, grid))
    interpolation = Interpolation.of(moving, interpolator, fill)
    _check(moving, transform, source, grid)
    warped, voxels = blank_like(moving, grid), voxels_of(moving)
    if transform.moving_dimension < source.dimension:  # Single slices meet, whatever their heights.
        grid = replace(grid, origin=np.append(grid.origin[:2], source.origin[2]))
    out = writable(warped).reshape(-1, voxels.shape[-1])
    interpolation.warp(voxels, source, Field(transform, grid, job_size=out.size), out, progress)
    return inherit(warped, moving)


def _check(moving: sitk.Image, transform: Transform, source: Grid, grid: Grid) -> None:
    if transform.dimension < transform.moving_dimension:
        if (
            source.dimension < 3
            or grid.size[2:] > (1,)
            or moving.GetDimension() > 3 > grid.dimension
        ):
            raise ValueError("the mapping is of a section: warp one volume onto one picture")
    elif transform.dimension == transform.moving_dimension:
        if source.dimension != grid.dimension:
            raise ValueError(f"one image is {source.dimension}D and the other is {grid.dimension}D")
        if transform.dimension == 2 and max(source.size[2:] + grid.size[2:], default=1) > 1:
            raise ValueError("the mapping is 2D, but the images have several slices")
    each = moving.GetSizeOfPixelComponent() * moving.GetNumberOfComponentsPerPixel()
    needed = np.prod([*grid.size, *moving.GetSize()[3:], each], dtype=float)
    if needed > MOST_BYTES:
        raise ValueError(
            f"the warped image would take {needed / 2**30:,.0f} GiB, and the limit in memory is "
            f"{MOST_BYTES >> 30}: warp it to OME-Zarr, block by block"
        )
