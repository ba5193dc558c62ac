"""ITK's own readers and writers, with errors that say what is wrong."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from itk_transforms.files.limits import check_size


def read(path: Path, file_format: str) -> sitk.Image:
    """The image with its header's fields. `file_format` is ITK's name for it, such as "Nrrd"."""
    reader = header(path, file_format)
    with _as_damage(path):
        image: sitk.Image = reader.Execute()
    return image


def header(path: Path, file_format: str) -> sitk.ImageFileReader:
    """A reader that has read the header, and found the size acceptable."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(f"{file_format}ImageIO")
    with _as_damage(path):
        reader.ReadImageInformation()
        check_size(path, reader.GetSize(), voxel_bytes(reader))
    return reader


def voxel_bytes(reader: sitk.ImageFileReader) -> int:
    """The size of one voxel, with all its components."""
    is_complex = reader.GetPixelID() in (sitk.sitkComplexFloat32, sitk.sitkComplexFloat64)
    components = 1 if is_complex else reader.GetNumberOfComponents()  # ITK counts two.
    voxel = sitk.Image([1, 1], reader.GetPixelID(), 1)
    return int(sitk.GetArrayViewFromImage(voxel).nbytes * components)


def write(image: sitk.Image, path: Path, file_format: str, fields: Mapping[str, str] = {}) -> None:
    """Write the image with these fields in place of its own metadata, which may name a patient."""
    if image.GetMetaDataKeys() or fields:
        image = sitk.Image(image)
        image.MakeUnique()  # Or the caller's image would lose its metadata too.
        erase_metadata(image)
    for key, value in fields.items():
        image.SetMetaData(key, value)
    sitk.WriteImage(image, path, imageIO=f"{file_format}ImageIO")


def erase_metadata(image: sitk.Image) -> sitk.Image:
    """Erase the image's metadata, and return it."""
    for key in image.GetMetaDataKeys():
        image.EraseMetaData(key)
    return image


def error_message(error: RuntimeError) -> str:
    """The last line of ITK's error, without its source file and class."""
    lines = [line for line in str(error).splitlines() if line and not line.startswith("Reason")]
    return lines[-1].split(": ", 2)[-1].strip()


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ValueError(f"{path} is truncated or damaged: {error_message(error)}") from None
