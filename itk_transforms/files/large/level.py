"""One resolution of an image that stays on disk."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.images.grid import Grid
from itk_transforms.images.grid import covering as covering
from itk_transforms.points.arrays import Floats


@dataclass(frozen=True, eq=False)
class Level:
    """It holds no open file, so it can be sent to a worker that sees the same path."""

    path: Path
    open: Callable[[], AbstractContextManager[Any]]  # gives the stored array
    axes: str  # of that array, from "tczyx"; "-" for an axis of length 1 that means nothing
    shape: tuple[int, ...]
    dtype: np.dtype
    grid: Grid
    unit: str | None = None
    period: tuple[float, str | None] = (1.0, None)  # between time points, and its unit
    display: dict[str, Any] = field(default_factory=dict)  # OME-Zarr's "omero" and "image-label"

    def count(self, axis: str) -> int:
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def voxel_bytes(self) -> int:
        return self.dtype.itemsize * self.count("c")

    def read(self, start: ArrayLike, size: ArrayLike, time: int = 0) -> sitk.Image:
        """A block, with the channels as its components."""
        where, order = self._locate(start, size, time)
        try:
            with self.open() as array:
                voxels = array[where].transpose(order)
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"{self.path} is truncated or damaged: {error}") from None
        return self.grid.block(start, size).image(np.ascontiguousarray(voxels, self.dtype))

    def write(self, block: sitk.Image, start: ArrayLike, time: int = 0) -> None:
        where, order = self._locate(start, block.GetSize(), time)
        with self.open() as array:
            array[where] = sitk.GetArrayViewFromImage(block).transpose(np.argsort(order))

    def _locate(self, start: ArrayLike, size: ArrayLike, time: int) -> tuple[Any, list[int]]:
        """A block's index in the array, and the order of axes that makes it [z, y, x, channel]."""
        ends = zip("xyz", np.asarray(start).tolist(), np.add(start, size).tolist(), strict=False)
        ranges = {axis: slice(low, high) for axis, low, high in ends}
        ranges |= {"c": slice(None)} if self.count("c") > 1 else {}
        kept = [axis for axis in self.axes if axis in ranges]
        where = tuple(ranges.get(axis, time if axis == "t" else 0) for axis in self.axes)
        return where, [kept.index(axis) for axis in "zyxc" if axis in kept]


def voxel_type(dtype: np.dtype) -> np.dtype:
    """The type in which ITK holds such values."""
    return np.dtype({"b1": "u1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:]))


def is_proportional(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether two sizes have one ratio of width to height, but for rounding to whole pixels."""
    zoom = np.divide(first[:2], second[:2])
    return bool(abs(zoom[0] / zoom[1] - 1) <= 2 / min(*first[:2], *second[:2]))


def in_one_corner(points: Floats, grid: Grid) -> bool:
    """Whether the points lie as they would if they had been clicked on a copy of half the size."""
    return len(points) > 2 and bool(((grid.to_index(points) + 0.5) / grid.size).max() < 0.5)
