"""Two images at one scale and in their true aspect ratio, so that distances can be compared.

Images are registered and evaluated on these grids. Inputs are moved to them, and results are moved
back to the grids that ITK gives the images.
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
    """Both images in 3D if `dimension` is 3, or if one is 2D and the other a 3D single slice.

    A 2D fixed image with a moving volume is slice-to-volume registration, and stays 2D if
    `dimension` is 2.
    """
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


def transform_between(
    known: Registered, placed: Mapping[str, Image], images: Mapping[str, Image]
) -> Transform:
    """The transform between the grids of `placed`, restated as one between those of `images`."""
    old = [placed[side].grid if side in placed else None for side in SIDES]
    new = [images[side].grid if side in images else None for side in SIDES]
    transform = regridded(known.transform, old, new)
    if transform is known.transform or not isinstance(transform, mapping.Mapping):
        return transform
    canvases = {side: replace(image.canvas, grid=image.grid) for side, image in images.items()}
    spaces = {side: space for side, space in known.spaces.items() if side not in images}
    return replace(transform, images=known.images | canvases, spaces=spaces)


def as_stored(found: mapping.Mapping, images: Mapping[str, Image]) -> mapping.Mapping:
    """A mapping between the images' `grid`s, restated as one between their `stored` grids."""
    old, new = [images[side].grid for side in SIDES], [images[side].stored for side in SIDES]
    return replace(regridded(found, old, new), images={side: images[side].canvas for side in SIDES})
