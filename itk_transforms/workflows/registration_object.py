"""A transform as a DICOM Deformable Spatial Registration (PS3.3 A.39.2)."""

import os

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid

from itk_transforms import __version__
from itk_transforms.atomic import atomic
from itk_transforms.files.dicom.frames import Frame
from itk_transforms.files.dicom.objects import decimals, item, new_series, reference_to, save
from itk_transforms.files.dicom.patients import is_one_patient
from itk_transforms.images.field import displacement_field
from itk_transforms.points.interpolation import interpolate
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid

_BY_LANDMARKS = "125022", "Fiducial Alignment"  # PS3.16, CID 7100
_BY_CONTENT = "125024", "Image Content-based Alignment"
_TOLERANCE = 0.04  # voxels, for a reader that interpolates linearly
_MAX_NODES = 2**24
_PROBES = 4000  # points at which a grid is compared with the mapping


def write_registration(
    mapping: Transform,
    domain: sitk.Image | Grid,
    path: str | os.PathLike[str],
    fixed: list[Frame],
    moving: list[Frame],
) -> None:
    """Write the mapping over the fixed image, in the fixed image's study.

    The whole of it lies in one axis-aligned grid, the form that most programs read alike.
    """
    target, source = fixed[0].header, moving[0].header
    if not (target.get("FrameOfReferenceUID") and source.get("FrameOfReferenceUID")):
        raise ValueError("a DICOM registration needs two images that have a frame of reference")
    if mapping.dimension != 3:
        raise ValueError("a DICOM registration needs 3D landmarks")
    field = _field(mapping, Grid.of(domain))
    identity = item(
        FrameOfReferenceTransformationMatrixType="RIGID",
        FrameOfReferenceTransformationMatrix=decimals(np.eye(4)),
    )
    grid = item(
        ImagePositionPatient=decimals(field.GetOrigin()),
        ImageOrientationPatient=decimals(np.eye(2, 3)),
        GridDimensions=list(field.GetSize()),
        GridResolution=list(field.GetSpacing()),
        VectorGridData=sitk.GetArrayViewFromImage(field).astype("<f4").tobytes(),
    )
    clicked = isinstance(mapping, Mapping) and not mapping.automatic.all()
    code, meaning = _BY_LANDMARKS if clicked else _BY_CONTENT
    method = item(CodeValue=code, CodingSchemeDesignator="DCM", CodeMeaning=meaning)
    registration = item(
        SourceFrameOfReferenceUID=source.FrameOfReferenceUID,
        RegistrationTypeCodeSequence=[method],
        PreDeformationMatrixRegistrationSequence=[identity],
        DeformableRegistrationGridSequence=[grid],
        PostDeformationMatrixRegistrationSequence=[identity],
    )
    file = item(
        SOPClassUID=uid.DeformableSpatialRegistrationStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="REG",
        SeriesDescription="gpwarp landmark registration" if clicked else "gpwarp registration",
        Manufacturer="gpwarp",
        ManufacturerModelName="gpwarp",
        DeviceSerialNumber="0",
        SoftwareVersions=__version__,
        InstanceNumber=1,
        ContentLabel="GPWARP",
        ContentDescription="",
        ContentCreatorName="",
        DeformableRegistrationSequence=[registration],
    )
    file.update(new_series(target, target))
    consequence = "The registration object refers to the moving one by its frame of reference only."
    if is_one_patient(target, source, "The images", consequence):
        registration.ReferencedImageSequence = _instances(moving)  # Phases share their frame.
        _list_references(file, moving)
    with atomic(path) as scratch:
        save(file, scratch)


def _list_references(file: Dataset, frames: list[Frame]) -> None:
    """Add the Common Instance Reference module (PS3.3 C.12.2)."""
    series = item(
        SeriesInstanceUID=frames[0].header.get("SeriesInstanceUID"),
        ReferencedInstanceSequence=_instances(frames),
    )
    if (study := frames[0].header.get("StudyInstanceUID")) == file.StudyInstanceUID:
        file.ReferencedSeriesSequence = [series]
    else:
        other = item(StudyInstanceUID=study, ReferencedSeriesSequence=[series])
        file.StudiesContainingOtherReferencedInstancesSequence = [other]


def _field(mapping: Transform, domain: Grid) -> sitk.Image:
    """The coarsest field, down to the image's own resolution, that follows the mapping closely."""
    size, voxel = np.array(domain.size), domain.spacing.prod() ** (1 / 3)
    index = np.random.default_rng(0).random((_PROBES, 3)) * (size - 1)
    if isinstance(mapping, Mapping):  # It bends most at its pairs.
        index = np.r_[index, domain.to_index(mapping.fixed[:_PROBES]).clip(0, size - 1)]
    probes = domain.to_physical(index)
    expected = mapping(probes) - probes
    for step in voxel * 2 ** np.arange(4, -0.5, -0.5):  # From 16 voxels to 1, in half octaves.
        grid = Grid.around(np.r_[domain.corners - 2 * step, domain.corners + 2 * step], step)
        field = displacement_field(mapping, grid)
        found = interpolate(grid, sitk.GetArrayViewFromImage(field), probes)
        error = np.linalg.norm(found - expected, axis=1).max()
        if error <= _TOLERANCE * domain.spacing.min() or 3 * np.prod(grid.size) > _MAX_NODES:
            break
    return field


def _instances(frames: list[Frame]) -> list[Dataset]:
    return list({frame.path: reference_to(frame.header) for frame in frames}.values())
