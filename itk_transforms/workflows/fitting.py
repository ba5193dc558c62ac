"""From a job's images and landmarks to its mapping."""

from functools import partial
from typing import Any

import numpy as np
import SimpleITK as sitk

from itk_transforms.cli.diagnosis import OVERRIDE, refusal, refusal_of_initial
from itk_transforms.cli.saved import Saved
from itk_transforms.cli.scan import Scan
from itk_transforms.images.diagnosis import DiagnosedError, find_misreading, find_outside
from itk_transforms.images.registration import register
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.transforms.base import Transform
from itk_transforms.workflows.job import Job, Progress
from itk_transforms.workflows.pairs import Sides


def find_mapping(
    job: Job,
    sides: Sides | None,
    fixed: Scan,
    moving: Scan,
    mask: sitk.Image | None,
    progress: Progress,
) -> Mapping:
    """The scans hold what is matched of each image."""
    if fixed.grid.dimension < moving.grid.dimension and (job.refine or not sides):
        raise ValueError("a section is placed in a volume by landmarks alone: give four or more")
    initial, refine = _initial(job, fixed, moving), job.refine
    if sides and sides.automatic:  # They smoothed each other, so they only show where to start.
        matches = sides.fixed.points[sides.automatic], sides.moving.points[sides.automatic]
        initial = initial or fit(*matches, automatic=np.ones(len(sides.automatic), bool))
        sides, refine = sides.clicks(), True
    run = partial(register, fixed.image, moving.image, mask=mask, initial=initial)
    run = partial(run, check=job.check, progress=partial(progress, "Matching"))
    if sides is None:
        return run(model=job.model, kernel=job.kernel, outliers=job.outliers)

    points = sides.fixed.points, sides.moving.points
    pairs = Pairs.of(*points, labels=sides.fixed.labels)
    if job.check and (stray := find_outside(pairs, fixed.grid, moving.grid)):
        raise refusal(stray)  # `register` lets points outside pass, if no reading brings them in.
    options = fit_options(job, sides, moving.canvas.scale)
    try:
        return run(
            *points, refine=refine, reach=job.reach and job.reach * fixed.canvas.scale, **options
        )
    except DiagnosedError as error:
        raise refusal(error.diagnosis) from None


def _initial(job: Job, fixed: Scan, moving: Scan) -> Transform | None:
    if not job.initial:
        return None
    saved = Saved.load(job.initial)
    initial = saved.between(fixed, moving)
    if initial.dimension > fixed.grid.dimension:
        raise ValueError("the initial transform is 3D, but the fixed image is 2D")
    if initial.dimension < fixed.grid.dimension:
        initial = initial.in_3d
    if job.check and (misread := find_misreading(initial, fixed.image, moving.image)):
        raise refusal_of_initial(misread)
    if job.check and (doubts := saved.doubts(fixed.canvas, moving.canvas)):
        raise ValueError(f"--initial: {doubts[0]} {OVERRIDE}")
    return initial


def fit_options(job: Job, sides: Sides, scale: float) -> dict[str, Any]:
    """The arguments of `fit`. `scale` is the physical length of the moving image's unit."""
    return {
        "model": job.model,
        "kernel": job.kernel,
        "outliers": job.outliers,
        "noise": job.noise and job.noise * scale,
        "trusted": sides.trusted_with(job.trust),
        "automatic": sides.automatic,
        "labels": sides.fixed.labels,
    }
