"""MetaImage (.mha, .mhd), placed as ITK places it.

ITK's own reader prints its errors, crashes on some headers, and returns whatever was in memory
when compressed voxels do not decode. So only its writer is used.
"""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.errors import as_damage
from itk_transforms.files.limits import (
    check_geometry,
    check_last_number,
    check_length,
    check_no_more,
    check_size,
)
from itk_transforms.points.arrays import Floats
from itk_transforms.points.units import symbol
from itk_transforms.voxels.arrays import image_of
from itk_transforms.voxels.grid import Grid

_SIGNED = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES = {
    **{f"MET_{name}": code for name, code in _SIGNED.items()},
    **{f"MET_U{name}": code.replace("i", "u") for name, code in _SIGNED.items()},
    **{"MET_FLOAT": "f4", "MET_DOUBLE": "f8"},
}
_SYNONYMS = {
    **dict.fromkeys(["Origin", "Position", "ImagePosition"], "Offset"),
    **dict.fromkeys(["Rotation", "Orientation"], "TransformMatrix"),
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}
_NUMBERED = re.compile(r"([^%]*%\d{0,2}[di][^%]*?)((?:\s+-?\d+){0,3})")  # slice%03d.raw 1 40 1
_LONGEST_LINE = 2**20


class _Header(dict[str, list[str]]):
    """Each field's values: one, unless the field is repeated or given under several names."""

    def __init__(self, file: BinaryIO) -> None:
        while "ElementDataFile" not in self:  # It is always the last.
            if not (line := file.readline(_LONGEST_LINE)):
                raise EOFError("its header has no ElementDataFile")
            text = os.fsdecode(line).removeprefix("\ufeff")
            name, value, *_ = map(str.strip, [*re.split("[=:]", text, maxsplit=1), ""])
            self.setdefault(_SYNONYMS.get(name, name), []).append(value)

    def text(self, name: str) -> str:
        if name not in self:
            raise ValueError(f"its header has no {name}")
        return self[name][-1]

    def flag(self, name: str, default: bool = False) -> bool:
        values = {value.upper().startswith(("T", "1")) for value in self.get(name, [])}
        if len(values) > 1:
            raise ValueError(f"its header gives {name} as both true and false")
        return values.pop() if values else default

    def numbers(self, name: str, default: Floats) -> Floats:
        """A field's numbers, of which there must be as many as in `default`."""
        values = {tuple(map(float, value.split()[: len(default)])) for value in self.get(name, [])}
        if len(values) > 1 or any(len(value) < len(default) for value in values):
            raise ValueError(f"its header must give {name} once, as {len(default)} numbers")
        return np.array(values.pop()) if values else default

    def number(self, name: str, default: float) -> float:
        return float(self.numbers(name, np.array([default]))[0])


def read(path: Path) -> sitk.Image:
    with as_damage(path, "MetaImage"), path.open("rb") as file:
        header = _Header(file)
        n = int(header.text("NDims"))
        size = [int(word) for word in header.text("DimSize").split()[:n]]
        channels = int(header.number("ElementNumberOfChannels", 1))
        if not (2 <= n <= 4 and len(size) == n and min(*size, channels) > 0):
            raise ValueError(f"expected 2 to 4 axes, but it has {n}, of the size {size}")
        steps = header.numbers("ElementSpacing", np.ones(n))
        if "ElementSpacing" not in header:
            steps = header.numbers("ElementSize", steps)
        origin = header.numbers("Offset", np.zeros(n))
        axes = header.numbers("TransformMatrix", np.eye(n).ravel()).reshape(n, n).T
        check_geometry(path, origin, abs(steps), axes[:3, :3])
        values = _values(path, file, header, size, channels)
        slope = header.number("ElementToIntensityFunctionSlope", 1)
        intercept = header.number("ElementToIntensityFunctionOffset", 0)
        if (slope, intercept) != (1, 0):
            values = values * np.float32(slope) + np.float32(intercept)
    grid = Grid(tuple(size[:3]), origin[:3], abs(steps[:3]), (axes * np.sign(steps))[:3, :3])
    if (unit := symbol(header.get("DistanceUnits", [""])[-1])) not in ("px", "mm"):
        grid = grid.calibrated(grid.spacing, (unit,) * grid.dimension)  # ITK ignores the unit.
    x, y, z, t = (*size, 1, 1)[:4]
    image = image_of(values.reshape(t, z, y, x, channels), grid, abs(steps[-1]))
    image.SetOrigin(origin[: image.GetDimension()].tolist())  # This includes the start time.
    return image


