"""An image with its place: the one form in which the methods and the commands hold an image."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.caching import cached_property
from itk_transforms.files.images import ImageLike, holds_no_position, read_image, read_with_frames
from itk_transforms.files.large.formats import is_large, open_level, tiled_levels
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.large.octaves import octaves, with_channels
from itk_transforms.inputs.proportions import regridded_block, relocated, voxel_to_voxel
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Canvas, Grid, frame_digest
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.points.pairs import SIDES
from itk_transforms.voxels.arrays import image_of, voxels_of
from itk_transforms.voxels.description import (
    channel_index,
    channel_of,
    described,
    inherit,
    nuclear_channel,
)
from itk_transforms.voxels.foreign import from_array
from itk_transforms.voxels.kinds import declared
from itk_transforms.voxels.palettes import in_colour
from itk_transforms.voxels.positions import (
    FRAME_OF_REFERENCE,
    frame_uid,
    is_unplaced,
    mark_unplaced,
)

if TYPE_CHECKING:
    from itk_transforms.files.dicom.frames import Frame

Spacing: TypeAlias = ArrayLike | Mapping[str, ArrayLike]


@dataclass(frozen=True, eq=False, kw_only=True)
class Image(Canvas):
    """Voxels, where they lie, and the file that they came from.

    Attributes:
        grid: The geometry that the current task gives the voxels. `on` changes it.
        stored: The geometry that the image has in its file, or had when it was passed in.
        data: The voxels on `stored`. None for a large image left on disk, or for a grid alone.
        is_placed: Whether it states a position. A picture or an array does not.
        path, series: Its file, and which of the file's images it is.
        dicom: The DICOM frames that it was read from.
        channel: The channel to compare and to show, if not the first three.
        octaves: For an image that is matched tile by tile, the pyramid of the compared channels,
            finest level first.
        overview: The voxels of the coarsest of the `octaves`.
    """

    stored: Grid
    data: sitk.Image | None = None
    is_placed: bool = True
    path: Path | None = None
    series: str | int | None = None
    dicom: list[Frame] | None = None
    channel: str | int | None = None
    octaves: tuple[StoredLevel, ...] = ()
    overview: sitk.Image | None = None

    @classmethod
    def of(cls, given: ImageLike | Canvas | Grid, series: str | int | None = None) -> Image:
        """Any image in memory or on disk, read whole; or a grid without voxels."""
        if isinstance(given, Image):
            return given
        if isinstance(given, Canvas):
            grid, is_placed = given.grid, given.unit != "px"
            return cls(grid, given.unit, given.frame, stored=grid, is_placed=is_placed)
        if isinstance(given, Grid):
            return cls(given, "mm", stored=given)
        if isinstance(given, str | os.PathLike):
            data, dicom = read_with_frames(given, series)
            return replace(cls.of(data), path=Path(given), series=series, dicom=dicom)
        data = read_image(given, series)
        grid, is_placed = Grid.of(data), not is_unplaced(data)
        unit = "mm" if is_placed or grid.calibration is None else "px"
        frame = frame_digest(frame_uid(data))
        return cls(grid, unit, frame, stored=grid, data=data, is_placed=is_placed)

    @classmethod
    def open(cls, given: ImageLike | Canvas | Grid, series: str | int | None = None) -> Image:
        """Like `of`, but a slide or an OME-Zarr stays on disk."""
        if not (isinstance(given, str | os.PathLike) and is_large(path := Path(given))):
            return cls.of(given, series)
        return cls._on_disk(path, series, open_level(path, series).grid)

    @classmethod
    def to_compare(
        cls,
        given: ImageLike | Canvas | Grid,
        series: str | int | None = None,
        channel: str | int | None = None,
    ) -> Image:
        """An image to be registered, by default in its nuclear channel if it has one.

        Of a slide, only an overview is read.
        """
        if isinstance(given, Image):
            return given
        path = Path(given) if isinstance(given, str | os.PathLike) else None
        levels = tiled_levels(path, series) if path else []
        if path is None or not levels:
            image = cls.of(given, series)
            if channel is None and image.data is not None:
                channel = nuclear_channel(described(image.data))
            return replace(image, channel=channel)
        first, count = levels[0], levels[0].count("c")
        if channel is None:
            channel = nuclear_channel(first.description)
        channels = range(min(count, 3))
        if channel:
            index = channel_index(first.description, count, channel)
            channels = range(index, index + 1)
        finest, *coarser = (with_channels(level, channels) for level in levels)
        pyramid = tuple(octaves(finest, coarser))
        image = cls._on_disk(path, series, first.grid)
        return replace(image, channel=channel, octaves=pyramid, overview=pyramid[-1].read_all())

    @classmethod
    def _on_disk(cls, path: Path, series: str | int | None, grid: Grid) -> Image:
        unit = "px" if holds_no_position(path) else "mm"
        return cls(grid, unit, stored=grid, is_placed=unit != "px", path=path, series=series)

    @property
    def has_voxels(self) -> bool:
        """Whether there is anything to compare."""
        return self.data is not None or self.overview is not None

    @property
    def levels(self) -> list[StoredLevel]:
        """The `octaves`, in the coordinates of `grid`."""
        finest = self.octaves[0].grid if self.octaves else self.grid
        return [
            replace(level, grid=regridded_block(level.grid, finest, self.grid))
            for level in self.octaves
        ]

    @property
    def overview_grid(self) -> Grid:
        """The grid of the image that `compared` returns."""
        return self.levels[-1].grid if self.octaves else self.grid

    @property
    def is_on_disk(self) -> bool:
        return self.data is None and self.path is not None

    @property
    def name(self) -> str:
        """What a message calls it."""
        return str(self.path or "the image")

    @property
    def zoom(self) -> float:
        """The ratio of a length along x on `grid` to the same length on `stored`."""
        return float(self.grid.spacing[0] / self.stored.spacing[0])

    @property
    def canvas(self) -> Canvas:
        """All that a mapping keeps of it: its place as it is stored."""
        return Canvas(self.stored, self.unit, self.frame)

    @cached_property
    def voxels(self) -> sitk.Image:
        """The voxels on `grid`."""
        if self.data is None:
            raise ValueError(f"expected an image with voxels, but {self.name} is only a grid")
        return self.data if self.grid is self.stored else self.grid.place(sitk.Image(self.data))

    def compared(self, voxels: sitk.Image | None = None) -> sitk.Image:
        """What is matched and shown of this image, or of a warped copy of it."""
        if voxels is None and self.overview is not None:
            return self.overview_grid.place(sitk.Image(self.overview))
        voxels = self.voxels if voxels is None else voxels
        if self.channel is not None:
            return channel_of(voxels, self.channel)
        has_colours = declared(voxels) == "labels" and described(voxels).palette
        return in_colour(voxels) if has_colours else voxels

    def on(self, grid: Grid) -> Image:
        """The same voxels, laid on another grid of their size."""
        return self if grid is self.grid else replace(self, grid=grid)

    def holding(self, data: sitk.Image) -> Image:
        """The same image with other voxels, on the grid that those have."""
        grid = Grid.of(data)
        return replace(self, grid=grid, stored=grid, data=data)

    def raised(self) -> Image:
        """A 2D image as a volume of one slice."""
        if self.grid.dimension > 2:
            return self
        grid = self.stored.raised(1)
        if self.data is None:
            return replace(self, grid=grid, stored=grid)
        return self.holding(inherit(image_of(voxels_of(self.data), grid), self.data))

    def as_stored(self, result: sitk.Image) -> sitk.Image:
        """A result moved from the coordinates of `grid` to those and the frame of `stored`."""
        result = relocated(result, self.grid, self.stored)
        if self.data is not None and (uid := frame_uid(self.data)):
            result.SetMetaData(FRAME_OF_REFERENCE, uid)
        return result if self.is_placed else mark_unplaced(result)

    def moved(self, points: ArrayLike | Landmarks) -> ArrayLike | Landmarks:
        """Points in the coordinates of `stored`, converted to those of `grid`."""
        if self.grid is self.stored:
            return points
        if isinstance(points, Landmarks):
            return replace(points, points=self._moved(points.points))
        return self._moved(np.asarray(points, float))

    def _moved(self, points: Floats) -> Floats:
        axes = min(points.shape[-1], self.grid.dimension)
        moved = points.copy()
        moved[..., :axes] = voxel_to_voxel(self.stored, self.grid, axes).map(points[..., :axes])
        return moved


def with_spacing(
    images: Mapping[str, ImageLike | Canvas | Grid | None], spacing: Spacing | None
) -> dict[str, ImageLike | Canvas | Grid]:
    """The images that are given, by side. Arrays get `spacing`: one for all, or one by side."""
    given = {side: image for side, image in images.items() if image is not None}
    arrays = {side: image for side, image in given.items() if isinstance(image, np.ndarray)}
    spacings = spacing_by_side(spacing, arrays)
    return given | {side: from_array(arrays[side], spacings[side]) for side in spacings}


def spacing_by_side(spacing: Spacing | None, arrays: Collection[str]) -> Mapping[str, ArrayLike]:
    """The spacing of each side that has one. `arrays` are the sides whose image is an array."""
    if spacing is None:
        return {}
    spacings = spacing if isinstance(spacing, Mapping) else dict.fromkeys(arrays, spacing)
    if unknown := set(spacings).difference(SIDES):
        raise ValueError(f'the keys of `spacing` are "fixed" and "moving", not {unknown.pop()!r}')
    if not arrays or set(spacings).difference(arrays):
        raise ValueError("`spacing` is for numpy arrays, and any other image has its own")
    return spacings


def is_tiled(images: Mapping[str, Image]) -> bool:
    """Whether any of them stays on disk, to be matched tile by tile."""
    return any(image.octaves for image in images.values())
