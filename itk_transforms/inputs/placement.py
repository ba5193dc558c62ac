"""Images in a transform's coordinates. Every way to warp or to carry goes through `place`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import SimpleITK as sitk

from itk_transforms.files.images import ImageLike
from itk_transforms.files.landmarks.spaces import grid_in
from itk_transforms.files.large.formats import open_level
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.overlay import Same, ambiguity_error, as_whole_copy, laid_over
from itk_transforms.inputs.registered import Registered
from itk_transforms.inputs.thumbnails import aligns_as_thumbnails
from itk_transforms.points.grid import Grid
from itk_transforms.points.landmarks import is_flat
from itk_transforms.points.pairs import SIDES
from itk_transforms.points.transforms.base import TransformLike


def place(known: Registered, images: Mapping[str, Image], same: Same | None) -> dict[str, Image]:
    """Each side's image in the transform's coordinates. See `laid_over` for `same`."""
    if known.of_thumbnails:
        return {side: as_whole_copy(image, known.images[side]) for side, image in images.items()}
    images = {side: _in_landmark_space(known, side, image) for side, image in images.items()}
    laid = {side: laid_over(image, known.images.get(side), same) for side, image in images.items()}
    ambiguous = [side for side, image in laid.items() if image is None]
    if ambiguous and not _were_thumbnails_registered(known, images):
        raise ambiguity_error(images[ambiguous[0]], known.images[ambiguous[0]])
    return {side: laid[side] or as_whole_copy(images[side], known.images[side]) for side in images}


def with_thumbnails(known: Registered, thumbnails: Sequence[ImageLike | Grid] | None) -> Registered:
    """The same transform, now known to be between these two images: the fixed and the moving."""
    if thumbnails is None:
        return known
    if len(thumbnails) != 2:
        raise ValueError("expected two `thumbnails`: the fixed one, and the moving one")
    images = {}
    for side, thumbnail in zip(SIDES, thumbnails, strict=True):
        image = _in_landmark_space(known, side, in_dimension(known, side, Image.open(thumbnail)))
        images[side] = replace(image.canvas, grid=image.grid)
    return replace(known, images=images, spaces={}, of_thumbnails=True)


def in_dimension(known: Registered, side: str, image: Image) -> Image:
    """The image with as many axes as the transform has on its side.

    A 2D time series is stored with one slice, which a 2D transform needs removed.
    """
    grid, dimension = image.stored, known.axes[side]
    name = image.path or f"the {side} image"
    if grid.size[dimension:] not in ((), (1,)):
        raise ValueError(f"the transform is 2D, but {name} is a volume")
    if grid.dimension >= dimension:
        if dimension == 2 and image.data is not None and image.data.GetDimension() > 3:
            flat = grid.flattened()
            return replace(image, grid=flat, stored=flat)
        return image
    is_slide = False
    if image.path is not None and image.is_on_disk:
        is_slide = open_level(image.path, image.series).count("t") < 2
    if is_slide or not _is_for_one_slice(known, side, grid):
        raise ValueError(f"{name} is 2D, but the mapping is 3D")
    return image.raised()


def _is_for_one_slice(known: Registered, side: str, picture: Grid) -> bool:
    """Whether a 3D transform was made for a picture, as Slicer's are: it keeps the plane flat."""
    if side in known.images:
        return known.images[side].grid.size[2:] <= (1,)
    return known.dimension == 3 and is_flat(known.map(picture.raised().corners))


def grid_for(transform: TransformLike, side: str, image: ImageLike | Grid) -> Grid:
    """A side's grid in the transform's coordinates. A `Grid` is taken as it is."""
    return image if isinstance(image, Grid) else for_side(transform, side, Image.open(image)).grid


def voxels_for(transform: TransformLike, side: str, image: ImageLike) -> sitk.Image:
    """What is compared of a side's image, in the transform's coordinates."""
    return for_side(transform, side, Image.of(image)).compared()


def for_side(transform: TransformLike, side: str, image: Image) -> Image:
    """The image in the transform's coordinates, for a measure that is valid on any grid.

    Unlike `place`, it does not refuse a picture of another size than the registered one, but leaves
    it where it is.
    """
    known = Registered.of(transform)
    own = _in_landmark_space(known, side, image)
    return laid_over(own, known.images.get(side)) or own


def _in_landmark_space(known: Registered, side: str, image: Image) -> Image:
    """The image in the landmarks' coordinates, if the transform was fitted without this image."""
    grid = image.stored
    return image.on(grid_in(known.spaces[side], grid) if side in known.spaces else grid)


def _were_thumbnails_registered(known: Registered, images: Mapping[str, Image]) -> bool:
    if not all(side in images and side in known.images for side in SIDES):
        return False
    grids = [known.images[side].grid for side in SIDES]
    return aligns_as_thumbnails(known.transform, [images[side] for side in SIDES], grids)
