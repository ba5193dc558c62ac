"""Reading and writing images."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from itk_transforms.atomic import atomic, require_room
from itk_transforms.files import nifti, nifti_values, nrrd, pictures
from itk_transforms.files.large import formats
from itk_transforms.files.limits import check_size
from itk_transforms.images.kinds import declare, declared

if TYPE_CHECKING:  # pydicom is slow to import
    from itk_transforms.files.dicom.frames import Frame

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
# Writers that crash or print on a full disk, and the most that each takes, in voxels' sizes.
_ROOM = {"MINC": 2, "JPEG": 2, "Nifti": 1, "Meta": 1}
_HEADER = 2**16  # bytes at most
_KNOWN = "NIfTI, NRRD, MetaImage, MINC 2, TIFF, PNG or JPEG"


def image_suffix(path: str | os.PathLike[str]) -> str | None:
    """The suffix that names the file's format, such as ".nii.gz"; None for DICOM and folders."""
    path = Path(path)
    suffix = next((s for s in _FORMAT_OF if path.name.lower().endswith(s)), None)
    if path.is_dir() or (suffix == ".img" and path.exists() and _is_dicom(path)):
        return None
    return suffix


def is_picture(path: str | os.PathLike[str]) -> bool:
    """Whether it is PNG, JPEG or TIFF, whose spacing is seldom more than a DPI tag."""
    return _FORMAT_OF.get(image_suffix(path) or "") in _PICTURES


def read_image(path: str | os.PathLike[str], series: str | int | None = None) -> sitk.Image:
    """Read an image file, a DICOM file or a DICOM folder.

    Of the header, only the geometry, the kind of values (see `declare`) and DICOM's frame of
    reference (key "0020|0052") are kept.
    Where the path holds several images, the error lists them and `series` picks one: a DICOM
    series by number, description or UID, or "qform" or "sform" of a NIfTI file whose two differ.
    In OME-Zarr and pyramidal TIFF it picks the level, 0 being the finest.
    """
    return read_with_frames(path, series)[0]


def read_with_frames(
    path: str | os.PathLike[str], series: str | int | None = None
) -> tuple[sitk.Image, "list[Frame] | None"]:
    """As `read_image`, and the DICOM frames that the image came from, if it did."""
    path = Path(path)
    if not path.stat().st_size and path.is_file():
        raise ValueError(f"{path} is empty")
    in_levels = formats.is_tiff(path) and (series is not None or pictures.is_beyond_itk(path))
    if in_levels or formats.is_large(path):
        return formats.read_level(path, series), None
    if suffix := image_suffix(path):
        image = _read_file(path, _FORMAT_OF[suffix], series)
        content = declared(image)
        return declare(_without_metadata(image), content), None
    if not (path.is_dir() or _is_dicom(path)):
        raise ValueError(f"{path} is not an image: expected DICOM, {_KNOWN}")

    from itk_transforms.files.dicom.series import find_series
    from itk_transforms.files.dicom.volume import kind_of, read_volume

    frames = find_series(path, series)
    image = declare(read_volume(frames), kind_of(frames[0]))
    if uid := frames[0].header.get("FrameOfReferenceUID"):
        image.SetMetaData("0020|0052", uid)
    return image, frames


def write_image(
    image: sitk.Image, path: str | os.PathLike[str], metadata: Mapping[str, str] | None = None
) -> None:
    """Write an image, whole or not at all, in the format that its suffix names.

    Its own metadata, which may name a patient, is left out; `metadata` is written instead.
    """
    path = Path(path)
    if not (suffix := image_suffix(path)):
        raise ValueError(f"cannot write {path}: expected the name of a {_KNOWN} file")
    if suffix in (".mhd", ".nhdr") and "%" in path.name:
        raise ValueError(f"cannot write {path}: the format takes a % in its name for a pattern")
    kind = _FORMAT_OF[suffix]
    if kind in _PICTURES:
        pictures.check_fits(image, path, kind)
    content = declared(image)
    if kind == "Nifti":
        image = nifti_values.stored(image)
    if image.GetMetaDataKeys() or metadata:
        image = sitk.Image(image)
        image.MakeUnique()  # or the caller's image would lose its metadata too
        _without_metadata(image)
    for key, value in (metadata or {}).items():
        image.SetMetaData(key, value)
    with atomic(path) as scratch:
        ending = ".nii" if suffix == ".nii.gz" else suffix  # ITK knows lower case only
        written = scratch.with_name(scratch.name[: -len(suffix)] + ending)
        if kind in _ROOM:
            require_room(scratch, _ROOM[kind] * sitk.GetArrayViewFromImage(image).nbytes + _HEADER)
        try:
            sitk.WriteImage(image, written, imageIO=f"{kind}ImageIO")
        except RuntimeError as error:
            raise OSError(f"cannot write {path}: {itk_reason(error)}") from None
        if kind == "Nifti":  # its writer can miss a full disk
            nifti.check_complete(written)
            nifti_values.record(written, image, content)
        if kind == "Nrrd":
            nrrd.record(written, image, content)
        if kind == "JPEG":
            pictures.tag_jpeg(written, image.GetSpacing())
        if ending == suffix:
            written.replace(scratch)
        else:
            nifti.compress(written, scratch)
    if kind in _PICTURES:
        pictures.check_placed(image, path)


def _read_file(path: Path, kind: str, series: str | int | None) -> sitk.Image:
    if kind in _PICTURES:
        pictures.check_complete(path)
        image = pictures.tidy(_read_with_itk(path), path)  # its contents count, not its name
        return declare(image, "labels" if pictures.has_colour_table(path, image) else None)
    if kind == "Nrrd":
        return nrrd.read(path, lambda file: _read_with_itk(file, "NrrdImageIO"))
    if kind != "Nifti":
        return _read_with_itk(path, f"{kind}ImageIO")
    placement = nifti.placement(path, str(series).lower())
    nifti.check_complete(path)
    with nifti.unmistakable(path) as file:
        floats = nifti_values.read_floats(file, lambda each: _describe(each, "NiftiImageIO"))
        image = _read_with_itk(file, "NiftiImageIO") if floats is None else floats
    if placement is not None:
        nifti.place(image, placement)
    return nifti_values.interpret(image, path)


def _read_with_itk(path: Path, io: str = "") -> sitk.Image:
    reader = _describe(path, io)
    with _as_damage(path):
        image: sitk.Image = reader.Execute()
    return image


def _describe(path: Path, io: str) -> sitk.ImageFileReader:
    """A reader that has read the header, and found the size acceptable."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(io)
    with _as_damage(path):
        reader.ReadImageInformation()
        voxel = sitk.Image([1, 1], reader.GetPixelID(), reader.GetNumberOfComponents())
        check_size(path, reader.GetSize(), sitk.GetArrayViewFromImage(voxel).nbytes)
    return reader


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ValueError(f"{path} is truncated or damaged: {itk_reason(error)}") from None


def _is_dicom(path: Path) -> bool:
    from itk_transforms.files.dicom.frames import is_dicom

    return is_dicom(path)


def _without_metadata(image: sitk.Image) -> sitk.Image:
    for key in image.GetMetaDataKeys():
        image.EraseMetaData(key)
    return image


def itk_reason(error: RuntimeError) -> str:
    """ITK's last word on a failure, without its source file and class."""
    lines = [line for line in str(error).splitlines() if line and not line.startswith("Reason")]
    return lines[-1].split(": ", 2)[-1].strip()
