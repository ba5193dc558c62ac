"""A group's common space, where that is not one of its images'."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.voxels.arrays import image_of, voxels_of
from itk_transforms.voxels.content import default_fill, foreground_mask
from itk_transforms.voxels.description import inherit

_POINTS = 2**9


def common_space(like: Image, points: Floats) -> Image:
    """A blank image like this one, on the block of its voxels that holds the points.

    A picture's file cannot store an origin, so its stored grid begins at index 0.
    """
    index = like.grid.to_index(points).round(3)
    low = np.floor(index.min(axis=0) + 0.5)
    size = (np.ceil(index.max(axis=0) - 0.5) - low + 1).astype(int)
    grid = like.grid.block(low, size)
    stored = like.stored.block(low if like.is_placed else np.zeros_like(low), size)
    own = voxels_of(like.voxels)
    fill = np.array(default_fill(like.voxels)).astype(own.dtype)
    voxels = np.broadcast_to(fill, (1, *(*size, 1)[2::-1], own.shape[-1]))
    data = inherit(image_of(voxels, stored), like.voxels)
    return replace(like, grid=grid, stored=stored, data=data, frame="", path=None, dicom=None)


def size_of_tissue(image: sitk.Image) -> float:
    """The area or the volume of the tissue."""
    mask = foreground_mask(image)
    return float(sitk.GetArrayViewFromImage(mask).sum() * np.prod(mask.GetSpacing()))


def points_in_tissue(image: sitk.Image) -> Floats:
    """A few hundred points, drawn at random from the tissue."""
    mask = foreground_mask(image)
    inside = np.flatnonzero(sitk.GetArrayViewFromImage(mask))
    return Grid.of(mask).points(np.random.default_rng(0).permutation(inside)[:_POINTS])
