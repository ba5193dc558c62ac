"""The frames of a DICOM file, classic or enhanced: where each lies, and what its values mean."""

import struct
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.errors import BytesLengthException
from pydicom.multival import MultiValue
from pydicom.uid import UID, ImplicitVRLittleEndian

from itk_transforms.points.arrays import Floats

AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_DAMAGE = (BytesLengthException, EOFError, NotImplementedError, OSError, ValueError, struct.error)


@dataclass(frozen=True, eq=False)
class Frame:
    """One plane of pixels. A stored value means `slope * value + intercept`."""

    path: Path
    header: Dataset
    index: int  # among the frames of its file
    position: Floats | None  # of the first pixel; radiographs and photographs have none
    orientation: Floats  # (2, 3): the directions of x and y
    spacing: Floats  # along x and y
    thickness: float
    slope: float
    intercept: float

    @property
    def size(self) -> tuple[int, int]:
        return self.header.Columns, self.header.Rows

    @property
    def normal(self) -> Floats:
        return np.cross(*self.orientation)


def is_dicom(path: Path) -> bool:
    """Whether the file has DICOM's preamble or, as old files do, begins with group 0008."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2], start[3:4]) == (b"\x08\x00", b"\x00")


def read_header(path: Path) -> Dataset:
    """The file's data set. Large values, the pixels among them, stay on disk until used."""
    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(str(path), defer_size="4 KB", force=True)
    except _DAMAGE as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from None
    if "TransferSyntaxUID" not in header.file_meta:
        header.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return header


def pixel_keyword(header: Dataset) -> str | None:
    """The name of the element that holds the pixels."""
    return next((keyword for keyword in _PIXELS if keyword in header), None)


def is_cut_short(header: Dataset) -> bool:
    """Whether the file says that it is an image, or says nothing, and ends before the pixels."""
    if pixel_keyword(header):
        return False
    kind = UID(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID", ""))
    return "Image Storage" in kind.name or ("SOPInstanceUID" not in header and len(header) < 3)


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def frames_of(path: Path, header: Dataset) -> list[Frame]:
    """Every frame of the file. Those of a multi-frame file that it does not place are left out."""
    own = header.get("PerFrameFunctionalGroupsSequence") or header.get("GridFrameOffsetVector")
    try:
        placed = min(frame_count(header), len(own)) if own else 1
        return [_frame(path, header, index) for index in range(placed)]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} has a malformed header: {error}") from None


def attributes(header: Dataset, index: int) -> Callable[..., Any]:
    """A look-up of a frame's attributes: in its functional group, the shared one, or the file."""
    own = header.get("PerFrameFunctionalGroupsSequence")
    holders = [*([own[index]] if own else []), *header.get("SharedFunctionalGroupsSequence", [])]

    def attribute(group: str, keyword: str, default: Any = None) -> Any:
        for item in [*(item for holder in holders for item in holder.get(group, [])), header]:
            if (value := item.get(keyword)) not in (None, ""):
                return value
        return default

    return attribute


def _frame(path: Path, header: Dataset, index: int) -> Frame:
    attribute = attributes(header, index)

    def numbers(group: str, keyword: str, default: Any = None) -> Floats:
        value = attribute(group, keyword, default)
        return np.array(list(value) if isinstance(value, MultiValue) else value, dtype=float)

    orientation = numbers("PlaneOrientationSequence", "ImageOrientationPatient", AXIAL)
    x, y = orientation.reshape(2, 3)
    if not max(abs(x @ x - 1), abs(y @ y - 1), abs(x @ y)) <= 0.02:
        raise ValueError(f"{orientation.tolist()} is not two perpendicular directions")
    x = x / np.sqrt(x @ x)
    y = y - x * (x @ y)
    orientation = np.array([x, y / np.sqrt(y @ y)])

    position = numbers("PlanePositionSequence", "ImagePositionPatient", [np.nan] * 3).reshape(3)
    if offsets := header.get("GridFrameOffsetVector"):  # RT Dose
        position += np.cross(*orientation) * (offsets[index] - offsets[0])
    detector = header.get("ImagerPixelSpacing") or (1, 1)
    spacing = numbers("PixelMeasuresSequence", "PixelSpacing", detector).reshape(2)[::-1]
    if not (spacing > 0).all():
        raise ValueError(f"the pixel spacing is {spacing.tolist()}")
    rescale = "PixelValueTransformationSequence"
    return Frame(
        path,
        header,
        index,
        position if np.isfinite(position).all() else None,
        orientation,
        spacing,
        abs(float(numbers("PixelMeasuresSequence", "SliceThickness", 1))) or 1.0,
        float(numbers(rescale, "RescaleSlope", header.get("DoseGridScaling", 1))) or 1.0,
        float(numbers(rescale, "RescaleIntercept", 0)),
    )
