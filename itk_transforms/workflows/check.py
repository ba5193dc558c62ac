"""The job of `gpwarp check`: any program's transform in, a report and its numbers out."""

from dataclasses import replace

from itk_transforms.cli.images import read_images
from itk_transforms.cli.masks import read_labels, read_mask
from itk_transforms.cli.saved import Saved
from itk_transforms.cli.scan import Scan
from itk_transforms.images.diagnosis import Diagnosis
from itk_transforms.images.evaluation import evaluate
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform
from itk_transforms.report import write_report
from itk_transforms.voxels.spacing import to_scale
from itk_transforms.workflows.job import Check, Progress
from itk_transforms.workflows.maps import MAPS, map_names, write_maps
from itk_transforms.workflows.outputs import all_or_nothing, warn_of_leftovers
from itk_transforms.workflows.pairs import read_sides


def check(job: Check, progress: Progress) -> tuple[list[str], list[str]]:
    """Write all of the files or none. Return the summary, and their names."""
    names = ["report.html", "evaluation.json", *map_names(job.map)]
    with all_or_nothing(job.output, names, job.sources, job.overwrite) as scratch:
        progress("Reading", 0)
        saved = Saved.load(job.transforms)
        given = saved.transform
        fixed, moving = read_images(job, given.dimension)
        known = {"fixed": _known(given, "fixed", fixed), "moving": _known(given, "moving", moving)}
        sides = read_sides(job, job.landmarks, fixed or known["fixed"], moving or known["moving"])

        progress("Checking", 0)
        points = (sides.fixed, sides.moving.points) if sides else (None, None)
        found = evaluate(
            saved.between(fixed, moving),
            *points,
            fixed=fixed and fixed.seen(),
            moving=moving and moving.seen(),
            fixed_labels=job.fixed_labels and read_labels(job.fixed_labels, fixed, "fixed"),
            moving_labels=job.moving_labels and read_labels(job.moving_labels, moving, "moving"),
            backward=Saved.load(job.backward).between(moving, fixed) if job.backward else None,
            mask=fixed and read_mask(job, fixed),
        )
        images = {side: canvas for side, canvas in known.items() if canvas}
        found = replace(found, images=images, doubts=tuple(saved.doubts(*known.values())))
        notes = sides.notes if sides else []

        progress("Writing", 0)
        write_maps(job.map, found, fixed, scratch)
        (scratch / "evaluation.json").write_text(found.to_json(), encoding="utf-8")
        write_report(found, scratch / "report.html", title=job.title, notes=notes)
        warn_of_leftovers(job, scratch, map_names(MAPS))
    return [*found.summary(), *notes, *_hints(found.diagnosis, bool(sides))], names


def _hints(diagnosis: Diagnosis | None, has_landmarks: bool) -> list[str]:
    """What to try, in the command's own terms."""
    if not diagnosis or not diagnosis.readings:
        return []
    if diagnosis.readings[0].exchanged:
        return ["Give a transform as [FILE,1] for its inverse, and a chain in the reverse order."]
    hint = "If it is the landmarks that were misread, give --fixed-space or --moving-space."
    return [hint] * has_landmarks


def _known(transform: Transform, side: str, scan: Scan | None) -> Canvas | None:
    """The side's image as it was given, or else as the mapping remembers it."""
    if scan:
        return scan.canvas
    images = transform.images if isinstance(transform, Mapping) else {}
    if len(images) == 2:
        stored = images["fixed"].grid, images["moving"].grid
        if to_scale(*stored) != stored:
            raise ValueError(f"distances need the calibrated images themselves: give --{side}")
    return images.get(side)
