"""NIfTI-1, NIfTI-2 and Analyze, through nibabel, with axes and vectors as ITK has them.

The codes and field names are those of the standard's header file, nifti1.h.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener
from numpy.lib.recfunctions import structured_to_unstructured

from itk_transforms.files import neuro
from itk_transforms.files.limits import check_size
from itk_transforms.files.nifti_forms import placement
from itk_transforms.points.arrays import Floats
from itk_transforms.points.units import MILLIMETRES, Calibration
from itk_transforms.voxels.arrays import image_of, period_of, voxels_of
from itk_transforms.voxels.description import Description, describe, described
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import Kind, can_hold, declare, declared
from itk_transforms.voxels.reorient import rotated

_LABEL, _NEURONAME, _SYMMETRIC_MATRIX, _DISPLACEMENT, _VECTOR = 1002, 1003, 1005, 1006, 1007
_CIFTI = range(3000, 3100)
_KINDS: dict[int, Kind] = {
    **dict.fromkeys(range(2, 25), "intensities"),  # Statistics.
    **dict.fromkeys([_LABEL, _NEURONAME], "labels"),
    **dict.fromkeys([_DISPLACEMENT, _VECTOR], "vectors"),
    _SYMMETRIC_MATRIX: "tensors",
}
# ITK reads channels only under a vector intent, so the intent's name says what they are.
_CHANNELS: dict[bytes, Kind | None] = {b"channels": None, b"label layers": "labels"}
# Swaps ITK's order of a tensor's components with NIfTI's, which is xx, xy, yy, xz, yz, zz.
_OTHER_TRIANGLE = [0, 1, 3, 2, 4, 5]
# The units of length are the low three bits of xyzt_units, and those of time the next three.
_LENGTHS = {1: "m", 2: "mm", 3: "µm"}
_TIMES = {8: "s", 16: "ms", 24: "µs", 32: "Hz", 40: "ppm", 48: "rad/s"}
_PARAMETERS = ("intent_code", "intent_p1", "intent_p2", "intent_p3")
_HEADERS: Any = nib.Nifti1Header, nib.Nifti2Header, nib.Spm99AnalyzeHeader
_SINGLES: Any = nib.Nifti1Image, nib.Nifti2Image
_PAIRS: Any = nib.Nifti1Pair, nib.Nifti2Pair
_SCANNER = 1  # The qform or sform code NIFTI_XFORM_SCANNER_ANAT.
_LONGEST_AXIS = 2**15 - 1  # The most voxels along an axis of NIfTI-1.


def read(path: Path, form: str | int | None) -> sitk.Image:
    with neuro.as_damage(path, "NIfTI"):
        header = _header(path)
        voxels = _voxels(header, int(header.get("intent_code", 0)), path)
        return _image(header, voxels, *placement(header, path, form), path)


def from_nibabel(image: Any) -> sitk.Image:
    """Any of nibabel's volumes, where its `affine` puts it."""
    if not isinstance(image, nib.Nifti1Pair):
        image = _as_nifti(image)
    header, values = image.header, np.asarray(image.dataobj)
    if not 2 <= values.ndim <= 5:
        raise ValueError(f"expected a nibabel image of 2 to 5 axes, not {values.ndim}")
    is_scaled = values.dtype == np.float64 and header.get_data_dtype().kind != "f"
    if is_scaled and nib.is_proxy(image.dataobj):
        values = values.astype(np.float32)  # Scaled integers, as `read` gives them.
    affine = header.get_best_affine() if image.affine is None else image.affine
    code = int(header["sform_code"] or header["qform_code"])
    return _image(header, _as_tzyxc(values), affine, code, Path("the image"))


def _as_nifti(image: Any) -> Any:
    values, zooms = np.asarray(image.dataobj), image.header.get_zooms()
    if isinstance(image, nib.Minc1Image) and values.ndim == 4:  # MINC has time first.
        values, zooms = np.moveaxis(values, 0, -1), np.roll(zooms, -1)
    if values.dtype == np.float64 and image.get_data_dtype().kind != "f":
        values = values.astype(np.float32)  # Scaled integers, as `read` gives them.
    copy = _SINGLES[1](values, image.affine, dtype=values.dtype)
    copy.header["pixdim"][4] = zooms[3] if len(zooms) > 3 else 1
    return copy


def to_nibabel_like(image: sitk.Image, like: Any) -> Any:
    """A copy in the class of `like` if that is NIfTI or MGH, and otherwise as NIfTI."""
    view = to_nibabel(image)
    values = np.array(view.dataobj)
    if isinstance(like, nib.MGHImage):
        return nib.MGHImage(values, view.affine, view.header)
    kind = type(like) if isinstance(like, nib.Nifti1Pair) else type(view)
    header = kind.header_class.from_header(view.header, check=False)
    header["sizeof_hdr"] = header.sizeof_hdr  # nibabel copies the other version's, and complains.
    return kind(values, view.affine, header)


