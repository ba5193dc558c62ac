"""A DICOM Segmentation carried onto another image's slices. highdicom writes it."""

import warnings
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.tag import Tag

from itk_transforms.atomic import atomic
from itk_transforms.files.dicom.frames import Frame, frames_of
from itk_transforms.files.dicom.objects import STUDY, carried, item
from itk_transforms.files.dicom.patients import Transfer
from itk_transforms.files.dicom.segments import Layer, descriptions, read_layers
from itk_transforms.files.dicom.slices import placed, slice_grids
from itk_transforms.files.dicom.volume import refuse_unplaced
from itk_transforms.files.limits import check_size
from itk_transforms.images.warp import warp
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid

_IDENTITY = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "Modality")
_FRAME = ("StudyInstanceUID", "FrameOfReferenceUID", "PositionReferenceIndicator")
_TISSUE = highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")


def carry_segmentation(
    source: list[Frame],
    transform: Transform,
    reference: list[Frame] | None,
    output: Path,
    interpolator: str = "auto",
) -> None:
    """Write the segments on the reference's slices, in its study, with their codes and colours.

    `transform` maps the reference's space to the source's, as for `resample`.
    """
    frames, header = placed(reference, "a DICOM Segmentation"), source[0].header
    refuse_unplaced(source)
    grids, described = slice_grids(frames), descriptions(header)
    layers = read_layers(source)
    warped = [_warped(layer, transform, grids, interpolator) for layer in layers]
    numbers = list(described)
    if header.SegmentationType != "LABELMAP":  # The others must count from 1.
        numbers = list(range(1, len(described) + 1))
    lost = []
    for layer, values in zip(layers, warped, strict=True):
        before = _segments_present(sitk.GetArrayFromImage(layer.image), layer)
        after = _segments_present(values, layer)
        lost += [repr(described[number].SegmentLabel) for number in sorted(before - after)]
    if not any(values.any() for values in warped):
        raise ValueError(f"no segment of {source[0].path} meets the reference's slices")
    if lost:
        warnings.warn(f"No voxel of the reference lies in {', '.join(lost)}.", stacklevel=2)

    transfer = Transfer(header, frames[0].header, "segmentation")
    segments = [transfer.copy(segment) for segment in described.values()]
    for number, segment in zip(numbers, segments, strict=True):
        segment.SegmentNumber = number
    # highdicom is stricter about descriptions than other writers, so they go in afterwards.
    blanks = [highdicom.seg.SegmentDescription(n, "-", _TISSUE, _TISSUE, "MANUAL") for n in numbers]
    new = carried(transfer)
    file = highdicom.seg.Segmentation(
        _sources(frames, new),
        _pixels(layers, warped, list(described), numbers),
        header.SegmentationType,
        blanks,
        series_instance_uid=new.SeriesInstanceUID,
        series_number=new.SeriesNumber,
        sop_instance_uid=new.SOPInstanceUID,
        instance_number=new.InstanceNumber,
        manufacturer=new.Manufacturer,
        manufacturer_model_name=new.ManufacturerModelName,
        software_versions=new.SoftwareVersions,
        device_serial_number="0",
        content_description=transfer.text("ContentDescription") or None,
        **_options(header),
        **_geometry(frames, grids),
    )
    file.update(new)
    background = file.SegmentSequence[: -len(segments)]  # of a label map
    file.update(item(SegmentSequence=[*background, *segments]))
    with atomic(output) as scratch:
        file.save_as(scratch, enforce_file_format=True)


def _warped(layer: Layer, transform: Transform, grids: list[Grid], interpolator: str) -> np.ndarray:
    if interpolator not in ("auto", "nearest", "label"):  # which would invent segments
        interpolator = "auto"
    parts = [warp(layer.image, transform, g, interpolator=interpolator, fill=0) for g in grids]
    return np.concatenate([sitk.GetArrayViewFromImage(part) for part in parts])


