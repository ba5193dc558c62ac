"""A mapping as a DICOM Deformable Spatial Registration object (PS3.3 C.20.3)."""

import os

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid
from scipy.ndimage import map_coordinates

from itk_transforms import __version__
from itk_transforms.atomic import atomic
from itk_transforms.files.dicom.frames import Frame
from itk_transforms.files.dicom.objects import decimals, item, new_series, save
from itk_transforms.images.field import displacement_field
from itk_transforms.images.grid import Grid
from itk_transforms.points.mapping import Mapping

_TOLERANCE = 0.04  # voxels, for a reader that interpolates linearly
_MAX_NODES = 2**24


def write_registration(
    mapping: Mapping,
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
    method = item(
        CodeValue="125022", CodingSchemeDesignator="DCM", CodeMeaning="Fiducial Alignment"
    )
    registration = item(
        SourceFrameOfReferenceUID=source.FrameOfReferenceUID,
        ReferencedImageSequence=_instances(moving),  # two phases of one scan share their frame
        RegistrationTypeCodeSequence=[method],
        PreDeformationMatrixRegistrationSequence=[identity],
        DeformableRegistrationGridSequence=[grid],
        PostDeformationMatrixRegistrationSequence=[identity],
    )
    file = item(
        SOPClassUID=uid.DeformableSpatialRegistrationStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="REG",
        SeriesDescription="gpwarp landmark registration",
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
    series = item(
        SeriesInstanceUID=source.get("SeriesInstanceUID"),
        ReferencedInstanceSequence=_instances(moving),
    )
    if (study := source.get("StudyInstanceUID")) == file.StudyInstanceUID:
        file.ReferencedSeriesSequence = [series]
    else:
        other = item(StudyInstanceUID=study, ReferencedSeriesSequence=[series])
        file.StudiesContainingOtherReferencedInstancesSequence = [other]
    with atomic(path) as scratch:
        save(file, scratch)


def _field(mapping: Mapping, domain: Grid) -> sitk.Image:
    """The coarsest field, down to the image's own resolution, that follows the mapping closely."""
    size, voxel = np.array(domain.size), domain.spacing.prod() ** (1 / 3)
    index = np.random.default_rng(0).random((4000, 3)) * (size - 1)
    probes = domain.to_physical([*index, *domain.to_index(mapping.fixed[:4000]).clip(0, size - 1)])
    expected = mapping(probes) - probes
    for step in voxel * 2 ** np.arange(4, -0.5, -0.5):
        grid = Grid.around(np.r_[domain.corners - 2 * step, domain.corners + 2 * step], step)
        field = displacement_field(mapping, grid)
        vectors, at = sitk.GetArrayViewFromImage(field), grid.to_index(probes).T[::-1]
        found = np.transpose([map_coordinates(vectors[..., k], at, order=1) for k in range(3)])
        error = np.linalg.norm(found - expected, axis=1).max()
        if error <= _TOLERANCE * domain.spacing.min() or 3 * np.prod(grid.size) > _MAX_NODES:
            break
    return field


def _instances(frames: list[Frame]) -> list[Dataset]:
    classes = {f.header.get("SOPInstanceUID"): f.header.get("SOPClassUID") for f in frames}
    return [
        item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=instance)
        for instance, kind in classes.items()
    ]
