"""From the files of many images to a folder of results."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from itk_transforms.files.images import image_suffix
from itk_transforms.files.sources import Source
from itk_transforms.images.groups.fusion import fuse_atlases
from itk_transforms.images.groups.group import Aligned
from itk_transforms.images.groups.members import first_nonblank, member_of
from itk_transforms.images.groups.motion import Motion
from itk_transforms.images.groups.series import align_series
from itk_transforms.images.groups.stack import align_stack
from itk_transforms.images.groups.template import align_cohort
from itk_transforms.images.work import Work
from itk_transforms.inputs.image import Image
from itk_transforms.points.options import ModelName
from itk_transforms.points.units import MILLIMETRES, symbol
from itk_transforms.progress import Progress, sub_progress
from itk_transforms.report.groups import write_group_report
from itk_transforms.wording import abridged_list
from itk_transforms.workflows.cluster import client_if_asked
from itk_transforms.workflows.fingerprint import fingerprint
from itk_transforms.workflows.groups.listing import (
    files_among,
    is_dicom_input,
    members_in,
    phases_in,
)
from itk_transforms.workflows.groups.writing import (
    default_suffix,
    write_group_image,
    write_mappings,
    write_summary,
    write_whole,
)
from itk_transforms.workflows.images import NUMBER
from itk_transforms.workflows.outputs import all_or_nothing
from itk_transforms.workflows.record import RunRecord, options_of
from itk_transforms.workflows.resuming import StoredWork, resumable_folder

_THICKNESS = re.compile(rf"(?P<size>{NUMBER})\s*(?P<unit>[^\W\d]*)")
# These options change no task's result, so a job may be resumed with other values of them.
_NOT_FINGERPRINTED = ("output", "overwrite", "workers", "scheduler", "title", "format")


@dataclass(frozen=True)
class GroupJob:
    command: str
    images: tuple[Path, ...]
    output: Path
    atlases: tuple[tuple[Path, Path], ...] = ()
    model: ModelName = "rigid"
    series: str | None = None
    thickness: str | None = None
    spacing: str | None = None
    format: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    title: str = ""
    overwrite: bool = False


def run(job: GroupJob, progress: Progress | None) -> tuple[Path, list[str], list[str]]:
    """Write all of the files or none. Return their folder, a summary, and their names."""
    if job.command == "label":
        return _label(job, progress)
    files = files_among(job.images)
    if job.command == "series" and is_dicom_input(files):
        if job.spacing:
            raise ValueError("a spacing is for pictures, but DICOM states its own, in mm")
        members, files = phases_in(files[0], job.series)
    elif job.series:
        raise ValueError("`series` picks among the series in one DICOM folder")
    else:
        members = members_in(files, job.spacing, with_gaps=job.command == "stack")
    first = first_nonblank(members)
    images_in_result = 1 if job.command == "template" else len(members)
    suffix = _suffix(job.format) or default_suffix(first, images_in_result)
    names = [job.command + suffix, "mappings", "summary.csv", "report.html"]
    if job.command == "series":
        names.append("motion.tsv")
    thickness = _thickness(job.thickness, first)
    with _working(job, job.output, names, files, progress) as (work, scratch, record):
        motion = None
        if job.command == "series":
            aligned = align_series(members, job.model, work)
            motion = Motion.of(aligned)
            (scratch / "motion.tsv").write_text(motion.table(), encoding="utf-8")
        elif job.command == "stack":
            aligned = align_stack(members, thickness, work)
        else:
            aligned = align_cohort(members, work)
        write_group_image(aligned, scratch / names[0])
        write_group_report(aligned, scratch / "report.html", job.title, motion=motion)
        _write_rest(aligned, scratch, "")
        _record(record, aligned, scratch, job.output)
    return job.output, _summary(aligned), names


def _label(job: GroupJob, progress: Progress | None) -> tuple[Path, list[str], list[str]]:
    """If the output is an image's name, the other files lie beside it, and begin as it does."""
    target = member_of(job.images[0])
    folder, prefix, suffix = job.output, "", default_suffix(target.shown(), 1)
    labels = "labels" + suffix
    if given_suffix := image_suffix(job.output):
        folder, labels = job.output.parent, job.output.name
        prefix = labels[: -len(given_suffix)] + "_"
    others = "confidence" + suffix, "mappings", "summary.csv", "report.html"
    names = [labels, *(prefix + name for name in others)]
    files = [job.images[0], *(path for atlas in job.atlases for path in atlas)]
    with _working(job, folder, names, files, progress, prefix) as (work, scratch, record):
        atlases = [(member_of(image), member_of(label_map)) for image, label_map in job.atlases]
        fusion = fuse_atlases(target, atlases, work)
        write_whole(fusion.labels, scratch / labels)
        write_whole(fusion.confidence, scratch / f"{prefix}confidence{suffix}")
        report = scratch / f"{prefix}report.html"
        write_group_report(fusion.atlases, report, job.title, fused=fusion)
        _write_rest(fusion.atlases, scratch, prefix)
        if not prefix:
            _record(record, fusion.atlases, scratch, folder)
    return folder, _summary(fusion.atlases), names


