"""The job of `gpwarp register`: two images and any landmarks in, a folder of results out."""

import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from itk_transforms.files.large.formats import is_zarr
from itk_transforms.images.evaluation import evaluate
from itk_transforms.images.resample import resample
from itk_transforms.inputs.image import Image, is_tiled
from itk_transforms.inputs.surfaces import are_surfaces
from itk_transforms.points.mapping import Mapping
from itk_transforms.progress import Progress, sub_progress
from itk_transforms.report.closeups import closeups
from itk_transforms.voxels.labels import choose_interpolator
from itk_transforms.workflows import register_surfaces
from itk_transforms.workflows.audit import figures_of, findings_of
from itk_transforms.workflows.clicking import offering_clicks, write_job_report
from itk_transforms.workflows.dicom import require_dicom, write_registration_object
from itk_transforms.workflows.export import pieces_of, write_field, write_pieces
from itk_transforms.workflows.fitting import find_mapping
from itk_transforms.workflows.images import (
    DICOM,
    check_writable,
    output_suffix,
    read_images,
    read_mask,
    write_warped,
)
from itk_transforms.workflows.job import Job
from itk_transforms.workflows.maps import map_names, write_maps
from itk_transforms.workflows.outputs import all_or_nothing, warn_of_leftovers
from itk_transforms.workflows.pairs import read_paired_landmarks
from itk_transforms.workflows.record import RECORD, RunRecord, options_of
from itk_transforms.workflows.result import OPTIONAL, Result, distinct_messages, recording_warnings
from itk_transforms.workflows.slides import (
    refuse_cluster,
    slide_suffix,
    tile_work,
    warp_slide,
)
from itk_transforms.workflows.verdicts import write_verdicts

_FIELDS = {"nifti": "field.nii.gz", "nrrd": "field.nrrd"}
_MATCHED_ANEW = "Matched the images again. To keep a row that you edited, set its automatic to 0."
_READ, _FITTED, _WARPED, _EXPORTED = 0.05, 0.7, 0.75, 0.85  # The progress at the end of each step.


