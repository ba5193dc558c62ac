"""The compressed tiles of an OME-TIFF.

Workers cannot share one file, so each tile of a large image is first written to a file of its own.
"""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.points.threads import in_parallel
from itk_transforms.voxels.grid import Grid, overlaps

_Index = tuple[slice, ...]  # Along t, z, y, x and channel.
_DEFLATE = tifffile.COMPRESSION.ADOBE_DEFLATE
_AT_ONCE = 128  # Tiles that are compressed before any is written.


@dataclass(frozen=True)
class Tiling:
    """How an image is cut and stored. A tile's `shape` is (rows, columns, samples)."""

    shape: tuple[int, int, int]
    dtype: np.dtype

    @classmethod
    def of(cls, like: StoredLevel, grid: Grid) -> Tiling:
        """For the pixels of `like`, and a finest level on `grid`."""
        edge, dtype = ome_zarr.CHUNK[2] // 2, like.dtype
        columns, rows = (min(edge, -(-n // 16) * 16) for n in grid.size[:2])  # Multiples of 16.
        if dtype.kind in "iu" and dtype.itemsize == 8:  # OME has no such type.
            dtype = np.dtype(f"{dtype.kind}4")
        return cls((rows, columns, like.count("c") if like.is_rgb else 1), dtype)

    @property
    def is_differenced(self) -> bool:
        """Whether to use TIFF's horizontal predictor (TIFF 6.0, section 14).

        It stores each pixel minus the one before, which compresses better and faster.
        """
        return self.dtype.kind in "iu" and self.dtype.itemsize <= 2

    def encode(self, pixels: np.ndarray) -> bytes:
        """One tile, [y, x, sample]. tifffile's own predictor takes as long as the compression."""
        stored = np.zeros(self.shape, self.dtype)
        inside = stored[: pixels.shape[0], : pixels.shape[1]]
        inside[...] = pixels
        if self.dtype.itemsize < pixels.itemsize and not np.array_equal(inside, pixels):
            raise ValueError("OME-TIFF holds integers of up to 32 bits; use .ome.zarr or .nrrd")
        if self.is_differenced:
            inside[:, 1:] -= pixels[:, :-1]
        return bytes(tifffile.TIFF.COMPRESSORS[_DEFLATE](stored, level=1))

    def decode(self, data: bytes) -> np.ndarray:
        raw = tifffile.TIFF.DECOMPRESSORS[_DEFLATE](data)
        stored = np.frombuffer(raw, self.dtype).reshape(self.shape)
        return stored.cumsum(axis=1, dtype=self.dtype) if self.is_differenced else stored

    def tiles(self, box: _Index) -> list[tuple[tuple[int, ...], _Index, _Index]]:
        """Each tile that meets a box, in the file's order of time, channel, slice, row and column.

        A tile is given as its first index, the overlap within the tile, and the overlap within the
        box.
        """
        t, z, y, x, c = map(overlaps, box, (1, 1, *self.shape))
        each = ((t, z, y, x, c) for t, c, z, y, x in itertools.product(t, c, z, y, x))
        return [tuple(zip(*along, strict=True)) for along in each]  # type: ignore[misc]

    def compressed(self, level: StoredLevel) -> Iterator[bytes]:
        """Every tile of a level that is ordered [t, z, y, x, channel], in the file's order."""
        tiles = iter(self.tiles(tuple(slice(0, n) for n in level.shape)))
        with level.open() as array:
            if isinstance(array, _TileFolder):
                yield from (array.pop(start) for start, _, _ in tiles)
                return
            while batch := [array[place][0, 0] for *_, place in itertools.islice(tiles, _AT_ONCE)]:
                yield from in_parallel(self.encode, batch)


def create(folder: Path, like: StoredLevel, grids: list[Grid]) -> list[StoredLevel]:
    """Empty levels on these grids, with the channels, time points and type of `like`."""
    levels, tiling = [], Tiling.of(like, grids[0])
    for number, grid in enumerate(grids):
        array = _TileFolder(folder / str(number), tiling, like.dtype)
        array.folder.mkdir(parents=True)
        level = replace(like, path=folder, open=partial(nullcontext, array), axes="tzyxc")
        shape = (like.count("t"), *grid.raised().size[::-1], like.count("c"))
        chunk = (*tiling.shape[1::-1], 1)[: grid.dimension]
        levels.append(replace(level, shape=shape, grid=grid, chunk=chunk))
    return levels


@dataclass(frozen=True)
class _TileFolder:
    """An array with a file for each tile. It is written in whole tiles, and read in any box."""

    folder: Path
    tiling: Tiling
    dtype: np.dtype

    def __setitem__(self, box: _Index, values: np.ndarray) -> None:
        def write(tile: tuple[tuple[int, ...], _Index, _Index]) -> None:
            start, _, place = tile
            draft = self.folder / uuid.uuid4().hex  # A worker that seemed lost may write too.
            draft.write_bytes(self.tiling.encode(values[place][0, 0]))
            draft.replace(self._path(start))

        list(in_parallel(write, self.tiling.tiles(box)))

    def __getitem__(self, box: _Index) -> np.ndarray:
        values = np.empty([span.stop - span.start for span in box], self.dtype)
        for start, part, place in self.tiling.tiles(box):
            values[place] = self.tiling.decode(self._path(start).read_bytes())[part[2:]]
        return values

    def pop(self, start: tuple[int, ...]) -> bytes:
        """Take a tile away, which makes room on the disk for its copy."""
        data = self._path(start).read_bytes()
        self._path(start).unlink()
        return data

    def _path(self, start: tuple[int, ...]) -> Path:
        return self.folder / "-".join(map(str, start))
