"""What a header declares, checked against memory and against what its file holds."""

import math
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from itk_transforms.points.arrays import Floats

MAX_BYTES = 8 * 2**30
DEFLATE_RATIO = 1032  # The most bytes that one byte of a zlib or gzip stream can stand for.
_PIECE = 2**14  # bytes that are inflated at a time
_SPACINGS = 1e-15, 1e15  # Wider than from an atom in metres to a body in ångströms.


def check_size(name: object, size: Sequence[int], bytes_per_voxel: int) -> None:
    """Refuse an image that is too large, before it is allocated."""
    needed = math.prod(int(n) for n in size) * bytes_per_voxel
    if needed > MAX_BYTES:
        raise ValueError(
            f"{name} is too large to hold in memory: {' x '.join(map(str, size))} voxels take "
            f"{needed / 2**30:.1f} GiB and the limit is {MAX_BYTES / 2**30:.0f} GiB. Register a "
            "smaller copy, then warp the full image block by block, as OME-Zarr or tiled TIFF"
        )


def check_length(path: Path, start: int, needed: int, is_compressed: bool = False) -> None:
    """Refuse a file that cannot hold so many bytes after `start`, before they are allocated."""
    held = max(path.stat().st_size - start, 0)
    if needed > held * (DEFLATE_RATIO if is_compressed else 1):
        raise EOFError(f"{path.name} has {held} bytes for voxels that take {needed}")


def inflates_to(parts: Iterable[bytes], size: int, is_raw: bool = False) -> bool:
    """Whether a zlib stream, or a raw one, holds at least so many bytes. They are not kept."""
    stream = zlib.decompressobj(-zlib.MAX_WBITS if is_raw else zlib.MAX_WBITS)
    for part in parts:
        for start in range(0, len(part), _PIECE):
            size -= len(stream.decompress(part[start : start + _PIECE]))
            if size <= 0 or stream.eof:
                return size <= 0
    return False


def check_no_more(path: Path, start: int, needed: int, plane: int) -> None:
    """Refuse a file of raw voxels that holds a whole plane more than its header declares.

    Such a header has the wrong size or type, or does not skip the data file's own header.
    """
    if (held := path.stat().st_size - start) >= needed + plane:
        raise ValueError(
            f"{path.name} has {held} bytes for voxels that take only {needed}: correct the size "
            "and type in the header, or give it the number of bytes to skip"
        )


def check_last_number(path: Path) -> None:
    """Refuse a text that does not end in white space, as its last number may be cut short."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        if not file.read().isspace():
            raise EOFError(f"{path.name} may end within a number. If it is whole, add a line break")


def has_subnormals(values: Floats) -> bool:
    """Whether any number is as tiny as 1e-320.

    Only damage leaves such numbers, and in a direction matrix they make ITK print errors.
    """
    return bool(((values != 0) & (abs(values) < np.finfo(float).tiny)).any())


def check_geometry(name: object, origin: Floats, spacing: Floats, direction: Floats) -> None:
    """Refuse an origin, spacing or direction that does not define a usable grid."""
    low, high = _SPACINGS
    if not (
        ((low < spacing) & (spacing < high)).all()
        and (abs(origin) < high).all()
        and (abs(direction) < high).all()
        and not has_subnormals(direction)
        and abs(np.linalg.det(direction)) > low
    ):
        raise ValueError(
            f"{name} places its voxels on no grid: its spacing is {spacing.tolist()}, its origin "
            f"{origin.tolist()} and its direction {direction.tolist()}"
        )
