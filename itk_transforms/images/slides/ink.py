"""A pathologist's pen marks, which are on one slide only, or in other places on each."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.comparing import channels
from itk_transforms.images.constants import APART, INK, SPECK
from itk_transforms.voxels.content import background, has_bright_background
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.padding import within

_ACROSS = 1024  # Pixels that are looked at, along the longer side.
_WINDOW = 5  # Of those: the side of a neighbourhood, and so the thinnest stroke.


def without_ink(image: sitk.Image) -> sitk.Image:
    """A colour slide that is unknown under long strokes, which are dark and have no texture.

    Tissue that is so even places nothing anyway. A drawing, which has no other kind, stays whole.
    """
    grid, colours = Grid.of(image), channels(image)
    if grid.dimension > 2 or colours.shape[-1] < 3 or not has_bright_background(image):
        return image
    stride = max(grid.size) // _ACROSS + 1
    light = colours[::stride, ::stride].min(axis=-1).astype(np.float32) / background(image)
    darkest, roughest = INK
    mean = ndimage.uniform_filter(light, _WINDOW)
    is_rough = ndimage.uniform_filter(abs(light - mean), _WINDOW) > roughest
    cores = ndimage.binary_erosion((mean < darkest) & ~is_rough)
    strokes = ndimage.label(ndimage.maximum_filter(cores, 3 * _WINDOW))[0]
    lengths = [max(each.stop - each.start for each in box) for box in ndimage.find_objects(strokes)]
    ink = np.r_[False, np.greater(lengths, APART * max(light.shape))][strokes]
    textured = ndimage.minimum_filter(is_rough & ~ink, 3 * _WINDOW)
    if not 0 < SPECK * ink.sum() < textured.sum():
        return image
    coarse = replace(grid, size=ink.shape[::-1], spacing=grid.spacing * stride).padded(1)
    return within(image, coarse.image(np.pad(~ink, 1, "edge").view(np.uint8)))
