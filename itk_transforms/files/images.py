"""Reading and writing images."""

import os
from pathlib import Path

import SimpleITK as sitk

from itk_transforms.files import nifti, pictures
from itk_transforms.files.atomic import atomic
from itk_transforms.files.limits import check_size

_FORMATS = {  # ITK's name for each, and its suffixes
    "Nifti": (".nii.gz", ".nii", ".hdr", ".img", ".img.gz"),
    "Nrrd": (".nrrd", ".nhdr"),
    "Meta": (".mha", ".mhd"),
    "MINC": (".mnc",),
    "TIFF": (".tif", ".tiff"),
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg"),
}
_FORMAT_OF = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes}
_PICTURES = ("TIFF", "PNG", "JPEG")
_KNOWN = "NIfTI, NRRD, MetaImage, MINC 2, TIFF, PNG or JPEG"


def image_suffix(path: str | os.PathLike[str]) -> str | None:
    """The suffix that names the file's format, such as ".nii.gz"; None for DICOM and folders."""
    path = Path(path)
    suffix = next((s for s in _FORMAT_OF if path.name.lower().endswith(s)), None)
    if path.is_dir() or (suffix == ".img" and path.exists() and _is_dicom(path)):
        return None
    return suffix


def read_image(path: str | os.PathLike[str], series: str | int | None = None) -> sitk.Image:
    """Read an image file, a DICOM file or a DICOM folder. Of the header, only geometry is kept.

    Where the path holds several images, the error lists them and `series` picks one: a DICOM
    series by number, description or UID, or "qform" or "sform" of a NIfTI file whose two differ.
    PNG, JPEG and TIFF get a spacing of 1, so that their points are pixels.
    """
    path = Path(path)
    if not path.stat().st_size and path.is_file():
        raise ValueError(f"{path} is empty")
    if suffix := image_suffix(path):
        return _read_file(path, _FORMAT_OF[suffix], series)
    if not (path.is_dir() or _is_dicom(path)):
        raise ValueError(f"{path} is not an image: expected DICOM, {_KNOWN}")

    from itk_transforms.files.dicom.series import find_series
    from itk_transforms.files.dicom.volume import read_volume

    return read_volume(find_series(path, series))


def write_image(image: sitk.Image, path: str | os.PathLike[str]) -> None:
    """Write an image, whole or not at all, in the format that its suffix names.

    Its metadata, which may name a patient, is left out.
    """
    path = Path(path)
    if not (suffix := image_suffix(path)):
        raise ValueError(f"cannot write {path}: expected the name of a {_KNOWN} file")
    kind = _FORMAT_OF[suffix]
    if kind in _PICTURES:
        pictures.check_fits(image, path, kind)
    if image.GetMetaDataKeys():
        image = _without_metadata(sitk.Image(image))
    write_with_itk(image, path, kind)


def write_with_itk(image: sitk.Image, path: Path, kind: str) -> None:
    """Write an image as it is, metadata included."""
    with atomic(path) as scratch:
        try:
            sitk.WriteImage(image, scratch, imageIO=f"{kind}ImageIO")
        except RuntimeError as error:
            raise OSError(f"cannot write {path}: {_reason(error)}") from None
        if kind == "Nifti":  # its writer can miss a full disk
            nifti.check_complete(scratch)


def _read_file(path: Path, kind: str, series: str | int | None) -> sitk.Image:
    placement = None
    if kind == "Nifti":
        placement = nifti.placement(path, str(series).lower())
    elif kind in _PICTURES:
        pictures.check_complete(path)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    if kind not in _PICTURES:  # a picture's contents count, not its name
        reader.SetImageIO(f"{kind}ImageIO")
    try:
        reader.ReadImageInformation()
        voxel = sitk.Image([1, 1], reader.GetPixelID(), reader.GetNumberOfComponents())
        check_size(path, reader.GetSize(), sitk.GetArrayViewFromImage(voxel).nbytes)
        if kind == "Nifti":
            nifti.check_complete(path)
        image: sitk.Image = reader.Execute()
    except RuntimeError as error:
        raise ValueError(f"cannot read {path}; is it truncated? {_reason(error)}") from None
    if placement is not None:
        nifti.place(image, placement)
    if kind in _PICTURES:
        image = pictures.in_pixels(image, path)
    return _without_metadata(image, keep=pictures.TAGGED_SPACING)


def _is_dicom(path: Path) -> bool:
    from itk_transforms.files.dicom.frames import is_dicom

    return is_dicom(path)


def _without_metadata(image: sitk.Image, keep: str = "") -> sitk.Image:
    for key in set(image.GetMetaDataKeys()) - {keep}:
        image.EraseMetaData(key)
    return image


def _reason(error: RuntimeError) -> str:
    """ITK's last word on a failure, without its source file and class."""
    lines = [line for line in str(error).splitlines() if line and not line.startswith("Reason")]
    return lines[-1].split(": ", 2)[-1].strip()
