"""One case of a cohort: doing it, and knowing whether it is done."""

import hashlib
import json
import os
import shutil
import threading
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_transforms import __version__
from itk_transforms.atomic import atomic
from itk_transforms.files.sources import files_read, refuse_to_replace
from itk_transforms.workflows.job import Job

if TYPE_CHECKING:
    from itk_transforms.workflows.register import Result

RECORD = "case.json"
_VERSION = 1
_ONE_AT_A_TIME = threading.Lock()  # Python collects warnings for the whole process


@dataclass(frozen=True, kw_only=True)
class Outcome:
    error: str = ""
    pairs: int = 0
    rejected: list[str] = field(default_factory=list)  # labels
    matches: int = 0
    median_error: float | None = None  # at the check points, or else leaving out each pair in turn
    worst_error: float | None = None
    uncertainty: float | None = None  # the median 95% radius
    unit: str = ""
    serious: list[str] = field(default_factory=list)  # why it is not to be taken for a success
    folding: float = 0.0  # share of the image
    warnings: list[str] = field(default_factory=list)
    earlier: bool = False  # whether an earlier run did the work


def finished(job: Job) -> Outcome | None:
    """The outcome of an earlier run, if its inputs are unchanged and its results all there."""
    record = _record(job.output)
    if job.overwrite or record.get("fingerprint") != _fingerprint(job):
        return None
    if not all((job.output / name).exists() for name in record["files"]):
        return None
    return replace(Outcome(**record["outcome"]), earlier=True)


def run(job: Job) -> Outcome:
    """Register the case. Its folder appears whole, in one step, or stays as it was."""
    with _ONE_AT_A_TIME:
        return _run(job)


def _run(job: Job) -> Outcome:
    from itk_transforms.workflows.register import (
        register,  # Only the workers need numpy and its kin.
    )

    fingerprint, earlier = _fingerprint(job), _record(job.output)
    present = list(job.output.iterdir()) if job.output.exists() else []
    if present and not earlier:
        raise FileExistsError(f"{job.output} is not a result of gpwarp batch; move it away")
    refuse_to_replace([job.output], job.sources)
    with atomic(job.output) as scratch:
        outcome = _outcome(register(replace(job, output=scratch)))
        files = sorted(path.name for path in scratch.iterdir())
        record = {"version": _VERSION, "fingerprint": fingerprint, "files": files}
        text = json.dumps(record | {"outcome": asdict(outcome)}, indent=1)
        (scratch / RECORD).write_text(text, encoding="utf-8")
        for path in present:  # keep what the user put there
            if path.name not in (RECORD, *earlier["files"], *files):
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, scratch / path.name)
    return outcome


def _outcome(result: "Result") -> Outcome:
    import numpy as np

    from itk_transforms.images.evaluation.summary import problems
    from itk_transforms.points.summary import accuracy

    mapping, found = result.mapping, result.evaluation
    (unit, scale), own = found.unit(), ~mapping.automatic
    median = worst = None
    if found.landmarks:
        median, worst = found.landmarks.after.median, found.landmarks.after.largest
    elif left_out := accuracy(mapping):
        median, worst = left_out.median, left_out.largest
    assert found.uncertainties is not None
    return Outcome(
        pairs=int(own.sum()),
        matches=int((mapping.inliers & ~own).sum()),
        rejected=[mapping.labels[row] for row in np.flatnonzero(own & ~mapping.inliers)],
        median_error=median and median / scale,
        worst_error=worst and worst / scale,
        uncertainty=float(np.median(found.uncertainties)) / scale,
        unit=unit,
        folding=found.jacobian.folded_fraction,
        serious=problems(found),
        warnings=[*result.warnings, *(f.text for f in mapping.findings if not f.serious)],
    )


def _record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("version") == _VERSION else {}


def _fingerprint(job: Job) -> str:
    """Changes with the settings, gpwarp's version, and any input file's path, size or dates."""
    state: list[object] = [__version__]
    state += [
        (name, str(x)) for name, x in asdict(job).items() if name not in ("output", "overwrite")
    ]
    state += [sorted(map(_stamp, _files(path, job.output.parent))) for path in job.inputs]
    return hashlib.sha256(repr(state).encode()).hexdigest()


def _files(path: Path, results: Path) -> list[Path]:
    """An input's files. Of a folder all count, but for the cohort's own results."""
    folder = path.parent if path.name.upper() == "DICOMDIR" else path
    if not folder.is_dir():
        return files_read(path)
    found = []
    for parent, children, names in os.walk(folder, followlinks=True):
        children[:] = [child for child in children if Path(parent, child) != results]
        found += [Path(parent, name) for name in names]
    return list(filter(Path.is_file, found))


def _stamp(file: Path) -> tuple[str, int, int, int]:
    """Unpacking or copying can set the time of modification, but not the time of change."""
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns
