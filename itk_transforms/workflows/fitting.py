"""From a job's images and landmarks to its mapping."""

from typing import Any

import numpy as np

from itk_transforms.errors import CheckError
from itk_transforms.files.images import ImageLike
from itk_transforms.images.diagnosis import DiagnosedError, Reading
from itk_transforms.images.registration import register_steps
from itk_transforms.images.steps import run_to_end
from itk_transforms.images.work import Work
from itk_transforms.inputs.image import Image
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping
from itk_transforms.progress import Progress
from itk_transforms.workflows.job import Job
from itk_transforms.workflows.pairs import PairedLandmarks


def find_mapping(
    job: Job,
    paired: PairedLandmarks | None,
    fixed: Image,
    moving: Image,
    mask: ImageLike | None,
    progress: Progress,
    work: Work,
) -> Mapping:
    """`register`, with the job's options in the library's terms."""
    has_input_to_place = bool(job.initial or job.moving_mask or job.fixed_labels)
    options: dict[str, Any] = {
        "model": job.model,
        "kernel": job.kernel,
        "outliers": job.outliers,
        "initial": job.initial or None,
        "same": job.same if has_input_to_place else None,
        "moving_mask": job.moving_mask,
        "guide": job.guide or None,
        "fixed_labels": job.fixed_labels,
        "moving_labels": job.moving_labels,
    }
    refine = job.refine or bool(job.fixed_labels)
    if paired and paired.automatic:
        # An earlier run's matches were smoothed together, and are no independent measurements.
        # So they give only the start, and the images are matched again.
        matches = paired.fixed.points[paired.automatic], paired.moving.points[paired.automatic]
        all_automatic = np.ones(len(paired.automatic), bool)
        options["initial"] = job.initial or fit(*matches, automatic=all_automatic)
        paired, refine = paired.clicks(), True
    if paired:
        options |= fit_options(job, paired, moving.scale)
        options |= {"fixed_points": paired.fixed.points, "moving_points": paired.moving.points}
        reach = None if job.reach is None else job.reach * fixed.scale
        options |= {"refine": refine, "reach": reach}
    if refine or not paired:  # With landmarks alone, the mask serves only the report.
        options["mask"] = mask
    try:
        return run_to_end(
            register_steps(fixed, moving, check=job.check, work=work, **options), progress
        )
    except DiagnosedError as error:
        raise CheckError(error.diagnosis.worded(_with_advice)) from None


def fit_options(job: Job, paired: PairedLandmarks, scale: float) -> dict[str, Any]:
    """The arguments of `fit`. `scale` is the physical length of the moving image's unit."""
    return {
        "model": job.model,
        "kernel": job.kernel,
        "outliers": job.outliers,
        "noise": None if job.noise is None else job.noise * scale,
        "trusted": paired.trusted_with(job.trust),
        "automatic": paired.automatic,
        "labels": paired.fixed.labels,
    }


def _with_advice(reading: Reading) -> str:
    """A reading of the landmarks, with the option that has their files read so."""
    if reading.indices:
        return f'{reading.text}: give `space="index"`'
    if reading.exchanged:
        return f"{reading.text}: swap the two lists, or the two images"
    options = " and ".join(f"`{side}_space`" for side in reading.flipped)
    return f"{reading.text}: give {options} as ras if they were read as lps, or the reverse"
