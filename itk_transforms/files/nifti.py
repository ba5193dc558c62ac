"""What ITK's NIfTI reader lets pass: a file that ends early, a namesake, two placements."""

import gzip
import io
import math
import os
import shutil
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.limits import check_size
from itk_transforms.images.grid import Grid
from itk_transforms.points.arrays import Floats

_FIELDS = {  # of the NIfTI-1 header: type and offset
    "sizeof_hdr": ("i4", 0),
    "dim": ("8i2", 40),
    "intent_p1": ("f4", 56),
    "intent_code": ("i2", 68),
    "datatype": ("i2", 70),
    "bitpix": ("i2", 72),
    "pixdim": ("8f4", 76),
    "vox_offset": ("f4", 108),
    "xyzt_units": ("u1", 123),
    "qform_code": ("i2", 252),
    "sform_code": ("i2", 254),
    "quatern": ("3f4", 256),
    "qoffset": ("3f4", 268),
    "srow": ("(3,4)f4", 280),
    "magic": ("S4", 344),
}
MAGIC = (b"n+1", b"ni1")  # Analyze has neither
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by unit code
_SAME = 0.05  # voxels


@contextmanager
def unmistakable(path: Path) -> Iterator[Path]:
    """The file, or a copy where ITK would go astray.

    Asked for a.nii.gz it takes the voxels of a.nii, if there is one, and it rejects a.NII.gz.
    """
    name = path.name
    if name.lower().endswith(".nii.gz") and (
        name[-7:] != ".nii.gz" or path.with_suffix("").exists()
    ):
        with tempfile.TemporaryDirectory(prefix="gpwarp-") as folder:
            yield shutil.copyfile(path, Path(folder, "image.nii.gz"))
    else:
        yield path


