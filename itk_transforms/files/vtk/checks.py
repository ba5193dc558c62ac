"""Checks of a VTK file's counts against its contents. VTK trusts them, and allocates them.

The layouts are those of "VTK File Formats" in VTK's documentation.
"""

import base64
import math
import re
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy as as_array
from vtkmodules.vtkCommonCore import vtkVersion
from vtkmodules.vtkCommonDataModel import vtkGenericCell

_CELL_LISTS = (b"VERTICES", b"LINES", b"POLYGONS", b"TRIANGLE_STRIPS", b"CELLS")
# A line with counts, such as "POINTS 8 float", "POINT_DATA 8" or a field's "name 3 8 double".
_COUNTS = re.compile(
    rb"\n(?:(?:POINTS|POINT_DATA|CELL_DATA|CELL_TYPES|FIELD \S+)\s+(-?\d+)"
    rb"|[!-~]++ (-?\d++) (-?\d++) [A-Z]{3})"
)
# The corners of the cells that have a fixed number of them, by VTK's number for their type.
_CORNERS = {1: 1, 3: 2, 5: 3, 8: 4, 9: 4, 10: 4, 11: 8, 12: 8, 13: 6, 14: 5, 15: 10, 16: 12}
_CORNERS |= {21: 3, 22: 6, 23: 8, 24: 10, 25: 20, 26: 15, 27: 13, 28: 9, 29: 27}
_LETTER = re.compile(rb"[A-Z]")
_LARGE_BLOCK = 2**26  # bytes that a writer may give a block, however short its array is
_MOST_COMPRESSION = 1000  # zlib's limit, which real coordinates are far from


def check_legacy(content: bytes, version: int, is_binary: bool) -> None:
    """Check a .vtk file before VTK reads it."""
    text = content.upper()
    start = text.find(b"\nDATASET")  # The title above it may say anything.
    for found in _COUNTS.finditer(text, start):
        values = math.prod(int(count) for count in found.groups() if count)
        if not 0 <= values <= 8 * len(content):  # A value may be one bit.
            raise _too_short(found[0])
    has_types = re.compile(rb"\nCELL_TYPES\s+[1-9]\d*[ \t\r]*\n").search(text, start)
    if has_types and not re.compile(rb"CELLS\s+\d++\s+\d++\s").search(text, start):
        raise ValueError("it has CELL_TYPES, but no whole line CELLS")
    for keyword in _CELL_LISTS:
        if re.compile(rb"\n%b[ \t]++(?!-?\d++\s+-?\d)" % keyword).search(text, start):
            raise ValueError(f"expected two counts after {keyword.decode()}")
        declaration = re.compile(keyword + rb"\s+(-?\d++)\s+(-?\d++)(?![ \t]+[A-Z])[^\n]*\n?")
        for found in declaration.finditer(text, start):
            cells, size, at = int(found[1]), int(found[2]), found.end()
            if min(cells, size) < 0 or max(cells, size) * (4 if is_binary else 1) > len(text) - at:
                raise _too_short(found[0])
            if version >= 5:  # Its offsets can be checked once they are read.
                continue
            if is_binary:
                numbers = np.frombuffer(content, ">i4", size, at)
            else:
                at, end = found.end(2), _LETTER.search(text, found.end(2))
                numbers = np.fromstring(text[at : end.start() if end else None], np.int64, sep=" ")
            if len(numbers) == size and _are_cells(numbers, cells):
                continue
            if is_binary and _are_cells(numbers.view("<i4"), cells):
                raise ValueError(
                    "its numbers are little-endian, as MRtrix 3.0.3 wrote them, but VTK's are "
                    "big-endian: save it as text, or with a later MRtrix"
                )
            raise ValueError(f"its {keyword.decode()} are cut short, or not as many as it says")


def _are_cells(numbers: np.ndarray, count: int) -> bool:
    """Whether the numbers are `count` cells, each a length followed by that many corners."""
    step = int(numbers[0]) + 1 if len(numbers) else 1
    if step > 0 and step * count == len(numbers) and (numbers[::step] == step - 1).all():
        return True
    at, lengths = 0, numbers.astype(np.uint32).data
    while count and at < len(lengths):
        at, count = at + 1 + lengths[at], count - 1
    return (at, count) == (len(lengths), 0)


