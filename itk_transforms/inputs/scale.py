"""Two images at one scale, in the specimen's proportions, where distances mean something.

Images are registered and judged there. What comes in is moved to those grids, and results are moved
back to where ITK has the images.
"""

from collections.abc import Mapping
from dataclasses import replace

from itk_transforms.inputs.image import Image
from itk_transforms.inputs.proportions import regridded
from itk_transforms.inputs.registered import Registered
from itk_transforms.points import mapping
from itk_transforms.points.pairs import SIDES
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.spacing import in_proportion, to_scale


def in_one_dimension(images: Mapping[str, Image], dimension: int = 2) -> dict[str, Image]:
    """The images in 3D if `dimension` or either of them is, but for a section in a volume."""
    if len(images) == 2 and images["fixed"].grid.dimension != images["moving"].grid.dimension:
        if images["fixed"].grid.size[2:] > (1,):
            raise ValueError(
                "the moving image is 2D and the fixed one is a volume. To place a section in a "
                "volume, give the section as the fixed image"
            )
        if images["moving"].grid.size[2:] <= (1,):
            dimension = 3
    return {side: image.raised() if dimension == 3 else image for side, image in images.items()}


def at_one_scale(images: Mapping[str, Image]) -> dict[str, Image]:
    """One or both images, by side, on the grids of `to_scale`."""
    if len(images) < 2:
        return {side: image.on(in_proportion(image.stored)) for side, image in images.items()}
    grids = to_scale(images["fixed"].stored, images["moving"].stored)
    return {side: images[side].on(grid) for side, grid in zip(SIDES, grids, strict=True)}


def between(
    known: Registered, placed: Mapping[str, Image], images: Mapping[str, Image]
) -> Transform:
    """The transform between the images as they are `placed`, as one between their other grids."""
    old, new = (
        [each[side].grid if side in each else None for side in SIDES] for each in (placed, images)
    )
    transform = regridded(known.transform, old, new)
    if transform is known.transform or not isinstance(transform, mapping.Mapping):
        return transform
    canvases = {side: replace(image.canvas, grid=image.grid) for side, image in images.items()}
    spaces = {side: space for side, space in known.spaces.items() if side not in images}
    return replace(transform, images=known.images | canvases, spaces=spaces)


def as_stored(found: mapping.Mapping, images: Mapping[str, Image]) -> mapping.Mapping:
    """A mapping between both images' grids, as one between the images as their owner has them."""
    old, new = [images[side].grid for side in SIDES], [images[side].stored for side in SIDES]
    return replace(regridded(found, old, new), images={side: images[side].canvas for side in SIDES})
