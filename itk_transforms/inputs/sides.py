"""The one check of sides: whether an image belongs to the side of a transform that it is given for.

A warp in the wrong direction, or of another scan, looks plausible. So the library, the command and
Slicer all ask here first.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from itk_transforms.errors import CheckError
from itk_transforms.files.large.level import in_one_corner
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.overlay import Same
from itk_transforms.inputs.placement import in_dimension, place
from itk_transforms.inputs.registered import Registered
from itk_transforms.points import mapping
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Canvas, Grid
from itk_transforms.points.pairs import OTHER
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import has_same_extent, in_grid_dimension
from itk_transforms.voxels.probe import inside

_SAMPLES = 2**12  # Voxels at which two images are tried for any overlap.
_REVERSED = (
    "The transforms fit their images only in the reverse order: list them from the fixed image "
    "to the moving one."
)


def placed_and_checked(
    known: Registered,
    images: Mapping[str, Image],
    to: str,
    same: Same | None,
    check: bool,
    option: str,
) -> dict[str, Image]:
    """The images of a job that carries something `to` a side, in the transform's coordinates."""
    images = {side: in_dimension(known, side, image) for side, image in images.items()}
    placed = place(known, images, same)
    if check:
        check_sides(known, placed, option, source=OTHER[to])
    return placed


def check_sides(
    known: Registered, images: Mapping[str, Image], option: str = "", source: str = ""
) -> None:
    """Refuse images, by side and in the transform's coordinates, that it was not made for.

    Args:
        option: The caller's option that chooses the direction, if it has one.
        source: The side whose image is to be carried to the other.
    """
    if _is_reversed(known, images):
        raise CheckError(_REVERSED)
    for side, image in images.items():
        doubts = [*_doubts(known, side, image, option)]
        if side == source and _has_only_the_other_grid(known, side, image):
            doubts.append(f"has the {OTHER[side]} image's very grid{_closing_question(option)}")
        if doubts:
            name = image.path or "The image"
            raise CheckError(f"{name} was given for the {side} side, but {doubts[0]}")


def warn_if_far_from_landmarks(known: Registered, images: Mapping[str, Image]) -> None:
    """Warn of an image that holds none of its landmarks. It is allowed, as it may be a crop."""
    for side, image in images.items():
        points = _landmarks(known, side, image)
        if len(points) and not inside(points, image.grid).any():
            message = f"{image.path or 'The image'} holds none of the {side} landmarks"
            warnings.warn(message + _closing_question("to"), stacklevel=2)


def check_frame(known: Registered, side: str, frame: str) -> None:
    """Refuse a DICOM object, by the digest of its frame of reference, that is not this side's."""
    if doubt := _frame_doubt(known, side, frame, None, "to"):
        raise CheckError(f"it {doubt}")


def side_doubts(known: Registered, images: Mapping[str, Image]) -> list[str]:
    """What `check_sides` would refuse, in sentences that name no file."""
    found = [_REVERSED] if _is_reversed(known, images) else []
    for side, image in images.items():
        found += [f"The {side} image {doubt}" for doubt in _doubts(known, side, image, "")]
    return found


def _doubts(known: Registered, side: str, image: Image, option: str) -> Iterator[str]:
    """The signs of another scan, place or resolution, each as the end of a sentence."""
    if doubt := _frame_doubt(known, side, image.frame, image.stored, option):
        yield doubt
    registered = _registered_image(known, side, image)
    if registered and not _overlap(image.grid, registered.grid):
        yield f"lies wholly outside the {side} image that was registered{_closing_question(option)}"
    elif (image.unit == "px" or image.is_on_disk) and _look_misplaced(known, side, image):
        yield (
            f"has the {side} landmarks outside it, or in one corner. If smaller copies were "
            "registered, give them as `thumbnails`."
        )


def _look_misplaced(known: Registered, side: str, image: Image) -> bool:
    """Whether a fit's landmarks lie as they would if they had been clicked on another copy."""
    if not len(points := _landmarks(known, side, image)):
        return False
    return not inside(points, image.grid).any() or in_one_corner(points, image.grid)


