"""A fit in a few sentences, for every front end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from itk_transforms.points.arrays import rms_radius
from itk_transforms.points.corrections import corrections, stands_alone
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping
from itk_transforms.wording import count_with_noun

_MOST_NAMED = 50  # So many rejected pairs, and so many swaps, get a sentence each.
_MOST_CORRECTIONS = 10  # The same for corrections.
_ROUNDING = 1e-8  # A distance below this share of the points' extent is rounding error.

NOT_MEASURED = "Accuracy is not measured: that takes landmarks that took no part in the correction."


@dataclass(frozen=True)
class Accuracy:
    """The leave-one-out distances of the user's accepted pairs, and the row of the largest."""

    mean: float
    median: float
    largest: float
    worst: int


def accuracy(mapping: Mapping) -> Accuracy | None:
    """The accuracy of a fit by leave-one-out cross-validation, or None if no pair measures it.

    Automatic matches do not count, because they share their errors. Nor do local corrections,
    whose leave-one-out distance is only their own size.
    """
    is_measure = mapping.inliers & ~mapping.automatic & ~stands_alone(mapping)
    rows = np.flatnonzero(is_measure & np.isfinite(mapping.leave_one_out))
    if not len(rows):
        return None
    distances = mapping.leave_one_out[rows]
    distances = np.where(distances < _ROUNDING * rms_radius(mapping.moving), 0, distances)
    mean, median = float(distances.mean()), float(np.median(distances))
    return Accuracy(mean, median, float(distances.max()), int(rows[distances.argmax()]))


def summarise(
    mapping: Mapping,
    unit: str = "mm",
    scale: float = 1.0,
    most: int = _MOST_CORRECTIONS,
    matched: Literal["image", "surface"] = "image",
) -> list[Finding]:
    """All that there is to say about a fit, the serious findings first.

    Args:
        unit, scale: The unit in which distances are stated, and its physical length.
        most: How many corrections get a sentence each. The rest share one.
        matched: What the automatic pairs were found in.
    """

    def length(distance: float) -> str:
        distance = 0 if distance < _ROUNDING * np.abs(mapping.moving).max() else distance
        digits = np.format_float_positional(distance / scale, 3, fractional=False, trim="-")
        return f"{digits} {unit}"

    findings = [_pairs_used(mapping, matched), *_corrections_met(mapping, length, most)]
    if measured := accuracy(mapping):
        text = f"Leave-one-out distance: mean {length(measured.mean)}, "
        text += f"largest {length(measured.largest)} ({mapping.labels[measured.worst]})."
        findings.append(Finding("accuracy", text, (measured.worst,)))
    findings += [*_rejected_and_swapped(mapping, length), *mapping.findings]
    return sorted(findings, key=lambda finding: not finding.serious)


def _pairs_used(mapping: Mapping, matched: str) -> Finding:
    clicked, counts = ~mapping.automatic, []
    if clicked.any():
        counts.append(f"{(mapping.inliers & clicked).sum()} of {clicked.sum()} pairs")
    if matches := (mapping.inliers & mapping.automatic).sum():
        counts.append(f"{matches} {matched} matches")
    used = " and ".join(counts) or f"the {matched}s alone"
    return Finding("used", f"Used {used}.")


def _corrections_met(
    mapping: Mapping, length: Callable[[float], str], most: int
) -> Iterator[Finding]:
    """The clicks that were not met come first, and then those that moved their place farthest."""
    clicks = [click for click in corrections(mapping) if mapping.inliers[click.row]]
    clicks.sort(key=lambda click: (click.met, -click.moved))
    # Lengths have three digits, so a thousandth of the largest move is shown as 0.
    negligible = max((click.moved for click in clicks), default=0) / 1000
    for click in clicks[:most]:
        moved, left = (length(0 if d <= negligible else d) for d in (click.moved, click.left))
        text = f"Click {mapping.labels[click.row]} was {'met' if click.met else 'not met'}: "
        text += f"its place moved by {moved}, and is {left} from the click."
        yield Finding("corrected", text, (click.row,))
    if rest := clicks[most:]:
        met = sum(click.met for click in rest)
        text = f"Of {count_with_noun(len(rest), 'more click')}, {met} met: "
        text += f"the largest move is {length(max(click.moved for click in rest))}."
        yield Finding("corrected", text, tuple(click.row for click in rest))


def _rejected_and_swapped(mapping: Mapping, length: Callable[[float], str]) -> Iterator[Finding]:
    labels, clicked = mapping.labels, ~mapping.automatic
    rejected = np.flatnonzero(clicked & ~mapping.inliers).tolist()
    for row in rejected[:_MOST_NAMED]:
        text = f"{length(mapping.leave_one_out[row])} from where the other pairs put it"
        yield Finding("rejected", f"Rejected {labels[row]}: {text}.", (row,))
    if others := rejected[_MOST_NAMED:]:
        yield Finding("rejected", f"Rejected {len(others)} more pairs.", tuple(others))
    swaps = [(a, b) for a, b in mapping.swaps if clicked[a] and clicked[b]]
    for a, b in swaps[:_MOST_NAMED]:
        yield Finding("swapped", f"{labels[a]} and {labels[b]} look swapped.", (a, b))
