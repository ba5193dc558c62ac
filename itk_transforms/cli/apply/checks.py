"""Signs that an input does not belong to the side of the mapping that it was given for."""

import warnings

from itk_transforms.cli.apply.placement import Given
from itk_transforms.cli.diagnosis import OVERRIDE
from itk_transforms.cli.joins import is_reversed, is_same_grid, is_same_scan
from itk_transforms.cli.saved import REVERSED, Saved
from itk_transforms.files.large.level import in_one_corner
from itk_transforms.points.grid import Canvas, is_foreign
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import OTHER, SIDES
from itk_transforms.voxels.grid import Grid, has_same_extent, lifted
from itk_transforms.voxels.probe import inside
from itk_transforms.workflows.carry.passage import FOREIGN

_SAMPLES = 2**12


def check_images(given: dict[str, Given], to: str, saved: Saved) -> None:
    """Refuse a source or a reference, by side, that the transform was not made for."""
    if is_reversed(saved.links, *(given[side].own if side in given else None for side in SIDES)):
        raise ValueError(f"{REVERSED} {OVERRIDE}")
    for side, image in given.items():
        _check_image(image, side, saved)
    if (source := given.get(OTHER[to])) and _has_only_the_grid_of(to, source.own, saved):
        raise ValueError(
            f"{source.path} was given for the {OTHER[to]} side, but has the {to} image's very "
            f"grid: is --to right? {OVERRIDE}"
        )


def _has_only_the_grid_of(side: str, image: Canvas, saved: Saved) -> bool:
    """As an atlas has its template's. A picture's grid is only its size, which says too little."""
    if len(saved.images) < 2 or image.unit == "px" or _shares_frame(image, OTHER[side], saved):
        return False
    shared = {name for name in SIDES if is_same_grid(image.grid, saved.images[name].grid)}
    return shared == {side}


def _check_image(image: Given, side: str, saved: Saved) -> None:
    """Refuse an image of the other side, of another place, or of another resolution."""
    mapping, registered = saved.transform, saved.images
    frames = {name for name in OTHER if _shares_frame(image.own, name, saved)}
    if frames == {OTHER[side]}:
        raise ValueError(
            f"{image.path} was given for the {side} side, but is in the {OTHER[side]} image's "
            f"frame of reference: is --to right? {OVERRIDE}"
        )
    if is_foreign(image.own.frame, saved.frames.get(side)):
        raise ValueError(f"{image.path} {FOREIGN} {OVERRIDE}")
    canvas = registered.get(side)
    if canvas and canvas.grid.dimension == image.grid.dimension:
        if not _overlap(image.grid, canvas.grid):
            raise ValueError(
                f"{image.path} lies wholly outside the {side} image: is --to right? {OVERRIDE}"
            )
        if has_same_extent(image.grid, canvas.grid) or canvas.unit == "px":
            return
    if not isinstance(mapping, Mapping) or not mapping.inliers.any():
        return
    landmarks = lifted(getattr(mapping, side)[mapping.inliers], image.grid)
    has_position = image.scan is not None and image.own.unit == "mm"
    holds_some = inside(landmarks, image.grid).any()
    if not has_position and (not holds_some or in_one_corner(landmarks, image.grid)):
        raise ValueError(
            f"the {side} landmarks lie outside {image.path}, or in one corner of it. If smaller "
            f"copies were registered, give them as --thumbnails. {OVERRIDE}"
        )
    if not holds_some:
        message = f"{image.path} holds none of the {side} landmarks; is --to right?"
        warnings.warn(message, stacklevel=2)


def _shares_frame(image: Canvas, side: str, saved: Saved) -> bool:
    """For a DICOM image."""
    if image.frame and side in saved.images:
        return is_same_scan(image, saved.images[side])
    return bool(image.frame) and image.frame == saved.frames.get(side)


def _overlap(first: Grid, second: Grid) -> bool:
    return any(
        inside(a.at_most(_SAMPLES).points(), b).any() for a, b in ((first, second), (second, first))
    )
