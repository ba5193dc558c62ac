"""A pyramid on its way into one TIFF, which workers cannot share: a plain file for each tile."""

import itertools
import math
import uuid
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from itk_transforms.files.large.level import Level
from itk_transforms.images.grid import Grid

_Index = tuple[slice, ...]
_MOST_TOGETHER = 4  # Channels. Those of a colour picture stay side by side, as TIFF holds them.


def create(folder: Path, like: Level, grids: list[Grid], tile: int) -> list[Level]:
    """Empty levels on these grids, with the channels, time points and type of `like`."""
    levels, channels = [], like.count("c")
    for number, grid in enumerate(grids):
        shape = (like.count("t"), *grid.raised().size[::-1], channels)
        piece = (1, 1, tile, tile, channels if channels <= _MOST_TOGETHER else 1)
        array = _Tiles(folder / str(number), shape, piece, like.dtype)
        array.folder.mkdir(parents=True)
        level = replace(like, path=folder, open=partial(nullcontext, array), axes="tzyxc")
        levels.append(
            replace(level, shape=shape, grid=grid, chunk=(tile, tile, 1)[: grid.dimension])
        )
    return levels


@dataclass(frozen=True)
class _Tiles:
    """An array that is written in whole tiles, and read in any box."""

    folder: Path
    shape: tuple[int, ...]
    tile: tuple[int, ...]
    dtype: np.dtype

    def __setitem__(self, box: _Index, values: np.ndarray) -> None:
        for path, _, _, place in self._tiles(box):
            draft = path.with_name(uuid.uuid4().hex)  # A worker that seemed lost may write too.
            draft.write_bytes(np.ascontiguousarray(values[place], self.dtype).data)
            draft.replace(path)

    def __getitem__(self, box: _Index) -> np.ndarray:
        values = np.empty([some.stop - some.start for some in box], self.dtype)
        for path, shape, part, place in self._tiles(box):
            tile = np.fromfile(path, self.dtype, math.prod(shape)).reshape(shape)[part]
            if tile.shape == values.shape:
                return tile
            values[place] = tile
        return values

    def _tiles(self, box: _Index) -> Iterator[tuple[Path, tuple[int, ...], _Index, _Index]]:
        """Each tile in the box: its file and shape, the part in the box, and where that lies."""
        for overlaps in itertools.product(*map(_overlaps, box, self.tile, self.shape)):
            start, shape, part, place = zip(*overlaps, strict=True)
            yield self.folder / "-".join(map(str, start)), shape, part, place


def _overlaps(some: slice, tile: int, length: int) -> Iterator[tuple[int, int, slice, slice]]:
    for start in range(some.start // tile * tile, some.stop, tile):
        low, high = max(start, some.start), min(start + tile, some.stop)
        within = slice(low - start, high - start), slice(low - some.start, high - some.start)
        yield start, min(tile, length - start), *within
