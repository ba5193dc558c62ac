"""Signs that an input does not belong to the side of the mapping that it was given for."""

import warnings

import numpy as np

from itk_transforms.cli.apply.placement import Given, has_same_extent
from itk_transforms.cli.diagnosis import OVERRIDE
from itk_transforms.cli.saved import OTHER, Saved
from itk_transforms.files.large.level import in_one_corner
from itk_transforms.images.grid import Grid, lifted
from itk_transforms.images.probe import inside
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping

_SAMPLES = 2**12


def check_image(image: Given, side: str, saved: Saved) -> None:
    """Refuse an image of the other side, of another place, or of another resolution."""
    mapping, registered = saved.transform, saved.images
    frames = {name for name in OTHER if _shares_frame(image.own, name, saved)}
    if frames == {OTHER[side]}:
        raise ValueError(
            f"{image.path} was given for the {side} side, but is in the {OTHER[side]} image's "
            f"frame of reference: is --to right? {OVERRIDE}"
        )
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
    """For a DICOM image. Where the mapping names no frame, lying on the very same grid tells."""
    frame, registered = saved.frames.get(side), saved.images.get(side)
    if not image.frame or frame or not registered:
        return bool(image.frame) and image.frame == frame
    first, second = image.grid, registered.grid
    return first.size == second.size and np.allclose(first.corners, second.corners, atol=1e-3)


def _overlap(first: Grid, second: Grid) -> bool:
    return any(
        inside(a.at_most(_SAMPLES).points(), b).any() for a, b in ((first, second), (second, first))
    )
