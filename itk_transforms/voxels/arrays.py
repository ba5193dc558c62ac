"""Any image's voxels as one array [t, z, y, x, channel], and such an array as an image."""

from functools import cache

import numpy as np
import SimpleITK as sitk

from itk_transforms.voxels.grid import Grid, writable


def voxel_type(dtype: np.dtype) -> np.dtype:
    """The type in which ITK holds such values."""
    return np.dtype({"b1": "u1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:]))


def voxels_of(image: sitk.Image) -> np.ndarray:
    """A view [t, z, y, x, channel], with an axis of length 1 for each that the image lacks."""
    size = (*image.GetSize(), 1, 1)[:4]
    voxels: np.ndarray = sitk.GetArrayViewFromImage(image).reshape(*size[::-1], -1)
    return voxels


def period_of(image: sitk.Image) -> float:
    """The time from one frame to the next; 1 if there is only one."""
    return float(image.GetSpacing()[3]) if image.GetDimension() > 3 else 1.0


def image_of(voxels: np.ndarray, grid: Grid, period: float = 1.0) -> sitk.Image:
    """An image of voxels [t, z, y, x, channel]. Several time points make it 4D, even of one slice.

    >>> image_of(np.zeros((5, 1, 3, 4, 2)), Grid.of(sitk.Image(4, 3, sitk.sitkUInt8))).GetSize()
    (4, 3, 1, 5)
    """
    frames, channels = len(voxels), voxels.shape[-1]
    sample = np.zeros((1, 1, channels)[: 2 + (channels > 1)], voxel_type(voxels.dtype))
    pixels = sitk.GetImageFromArray(sample, channels > 1).GetPixelID(), channels
    image = _series(grid, pixels, frames, 0.0, period) if frames > 1 else _blank(grid, *pixels)
    _copy(voxels, writable(image).reshape(voxels.shape))
    return image


def packed(voxels: np.ndarray) -> np.ndarray:
    """The voxels as an image would hold them: contiguous, and of ITK's type."""
    if voxels.flags.c_contiguous:
        return voxels.astype(voxel_type(voxels.dtype), copy=False)
    _copy(voxels, copy := np.empty(voxels.shape, voxel_type(voxels.dtype)))
    return copy


def _copy(voxels: np.ndarray, target: np.ndarray) -> None:
    channels = voxels.shape[-1]
    if channels > 1 and abs(voxels.strides[-1]) > abs(voxels.strides[-2]):
        for channel in range(channels):  # numpy's own loop would run along the short axis.
            target[..., channel] = voxels[..., channel]
    else:
        target[...] = voxels


def blank_like(image: sitk.Image, grid: Grid) -> sitk.Image:
    """Zeros on `grid`, with the pixel type, channels and time points of `image`."""
    pixels = image.GetPixelID(), image.GetNumberOfComponentsPerPixel()
    if image.GetDimension() < 4:
        return _blank(grid, *pixels)
    return _series(grid, pixels, image.GetSize()[3], image.GetOrigin()[3], period_of(image))


def _blank(grid: Grid, pixel_type: int, channels: int) -> sitk.Image:
    """ITK clears an image of scalars twice as fast as one of vectors, which it can then become."""
    if channels == 1:
        return grid.blank(pixel_type, channels)
    return grid.place(sitk.Image((channels, *grid.size), _scalar(pixel_type)).ToVectorImage())


@cache
def _scalar(vector: int) -> int:
    """The pixel type of one component."""
    return int(sitk.Image((1, 1), vector, 2).ToScalarImage().GetPixelID())


def _series(
    grid: Grid, pixels: tuple[int, int], frames: int, start: float, period: float
) -> sitk.Image:
    image = sitk.Image((*grid.raised().size, frames), *pixels)
    image.SetOrigin([0, 0, 0, start])
    image.SetSpacing([1, 1, 1, period])
    return grid.raised(1).place(image)
