"""Streamlines of MRtrix and TrackVis. Both are RAS."""

import re
import struct
from pathlib import Path
from typing import Literal

import numpy as np

from itk_transforms.workflows.carry.context import CarryContext

_TCK_TYPES = {b"float32le": "<f4", b"float32be": ">f4", b"float64le": "<f8", b"float64be": ">f8"}


def carry_tck(path: Path, output: Path, context: CarryContext) -> None:
    """The numbers are replaced where they stand, since nibabel cannot write every header back."""
    content = bytearray(path.read_bytes())
    if not (header := re.match(rb"mrtrix tracks\s.*?\nEND\s", content, re.DOTALL)):
        raise ValueError("it has no whole header of MRtrix's tracks")
    datatype = re.search(rb"\ndatatype: *(\w+)", header[0])
    start = re.search(rb"\nfile: *\. +(\d+)", header[0])
    dtype = _TCK_TYPES.get(bytes(datatype[1]).lower()) if datatype else None
    if not dtype or not start or int(start[1]) < header.end():
        raise ValueError("expected a datatype such as Float32LE, and 'file: . OFFSET' after END")
    offset = min(int(start[1]), len(content))
    count = (len(content) - offset) // (3 * np.dtype(dtype).itemsize)
    rows = np.frombuffer(content, dtype, 3 * count, offset).reshape(-1, 3)
    # A row of NaN ends each streamline, and a row of infinities ends the file.
    if not np.isinf(rows[-1:]).any():
        raise ValueError("it ends before its streamlines do")
    if (is_point := np.isfinite(rows[:, 0])).any():
        if not np.isfinite(stored := rows[is_point]).all():
            raise ValueError("some of its points lack a coordinate")
        points = stored.astype(float)
        rows[is_point] = context.mapper_for(points, ("ras",))(points)
    output.write_bytes(content)


def carry_trk(path: Path, output: Path, context: CarryContext) -> None:
    from nibabel import orientations  # slow to import
    from nibabel.streamlines.tractogram_file import DataError, HeaderError
    from nibabel.streamlines.trk import TrkFile

    from itk_transforms.files.neuro import affine_of

    _check_trk(path.read_bytes())
    try:
        file = TrkFile.load(str(path))
    except (DataError, HeaderError) as error:
        raise ValueError(f"it is a damaged .trk file: {str(error).splitlines()[0]}") from None
    lines = file.streamlines
    if len(lines):
        points = lines.get_data().astype(float)
        moved = context.mapper_for(points, ("ras",))(points).astype(np.float32)
        lines[:] = np.split(moved, np.cumsum(list(map(len, lines)))[:-1])
    if grid := context.reference:
        affine = affine_of(grid)  # A .trk names the image that it lies in.
        order = "".join(orientations.aff2axcodes(affine)).encode()
        file.header.update(
            voxel_to_rasmm=affine, dimensions=grid.size, voxel_sizes=grid.spacing, voxel_order=order
        )
    file.save(str(output))


def _check_trk(content: bytes) -> None:
    """Refuse a damaged file. nibabel would stop silently at the declared count or at its end."""
    from nibabel.streamlines.trk import header_2_dtype

    at = header_2_dtype.itemsize
    if not content.startswith(b"TRACK") or len(content) < at:
        raise ValueError("it has no whole header of TrackVis")
    # The header ends in its own size, which shows the byte order.
    order: Literal["<", ">"] = "<" if content[at - 4 : at] == struct.pack("<i", at) else ">"
    header = np.frombuffer(content, header_2_dtype.newbyteorder(order), 1)[0]
    if header["version"] == 1 or header["voxel_to_rasmm"][3, 3] == 0:
        raise ValueError(
            "its header lacks vox_to_ras, which places the streamlines: save it again with its "
            "image as the reference"
        )
    per_point = 3 + int(header["nb_scalars_per_point"])
    per_line = 1 + int(header["nb_properties_per_streamline"])
    if per_point < 3 or per_line < 1 or not (header["voxel_sizes"] > 0).all():
        raise ValueError("its header has a negative count, or voxels without a size")
    count, length = 0, struct.Struct(order + "I")
    while at + length.size <= len(content):
        at += 4 * (per_line + per_point * length.unpack_from(content, at)[0])
        count += 1
    if at != len(content):
        raise ValueError("it ends before its streamlines do")
    if (declared := header["nb_streamlines"]) not in (0, count):  # 0 means not counted.
        raise ValueError(f"it announces {declared} streamlines, but holds {count}")
