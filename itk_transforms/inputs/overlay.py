"""Where an image lies on the one that was registered. Its pixels and its points both go by this."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from itk_transforms.files.large.level import is_proportional
from itk_transforms.inputs.image import Image
from itk_transforms.points.grid import Canvas, Grid
from itk_transforms.voxels.grid import covering, has_same_extent
from itk_transforms.voxels.probe import flip
from itk_transforms.voxels.spacing import at_true_size, back_on

Same: TypeAlias = Literal["area", "pixels"]


def laid_over(image: Image, registered: Canvas | None, same: Same | None = None) -> Image | None:
    """The image in the registered one's coordinates, or None if it could lie in several places.

    Only pictures and arrays move, as they hold no position, and a picture's copies at true size.
    `same` says what a picture of another size shares with the registered one: the "area" that it
    shows, or its "pixels" from the top left corner.
    """
    grid = image.stored
    if registered is None or registered.grid.dimension != grid.dimension:
        return image
    has_position = image.is_placed and not image.is_on_disk
    if has_position and (moved := back_on(grid, registered.grid)) is not grid:
        return image.on(moved)
    if grid.size == registered.grid.size and _is_pixel_for_pixel(image, registered):
        return _on(image, registered.grid)
    is_scan = registered.unit != "px" and registered.grid.calibration is None
    if is_scan or has_position or _share_space(image, registered):
        return image
    if grid.size == registered.grid.size or same == "pixels":
        return _measured_as(registered, _on(image, replace(registered.grid, size=grid.size)))
    measured = at_true_size(grid), at_true_size(registered.grid)
    if same == "area" or has_same_extent(grid, registered.grid) or has_same_extent(*measured):
        return as_whole_copy(image, registered)
    return None


def as_whole_copy(image: Image, registered: Canvas) -> Image:
    """The image as a copy of all of the registered one, at its own resolution."""
    size, other = image.stored.size, registered.grid.size
    if len(size) != len(other) or (len(size) == 2 and not is_proportional(size, other)):
        raise ValueError(
            f"{image.name} is {_spelled(size)}, so it is not a whole copy of the registered image "
            f"of {_spelled(other)}"
        )
    return _measured_as(registered, _on(image, covering(registered.grid, size)))


def question(image: Image, registered: Canvas) -> ValueError:
    """The error for an image that `laid_over` cannot place."""
    return ValueError(
        f"{image.name} has {_spelled(image.stored.size)} pixels, but the registered picture had "
        f'{_spelled(registered.grid.size)}. Give `same="area"` if one is a whole, smaller copy of '
        'the other, or `same="pixels"` if one was cut from the other\'s top left corner'
    )


def checked_same(same: Same | None) -> Same | None:
    if same not in (None, "area", "pixels"):
        raise ValueError(f'`same` must be "area" or "pixels", not {same!r}')
    return same


def _is_pixel_for_pixel(image: Image, registered: Canvas) -> bool:
    """For an image of the registered size: whether its own geometry says nothing."""
    grid = image.stored
    if image.path and image.path.suffix.lower() == ".mnc":  # Version 1 mappings hold MINC in RAS.
        return np.allclose(flip(grid.corners), registered.grid.corners, atol=1e-3)
    # ITK's readers put a picture at the origin, with a spacing that is only its DPI tag's.
    is_at_origin = not grid.origin.any() and np.array_equal(grid.direction, np.eye(grid.dimension))
    return not image.is_placed or (registered.unit == "px" and is_at_origin)


def _on(image: Image, grid: Grid) -> Image:
    """An image that lies there already stays as it is, which saves a copy of its voxels."""
    own = image.stored
    is_there = np.array_equal(own.corners, grid.corners) and (own.spacing == grid.spacing).all()
    return image.on(own if is_there and own.calibration == grid.calibration else grid)


def _measured_as(registered: Canvas, image: Image) -> Image:
    """A slide is measured as its registered picture was: in pixels."""
    return replace(image, unit=registered.unit) if image.is_on_disk else image


def _share_space(first: Canvas, second: Canvas) -> bool:
    """OME-Zarr has a position only beside another of its kind that counts in the same unit."""
    a, b = first.grid.calibration, second.grid.calibration
    if not (a and b) or "px" in (first.unit, second.unit):
        return False
    return np.allclose(a.scale_in("µm"), b.scale_in("µm"), equal_nan=True)


def _spelled(size: tuple[int, ...]) -> str:
    return " x ".join(map(str, size))
