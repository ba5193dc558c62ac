"""A job's images: read with its options, and written in the form that they came in."""

import re
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from itk_transforms.files.images import ImageLike, image_suffix, write_image
from itk_transforms.files.large.formats import OME_TIFF, is_large
from itk_transforms.inputs.annotation import with_pixel_size
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.regions import mask_on
from itk_transforms.inputs.scale import in_one_dimension
from itk_transforms.points.grid import Grid
from itk_transforms.workflows.job import Request

DICOM = ".dicom"  # The ending of a folder that we fill with a series.
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SPACING = re.compile(rf"(?P<sizes>{NUMBER}(?:(?:\s*[,x]\s*|\s+){NUMBER})*)\s*(?P<unit>[^\W\d]*)")


def read_images(job: Request, dimension: int = 2) -> dict[str, Image]:
    """The images that the job names, by side."""
    options = {
        "fixed": (job.fixed, job.fixed_series, job.fixed_spacing, job.fixed_channel),
        "moving": (job.moving, job.moving_series, job.moving_spacing, job.moving_channel),
    }
    images = {
        side: calibrated(Image.to_compare(path, series, channel), spacing)
        for side, (path, series, spacing, channel) in options.items()
        if path
    }
    return in_one_dimension(images, dimension)


def read_mask(job: Request, fixed: Image | None) -> ImageLike | None:
    """The job's mask in a form that `register` and `evaluate` take."""
    if job.mask and fixed:
        if job.structure:
            from itk_transforms.files.dicom.regions import read_structures  # pydicom is slow.

            return read_structures(job.mask, fixed.voxels, job.structure)
        return mask_on(fixed, job.mask, job.same)
    return None


def voxels_or_grid(image: Image | None) -> sitk.Image | Grid | None:
    """An image as its file has it: with its voxels if they are in memory, or else as a grid."""
    if image is None:
        return None
    return image.stored if image.data is None else image.data


def output_suffix(source: Path, wanted: str | None) -> str:
    """The ending of a warped image's name: of the format that was asked for, or its source's."""
    if wanted is None:
        if suffix := image_suffix(source):
            return suffix
        return OME_TIFF[0] if is_large(source) else DICOM
    suffix = "." + wanted.lower().lstrip(".")
    if suffix != DICOM and image_suffix("image" + suffix) != suffix:
        raise ValueError(f"expected a format such as nii.gz, nrrd, png or dicom, not {wanted!r}")
    return suffix


def check_writable(name: str, source: Image) -> None:
    if name.lower().endswith(DICOM) and source.dicom is None:
        raise ValueError(f"only DICOM can be warped into DICOM, and {source.name} is not")


def write_warped(warped: sitk.Image, path: Path, source: Image, target: Image) -> None:
    """Write `source` as it was warped onto `target`."""
    if path.suffix.lower() == DICOM and source.dicom is not None:
        from itk_transforms.files.dicom.derived import write_series  # pydicom is slow to import.

        write_series(warped, path, source.dicom, target.dicom)
    else:
        write_image(warped, path)


def calibrated(image: Image, spacing: str | None) -> Image:
    """The image with pixels of a size such as "0.5", "0.5,0.5,2" or "0.2mm"."""
    if spacing is None:
        return image
    if image.grid.calibration is None:
        raise ValueError(f"a spacing is for a picture, but {image.name} states its own, in mm")
    if not (parts := _SPACING.fullmatch(str(spacing).strip())):
        raise ValueError(f"expected a spacing such as 0.5, 0.5,0.5,2 or 0.2mm, not {spacing!r}")
    sizes = [float(number) for number in re.findall(NUMBER, parts["sizes"])]
    grid = with_pixel_size(image.grid, sizes, parts["unit"] or "µm")
    if image.is_on_disk:
        return replace(image, grid=grid, stored=grid)
    return image.holding(grid.place(image.voxels))
