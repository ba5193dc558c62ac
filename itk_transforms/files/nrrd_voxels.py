"""A NRRD's voxels, read by ITK, with the checks of length and checksum that ITK omits."""

import gzip
import math
import os
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
import SimpleITK as sitk

from itk_transforms.files import itk_io
from itk_transforms.files.limits import (
    check_last_number,
    check_length,
    check_no_more,
    has_subnormals,
)

DATA_FILE = re.compile(r"(?mi)^(data ?file: *)(.*?)\r?$")
_FREE_TEXT = re.compile(r"#|content: |(?![a-z ]+: ).*:=", re.IGNORECASE)  # Of any length.
_LONGEST = 700  # characters
_TEXT, _GZIP = ("ascii", "text", "txt"), ("gzip", "gz")


def read_checked(path: Path) -> sitk.Image:
    """ITK's image, with all the fields of its header."""
    with path.open("rb") as file:
        header, start = header_of(file), file.tell()
    _refuse_overflows(header)
    directions = re.findall(r"\d[\d.]*e-\d+", field(header, "space ?directions"))
    if has_subnormals(np.array(directions, float)):
        raise ValueError("its space directions have a number that is too small to compute with")
    reader = itk_io.header(path, "Nrrd")
    size, voxel_bytes = reader.GetSize(), itk_io.voxel_bytes(reader)
    data, encoding, needed = path, field(header, "encoding"), math.prod(size) * voxel_bytes
    if name := DATA_FILE.search(header):
        if name[2].startswith("LIST") or "%" in name[2]:  # ITK checks the length of each.
            return itk_io.read(path, "Nrrd")
        data, start = path.parent / name[2], 0
    skips = re.search(r"(?mi)^(byte|line) ?skip: *-?[1-9]", header)
    if encoding in _TEXT:
        check_last_number(data)
        if re.search(rb"\S{%d}" % (_LONGEST + 1), data.read_bytes()[start:]):
            raise ValueError(f"one of its numbers has over {_LONGEST} characters")
    elif encoding in ("raw", *_GZIP):
        check_length(data, start, needed, is_compressed=encoding in _GZIP)
    if name and encoding == "raw" and not skips:
        check_no_more(data, start, needed, math.prod(size[:2]) * voxel_bytes)
    image = itk_io.read(path, "Nrrd")
    if encoding in _GZIP and not skips:
        _verify_gzip(data, start, image)
    return image


def _refuse_overflows(header: str) -> None:
    """ITK's parser prints fields and file names into buffers of a fixed size, and would crash."""
    for line in header.split("\n"):
        if len(line) > _LONGEST and not _FREE_TEXT.match(line):
            raise ValueError(f"its header has a field of over {_LONGEST} characters: {line[:20]!r}")
    name = field(header, "data ?file")
    if re.search(r"%\d*d", name) and not re.fullmatch(r"[^%]*%\d{0,2}d[^%]*", name):
        raise ValueError(f"expected one number in the name of its data files, not {name!r}")


def _verify_gzip(path: Path, start: int, image: sitk.Image) -> None:
    """Verify the checksum of the gzip stream that begins at `start`, which holds the image.

    The voxels in memory have the stream's CRC-32 unless ITK reordered them. Only if they do not is
    the stream inflated a second time.
    """
    import imagecodecs

    checksum = imagecodecs.deflate_crc32(sitk.GetArrayViewFromImage(image).ravel().view(np.uint8))
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        if int.from_bytes(file.read(4), "little") != checksum:
            file.seek(start)
            with gzip.open(file) as stream:
                while stream.read(2**20):
                    pass


def field(header: str, name: str) -> str:
    """A field's value in lower case, or "" if the header lacks it. `name` is a pattern."""
    line = re.search(rf"(?mi)^{name}: (.*)", header)
    return line[1].strip().lower() if line else ""


def header_of(file: BinaryIO) -> str:
    """The text up to and including the blank line, after which the voxels begin."""
    lines = []
    for line in file:
        lines.append(line)
        if not line.rstrip(b"\r\n") or not lines[0].startswith(b"NRRD"):
            break
    return b"".join(lines).decode(errors="surrogateescape")
