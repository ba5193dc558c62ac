"""Whether two images bear out that the registered pictures were whole, smaller copies of them.

Sizes cannot tell a thumbnail from a crop of the same proportions. But only the right reading of
the mapping aligns the two images.
"""

from contextlib import suppress
from itertools import count
from math import prod

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.large.formats import open_level
from itk_transforms.files.large.level import is_proportional
from itk_transforms.inputs.image import Image
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid, covering
from itk_transforms.voxels.probe import grey_at

_SITES = 2**16
_MOST_PIXELS = 2**27  # that are read of a slide without a pyramid
_CROPS = (0, 0.5)  # the share of the margin that lies before a crop: at the corner, or centred


def were_registered(mapping: Transform, images: list[Image], registered: list[Grid]) -> bool:
    """Whether, as thumbnails, they leave under half of the variance that any crop leaves.

    Both lists are ordered fixed, moving.
    """
    sides = [(image.stored.size, grid) for image, grid in zip(images, registered, strict=True)]
    if not all(len(size) == 2 and is_proportional(size, grid.size) for size, grid in sides):
        return False
    first, second = map(_overview, images, registered)
    if first is None or second is None:
        return False
    sites = Grid.of(first).at_most(_SITES).points()
    values = grey_at(first, sites)

    def unexplained(fixed: Grid, moving: Grid) -> float:
        others = grey_at(second, moving.to_index(mapping(fixed.to_physical(sites))))
        both = np.array([values, others])[:, ~np.isnan(values + others)]
        if both.shape[1] < len(sites) / 4 or not both.std(axis=1).all():
            return 1.0
        return float(1 - np.corrcoef(both)[0, 1] ** 2)  # squared, as the contrast may invert

    whole = unexplained(*(covering(grid, size) for size, grid in sides))
    crops = (
        unexplained(*(g.block(share * np.subtract(g.size, size), size) for size, g in sides))
        for share in _CROPS
    )
    return whole < min(crops) / 2


def _overview(image: Image, registered: Grid) -> sitk.Image | None:
    """The image at about the registered resolution, in the coordinates of its own pixels."""
    if image.data is not None:
        pixels = sitk.Image(image.data)
    elif image.path is None:
        return None
    else:
        level = open_level(image.path, image.series)
        with suppress(ValueError):  # past the last level
            for number in count(1):
                if (coarser := open_level(image.path, number)).grid.size[0] < registered.size[0]:
                    break
                level = coarser
        if prod(level.grid.size) > _MOST_PIXELS:
            return None
        pixels = level.read([0, 0], level.grid.size)
    indices = Grid(image.stored.size, np.zeros(2), np.ones(2), np.eye(2))
    covering(indices, pixels.GetSize()).place(pixels)
    shrunk: sitk.Image = sitk.BinShrink(
        pixels, [max(pixels.GetWidth() // registered.size[0], 1)] * 2
    )
    return shrunk
