"""Reading and writing images: each format goes to the library that knows it.

nibabel, tifffile, Pillow and pydicom are slow to import, so each is imported when it is needed.
"""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.atomic import atomic, require_room
from itk_transforms.files import itk_io, metaimage, nrrd
from itk_transforms.files.dicom import is_dicom
from itk_transforms.files.large import formats
from itk_transforms.files.unread import refuse_unread
from itk_transforms.voxels import foreign
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import declare
from itk_transforms.voxels.positions import FRAME_OF_REFERENCE, mark_unplaced
from itk_transforms.voxels.spacing import at_true_size

if TYPE_CHECKING:
    from itk_transforms.files.dicom.frames import Frame

# A path, a numpy array, or an image of SimpleITK, nibabel, ANTs or itk.
ImageLike: TypeAlias = Any

_FORMATS = {  # Each format's name (ITK's, if it has one) and its suffixes.
    "Nifti": (".nii.gz", ".nii", ".hdr", ".img", ".img.gz"),
    "Nrrd": (".seg.nrrd", ".nrrd", ".nhdr"),
    "Meta": (".mha", ".mhd"),
    "MINC": (".mnc", ".mnc.gz"),
    "MGH": (".mgz", ".mgh"),
    "TIFF": (*formats.OME_TIFF, ".tif", ".tiff"),
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg"),
}
_FORMAT_OF = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes}
# The formats of pictures, by their first two bytes.
_PICTURES = {b"II": "TIFF", b"MM": "TIFF", b"\x89P": "PNG", b"\xff\xd8": "JPEG"}
_KNOWN = "NIfTI, NRRD, MetaImage, MINC, MGH, TIFF, PNG or JPEG"
# These writers of ITK crash or print on a full disk, so the space is checked first. A file takes
# at most this multiple of its voxels' bytes, and a header.
_SIZE_FACTORS = {"MINC": 2, "Meta": 1}
_MOST_HEADER_BYTES = 2**16


def image_suffix(path: str | os.PathLike[str]) -> str | None:
    """The suffix that names the file's format, such as ".nii.gz"; None for DICOM and folders."""
    path = Path(path)
    suffix = next((s for s in _FORMAT_OF if path.name.lower().endswith(s)), None)
    if path.is_dir() or (suffix == ".img" and path.exists() and is_dicom(path)):
        return None
    return suffix


def is_picture(path: str | os.PathLike[str]) -> bool:
    """Whether it is PNG, JPEG or TIFF, which hold no position."""
    return _FORMAT_OF.get(image_suffix(path) or "") in _PICTURES.values()


def holds_no_position(path: Path) -> bool:
    """Whether it is a picture or a slide, which people measure in pixels."""
    return is_picture(path) or formats.is_tiff(path)


def read_image(path: ImageLike, series: str | int | None = None) -> sitk.Image:
    """Read an image file, a DICOM file or a DICOM folder; or convert another library's image.

    Of the header it keeps what the image is: geometry, calibration, the kind of values (see
    `declare`), channel names, colours, segments and DICOM's frame of reference (key "0020|0052").
    `series` is one of the images that the path holds, under the name by which the error lists it.

    Origin and spacing are in LPS and mm; a picture's spacing is 1, or what its DPI tag gives.

    >>> from itk_transforms.example import FOLDER
    >>> read_image(FOLDER / "fixed.nii.gz").GetSpacing()
    (1.0, 1.0, 1.0)
    """
    if isinstance(path, str | os.PathLike):
        return read_with_frames(path, series)[0]
    if series is not None:
        raise ValueError("`series` picks one of the images in a file, and this one is in memory")
    match path, foreign.library_of(path):
        case sitk.Image(), _:
            return path
        case np.ndarray(), _:
            return foreign.from_array(path)
        case _, "ants":
            return foreign.from_ants(path)
        case _, "itk":
            return foreign.from_itk(path)
        case _, "nibabel":
            from itk_transforms.files import nifti

            return nifti.from_nibabel(path)
    raise ValueError(
        "expected an image as a path, a numpy array, or an image of SimpleITK, nibabel, ANTs or "
        f"itk, not {type(path).__name__}"
    )


