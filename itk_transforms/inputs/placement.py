"""Images in a transform's coordinates. Every way to warp or to carry goes through `place`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import SimpleITK as sitk

from itk_transforms.files.images import ImageLike
from itk_transforms.files.landmarks.spaces import grid_in
from itk_transforms.files.large.formats import open_level
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.overlay import Same, as_whole_copy, laid_over, question
from itk_transforms.inputs.registered import Registered
from itk_transforms.inputs.thumbnails import were_registered
from itk_transforms.points.grid import Grid
from itk_transforms.points.landmarks import is_flat
from itk_transforms.points.pairs import SIDES
from itk_transforms.points.transforms.base import TransformLike


def place(known: Registered, images: Mapping[str, Image], same: Same | None) -> dict[str, Image]:
    """Each side's image in the transform's coordinates. See `laid_over` for `same`."""
    if known.of_thumbnails:
        return {side: as_whole_copy(image, known.images[side]) for side, image in images.items()}
    images = {side: _in_space(known, side, image) for side, image in images.items()}
    laid = {side: laid_over(image, known.images.get(side), same) for side, image in images.items()}
    doubtful = [side for side, image in laid.items() if image is None]
    if doubtful and not _bear_out_thumbnails(known, images):
        raise question(images[doubtful[0]], known.images[doubtful[0]])
    return {side: laid[side] or as_whole_copy(images[side], known.images[side]) for side in images}


def with_thumbnails(known: Registered, thumbnails: Sequence[ImageLike | Grid] | None) -> Registered:
    """The same transform, now known to be between these two images: the fixed and the moving."""
    if thumbnails is None:
        return known
    if len(thumbnails) != 2:
        raise ValueError("expected two `thumbnails`: the fixed one, and the moving one")
    images = {}
    for side, thumbnail in zip(SIDES, thumbnails, strict=True):
        image = _in_space(known, side, in_dimension(known, side, Image.open(thumbnail)))
        images[side] = replace(image.canvas, grid=image.grid)
    return replace(known, images=images, spaces={}, of_thumbnails=True)


def in_dimension(known: Registered, side: str, image: Image) -> Image:
    """The image in its side's dimension. A picture with time points has one slice, or none."""
    grid, dimension = image.stored, known.axes[side]
    name = image.path or f"the {side} image"
    if grid.size[dimension:] not in ((), (1,)):
        raise ValueError(f"the transform is 2D, but {name} is a volume")
    if grid.dimension >= dimension:
        if dimension == 2 and image.data is not None and image.data.GetDimension() > 3:
            return replace(image, grid=(flat := grid.flattened()), stored=flat)
        return image
    is_slide = (
        image.path and image.is_on_disk and open_level(image.path, image.series).count("t") < 2
    )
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
    """The image in the transform's coordinates, for a measure that holds on any grid.

    So a picture of another size than the registered one stays where it is.
    """
    known = Registered.of(transform)
    own = _in_space(known, side, image)
    return laid_over(own, known.images.get(side)) or own


def _in_space(known: Registered, side: str, image: Image) -> Image:
    """In the unit of the landmarks, if the transform was fitted to those without their image."""
    grid = image.stored
    return image.on(grid_in(known.spaces[side], grid) if side in known.spaces else grid)


def _bear_out_thumbnails(known: Registered, images: Mapping[str, Image]) -> bool:
    if not all(side in images and side in known.images for side in SIDES):
        return False
    grids = [known.images[side].grid for side in SIDES]
    return were_registered(known.transform, [images[side] for side in SIDES], grids)