def register_files(
    fixed: str | os.PathLike[str],
    moving: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Mapping:
    """Do what `gpwarp register` does: write all of its results into a folder, or none.

    `options` are the command's, as in `fixed_points="a.fcsv"`, `field=["nrrd"]` or `check=False`.

    >>> from itk_transforms.example import FOLDER
    >>> images = FOLDER / "fixed.nii.gz", FOLDER / "moving.nii.gz"
    >>> points = {f"{side}_points": FOLDER / f"{side}.mrk.json" for side in ("fixed", "moving")}
    >>> register_files(*images, "result", **points, model="rigid", report=False).options.model
    'rigid'
    """
    job = Job.of(fixed=fixed, moving=moving, output=output, **options)
    result = run(job, progress, workers, scheduler)
    for message in result.warnings:
        warnings.warn(message, stacklevel=2)
    return result.mapping


def run(
    job: Job,
    progress: Progress | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Do the job, and write all of its files or none. Warnings are returned, not shown."""
    if are_surfaces(job.fixed, job.moving):
        refuse_cluster(workers, scheduler)
        return register_surfaces.run(job, progress)
    progress, record = (
        sub_progress(progress),
        RunRecord("register", options_of(job), job.sources_by_option),
    )
    with ExitStack() as stack:
        caught = stack.enter_context(recording_warnings())
        progress(0)
        images = read_images(job)
        fixed, moving = images["fixed"], images["moving"]
        warped_name = _warped_name(job, fixed, moving)
        names = [warped_name] if warped_name else []
        names += _other_names(job, fixed, moving)
        scratch = stack.enter_context(all_or_nothing(job.output, names, job.sources, job.overwrite))
        work, client = stack.enter_context(tile_work(job, images, workers, scheduler))
        mask = read_mask(job, fixed)
        # The warnings so far are about files, and may name a patient. The report omits them.
        about_files = len(caught)

        paired = read_paired_landmarks(job, job.landmark_files, fixed, moving)
        held_out = read_paired_landmarks(
            replace(job, unordered=False), job.check_points, fixed, moving
        )
        with offering_clicks(job, images):
            fitting = sub_progress(progress, _READ, _FITTED)
            mapping = find_mapping(job, paired, fixed, moving, mask, fitting, work)
        warped, interpolator, warping = None, None, sub_progress(progress, _FITTED, _WARPED)
        if warped_name and (is_tiled(images) or is_zarr(scratch / warped_name)):
            interpolator = warp_slide(job, mapping, images, scratch / warped_name, client, warping)
        elif warped_name:
            interpolator = choose_interpolator(moving.voxels, job.interpolator)
            warped = resample(
                moving,
                mapping,
                fixed,
                interpolator=job.interpolator,
                fill=job.fill,
                keep_spacing=job.keep_spacing,
                check=False,
                progress=warping,
            )

        transforms = {"transform.h5": pieces_of(mapping, fixed.grid)}
        if mapping.dimension == mapping.moving_dimension:
            transforms["inverse.h5"] = pieces_of(mapping, moving.grid, inverse=True)
        for kind in set(job.field):
            write_field(mapping, fixed.overview_grid, scratch / _FIELDS[kind])
        write_verdicts(mapping, paired, fixed, moving, scratch / "landmarks.csv")
        notes = paired.notes_on(mapping) if paired else []
        if paired and paired.automatic:
            notes.append(_MATCHED_ANEW)
        cautions = distinct_messages(caught[about_files:])
        if job.registration_object:
            write_registration_object(mapping, fixed, moving, scratch / "registration.dcm")
        progress(_EXPORTED)

        def write_large_files() -> None:
            if warped is not None:
                write_warped(warped, scratch / names[0], moving, fixed)
            mapping.save(scratch / "mapping.json")
            for name, pieces in transforms.items():
                write_pieces(pieces, scratch / name)

        with ThreadPoolExecutor(1) as aside:  # Compressing takes one core, and judging the other.
            writing = aside.submit(write_large_files)
            points = (held_out.fixed, held_out.moving.points) if held_out else (None, None)
            evaluation = evaluate(
                mapping,
                *points,
                fixed=fixed,
                moving=moving,
                fixed_labels=job.fixed_labels,
                moving_labels=job.moving_labels,
                mask=mask,
                same=job.same if job.fixed_labels else None,
            )
            summary = evaluation.summary()
            if "evaluation.json" in names:
                (scratch / "evaluation.json").write_text(evaluation.to_json(), encoding="utf-8")
            if job.report:
                write_job_report(
                    job, evaluation, scratch, cautions + notes, closeups(evaluation, images)
                )
            writing.result()
        write_maps(job.map, evaluation, fixed, scratch)
        warn_of_leftovers(job, scratch, OPTIONAL)
        figures = figures_of(evaluation) | {"interpolator": interpolator}
        record.write(scratch, job.output, findings_of(evaluation), figures)
    summary += notes
    if interpolator:
        summary.append(f"Warped with {interpolator} interpolation.")
    files = [job.output / name for name in (*names, RECORD)]
    return Result(mapping, evaluation, summary, distinct_messages(caught), files)


def _warped_name(job: Job, fixed: Image, moving: Image) -> str | None:
    if not job.warped:
        return None
    assert moving.path
    suffix = slide_suffix(job, fixed, moving) or output_suffix(moving.path, job.format)
    if fixed.grid.dimension < moving.grid.dimension and suffix == DICOM:
        if job.format:
            raise ValueError("a section has no place in a patient, so it cannot be DICOM")
        suffix = ".nii.gz"
    check_writable(suffix, moving)
    return "warped" + suffix


def _other_names(job: Job, fixed: Image, moving: Image) -> Iterator[str]:
    """The files to write, apart from the warped image and the record."""
    yield "transform.h5"
    if fixed.grid.dimension == moving.grid.dimension:
        yield "inverse.h5"
    yield from ("mapping.json", "landmarks.csv")
    yield from dict.fromkeys(_FIELDS[kind] for kind in job.field)
    yield from map_names(job.map)
    if job.registration_object:
        require_dicom(fixed, moving)
        yield "registration.dcm"
    if job.check_points or job.fixed_labels:
        yield "evaluation.json"
    if job.report:
        yield "report.html"
