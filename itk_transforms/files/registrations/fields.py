"""Displacement fields saved as images, by ANTs, Slicer, transformix and plastimatch."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.files import itk_io
from itk_transforms.files.limits import check_size
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.spline import Spline

_SLICERS_INTENT = "1006"
_OTHERS = {"NREG_TRANS": "NiftyReg", "Mapping": "SPM"}  # by NIfTI's intent name
_MARGIN = 2  # nodes that continue a field's slope, so that a cubic holds up to its edge


def read(path: Path) -> Transform:
    """The field as its program evaluates it. ITK is linear, and does nothing beyond the grid;
    Slicer is cubic, and goes on as at the edge.
    """
    reader = sitk.ImageFileReader()  # These programs all read and write through ITK.
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        _refuse_other_images(reader, path)
        check_size("the field", reader.GetSize(), 8 * reader.GetDimension())
        image = reader.Execute()
    except RuntimeError as error:
        raise ValueError(f"ITK cannot read it: {itk_io.reason(error)}") from None
    grid, vectors = Grid.of(image), sitk.GetArrayViewFromImage(image).astype(float)
    if not np.isfinite(vectors).all():
        raise ValueError("some of its displacements are not finite")
    identity = np.eye(grid.dimension + 1)
    if _key(reader, "intent_code") != _SLICERS_INTENT:
        return Spline(identity, grid, vectors, 1, bounded=True)
    widths = [(_MARGIN, _MARGIN)] * grid.dimension + [(0, 0)]
    vectors = np.pad(vectors, widths, "reflect", reflect_type="odd")
    for axis in range(grid.dimension):
        ndimage.spline_filter1d(vectors, 3, axis, vectors, "nearest")
    spline = Spline(
        identity, grid.block([-_MARGIN] * grid.dimension, vectors.shape[-2::-1]), vectors
    )
    return spline.inverted() if _key(reader, "displacement field type") == "modeling" else spline


def _refuse_other_images(reader: sitk.ImageFileReader, path: Path) -> None:
    floats = reader.GetPixelID() in (sitk.sitkVectorFloat32, sitk.sitkVectorFloat64)
    if reader.GetSize()[3:] == (3,):
        raise ValueError(
            "it is three volumes, like a warp of FSL, MRtrix or VoxelMorph, each in a frame of "
            "its own. Convert it to a field for ITK or ANTs"
        )
    if not floats or reader.GetNumberOfComponents() != reader.GetDimension():
        raise ValueError("it is an image, but not a displacement field with a vector in each voxel")
    if program := _OTHERS.get(_key(reader, "intent_name")):
        raise ValueError(f"it is a deformation of {program}. Convert it to a field for ITK or ANTs")
    with path.open("rb") as file:
        if re.match(rb"(?is)NRRD.*?\nspace: *(r|la|left-a)", file.read(2**12)):
            raise ValueError("its space is not LPS, and programs differ on what its vectors mean")


def _key(reader: sitk.ImageFileReader, name: str) -> str:
    return reader.GetMetaData(name).strip() if reader.HasMetaDataKey(name) else ""
