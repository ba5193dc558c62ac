"""The stored values of a DICOM file."""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import (
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    RLELossless,
    generate_uid,
)

from itk_transforms.files.dicom.frames import frame_count, pixel_keyword
from itk_transforms.files.dicom.objects import save

# The ranges of group 0028 that a decoder needs: samples, size, bits and palettes.
_LAYOUT = ((0x0002, 0x0009), (0x0010, 0x0012), (0x0100, 0x0104), (0x1101, 0x1224))


def is_grey(header: Dataset) -> bool:
    return str(header.get("PhotometricInterpretation", "MONOCHROME2")).startswith("MONOCHROME")


def stored_values(path: Path, header: Dataset) -> np.ndarray:
    """The pixels before any rescaling, as [frame, y, x], or [frame, y, x, RGB] for colour."""
    shape = frame_count(header), header.Rows, header.Columns
    keyword = str(pixel_keyword(header))
    syntax = header.file_meta.TransferSyntaxUID
    if syntax == RLELossless and header.SamplesPerPixel == 3 and header.BitsAllocated > 8:
        return header.pixel_array.reshape(*shape, 3)  # GDCM scrambles these
    if syntax not in (ExplicitVRLittleEndian, ImplicitVRLittleEndian, ExplicitVRBigEndian):
        return _decode(path, header, shape)

    element: Any = dict(header.items())[Tag(keyword)]  # as it lies on disk, still unread
    if element.value_tell + element.length > path.stat().st_size or (
        element.length * 8 < math.prod(shape) * header.BitsAllocated
    ):
        raise ValueError(f"{path} is truncated: it ends before its pixels do")
    if not is_grey(header) or header.BitsAllocated % 8:
        return _decode(path, header, shape)
    kind = "f" if keyword != "PixelData" else "i" if header.PixelRepresentation else "u"
    dtype = f"{kind}{header.BitsAllocated // 8}"
    order = "<" if syntax.is_little_endian else ">"
    values = np.fromfile(path, order + dtype, math.prod(shape), offset=element.value_tell)
    values = values.astype(dtype, copy=False)
    if unused := header.BitsAllocated - header.get("BitsStored", header.BitsAllocated):
        values <<= unused  # the high bits may hold an overlay, or lack the sign
        values >>= unused
    return values.reshape(shape)


def _decode(path: Path, header: Dataset, shape: tuple[int, int, int]) -> np.ndarray:
    """Decode with GDCM, from a copy that holds the pixels alone.

    Given the file itself, GDCM would rescale every frame like the first and invert MONOCHROME1.
    """
    bare = Dataset()
    for start, stop in _LAYOUT:
        bare.update(header[Tag(0x0028, start) : Tag(0x0028, stop)])
    bare.add(pydicom.dcmread(path, force=True, specific_tags=["PixelData"])["PixelData"])
    bare.SOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = generate_uid()
    if is_grey(header):
        bare.PhotometricInterpretation = "MONOCHROME2"
    syntax = header.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory(prefix="gpwarp-") as folder:
        save(bare, Path(folder, "pixels.dcm"), syntax)
        try:
            image = sitk.ReadImage(Path(folder, "pixels.dcm"), imageIO="GDCMImageIO")
        except RuntimeError:
            raise ValueError(f"cannot decode the pixels of {path} ({syntax.name})") from None
    return np.reshape(sitk.GetArrayFromImage(image), shape if is_grey(header) else (*shape, 3))
