"""A fit in a few sentences, for every front end."""

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import radius
from itk_transforms.points.corrections import corrections, stands_alone
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping
from itk_transforms.wording import counted

_MOST_NAMED = 50
_MOST_CORRECTIONS = 10  # That get a sentence each.
_ROUNDING = 1e-8  # RMS radii.

NOT_MEASURED = "Accuracy is not measured: that takes landmarks that took no part in the correction."


@dataclass(frozen=True)
class Accuracy:
    """The leave-one-out distances of the user's accepted pairs, and the row of the largest."""

    mean: float
    median: float
    largest: float
    worst: int


def accuracy(mapping: Mapping) -> Accuracy | None:
    """None if there is nothing to tell it by. Matches share their errors, and do not count.
    Nor do local corrections, whose leave-one-out distance is only their own size.
    """
    telling = mapping.inliers & ~mapping.automatic & ~stands_alone(mapping)
    rows = np.flatnonzero(telling & np.isfinite(mapping.leave_one_out))
    if not len(rows):
        return None
    distances = mapping.leave_one_out[rows]
    distances = np.where(distances < _ROUNDING * radius(mapping.moving), 0, distances)
    mean, median = float(distances.mean()), float(np.median(distances))
    return Accuracy(mean, median, float(distances.max()), int(rows[distances.argmax()]))


def summarise(
    mapping: Mapping, unit: str = "mm", scale: float = 1.0, most: int = _MOST_CORRECTIONS
) -> list[Finding]:
    """All that there is to say, the serious first. Distances are divided by `scale`.

    At `most` so many corrections get a sentence each.
    """
    labels, own = mapping.labels, ~mapping.automatic
    used, matches = (mapping.inliers & own).sum(), (mapping.inliers & ~own).sum()

    def length(distance: float) -> str:
        distance = 0 if distance < _ROUNDING * np.abs(mapping.moving).max() else distance
        digits = np.format_float_positional(distance / scale, 3, fractional=False, trim="-")
        return f"{digits} {unit}"

    counts = [f"{used} of {own.sum()} pairs"] if own.any() else []
    if matches:
        counts.append(f"{matches} image matches")
    found = [Finding("used", f"Used {' and '.join(counts) or 'the images alone'}.")]
    clicks = [click for click in corrections(mapping) if mapping.inliers[click.row]]
    clicks.sort(key=lambda click: (click.met, -click.moved))
    unseen = max((click.moved for click in clicks), default=0) / 1000  # Beside three digits.
    for click in clicks[:most]:
        text = f"Click {labels[click.row]} was {'met' if click.met else 'not met'}: its place "
        moved, left = (length(d * (d > unseen)) for d in (click.moved, click.left))
        text += f"moved by {moved}, and is {left} from the click."
        found.append(Finding("corrected", text, (click.row,)))
    if rest := clicks[most:]:
        text = f"Of {counted(len(rest), 'more click')}, {sum(click.met for click in rest)} met: "
        text += f"the largest move is {length(max(click.moved for click in rest))}."
        found.append(Finding("corrected", text, tuple(click.row for click in rest)))
    if measured := accuracy(mapping):
        text = f"Leave-one-out distance: mean {length(measured.mean)}, "
        text += f"largest {length(measured.largest)} ({labels[measured.worst]})."
        found.append(Finding("accuracy", text, (measured.worst,)))
    rejected = np.flatnonzero(own & ~mapping.inliers).tolist()
    for row in rejected[:_MOST_NAMED]:
        text = f"{length(mapping.leave_one_out[row])} from where the other pairs put it"
        found.append(Finding("rejected", f"Rejected {labels[row]}: {text}.", (row,)))
    if others := rejected[_MOST_NAMED:]:
        found.append(Finding("rejected", f"Rejected {len(others)} more pairs.", tuple(others)))
    for a, b in [(a, b) for a, b in mapping.swaps if own[a] and own[b]][:_MOST_NAMED]:
        found.append(Finding("swapped", f"{labels[a]} and {labels[b]} look swapped.", (a, b)))
    return sorted([*found, *mapping.findings], key=lambda finding: not finding.serious)


def describe(mapping: Mapping, unit: str = "mm", scale: float = 1.0) -> list[str]:
    """The sentences of `summarise`."""
    return [finding.text for finding in summarise(mapping, unit, scale)]
