"""One resolution of an image that stays on disk."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.voxels.arrays import image_of, period_of, voxels_of
from itk_transforms.voxels.description import Description, describe, described
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import Kind, declare, declared
from itk_transforms.voxels.palettes import without_opaque_alpha

Box: TypeAlias = tuple[Ints, Ints]  # The first index and the size, x first.

# The names that tifffile and Bio-Formats give to a slide's images other than the specimen.
OVERVIEW = re.compile(r"(?i)(label|macro|thumbnail|overview|map)( image)?$")
_ORDER = "tzyxc"


@dataclass(frozen=True, eq=False)
class StoredLevel:
    """One level of a pyramid: its geometry, and a way to open its voxels.

    It holds no open file, so it can be sent to a worker that sees the same path.
    """

    path: Path
    open: Callable[[], AbstractContextManager[Any]]  # gives the stored array
    axes: str  # of that array, from "tczyx"
    shape: tuple[int, ...]
    dtype: np.dtype
    grid: Grid
    kind: Kind | None = None
    description: Description = field(default_factory=Description)
    period: float = 1.0  # between time points
    chunk: tuple[int, ...] = ()  # x, y, z: the voxels that must be written together
    image: int = 0  # which of the file's images it is a resolution of
    is_overview: bool = False  # a slide's label or thumbnail, and not the specimen
    why_unreadable: str = ""  # the end of a sentence about its file, or "" if it can be read

    @classmethod
    def holding(cls, voxels: np.ndarray, grid: Grid, like: sitk.Image) -> "StoredLevel":
        """A level in memory, of voxels [t, z, y, x, channel] with the metadata of `like`."""
        array = (partial(nullcontext, voxels), _ORDER, voxels.shape, voxels.dtype)
        return cls(Path(), *array, grid, declared(like), described(like), period_of(like))

    @classmethod
    def of(cls, image: sitk.Image) -> "StoredLevel":
        """A view of an image, which must outlive it."""
        grid = Grid.of(image)
        is_flat = image.GetDimension() > 3 and grid.size[2] == 1 and grid.units[2] == "px"
        return cls.holding(voxels_of(image), grid.flattened() if is_flat else grid, image)

    def count(self, axis: str) -> int:
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def voxel_bytes(self) -> int:
        return self.dtype.itemsize * self.count("c")

    @property
    def is_rgb(self) -> bool:
        """Whether the channels are colours, as three or four of 8 bits are by default."""
        if self.count("c") not in (3, 4):
            return False
        description = self.description
        is_unstated = not (description.channels or description.segments or self.kind == "labels")
        return description.rgb or (is_unstated and self.dtype == np.uint8)

    def voxels(self, start: ArrayLike, size: ArrayLike, **selection: int | slice) -> np.ndarray:
        """A block [t, z, y, x, channel]. `t=` or `c=` picks time points or channels."""
        with self.open() as array:
            stored = np.asarray(array[self._locate(start, size, selection)])
        axes = self.axes + "".join(axis for axis in _ORDER if axis not in self.axes)
        return stored.reshape((*stored.shape, 1, 1, 1)[:5]).transpose([*map(axes.index, _ORDER)])

    def read(self, start: ArrayLike, size: ArrayLike, time: int = 0) -> sitk.Image:
        """A block, with the channels as its components."""
        block = image_of(self.voxels(start, size, t=time), self.grid.block(start, size))
        return declare(block, self.kind)

    def read_all(self) -> sitk.Image:
        """The whole image, with every time point."""
        voxels = self.voxels([0] * self.grid.dimension, self.grid.size)
        names, count = self.description.channels, self.count("c")
        if self.description.rgb:
            voxels, names = without_opaque_alpha(voxels), []
        elif len(names) != count or not any(names):
            names = [""] * count if count > 1 else []
        description = replace(self.description, channels=names)
        return describe(declare(image_of(voxels, self.grid, self.period), self.kind), description)

    def write(self, voxels: np.ndarray, start: ArrayLike, time: int = 0) -> None:
        """Store a block [1, z, y, x, channel] of one time point."""
        absent = tuple(n for n, axis in enumerate(_ORDER) if axis not in self.axes)
        kept = [axis for axis in _ORDER if axis in self.axes]
        where = self._locate(start, voxels.shape[3:0:-1][: self.grid.dimension], {"t": time})
        with self.open() as array:
            array[where] = voxels.squeeze(absent).transpose([*map(kept.index, self.axes)])

    def blank(self, size: ArrayLike) -> np.ndarray:
        """An array for a block of this size, to be filled and written."""
        return np.empty((1, *(*np.asarray(size), 1)[2::-1], self.count("c")), self.dtype)

    def _locate(
        self, start: ArrayLike, size: ArrayLike, selection: dict[str, int | slice]
    ) -> tuple[slice, ...]:
        """A block's index in the stored array."""
        ends = zip("xyz", np.asarray(start).tolist(), np.add(start, size).tolist(), strict=False)
        ranges = {axis: slice(low, high) for axis, low, high in ends}
        ranges |= {
            axis: n if isinstance(n, slice) else slice(n, n + 1) for axis, n in selection.items()
        }
        return tuple(ranges.get(axis, slice(0, self.count(axis))) for axis in self.axes)


def is_proportional(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether two sizes have one ratio of width to height, but for rounding to whole pixels."""
    zoom = np.divide(first[:2], second[:2])
    return bool(abs(zoom[0] / zoom[1] - 1) <= 2 / min(*first[:2], *second[:2]))


def in_one_corner(points: Floats, grid: Grid) -> bool:
    """Whether the points lie as they would if they had been clicked on a copy of half the size."""
    return len(points) > 2 and bool(((grid.to_index(points) + 0.5) / grid.size).max() < 0.5)
