"""From DICOM frames to an image in which each lies where its own header says."""

import warnings
from itertools import pairwise

import numpy as np
import SimpleITK as sitk
from pydicom.uid import UncompressedTransferSyntaxes

from itk_transforms.files.dicom.damage import decoding
from itk_transforms.files.dicom.frames import Frame, frame_count, kind_name
from itk_transforms.files.dicom.pixels import stored_values
from itk_transforms.files.dicom.scaling import is_grey
from itk_transforms.files.dicom.stacks import SAME_PLANE
from itk_transforms.files.limits import check_size
from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel
from itk_transforms.voxels.description import Description, describe
from itk_transforms.voxels.grid import Grid, writable
from itk_transforms.voxels.kinds import Kind

_RADIOGRAPHS = {"CR", "DX", "MG", "IO", "PX", "RG", "XA", "RF", "RTIMAGE"}
_MEASURING = {
    *("MR", "PT", "NM", "US", "IVUS", "RTDOSE", "OCT", "OP", "OPT", "SM", "GM", "XC", "ES"),
    *_RADIOGRAPHS,
}
_BATCH = 16  # So many files are read at a time.
_FINEST = 8  # The most planes to the median gap, however close two slices lie.
_TRIALS = 512  # So many spacings are tried, from a little over the smallest gap to half of it.
_ROUNDING = 0.1  # A slice is on a plane if it is within this share of a voxel's shortest edge.


def read_volume(frames: list[Frame]) -> sitk.Image:
    """The image of parallel frames, which are ordered along their normal.

    Its grid is orthogonal and evenly spaced. Tilted or uneven frames are interpolated onto it.
    """
    header = frames[0].header
    with decoding(frames[0].path):
        refuse_unplaced(frames)
        if header.get("Modality") == "SEG":
            return _label_map(frames)
        shown = {str(frame.header.get("PhotometricInterpretation")) for frame in frames}
        if len(shown) > 1 and any(name.startswith("MONOCHROME") for name in shown):
            mixed = " and ".join(sorted(shown))
            raise ValueError(f"the slices in {frames[0].path.parent} are a mix of {mixed}")
        # In PET and the like, MONOCHROME1 is only a way to show them: their background stays 0.
        inverted = shown == {"MONOCHROME1"} and header.get("Modality") in _RADIOGRAPHS
        return describe(_on_a_grid(frames), Description(inverted=inverted))


def _on_a_grid(frames: list[Frame]) -> sitk.Image:
    first = frames[0]
    name = first.path if first.path == frames[-1].path else first.path.parent
    direction = first.grid.direction
    positions = np.array([np.zeros(3) if f.position is None else f.position for f in frames])
    offsets = (positions - positions[0]) @ direction
    gaps = np.diff(offsets[:, 2]) if len(frames) > 1 else np.array([first.thickness])
    tolerance = _ROUNDING * min(*first.spacing, np.median(gaps))
    step = _plane_spacing(offsets[:, 2], tolerance) if len(frames) > 1 else first.thickness
    spacing = np.array([*first.spacing, step])

    index = offsets / spacing
    index = np.where(abs(index - index.round()) * spacing <= tolerance, index.round(), index)
    start = np.floor(index.min(axis=0))
    size = [int(n) for n in np.ceil(index.max(axis=0)) - start + (*first.size, 1)]
    grid = Grid(tuple(size), positions[0] + direction @ (start * spacing), spacing, direction)
    depth = first.header.get("BitsAllocated", 8) // 8
    check_size(name, size, depth * (1 if is_grey(first.header) else 3))

    stack = _stack(frames)
    if tuple(size) == (*first.size, len(frames)) and (index == index.round()).all():
        return grid.place(stack)
    irregularities = []
    if index[:, :2].any():
        tilt = np.degrees(np.arctan2(np.hypot(*offsets[-1, :2]), offsets[-1, 2]))
        irregularities.append(
            f"tilted by {tilt:.1f} degrees" if tilt >= 0.1 else "shifted sideways"
        )
    if np.ptp(gaps) > tolerance:
        irregularities.append(
            f"{gaps.min():.3g} to {gaps.max():.3g} mm apart (uneven, or some missing)"
        )
    warnings.warn(
        f"The slices in {name} are {' and '.join(irregularities)}. They were interpolated, "
        f"each at its own position, onto {size[2]} planes {step:.3g} mm apart.",
        stacklevel=3,
    )
    return grid.image(_interpolate(sitk.GetArrayViewFromImage(stack), index - start, size))


def kind_of(frame: Frame) -> Kind | None:
    """What the modality says of the values. Secondary captures and the like may be anything."""
    modality = frame.header.get("Modality")
    if modality == "CT":
        return "ct"
    return "intensities" if modality in _MEASURING else None


def _label_map(frames: list[Frame]) -> sitk.Image:
    from itk_transforms.files.dicom.segments import read_layers

    first, *others = read_layers(frames)
    if others:
        raise ValueError(
            f"{frames[0].path} holds segments that overlap, which one image cannot: carry it as a "
            "DICOM Segmentation, or name the structures of a mask"
        )
    return first.image


