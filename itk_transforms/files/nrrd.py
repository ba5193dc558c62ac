"""What a NRRD header says of the values, which SimpleITK does not pass on or cannot read."""

import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.kinds import ORIENTED, Kind, can_hold, declare
from itk_transforms.images.reorient import FULL, UPPER, in_other_axes
from itk_transforms.points.arrays import Floats

_VECTORS = {
    "vector",
    "covariant-vector",
    "normal",
    "2-vector",
    "3-vector",
    "3-gradient",
    "3-normal",
}
_TENSORS = r"(?i)[23]D-(masked-)?(symmetric-)?matrix"
_LPS_FRAME = "\nmeasurement frame: (1,0,0) (0,1,0) (0,0,1)"
_TO_LPS = {
    **dict.fromkeys(["right-anterior-superior", "ras"], (-1, -1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las"], (1, -1, 1)),
}


def read(path: Path, read_with_itk: Callable[[Path], sitk.Image]) -> sitk.Image:
    """The image, declared as its header declares it. Vectors and tensors are put in LPS."""
    with path.open("rb") as file:
        header = _header(file)
    kind: Kind = "tensors" if re.search(_TENSORS, _field(header, "kinds")) else "vectors"
    if kind == "tensors":
        image = _read_tensors(path, read_with_itk)
    else:
        image = read_with_itk(path)
        if re.search(r"(?m)^Segment(\d+|ation)_\w+:=", header):
            return declare(image, "labels")
        if not can_hold(image, kind):  # ITK calls any channels a vector.
            return image
        if _VECTORS.isdisjoint(_field(header, "kinds").split()):
            return declare(image, "intensities")
    declare(image, kind)
    matrix = _to_lps(header)
    same = image.GetDimension() < 3 or np.array_equal(matrix, np.eye(3))
    return image if same else in_other_axes(image, matrix)


def record(path: Path, image: sitk.Image, kind: Kind | None) -> None:
    """Correct a file that ITK wrote, in which any channels are a vector."""
    if kind is None or not (kind == "tensors" or can_hold(image, "vectors")):
        return
    name = {"tensors": "3D-symmetric-matrix", "vectors": "vector"}.get(kind, "list")
    # Slicer takes the components for LPS only if there is a measurement frame.
    frame = _LPS_FRAME if kind in ORIENTED and image.GetDimension() == 3 else ""
    copy = path.with_name(f"{path.name}.part")
    _copy(path, copy, lambda header: header.replace("\nkinds: vector", f"{frame}\nkinds: {name}"))
    copy.replace(path)


def _read_tensors(path: Path, read_with_itk: Callable[[Path], sitk.Image]) -> sitk.Image:
    """SimpleITK has no tensor pixels, so it reads a copy that calls them a list."""

    def edit(header: str) -> str:
        header = re.sub(_TENSORS, "list", header)
        beside = r"(?m)^(data ?file: *)(.*?)\r?$"
        return re.sub(beside, lambda line: f"{line[1]}{path.resolve().parent / line[2]}", header)

    with tempfile.TemporaryDirectory(prefix="gpwarp-") as folder:
        _copy(path, Path(folder, path.name), edit)
        try:
            image = read_with_itk(Path(folder, path.name))
        except ValueError as error:
            raise ValueError(str(error).replace(folder, str(path.parent))) from None
    values = sitk.GetArrayViewFromImage(image)
    if values.shape[-1] in (7, 10):  # The first is a confidence: under one half, no tensor.
        values = values[..., 1:] * (values[..., :1] >= 0.5)
    if values.shape[-1] == 9:  # As Slicer saves them.
        upper, slack = values[..., UPPER], 1e-4 * np.nanmax(abs(values))
        if np.allclose(upper[..., FULL], values, atol=slack, equal_nan=True):
            values = upper
    if values.shape[-1] != 6 or image.GetDimension() < 3:
        raise ValueError(f"{path} holds matrices, but not the symmetric 3 x 3 tensors of a volume")
    tensors = sitk.GetImageFromArray(values.astype(np.result_type(values, np.float32)), True)
    tensors.CopyInformation(image)
    return tensors


def _to_lps(header: str) -> Floats:
    """From the axes of the components: the measurement frame, or else the file's space."""
    columns = re.findall(r"[^\s(),]+", _field(header, "measurement frame"))
    frame = np.array(columns, float).reshape(3, 3).T if len(columns) == 9 else np.eye(3)
    return np.asarray(np.diag(_TO_LPS.get(_field(header, "space"), (1, 1, 1))) @ frame)


def _field(header: str, name: str) -> str:
    line = re.search(rf"(?mi)^{name}: (.*)", header)
    return line[1].strip().lower() if line else ""


def _header(file: BinaryIO) -> str:
    """The text up to and including the blank line, after which the voxels begin."""
    lines = []
    for line in file:
        lines.append(line)
        if not line.rstrip(b"\r\n") or not lines[0].startswith(b"NRRD"):
            break
    return b"".join(lines).decode(errors="surrogateescape")


def _copy(source: Path, target: Path, edit: Callable[[str], str]) -> None:
    with source.open("rb") as old, target.open("wb") as new:
        new.write(edit(_header(old)).encode(errors="surrogateescape"))
        shutil.copyfileobj(old, new)