def _frame_doubt(known: Registered, side: str, frame: str, grid: Grid | None, option: str) -> str:
    """What is wrong with this frame of reference for the side, as the end of a sentence, or ""."""

    def is_in(name: str) -> bool:
        """If the registered image was a copy without a frame of reference, compare the grids."""
        if name in known.frames or not grid or name not in known.images:
            return frame == known.frames.get(name)
        return _is_same_grid(grid, known.images[name].grid)

    if not frame or is_in(side):
        return ""
    if is_in(OTHER[side]):
        return f"is in the {OTHER[side]} image's frame of reference{_closing_question(option)}"
    if side in known.frames:
        return (
            "is not in the frame of reference that was registered: does it belong to another scan?"
        )
    return ""


def _closing_question(option: str) -> str:
    """The end of a message, which asks about the caller's option if there is one."""
    return f": is `{option}` right?" if option else "."


def _registered_image(known: Registered, side: str, image: Image) -> Canvas | None:
    registered = known.images.get(side)
    return registered if registered and registered.grid.dimension == image.grid.dimension else None


def _landmarks(known: Registered, side: str, image: Image) -> Floats:
    """A fit's inliers on this side, if only they can show whether the image is the right one."""
    fit, registered = known.transform, _registered_image(known, side, image)
    is_settled = registered is not None and (
        registered.unit == "px" or has_same_extent(image.grid, registered.grid)
    )
    if is_settled or not isinstance(fit, mapping.Mapping):
        return np.empty((0, image.grid.dimension))
    return in_grid_dimension(getattr(fit, side)[fit.inliers], image.grid)


def _has_only_the_other_grid(known: Registered, side: str, image: Image) -> bool:
    """Whether the image has the other side's grid and not its own side's.

    An atlas has the grid of its template, for example. Pictures are exempt, because their grid is
    only a size.
    """
    if len(known.images) < 2 or not image.is_placed or image.frame == known.frames.get(side):
        return False
    shared = {name for name, each in known.images.items() if _is_same_grid(image.stored, each.grid)}
    return shared == {OTHER[side]}


def _is_reversed(known: Registered, images: Mapping[str, Image]) -> bool:
    """Whether the links of a chain fit their images only in the other order."""
    links = known.links
    if len(links) == 2 == len(images):
        # ANTs' chains are `field, affine` and `[affine,1], inverse field`, and the field has the
        # grid of the image at its own end. Reversed, it has that of the image at the affine's end.
        for (affine, field), affine_side in (links, "fixed"), (links[::-1], "moving"):
            is_inverse_if_reversed = affine_side == "moving"
            is_affine = isinstance(affine.transform, Affine)
            is_misplaced = is_affine and affine.is_inverse == is_inverse_if_reversed
            if is_misplaced and isinstance(field.transform, Spline):
                grid, other = images[affine_side].stored, images[OTHER[affine_side]].stored
                return _is_same_grid(field.transform.grid, grid) and not _is_same_grid(grid, other)
    return not _are_joined(links) and _are_joined(links[::-1])


def _are_joined(links: Sequence[Registered]) -> bool:
    """Whether each link is known to end in the image that the next one starts in."""
    joints = [(a.images.get("moving"), b.images.get("fixed")) for a, b in pairwise(links)]
    return all(left and entered and _is_same_scan(left, entered) for left, entered in joints)


def _is_same_scan(first: Canvas, second: Canvas) -> bool:
    """Compare their DICOM frames of reference or, if one has none, their grids."""
    if first.frame and second.frame:
        return first.frame == second.frame
    return _is_same_grid(first.grid, second.grid)


def _is_same_grid(first: Grid, second: Grid) -> bool:
    return first.size == second.size and np.allclose(first.corners, second.corners, atol=1e-3)


def _overlap(first: Grid, second: Grid) -> bool:
    return _is_same_grid(first, second) or any(
        inside(a.at_most(_SAMPLES).points(), b).any() for a, b in ((first, second), (second, first))
    )
