"""The frames of a series as they are compared: all along the same axes, and within one mask."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy.optimize import linear_sum_assignment

from itk_transforms.images.pair import Side
from itk_transforms.images.pyramid import Pyramid
from itk_transforms.inputs.image import Image
from itk_transforms.points.grid import Grid
from itk_transforms.voxels.description import inherit
from itk_transforms.voxels.padding import nan_outside_mask, without_padding


@dataclass(frozen=True, eq=False)
class View:
    """Frames are tracked along their own axes, so each is first put in the order of this grid's."""

    grid: Grid
    mask: sitk.Image | None = None

    def image(self, frame: Image) -> sitk.Image:
        image = _along_axes_of(self.grid, frame.compared())
        return image if self.mask is None else nan_outside_mask(without_padding(image), self.mask)

    def pyramid(self, frame: Image) -> Pyramid:
        return Side(self.image(frame)).pyramid


def _along_axes_of(grid: Grid, image: sitk.Image) -> sitk.Image:
    """The same voxels in the same places, with the axes exchanged and flipped to suit a grid."""
    if image.GetDimension() != grid.dimension:
        return image
    cosines = grid.direction.T @ Grid.of(image).direction
    axes, order = linear_sum_assignment(-np.abs(cosines))
    flips = cosines[axes, order] < 0
    if (order == axes).all() and not flips.any():
        return image
    return inherit(sitk.Flip(sitk.PermuteAxes(image, order.tolist()), flips.tolist()), image)