def check_xml(content: bytes) -> None:
    """Check a .vtp or .vtu file before VTK reads it."""
    if b"</VTKFile>" not in content[-1024:]:
        raise ValueError("it does not end with </VTKFile>, so it may have been cut short")
    appended = re.search(rb"<AppendedData([^>]*)>\s*_", content)
    xml = content[: appended.start()] if appended else content
    for found in re.finditer(rb"NumberOf\w+\s*=\s*.\s*([-+]?\d+).", xml):  # VTK ignores the rest.
        if not 0 <= int(found[1]) <= _MOST_COMPRESSION * len(content):
            raise _too_short(found[0])
    if not (root := re.search(rb'<VTKFile[^>]*compressor="vtk[^>]*>', xml)):
        return
    size = np.dtype(np.uint64 if b"UInt64" in root[0] else np.uint32)
    size = size.newbyteorder(">" if b"BigEndian" in root[0] else "<")
    for array in re.finditer(rb"<(?:Data)?Array([^>]*)>\s*", xml):
        if appended and (offset := re.search(rb'offset="\s*(\d+)', array[1])):
            _check_blocks(content, appended.end() + int(offset[1]), size, b"raw" in appended[1])
        elif b'format="binary"' in array[1] and content[array.end()] != ord("<"):
            _check_blocks(content, array.end(), size, is_raw=False)


def _check_blocks(content: bytes, at: int, size: np.dtype, is_raw: bool) -> None:
    """Check the header of a compressed array.

    It holds the number of blocks, the unpacked size of each and of the last, and then each block's
    packed size.
    """

    def numbers(count: int) -> list[int]:
        length = count * size.itemsize
        if is_raw:
            data = content[at : at + length]
        else:
            data = base64.b64decode(content[at : at + 4 * math.ceil(length / 3)])
        if len(data) < length:
            raise _too_short(b"a compressed array")
        return list(map(int, np.frombuffer(data, size, count)))

    blocks, each, last = numbers(3)
    packed = sum(numbers(3 + blocks)[3:])
    unpacked = max(each, last) if blocks else 0
    if packed > len(content) or unpacked > max(_MOST_COMPRESSION * len(content), _LARGE_BLOCK):
        raise _too_short(b"a compressed array")


def check_mesh(mesh: Any) -> None:
    """Check the cells of a mesh that was read, before anything looks up their corners."""
    if mesh.IsA("vtkPolyData"):
        lists = [mesh.GetVerts(), mesh.GetLines(), mesh.GetPolys(), mesh.GetStrips()]
    else:
        lists = [mesh.GetCells()] if mesh.IsA("vtkUnstructuredGrid") else []
    for cells in lists:
        if cells is None or not cells.GetNumberOfCells():
            continue
        corners = as_array(cells.GetConnectivityArray())
        if not cells.IsValid() or ((corners < 0) | (corners >= mesh.GetNumberOfPoints())).any():
            raise ValueError("its cells have corners that are not among its points")
    if mesh.IsA("vtkUnstructuredGrid") and mesh.GetNumberOfCells():
        counts, types = np.diff(as_array(mesh.GetCells().GetOffsetsArray())), cell_types(mesh)
        if len(types) != len(counts):
            raise ValueError(f"it has {len(counts)} cells, but types for {len(types)}")
        for kind in np.flatnonzero(np.bincount(types)).tolist():
            cell = vtkGenericCell()
            cell.SetCellType(kind)
            if cell.GetCellType() != kind:
                raise ValueError(f"it has cells of the type {kind}, which VTK does not know")
            if (count := _CORNERS.get(kind)) and (counts[types == kind] != count).any():
                raise ValueError(f"a cell of VTK's type {kind} does not have {count} corners")


def cell_types(mesh: Any) -> np.ndarray:
    """VTK's number for the type of each cell of an unstructured grid."""
    is_renamed = (vtkVersion.GetVTKMajorVersion(), vtkVersion.GetVTKMinorVersion()) >= (9, 6)
    types = mesh.GetCellTypes() if is_renamed else mesh.GetCellTypesArray()
    return np.empty(0, np.uint8) if types is None else np.asarray(as_array(types))


def _too_short(declaration: bytes) -> ValueError:
    words = " ".join(declaration.decode("latin-1").split())
    return ValueError(f"it is too short for what it announces: {words}")
