"""From a job's images and landmarks to its mapping, by way of the checks."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import SimpleITK as sitk

from itk_transforms.cli.apply.registration import Registration
from itk_transforms.cli.diagnosis import refuse, refuse_initial
from itk_transforms.cli.images import between_scans
from itk_transforms.cli.job import Job, Progress
from itk_transforms.cli.pairs import Sides
from itk_transforms.cli.scan import Scan
from itk_transforms.images.diagnosis import find_misreading, find_outside
from itk_transforms.images.registration import register
from itk_transforms.points.fit import fit
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.points.mapping import Mapping


def find_mapping(
    job: Job,
    sides: Sides | None,
    fixed: Scan,
    moving: Scan,
    mask: sitk.Image | None,
    progress: Progress,
) -> Mapping:
    """The scans hold what is matched of each image."""
    images, initial = (fixed.image, moving.image), None
    if fixed.grid.dimension < moving.grid.dimension and (job.refine or not sides):
        raise ValueError("a section is placed in a volume by landmarks alone: give four or more")
    if job.initial:
        initial = between_scans(Registration.load(job.initial), fixed, moving)
        if initial.dimension > fixed.grid.dimension:
            raise ValueError("the initial transform is 3D, but the fixed image is 2D")
        if initial.dimension < fixed.grid.dimension:
            initial = initial.in_3d
        if job.check:
            refuse_initial(find_misreading(initial, *images))
    run = partial(register, *images, mask=mask, check=False, progress=partial(progress, "Matching"))
    if sides and sides.automatic:  # They smoothed each other, so they only show where to start.
        rows, job = sides.automatic, replace(job, refine=True)
        matches = sides.fixed.points[rows], sides.moving.points[rows]
        initial = initial or fit(*matches, automatic=np.ones(len(rows), bool))
        sides = sides.clicks()
    if sides is None:
        return run(initial=initial, model=job.model, kernel=job.kernel, outliers=job.outliers)

    points, options = (
        (sides.fixed.points, sides.moving.points),
        fit_options(job, sides, moving.canvas.scale),
    )
    alone = None
    if job.check:
        first, second = (Landmarks(side, sides.fixed.labels) for side in points)
        refuse(find_outside(first, second, fixed.grid, moving.grid))
        alone = fit(*points, **options)
        refuse(find_misreading(alone, *images, initial))
    if alone and not (job.refine or initial):
        return replace(alone, images={"fixed": fixed.canvas, "moving": moving.canvas})
    reach = job.reach and job.reach * fixed.canvas.scale
    return run(*points, refine=job.refine, initial=initial, reach=reach, **options)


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
