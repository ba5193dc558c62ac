"""Whether the registered pictures were thumbnails of two images: whole, smaller copies of them.

Sizes cannot tell a thumbnail from a crop of the same proportions. But the mapping aligns the two
images only under the right assumption, so each is tried.
"""

from math import prod

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.large.formats import pyramid_of
from itk_transforms.files.large.level import is_proportional
from itk_transforms.inputs.image import Image
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid, covering
from itk_transforms.voxels.probe import grey_at

_SITES = 2**16  # The images are compared at so many points.
_MOST_PIXELS = 2**27  # No more than this is read of a slide without a pyramid.
_CROPS = (0, 0.5)  # The share of the margin before a crop: it lies at the corner, or is centred.


def aligns_as_thumbnails(mapping: Transform, images: list[Image], registered: list[Grid]) -> bool:
    """Whether the mapping aligns the images far better if it is between thumbnails than crops.

    The measure is the unexplained variance 1 - r², where r is the correlation of the grey values,
    which may be negative. It must be under half that of any crop. Both lists are ordered fixed,
    moving.
    """
    sides = [(image.stored.size, grid) for image, grid in zip(images, registered, strict=True)]
    if not all(len(size) == 2 and is_proportional(size, grid.size) for size, grid in sides):
        return False
    first, second = map(_overview, images, registered)
    if first is None or second is None:
        return False
    sites = Grid.of(first).at_most(_SITES).points()
    values = grey_at(first, sites)

    def unexplained_variance(fixed: Grid, moving: Grid) -> float:
        others = grey_at(second, moving.to_index(mapping(fixed.to_physical(sites))))
        both = np.array([values, others])[:, ~np.isnan(values + others)]
        if both.shape[1] < len(sites) / 4 or not both.std(axis=1).all():
            return 1.0
        return float(1 - np.corrcoef(both)[0, 1] ** 2)

    whole = unexplained_variance(*(covering(grid, size) for size, grid in sides))
    crops = (
        unexplained_variance(*(_crop(grid, size, share) for size, grid in sides))
        for share in _CROPS
    )
    return whole < min(crops) / 2


def _crop(grid: Grid, size: tuple[int, ...], share: float) -> Grid:
    """A block of this size in the grid's pixels, with this share of the margin before it."""
    return grid.block(share * np.subtract(grid.size, size), size)


def _overview(image: Image, registered: Grid) -> sitk.Image | None:
    """The image at about the registered resolution, in the coordinates of its own pixels."""
    if image.data is not None:
        pixels = sitk.Image(image.data)
    elif image.path is None:
        return None
    else:
        level, *coarser_levels = pyramid_of(image.path, image.series)
        for coarser in coarser_levels:
            if coarser.why_unreadable or coarser.grid.size[0] < registered.size[0]:
                break
            level = coarser
        if prod(level.grid.size) > _MOST_PIXELS:
            return None
        pixels = level.read([0, 0], level.grid.size)
    indices = Grid(image.stored.size, np.zeros(2), np.ones(2), np.eye(2))
    covering(indices, pixels.GetSize()).place(pixels)
    factor = max(pixels.GetWidth() // registered.size[0], 1)
    shrunk: sitk.Image = sitk.BinShrink(pixels, [factor, factor])
    return shrunk
