"""The frames of a DICOM file, classic or enhanced: where each lies, and what its values mean."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.uid import UID, ImplicitVRLittleEndian

from itk_transforms.files.dicom import mosaics
from itk_transforms.files.dicom.damage import (
    are_coordinates,
    are_spacings,
    check_inflation,
    damaged,
    decoding,
    ends_inside_an_element,
)
from itk_transforms.files.dicom.scaling import Attributes, scaling
from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.grid import Grid

AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_SKEW = 0.02  # How far directions that were rounded may be from unit length and right angles.
_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_IDENTITY = ("SOPClassUID", "Modality", "SeriesInstanceUID", "FrameOfReferenceUID")
_SAME_HEIGHT = 0.01  # mm


@dataclass(frozen=True, eq=False)
class Frame:
    """One plane of pixels. A stored value means `slope * value + intercept`."""

    path: Path
    header: Dataset
    index: int  # among the frames of its file
    size: tuple[int, int]  # columns and rows
    position: Floats | None  # of the first pixel; radiographs and photographs have none
    orientation: Floats  # (2, 3): the directions of x and y
    spacing: Floats  # along x and y; 1 unless calibrated
    calibrated: bool
    thickness: float
    slope: float
    intercept: float
    tile: tuple[slice, ...] = ()  # its rows and columns in a mosaic

    @property
    def normal(self) -> Floats:
        return np.cross(*self.orientation)

    @property
    def grid(self) -> Grid:
        """The frame as a volume of one slice."""
        origin = np.zeros(3) if self.position is None else self.position
        direction = np.column_stack([*self.orientation, self.normal])
        return Grid((*self.size, 1), origin, np.append(self.spacing, self.thickness), direction)

    def attribute(self, group: str, keyword: str) -> Any:
        return attributes(self.header, self.index)(group, keyword)


def read_header(path: Path) -> Dataset:
    """The data set of a whole file. Large values, such as the pixels, stay on disk until used."""
    header, is_whole = read_header_so_far(path)
    if not is_whole:
        raise ValueError(f"{path} is truncated")
    return header


def read_header_so_far(path: Path) -> tuple[Dataset, bool]:
    """The data set as far as the file goes, and whether that is all of it."""
    check_inflation(path)
    with decoding(path):
        try:
            header = pydicom.dcmread(str(path), defer_size="4 KB", force=True)
        except (OSError, ValueError) as error:
            raise damaged(path, error) from None
        if "TransferSyntaxUID" not in header.file_meta:
            header.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        is_whole = not ends_inside_an_element(path, header) and not _lacks_its_body(header)
        for keyword in _IDENTITY:
            if not isinstance(header.get(keyword) or "", str):
                raise damaged(path, f"its {keyword} is not one word")
    return header, is_whole


def pixel_keyword(header: Dataset) -> str | None:
    """The name of the element that holds the pixels."""
    return next((keyword for keyword in _PIXELS if keyword in header), None)


def kind_name(header: Dataset) -> str:
    """What the standard calls the object, such as "RT Plan" or "CT Image"."""
    kind = UID(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or "")
    return kind.name.replace(" Storage", "") if kind.keyword else "private object"


def frame_of_reference(header: Dataset) -> str | None:
    """The UID of the space that an object's coordinates are in. Structures each state their own."""
    rois = header.get("StructureSetROISequence", []) if header.get("Modality") == "RTSTRUCT" else []
    uids = {roi.get("ReferencedFrameOfReferenceUID") for roi in rois} - {None, ""}
    if len(uids) > 1:
        raise ValueError(f"the structures in {header.filename} lie in several frames of reference")
    return next(iter(uids), header.get("FrameOfReferenceUID")) or None


def _lacks_its_body(header: Dataset) -> bool:
    """Whether the file ends before its pixels, although it is an image or has almost no header."""
    if pixel_keyword(header) or "PixelDataProviderURL" in header:
        return False
    kind = kind_name(header)
    is_image = "Image" in kind.split() or (kind == "RT Dose" and "Rows" in header)
    return is_image or ("SOPInstanceUID" not in header and len(header) < 3)


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def frames_of(path: Path, header: Dataset) -> list[Frame]:
    """Every frame of the file, or every tile of a mosaic.

    If the file does not give each frame a position, only the first is returned, without one.
    """
    try:
        count = frame_count(header)
        groups = len(header.get("PerFrameFunctionalGroupsSequence") or ())
        offsets = _offsets(path, header)
        has_matching_offsets = count == 1 or len(offsets) in (1, count)
        if count < 1 or groups not in (0, count) or not has_matching_offsets:
            raise ValueError(f"it declares {count} frames, and places {groups or len(offsets)}")
        if count > max(groups, len(offsets)):
            return [replace(_frame(path, header, 0, 0), position=None)]
        frames = [_frame(path, header, i, offsets[min(i, len(offsets) - 1)]) for i in range(count)]
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} has a malformed header: {error}") from None
    return mosaics.tiles(frames[0]) if mosaics.is_mosaic(header) else frames


