"""From a job to the pages on which one clicks, and the command that applies their pairs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from itk_transforms.atomic import is_scratch
from itk_transforms.errors import MatchError
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.inputs.image import Image
from itk_transforms.report.correcting import Command
from itk_transforms.report.markup import Content
from itk_transforms.report.page import write_image_report, write_starting_page
from itk_transforms.workflows.job import CheckJob, Job
from itk_transforms.workflows.outputs import all_or_nothing
from itk_transforms.workflows.record import WITHHELD, options_of, without_names

STARTING_PAGE = "clicks.html"
# The options that the next command inherits: how the images are read, and which results are wanted.
_KEPT = (
    *("fixed_series", "moving_series", "fixed_spacing", "moving_spacing"),
    *("fixed_channel", "moving_channel", "model", "interpolator", "fill", "keep_spacing"),
    *("format", "field", "map", "registration_object"),
)


def write_job_report(
    job: Job | CheckJob,
    evaluation: Evaluation,
    folder: Path,
    notes: Sequence[str],
    sections: Content = None,
) -> None:
    """Write report.html. Further `sections` go between its viewer and its tables."""
    command = _command_after(job)
    write_image_report(evaluation, folder / "report.html", job.title, notes, command, sections)


@contextmanager
def offering_clicks(job: Job, images: Mapping[str, Image]) -> Iterator[None]:
    """Where a refusal asks for pairs, write the page on which to click them, and name it there."""
    try:
        yield
    except ValueError as error:
        fixed, moving = images["fixed"].grid, images["moving"].grid
        is_section = fixed.dimension == 2 and moving.dimension == 3 and moving.size[2] > 1
        needs_clicks = isinstance(error, MatchError) or (is_section and not job.landmark_files)
        if needs_clicks and job.report and not is_scratch(job.output):
            error.args = (_with_starting_page(str(error), job, images),)
        raise


def _command_after(job: Job | CheckJob) -> Command:
    """The `gpwarp register` that goes on from this job, without what could name a patient."""
    command, options = Command(), options_of(job)
    for name in _KEPT:
        default = getattr(Job, name)
        value = options.get(name, default)
        if value == default:
            continue
        flag = "--" + name.replace("_", "-")
        if value is True:
            command.words.append(flag)
        elif without_names(name, value) == WITHHELD:
            command.withheld.append(flag)
        else:
            values = value if isinstance(value, tuple) else [value]
            command.words.extend(f"{flag}={each}" for each in values)
    if isinstance(job, CheckJob):
        same = [f"--same={job.same}"] if job.same else []
        return replace(command, transforms=len(job.transforms), with_initial=same)
    command.words.extend(f"--no-{name}" for name in ("check", "warped") if not getattr(job, name))
    return replace(command, initial="mapping.json")


def _with_starting_page(refusal: str, job: Job, images: Mapping[str, Image]) -> str:
    """Write the page to click on, and return the refusal's message with a pointer to it."""
    names = [STARTING_PAGE]
    try:
        with all_or_nothing(
            job.output, names, job.sources, job.overwrite, recorded=False
        ) as scratch:
            write_starting_page(images, scratch / STARTING_PAGE, job.title, _command_after(job))
    except (OSError, ValueError) as error:
        return f"{refusal}. No page to click on was written: {error}"
    return f"{refusal}. Open {job.output / STARTING_PAGE} to click them"
