"""The segments of a DICOM Segmentation (PS3.3 A.51), as label images."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset

from itk_transforms.files.dicom.frames import Frame, frame_count
from itk_transforms.files.dicom.pixels import stored_values
from itk_transforms.files.dicom.solids import half_thicknesses
from itk_transforms.files.dicom.stacks import SAME_PLANE
from itk_transforms.files.limits import check_size
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import declare

_ROUNDING = 0.1  # A frame counts as on a plane if it is within this share of the spacing.
_UNEVEN = 4  # If the slices are uneven, the smallest gap is divided into so many planes.


@dataclass(frozen=True)
class Layer:
    """A label map of segments that do not overlap, or one fractional segment from 0 to 1."""

    image: sitk.Image
    numbers: list[int]

    def segment(self, number: int) -> np.ndarray:
        values: np.ndarray = sitk.GetArrayFromImage(self.image)
        return values if values.dtype.kind == "f" else values == number


def descriptions(header: Dataset) -> dict[int, Dataset]:
    """The segments by number, without the background that a label map describes."""
    numbered = {each.get("SegmentNumber"): each for each in header.get("SegmentSequence", [])}
    if not numbered or None in numbered or "SegmentationType" not in header:
        raise ValueError(f"{header.filename} is a segmentation that does not describe its segments")
    if len(numbered) < len(header.SegmentSequence):
        raise ValueError(f"two segments in {header.filename} have the same number")
    return {n: numbered[n] for n in sorted(numbered.keys() - {0, header.get("PixelPaddingValue")})}


def read_layers(frames: list[Frame]) -> list[Layer]:
    """The segments, packed into layers without overlaps, on a grid that spans their frames."""
    header, path = frames[0].header, frames[0].path
    if len(frames) < frame_count(header):
        raise ValueError(f"the segments in {path} do not lie on parallel slices of one size")
    grid, windows = _grid_and_windows(frames)
    check_size(path, grid.size, 2)
    stored, numbers = stored_values(path, header), list(descriptions(header))
    dtype = np.min_scalar_type(max(numbers, default=0))
    if header.SegmentationType == "LABELMAP":
        labels = np.zeros(grid.size[::-1], dtype)
        background = [0, header.get("PixelPaddingValue") or 0]
        for frame, window in zip(frames, windows, strict=True):
            plane = stored[frame.index]
            is_described = np.isin(plane, numbers)
            if not np.isin(plane[~is_described & (plane != 0)], background).all():
                raise ValueError(f"{path} has pixels of a segment that it does not describe")
            np.copyto(labels[window], plane, "unsafe", is_described)
        return [Layer(declare(grid.image(labels), "labels"), numbers)]

    parts = defaultdict(list)
    for frame, window in zip(frames, windows, strict=True):
        number = frame.attribute("SegmentIdentificationSequence", "ReferencedSegmentNumber")
        parts[number].append((window, stored[frame.index]))
    if not parts.keys() <= set(numbers):
        raise ValueError(f"{path} has frames of a segment that it does not describe")
    full = header.get("MaximumFractionalValue") or 1
    fractional = full > 1 and any(((plane > 0) & (plane < full)).any() for plane in stored)
    layers: list[tuple[np.ndarray, list[int]]] = []
    for number in numbers:
        shareable = [] if fractional else layers
        for values, members in shareable:
            if not any(values[window][:, plane > 0].any() for window, plane in parts[number]):
                members.append(number)
                break
        else:
            check_size(path, (*grid.size, len(layers) + 1), 4 if fractional else dtype.itemsize)
            values = np.zeros(grid.size[::-1], np.float32 if fractional else dtype)
            layers.append((values, [number]))
        for window, plane in parts[number]:
            np.copyto(values[window], plane / full if fractional else number, where=plane > 0)
    return [
        Layer(declare(grid.image(values), "intensities" if fractional else "labels"), members)
        for values, members in layers
    ]


def _grid_and_windows(frames: list[Frame]) -> tuple[Grid, list[tuple[slice, ...]]]:
    """An evenly spaced grid, and each frame's voxels [z, y, x] in it.

    Empty frames are seldom stored, so the gaps between frames may be multiples of the spacing.
    """
    first = frames[0].grid
    offsets = first.to_index([frame.grid.origin for frame in frames])
    heights = offsets[:, 2] * first.spacing[2]
    planes = heights[np.r_[True, np.diff(heights) > SAME_PLANE]]
    stated = frames[0].attribute("PixelMeasuresSequence", "SpacingBetweenSlices")
    if len(planes) > 1:
        smallest_gap = np.diff(planes).min()
        step = min(abs(float(stated or smallest_gap)), smallest_gap)
        step = planes[-1] / round(planes[-1] / step)
    else:
        smallest_gap = step = first.spacing[2]
    bounds = heights[:, None] + np.array([-step, step]) / 2
    is_uneven = abs(planes / step - np.round(planes / step)).max() > _ROUNDING
    if is_uneven:
        plane_numbers = np.searchsorted(planes, heights, "right") - 1
        reach = half_thicknesses(planes, smallest_gap)[plane_numbers]
        bounds, step = heights[:, None] + reach * (-1, 1), smallest_gap / _UNEVEN
    spans = np.ceil(bounds / step - _ROUNDING)
    starts = np.c_[offsets[:, :2].round(), spans[:, 0]].astype(int)
    stops = np.c_[starts[:, :2] + first.size[:2], spans[:, 1]].astype(int)
    corner = starts.min(axis=0)
    grid = replace(first, spacing=np.append(first.spacing[:2], step))
    windows = [
        tuple(map(slice, start[::-1], stop[::-1]))
        for start, stop in zip(starts - corner, stops - corner, strict=True)
    ]
    return grid.block(corner, stops.max(axis=0) - corner), windows
