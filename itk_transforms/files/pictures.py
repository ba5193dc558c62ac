"""PNG, JPEG and TIFF: what ITK lets pass in reading them, and what they cannot hold."""

import mmap
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid

# TIFF tags
_WIDTH, _HEIGHT, _PHOTOMETRIC, _SAMPLES, _PLANAR, _TILE_WIDTH = 256, 257, 262, 277, 284, 322
_SHORT, _PALETTE = 3, 3  # a tag's type; a photometric interpretation or a PNG colour type
_PNG_COLOUR_TYPE = 25  # its offset


def check_complete(path: Path) -> None:
    """Refuse a JPEG that lacks its end or a TIFF that lacks pages. ITK would read what is there."""
    with _bytes(path) as data:
        if data[:2] == b"\xff\xd8":
            _walk_jpeg(data)
        list(_tiff_pages(data))


def count_tiff_pixels(path: Path) -> int:
    with _bytes(path) as data:
        return sum(page.get(_WIDTH, 0) * page.get(_HEIGHT, 0) for page in _tiff_pages(data))


def is_beyond_itk(path: Path) -> bool:
    """Whether it is a TIFF in tiles or planes of colour, which ITK would reduce to 8-bit RGBA."""
    with _bytes(path) as data:
        tags = next(_tiff_pages(data), {})
    return _TILE_WIDTH in tags or (tags.get(_PLANAR) == 2 and tags.get(_SAMPLES, 1) > 1)


def has_colour_table(path: Path, image: sitk.Image) -> bool:
    """Whether the file indexes a table of colours. A table of greys is only a display curve."""
    with _bytes(path) as data:
        is_indexed_png = data[:4] == b"\x89PNG" and data[_PNG_COLOUR_TYPE] == _PALETTE
        is_indexed = is_indexed_png or next(_tiff_pages(data), {}).get(_PHOTOMETRIC) == _PALETTE
    if not is_indexed or image.GetNumberOfComponentsPerPixel() < 3:
        return False
    return bool(np.ptp(sitk.GetArrayViewFromImage(image)[..., :3], axis=-1).any())


def tidy(image: sitk.Image, path: Path) -> sitk.Image:
    """The picture that ITK read, with an 8-bit palette and no idle alpha channel."""
    with _bytes(path) as data:
        has_palette = next(_tiff_pages(data), {}).get(_PHOTOMETRIC) == _PALETTE
    described = image.HasMetaDataKey("ImageDescription")
    description = image.GetMetaData("ImageDescription") if described else ""
    layered = re.search(r'(channels=|frames=|Size[CT]=")(?!1\b)', description)
    if layered and image.GetDimension() == 3 and image.GetNumberOfComponentsPerPixel() == 1:
        raise ValueError(
            f"the pages of {path} are channels or time points, not only slices: "
            "save one channel, or an RGB image"
        )
    spacing, pixels = image.GetSpacing(), sitk.GetArrayViewFromImage(image)
    if has_palette and pixels.max() > 255:
        image = sitk.GetImageFromArray((pixels >> 8).astype(np.uint8), pixels.ndim > len(spacing))
    elif image.GetNumberOfComponentsPerPixel() == 4 and (pixels[..., 3] == 255).all():
        image = sitk.GetImageFromArray(pixels[..., :3], isVector=True)
    image.SetSpacing(spacing)
    return image


def check_fits(image: sitk.Image, path: Path, kind: str) -> None:
    """Refuse to write what the format would drop."""
    types = {"JPEG": "uint8", "PNG": "uint8 uint16", "TIFF": "uint8 int8 uint16 int16 float32"}
    dtype, size = sitk.GetArrayViewFromImage(image).dtype.name, image.GetSize()
    channels = image.GetNumberOfComponentsPerPixel()
    if (
        dtype not in types[kind].split()
        or channels not in ((1, 3) if kind == "JPEG" else (1, 3, 4))
        or any(n > 1 for n in size[3 if kind == "TIFF" else 2 :])
    ):
        raise ValueError(
            f"cannot write {path}: {kind} does not hold {' x '.join(map(str, size))} pixels of "
            f"{channels} x {dtype}; use .nrrd or .nii.gz"
        )


def tag_jpeg(path: Path, spacing: tuple[float, ...]) -> None:
    """Put the spacing in the JFIF header that ITK wrote without it, as dots per inch or cm."""
    dots = np.outer([25.4, 10], 1 / np.array(spacing[:2]))
    whole = dots.round().clip(1, 2**16 - 1).astype(int)
    unit = int(abs(whole / dots - 1).max(axis=1).argmin())
    if spacing[:2] != (1, 1):
        with path.open("r+b") as file:
            file.seek(13)
            file.write(struct.pack(">BHH", unit + 1, *whole[unit]))


def check_placed(image: sitk.Image, path: Path) -> None:
    """Warn if the picture that was written does not lie where the image does."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    grid = Grid.of(image)
    spacing = [*reader.GetSpacing(), 1.0][: grid.dimension]
    written = Grid(grid.size, 0 * grid.origin, np.array(spacing), np.eye(grid.dimension))
    if not np.allclose(grid.corners, written.corners, atol=0.1 * grid.spacing.min()):
        warnings.warn(
            f"{path.name} has the pixels but not their position: .nrrd or .nii.gz keeps both.",
            stacklevel=3,
        )


def _walk_jpeg(data: mmap.mmap) -> None:
    at, marker = 2, 0
    while marker != 0xFFDA:  # to the start of the scan, past any thumbnail
        marker, length = struct.unpack_from(">HH", data, at)
        at += 1 if marker == 0xFFFF else 2 + length
    if data.find(b"\xff\xd9", at) < 0:
        raise EOFError


def _tiff_pages(data: mmap.mmap) -> Iterator[dict[int, int]]:
    """Each page's tags, with each value read as one integer. Other formats have no pages."""
    if not (order := {b"II": "<", b"MM": ">"}.get(data[:2])):
        return
    big = struct.unpack_from(f"{order}H", data, 2)[0] == 43
    layout = ("Q", "HH8x8s", "Q") if big else ("H", "HH4x4s", "I")
    count, entry, offset = (struct.Struct(order + fields) for fields in layout)
    at, seen = offset.size, set()
    while (page := offset.unpack_from(data, at)[0]) and page not in seen:
        seen.add(page)
        at = page + count.size + entry.size * count.unpack_from(data, page)[0]
        yield {
            tag: struct.unpack_from(order + ("H" if kind == _SHORT else "I"), value)[0]
            for tag, kind, value in entry.iter_unpack(data[page + count.size : at])
        }


@contextmanager
def _bytes(path: Path) -> Iterator[mmap.mmap]:
    """The file's contents. To read past their end is to find it truncated."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    except (EOFError, ValueError, struct.error):
        raise ValueError(f"{path} is truncated: it ends before its pixels do") from None
