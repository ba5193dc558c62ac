"""The images of a group. Each is read when it is needed, so that memory holds only a few."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.files.images import ImageLike
from itk_transforms.images.comparing import channels
from itk_transforms.inputs.image import Image
from itk_transforms.points.units import MILLIMETRES
from itk_transforms.voxels.arrays import blank_like, image_of, period_of, voxels_of
from itk_transforms.voxels.description import inherit
from itk_transforms.voxels.foreign import from_array
from itk_transforms.voxels.grid import Grid, extended_dimension
from itk_transforms.voxels.spacing import in_proportion, to_scale

MOST_IMAGES = 100_000


@dataclass(frozen=True, eq=False)
class Member:
    """One image of a group, which can be sent to a worker.

    Attributes:
        read: None for a place in the order that has no image.
        scale: The stored grid of the image whose scale all share.
        period: The time to the next frame, if it is one of a series.
        thickness: The distance to the next plane, if it is one of a volume that states it.
    """

    read: Callable[[], Image] | None
    path: Path | None = None
    scale: Grid | None = None
    period: float = 1.0
    thickness: float | None = None

    def image(self) -> Image:
        """In the specimen's proportions, at the scale of the group."""
        if self.read is None:
            raise ValueError("it is missing")
        image = self.read()
        if image.voxels.GetDimension() > 3:
            raise ValueError("it has several frames")
        if self.scale is None:
            return image.on(in_proportion(image.stored))
        if extended_dimension(image.stored) != extended_dimension(self.scale):
            raise ValueError(f"it has size {image.stored.size}, among others of {self.scale.size}")
        return image.on(to_scale(image.stored, self.scale)[0])

    def shown(self) -> Image:
        """The `image`, which is refused if it is blank."""
        image = self.image()
        values = channels(image.compared())
        # `fmax` and `fmin` pass over NaN.
        if not any(np.fmax.reduce(c, None) > np.fmin.reduce(c, None) for c in values.real.T):
            raise ValueError("it is blank")
        return image

    def flattened(self) -> Member:
        """The member as a picture, if it is a volume of one slice."""
        return replace(self, read=None if self.read is None else partial(_flat, self.read))


def members_of(
    images: ImageLike | Sequence[ImageLike | None], spacing: ArrayLike | None = None
) -> list[Member]:
    """From a list, or else from the frames of one image, or the first axis of a volume or array."""
    given = list(images) if isinstance(images, list | tuple | np.ndarray) else [images]
    if spacing is not None and not any(isinstance(each, np.ndarray) for each in given):
        raise ValueError("`spacing` is for numpy arrays, and any other image has its own")
    if len(given) == 1 and given[0] is not None:
        whole = from_array(given[0], spacing) if isinstance(given[0], np.ndarray) else given[0]
        return checked_count(split(Image.of(whole)))
    return checked_count([member_of(each, spacing) for each in given])


def checked_count(members: list[Member]) -> list[Member]:
    if not 2 <= len(members) <= MOST_IMAGES:
        raise ValueError(f"expected 2 to {MOST_IMAGES:,} images, not {len(members):,}")
    return members


def member_of(given: ImageLike | None, spacing: ArrayLike | None = None) -> Member:
    if isinstance(given, str | os.PathLike):
        return Member(partial(Image.of, Path(given).absolute()), Path(given))
    if isinstance(given, np.ndarray):
        return Member(partial(_of_array, given, spacing))
    return Member(None if given is None else partial(Image.of, given))


def split(image: Image) -> list[Member]:
    """The frames of a series, or else the planes of a volume."""
    data, grid = image.voxels, image.stored
    voxels, thickness = np.array(voxels_of(data)), None
    if data.GetDimension() > 3:
        grid = grid if image.is_placed or grid.size[2] > 1 else grid.flattened()
    else:
        if grid.dimension > 2 and "px" not in grid.units:
            depth, unit = grid.pixel_size[2] * MILLIMETRES[grid.units[2]], grid.units[0]
            thickness = float(depth / MILLIMETRES[unit])
        voxels, grid = voxels.swapaxes(0, 1), _plane_of(grid)
    one_voxel = grid.block(np.zeros(grid.dimension), [1] * grid.dimension)
    like = inherit(blank_like(data, one_voxel), data)
    place = replace(image, grid=grid, stored=grid, data=None, dicom=None)
    period = period_of(data)
    return [
        Member(partial(_part, part[None], place, like), image.path, None, period, thickness)
        for part in voxels
    ]


def first_nonblank(members: Sequence[Member]) -> Image:
    """The first image that can be read and is not blank."""
    errors = []
    for member in members:
        try:
            return member.shown()
        except (ValueError, OSError) as error:
            errors.append(error)
    raise ValueError(f"none of the images can be used; of the first: {errors[0]}")


def at_scale_of(image: Image, members: Sequence[Member]) -> list[Member]:
    return [replace(member, scale=image.stored) for member in members]


def _of_array(array: np.ndarray, spacing: ArrayLike | None) -> Image:
    return Image.of(from_array(array, spacing))


def _part(voxels: np.ndarray, place: Image, like: sitk.Image) -> Image:
    return replace(place, data=inherit(image_of(voxels, place.stored), like))


def _flat(read: Callable[[], Image]) -> Image:
    image = read()
    if image.stored.size[2:] != (1,) or image.voxels.GetDimension() > 3:
        return image
    flat = image_of(voxels_of(image.voxels), _plane_of(image.stored))
    return image.holding(inherit(flat, image.voxels))


def _plane_of(grid: Grid) -> Grid:
    """The 2D grid of a volume's planes. If they are not axial, it runs along their own axes."""
    is_axial = abs(np.linalg.det(grid.direction[:2, :2])) > 1 - 1e-6
    return (grid if is_axial else replace(grid, direction=np.eye(grid.dimension))).flattened()