def _image(header: Any, voxels: np.ndarray, affine: Floats, code: int, path: Path) -> sitk.Image:
    """The voxels [t, z, y, x, channel] with the meaning that their header gives them."""
    intent, units = int(header.get("intent_code", 0)), int(header.get("xyzt_units", 0))
    unit, kind = _LENGTHS.get(units & 0o7, "mm"), _KINDS.get(intent)
    affine = np.diag([*[MILLIMETRES[unit]] * 3, 1]) @ affine
    is_flat = _is_flat(header, voxels, affine)
    size = voxels.shape[3:0:-1]
    grid = replace(neuro.grid_at(affine, size[:2] if is_flat else size, path), sform_code=code)
    if unit != "mm":
        n = grid.dimension
        grid = replace(grid, calibration=Calibration((1 / MILLIMETRES[unit],) * n, (unit,) * n))
    if kind == "tensors":  # They are stored in the voxels' axes, as for ANTs.
        if voxels.shape[-1] != 6 or is_flat:
            raise ValueError(f"{path} holds matrices, but not a volume's symmetric 3 x 3 tensors")
        with np.errstate(invalid="ignore", over="ignore"):  # A failed fit leaves infinite tensors.
            voxels = rotated(voxels[..., _OTHER_TRIANGLE] * np.float32(1), grid.direction)
    elif intent == _DISPLACEMENT and voxels.shape[-1] == 3 and voxels.dtype.kind == "f":
        voxels = voxels * np.array([-1, -1, 1], voxels.dtype)  # From RAS.
    elif kind == "vectors":
        kind = _CHANNELS.get(header["intent_name"].item(), kind)
    period = abs(float(header["pixdim"][4]))
    image = image_of(voxels, grid, period if 0 < period < np.inf else 1.0)
    description = Description(
        channels=[""] * voxels.shape[-1] if voxels.shape[-1] > 1 and not kind else [],
        rgb=bool(header.get_data_dtype().names),
        intent=[float(header[n]) for n in _PARAMETERS] if intent and voxels.shape[-1] == 1 else [],
        time_unit=_TIMES.get(units & 0o70, "") if len(voxels) > 1 else "",
    )
    return describe(declare(image, kind if kind and can_hold(image, kind) else None), description)


def _is_flat(header: Any, voxels: np.ndarray, affine: Floats) -> bool:
    """Whether the image is 2D.

    Components take the fifth axis, so a 2D image of vectors has a third axis of length 1. Such a
    file is a volume only if it lies off the plane z = 0 and its vectors are not 2D.
    """
    if header.get("intent_code", 0) in (_DISPLACEMENT, _VECTOR) and voxels.shape[:2] == (1, 1):
        return voxels.shape[-1] == 2 or not affine[2, [0, 1, 3]].any()
    return len(header.get_data_shape()) < 3


def _header(path: Path) -> Any:
    """The header as it is stored. nibabel's checks would alter a doubtful one."""
    with ImageOpener(str(_file_of_pair(path, ".hdr"))) as file:
        block = file.read(nib.Nifti2Header.sizeof_hdr)
    for kind in _HEADERS:
        if kind.may_contain_header(block):
            header = kind(block[: kind.sizeof_hdr], check=False)
            if header.get("magic") in (b"n+1", b"n+2"):  # Some programs leave the offset at 0.
                header["vox_offset"] = max(header["vox_offset"], header.single_vox_offset)
            return header
    raise EOFError("it begins with no such header")


def _voxels(header: Any, intent: int, path: Path) -> np.ndarray:
    """The scaled values, [t, z, y, x, channel]."""
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    if intent in _CIFTI:
        raise ValueError(f"{path} is CIFTI, which holds values on a surface and not an image")
    if min(shape, default=0) < 1 or not np.isfinite(header["vox_offset"]):
        raise EOFError("its header does not locate any voxels")
    if (
        max(shape[4 if dtype.names else 5 :], default=1) > 1  # More axes than an image has.
        or dtype.char in "gG"  # Long doubles.
        or not dtype.itemsize  # A type that nibabel does not know.
    ):
        kind = header.get_value_label("datatype")
        raise ValueError(f"{path} has {len(shape)} axes of {kind}, which gpwarp does not read")
    check_size(path, shape, dtype.itemsize)
    needed = math.prod(shape) * dtype.itemsize
    with neuro.opened(_file_of_pair(path, ".img"), header.get_data_offset(), needed) as file:
        stored = ArrayProxy(file, header)
        if dtype.names:
            return _as_tzyxc(np.asarray(stored.get_unscaled()))
        is_scaled = (stored.slope, stored.inter) != (1, 0) and dtype.kind != "c"
        values = np.asarray(stored, np.float32 if is_scaled and dtype.char != "d" else None)
    if is_scaled and dtype.kind in "iu" and _fills_its_type(values, stored):
        values = neuro.with_integers_restored(values, stored.slope)
    return _as_tzyxc(values)