def _segments_present(values: np.ndarray, layer: Layer) -> set[int]:
    found = values[values > 0]
    if values.dtype.kind == "f":
        return {*layer.numbers} if len(found) else set()
    return {*np.flatnonzero(np.bincount(found)).tolist()} & {*layer.numbers}


def _pixels(
    layers: list[Layer], warped: list[np.ndarray], old: list[int], new: list[int]
) -> np.ndarray:
    """One label map if that can hold them, or else [frame, y, x, segment]."""
    fractional = warped[0].dtype.kind == "f"
    if len(layers) == 1 and not fractional and old == new:
        return warped[0]
    check_size("the segmentation", (*warped[0].shape[::-1], len(old)), 4 if fractional else 1)
    pixels = np.zeros((len(old), *warped[0].shape), np.float32 if fractional else np.uint8)
    for layer, values in zip(layers, warped, strict=True):
        for number in layer.numbers:
            pixels[old.index(number)] = values.clip(0, 1) if fractional else values == number
    return np.moveaxis(pixels, 0, -1)


def _sources(frames: list[Frame], new: Dataset) -> list[Dataset]:
    """What highdicom needs of the reference's files, in the one form in which it looks for it."""
    sources = []
    for frame in {frame.path: frame for frame in frames}.values():
        source = item(**{keyword: frame.header.get(keyword) for keyword in _IDENTITY})
        source.update(item(**dict.fromkeys(STUDY)))  # They go in afterwards, unchecked.
        source.update(item(**{keyword: new.get(keyword) for keyword in _FRAME}))
        source.update(_measures(frame, None)[0])
        source.update(_orientation(frame)[0])
        source.update(_position(frame)[0])
        source.update(frame.header[Tag("SamplesPerPixel") : Tag("PixelSpacing")])
        if "NumberOfFrames" in source:
            places = [_position(each) for each in frames_of(frame.path, frame.header)]
            groups = {
                "SharedFunctionalGroupsSequence": [
                    item(
                        PixelMeasuresSequence=_measures(frame, None),
                        PlaneOrientationSequence=_orientation(frame),
                    )
                ],
                "PerFrameFunctionalGroupsSequence": [item(PlanePositionSequence=p) for p in places],
            }
            source.update(item(**groups))
        sources.append(source)
    return sources


def _options(header: Dataset) -> dict[str, Any]:
    options: dict[str, Any] = {"content_label": "WARPED"}
    if header.SegmentationType == "FRACTIONAL":
        options["fractional_type"] = header.SegmentationFractionalType
        options["max_fractional_value"] = header.MaximumFractionalValue
    if header.PhotometricInterpretation == "PALETTE COLOR":
        palette = highdicom.PaletteColorLUTTransformation.extract_from_dataset(header)
        palette.pop("PaletteColorLookupTableUID", None)
        options["palette_color_lut_transformation"] = palette
    return options


def _geometry(frames: list[Frame], grids: list[Grid]) -> dict[str, Any]:
    """Nothing if each slice is a file, whose geometry highdicom then copies and refers to."""
    first = frames[0]
    if "NumberOfFrames" not in first.header and not first.tile:
        return {}
    return {
        "pixel_measures": _measures(first, grids[0].spacing[2] if len(grids) == 1 else None),
        "plane_orientation": _orientation(first),
        "plane_positions": [_position(frame) for frame in frames],
    }


def _measures(frame: Frame, step: float | None) -> highdicom.PixelMeasuresSequence:
    spacing = frame.spacing[::-1].tolist()
    return highdicom.PixelMeasuresSequence(spacing, step or frame.thickness, step)


def _orientation(frame: Frame) -> highdicom.PlaneOrientationSequence:
    return highdicom.PlaneOrientationSequence("PATIENT", frame.orientation.ravel().tolist())


def _position(frame: Frame) -> highdicom.PlanePositionSequence:
    return highdicom.PlanePositionSequence("PATIENT", frame.grid.origin.tolist())
