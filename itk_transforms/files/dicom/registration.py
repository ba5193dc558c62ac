"""Spatial Registration objects: rigid (PS3.3 C.20.2) and deformable (C.20.3)."""

import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, uid
from scipy.ndimage import distance_transform_edt, map_coordinates

from itk_transforms import __version__
from itk_transforms.atomic import atomic
from itk_transforms.files.dicom.damage import are_coordinates, are_spacings, damaged, decoding
from itk_transforms.files.dicom.frames import Frame, kind_name, read_header
from itk_transforms.files.dicom.objects import decimals, item, new_series, reference_to, save
from itk_transforms.files.dicom.patients import is_one_patient
from itk_transforms.images.field import displacement_field
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid

_BY_LANDMARKS = "125022", "Fiducial Alignment"  # PS3.16, CID 7100
_BY_CONTENT = "125024", "Image Content-based Alignment"
_TOLERANCE = 0.04  # voxels, for a reader that interpolates linearly
_MAX_NODES = 2**24
_PROBES = 4000  # points at which a grid is compared with the mapping


def read_registration(path: str | os.PathLike[str]) -> Transform:
    """The transform of a Spatial Registration, rigid or deformable, from fixed to moving.

    The fixed space is the object's own frame of reference, which the standard calls registered,
    and the moving space is the one that it calls the source.
    """
    header = read_header(Path(path))
    with decoding(Path(path)):
        try:
            found = [_rigid(each) for each in header.get("RegistrationSequence", [])]
            found += map(_deformable, header.get("DeformableRegistrationSequence", []))
        except (OSError, ValueError) as error:
            raise damaged(Path(path), error) from None
    if not found:
        raise ValueError(f"{path} ({kind_name(header)}) holds no spatial registration")
    # The fixed image is usually listed too, with the identity.
    moved = [t for t in found if not (isinstance(t, Affine) and np.allclose(t.matrix, np.eye(4)))]
    if len(moved) > 1:
        raise ValueError(f"{path} registers {len(moved)} images at once: export one of them")
    return (moved or found)[0]


def registered_frames(path: Path) -> dict[str, str]:
    """The UIDs of the "fixed" and the "moving" frame of reference, as far as the object tells."""
    header = read_header(path)
    own = header.get("FrameOfReferenceUID")
    with decoding(path):
        others = {e.get("FrameOfReferenceUID") for e in header.get("RegistrationSequence", [])}
        for each in header.get("DeformableRegistrationSequence", []):
            others.add(each.get("SourceFrameOfReferenceUID"))
    source, *more = others - {own} or {own}
    return {"fixed": own, "moving": source} if own and source and not more else {}


def _rigid(registration: Dataset) -> Transform:
    """Its matrices act first to last, and take the source to the registered frame."""
    matrices = _only(registration, "MatrixRegistrationSequence").MatrixSequence
    if not matrices:
        raise ValueError("its Matrix Sequence is empty")
    return Affine(np.linalg.inv(_product(matrices)))


def _deformable(registration: Dataset) -> Transform:
    """source = post (pre x + d(x)). Where d is undefined, the nearest vector stands for it."""
    pre = _product(registration.get("PreDeformationMatrixRegistrationSequence", []))
    post = _product(registration.get("PostDeformationMatrixRegistrationSequence", []))
    if not registration.get("DeformableRegistrationGridSequence"):
        return Affine(post @ pre)
    field = _only(registration, "DeformableRegistrationGridSequence")
    x, y = np.array(field.ImageOrientationPatient, float).reshape(2, 3)
    grid = Grid(
        tuple(field.GridDimensions),
        np.array(field.ImagePositionPatient, float),
        np.array(field.GridResolution, float),
        np.column_stack([x, y, np.cross(x, y)]),
    )
    is_orthonormal = np.allclose(grid.direction.T @ grid.direction, np.eye(3), atol=0.02)
    if not (is_orthonormal and are_coordinates(grid.origin) and are_spacings(grid.spacing)):
        raise ValueError("its grid has no valid position, orientation or resolution")
    order = "<" if field.original_encoding[1] else ">"
    vectors = np.frombuffer(field.VectorGridData, f"{order}f4").reshape(*grid.size[::-1], 3)
    if np.isinf(vectors).any():
        raise ValueError("some of its vectors are infinite")
    if (undefined := np.isnan(vectors).any(axis=-1)).all():
        raise ValueError("none of its vectors is defined")
    if undefined.any():
        vectors = vectors[*distance_transform_edt(undefined, grid.spacing[::-1], False, True)]
    return Spline(post @ pre, grid, vectors @ np.linalg.inv(pre[:3, :3]).T, degree=1)


def _only(dataset: Dataset, keyword: str) -> Dataset:
    items: list[Dataset] = dataset[keyword].value
    if len(items) != 1:
        raise ValueError(f"its {keyword} has {len(items)} items, where the standard allows one")
    return items[0]


def _product(items: list[Dataset]) -> Floats:
    product = np.eye(4)
    for each in items:
        matrix = np.array(each.FrameOfReferenceTransformationMatrix, float).reshape(4, 4)
        if not (are_coordinates(matrix) and np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-6)):
            raise ValueError("one of its matrices is not affine")
        product = matrix @ product
    return product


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
    return list({frame.path: reference_to(frame.header) for frame in frames}.values())
