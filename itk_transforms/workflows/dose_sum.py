"""`apply --sum`: several RT Doses, each through its own transform, added up on one reference."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.errors import CheckError
from itk_transforms.files.dicom import is_dicom
from itk_transforms.images.trust import find_folding
from itk_transforms.images.warp import warp
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.registered import Registered, Transforms
from itk_transforms.inputs.sides import check_sides
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.pairs import OTHER
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.progress import Progress, sub_progress
from itk_transforms.wording import format_number
from itk_transforms.workflows.job import check_side, transform_files
from itk_transforms.workflows.outputs import all_or_nothing


def sum_doses(
    doses: Sequence[tuple[Transforms | None, str | os.PathLike[str]]],
    output: str | os.PathLike[str],
    reference: str | os.PathLike[str],
    *,
    to: Literal["fixed", "moving"] = "fixed",
    reference_series: str | int | None = None,
    interpolator: str = "auto",
    keep_spacing: bool = False,
    check: bool = True,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[str]:
    """Do what `gpwarp apply --sum` does: carry RT Doses across, and write their sum as one.

    It returns a sentence for each dose, which says where its grid does not reach.

    Args:
        doses: Each dose's transform and its file. The transform is None for a dose that already
            lies in the reference's frame.
        output: A file whose name ends in .dcm.
        reference: The DICOM image, or dose, whose grid, study and frame of reference the sum gets.
        to: The side of the transforms that the reference is on.
        reference_series, interpolator, overwrite: As for `apply`.
        keep_spacing: Give the sum voxels of the size of the first dose's.
        check: Refuse doses of different patients, and a dose that its transform was not made for.

    >>> import warnings
    >>> from pydicom.examples import get_path
    >>> dose = get_path("rt_dose")
    >>> with warnings.catch_warnings(action="ignore"):  # It warns that the dose counts twice.
    ...     sum_doses([(None, dose), (None, dose)], "twice.dcm", reference=dose)
    ['Dose 1 reaches all of the reference.', 'Dose 2 reaches all of the reference.']
    """
    from itk_transforms.files.dicom.dose_sum import check_addable, write_sum  # pydicom is slow.

    output = Path(output)
    check_side(to)
    if output.suffix.lower() != ".dcm":
        raise ValueError(f"cannot write {output}: the sum is an RT Dose, whose name ends in .dcm")
    if not doses or not all(isinstance(each, tuple | list) and len(each) == 2 for each in doses):
        raise ValueError(
            "expected a list of doses, each a pair of a transform, or None, and a file"
        )
    inputs = [(Path(reference), reference_series), *((file, None) for file in _files(doses))]
    with all_or_nothing(output.parent, [output.name], inputs, overwrite, recorded=False) as scratch:
        if not (target := Image.of(reference, reference_series)).dicom:
            raise ValueError("give `reference` in DICOM: the sum must name its frame of reference")
        images = [_dose(Path(path)) for _, path in doses]
        sources = [image.dicom or [] for image in images]
        check_addable([frames[0].header for frames in sources], check)
        to_doses = [
            _reference_to_dose(transform, image, target, to, check)
            for (transform, _), image in zip(doses, images, strict=True)
        ]
        unit = "Gy" if sources[0][0].header.get("DoseUnits") == "GY" else "in its own unit"
        grid, total, sentences = target.stored, np.float32(0), []
        for n, (image, to_dose) in enumerate(zip(images, to_doses, strict=True)):
            warped = warp(
                sitk.Cast(image.voxels, sitk.sitkFloat32),
                to_dose,
                grid,
                interpolator="linear" if interpolator == "auto" else interpolator,
                fill=np.nan,
                keep_spacing=keep_spacing and n == 0,
                progress=sub_progress(progress, n / len(images), (n + 1) / len(images)),
            )
            grid, values = Grid.of(warped), sitk.GetArrayViewFromImage(warped)
            if not (reached := ~np.isnan(values)).any():
                raise ValueError(f"{image.path} lies wholly outside the reference: is `to` right?")
            sentences.append(f"Dose {n + 1} {_coverage_sentence(values, reached, grid, unit)}")
            total = total + np.nan_to_num(values)
        is_warped = any(transform is not None for transform, _ in doses)
        write_sum(
            grid.image(np.asarray(total)), scratch / output.name, sources, target.dicom, is_warped
        )
    return sentences


def doses_with_transforms(names: Sequence[str]) -> list[tuple[tuple[str, ...] | None, str]]:
    """A command's arguments as `sum_doses` takes them. A dose goes through the last transform
    before it, or the last run of transforms, as a chain.
    """
    doses, chain, is_used = [], list[str](), True
    for name in names:
        if _is_dose(Path(name)):
            doses.append((tuple(chain) or None, name))
            is_used = True
        elif is_used:  # A transform that follows a dose begins a new chain.
            chain, is_used = [name], False
        else:
            chain.append(name)
    if not is_used:
        raise ValueError(f"{names[-1]} is not an RT Dose, and no dose follows it")
    return doses


def _is_dose(path: Path) -> bool:
    from itk_transforms.files.dicom.frames import read_header  # pydicom is slow to import.

    return path.is_file() and is_dicom(path) and read_header(path).get("Modality") == "RTDOSE"


def _dose(path: Path) -> Image:
    if path.exists() and not _is_dose(path):
        raise ValueError(f"{path} is not an RT Dose")
    return Image.of(path)


def _files(doses: Sequence[tuple[Transforms | None, str | os.PathLike[str]]]) -> Iterator[Path]:
    for transform, dose in doses:
        yield from transform_files(transform)
        yield Path(dose)


def _reference_to_dose(
    given: Transforms | None, dose: Image, reference: Image, to: str, check: bool
) -> Transform:
    """The transform from the reference's points to the dose's. It warns of folds and findings."""
    if given is None:
        if check and dose.frame != reference.frame:
            cause = "is not in the reference's frame of reference: give its transform before it."
            raise CheckError(f"{dose.path} {cause}")
        return Affine(np.eye(4))
    registered = Registered.of(given)
    if (registered.dimension, registered.moving_dimension) != (3, 3):
        raise ValueError(f"{dose.path} is 3D, but its transform is 2D")
    images = {OTHER[to]: dose, to: reference}
    if check:
        check_sides(registered, images, "to", source=OTHER[to])
    doubts = [finding.text for finding in registered.findings if finding.serious]
    if (folding := find_folding(registered.transform, images["fixed"].stored)).fraction:
        doubts.append(folding.message)
    for doubt in doubts:
        warnings.warn(f"{dose.path}: {doubt}", stacklevel=3)
    return registered.transform if to == "fixed" else registered.transform.inverted()


def _coverage_sentence(values: Floats, reached: Bools, grid: Grid, unit: str) -> str:
    """Where a dose ends. One that is still high there is missing from the sum beyond."""
    if reached.all():
        return "reaches all of the reference."
    edge = reached & ~ndimage.binary_erosion(reached, border_value=1)
    (box,) = ndimage.find_objects(reached.view(np.uint8))
    start, stop = np.transpose([(each.start, each.stop) for each in box[::-1]])
    corners = grid.block(start, stop - start).corners
    spans = zip("xyz", corners.min(axis=0), corners.max(axis=0), strict=True)
    within = ", ".join(f"{axis} {low:z.0f} to {high:z.0f}" for axis, low, high in spans)
    rows = np.flatnonzero(edge)
    highest = rows[np.abs(values.flat[rows]).argmax()]
    place = ", ".join(f"{x:z.0f}" for x in grid.points(np.array([highest]))[0])
    missed = format_number(100 * (1 - reached.mean()))
    return (
        f"does not reach {missed}% of the reference, and counts as 0 "
        f"there. It lies within {within} mm (LPS). Where it ends it is up to "
        f"{format_number(float(values.flat[highest]))} {unit}, at ({place})."
    )
