"""FreeSurfer's MGH and MGZ, through nibabel, in the scanner's space."""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from nibabel.freesurfer.mghformat import MGHImage

from itk_transforms.files import neuro
from itk_transforms.files.limits import check_size
from itk_transforms.images.description import Description, describe, described
from itk_transforms.images.grid import Grid
from itk_transforms.images.voxels import image_of, period_of, voxels_of

_TYPES = ("uint8", "int16", "int32", "float32")  # That every FreeSurfer reads, narrowest first.


def read(path: Path) -> sitk.Image:
    with neuro.as_damage(path, "MGH"):
        file: Any = MGHImage.from_filename(path)
        check_size(path, file.shape, file.get_data_dtype().itemsize)
        voxels = np.asarray(file.dataobj).reshape((*file.shape, 1)[:4], order="F").T[..., None]
    period = float(file.header["tr"])
    grid = neuro.grid_at(file.affine, file.shape[:3], path)
    image = image_of(voxels, grid, period if period > 0 else 1.0)
    return describe(image, Description(time_unit="ms" if len(voxels) > 1 and period > 0 else ""))


def write(image: sitk.Image, path: Path) -> None:
    voxels = voxels_of(image)
    dtype = next((name for name in _TYPES if np.can_cast(voxels.dtype, name)), None)
    if dtype is None or voxels.shape[-1] > 1:
        raise ValueError(
            f"MGH does not hold voxels of {voxels.shape[-1]} x {voxels.dtype}; use .nii.gz"
        )
    values = voxels[..., 0].T if len(voxels) > 1 else voxels[0, ..., 0].T
    file: Any = MGHImage(values.astype(dtype, copy=False), neuro.affine_of(Grid.of(image)))
    file.header["tr"] = period_of(image) * {"ms": 1, "s": 1e3}.get(described(image).time_unit, 0)
    file.to_filename(path)
