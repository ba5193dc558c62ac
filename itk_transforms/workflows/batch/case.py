"""One case of a cohort: doing it, and knowing whether it is done."""

import json
import shutil
import threading
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_transforms.atomic import atomic
from itk_transforms.files.sources import refuse_to_replace
from itk_transforms.workflows.fingerprint import fingerprint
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
    picture: str = ""  # the middle of the fixed image and of the warped one, as a data URL
    earlier: bool = False  # whether an earlier run did the work


def earlier_outcome(job: Job) -> Outcome | None:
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

    state, earlier = _fingerprint(job), _record(job.output)
    present = list(job.output.iterdir()) if job.output.exists() else []
    if present and not earlier:
        raise FileExistsError(f"{job.output} is not a result of gpwarp batch; move it away")
    refuse_to_replace([job.output], job.sources)
    with atomic(job.output) as scratch:
        outcome = _outcome(register.run(replace(job, output=scratch)))
        files = sorted(path.name for path in scratch.iterdir())
        record = {"version": _VERSION, "fingerprint": state, "files": files}
        text = json.dumps(record | {"outcome": asdict(outcome)}, indent=1)
        (scratch / RECORD).write_text(text, encoding="utf-8")
        for path in present:  # keep what the user put there
            if path.name not in (RECORD, *earlier["files"], *files):
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, scratch / path.name)
    return outcome


def _outcome(result: "Result") -> Outcome:
    from itk_transforms.images.evaluation.summary import problems
    from itk_transforms.report.thumbnails import overlay_of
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
        picture=overlay_of(result.evaluation),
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
    return fingerprint(asdict(job), job.inputs, job.output.parent)
