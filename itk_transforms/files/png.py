"""The parts of a PNG's chunks (ISO/IEC 15948) that Pillow does not expose."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from itk_transforms.files.limits import inflates_to
from itk_transforms.points.arrays import Floats

_SIGNATURE, _CHECKSUM = 8, 4  # bytes
_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # of a pixel, by colour type
# Adam7 interlacing: the first column and row of each pass, and its steps across and down.
_ADAM7 = (
    *((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4)),
    *((0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)),
)


def scal_spacing(path: Path) -> Floats:
    """The width and height in the sCAL chunk, or else 1. ITK ignores their unit."""
    content = next(_chunks(path, b"sCAL", until=b"IDAT"), None)
    if content is None:
        return np.ones(2)
    return np.array(content[1:].split(b"\0")[:2], float).reshape(2)


def check_rows(path: Path) -> None:
    """Refuse a picture whose pixels end before its last row."""
    header = b"".join(_chunks(path, b"IHDR", until=b"IDAT"))
    width, height, depth, colour, is_interlaced = struct.unpack(">2I2B2x?", header)
    needed = 0
    for left, top, across, down in _ADAM7 if is_interlaced else [(0, 0, 1, 1)]:
        if bits := len(range(left, width, across)) * depth * _SAMPLES[colour]:
            row_bytes = 1 + (bits + 7) // 8  # The first byte names the row's filter.
            needed += len(range(top, height, down)) * row_bytes
    if not inflates_to(_chunks(path, b"IDAT", until=b"IEND"), needed):
        raise EOFError(f"it holds fewer than the {height} rows that it declares")


def _chunks(path: Path, wanted: bytes, until: bytes) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(_SIGNATURE)
        while True:
            length, name = struct.unpack(">I4s", file.read(8))
            if name == until:
                return
            if name == wanted:
                yield file.read(min(length, size))
                file.seek(_CHECKSUM, os.SEEK_CUR)
            else:
                file.seek(length + _CHECKSUM, os.SEEK_CUR)
