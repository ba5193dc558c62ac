"""Displacement fields saved as images, by ANTs, Slicer, transformix and plastimatch."""

import re
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from itk_transforms.files import itk_io
from itk_transforms.files.images import image_suffix, read_image
from itk_transforms.files.limits import check_size
from itk_transforms.files.nrrd_voxels import header_of
from itk_transforms.files.registrations import splines
from itk_transforms.files.registrations.text import finite_numbers
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.kinds import declared

_FORMATS = {  # The formats that define what a vector means, by suffix, under ITK's names.
    **dict.fromkeys([".nii.gz", ".nii", ".hdr", ".img", ".img.gz"], "Nifti"),
    **dict.fromkeys([".nrrd", ".nhdr"], "Nrrd"),
    **dict.fromkeys([".mha", ".mhd"], "Meta"),
}
_SLICERS_INTENT = "1006"  # NIFTI_INTENT_DISPVECT
_OTHERS = {"NREG_TRANS": "NiftyReg", "Mapping": "SPM"}  # by NIfTI's intent name


def read(path: Path) -> Transform:
    """The field as ITK evaluates it; or as Slicer does, if it is marked as Slicer marks its own."""
    spline, header = _read(path)
    if header.get("intent_code") == _SLICERS_INTENT:
        spline = splines.as_in_slicer(spline)
    sense = header.get("displacement field type", "resampling")
    if sense not in ("resampling", "modeling"):
        raise ValueError(f"its displacement field type is {sense!r}, not resampling or modeling")
    return spline.inverted() if sense == "modeling" else spline


def read_as_itk_does(path: Path) -> Spline:
    return _read(path)[0]


def _read(path: Path) -> tuple[Spline, dict[str, str]]:
    if not (kind := _FORMATS.get(image_suffix(path) or "")):
        raise ValueError("it is not a displacement field in NIfTI, NRRD or MetaImage")
    image = read_image(path)  # This puts the vectors in LPS, from any measurement frame too.
    header, grid = _header(path, kind), Grid.of(image)
    _refuse_other_images(image, header)
    if kind == "Nifti" and declared(image) != "vectors":
        raise ValueError("its header has no vector intent, so nothing says what its values mean")
    if kind == "Nifti" and grid.calibration:
        raise ValueError(f"its grid is in {grid.units[0]}, and its vectors may be in that or in mm")
    if kind == "Nrrd":
        _refuse_unknown_axes(image, path)
    check_size("the field", grid.size, 8 * grid.dimension)
    vectors = finite_numbers(sitk.GetArrayViewFromImage(image).astype(float), "displacements")
    return splines.field(replace(grid, calibration=None, sform_code=0), vectors), header


def _refuse_other_images(image: sitk.Image, header: dict[str, str]) -> None:
    if image.GetSize()[3:] == (3,):
        raise ValueError(
            "it is three volumes, like a warp of FSL, MRtrix or VoxelMorph, each in a frame of "
            "its own. Convert it to a field for ITK or ANTs"
        )
    has_floats = image.GetPixelID() in (sitk.sitkVectorFloat32, sitk.sitkVectorFloat64)
    has_component_per_axis = image.GetNumberOfComponentsPerPixel() == image.GetDimension()
    if not (has_floats and has_component_per_axis and image.GetDimension() < 4):
        raise ValueError("it is an image, but not a displacement field with a vector in each voxel")
    if program := _OTHERS.get(header.get("intent_name", "")):
        raise ValueError(f"it is a deformation of {program}. Convert it to a field for ITK or ANTs")


def _refuse_unknown_axes(image: sitk.Image, path: Path) -> None:
    with path.open("rb") as file:
        header = header_of(file)
    if re.search(r"(?mi)^space: *(r|la|left-a)", header):
        raise ValueError(
            "its space is not LPS, and programs differ on what its vectors mean. Save it again "
            "from the program that made it, as NIfTI or in LPS"
        )
    is_in_lps = declared(image) == "vectors" and image.GetDimension() == 3
    if re.search(r"(?mi)^measurement ?frame:", header) and not is_in_lps:
        raise ValueError("it has a measurement frame, which is read only for 3D vectors")


def _header(path: Path, kind: str) -> dict[str, str]:
    """The entries that say whose field it is, which `read_image` does not keep."""
    if kind != "Nifti":
        reader = itk_io.header(path, kind)
        return {key: reader.GetMetaData(key).strip() for key in reader.GetMetaDataKeys()}
    import nibabel  # slow to import

    from itk_transforms.files import neuro

    with neuro.as_damage(path, "NIfTI"):
        header = nibabel.load(path).header
    if not isinstance(header, nibabel.Nifti1Header):  # Analyze has no intent.
        return {}
    name = header["intent_name"].item().decode("latin-1")
    return {"intent_code": str(header["intent_code"]), "intent_name": name.strip()}
