"""What lies around an image's subject, and what to put where the image has no data."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.voxels.arrays import with_channel_axis
from itk_transforms.voxels.description import described
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import declared
from itk_transforms.voxels.labels import is_label_map

_AIR, _AIR_SPREAD, _FAT = -1000, 100, -50  # Hounsfield units.
_SOME = 0.01  # The least share of a CT that is air or padding.
# A value above this share of a picture's white is bright. Glass is near 1, dense stain near 0.7.
_BRIGHT = 0.6
_FAR = 2  # Ranges of an image's values. A rim of so much contrast would outweigh all within it.
_SAMPLES = 48  # Voxels that are sampled along each axis.


def default_fill(image: sitk.Image) -> float:
    """The value to use beyond the image's edge.

    It is NaN if the image holds any NaN, air in a CT or a radiograph, white on a slide, and
    otherwise 0.

    >>> default_fill(sitk.GetImageFromArray(np.array([[14.9, 60.0]])))
    0.0
    >>> default_fill(sitk.GetImageFromArray(np.array([[np.nan, 60.0]])))
    nan
    """
    voxels = with_channel_axis(image)
    if voxels.dtype.kind == "f" and np.isnan(voxels.min()):
        return np.nan
    if _is_ct(image):
        return float(_AIR)
    if described(image).inverted and declared(image) == "intensities":
        return float(voxels.max())  # In a MONOCHROME1 radiograph, air has the highest values.
    if has_bright_background(image):
        # A grey image with a bright border may also be a mask, a dose map or a radiograph. It
        # counts as a slide only if it is bright all the way round, as the glass around a section.
        white = float(_sample(voxels).max())
        is_grey_picture = voxels.dtype.kind == "u" and not declared(image)
        is_on_glass = is_grey_picture and np.quantile(_border_values(voxels), 0.1) > _BRIGHT * white
        if voxels.shape[-1] > 1 or (is_on_glass and not is_label_map(image)):
            return white
    return 0.0


def has_bright_background(image: sitk.Image) -> bool:
    """Whether it is a picture, in colour or of one slice, whose border is mostly bright."""
    voxels = with_channel_axis(image)
    is_picture = voxels.shape[-1] in (3, 4) or (voxels.shape[-1] == 1 and _is_flat(image))
    if not is_picture or declared(image) not in (None, "intensities"):
        return False
    sample = _sample(voxels)
    return bool(sample.min() >= 0 and np.median(_border_values(voxels)) > _BRIGHT * sample.max())


def has_placeholder(image: sitk.Image) -> bool:
    """Whether its first voxel holds a value that stands for no data, such as -9999.

    That lies far from all other values, compared with their own range.

    >>> has_placeholder(sitk.GetImageFromArray(np.array([[-9999, 0.5, 1.5, -9999]])))
    True
    """
    voxels = with_channel_axis(image)
    if voxels.dtype.kind == "c" or voxels.dtype.itemsize == 1 or voxels.shape[-1] > 1:
        return False
    sample = _sample(voxels)
    first, rest = sample.flat[0], sample[sample != sample.flat[0]]
    if first == 0 or not rest.size:
        return False
    return bool(0 < _FAR * np.ptp(rest) < abs(rest - first).min() and not is_label_map(image))


def background(image: sitk.Image) -> float:
    """The value around the subject, inside the image: air, glass, or the level of the noise."""
    voxels = with_channel_axis(image)
    if _is_ct(image):
        return float(max(_AIR, _sample(voxels).min()))
    border = _border_values(voxels)
    median = np.quantile(border, 0.5, method="lower")
    if np.mean(border == median) > 0.5:
        return float(median)
    # The subject may cover nearly all of the border.
    return float(np.quantile(border, 0.9 if has_bright_background(image) else 0.01))


def foreground_mask(image: sitk.Image, least: float = 0.01) -> sitk.Image:
    """A coarse foreground mask: whatever differs clearly from the background, with holes filled.

    `least` is the smallest share of the image that the foreground is expected to cover. If nothing
    differs from the background, the mask is the whole image.
    """
    grid = Grid.of(image)
    is_volume = min(grid.size[2:], default=1) > 1
    stride = np.array(grid.size) // (64 if is_volume else 256) + 1
    first_frame = with_channel_axis(image)[(0,) * (image.GetDimension() - grid.dimension)]
    voxels = first_frame[tuple(slice(None, None, step) for step in stride[::-1])][..., :3]
    contrast = voxels.astype(np.float32) - background(image)
    contrast = np.where(np.isfinite(contrast), contrast, 0).mean(axis=-1)
    is_darker_than_background = np.quantile(contrast, [least, 1 - least]).sum() < 0
    if is_darker_than_background and not _is_ct(image):  # Only a CT's padding is below air.
        contrast = -contrast
    threshold = np.quantile(np.maximum(contrast, 0), 1 - least) / 8
    mask = contrast > threshold
    if mask.any():
        mask = ndimage.binary_fill_holes(mask.squeeze()).reshape(mask.shape)
    else:
        mask = np.ones_like(mask)
    coarse = replace(grid, size=mask.shape[::-1], spacing=grid.spacing * stride)
    return coarse.image(mask.astype(np.uint8))


def _is_ct(image: sitk.Image) -> bool:
    """Whether it is in Hounsfield units: declared so, or with air or padding around its subject."""
    voxels, kind = with_channel_axis(image), declared(image)
    if voxels.dtype.kind == "u" or voxels.dtype.itemsize == 1 or voxels.shape[-1] > 1:
        return False
    sample = _sample(voxels)
    if kind:
        return kind == "ct" and bool(sample.min() < 0)
    is_like_ct = _has_air_peak(sample) or _is_padded(sample)
    return is_like_ct and (_AIR in sample or not is_label_map(image))


def _has_air_peak(sample: np.ndarray) -> bool:
    """Whether many values lie at air, and far fewer just below it."""
    share_of_air = np.mean(abs(sample - _AIR) < _AIR_SPREAD)
    share_below_air = np.mean(abs(sample - _AIR + 2 * _AIR_SPREAD) < _AIR_SPREAD)
    return bool(share_of_air > max(_SOME, 10 * share_below_air))


def _is_padded(sample: np.ndarray) -> bool:
    """Whether much has one value below air, and the rest reaches down to fat but not past air.

    A narrow field of view, as of the heart, may show no air at all.
    """
    padding = sample.min()
    rest = sample[sample > padding]
    if not 0 < rest.size < (1 - _SOME) * sample.size:
        return False
    return bool(padding < _AIR - _AIR_SPREAD < np.quantile(rest, 0.1) and rest.min() < _FAT)


def _is_flat(image: sitk.Image) -> bool:
    return sum(n > 1 for n in image.GetSize()[:3]) < 3


def _sample(voxels: np.ndarray) -> np.ndarray:
    """Evenly spread voxels, the outermost among them, in up to three channels. NaN becomes 0."""
    spread = [np.linspace(0, n - 1, min(n, _SAMPLES), dtype=int) for n in voxels.shape[:-1]]
    sample: np.ndarray = voxels[np.ix_(*spread)][..., :3].astype(float)
    return np.where(np.isfinite(sample), sample, 0)


def _border_values(voxels: np.ndarray) -> np.ndarray:
    """Grey values from the image's faces."""
    grey = _sample(voxels).mean(axis=-1)
    axes = [axis for axis in range(grey.ndim)[-3:] if grey.shape[axis] > 1] or [0]
    return np.concatenate([grey.take([0, -1], axis).ravel() for axis in axes])
