"""MINC 1 and 2, whose world is RAS. nibabel reads them, and ITK writes MINC 2.

See Vincent et al. (2016), "MINC 2.0: a flexible format for multi-modal images", Frontiers in
Neuroinformatics 10.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import SimpleITK as sitk

from itk_transforms.files import itk_io, neuro
from itk_transforms.files.limits import check_size
from itk_transforms.points.units import symbol
from itk_transforms.voxels.arrays import image_of, period_of, voxel_type, voxels_of
from itk_transforms.voxels.description import Description, describe
from itk_transforms.voxels.grid import Grid

_AXES = ("time", "zspace", "yspace", "xspace", "vector_dimension")
_XYZ = ("xspace", "yspace", "zspace")
_PART = 2**17  # So many voxels are scaled at a time, which fit in the cache.
_FLIP = neuro.RAS[:3, :3]


def read(path: Path) -> sitk.Image:
    """The image with its voxels in x, y, z order, whichever order the file has them in."""
    with neuro.as_damage(path, "MINC"):
        try:
            file: Any = nib.load(path)
        except (ValueError, AttributeError, MemoryError) as error:  # It reads no voxels yet.
            raise ValueError(f"{path} is irregularly spaced MINC, or truncated: {error}") from None
        names = list(file.dataobj.minc_file._dim_names)  # nibabel has no public way to them.
        if not set(_XYZ) <= set(names) <= set(_AXES):
            raise ValueError(f"{path} has the axes {', '.join(names)}: expected a volume")
        check_size(path, file.shape, max(file.get_data_dtype().itemsize, 4))
        values = _values(file)
        period = dict(zip(names, file.header.get_zooms(), strict=True)).get("time")
        units = dict(zip(names, map(_unit, file.dataobj.minc_file._dims), strict=True))
        space = [name for name in names if name.endswith("space")]
        affine = file.affine[:, [*map(space.index, _XYZ), 3]]
        names += [name for name in _AXES if name not in names]
        voxels = values.reshape((*values.shape, 1, 1)[:5]).transpose([*map(names.index, _AXES)])
        grid = neuro.grid_at(affine, voxels.shape[3:0:-1], path)
        lengths = tuple(symbol(units[name]).replace("px", "mm") for name in _XYZ)
        if set(lengths) != {"mm"}:
            grid = grid.calibrated(grid.spacing, lengths)  # ITK ignores the unit.
        image = image_of(voxels, grid, period or 1.0)
    time_unit = "ms" if units.get("time") == "ms" else "s"
    return describe(image, Description(time_unit=time_unit if len(voxels) > 1 else ""))


def _unit(axis: Any) -> str:
    unit = getattr(axis, "units", "")
    return unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit)


def _values(file: Any) -> np.ndarray:
    """The scaled values, in the stored type if that holds them, and otherwise as float32.

    nibabel scales integers to float64, so the file is read in parts to save memory.
    """
    stored = voxel_type(file.get_data_dtype())
    values = np.zeros(file.shape, stored)
    step = _PART // values[0].size + 1
    for start in range(0, len(values), step):
        part = file.dataobj[start : start + step]
        with np.errstate(invalid="ignore"):  # A value that the type cannot hold compares unequal.
            if values.dtype.kind != "f" and not np.array_equal(part.astype(values.dtype), part):
                values = values.astype(np.float32)
        values[start : start + step] = part
    if values.dtype == stored:
        return values
    return neuro.with_integers_restored(values, float(np.ptp(values)) / (256**stored.itemsize - 1))


def write(image: sitk.Image, path: Path) -> None:
    voxels, grid = voxels_of(image), Grid.of(image).raised(1)
    if min(len(voxels), voxels.shape[-1]) > 1:
        raise ValueError("MINC is written with channels or time points, not both; use .nrrd")
    if voxels.dtype.kind == "c" or voxels.dtype.name in ("int64", "uint64"):
        raise ValueError(f"MINC does not hold voxels of {voxels.dtype}; use .nii.gz")
    grid = replace(grid, origin=_FLIP @ grid.origin, direction=_FLIP @ grid.direction)
    if len(voxels) == 1:
        itk_io.write(image_of(voxels, grid), path, "MINC")
        return
    import h5py

    # ITK crashes on a fourth axis, so it writes the frames as channels, which are then renamed.
    frames = image_of(voxels.swapaxes(0, -1), grid)
    itk_io.write(frames, path, "MINC", {"dimension_order": "+T+Z+Y+X"})
    with h5py.File(path, "r+") as file:
        file.move("minc-2.0/dimensions/vector_dimension", "minc-2.0/dimensions/time")
        timing = {"class": np.bytes_("time___"), "start": 0.0, "step": period_of(image)}
        file["minc-2.0/dimensions/time"].attrs.update(timing)
        file["minc-2.0/image/0/image"].attrs["dimorder"] = np.bytes_(",".join(_AXES[:4]))
