"""The job of `gpwarp register`: two images and any landmarks in, a folder of results out."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from itk_transforms.cli.images import read_images
from itk_transforms.cli.masks import read_mask
from itk_transforms.cli.scan import DICOM, Scan, check_writable, output_suffix, write_warped
from itk_transforms.images.evaluation import Evaluation, evaluate
from itk_transforms.images.resample import resample
from itk_transforms.inputs.proportions import regridded, relocated
from itk_transforms.points.mapping import Mapping
from itk_transforms.report import write_report
from itk_transforms.voxels.labels import choose_interpolator
from itk_transforms.workflows.export import write_field, write_transform
from itk_transforms.workflows.fitting import find_mapping
from itk_transforms.workflows.job import Job, Progress
from itk_transforms.workflows.maps import MAPS, map_names, write_maps
from itk_transforms.workflows.outputs import all_or_nothing, warn_of_leftovers
from itk_transforms.workflows.pairs import read_sides
from itk_transforms.workflows.verdicts import write_table

_FIELDS = {"nifti": "field.nii.gz", "nrrd": "field.nrrd"}
_MATCHED_ANEW = "Matched the images again. To keep a row that you edited, set its automatic to 0."
_OPTIONAL = (
    *("warped.*", "field.*", "inverse.h5", "registration.dcm", "report.html", "evaluation.json"),
    *map_names(MAPS),
)


@dataclass(frozen=True)
class Result:
    mapping: Mapping
    evaluation: Evaluation
    summary: list[str]
    warnings: list[str]
    files: list[Path]


def register(job: Job, progress: Progress | None = None) -> Result:
    """Do the job, and write all of its files or none. Warnings are returned, not shown."""
    progress = progress or (lambda stage, fraction: None)
    with ExitStack() as stack:
        caught = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("always", UserWarning)
        progress("Reading", 0)
        fixed, moving = read_images(job)
        assert fixed and moving
        names = list(_names(job, fixed, moving))
        scratch = stack.enter_context(all_or_nothing(job.output, names, job.sources, job.overwrite))
        mask = read_mask(job, fixed)
        first, second = (replace(scan, image=scan.seen()) for scan in (fixed, moving))
        private = len(caught)  # The report omits those about files, which may name a patient.

        progress("Fitting", 0)
        sides = read_sides(job, job.landmarks, fixed, moving)
        held_out = read_sides(replace(job, unordered=False), job.check_points, fixed, moving)
        mapping = find_mapping(job, sides, first, second, mask, progress)
        warped = resample(
            moving.image,
            mapping,
            fixed.image,
            interpolator=job.interpolator,
            fill=job.fill,
            keep_spacing=job.keep_spacing,
            progress=lambda fraction: progress("Warping", fraction),
        )

        progress("Writing", 0)
        _write_mapping(job, mapping, fixed, moving, scratch)
        write_table(mapping, sides, fixed.canvas, moving.canvas, scratch / "landmarks.csv")
        notes = sides.notes_on(mapping) if sides else []
        notes += [_MATCHED_ANEW] * bool(sides and sides.automatic)
        cautions = _messages(caught[private:])
        if job.registration_object:
            _write_registration(mapping, fixed, moving, scratch / "registration.dcm")
        progress("Writing", 0.5)
        with ThreadPoolExecutor(1) as aside:  # Only now: HDF5, in .h5 and .mnc, takes one thread.
            stored = relocated(warped, fixed.grid, fixed.stored)
            writing = aside.submit(write_warped, stored, scratch / names[0], moving, fixed)
            points = (held_out.fixed, held_out.moving.points) if held_out else (None, None)
            found = evaluate(mapping, *points, fixed=first.image, moving=second.image, mask=mask)
            canvases = {"fixed": fixed.canvas, "moving": moving.canvas}
            shown = moving.seen(warped) if found.moving is second.image else None
            found = replace(found, images=canvases, warped=shown)
            summary = found.summary()
            if held_out:
                (scratch / "evaluation.json").write_text(found.to_json(), encoding="utf-8")
            if job.report:
                write_report(
                    found, scratch / "report.html", title=job.title, notes=cautions + notes
                )
            writing.result()
        write_maps(job.map, found, fixed, scratch)
        warn_of_leftovers(job, scratch, _OPTIONAL)
    summary += notes
    summary += [f"Warped with {choose_interpolator(moving.image, job.interpolator)} interpolation."]
    return Result(mapping, found, summary, _messages(caught), [job.output / name for name in names])


def _names(job: Job, fixed: Scan, moving: Scan) -> Iterator[str]:
    """The files to write, the warped image first."""
    suffix = output_suffix(moving.path, job.format)
    is_section = fixed.grid.dimension < moving.grid.dimension
    if is_section and suffix == DICOM:
        if job.format:
            raise ValueError("a section has no place in a patient, so it cannot be DICOM")
        suffix = ".nii.gz"
    check_writable(suffix, moving)
    yield from ("warped" + suffix, "transform.h5")
    yield from ["inverse.h5"] * (not is_section)
    yield from ("mapping.json", "landmarks.csv")
    yield from dict.fromkeys(_FIELDS[kind] for kind in job.field)
    yield from map_names(job.map)
    if job.registration_object:
        if fixed.frames is None or moving.frames is None:
            raise ValueError("a DICOM registration object needs both images to be DICOM")
        yield "registration.dcm"
    if job.check_points:
        yield "evaluation.json"
    if job.report:
        yield "report.html"


def _messages(caught: list[warnings.WarningMessage]) -> list[str]:
    return list(dict.fromkeys(str(warning.message) for warning in caught))


def _write_mapping(job: Job, mapping: Mapping, fixed: Scan, moving: Scan, folder: Path) -> None:
    """As a mapping between the images as ITK and `read_image` place them."""
    scans = {"fixed": fixed, "moving": moving}
    mapping = replace(
        regridded(mapping, (fixed.grid, moving.grid), (fixed.stored, moving.stored)),
        images={side: replace(scan.canvas, grid=scan.stored) for side, scan in scans.items()},
    )
    mapping.save(folder / "mapping.json")
    write_transform(mapping, fixed.stored, folder / "transform.h5")
    if mapping.dimension == mapping.moving_dimension:
        write_transform(mapping, moving.stored, folder / "inverse.h5", inverse=True)
    for kind in set(job.field):
        write_field(mapping, fixed.stored, folder / _FIELDS[kind])


def _write_registration(mapping: Mapping, fixed: Scan, moving: Scan, path: Path) -> None:
    from itk_transforms.files.dicom.registration import write_registration

    write_registration(mapping, fixed.image, path, fixed.frames or [], moving.frames or [])
