"""What a NIfTI header says of the values, and the values that ITK would lose: NaN and tensors."""

import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.files import nifti
from itk_transforms.images.grid import Grid
from itk_transforms.images.kinds import Kind, can_hold, declare, declared
from itk_transforms.images.reorient import in_other_axes

_LABEL, _NEURONAME, _SYMMETRIC_MATRIX, _DISPLACEMENT, _VECTOR = 1002, 1003, 1005, 1006, 1007
_KINDS: dict[int, Kind] = {
    **dict.fromkeys(range(2, 25), "intensities"),  # Statistics.
    **dict.fromkeys([_LABEL, _NEURONAME], "labels"),
    **dict.fromkeys([_DISPLACEMENT, _VECTOR], "vectors"),
    _SYMMETRIC_MATRIX: "tensors",
}
_FLOATS = {16: np.float32, 64: np.float64}  # By datatype.
_OTHER_TRIANGLE = [0, 1, 3, 2, 4, 5]  # NIfTI's order is xx, xy, yy, xz, yz, zz.


def read_floats(path: Path, describe: Callable[[Path], sitk.ImageFileReader]) -> sitk.Image | None:
    """The image, if it has floats or tensors. ITK sets NaN to 0, so it gives only the geometry."""
    header = nifti.read_header(path)
    is_tensor = header["intent_code"] == _SYMMETRIC_MATRIX
    if not is_tensor and not (header["magic"] in nifti.MAGIC and header["datatype"] in _FLOATS):
        return None
    from nibabel import arrayproxy, nifti1, openers, spatialimages  # Slow to import.

    with openers.ImageOpener(str(nifti.part_of(path, ".hdr"))) as file:
        whole = nifti1.Nifti1Header(file.read(header.itemsize), check=False)
    if whole["magic"] == b"n+1":  # Some programs leave the offset at 0.
        whole["vox_offset"] = max(whole["vox_offset"], whole.single_vox_offset)
    if is_tensor:  # SimpleITK has no such pixels, and will not even read their header.
        with tempfile.TemporaryDirectory(prefix="gpwarp-") as folder:
            whole["intent_code"], whole["magic"] = _VECTOR, b"n+1"
            Path(folder, "header.nii").write_bytes(whole.binaryblock + bytes(4))
            info = describe(Path(folder, "header.nii"))
    else:
        info = describe(path)
    try:
        voxels = arrayproxy.ArrayProxy(nifti.part_of(path, ".img"), whole, mmap=False)
        values = np.asarray(voxels, _FLOATS.get(int(header["datatype"]), np.float32)).T
    except (EOFError, zlib.error, spatialimages.HeaderDataError) as error:
        raise ValueError(f"{path} is truncated or damaged: {error}") from None
    values = np.moveaxis(values.reshape(-1, *info.GetSize()[::-1]), 0, -1)
    is_vector = values.shape[-1] > 1
    if header["intent_code"] == _DISPLACEMENT and values.shape[-1] == 3:
        values = values * np.array([-1, -1, 1], values.dtype)  # From RAS, as ITK does.
    image = sitk.GetImageFromArray(values if is_vector else values[..., 0], is_vector)
    image.SetOrigin(info.GetOrigin())
    image.SetSpacing(info.GetSpacing())
    image.SetDirection(info.GetDirection())
    return image


def interpret(image: sitk.Image, path: Path) -> sitk.Image:
    """The image, declared by its intent. Tensors are stored in the voxels' axes, as for ANTs."""
    kind = _KINDS.get(int(nifti.read_header(path)["intent_code"]))
    if kind == "tensors" and not can_hold(image, kind):
        raise ValueError(f"{path} holds matrices, but not the symmetric 3 x 3 tensors of a volume")
    if kind is None or not can_hold(image, kind):  # ITK calls any channels a vector.
        return image
    if kind == "tensors":
        return in_other_axes(declare(_other_triangle(image), kind), Grid.of(image).direction)
    return declare(image, kind)


def stored(image: sitk.Image) -> sitk.Image:
    """The image with its values as NIfTI holds them."""
    if declared(image) != "tensors":
        return image
    return _other_triangle(in_other_axes(image, Grid.of(image).direction.T))


def record(path: Path, image: sitk.Image, kind: Kind | None) -> None:
    """Set the intent of a file that ITK wrote. Labels in layers must stay a vector, for ITK."""
    if kind == "tensors":
        nifti.update_header(path, intent_code=_SYMMETRIC_MATRIX, intent_p1=3)
    elif kind == "labels" and image.GetNumberOfComponentsPerPixel() == 1:
        nifti.update_header(path, intent_code=_LABEL)


def _other_triangle(image: sitk.Image) -> sitk.Image:
    copy = sitk.GetImageFromArray(sitk.GetArrayViewFromImage(image)[..., _OTHER_TRIANGLE], True)
    copy.CopyInformation(image)
    return copy
