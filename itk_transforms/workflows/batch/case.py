"""One case of a cohort: doing it, and knowing whether it is done."""

import hashlib
import json
import os
import shutil
import threading
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_transforms import __version__
from itk_transforms.atomic import atomic
from itk_transforms.files.sources import files_read, refuse_to_replace
from itk_transforms.workflows.job import Job

if TYPE_CHECKING:
    from itk_transforms.workflows.result import Result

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
    clicks_met: int | None = None  # of those that correct an initial transform
    largest_move: float | None = None  # of a place that such a click corrects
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
    from itk_transforms.workflows import register  # Only the workers need all of the library.

    fingerprint, earlier = _fingerprint(job), _record(job.output)
    present = list(job.output.iterdir()) if job.output.exists() else []
    if present and not earlier:
        raise FileExistsError(f"{job.output} is not a result of gpwarp batch; move it away")
    refuse_to_replace([job.output], job.sources)
    with atomic(job.output) as scratch:
        outcome = _outcome(register.run(replace(job, output=scratch)))
        files = sorted(path.name for path in scratch.iterdir())
        record = {"version": _VERSION, "fingerprint": fingerprint, "files": files}
        text = json.dumps(record | {"outcome": asdict(outcome)}, indent=1)
        (scratch / RECORD).write_text(text, encoding="utf-8")
        for path in present:  # keep what the user put there
            if path.name not in (RECORD, *earlier["files"], *files):
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, scratch / path.name)
    return outcome


def _outcome(result: "Result") -> Outcome:
    from itk_transforms.images.evaluation.summary import problems
    from itk_transforms.workflows.audit import figures_of

    mapping, figures = result.mapping, figures_of(result.evaluation)
    error = "landmark_error" if result.evaluation.landmarks else "leave_one_out"
    rejected = ~mapping.automatic & ~mapping.inliers
    return Outcome(
        pairs=figures["pairs"],
        matches=figures["matches"],
        rejected=list(compress(mapping.labels, rejected)),
        median_error=figures[f"{error}_median"],
        worst_error=figures[f"{error}_largest"],
        uncertainty=figures["uncertainty_median"],
        clicks_met=figures["clicks_met"],
        largest_move=figures["largest_move"],
        unit=figures["unit"],
        folding=figures["folded_fraction"],
        serious=problems(result.evaluation),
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
