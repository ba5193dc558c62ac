"""A pathologist's pen marks, which are on one slide only, or in other places on each."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.comparing import channels
from itk_transforms.images.constants import APART, INK, SPECK
from itk_transforms.voxels.content import background, has_bright_background
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.padding import nan_outside_mask

_ACROSS = 1024  # Pixels that are looked at, along the longer side.
_FRINGE = 5  # So many of those pixels around a stroke's even core belong to the stroke.


def without_ink(image: sitk.Image) -> sitk.Image:
    """The slide with its pen marks unknown. They are long, dark, even strokes over the glass.

    An image with no textured tissue beside such strokes is a drawing, and is left as it is.
    """
    grid, colours = Grid.of(image), channels(image)
    if grid.dimension > 2 or colours.shape[-1] < 3 or not has_bright_background(image):
        return image
    stride, (darkest, roughest) = max(grid.size) // _ACROSS + 1, INK
    colours = colours[::stride, ::stride] / np.float32(background(image))
    light = colours.min(axis=-1)
    is_even = ndimage.morphological_gradient(light, 3) < roughest
    cores = ndimage.label(is_even & (light < darkest), np.ones((3, 3)))[0]
    ink = np.zeros(light.shape, bool)
    for number, box in enumerate(ndimage.find_objects(cores), 1):
        if max(each.stop - each.start for each in box) < APART / 2 * max(light.shape):
            continue
        core = cores == number
        stroke = ndimage.maximum_filter(core, 2 * _FRINGE + 1)
        beside = ndimage.maximum_filter(stroke, 3) & ~stroke
        is_mostly_on_glass = 2 * np.sum(light[beside] > 1 - roughest) > beside.sum()
        if is_mostly_on_glass:
            # Where the stroke runs on over tissue, that shows through it a little.
            is_alike = np.abs(colours - colours[core].mean(axis=0)).max(axis=-1) < 2 * roughest
            parts = ndimage.label(is_alike | core)[0]
            ink |= np.isin(parts, parts[core])
    ink = ndimage.maximum_filter(ink, 2 * _FRINGE + 1)
    stained = ndimage.minimum_filter((light < 1 - roughest) & ~ink, 2 * _FRINGE + 1)
    if not ink.any() or (stained & ~is_even).sum() <= SPECK * stained.sum():
        return image
    coarse = replace(grid, size=ink.shape[::-1], spacing=grid.spacing * stride).padded(1)
    return nan_outside_mask(image, coarse.image(np.pad(~ink, 1, "edge").view(np.uint8)))