@contextmanager
def _working(
    job: GroupJob,
    folder: Path,
    names: list[str],
    files: list[Path],
    progress: Progress | None,
    prefix: str = "",
) -> Iterator[tuple[Work, Path, RunRecord]]:
    """Yield the `Work`, the scratch folder for the results, and the record of the run.

    The work goes on from where the same job was stopped.
    """
    sources: list[Source] = [(file, None) for file in files]
    options = {
        name: value for name, value in options_of(job).items() if name not in ("command", "atlases")
    }
    record = RunRecord(job.command, options, {"images": sources})
    settings = {
        name: value for name, value in asdict(job).items() if name not in _NOT_FINGERPRINTED
    }
    with ExitStack() as stack:
        scratch = stack.enter_context(
            all_or_nothing(folder, names, sources, job.overwrite, recorded=not prefix)
        )
        state = fingerprint(settings, [file.absolute() for file in files], folder.absolute())
        store = stack.enter_context(
            resumable_folder(folder.absolute() / f".{prefix}unfinished", state)
        )
        client = stack.enter_context(client_if_asked(job.workers, job.scheduler))
        yield StoredWork(store, client, sub_progress(progress, 0, 0.95)), scratch, record


def _write_rest(aligned: Aligned, scratch: Path, prefix: str) -> None:
    write_mappings(aligned, scratch / f"{prefix}mappings")
    write_summary(aligned, scratch / f"{prefix}summary.csv", f"{prefix}mappings")


def _record(record: RunRecord, aligned: Aligned, scratch: Path, folder: Path) -> None:
    findings = [asdict(each) | {"serious": each.serious} for each in aligned.findings]
    figures = {"images": len(aligned.members), "left_out": len(aligned.errors)}
    record.write(scratch, folder, findings, figures | {"doubtful": len(aligned.doubts)})


def _summary(aligned: Aligned) -> list[str]:
    lines = [finding.text for finding in aligned.findings]
    reasons = [
        f"{aligned.members[row].path or f'{aligned.noun} {row}'} ({aligned.errors[row]})"
        for row in sorted(aligned.errors)
    ]
    if reasons:
        lines.append(f"Why they were left out: {abridged_list(reasons, 3)}.")
    return [*lines, f"Registered {len(aligned.results.rows)} of {len(aligned.members)} images."]


def _suffix(wanted: str | None) -> str | None:
    if wanted is None:
        return None
    suffix = "." + wanted.lower().lstrip(".")
    if suffix not in (".nii", ".nii.gz", ".nrrd", ".mha", ".tif", ".ome.tif", ".ome.zarr"):
        raise ValueError(
            f"`format` is nii, nii.gz, nrrd, mha, tif, ome.tif or ome.zarr, not {wanted!r}"
        )
    return suffix


def _thickness(text: str | None, section: Image) -> float | None:
    """In the unit of the section's pixel size. A bare number is in µm."""
    if text is None:
        return None
    parts, grid = _THICKNESS.fullmatch(text.strip()), section.stored
    if not parts or (unit := symbol(parts["unit"] or "µm")) == "px":
        raise ValueError(f"expected a thickness such as 20 or 0.5mm, not {text!r}")
    if grid.calibration and not grid.calibration.measured:
        raise ValueError(
            "a thickness needs a pixel size, and the sections have none: give `spacing`"
        )
    return float(parts["size"]) * MILLIMETRES[unit] / MILLIMETRES[grid.units[0]]
