"""Points as a file lists them, and the choice of the space that they are in."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.landmarks.spaces import SPACES, checked_space, to_lps
from itk_transforms.files.landmarks.table import Row
from itk_transforms.points.arrays import Floats
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.voxels.content import foreground_mask
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.probe import in_tissue, inside

Mark: TypeAlias = Literal["", "trusted", "excluded", "automatic"]
# A space stays a candidate if it puts this share as many points inside the image as the best does.
_RIVAL = 0.8
_CLEAR, _FEWEST = 0.9, 4  # The share, and the number, of points in tissue that settle the space.
_FARTHEST = 1e15  # This is far beyond any specimen in any unit: a metre is 1e10 Å.


@dataclass(frozen=True)
class Listing:
    """One list of points, in the file's own numbers."""

    values: Sequence[Sequence[float]]
    labels: Sequence[str]
    spaces: tuple[str, ...]  # What the numbers can mean, likeliest first; one if it is settled.
    usual: str | None = None  # What they mean if there are several and no image to try them on.
    owner: str = ""  # The file name or DICOM frame of reference of their image.
    source: str = ""  # Their file, for messages.
    marks: Sequence[Mark] = ()  # What the file says of each point's pair, if anything.
    rows: Sequence[Row] = ()  # In a table, the row of each point.
    columns: Sequence[int] = ()  # In a table, the column of each coordinate.
    offsets: Sequence[float] = (0,)  # What to add to each coordinate to get its cell's number.

    @property
    def stated(self) -> bool:
        return len(self.spaces) == 1 and self.usual is None

    def place(self, image: sitk.Image | Grid | None, space: str | None) -> Landmarks:
        """The points in LPS, in as many dimensions as the image has."""
        return self.read_as(self.space_in(image, space), image)

    def space_in(self, image: sitk.Image | Grid | None, wanted: str | None) -> str:
        """Which of `SPACES` the numbers are in: `wanted`, or what the file or the image shows."""
        if wanted is None:
            with self._naming_the_file():
                return self._infer_space(self._points(), image)
        space = checked_space(wanted)
        if space == "index1" and any(self.offsets):
            raise ValueError(
                "a column Slice is read as ImageJ's, which counts pixels from 0 but slices from 1: "
                "call it z if all three count from 1"
            )
        if self.stated and space != self.spaces[0]:
            message = f"Read landmarks as {space}, although their file says {self.spaces[0]}."
            warnings.warn(message, stacklevel=4)
        return space

    def read_as(self, space: str, image: sitk.Image | Grid | None) -> Landmarks:
        """The points in LPS, given which of `SPACES` they are in."""
        grid = None if image is None else Grid.of(image)
        with self._naming_the_file():
            return Landmarks(to_lps(self._points(), space, grid), tuple(self.labels))

    def _points(self) -> Floats:
        points = Landmarks(np.array(self.values)).points
        check_range(points)
        return points

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.source}: {error}".removeprefix(": ")) from None

    def _infer_space(self, values: Floats, image: sitk.Image | Grid | None) -> str:
        """The one meaning that the format, and failing that the image, allows."""
        if len(self.spaces) == 1:
            return self.spaces[0]
        if image is None:
            if self.usual is None:
                raise _ambiguity_error(self.spaces)
            if "ras" in self.spaces:
                message = f"Read {self.source} as LPS. If it is RAS, as MNI is, give its space."
                warnings.warn(message, stacklevel=5)
            return self.usual
        grid, values = Grid.of(image), values[~np.isnan(values[:, 0])]
        readings: dict[str, Floats] = {}
        for space in self.spaces:
            points = to_lps(values, space, grid)
            if not any(np.allclose(points, other) for other in readings.values()):
                readings[space] = points
        counts = {space: inside(points, grid).sum() for space, points in readings.items()}
        if self.usual and max(counts.values()) < len(values) / 2:
            return self.usual  # No reading fits, which the diagnosis will say.
        if self.usual == "imagej" and counts["imagej"] == max(counts.values()):
            return "imagej"  # ImageJ measures in pixels only if someone removed the calibration.
        candidates = [space for space in readings if counts[space] >= _RIVAL * max(counts.values())]
        if len(candidates) > 1 and isinstance(image, sitk.Image):
            mask = foreground_mask(image)
            counts = {space: in_tissue(readings[space], mask).sum() for space in candidates}
            if max(counts.values()) >= max(_FEWEST, _CLEAR * len(values)):
                candidates = [space for space in candidates if counts[space] > 0.5 * len(values)]
        if len(candidates) > 1:
            raise _ambiguity_error(candidates)
        return candidates[0]


def check_range(points: Floats) -> None:
    """Refuse numbers that only a damaged file has, before any arithmetic overflows."""
    far = points[(points > _FARTHEST) | (points < -_FARTHEST)]
    if len(far := far[np.isfinite(far)]):
        raise ValueError(f"{far[0]:g} is too large for a coordinate: is the file damaged?")


def _ambiguity_error(spaces: Sequence[str]) -> ValueError:
    choices = " or ".join(f"{space} ({SPACES[space]})" for space in spaces)
    return ValueError(f"it does not say what its coordinates are; give its space: {choices}")