def converted_like(image: sitk.Image, like: ImageLike) -> ImageLike:
    """The image converted to the library of `like`. For a path, it stays a SimpleITK image."""
    match like, foreign.library_of(like):
        case np.ndarray(), _:
            return foreign.to_array(image, like)
        case _, "ants":
            return foreign.to_ants(image, like)
        case _, "itk":
            return foreign.to_itk(image, like)
        case _, "nibabel":
            from itk_transforms.files import nifti

            return nifti.to_nibabel_like(image, like)
    return image


def image_or_grid(given: ImageLike | Grid | None) -> sitk.Image | Grid | None:
    """The image, or only its grid if it is too large to read."""
    if given is None or isinstance(given, Grid):
        return given
    if isinstance(given, str | os.PathLike) and formats.is_large(given):
        return formats.open_level(Path(given)).grid
    return read_image(given)


def read_with_frames(
    path: str | os.PathLike[str], series: str | int | None = None
) -> tuple[sitk.Image, "list[Frame] | None"]:
    """As `read_image`, and the DICOM frames that the image came from, if it did."""
    path = Path(path)
    if not path.stat().st_size and path.is_file():
        raise ValueError(f"{path} is empty")
    if (suffix := image_suffix(path)) or formats.is_large(path):
        if suffix:
            image = _read_file(path, _FORMAT_OF[suffix], series)
        else:
            image = formats.read_level(path, series)
        if holds_no_position(path):
            mark_unplaced(image)
        return image, None
    if not (path.is_dir() or is_dicom(path)):
        refuse_unread(path)
        raise ValueError(f"{path} is not an image: expected DICOM, {_KNOWN}")

    from itk_transforms.files.dicom.series import find_series

    frames = find_series(path, series)
    return read_frames(frames), frames


def read_frames(frames: "list[Frame]") -> sitk.Image:
    """The volume of these DICOM frames."""
    from itk_transforms.files.dicom.volume import kind_of, read_volume

    image = declare(read_volume(frames), kind_of(frames[0]))
    if uid := frames[0].header.get("FrameOfReferenceUID"):
        image.SetMetaData(FRAME_OF_REFERENCE, uid)
    return image


def write_image(
    image: ImageLike, path: str | os.PathLike[str], metadata: Mapping[str, str] | None = None
) -> None:
    """Write an image, whole or not at all, in the format that its suffix names.

    What `read_image` keeps is written where the format has a place for it. Other metadata, which
    may name a patient, is left out. NRRD and MetaImage get the fields in `metadata`.

    >>> write_image(sitk.Image(8, 6, 4, sitk.sitkInt16), "blank.nrrd")
    >>> read_image("blank.nrrd").GetSize()
    (8, 6, 4)
    """
    path = Path(path)
    if not (suffix := image_suffix(path)) or suffix == ".mnc.gz":
        raise ValueError(f"cannot write {path}: expected the name of a {_KNOWN} file")
    if suffix in (".mhd", ".nhdr") and "%" in path.name:
        raise ValueError(f"cannot write {path}: the format takes a % in its name for a pattern")
    image = read_image(image)
    file_format, spacing = _FORMAT_OF[suffix], np.array(image.GetSpacing()[:2])
    if not is_picture(path):
        image = _with_true_spacing(image, path, file_format)
    with atomic(path) as scratch:
        written = scratch.with_name(scratch.name[: -len(suffix)] + suffix)  # In lower case.
        if file_format in _SIZE_FACTORS:
            voxel_bytes = sitk.GetArrayViewFromImage(image).nbytes
            require_room(scratch, _SIZE_FACTORS[file_format] * voxel_bytes + _MOST_HEADER_BYTES)
        try:
            _write_file(image, written, file_format, metadata or {})
        except ValueError as error:
            raise ValueError(f"cannot write {path}: {error}") from None
        except RuntimeError as error:
            raise OSError(f"cannot write {path}: {itk_io.error_message(error)}") from None
        if file_format in ("PNG", "JPEG"):
            from itk_transforms.files.pictures import itk_spacing

            spacing = itk_spacing(written, file_format)
        written.replace(scratch)
    if is_picture(path):
        warn_if_misplaced(Grid.of(image), path, spacing)


