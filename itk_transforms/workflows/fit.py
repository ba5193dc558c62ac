"""The job of `gpwarp fit`: a mapping from landmarks alone."""

from dataclasses import replace

import numpy as np

from itk_transforms.files.landmarks.spaces import imageless
from itk_transforms.images.evaluation import evaluate
from itk_transforms.inputs.registered import read_transform
from itk_transforms.points.fit import fit
from itk_transforms.points.grid import Canvas, Grid
from itk_transforms.points.pairs import SIDES
from itk_transforms.report import write_report
from itk_transforms.workflows.audit import figures_of, findings_of
from itk_transforms.workflows.export import write_transform
from itk_transforms.workflows.fitting import fit_options
from itk_transforms.workflows.job import Job
from itk_transforms.workflows.outputs import all_or_nothing, warn_of_leftovers
from itk_transforms.workflows.pairs import read_paired_landmarks
from itk_transforms.workflows.record import RECORD, RunRecord, options_of
from itk_transforms.workflows.verdicts import write_verdicts


def fit_landmarks(job: Job) -> tuple[list[str], list[str]]:
    """Write all of the files or none. Return the summary, and their names."""
    is_linear = job.model != "deformable" and not job.initial  # A spline would need an extent.
    names = ["mapping.json", "landmarks.csv"]
    if is_linear:
        names.append("transform.h5")
    if job.report:
        names.append("report.html")
    record = RunRecord("fit", options_of(job), job.sources_by_option)
    with all_or_nothing(job.output, names, job.sources, job.overwrite) as scratch:
        if not (paired := read_paired_landmarks(job, job.landmark_files, None, None)):
            raise ValueError("give the landmarks: `fixed_points` and `moving_points`, or `points`")
        initial = read_transform(job.initial) if job.initial else None
        points = paired.fixed.points, paired.moving.points
        mapping = fit(*points, initial=initial, reach=job.reach, **fit_options(job, paired, 1))
        spaces = dict(zip(SIDES, map(imageless, paired.spaces), strict=True))
        not_lps = {side: space for side, space in spaces.items() if space != "lps"}
        mapping = replace(mapping, spaces=not_lps)
        fixed = _unit_canvas(points[0].shape[1], spaces["fixed"])
        moving = _unit_canvas(points[1].shape[1], spaces["moving"])
        canvases = {"fixed": fixed, "moving": moving}
        in_pixels = {side: canvas for side, canvas in canvases.items() if canvas.unit == "px"}
        evaluation = replace(evaluate(mapping), images=in_pixels)
        notes = paired.notes_on(mapping)

        mapping.save(scratch / "mapping.json")
        write_verdicts(mapping, paired, fixed, moving, scratch / "landmarks.csv")
        if is_linear:
            write_transform(mapping, evaluation.domain, scratch / "transform.h5")
        if job.report:
            write_report(evaluation, scratch / "report.html", title=job.title, notes=notes)
        warn_of_leftovers(job, scratch, ["transform.h5", "inverse.h5", "report.html"])
        record.write(scratch, job.output, findings_of(evaluation), figures_of(evaluation))
    return [*evaluation.summary(), *notes], [*names, RECORD]


def _unit_canvas(dimension: int, space: str) -> Canvas:
    """With no image, pixels are 1 wide and start at 0."""
    grid = Grid((1,) * dimension, np.zeros(dimension), np.ones(dimension), np.eye(dimension))
    return Canvas(grid, {"lps": "mm", "microns": "um"}.get(space, "px"))
