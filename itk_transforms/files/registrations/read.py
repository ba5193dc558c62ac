"""Recognise a transform's file, and read it."""

import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from itk_transforms.files.dicom import is_dicom
from itk_transforms.files.errors import naming
from itk_transforms.files.images import image_suffix
from itk_transforms.files.registrations import (
    elastix,
    elastix_parameters,
    fields,
    itk_entries,
    itk_files,
    plastimatch,
)
from itk_transforms.points.grid import frame_digest
from itk_transforms.points.transforms.base import Transform

Name: TypeAlias = str | os.PathLike[str]

_FLAGGED = re.compile(r"\[\s*(.+?)\s*,\s*([01])\s*\]")  # ANTs' [file,1] for a file's inverse
_HEAD = 2**12  # bytes that tell a file's kind
_EXPECTED = (
    "expected a mapping.json, an ITK transform (.h5, .tfm, .mat), a displacement field, a DICOM "
    "registration, or the parameters of elastix or plastimatch"
)


def read_each(names: Sequence[Name]) -> list[Transform]:
    """Each file of a chain as it is stored, even where its name asks for the inverse."""
    listed, transforms = dict(enumerate(map(path_and_inverse_flag, names))), []
    for place, (file, inverse) in listed.items():
        # A stage of elastix may build on the one before it. Their inverses are in the other order.
        before, is_inverse = listed.get(place + 1 if inverse else place - 1, (None, inverse))
        with naming(file, "a transform"), np.errstate(all="raise", under="ignore"):
            try:
                transforms.append(_read(file, before if is_inverse == inverse else None))
            except FloatingPointError as error:
                raise ValueError(f"some of its numbers are impossible: {error}") from None
    return transforms


def path_and_inverse_flag(name: Name) -> tuple[Path, bool]:
    """The file that a name means, and whether it asks for the inverse."""
    found = _FLAGGED.fullmatch(os.fspath(name))
    return (Path(found[1]), found[2] == "1") if found else (Path(name), False)


def frames_of_reference(path: Path) -> dict[str, str]:
    """The digests of a DICOM registration's frames of reference, by side; empty for other files."""
    if not is_dicom(path):
        return {}
    from itk_transforms.files.dicom.registration import registered_frames

    return {side: frame_digest(uid) for side, uid in registered_frames(path).items()}


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD).removeprefix(codecs.BOM_UTF8)


def _read(path: Path, before: Path | None) -> Transform:
    if path.is_dir():
        raise ValueError(f"it is a folder; {_EXPECTED}")
    if not (head := _head(path)):
        raise ValueError("it is empty")
    if image_suffix(path):
        return fields.read(path)
    if path.suffix.lower() == ".json" or head.lstrip().startswith(b"{"):
        return Transform.from_json(path.read_bytes())
    if head.lstrip().startswith(plastimatch.HEADER):
        return plastimatch.read(path)
    if itk_entries.is_transform_file(head):
        return itk_files.read(path)
    if elastix_parameters.is_parameter_file(head):
        if before and before.is_file() and elastix_parameters.is_parameter_file(_head(before)):
            return elastix.read(path, before)
        return elastix.read(path)
    if is_dicom(path):
        from itk_transforms.files.dicom import registration  # pydicom is slow to import.

        return registration.read_registration(path)
    if re.fullmatch(rb"\s*([-+.\deE]+\s+){11,15}[-+.\deE]+\s*", head):
        raise ValueError(
            "it is a bare matrix, as FSL, NiftyReg and greedy write, each in coordinates of its "
            "own. Convert it to an ITK transform, as c3d_affine_tool does"
        )
    raise ValueError(f"it is not a transform that can be read; {_EXPECTED}")