def _as_tzyxc(values: np.ndarray) -> np.ndarray:
    """NIfTI's [x, y, z, t, channel], or its records of colours, as [t, z, y, x, channel]."""
    if values.dtype.names:
        colours = np.asarray(structured_to_unstructured(values.T))
        return colours.reshape(*(*values.shape, 1, 1, 1)[3::-1], -1)
    return np.moveaxis(values.T.reshape((*values.shape, 1, 1, 1, 1)[4::-1]), 0, -1)


def _fills_its_type(values: np.ndarray, stored: Any) -> bool:
    """Whether the stored integers reach an end of their type, as they do if scaled to fit it."""
    ends = (np.array([values.min(), values.max()], float) - stored.inter) / stored.slope
    return bool(abs(ends).max() >= 0.99 * np.iinfo(stored.dtype).max)


def _file_of_pair(path: Path, suffix: str) -> Path:
    """The header or the voxels of a .hdr/.img pair; a .nii file is both."""
    stem = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if stem.suffix.lower() in (".nii", suffix):
        return path
    part = stem.with_suffix(suffix.upper() if stem.suffix.isupper() else suffix)
    packed = part.with_name(f"{part.name}.gz")
    return packed if packed.exists() and not part.exists() else part


def write(image: sitk.Image, path: Path) -> None:
    to_nibabel(image, is_pair=".nii" not in path.suffixes[-2:]).to_filename(path)


def to_nibabel(image: sitk.Image, is_pair: bool = False) -> Any:
    """A view of the image as NIfTI-1, or as NIfTI-2 if an axis is too long for that."""
    grid, description = Grid.of(image), described(image)
    values, intent = _values_and_intent(image, grid, description)
    length = _length_code(grid)
    affine = np.diag([*[1 / MILLIMETRES[_LENGTHS[length]]] * 3, 1]) @ neuro.affine_of(grid)
    nifti1, nifti2 = _PAIRS if is_pair else _SINGLES
    image_class = nifti2 if max(values.shape) > _LONGEST_AXIS else nifti1
    file = image_class(values, affine, dtype=values.dtype)
    code = grid.sform_code or _SCANNER
    is_orthogonal = np.allclose(
        grid.direction.T @ grid.direction, np.eye(grid.dimension), atol=1e-4
    )
    file.set_qform(affine, code if is_orthogonal else 0)  # A qform cannot hold a shear.
    file.set_sform(affine, code)
    time = next((n for n, unit in _TIMES.items() if unit == description.time_unit), 0)
    for name, value in (intent | {"xyzt_units": length | time}).items():
        file.header[name] = value
    file.header["pixdim"][4] = period_of(image)
    return file


def _length_code(grid: Grid) -> int:
    """NIfTI's code for the grid's unit, if its spacing is its true size; otherwise that of mm."""
    codes = {unit: code for code, unit in _LENGTHS.items()}
    if grid.calibration and np.allclose(grid.calibration.scale_in("mm")[:2], 1, atol=1e-3):
        return codes.get(grid.units[0], codes["mm"])
    return codes["mm"]


def _values_and_intent(
    image: sitk.Image, grid: Grid, description: Description
) -> tuple[np.ndarray, dict[str, object]]:
    """The values in NIfTI's order, and the header's fields that say what they are."""
    voxels, kind = voxels_of(image), declared(image)
    channels = voxels.shape[-1]
    if description.rgb and voxels.dtype == np.uint8 and channels in (3, 4):
        voxels, channels = voxels.view([(name, "u1") for name in "RGBA"[:channels]]), 1
    if channels == 1:
        intent = description.intent
        if not intent or _KINDS.get(int(intent[0]), kind) != kind:
            intent = [_LABEL if kind == "labels" else 0]
        values = voxels.reshape(image.GetSize()[::-1]).T
        return values, dict(zip(_PARAMETERS, intent, strict=False))
    fields: dict[str, object] = {"intent_code": _VECTOR}
    if kind == "tensors":
        voxels = rotated(voxels, grid.direction.T)[..., _OTHER_TRIANGLE]
        fields = {"intent_code": _SYMMETRIC_MATRIX, "intent_p1": 3}
    elif kind != "vectors" and (kind or description.channels or description.rgb):
        fields["intent_name"] = b"label layers" if kind == "labels" else b"channels"
    return voxels.transpose(3, 2, 1, 0, 4), fields
