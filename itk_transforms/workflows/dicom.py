"""Writing DICOM from a script: a derived series, a dose, or a registration object."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from itk_transforms.files.images import ImageLike
from itk_transforms.files.sources import refuse_to_replace
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.overlay import laid_over
from itk_transforms.inputs.registered import Registered, Transforms
from itk_transforms.inputs.sides import check_sides
from itk_transforms.points.transforms.base import Transform
from itk_transforms.workflows.images import DICOM

if TYPE_CHECKING:
    from itk_transforms.files.dicom.frames import Frame


def write_dicom(
    image: ImageLike,
    path: str | os.PathLike[str],
    source: str | os.PathLike[str],
    reference: str | os.PathLike[str] | None = None,
) -> None:
    """Write an image that was made from a DICOM one, as a derived series or as an RT Dose.

    Args:
        image: An array lies on `reference`, or else on `source`, and must have its size.
        path: A folder whose name ends in .dicom; or, for a dose, a file that ends in .dcm.
        source: The DICOM image or dose that the values come from. They keep its units.
        reference: The DICOM image in whose frame of reference the image lies. That is `source`
            itself if it was not warped. By default it gets a new frame of reference.

    >>> from pydicom.examples import get_path
    >>> from itk_transforms import read_image
    >>> scan = get_path("ct")
    >>> write_dicom(read_image(scan) + 10, "brighter.dicom", source=scan, reference=scan)
    >>> read_image("brighter.dicom")[0, 0, 0] - read_image(scan)[0, 0, 0]
    10
    """
    from itk_transforms.files.dicom.derived import write_series  # pydicom is slow to import.
    from itk_transforms.files.dicom.dose import write_dose

    path, frames = Path(path), _frames(source)
    refuse_to_replace([path], [(Path(each), None) for each in (source, reference) if each])
    target = None if reference is None else _frames(reference)
    voxels = _placed(Image.of(image), source if reference is None else reference)
    if path.suffix.lower() == DICOM:
        write_series(voxels, path, frames, target)
    elif path.suffix.lower() == ".dcm" and frames[0].header.get("Modality") == "RTDOSE":
        write_dose(voxels, path, frames, target)
    else:
        raise ValueError(
            f"cannot write {path}: a series' name ends in .dicom, and a dose's in .dcm"
        )


def write_registration(
    transform: Transforms,
    fixed: str | os.PathLike[str],
    moving: str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    check: bool = True,
) -> None:
    """Write a DICOM Deformable Spatial Registration, in the study of the fixed image.

    Args:
        fixed, moving: The two DICOM images, as files or folders.
        check: Refuse images that the transform was not made for.

    >>> import SimpleITK as sitk
    >>> from pydicom.examples import get_path
    >>> from itk_transforms import read_transform
    >>> shift = sitk.TranslationTransform(3, [0, 0, 5])
    >>> write_registration(shift, get_path("ct"), get_path("ct"), "registration.dcm")
    >>> read_transform("registration.dcm")([-100, -150, -75]).round(3).tolist()
    [-100.0, -150.0, -70.0]
    """
    registered, images = (
        Registered.of(transform),
        {"fixed": Image.of(fixed), "moving": Image.of(moving)},
    )
    require_dicom(images["fixed"], images["moving"])
    refuse_to_replace([Path(path)], [(Path(fixed), None), (Path(moving), None)])
    if check:
        check_sides(registered, images)
    write_registration_object(registered.transform, images["fixed"], images["moving"], Path(path))


def write_registration_object(
    transform: Transform, fixed: Image, moving: Image, path: Path
) -> None:
    from itk_transforms.workflows import registration_object  # pydicom is slow to import.

    require_dicom(fixed, moving)
    registration_object.write_registration(
        transform, fixed.stored, path, fixed.dicom or [], moving.dicom or []
    )


def require_dicom(fixed: Image, moving: Image) -> None:
    if fixed.dicom is None or moving.dicom is None:
        raise ValueError("a DICOM registration object needs both images to be DICOM files")


def _placed(image: Image, scan: str | os.PathLike[str]) -> sitk.Image:
    """The voxels in the patient. DICOM states a position, so an array takes that of the scan."""
    if image.is_placed:
        return image.voxels
    image, place = image.raised(), Image.of(scan).canvas
    laid = laid_over(image, place) if image.grid.size == place.grid.size else None
    if laid is None:
        raise ValueError(
            f"the image has no position, and not the size of {scan}, which is "
            f"{place.grid.size[::-1]} as an array"
        )
    return laid.voxels


def _frames(path: str | os.PathLike[str]) -> list[Frame]:
    from itk_transforms.files.dicom.series import find_series

    return find_series(Path(path))
