"""Sampling an image at points: whether they lie inside it or in tissue, and its grey values."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.voxels.arrays import with_channel_axis
from itk_transforms.voxels.grid import Grid


def inside(points: Floats, grid: Grid) -> Bools:
    """Whether points are in the image, or no further from it than a click on its edge."""
    size = np.array(grid.size)
    slack = 0.5 + 0.02 * (size * grid.spacing).max() / grid.spacing
    index = grid.to_index(points)
    within: Bools = ((index >= -slack) & (index <= size - 1 + slack)).all(axis=1)
    return within


def grey_at(image: sitk.Image, points: Floats) -> Floats:
    """The grey value nearest to each point, (..., D), in the first frame; NaN outside the image."""
    grid = Grid.of(image)
    voxels = sitk.GetArrayViewFromImage(image)[(0,) * (image.GetDimension() - grid.dimension)]
    index = np.rint(np.nan_to_num(grid.to_index(points), nan=-1))
    nearest = np.clip(index, 0, np.array(grid.size) - 1).astype(np.intp)
    values = voxels[tuple(np.moveaxis(nearest, -1, 0)[::-1])].real.astype(float)
    grey = values[..., :3].mean(axis=-1) if voxels.ndim > grid.dimension else values
    return np.where((nearest == index).all(axis=-1) & np.isfinite(grey), grey, np.nan)


def in_tissue(points: Floats, mask: sitk.Image) -> Bools:
    """Whether each point is on the coarse mask that `tissue` gives, or next to it."""
    grid = Grid.of(mask)
    steps = (grid.direction * grid.spacing).T
    offsets = np.concatenate([np.zeros((1, grid.dimension)), steps, -steps])
    near = points + offsets[:, None]
    return np.asarray((grey_at(mask, near) > 0).any(axis=0))


def swap_ras_lps(points: Floats) -> Floats:
    """Points in RAS converted to LPS, or the reverse."""
    # Subtraction from 0, unlike negation, never gives -0.0, which a file would show.
    return np.concatenate([0 - points[..., :2], points[..., 2:]], axis=-1)


def downsampled_grey(image: sitk.Image, spacing: float) -> sitk.Image:
    """The first frame in one channel of floats, averaged into voxels of about this size."""
    grid = Grid.of(image)
    if image.GetDimension() > grid.dimension:
        image = image[:, :, :, 0]
    factors = np.clip(np.round(spacing / grid.spacing), 1, np.maximum(np.array(grid.size) // 2, 1))
    if factors.max() > 1:
        image = sitk.BinShrink(image, factors.astype(int).tolist())
    voxels = with_channel_axis(image)[..., :3]
    values = voxels @ np.full(voxels.shape[-1], 1 / voxels.shape[-1], np.float32)
    return Grid.of(image).image(values.astype(np.float32, copy=False))
