"""The job of `gpwarp register` for two meshes or point clouds."""

import warnings
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path

from itk_transforms.images.evaluation.summary import summary
from itk_transforms.images.evaluation.surface import evaluate_on
from itk_transforms.images.steps import run_to_end
from itk_transforms.inputs.registered import Registered
from itk_transforms.inputs.surfaces import check_landmarks, read_surfaces, refuse_image_options
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import SIDES, Pairs
from itk_transforms.points.threads import serial_blas
from itk_transforms.progress import Progress, sub_progress
from itk_transforms.report.page import write_surface_report
from itk_transforms.surfaces.gaps import Gaps
from itk_transforms.surfaces.registration import surface_steps
from itk_transforms.surfaces.surface import Surface
from itk_transforms.wording import format_number
from itk_transforms.workflows.audit import figures_of, findings_of
from itk_transforms.workflows.carry.context import CarryContext
from itk_transforms.workflows.carry.dispatch import carry_file, kind_of
from itk_transforms.workflows.export import write_transform
from itk_transforms.workflows.job import Job
from itk_transforms.workflows.outputs import all_or_nothing, warn_of_leftovers
from itk_transforms.workflows.pairs import PairedLandmarks, read_paired_landmarks
from itk_transforms.workflows.record import RECORD, RunRecord, options_of
from itk_transforms.workflows.result import OPTIONAL, Result, distinct_messages, recording_warnings
from itk_transforms.workflows.verdicts import write_verdicts

_OPTIONS = (  # The fields of a job that apply to surfaces.
    *("output", *SIDES, "fixed_points", "moving_points", "points", "check_points", "unordered"),
    *("space", "fixed_space", "moving_space", "model", "kernel", "outliers", "noise", "trust"),
    *("refine", "check", "title", "report", "overwrite"),
)
_READ, _FITTED = 0.1, 0.7  # The progress at the end of each step.


def run(job: Job, progress: Progress | None = None) -> Result:
    """Do the job, and write all of its files or none. Warnings are returned, not shown."""
    others = (each for each in fields(job) if each.name not in _OPTIONS)
    refuse_image_options(each.name for each in others if getattr(job, each.name) != each.default)
    assert job.moving
    progress, record = (
        sub_progress(progress),
        RunRecord("register", options_of(job), job.sources_by_option),
    )
    kind = kind_of(job.moving)
    assert kind
    ending = job.moving.suffix.lower()
    names = ["warped" + (ending if ending in kind.endings else kind.endings[0])]
    names += ["transform.h5", "inverse.h5", "mapping.json", "landmarks.csv"]
    if job.check_points:
        names.append("evaluation.json")
    if job.report:
        names.append("report.html")
    with ExitStack() as stack:
        caught = stack.enter_context(recording_warnings())
        progress(0)
        scratch = stack.enter_context(all_or_nothing(job.output, names, job.sources, job.overwrite))
        sources: dict[str, Path] = {side: getattr(job, side) for side in SIDES}
        wanted = {side: getattr(job, f"{side}_space") or job.space for side in SIDES}
        # If there are landmarks too, a space applies only to the files that state none.
        has_landmarks = bool(job.landmark_files or job.check_points)
        surfaces, spaces, notes = read_surfaces(sources, wanted, overrule=not has_landmarks)
        given = read_paired_landmarks(job, job.landmark_files, None, None, overrule=False)
        paired = given.clicks() if given else None
        held_out = read_paired_landmarks(
            replace(job, unordered=False), job.check_points, None, None, overrule=False
        )
        mapping = _find_mapping(job, surfaces, paired, sub_progress(progress, _READ, _FITTED))
        mapping = replace(mapping, findings=(*mapping.findings, *notes))

        context = CarryContext(Registered.of(mapping), "fixed", {}, spaces["moving"], check=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Read landmarks as")  # Reading it has said so.
            carry_file(job.moving, kind, scratch / names[0], context)
        fixed, moving = (mapping.images[side] for side in SIDES)
        write_transform(mapping, fixed.grid, scratch / "transform.h5")
        write_transform(mapping, moving.grid, scratch / "inverse.h5", inverse=True)
        mapping.save(scratch / "mapping.json")
        write_verdicts(mapping, paired, fixed, moving, scratch / "landmarks.csv", says_lps=True)

        points = (held_out.fixed, held_out.moving.points) if held_out else ()
        evaluation = evaluate_on(surfaces["fixed"], mapping, *points)
        gaps = Gaps.of(mapping, *(surfaces[side].samples for side in SIDES))
        remarks = paired.notes_on(mapping) if paired else []
        if held_out:
            (scratch / "evaluation.json").write_text(evaluation.to_json(), encoding="utf-8")
        if job.report:
            write_surface_report(
                evaluation, surfaces, gaps, scratch / "report.html", job.title, remarks
            )
        warn_of_leftovers(job, scratch, OPTIONAL)
        figures = figures_of(evaluation) | {"surface_distance_mean": gaps.mean}
        record.write(scratch, job.output, findings_of(evaluation), figures)
    distance = f"Where the surfaces meet, they are {format_number(gaps.mean)} mm apart on average."
    lines = [*summary(evaluation, matched="surface"), distance, *remarks]
    files = [job.output / name for name in (*names, RECORD)]
    return Result(mapping, evaluation, lines, distinct_messages(caught), files)


@serial_blas
def _find_mapping(
    job: Job, surfaces: dict[str, Surface], paired: PairedLandmarks | None, progress: Progress
) -> Mapping:
    clicks = None
    if paired:
        points, trusted = (
            (paired.fixed.points, paired.moving.points),
            paired.trusted_with(job.trust),
        )
        clicks = Pairs.of(*points, labels=paired.fixed.labels, trusted=trusted, noise=job.noise)
        check_landmarks(clicks, surfaces, job.check)
    options = Options(job.model, job.kernel, job.outliers, noise_given=job.noise is not None)
    return run_to_end(surface_steps(surfaces, clicks, options), progress)
