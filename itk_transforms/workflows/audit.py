"""The findings and figures of an evaluation, as run.json holds them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.evaluation.summary import cautions, mean_dice, problems
from itk_transforms.inputs.registered import Registered
from itk_transforms.points.corrections import corrections
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.summary import accuracy
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.inverse import Inverse
from itk_transforms.workflows.record import WITHHELD

_ROW_NUMBER = re.compile(r"\d{0,4}")


def findings_in(registered: Registered) -> list[dict[str, Any]]:
    """The findings that were saved with a transform."""
    labels = [
        label for link in registered.links or [registered] for label in _labels(link.transform)
    ]
    return _without_names(_as_records(registered.findings), labels)


def findings_of(evaluation: Evaluation) -> list[dict[str, Any]]:
    """A fit's own findings, and those of judging it, with the serious ones first."""
    findings = _as_records(evaluation.mapping.findings if evaluation.mapping else ())
    said = {finding["text"] for finding in findings}
    for text in problems(evaluation):
        if text not in said:
            findings.append({"kind": "problem", "serious": True, "text": text})
    findings += [
        {"kind": "caution", "serious": False, "text": text} for text in cautions(evaluation)
    ]
    findings.sort(key=lambda finding: not finding["serious"])
    names = [
        *_labels(evaluation.transform),
        *evaluation.unpaired,
        *(each.name for each in evaluation.overlaps),
    ]
    if evaluation.landmarks:
        names += evaluation.landmarks.pairs.labels
    return _without_names(findings, names)


def _as_records(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [{"kind": f.kind, "serious": f.serious, "text": f.text} for f in findings]


def _labels(transform: Transform) -> tuple[str, ...]:
    match transform:
        case (Mapping() as mapping) | Inverse(Mapping() as mapping):
            return (*mapping.labels, *mapping.guides)
    return ()


def _without_names(findings: list[dict[str, Any]], names: Iterable[str]) -> list[dict[str, Any]]:
    """The findings with the names of landmarks and structures withheld.

    These may hold the patient's name: Slicer begins each label with the name of its list.
    """
    texts = " ".join(finding["text"] for finding in findings)
    said = [name for name in set(names) if name in texts and not _ROW_NUMBER.fullmatch(name)]
    if not said:
        return findings
    choices = "|".join(map(re.escape, sorted(said, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{choices})(?!\w)")
    return [finding | {"text": pattern.sub(WITHHELD, finding["text"])} for finding in findings]


def figures_of(evaluation: Evaluation) -> dict[str, Any]:
    """Lengths are in `unit`. A figure that nothing measures is None."""
    (unit, scale), mapping, jacobian = evaluation.unit(), evaluation.mapping, evaluation.jacobian
    errors = evaluation.landmarks.after if evaluation.landmarks else None
    left_out = accuracy(mapping) if mapping else None
    radii = evaluation.uncertainties
    figures: dict[str, Any] = {
        "unit": unit,
        "landmark_error_median": errors.median / scale if errors else None,
        "landmark_error_largest": errors.largest / scale if errors else None,
        "leave_one_out_median": left_out.median / scale if left_out else None,
        "leave_one_out_largest": left_out.largest / scale if left_out else None,
        "uncertainty_median": None if radii is None else float(np.median(radii)) / scale,
        "dice_mean": mean_dice(evaluation.held_out)[1] if evaluation.held_out else None,
        "jacobian_lowest": jacobian.lowest,
        "jacobian_highest": jacobian.highest,
        "folded_fraction": jacobian.folded_fraction,
    }
    if mapping:
        clicked, used = ~mapping.automatic, mapping.inliers
        counts = {"pairs": clicked, "rejected": clicked & ~used, "matches": ~clicked & used}
        figures |= {name: int(rows.sum()) for name, rows in counts.items()}
        clicks = corrections(mapping)
        figures["clicks_met"] = sum(click.met for click in clicks) if clicks else None
        figures["largest_move"] = max((click.moved / scale for click in clicks), default=None)
    return figures