def check_complete(path: Path) -> None:
    """Refuse a file that holds fewer voxels than its header says. ITK would make up the rest."""
    header = read_header(path)
    size = header["dim"][1 : header["dim"][0] + 1].tolist()
    if min(size, default=0) < 1 or not np.isfinite(header["vox_offset"]):
        raise ValueError(f"{path} is damaged: its header does not locate any voxels")
    needed = int(header["vox_offset"]) + check_size(path, size, int(header["bitpix"]) // 8)
    data = part_of(path, ".img")
    with data.open("rb") as file:
        length = file.seek(0, os.SEEK_END)
        if data.suffix.lower() == ".gz":
            file.seek(max(length - 4, 0))  # a whole gzip stream ends with its length, modulo 2**32
            whole = int.from_bytes(file.read(), "little") == needed % 2**32
            length = needed if whole else _inflated_length(data)
    if length < needed:
        raise ValueError(f"{data} is truncated: it ends before its voxels do")


def compress(plain: Path, packed: Path) -> None:
    """Replace a .nii by a .nii.gz, at gzip's fastest level. ITK's own level is fixed, and slow."""
    with plain.open("rb") as source, gzip.GzipFile(packed, "wb", 1, mtime=0) as target:
        shutil.copyfileobj(source, target, 2**20)
    plain.unlink()


def placement(path: Path, form: str | None) -> Floats | None:
    """The index-to-LPS matrix, (3, 4), or None if ITK's reading is beyond doubt.

    `form` chooses "qform" or "sform" where the file has both.
    """
    header = read_header(path)
    is_nifti = header["magic"] in MAGIC
    forms = {"qform": _qform(header), "sform": header["srow"].astype(float)}
    forms = {name: forms[name] for name in forms if is_nifti and header[f"{name}_code"] > 0}
    if not forms:
        warnings.warn(
            f"{path} does not say where it lies (it has no qform or sform), and programs differ "
            "in what they assume. It was placed as ITK and Slicer place it.",
            stacklevel=3,
        )
    if "sform" not in forms:
        return None
    scale = _MILLIMETRES.get(header["xyzt_units"] & 7, 1.0) * np.array([[-1], [-1], [1]])
    if "qform" not in forms:
        _refuse_shear(forms["sform"], path)
        axes = min(header["dim"][0], 3)
        spacing = np.linalg.norm(forms["sform"][:, :axes], axis=0)
        if np.allclose(spacing, header["pixdim"][1 : axes + 1], rtol=1e-4):
            return None
        warnings.warn(
            f"{path} was placed by its sform. Its voxel size (pixdim) disagrees, so Slicer and ITK "
            "show it at another scale.",
            stacklevel=3,
        )
        return np.asarray(forms["sform"] * scale)
    qform, sform = forms["qform"] * scale, forms["sform"] * scale
    size = [n if axis < header["dim"][0] else 1 for axis, n in enumerate(header["dim"][1:4])]
    corners = Grid(tuple(size), np.zeros(3), np.ones(3), np.eye(3)).corners
    apart = np.linalg.norm(np.c_[corners, np.ones(8)] @ (qform - sform).T, axis=1).max()
    # A quaternion in single precision can be a milliradian out, near a half turn.
    slack = 1e-3 * np.linalg.norm(sform[:, :3] @ corners[-1])
    if apart <= _SAME * np.linalg.norm(sform[:, :3], axis=0).min() + slack:
        return None
    if form not in forms:
        itk = "sform, unless it is sheared" if header["sform_code"] == 1 else "qform"
        raise ValueError(
            f"{path} has a qform and an sform that place it up to {apart:.3g} mm apart, and "
            "programs differ in which they use. Give 'qform' or 'sform' as the series option: the "
            "one that the landmarks were placed in (FSL, SPM and nibabel use the sform; Slicer "
            f"and ITK the {itk})"
        )
    matrix: Floats = sform if form == "sform" else qform
    _refuse_shear(matrix, path)
    return matrix


def place(image: sitk.Image, matrix: Floats) -> None:
    """Give the spatial axes of `image` this index-to-LPS matrix."""
    axes = image.GetDimension()
    space = min(axes, 3)
    spacing = np.linalg.norm(matrix[:, :space], axis=0)
    direction = np.eye(axes)
    direction[:space, :space] = matrix[:space, :space] / spacing
    image.SetOrigin([*matrix[:space, 3], *image.GetOrigin()[3:]])
    image.SetSpacing([*spacing, *image.GetSpacing()[3:]])
    image.SetDirection(direction.ravel().tolist())


def _refuse_shear(matrix: Floats, path: Path) -> None:
    products = matrix[:, :3].T @ matrix[:, :3]
    lengths = np.sqrt(products.diagonal())
    if (abs(np.triu(products, 1)) > 1e-4 * np.outer(lengths, lengths)).any():
        raise ValueError(f"the sform of {path} is sheared: resample it to an orthogonal grid first")


def read_header(path: Path) -> np.void:
    path = part_of(path, ".hdr")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            raw = file.read(348)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raw = b""
    if len(raw) < 348:
        raise ValueError(f"{path} is truncated, or is not a NIfTI file")
    for order in "<>":
        header: np.void = np.frombuffer(raw, np.dtype(_FIELDS).newbyteorder(order))[0]  # type: ignore[call-overload]
        if header["sizeof_hdr"] == 348:
            return header
    raise ValueError(f"{path} is not a NIfTI-1 file (NIfTI-2 is not supported)")


def update_header(path: Path, **fields: float) -> None:
    """Change fields in a file that ITK has just written, in this machine's byte order."""
    path = part_of(path, ".hdr")
    packed = path.suffix == ".gz"  # only the header of a pair, which is small
    with io.BytesIO(gzip.decompress(path.read_bytes())) if packed else path.open("r+b") as file:
        for name, value in fields.items():
            dtype, offset = _FIELDS[name]
            file.seek(offset)
            file.write(np.array(value, dtype).tobytes())
        if packed:
            file.seek(0)
            path.write_bytes(gzip.compress(file.read()))


def part_of(path: Path, suffix: str) -> Path:
    """The header or the voxels of a .hdr/.img pair; a .nii file is both."""
    stem = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if stem.suffix.lower() in (".nii", suffix):
        return path
    part = stem.with_suffix(suffix.upper() if stem.suffix.isupper() else suffix)
    return part if part.exists() else part.with_name(f"{part.name}.gz")


def _inflated_length(path: Path) -> int:
    try:
        with gzip.open(path) as file:
            return file.seek(0, os.SEEK_END)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return 0


def _qform(header: np.void) -> Floats:
    b, c, d = vector = header["quatern"].astype(float)
    a = math.sqrt(max(1 - vector @ vector, 0))
    cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
    rotation = np.eye(3) + 2 * a * cross + 2 * cross @ cross
    spacing = np.where(header["pixdim"][1:4] > 0, header["pixdim"][1:4], 1)
    spacing[2] *= -1 if header["pixdim"][0] < 0 else 1
    return np.column_stack([rotation * spacing, header["qoffset"]])
