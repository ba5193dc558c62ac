"""Spatial Registration objects: rigid (PS3.3 C.20.2) and deformable (C.20.3)."""

import os
from pathlib import Path

import numpy as np
from pydicom import Dataset
from scipy.ndimage import distance_transform_edt

from itk_transforms.files.dicom.damage import are_coordinates, are_spacings, damaged, decoding
from itk_transforms.files.dicom.frames import kind_name, read_header
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid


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
    sources = others - {own}
    if len(sources) > 1:
        return {}
    source = sources.pop() if sources else own
    return {"fixed": own, "moving": source} if own and source else {}


def _rigid(registration: Dataset) -> Transform:
    """The inverse of its matrices, which act first to last from source to registered frame."""
    matrices = _only(registration, "MatrixRegistrationSequence").MatrixSequence
    if not matrices:
        raise ValueError("its Matrix Sequence is empty")
    return Affine(np.linalg.inv(_product(matrices)))


def _deformable(registration: Dataset) -> Transform:
    """The map source = post (pre x + d(x)). An undefined vector d takes the nearest defined one."""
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
        nearest = distance_transform_edt(
            undefined, grid.spacing[::-1], return_distances=False, return_indices=True
        )
        vectors = vectors[*nearest]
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
