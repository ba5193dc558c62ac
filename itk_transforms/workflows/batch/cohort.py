"""The job of `gpwarp batch`: do the cases that are not done, on Dask."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from itk_transforms.atomic import atomic, atomic_folder, remove_abandoned
from itk_transforms.files.extras import extra
from itk_transforms.progress import Progress, sub_progress
from itk_transforms.workflows.batch import case, summary
from itk_transforms.workflows.batch.case import Outcome
from itk_transforms.workflows.batch.manifest import Case, read_manifest
from itk_transforms.workflows.cluster import client_for, refuse_both, submit
from itk_transforms.workflows.job import Job, sources_among
from itk_transforms.workflows.record import RECORD, RunRecord, read_record

_LOCK = ".gpwarp.lock"  # also marks the folder as a batch's
_NOT_DONE = Outcome(error="the run has not done this case")


def batch(
    manifest: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Do what `gpwarp batch` does: register each case of a manifest that is not done yet.

    It returns the rows of summary.csv, with the doubtful cases first. A case that fails has the
    `status` "failed", and the others go on. `options` are those of `register_files`. Several cases
    run in worker processes, so a script calls this under `if __name__ == "__main__":`.

    >>> _ = Path("cohort.csv").write_text("name,fixed,moving\\nlost,a.nii,b.nii\\n")
    >>> [(row["name"], row["status"]) for row in batch("cohort.csv", "results")]
    [('lost', 'failed')]
    """
    outcomes = register_cohort(Path(manifest), Path(output), options, workers, scheduler, progress)
    header, *rows = summary.table(outcomes)
    return [dict(zip(map(str, header), row, strict=True)) for row in rows]


def register_cohort(
    manifest: Path,
    output: Path,
    settings: dict[str, Any],
    workers: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> dict[str, Outcome]:
    """Bring `output` up to date with the manifest. `settings` are the fields of every `Job`."""
    refuse_both(workers, scheduler)
    settings = Job.arguments(**settings)
    inputs = sources_among(settings) | {"manifest": [(manifest, None)]}
    record = RunRecord("batch", settings | {"workers": workers, "scheduler": scheduler}, inputs)
    cases, output, progress = read_manifest(manifest), output.resolve(), sub_progress(progress)
    outcomes, jobs = dict.fromkeys(cases, _NOT_DONE), {}
    with _claimed(output, manifest, settings.get("overwrite", False)):
        for name, cells in cases.items():
            try:
                jobs[name] = _job(cells, settings, output / name)
                outcomes[name] = case.earlier_outcome(jobs[name]) or _NOT_DONE
            except (ValueError, OSError) as error:
                outcomes[name] = _failure(error)
        input_folders = {
            folder for job in jobs.values() for path in job.inputs for folder in path.parents
        }
        for name, job in jobs.items():
            if outcomes[name] is _NOT_DONE and job.output in input_folders:
                outcomes[name] = Outcome(
                    error=f"{job.output} holds an input; choose another output"
                )
        waiting = {name: job for name, job in jobs.items() if outcomes[name] is _NOT_DONE}
        # If this run is killed, the summary of an earlier one must not pass for its own.
        _write_summary(outcomes, output)
        try:
            done = len(cases) - len(waiting)
            for name, outcome in _run(waiting, workers, scheduler):
                done += 1
                outcomes[name] = outcome
                progress(done / len(cases))
        finally:
            _write_summary(outcomes, output)
        with atomic_folder(output) as scratch:
            findings = summary.findings(outcomes, output)
            record.write(scratch, output, findings, summary.counts(outcomes))
    return _noting_leftovers(outcomes, output)


def _job(cells: Case, settings: dict[str, Any], output: Path) -> Job:
    if missing := [side for side in ("fixed", "moving") if side not in cells]:
        raise ValueError(f"the row has no {missing[0]} image")
    fields: dict[str, Any] = {
        key: value.resolve(strict=True) if isinstance(value, Path) else value
        for key, value in (settings | cells).items()
    }
    if "check_points" in cells:
        fields["check_points"] = (fields["check_points"],)
    names = [str(fields["initial"])] if "initial" in cells else fields.get("initial", ())
    fields["initial"] = tuple(map(_absolute, names))
    if not any(map(fields.get, ("initial", "mask", "moving_mask", "fixed_labels"))):
        fields["same"] = None  # It places those inputs, which only other cases may have.
    return Job(**fields, output=output)


def _absolute(transform: str) -> str:
    """A transform's name as a worker in another folder can find it."""
    from itk_transforms.files.registrations.read import path_and_inverse_flag  # slow to import

    path, inverse = path_and_inverse_flag(transform)
    return f"[{path.resolve(strict=True)},{int(inverse)}]"


@contextmanager
def _claimed(output: Path, manifest: Path, overwrite: bool) -> Iterator[None]:
    """Keep other batches out of the folder, and remove what killed workers left there."""
    with extra("scale"):
        import locket

    if (output / RECORD).exists() and not read_record(output):
        raise FileExistsError(f"{output / RECORD} is not gpwarp's; choose another output")
    is_ours = overwrite or (output / _LOCK).exists()
    for file in output / "summary.csv", output / "summary.html":
        if file.exists() and (file.samefile(manifest) or not is_ours):
            raise FileExistsError(f"{file} is not a result of gpwarp batch; choose another output")
    output.mkdir(parents=True, exist_ok=True)
    try:
        with locket.lock_file(str(output / _LOCK), timeout=0):
            remove_abandoned(output)
            try:
                yield
            finally:
                remove_abandoned(output)
    except locket.LockError:
        raise OSError(f"another gpwarp batch is at work in {output}") from None


def _run(
    jobs: dict[str, Job], workers: int | None, scheduler: str | None
) -> Iterator[tuple[str, Outcome]]:
    if not jobs or (len(jobs) == 1 and not scheduler):  # A lone case's crash can harm no other.
        yield from ((name, _run_here(job)) for name, job in jobs.items())
        return
    names = list(jobs)
    with client_for(workers, scheduler, len(jobs)) as client:
        for number, result in submit(client, [partial(case.run, job) for job in jobs.values()]):
            yield names[number], result if isinstance(result, Outcome) else _failure(result)


def _run_here(job: Job) -> Outcome:
    try:
        return case.run(job)
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Outcome:
    if isinstance(error, FileNotFoundError) and error.filename:
        return Outcome(error=f"{error.filename} does not exist")
    return Outcome(error=str(error) if isinstance(error, ValueError | OSError) else repr(error))


def _noting_leftovers(outcomes: dict[str, Outcome], output: Path) -> dict[str, Outcome]:
    return outcomes | {
        name: replace(outcome, error=f"{outcome.error} (its folder holds an earlier result)")
        for name, outcome in outcomes.items()
        if outcome.error and (output / name / case.RECORD).exists()
    }


def _write_summary(outcomes: dict[str, Outcome], output: Path) -> None:
    from itk_transforms.files.landmarks.write import csv_text  # slow to import
    from itk_transforms.report.cohort import write_cohort_report

    table = summary.table(_noting_leftovers(outcomes, output))
    with atomic(output / "summary.csv") as scratch:
        scratch.write_text(csv_text(table), encoding="utf-8", newline="")
    pictures = {name: outcome.picture for name, outcome in outcomes.items()}
    reported = {name for name in outcomes if (output / name / "report.html").exists()}
    write_cohort_report(table, pictures, reported, output / "summary.html")