def _values(
    path: Path, file: BinaryIO, header: _Header, size: list[int], channels: int
) -> np.ndarray:
    """The stored values in a row, from the rest of the file or from the files that it names."""
    if (kind := header.text("ElementType").removesuffix("_ARRAY")) not in _TYPES:
        raise ValueError(f"its ElementType is {kind!r}, not one of {', '.join(_TYPES)}")
    dtype = np.dtype((">" if header.flag("BinaryDataByteOrderMSB") else "<") + _TYPES[kind])
    check_size(path, size, dtype.itemsize * channels)
    source, start = header.text("ElementDataFile"), 0
    names: Iterable[str] = [source]
    shape = (*size[::-1], channels)
    if source.upper() == "LOCAL":
        names, start = [path.name], file.tell()
    elif listed := re.fullmatch(r"LIST(?:\s+(\d)D?)?", source):
        names = [name for line in file if (name := os.fsdecode(line).strip())]
        axes_per_file = int(listed[1] or 0)
        split_axes = len(size) - axes_per_file if 0 < axes_per_file <= len(size) else 1
        shape = _shape_per_file(shape, len(names), split_axes)
    elif numbered := _NUMBERED.fullmatch(source):
        given = [int(word) for word in numbered[2].split()]
        first = given[0] if given else 1
        step = given[2] if len(given) > 2 else 1
        last = given[1] if len(given) > 1 else first + size[-1] - 1
        numbers = range(first, last + (1 if step > 0 else -1), step)
        names, shape = (numbered[1] % n for n in numbers), _shape_per_file(shape, len(numbers), 1)
    parts = (_values_in_file(path.parent / name, start, header, shape, dtype) for name in names)
    is_one_file = len(shape) > len(size)
    if is_one_file:
        return next(parts)
    return np.concatenate([part.copy() for part in parts])  # A copy keeps no file open.


def _shape_per_file(shape: tuple[int, ...], files: int, axes: int) -> tuple[int, ...]:
    """The shape of each file's values, if the first `axes` axes are split between the files."""
    if files != (needed := math.prod(shape[:axes])):
        raise ValueError(f"its header names {files} files of voxels, but its size takes {needed}")
    return shape[axes:]


def _values_in_file(
    path: Path, start: int, header: _Header, shape: tuple[int, ...], dtype: np.dtype
) -> np.ndarray:
    """The values of one file, which begin at `start` unless HeaderSize says otherwise."""
    count, skipped = math.prod(shape), int(header.number("HeaderSize", 0))
    needed, is_compressed = count * dtype.itemsize, header.flag("CompressedData")
    if not path.exists():  # ITK then looks for a compressed file of that name.
        compressed = (path.with_name(path.name + suffix) for suffix in (".gz", ".Z"))
        if found := next(filter(Path.exists, compressed), None):
            path, is_compressed = found, True
    start = skipped if skipped > 0 else start
    if is_compressed:
        import imagecodecs

        check_length(path, start, needed, is_compressed)
        data = np.fromfile(path, np.uint8, offset=start)
        is_gzip = data[:2].tobytes() == b"\x1f\x8b"
        decode: Any = imagecodecs.gzip_decode if is_gzip else imagecodecs.deflate_decode
        values = np.frombuffer(decode(data, out=np.empty(needed, np.uint8)), dtype)
    elif header.flag("BinaryData", default=True):
        check_length(path, start, needed)
        if not skipped:
            check_no_more(path, start, needed, math.prod(shape[-3:]) * dtype.itemsize)
        start = path.stat().st_size - needed if skipped < 0 else start  # -1 means "at the end".
        values = np.memmap(path, dtype, "r", start, (count,))
    else:
        check_last_number(path)
        values = np.array(path.read_bytes()[start:].split(), float).astype(dtype)
    if len(values) != count:
        raise EOFError(f"{path.name} holds {len(values)} values, but the header declares {count}")
    return values
