"""Stating an image's kind or pixel size where its file does not, and selecting one channel.

A SimpleITK image is changed in place. Any other image is returned as a SimpleITK image.
"""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.files.images import ImageLike, read_image
from itk_transforms.inputs.image import Image
from itk_transforms.points.grid import Grid
from itk_transforms.points.units import MILLIMETRES, symbol
from itk_transforms.voxels import kinds
from itk_transforms.voxels.description import channel_of


def declare(image: ImageLike, kind: kinds.Kind | None) -> sitk.Image:
    """Say what the image holds, and return it. None says nothing.

    "ct" is in Hounsfield units. "vectors" have one component for each physical (LPS) axis, and
    "tensors" the six components xx, xy, xz, yy, yz, zz in those axes.

    >>> from itk_transforms import resample
    >>> labels = declare(sitk.GetImageFromArray(np.array([[0.0, 7.5]] * 2)), "labels")
    >>> resample(labels, sitk.TranslationTransform(2, [0.75, 0]), labels)[0, 0]
    7.5
    """
    return kinds.declare(read_image(image), kind)


def calibrate(image: ImageLike, size: ArrayLike, unit: str = "µm") -> sitk.Image:
    """Say how large a picture's pixels are, and return it. Its spacing in ITK does not change.

    `size` is one number for x and y, or one for each of x, y and z.

    >>> Grid.of(calibrate(sitk.Image(8, 8, sitk.sitkUInt8), 0.5)).pixel_size.tolist()
    [0.5, 0.5]
    """
    picture = read_image(image)
    return with_pixel_size(Grid.of(picture), size, unit).place(picture)


def with_pixel_size(grid: Grid, size: ArrayLike, unit: str) -> Grid:
    """The grid with this calibration. The arguments are those of `calibrate`."""
    sizes = np.array(size, float).ravel().tolist()
    if len(sizes) == 1:
        sizes = [sizes[0], sizes[0]]
    if not 2 <= len(sizes) <= grid.dimension or not all(0 < n < np.inf for n in sizes):
        raise ValueError(f"expected 1 to {grid.dimension} positive pixel sizes, not {size!r}")
    if symbol(unit) == "px":
        raise ValueError(f"expected a unit such as {', '.join(MILLIMETRES)}, not {unit!r}")
    units = (symbol(unit),) * len(sizes) + grid.units[len(sizes) :]
    return grid.calibrated([*sizes, *grid.pixel_size[len(sizes) :]], units)


def channel(image: ImageLike, which: str | int) -> sitk.Image:
    """One channel, by its name or by its number from 1, as Fiji and QuPath count.

    >>> channel(sitk.GetImageFromArray([[[5, 6, 7]]], isVector=True), 3)[0, 0]
    7
    """
    whole = Image.of(image)
    return whole.as_stored(channel_of(whole.voxels, which))
