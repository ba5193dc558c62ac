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


def with_channel_axis(image: sitk.Image) -> np.ndarray:
    """A view of the voxels with the image's own axes, and an axis of channels last."""
    voxels: np.ndarray = sitk.GetArrayViewFromImage(image)
    return voxels.reshape(*image.GetSize()[::-1], -1)


def period_of(image: sitk.Image) -> float:
    """The time from one frame to the next; 1 if there is only one."""
    return float(image.GetSpacing()[3]) if image.GetDimension() > 3 else 1.0


def image_of(voxels: np.ndarray, grid: Grid, period: float = 1.0) -> sitk.Image:
    """An image of voxels [t, z, y, x, channel]. Several time points make it 4D, even of one slice.

    >>> image_of(np.zeros((5, 1, 3, 4, 2)), Grid.of(sitk.Image(4, 3, sitk.sitkUInt8))).GetSize()
    (4, 3, 1, 5)
    """
    frames, channels = len(voxels), voxels.shape[-1]
    is_vector = channels > 1
    one_pixel = np.zeros((1, 1, channels) if is_vector else (1, 1), voxel_type(voxels.dtype))
    pixel_type = sitk.GetImageFromArray(one_pixel, is_vector).GetPixelID()
    if frames > 1:
        image = _blank_series(grid, pixel_type, channels, frames, 0.0, period)
    else:
        image = _blank(grid, pixel_type, channels)
    _copy(voxels, writable(image).reshape(voxels.shape))
    return image


def contiguous_voxels(voxels: np.ndarray) -> np.ndarray:
    """The voxels as an image would hold them: contiguous, and of ITK's type."""
    if voxels.flags.c_contiguous:
        return voxels.astype(voxel_type(voxels.dtype), copy=False)
    copy = np.empty(voxels.shape, voxel_type(voxels.dtype))
    _copy(voxels, copy)
    return copy


def _copy(voxels: np.ndarray, target: np.ndarray) -> None:
    channels = voxels.shape[-1]
    is_planar = abs(voxels.strides[-1]) > abs(voxels.strides[-2])
    if channels > 1 and is_planar:
        for channel in range(channels):  # numpy's own loop would run along the short axis.
            target[..., channel] = voxels[..., channel]
    else:
        target[...] = voxels


def blank_like(image: sitk.Image, grid: Grid) -> sitk.Image:
    """Zeros on `grid`, with the pixel type, channels and time points of `image`."""
    pixel_type, channels = image.GetPixelID(), image.GetNumberOfComponentsPerPixel()
    if image.GetDimension() < 4:
        return _blank(grid, pixel_type, channels)
    frames, start_time = image.GetSize()[3], image.GetOrigin()[3]
    return _blank_series(grid, pixel_type, channels, frames, start_time, period_of(image))


def _blank(grid: Grid, pixel_type: int, channels: int) -> sitk.Image:
    """Zeros on `grid`.

    ITK clears an image of scalars twice as fast as one of vectors, so the latter is made as the
    former and then converted.
    """
    if channels == 1:
        return grid.blank(pixel_type, channels)
    # No name may keep the scalars, or setting the origin would copy the voxels that they share.
    vectors = sitk.Image((channels, *grid.size), _component_type(pixel_type)).ToVectorImage()
    return grid.place(vectors)


@cache
def _component_type(vector_type: int) -> int:
    return int(sitk.Image((1, 1), vector_type, 2).ToScalarImage().GetPixelID())


def _blank_series(
    grid: Grid, pixel_type: int, channels: int, frames: int, start_time: float, period: float
) -> sitk.Image:
    image = sitk.Image((*grid.raised().size, frames), pixel_type, channels)
    image.SetOrigin([0, 0, 0, start_time])
    image.SetSpacing([1, 1, 1, period])
    return grid.raised(1).place(image)
