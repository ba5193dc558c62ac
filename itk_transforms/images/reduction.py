"""An image as floats at a lower resolution."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from itk_transforms.images.comparing import as_floats, channels
from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.grid import Grid, lifted, wide, window

Voxels: TypeAlias = NDArray[np.float32]

_BLUR = 0.8  # In voxels of a level: enough that products of gradients hardly alias.


def reduced(image: sitk.Image, points: Floats, spacing: float) -> sitk.Image:
    """What lies around the points, as up to three channels of floats, not much finer than needed.

    Of a 4D image it takes the first frame.
    """
    grid = Grid.of(image)
    index, size = grid.to_index(lifted(points, grid)), np.array(grid.size)
    low = np.clip(index.min(axis=0) - 4, 0, np.maximum(size - 2, 0)).astype(int)
    count = np.clip(index.max(axis=0) + 6, low + 2, size).astype(int) - low
    if image.GetDimension() > grid.dimension or count.prod() < size.prod() / 2:
        image = image[(*window(low, count), *[0] * (image.GetDimension() - grid.dimension))]
    image = _binned(image, spacing)
    floats = as_floats(channels(image))
    floats[np.isinf(floats)] = np.nan
    floats -= np.fmin.reduce(floats, None)
    floats /= np.fmax.reduce(floats, None) or 1
    return thickened(Grid.of(image).image(floats if floats.shape[-1] > 1 else floats[..., 0]))


def _binned(image: sitk.Image, spacing: float) -> sitk.Image:
    """Means over as many whole voxels as fit in `spacing`."""
    most = np.maximum(np.array(image.GetSize()) // 2, 1)
    factors = np.clip(spacing / np.array(image.GetSpacing()) + 1e-6, 1, most).astype(int)
    binned: sitk.Image = sitk.BinShrink(image, factors.tolist()) if factors.max() > 1 else image
    return binned


def blurred(image: sitk.Image, spacing: float) -> sitk.Image:
    """The image, smooth enough to be sampled at this spacing."""
    image = _binned(image, spacing / 1.5)
    grid = Grid.of(image)
    variances = (_BLUR * spacing / grid.spacing[::-1]) ** 2 - 1 / 12  # Less a voxel's own extent.
    sigmas, axes = np.sqrt(np.maximum(variances, 0)), tuple(range(grid.dimension))
    voxels = sitk.GetArrayViewFromImage(image)
    return grid.image(ndimage.gaussian_filter(voxels, sigmas, truncate=3, axes=axes))


def thickened(image: sitk.Image) -> sitk.Image:
    """A single slice made so thick that no point near its plane misses it."""
    grid = Grid.of(image)
    if wide(grid).all():
        return image
    spacing = np.where(wide(grid), grid.spacing, (grid.spacing * grid.size).max())
    return replace(grid, spacing=spacing).place(sitk.Image(image))


def channels_first(image: sitk.Image) -> Voxels:
    """A copy, [channel, z, y, x], without the axis across a single slice."""
    shape = [n for n in image.GetSize()[::-1] if n > 1]
    voxels: Voxels = np.moveaxis(sitk.GetArrayViewFromImage(image).reshape(*shape, -1), -1, 0)
    return voxels.copy()
