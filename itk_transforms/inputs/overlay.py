"""Where an image lies relative to the registered one. Its pixels and its points both use this."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from itk_transforms.files.large.level import is_proportional
from itk_transforms.inputs.image import Image
from itk_transforms.points.grid import Canvas, Grid
from itk_transforms.voxels.grid import covering, has_same_extent
from itk_transforms.voxels.probe import swap_ras_lps
from itk_transforms.voxels.spacing import at_true_size, in_picture_space

Same: TypeAlias = Literal["area", "pixels"]


def laid_over(image: Image, registered: Canvas | None, same: Same | None = None) -> Image | None:
    """The image in the registered one's coordinates, or None if it could lie in several places.

    An image that states a position stays there, unless it is a picture's copy at true size.
    Pictures and arrays state none, so they are moved.

    `same` says what a picture of another size shares with the registered one: the "area" that it
    shows, or its "pixels" from the top left corner.
    """
    grid, same = image.stored, _checked_same(same)
    if registered is None or registered.grid.dimension != grid.dimension:
        return image
    has_position = image.is_placed and not image.is_on_disk
    if has_position and (moved := in_picture_space(grid, registered.grid)) is not grid:
        return image.on(moved)
    if grid.size == registered.grid.size and _is_pixel_for_pixel(image, registered):
        return _moved_to(image, registered.grid)
    if has_position or _share_space(image, registered):
        return image
    is_registered_a_scan = registered.unit != "px" and registered.grid.calibration is None
    if is_registered_a_scan:
        if image.is_on_disk or (same is None and _shares_coordinates(image, registered.grid)):
            return image
        if grid.size == registered.grid.size:
            given, own = (_as_text(each.spacing) for each in (grid, registered.grid))
            raise ValueError(f"`spacing` is {given}, but the registered image's is {own}")
    if grid.size == registered.grid.size or same == "pixels":
        return _in_unit_of(registered, _moved_to(image, replace(registered.grid, size=grid.size)))
    measured = at_true_size(grid), at_true_size(registered.grid)
    if same == "area" or has_same_extent(grid, registered.grid) or has_same_extent(*measured):
        return as_whole_copy(image, registered)
    return None


def as_whole_copy(image: Image, registered: Canvas) -> Image:
    """The image as a copy of all of the registered one, at its own resolution."""
    size, other = image.stored.size, registered.grid.size
    if len(size) != len(other) or (len(size) == 2 and not is_proportional(size, other)):
        raise ValueError(
            f"{image.name} is {_as_text(size)}, so it is not a whole copy of the registered image "
            f"of {_as_text(other)}"
        )
    return _in_unit_of(registered, _moved_to(image, covering(registered.grid, size)))


def ambiguity_error(image: Image, registered: Canvas) -> ValueError:
    """The error for an image that `laid_over` cannot place."""
    size, other = image.stored.size, registered.grid.size
    problem = (
        f"{image.name} has {_as_text(size)} pixels, but the registered picture had "
        f"{_as_text(other)}"
    )
    if image.path is None and size == other[::-1]:
        return ValueError(f"{problem}. An array is indexed z, y, x: transpose one that has x first")
    return ValueError(
        f'{problem}. Give `same="area"` if one is a whole, smaller copy of the other, or '
        '`same="pixels"` if one was cut from the other\'s top left corner'
    )


def _checked_same(same: Same | None) -> Same | None:
    if same not in (None, "area", "pixels"):
        raise ValueError(f'`same` must be "area" or "pixels", not {same!r}')
    return same


def _is_pixel_for_pixel(image: Image, registered: Canvas) -> bool:
    """Whether an image of the registered size takes the registered grid in place of its own."""
    grid = image.stored
    if image.path and image.path.suffix.lower() == ".mnc":  # Version 1 mappings hold MINC in RAS.
        return np.allclose(swap_ras_lps(grid.corners), registered.grid.corners, atol=1e-3)
    if image.is_placed:  # ITK's readers put a picture at the origin, spaced by its DPI tag alone.
        return registered.unit == "px" and _is_at_origin(grid)
    states_spacing = "px" not in (image.unit, registered.unit)
    return not states_spacing or _has_spacing(grid, registered.grid)


def _shares_coordinates(image: Image, scan: Grid) -> bool:
    """Whether an image with no position shares a scan's coordinates, as two arrays do."""
    return _is_at_origin(scan) and (image.unit != "px" or _has_spacing(image.stored, scan))


def _is_at_origin(grid: Grid) -> bool:
    return not grid.origin.any() and np.array_equal(grid.direction, np.eye(grid.dimension))


def _has_spacing(grid: Grid, other: Grid) -> bool:
    return np.allclose(grid.spacing, other.spacing, rtol=0.01, atol=0)  # As a user rounds it.


def _moved_to(image: Image, grid: Grid) -> Image:
    """The image on `grid`. If it lies there already it keeps its own, which saves a copy."""
    own = image.stored
    is_there = np.array_equal(own.corners, grid.corners) and (own.spacing == grid.spacing).all()
    return image.on(own if is_there and own.calibration == grid.calibration else grid)


def _in_unit_of(registered: Canvas, image: Image) -> Image:
    """A slide takes the unit of its registered picture, which is usually pixels."""
    return replace(image, unit=registered.unit) if image.is_on_disk else image


def _share_space(first: Canvas, second: Canvas) -> bool:
    """Whether two calibrated images, such as OME-Zarr, state positions in the same unit."""
    one, other = first.grid.calibration, second.grid.calibration
    if one is None or other is None or "px" in (first.unit, second.unit):
        return False
    return np.allclose(one.scale_in("µm"), other.scale_in("µm"), equal_nan=True)


def _as_text(numbers: Iterable[float]) -> str:
    return " x ".join(f"{number:.7g}" for number in numbers)