def _with_true_spacing(image: sitk.Image, path: Path, file_format: str) -> sitk.Image:
    """The image with its calibrated pixel size as its spacing, for a format that holds only one."""
    grid = Grid.of(image)
    has_one_unit = image.GetDimension() < 4 and len(set(grid.units)) == 1
    names_its_unit = file_format == "Nrrd" and has_one_unit
    unit = grid.units[0] if names_its_unit else "mm"
    if (true := at_true_size(grid, unit)) is grid:
        return image
    warnings.warn(
        f"{path.name} has the true pixel size, {grid.pixel_size[0]:.4g} {grid.units[0]}. ITK and "
        f"Slicer give the original a spacing of {grid.spacing[0]:.4g} mm, so there the two do not "
        "overlay, and exported transforms hold for the original only.",
        stacklevel=3,
    )
    return true.place(sitk.Image(image))


def warn_if_misplaced(grid: Grid, path: Path, spacing: ArrayLike) -> None:
    """Warn if a picture that was written with this x and y spacing does not lie on the grid."""
    n = grid.dimension
    is_measured = grid.calibration is not None and grid.calibration.measured
    thickness = grid.spacing[2:] if is_measured else 1.0  # Only a calibrated stack keeps its own.
    written = Grid(grid.size, np.zeros(n), np.append(spacing, thickness)[:n], np.eye(n))
    if (abs(grid.to_index(written.corners) - grid.to_index(grid.corners)) >= 0.5).any():
        warnings.warn(
            f"{path.name} has the pixels but not their position: .nrrd or .nii.gz keeps both.",
            stacklevel=3,
        )


def _read_file(path: Path, file_format: str, series: str | int | None) -> sitk.Image:
    if (
        file_format in _PICTURES.values()
    ):  # A picture's format is told by its contents, not its name.
        with path.open("rb") as file:
            file_format = _PICTURES.get(file.read(2), "")
    match file_format:
        case "Nifti":
            from itk_transforms.files import nifti

            return nifti.read(path, series)
        case "MINC":
            from itk_transforms.files import minc

            return minc.read(path)
        case "MGH":
            from itk_transforms.files import mgh

            return mgh.read(path)
        case "PNG" | "JPEG":
            from itk_transforms.files import pictures

            return pictures.read(path, file_format)
        case "TIFF":
            return formats.read_level(path, series)
        case "Nrrd":
            return nrrd.read(path)
        case "Meta":
            return metaimage.read(path)
    raise ValueError(f"{path} is named as a picture, but is neither PNG, JPEG nor TIFF")


def _write_file(
    image: sitk.Image, path: Path, file_format: str, metadata: Mapping[str, str]
) -> None:
    match file_format:
        case "Nifti":
            from itk_transforms.files import nifti

            nifti.write(image, path)
        case "MINC":
            from itk_transforms.files import minc

            minc.write(image, path)
        case "MGH":
            from itk_transforms.files import mgh

            mgh.write(image, path)
        case "PNG" | "JPEG":
            from itk_transforms.files import pictures

            pictures.write(image, path, file_format)
        case "TIFF":
            from itk_transforms.files.large import tiff_writing

            tiff_writing.write(image, path, formats.is_ome_tiff(path))
        case "Nrrd":
            nrrd.write(image, path, metadata)
        case "Meta":
            itk_io.write(image, path, file_format, metadata)
