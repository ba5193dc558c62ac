"""Points as a file lists them, and their conversion to LPS."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.landmarks.table import Row
from itk_transforms.images.content import tissue
from itk_transforms.images.grid import Grid
from itk_transforms.images.probe import flip, in_tissue, inside
from itk_transforms.points.arrays import Floats
from itk_transforms.points.landmarks import Landmarks, is_flat
from itk_transforms.points.units import Calibration

Mark: TypeAlias = Literal["", "trusted", "excluded", "automatic"]
SPACES = {
    "lps": "physical, as in ITK, DICOM, ANTs and plastimatch",
    "ras": "physical, as in NIfTI viewers",
    "index": "pixels or voxels, from 0",
    "index1": "pixels or voxels, from 1, as in DIR-Lab and MATLAB",
    "scaled": "index times the image's calibrated pixel size, as in BigWarp",
    "imagej": "x and y in the image's calibrated units and a slice's index, as Fiji measures",
    "corner": "pixels from the top left corner, as in QuPath",
    "microns": "micrometres from the top left corner, as in QuPath and Xenium",
    "upward": "pixels from 0, with y up from the bottom row, as in tpsDig",
}
_SYNONYMS = {"pixel": "index", "pixels": "index", "voxel": "index", "voxels": "index"}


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
    rows: Sequence[Row] = ()  # Where a table has each point,
    columns: Sequence[int] = ()  # and each coordinate.

    @property
    def stated(self) -> bool:
        return len(self.spaces) == 1 and self.usual is None

    def place(self, image: sitk.Image | Grid | None, space: str | None) -> Landmarks:
        """The points in LPS, in as many dimensions as the image has."""
        return self.read_as(self.space_in(image, space), image)

    def space_in(self, image: sitk.Image | Grid | None, wanted: str | None) -> str:
        """Which of `SPACES` the numbers are in: the user's word, the file's, or the image's."""
        if wanted is None:
            with self._naming_the_file():
                return self._settle(Landmarks(np.array(self.values)).points, image)
        space = _SYNONYMS.get(wanted.lower(), wanted.lower())
        if space not in SPACES:
            raise ValueError(f"space must be one of {', '.join(SPACES)}, not {space!r}")
        if self.stated and space != self.spaces[0]:
            message = f"Read landmarks as {space}, although their file says {self.spaces[0]}."
            warnings.warn(message, stacklevel=4)
        return space

    def read_as(self, space: str, image: sitk.Image | Grid | None) -> Landmarks:
        """The points in LPS, given which of `SPACES` they are in."""
        grid = None if image is None else Grid.of(image)
        with self._naming_the_file():
            values = Landmarks(np.array(self.values)).points
            return Landmarks(to_lps(values, space, grid), tuple(self.labels))

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.source}: {error}".removeprefix(": ")) from None

    def _settle(self, values: Floats, image: sitk.Image | Grid | None) -> str:
        """The one meaning that the format, and failing that the image, allows."""
        if len(self.spaces) == 1:
            return self.spaces[0]
        if image is None:
            if self.usual is None:
                raise _ask(self.spaces)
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
        shares = {space: inside(points, grid).sum() for space, points in readings.items()}
        if self.usual and max(shares.values()) < len(values) / 2:
            return self.usual  # No reading fits, which the diagnosis will say.
        if "imagej" in self.spaces:  # Its two readings differ only in zoom, so both often fit.
            return max(readings, key=shares.__getitem__)
        left = [space for space in readings if shares[space] >= 0.8 * max(shares.values())]
        if len(left) > 1 and isinstance(image, sitk.Image):
            mask = tissue(image)
            shares = {space: in_tissue(readings[space], mask).sum() for space in left}
            if max(shares.values()) >= max(4, 0.9 * len(values)):
                left = [space for space in left if shares[space] > 0.5 * len(values)]
        if len(left) > 1:
            raise _ask(left)
        return left[0]


def _ask(spaces: Sequence[str]) -> ValueError:
    choices = " or ".join(f"{space} ({SPACES[space]})" for space in spaces)
    return ValueError(f"it does not say what its coordinates are; give its space: {choices}")


def _microns(grid: Grid) -> Floats:
    """A voxel's edges in micrometres. A picture's one slice has no thickness to know."""
    own = grid.calibration or Calibration((1.0,) * grid.dimension, grid.units)
    edges = np.where(np.array(grid.size) > 1, own.scale_in("µm") * grid.spacing, 1)
    if np.isnan(edges).any():
        raise ValueError("points in micrometres need an image with a calibration: give its spacing")
    return np.array([*edges, 1])


def _from_fiji(values: Floats, space: str, grid: Grid) -> Floats:
    """Indices. ImageJ takes its origin off before it scales, and BigWarp adds it afterwards."""
    origin = np.array([*(grid.calibration.origin if grid.calibration else ()), 0, 0, 0])
    if space == "scaled":
        return np.asarray((values - origin[: grid.dimension]) / grid.pixel_size)
    return np.column_stack([values[:, :2] / grid.pixel_size[:2] + origin[:2], values[:, 2:]])


def imageless(space: str) -> str:
    """The space in which `to_lps` leaves points that it has no grid for."""
    return {"ras": "lps", "index1": "index", "corner": "index"}.get(space, space)


def grid_in(space: str, grid: Grid) -> Grid:
    """The same voxels, with their coordinates in one of `SPACES` in place of LPS."""
    if space not in SPACES:
        raise ValueError(f"space must be one of {', '.join(SPACES)}, not {space!r}")
    *ends, start = grid.to_index(to_lps(np.eye(grid.dimension + 1, grid.dimension), space, grid))
    steps = np.linalg.inv(np.transpose(ends - start))
    spacing = np.linalg.norm(steps, axis=0)
    moved = replace(grid, origin=-steps @ start, spacing=spacing, direction=steps / spacing)
    if not (own := grid.calibration):
        return moved
    scale = tuple((grid.pixel_size / spacing).tolist())
    return replace(moved, calibration=replace(own, scale=scale))


def to_lps(values: Floats, space: str, grid: Grid | None) -> Floats:
    """Convert from one of `SPACES`. Without a grid, 2D pixels are 1 wide and start at 0."""
    if space == "ras":
        values = flip(values)
    elif space == "index1":
        values = values - 1
    elif space == "corner":
        values = values - 0.5
    elif space == "upward" and grid is not None:
        values = np.column_stack([values[:, 0], grid.size[1] - 1 - values[:, 1], values[:, 2:]])
    elif space == "microns" and grid is not None:
        values = values / _microns(grid)[: values.shape[1]] - 0.5
    physical = space in ("lps", "ras")
    if grid is None:
        if space.startswith(("index", "imagej")) and values.shape[1] == 3:
            raise ValueError("it holds voxel indices, so it must be read with its image")
        return values
    if values.shape[1] > grid.dimension:
        if not is_flat(values):
            raise ValueError("its points are 3D, but their image is 2D")
        values = values[:, :2]
    elif values.shape[1] < grid.dimension:
        if grid.size[2] > 1:
            raise ValueError("its points are 2D, but their image is 3D")
        values = np.column_stack([values, np.full(len(values), grid.origin[2] if physical else 0)])
    if physical:
        return values
    in_fiji = space in ("scaled", "imagej")
    return grid.to_physical(_from_fiji(values, space, grid) if in_fiji else values)