def _offsets(path: Path, header: Dataset) -> Floats:
    """How far each frame lies along the normal from the position that they share, in mm."""
    offsets, step = np.zeros(1), header.get("SpacingBetweenSlices")
    if header.get("GridFrameOffsetVector"):  # RT Dose (PS3.3 C.8.8.3.2)
        offsets = np.array(header.GridFrameOffsetVector, float, ndmin=1)
        if offsets[0] and len(offsets) > 1:  # They are then absolute, and start at the file's.
            first = _frame(path, header, 0, 0)
            if abs(offsets[0] - first.grid.origin @ first.normal) > _SAME_HEIGHT:
                raise ValueError(
                    "its Grid Frame Offset Vector starts neither at 0 nor at its position"
                )
        offsets -= offsets[0]
    elif header.get("SliceVector") and step:  # SPECT, whose step has a sign (C.8.4.15)
        offsets = (np.array(header.SliceVector, float, ndmin=1) - 1) * float(step)
    if not are_coordinates(offsets):
        raise ValueError("the offsets of its frames are not numbers")
    return offsets


def attributes(header: Dataset, index: int) -> Attributes:
    """A function that looks up a frame's attribute by its functional group and keyword.

    It tries the frame's own functional groups, the shared ones (PS3.3 C.7.6.16), and then the top
    level of the file. Without a keyword it gives the group's items.
    """
    own = header.get("PerFrameFunctionalGroupsSequence")
    holders = [*([own[index]] if own else []), *header.get("SharedFunctionalGroupsSequence", [])]
    detector = header.get("DetectorInformationSequence", []) if "SliceVector" in header else []

    def attribute(group: str, keyword: str | None, default: Any = None) -> Any:
        if keyword is None:
            return next((h.get(group) for h in (*holders, header) if h.get(group)), default)
        grouped = [item for holder in holders for item in holder.get(group, [])]
        for item in (*grouped, header, *detector):
            if (value := item.get(keyword)) not in (None, ""):
                return value
        return default

    return attribute


def _frame(path: Path, header: Dataset, index: int, offset: float) -> Frame:
    attribute = attributes(header, index)

    def numbers(group: str, keyword: str, default: Any = None) -> Floats:
        return np.array(attribute(group, keyword, default), dtype=float)

    orientation = numbers("PlaneOrientationSequence", "ImageOrientationPatient", AXIAL)
    x, y = orientation.reshape(2, 3)
    if not are_coordinates(orientation) or max(abs(x @ x - 1), abs(y @ y - 1), abs(x @ y)) > _SKEW:
        raise ValueError(f"{orientation.tolist()} is not two perpendicular directions")
    x = x / np.sqrt(x @ x)  # Gram-Schmidt makes the rounded directions orthonormal.
    y = y - x * (x @ y)
    orientation = np.array([x, y / np.sqrt(y @ y)])

    position = numbers("PlanePositionSequence", "ImagePositionPatient", [np.nan] * 3).reshape(3)
    if not (np.isnan(position).all() or are_coordinates(position)):
        raise ValueError(f"{position.tolist()} is not a position")
    if offset:
        position += np.cross(*orientation) * offset
    imager = header.get("ImagerPixelSpacing") or (0, 0)
    spacing = numbers("PixelMeasuresSequence", "PixelSpacing", imager).reshape(2)[::-1]
    calibrated = bool(spacing.all())
    if calibrated and not are_spacings(spacing):
        raise ValueError(f"{spacing[::-1].tolist()} is not the size of a pixel")
    thickness = abs(float(numbers("PixelMeasuresSequence", "SliceThickness", 1)))
    if not (header.get("Columns") and header.get("Rows")):
        raise ValueError("it has no rows or no columns")
    return Frame(
        path,
        header,
        index,
        (int(header.Columns), int(header.Rows)),
        position if np.isfinite(position).all() else None,
        orientation,
        spacing if calibrated else np.ones(2),
        calibrated,
        thickness if are_spacings(thickness) else 1.0,
        *scaling(header, attribute),
    )