def refuse_unplaced(frames: list[Frame]) -> None:
    """Raise unless each frame has a position. Only frames of a segmentation may share one."""
    header, path = frames[0].header, frames[0].path
    if frame_count(header) > 1 and frames[0].position is None:
        raise ValueError(
            f"{path} ({kind_name(header)}) has {frame_count(header)} frames but no position for "
            "each, so it is not a volume"
        )
    if len(frames) == 1:
        return
    for frame in frames:
        if not frame.calibrated:
            raise ValueError(f"{frame.path} is part of a volume, but states no Pixel Spacing")
        if frame.attribute("PlaneOrientationSequence", "ImageOrientationPatient") is None:
            raise ValueError(f"{frame.path} is part of a volume, but states no Image Orientation")
    if header.get("Modality") == "SEG":
        return
    gaps = np.diff(np.array([frame.position for frame in frames]) @ frames[0].normal)
    for (below, above), gap in zip(pairwise(frames), gaps, strict=True):
        if gap <= SAME_PLANE:
            raise ValueError(
                f"{below.path} and {above.path} are different slices of one series at the same "
                "position: move one of them out of the folder"
            )


def _plane_spacing(heights: Floats, tolerance: float) -> float:
    """The widest even spacing with a plane at every slice, or else the one that comes nearest."""
    gaps = np.diff(heights)
    fewest = round(heights[-1] / max(gaps.min(), np.median(gaps) / _FINEST))
    counts = [len(gaps), *np.linspace(0.9 * fewest, 2 * fewest, _TRIALS).round().clip(len(gaps))]
    # This count fits an even stack from which some slices are missing.
    counts.append(np.round(gaps / np.median(gaps)).clip(1).sum())
    steps = heights[-1] / np.unique(counts)
    planes = np.round(heights / steps[:, None])
    misfit = abs(planes * steps[:, None] - heights).max(axis=1)
    return float(steps[np.argmin(np.maximum(misfit, tolerance))])


def _stack(frames: list[Frame]) -> sitk.Image:
    """The frames one after another. Reading a few files at a time saves a copy of the whole."""
    step = _BATCH if len({frame.path for frame in frames}) == len(frames) else len(frames)
    types = set()
    for start in range(0, len(frames), step):
        values = _rescaled_values(frames[start : start + step])
        types.add(values.dtype)
        voxel = values[:1, :1, :1].astype(np.result_type(*types))  # A later file may need floats.
        like = sitk.GetImageFromArray(voxel, isVector=values.ndim == 4)
        if start == 0:
            size, channels = (*frames[0].size, len(frames)), like.GetNumberOfComponentsPerPixel()
            stack = sitk.Image(size, like.GetPixelID(), channels)
        elif stack.GetPixelID() != like.GetPixelID():
            stack = sitk.Cast(stack, like.GetPixelID())
        writable(stack)[start : start + len(values)] = values
    return stack


def _rescaled_values(frames: list[Frame]) -> np.ndarray:
    """The rescaled values, [frame, y, x], in the smallest usual type that holds them all."""
    headers = {frame.path: frame.header for frame in frames}
    compressed = frames[0].header.file_meta.TransferSyntaxUID not in UncompressedTransferSyntaxes
    apply = in_parallel if compressed else map  # Threads only slow down uncompressed reading.
    decoded = apply(lambda path: stored_values(path, headers[path]), list(headers))
    by_file = dict(zip(headers, decoded, strict=True))
    stored = [by_file[frame.path][frame.index][frame.tile] for frame in frames]

    for frame, plane in zip(frames, stored, strict=True):
        if frame.slope == 0 and plane.any():  # An empty slice of a PET may have that slope.
            raise ValueError(f"{frame.path} scales its values by 0, which would erase them")
    rescales = np.array([(frame.slope, frame.intercept) for frame in frames])
    if (rescales == (1, 0)).all():
        return np.stack(stored)
    ends = np.array([(plane.min(), plane.max()) for plane in stored]) * rescales[:, :1]
    ends += rescales[:, 1:]
    dtype: type = np.float32 if stored[0].itemsize <= 2 else np.float64
    if (rescales == rescales.round()).all() and stored[0].dtype.kind != "f":
        fits = (t for t in (np.int16, np.int32) if abs(ends + 0.5).max() < np.iinfo(t).max + 1)
        dtype = next(fits, np.float64)
    if abs(ends).max() > np.finfo(np.float32).max:
        dtype = np.float64
    values: np.ndarray = np.empty((len(frames), *stored[0].shape), dtype)
    for number, (slope, intercept) in enumerate(rescales.astype(dtype)):
        values[number] = stored[number].astype(dtype) * slope + intercept
    return values


def _interpolate(values: np.ndarray, index: Floats, size: list[int]) -> np.ndarray:
    """Put slices whose first pixels lie at continuous indices onto a grid, linearly."""
    fill = float(values.min())
    volume = np.empty((*size[::-1], *values.shape[3:]), values.dtype)

    def shifted(number: int) -> np.ndarray:
        plane = sitk.GetImageFromArray(values[number].astype(float), isVector=values.ndim > 3)
        plane.SetOrigin(index[number, :2].tolist())
        plane = sitk.Resample(plane, size[:2], defaultPixelValue=fill)
        return np.asarray(sitk.GetArrayFromImage(plane))

    above = shifted(0)
    for number, (low, high) in enumerate(pairwise(index[:, 2]), 1):
        below, above = above, shifted(number)
        for z in range(int(np.ceil(low)), int(high) + 1):
            plane = below + (above - below) * ((z - low) / max(high - low, 1e-9))
            volume[z] = plane if values.dtype.kind == "f" else plane.round()
    return volume
