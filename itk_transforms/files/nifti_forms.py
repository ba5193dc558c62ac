"""Where a NIfTI file lies: the choice between its qform and its sform (see nifti1.h)."""

import itertools
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.neuro import RAS
from itk_transforms.points.arrays import Floats

_SAME = 0.05  # The two forms agree if they differ by less than this many voxels.
_QUATERNION_ERROR = 1e-3  # Radians, in single precision near a half turn.


def placement(header: Any, path: Path, form: str | int | None) -> tuple[Floats, int]:
    """The index-to-RAS affine in the file's unit, and the code of its space.

    `form` chooses "qform" or "sform" where the file has both and they differ.
    """
    steps = abs(header["pixdim"][1:4].astype(float))
    steps = np.where(steps > 0, steps, 1)
    codes = {name: int(header.get(f"{name}_code", 0)) for name in ("sform", "qform")}
    forms = {name: _form(header, name, steps) for name, code in codes.items() if code > 0}
    if not forms:
        warnings.warn(
            f"{path} does not say where it lies (it has no qform or sform), and programs differ "
            "in what they assume. It was placed as ITK and Slicer place it.",
            stacklevel=5,
        )
        return RAS @ np.diag([*steps, 1]), 0
    size = (*header.get_data_shape(), 1, 1)[:3]
    chosen = next(iter(forms))
    if len(forms) == 2 and (apart := _disagreement(forms["qform"], forms["sform"], size)):
        if (chosen := str(form).lower()) not in forms:
            itk = "sform, unless it is sheared" if codes["sform"] == 1 else "qform"
            raise ValueError(
                f"{path} has a qform and an sform that place it up to {apart:.3g} mm apart, and "
                "programs differ in which they use. Give 'qform' or 'sform' as the series option: "
                "the one that the landmarks were placed in (FSL, SPM and nibabel use the sform; "
                f"Slicer and ITK the {itk})"
            )
    elif "qform" not in forms:
        axes = len(header.get_data_shape()[:3])
        if not np.allclose(np.linalg.norm(forms["sform"][:3, :axes], axis=0), steps[:axes], 1e-4):
            warnings.warn(
                f"{path} was placed by its sform. Its voxel size (pixdim) disagrees, so Slicer "
                "and ITK show it at another scale.",
                stacklevel=5,
            )
    return forms[chosen], codes[chosen]


def _form(header: Any, name: str, steps: Floats) -> Floats:
    if name == "sform":
        return np.asarray(header.get_sform())
    header = header.copy()
    # pixdim[0] is qfac. The standard reads any value but -1 as +1, where nibabel refuses it.
    header["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *steps
    header.quaternion_threshold = -(_QUATERNION_ERROR**2)
    return np.asarray(header.get_qform())


def _disagreement(qform: Floats, sform: Floats, size: tuple[int, ...]) -> float:
    """The greatest distance between a corner's two positions, or 0 if rounding explains it."""
    corners = np.array(list(itertools.product(*[(0, n - 1) for n in size], [1])))
    apart = np.linalg.norm(corners @ (qform - sform).T, axis=1).max()
    rounding = _QUATERNION_ERROR * np.linalg.norm(sform[:3, :3] @ corners[-1, :3])
    tolerance = _SAME * np.linalg.norm(sform[:3, :3], axis=0).min() + rounding
    return 0.0 if apart <= tolerance else float(apart)
