"""FreeSurfer's MGH and MGZ, through nibabel, in the scanner's space."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from nibabel.freesurfer.mghformat import DATA_OFFSET, MGHHeader, MGHImage
from nibabel.openers import ImageOpener
from nibabel.volumeutils import array_from_file

from itk_transforms.files import neuro
from itk_transforms.files.limits import check_size
from itk_transforms.voxels.arrays import image_of, period_of, voxels_of
from itk_transforms.voxels.description import Description, describe, described
from itk_transforms.voxels.grid import Grid

_TYPES = ("uint8", "int16", "int32", "float32")  # Those FreeSurfer reads, narrowest first.


def read(path: Path) -> sitk.Image:
    with neuro.as_damage(path, "MGH"):
        with ImageOpener(str(path)) as start:
            header: Any = MGHHeader(start.read(DATA_OFFSET), check=False)
        shape, dtype = header["dims"].tolist(), header.get_data_dtype()
        if header["version"] != 1 or min(shape) < 1:
            raise EOFError("it begins with no such header")
        check_size(path, shape, dtype.itemsize)
        grid = neuro.grid_at(header.get_affine(), shape[:3], path)
        needed = math.prod(shape) * dtype.itemsize
        with neuro.opened(path, DATA_OFFSET, needed) as file:
            voxels = array_from_file(shape, dtype, file, DATA_OFFSET).T[..., None]
            file.seek(DATA_OFFSET + needed)  # The repetition time follows the voxels.
            period = struct.unpack(">f", file.read(4))[0] if len(voxels) > 1 else 0
    is_timed = 0 < period < np.inf
    image = image_of(voxels, grid, period if is_timed else 1.0)
    return describe(image, Description(time_unit="ms" if is_timed else ""))


def write(image: sitk.Image, path: Path) -> None:
    voxels = voxels_of(image)
    dtype = next((name for name in _TYPES if np.can_cast(voxels.dtype, name)), None)
    if dtype is None or voxels.shape[-1] > 1:
        raise ValueError(
            f"MGH does not hold voxels of {voxels.shape[-1]} x {voxels.dtype}; use .nii.gz"
        )
    values = voxels[..., 0].T if len(voxels) > 1 else voxels[0, ..., 0].T
    file: Any = MGHImage(values.astype(dtype, copy=False), neuro.affine_of(Grid.of(image)))
    milliseconds = {"ms": 1, "s": 1e3}.get(described(image).time_unit, 0)  # 0 means unknown.
    file.header["tr"] = period_of(image) * milliseconds
    file.to_filename(path)
