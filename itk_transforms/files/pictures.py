"""PNG, JPEG and TIFF: pictures, which are measured in pixels whatever their DPI tags say."""

import mmap
import re
import struct
import warnings
from pathlib import Path

import numpy as np
import SimpleITK as sitk

TAGGED_SPACING = "gpwarp_tagged_spacing"  # key: the spacing that ITK and Slicer give the picture
_GEOMETRY = ("GetOrigin", "GetSpacing", "GetDirection")


def check_complete(path: Path) -> None:
    """Refuse a JPEG that lacks its end or a TIFF that lacks pages. ITK would read what is there."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            if data[:2] == b"\xff\xd8":
                _walk_jpeg(data)
            elif data[:2] in (b"II", b"MM"):
                _walk_tiff(data)
        except (EOFError, struct.error):
            raise ValueError(f"{path} is truncated: it ends before its pixels do") from None


def in_pixels(image: sitk.Image, path: Path) -> sitk.Image:
    """The picture that ITK read, with unit spacing, an 8-bit palette and no idle alpha channel."""
    tags = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    layered = re.search(r'(channels=|frames=|Size[CT]=")(?!1\b)', tags.get("ImageDescription", ""))
    if layered and image.GetDimension() == 3 and image.GetNumberOfComponentsPerPixel() == 1:
        raise ValueError(
            f"the pages of {path} are channels or time points, not only slices: "
            "save one channel, or an RGB image"
        )
    tagged, pixels = image.GetSpacing(), sitk.GetArrayViewFromImage(image)
    if tags.get("PhotometricInterpretation") == "3" and pixels.max() > 255:
        image = sitk.GetImageFromArray((pixels >> 8).astype(np.uint8), pixels.ndim > len(tagged))
    elif image.GetNumberOfComponentsPerPixel() == 4 and (pixels[..., 3] == 255).all():
        image = sitk.GetImageFromArray(pixels[..., :3], isVector=True)
    image.SetSpacing([1.0] * len(tagged))
    if tagged != image.GetSpacing():
        image.SetMetaData(TAGGED_SPACING, " ".join(map(repr, tagged)))
    return image


def check_fits(image: sitk.Image, path: Path, kind: str) -> None:
    """Refuse to write what the format would drop, and warn that it keeps no geometry."""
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
    unit = sitk.Image([1] * len(size), sitk.sitkUInt8)
    if any(getattr(image, get)() != getattr(unit, get)() for get in _GEOMETRY):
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


def _walk_tiff(data: mmap.mmap) -> None:
    order = "<" if data[:2] == b"II" else ">"
    big = struct.unpack_from(f"{order}H", data, 2)[0] == 43
    count, entry, offset = (f"{order}Q", 20, f"{order}Q") if big else (f"{order}H", 12, f"{order}I")
    at, seen = struct.calcsize(offset), set()
    while (page := struct.unpack_from(offset, data, at)[0]) and page not in seen:
        seen.add(page)
        at = page + struct.calcsize(count) + entry * struct.unpack_from(count, data, page)[0]
