"""The classes and numbers that ITK's transform files list: text, HDF5 and MATLAB.

ITK's own readers allocate whatever a file declares, and use defaults for what it lacks.
"""

import math
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.limits import check_size
from itk_transforms.files.registrations.text import finite_numbers, whole_text
from itk_transforms.points.arrays import Floats

_HDF5 = b"\x89HDF"
_TEXT = re.compile(rb"#Insight Transform File|(?m:^)[ \t]*Transform: *\w+_(double|float)_")
_MATLAB = re.compile(rb".{20}\w+_(double|float)(_\d)+\0", re.DOTALL)  # a matrix named by its class
_MATLAB_TYPES = {0: "<f8", 10: "<f4", 1000: ">f8", 1010: ">f4"}  # of a version 4 MAT-file
_MATLAB_HEADER = 20  # bytes: type, rows, columns, whether it is complex, the name's length
_HEAP_HEADER = 16  # bytes, of an HDF5 heap and of each object in it
_KEYS = ("Parameters", "FixedParameters")


@dataclass(frozen=True)
class Entry:
    """One transform of a file, with a name such as "AffineTransform_double_3_3"."""

    name: str
    parameters: Floats
    fixed: Floats

    @property
    def kind(self) -> str:
        return self.name.partition("_")[0]


def is_transform_file(head: bytes) -> bool:
    return bool(head.startswith(_HDF5) or _MATLAB.match(head) or _TEXT.search(head))


def read(path: Path) -> list[Entry]:
    with path.open("rb") as file:
        head = file.read(256)
    if head.startswith(_HDF5):
        return _from_hdf5(path)
    return _from_matlab(path) if _MATLAB.match(head) else _from_text(path)


def _entry(name: str, numbers: dict[str, Any]) -> Entry:
    """An entry with both lists of numbers, which ITK writes for all but a composite."""
    for key in _KEYS:
        if key not in numbers and not name.startswith("CompositeTransform_"):
            raise ValueError(f"its {name[:80]!r} has no {key}: the file may be cut short")
    return Entry(name, *(finite_numbers(numbers.get(key, []), key) for key in _KEYS))


def _from_text(path: Path) -> list[Entry]:
    listed: list[tuple[str, dict[str, list[str]]]] = []
    lines = [line.strip() for line in whole_text(path).rstrip().split("\n")]
    if re.fullmatch(r"#Transform \d+", lines[-1]):
        raise ValueError(f"it is cut short: nothing follows {lines[-1]!r}")
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        key, _, value = (part.strip() for part in line.partition(":"))
        if key == "Transform":
            listed.append((value, {}))
        elif listed and key in _KEYS and key not in listed[-1][1]:
            listed[-1][1][key] = value.split()
        else:
            raise ValueError(
                f"line {number} is {line[:40]!r}, but each Transform is followed by one line of "
                "Parameters and one of FixedParameters"
            )
    return [_entry(name, numbers) for name, numbers in listed]


def _from_matlab(path: Path) -> list[Entry]:
    """Each transform is two vectors: its parameters, under its class's name, and the fixed ones."""
    content, start = path.read_bytes(), 0
    vectors: list[tuple[str, Floats]] = []
    order = "<" if int.from_bytes(content[:4], "little") in (0, 10) else ">"
    while start + _MATLAB_HEADER <= len(content):
        code, rows, columns, is_complex, length = struct.unpack_from(f"{order}5I", content, start)
        if code not in _MATLAB_TYPES or is_complex:
            raise ValueError("it is a MATLAB file, but holds something other than real numbers")
        dtype, first = np.dtype(_MATLAB_TYPES[code]), start + _MATLAB_HEADER + length
        name = content[start + _MATLAB_HEADER : first - 1].decode("latin-1")
        start = first + rows * columns * dtype.itemsize
        if start <= len(content):
            vectors.append((name, np.frombuffer(content, dtype, rows * columns, first).copy()))
    if start != len(content) or len(vectors) % 2:
        raise ValueError("it is cut short: it does not hold all the numbers that it declares")
    return [
        _entry(name, {"Parameters": parameters, "FixedParameters": fixed})
        for (name, parameters), (_, fixed) in zip(vectors[::2], vectors[1::2], strict=True)
    ]


def _from_hdf5(path: Path) -> list[Entry]:
    import h5py  # slow to import

    try:
        with h5py.File(path) as file:
            if "TransformGroup" not in file:
                raise ValueError("it is an HDF5 file, but holds no ITK transform")
            groups = file["TransformGroup"]
            return [_from_group(groups[str(number)]) for number in range(len(groups))]
    except (OSError, RuntimeError) as error:
        raise ValueError(f"it is not a whole HDF5 file: {error}") from None


def _from_group(group: Any) -> Entry:
    numbers = {
        key: _stored(group[prefix + key]).ravel()
        for key in _KEYS
        for prefix in ("Tranform", "Transform")  # Older versions of ITK misspell it.
        if prefix + key in group
    }
    return _entry(_stored(group["TransformType"]).item().decode(), numbers)


def _stored(dataset: Any) -> np.ndarray:
    """A dataset's values. HDF5 itself gives zeros for any that were declared but never written."""
    if dataset.chunks:
        held = dataset.id.get_num_chunks() * math.prod(dataset.chunks)
    else:
        held = dataset.id.get_storage_size() // dataset.dtype.itemsize
    if held < dataset.size:
        raise ValueError(f"its {dataset.name} declares {dataset.size} values, but holds {held}")
    check_size("the transform", dataset.shape, 8)
    if dataset.dtype.hasobject:
        _check_string(dataset)
    return np.asarray(dataset[()])


def _check_string(dataset: Any) -> None:
    """Check the "global heap" that holds a string, as HDF5 loops for ever in a damaged one."""
    import h5py

    if dataset.size != 1 or not h5py.check_string_dtype(dataset.dtype):
        raise ValueError(f"its {dataset.name} is neither numbers nor one string")
    if (offset := dataset.id.get_offset()) is None:  # It is not laid out as ITK does it.
        return
    with Path(dataset.file.filename).open("rb") as file:

        def fields(layout: str, position: int) -> tuple[int, ...]:
            file.seek(position)
            return struct.unpack(layout, file.read(struct.calcsize(layout)))

        length, heap = fields("<IQ", offset)
        position, end = heap + _HEAP_HEADER, heap + fields("<8xQ", heap)[0]
        while position + _HEAP_HEADER <= end:
            index, size = fields("<H6xQ", position)  # Object 0 is the free space, with its header.
            step = _HEAP_HEADER + 8 * math.ceil(size / 8) if index else size
            if not 0 < step <= end - position or length > end - heap:
                raise ValueError(f"its {dataset.name} is damaged")
            position += step
