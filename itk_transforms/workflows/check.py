"""The job of `gpwarp check`: any program's transform in, a report and its numbers out."""

import os
from collections.abc import Sequence
from typing import Any

from itk_transforms.files.registrations.read import Name
from itk_transforms.images.diagnosis import Diagnosis
from itk_transforms.images.evaluation import Evaluation, evaluate
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.registered import Registered
from itk_transforms.progress import Progress, sub_progress
from itk_transforms.workflows.audit import figures_of, findings_of
from itk_transforms.workflows.clicking import write_job_report
from itk_transforms.workflows.images import read_images, read_mask
from itk_transforms.workflows.job import CheckJob
from itk_transforms.workflows.maps import MAPS, map_names, write_maps
from itk_transforms.workflows.outputs import all_or_nothing, warn_of_leftovers
from itk_transforms.workflows.pairs import read_paired_landmarks
from itk_transforms.workflows.record import RECORD, RunRecord, options_of


def check(
    transforms: Name | Sequence[Name],
    output: str | os.PathLike[str],
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Do what `gpwarp check` does: judge a transform's file, or a chain, and write its report.

    `options` are the command's, as in `fixed="ct/"` or `points="pairs.csv"`. To judge what is in
    memory, and write nothing, use `evaluate`.

    >>> import SimpleITK as sitk
    >>> from itk_transforms.example import FOLDER
    >>> sitk.WriteTransform(sitk.TranslationTransform(3), "none.tfm")
    >>> points = {f"{side}_points": FOLDER / f"{side}.mrk.json" for side in ("fixed", "moving")}
    >>> errors = check("none.tfm", "checked", **points).landmarks
    >>> errors.after.mean == errors.before.mean
    True
    """
    return run(CheckJob.of(transforms=transforms, output=output, **options), progress)[0]


def run(job: CheckJob, progress: Progress | None) -> tuple[Evaluation, list[str], list[str]]:
    """Write all of the files or none. Return what was found, its summary, and the files' names."""
    names, progress = (
        ["report.html", "evaluation.json", *map_names(job.map)],
        sub_progress(progress),
    )
    record = RunRecord("check", options_of(job), job.sources_by_option)
    with all_or_nothing(job.output, names, job.sources, job.overwrite) as scratch:
        progress(0)
        registered = Registered.of(job.transforms)
        given = read_images(job, registered.dimension)
        images = {side: Image.of(each) for side, each in registered.images.items()} | given
        paired = read_paired_landmarks(
            job, job.landmark_files, images.get("fixed"), images.get("moving")
        )

        progress(1 / 3)
        points = (paired.fixed, paired.moving.points) if paired else (None, None)
        evaluation = evaluate(
            registered,
            *points,
            fixed=given.get("fixed"),
            moving=given.get("moving"),
            fixed_labels=job.fixed_labels,
            moving_labels=job.moving_labels,
            backward=job.backward or None,
            mask=read_mask(job, given.get("fixed")),
            same=job.same,
        )
        notes = paired.notes if paired else []

        progress(2 / 3)
        write_maps(job.map, evaluation, images.get("fixed"), scratch)
        (scratch / "evaluation.json").write_text(evaluation.to_json(), encoding="utf-8")
        write_job_report(job, evaluation, scratch, notes)
        warn_of_leftovers(job, scratch, map_names(MAPS))
        record.write(scratch, job.output, findings_of(evaluation), figures_of(evaluation))
    summary = [*evaluation.summary(), *notes, *_hints(evaluation.diagnosis, bool(paired))]
    return evaluation, summary, [*names, RECORD]


def _hints(diagnosis: Diagnosis | None, has_landmarks: bool) -> list[str]:
    """What to try, if the transform or the landmarks seem to have been misread."""
    if not diagnosis or not diagnosis.readings:
        return []
    if diagnosis.readings[0].exchanged:
        return ["Give a transform as [FILE,1] for its inverse, and a chain in the reverse order."]
    if has_landmarks:
        return ["If it is the landmarks that were misread, give `fixed_space` or `moving_space`."]
    return []
