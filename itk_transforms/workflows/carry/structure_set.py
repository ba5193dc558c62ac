"""An RT Structure Set carried onto another image's slices."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid

from itk_transforms.atomic import atomic
from itk_transforms.files.dicom.damage import decoding
from itk_transforms.files.dicom.frames import Frame, frame_count
from itk_transforms.files.dicom.objects import carried, item, reference_to, save
from itk_transforms.files.dicom.patients import Transfer
from itk_transforms.files.dicom.slices import placed, slice_grids
from itk_transforms.files.dicom.solids import Solid, outlines
from itk_transforms.files.dicom.structures import Structure, StructureSet, slabs
from itk_transforms.files.limits import check_size
from itk_transforms.images.field import displacement_field
from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, by convention
_KEPT_OF_AN_ROI = ("ROINumber", "ROIName", "ROIGenerationAlgorithm", "ROIDescription")
_PROBES = 2000  # vertices that are mapped to find where a structure goes
_BYTES_A_SAMPLE = 200  # while a plane is contoured
_MARGIN = 0.1  # The share of a structure's extent that is searched around those vertices.


def carry_structure_set(
    source: Path, transform: Transform, reference: list[Frame] | None, output: Path
) -> None:
    """Write the structures of `source` as contours on the reference's slices, in its study.

    `transform` maps the reference's space to the source's, as for `resample`.
    """
    frames = placed(reference, "an RT Structure Set")
    grids = slice_grids(frames)
    voxel = grids[0].spacing * transform.stretch
    given = StructureSet(source, voxel[:2].min(), voxel[2])
    with decoding(source):
        file = _header(given.header, frames)
    for structure, roi in zip(given.structures, file.ROIContourSequence, strict=True):
        contours = [
            _contour("POINT" if kind == "POINT" else "OPEN_NONPLANAR", transform.inverse(points))
            for kind, points in structure.others
        ]
        if structure.slivers:
            warnings.warn(
                f"The structure {structure.name!r} has closed contours of fewer than three points "
                f"({structure.slivers}), which enclose nothing and were left out.",
                stacklevel=2,
            )
        if structure.closed:
            for frame, points in _sliced(given, structure, transform, frames, grids):
                contours.append(_contour("CLOSED_PLANAR", points))
                contours[-1].ContourImageSequence = [_image(frame)]
        if contours:
            roi.ContourSequence = contours
    with atomic(output) as scratch:
        save(file, scratch, uid.ImplicitVRLittleEndian)  # Explicit VR limits a contour to 64 KB.


def _sliced(
    given: StructureSet,
    structure: Structure,
    transform: Transform,
    frames: list[Frame],
    grids: list[Grid],
) -> Iterator[tuple[Frame, Floats]]:
    """The structure's outlines on each frame."""
    solid, points = given.solid(structure), np.concatenate(structure.closed)
    points = points[:: len(points) // _PROBES + 1]
    ends = np.r_[points, points - solid.thickness, points + solid.thickness]
    ends = transform.solve(ends, given.pixel)[0]
    step = solid.step / transform.stretch
    first, count = 0, 0  # The number of the grid's first frame, and of the outlines so far.
    for grid in grids:
        # The box of samples covers the structure, on those of the grid's slices that it meets.
        along = grid.to_index(ends) * grid.spacing
        margin = _MARGIN * np.ptp(along, axis=0).max() + 2 * step
        low, high = along.min(axis=0) - margin, along.max(axis=0) + margin
        start, stop = np.ceil(np.array([low[2], high[2]]) / grid.spacing[2]).clip(0, grid.size[2])
        size = (*np.ceil((high - low)[:2] / step).astype(int).tolist(), int(stop - start))
        check_size(f"The structure {structure.name!r}", size[:2], _BYTES_A_SAMPLE)
        origin = grid.to_physical([*low[:2] / grid.spacing[:2], start])
        box = replace(grid, size=size, origin=origin, spacing=np.r_[step, step, grid.spacing[2]])
        for corner, block in slabs(box):
            for z, found in enumerate(_outlines_on(block, solid, transform)):
                frame = frames[first + int(start) + corner[2] + z]
                for outline in found:
                    count += 1
                    in_plane = low[:2] + outline * step
                    yield frame, frame.position + in_plane @ frame.orientation
        first += grid.size[2]
    heights = ends[: len(points)] @ frames[0].normal
    bottom, top = (frame.grid.origin @ frame.normal for frame in (frames[0], frames[-1]))
    reach = max(grids[0].spacing[2], given.gap / transform.stretch)
    if not count or heights.min() < bottom - reach or heights.max() > top + reach:
        cut = "is cut off where the reference's slices end"
        fate = cut if count else "meets no reference slice"
        warnings.warn(f"The structure {structure.name!r} {fate}.", stacklevel=3)


def _outlines_on(block: Grid, solid: Solid, transform: Transform) -> list[list[Floats]]:
    """The solid's outlines on each plane of a block, in the block's indices."""
    field = displacement_field(transform, block)
    vectors = sitk.GetArrayViewFromImage(field)
    lowest = block.block([0, 0, 0], [*block.size[:2], 1]).points().reshape(vectors.shape[1:])

    def on_plane(z: int) -> list[Floats]:
        depth = solid.depth(lowest + vectors[z] + z * block.spacing[2] * block.direction[:, 2])
        return outlines(depth) if depth.max() > 0 else []

    return list(in_parallel(on_plane, range(block.size[2])))


def _contour(kind: str, points: Floats) -> Dataset:
    if not np.isfinite(points).all():
        raise ValueError("a point of the structure set lies where the warp has no inverse")
    contour = item(ContourGeometricType=kind, NumberOfContourPoints=len(points))
    text = "\\".join(map("{:z.4f}".format, points.ravel().tolist()))
    if len(text) % 2:  # A DICOM value has an even length.
        text += " "
    # As bytes, pydicom need not parse each number. The file's implicit VR does not store the "OB".
    contour.add_new("ContourData", "OB", text.encode())
    return contour


def _image(frame: Frame) -> Dataset:
    image = reference_to(frame.header)
    if frame_count(frame.header) > 1:
        image.ReferencedFrameNumber = frame.index + 1
    return image


def _header(source: Dataset, frames: list[Frame]) -> Dataset:
    """The new set without its contours. Approval, volumes and private attributes do not carry."""
    transfer = Transfer(source, frames[0].header, "structure set")
    file = carried(transfer)
    images = {frame.path: reference_to(frame.header) for frame in frames}
    series = item(
        SeriesInstanceUID=frames[0].header.get("SeriesInstanceUID"),
        ContourImageSequence=list(images.values()),
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=file.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    file.ReferencedFrameOfReferenceSequence = [
        item(FrameOfReferenceUID=file.FrameOfReferenceUID, RTReferencedStudySequence=[study])
    ]
    file.StructureSetLabel = transfer.text("StructureSetLabel") or "Warped"
    file.StructureSetDate, file.StructureSetTime = file.ContentDate, file.ContentTime
    file.ApprovalStatus = "UNAPPROVED"
    colours = {r.ReferencedROINumber: r.get("ROIDisplayColor") for r in source.ROIContourSequence}
    file.StructureSetROISequence, file.ROIContourSequence = [], []
    for roi in source.StructureSetROISequence:
        kept = item(ROIName="", ROIGenerationAlgorithm="")
        kept.update(transfer.copy(roi, _KEPT_OF_AN_ROI))
        kept.ReferencedFrameOfReferenceUID = file.FrameOfReferenceUID
        file.StructureSetROISequence.append(kept)
        file.ROIContourSequence.append(item(ReferencedROINumber=roi.ROINumber))
        if colour := colours.get(roi.ROINumber):
            file.ROIContourSequence[-1].ROIDisplayColor = colour
    observations = source.get("RTROIObservationsSequence", [])
    file.RTROIObservationsSequence = [transfer.copy(observation) for observation in observations]
    for observation in file.RTROIObservationsSequence:
        observation.ROIInterpreter = ""
    return file
