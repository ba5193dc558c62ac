"""A mapping as files that other programs read. They map fixed to moving points, in LPS."""

import os
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from itk_transforms.atomic import atomic, require_room
from itk_transforms.files import itk_io
from itk_transforms.files.images import ImageLike, image_suffix, write_image
from itk_transforms.files.limits import check_size
from itk_transforms.files.registrations.itk_hdf5 import write_hdf5
from itk_transforms.images.field import Field, directed_on
from itk_transforms.images.spline import exported, to_sitk
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import TransformLike
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid

_TEXT_BYTES = 25  # The most that one parameter takes in a .tfm file.
_FIELD_METADATA = {
    ".nii": {},  # intent 1007 with LPS vectors, as ANTs writes
    ".nii.gz": {},
    ".mha": {},
    ".nrrd": {"intent_code": "1006"},  # makes Slicer load it as a transform
}


def write_transform(
    mapping: TransformLike,
    domain: ImageLike | Grid,
    path: str | os.PathLike[str],
    *,
    inverse: bool = False,
) -> None:
    """Write an ITK transform (.h5 or .tfm): an affine, and B-splines as fine as the warp needs.

    It holds over `domain`: the fixed image, or the moving one for the inverse.

    >>> shift = sitk.TranslationTransform(2, [3, 4])
    >>> write_transform(shift, sitk.Image(8, 8, sitk.sitkUInt8), "a.h5")
    >>> sitk.ReadTransform("a.h5").TransformPoint((1, 1))
    (4.0, 5.0)
    """
    if Path(path).suffix not in (".h5", ".tfm"):  # ITK's other formats drop the B-spline
        raise ValueError(f"cannot write {path}: expected a name that ends in .h5 or .tfm")
    write_pieces(pieces_of(mapping, domain, inverse=inverse), path)


def pieces_of(
    mapping: TransformLike, domain: ImageLike | Grid, *, inverse: bool = False
) -> list[Affine | Spline]:
    """The affines and B-splines that `write_transform` writes. This uses all cores and may warn."""
    return exported(*directed_on(mapping, domain, inverse))


def write_pieces(pieces: list[Affine | Spline], path: str | os.PathLike[str]) -> None:
    """Write the result of `pieces_of` as an ITK transform. This uses one core."""
    with atomic(path) as scratch:
        if scratch.suffix == ".h5":
            write_hdf5(pieces, scratch)
            return
        transform = to_sitk(pieces)
        require_room(scratch, _TEXT_BYTES * transform.GetNumberOfParameters() + 2**16)
        try:
            sitk.WriteTransform(transform, str(scratch))
        except RuntimeError as error:
            raise OSError(f"cannot write {path}: {itk_io.error_message(error)}") from None


def write_field(
    mapping: TransformLike,
    domain: ImageLike | Grid,
    path: str | os.PathLike[str],
    *,
    inverse: bool = False,
) -> None:
    """Write each voxel's displacement: NIfTI for ANTs, NRRD for Slicer, .mha for plastimatch.

    It is in physical units, on `domain`: the fixed image, or the moving one for the inverse.

    >>> shift = sitk.TranslationTransform(2, [3, 4])
    >>> write_field(shift, sitk.Image(8, 8, sitk.sitkUInt8), "field.mha")
    >>> [round(length) for length in sitk.ReadImage("field.mha")[5, 5]]
    [3, 4]
    """
    if (suffix := image_suffix(path)) not in _FIELD_METADATA:
        raise ValueError(f"cannot write {path}: expected one of {', '.join(_FIELD_METADATA)}")
    transform, grid = directed_on(mapping, domain, inverse)
    grid = replace(grid, calibration=None)  # It must lie where ITK puts the image.
    check_size(f"the displacement field {path}", grid.size, 4 * grid.dimension)
    field = Field(transform, grid).image(sitk.sitkVectorFloat32)
    write_image(field, path, _FIELD_METADATA[suffix])
