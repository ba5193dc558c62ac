"""A fit in a few sentences, for every front end."""

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import radius
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping

_MOST_NAMED = 50
_ROUNDING = 1e-8  # RMS radii.


@dataclass(frozen=True)
class Accuracy:
    """The leave-one-out distances of the user's accepted pairs, and the row of the largest."""

    mean: float
    median: float
    largest: float
    worst: int


def accuracy(mapping: Mapping) -> Accuracy | None:
    """None if there is nothing to tell it by. Matches share their errors, and do not count."""
    rows = np.flatnonzero(mapping.inliers & ~mapping.automatic & np.isfinite(mapping.leave_one_out))
    if not len(rows):
        return None
    distances = mapping.leave_one_out[rows]
    distances = np.where(distances < _ROUNDING * radius(mapping.moving), 0, distances)
    mean, median = float(distances.mean()), float(np.median(distances))
    return Accuracy(mean, median, float(distances.max()), int(rows[distances.argmax()]))


def summarise(mapping: Mapping, unit: str = "mm", scale: float = 1.0) -> list[Finding]:
    """All that there is to say, the serious first. Distances are divided by `scale`."""
    labels, own = mapping.labels, ~mapping.automatic
    used, matches = (mapping.inliers & own).sum(), (mapping.inliers & ~own).sum()

    def length(distance: float) -> str:
        digits = np.format_float_positional(distance / scale, 3, fractional=False, trim="-")
        return f"{digits} {unit}"

    counts = [f"{used} of {own.sum()} pairs"] * bool(own.any())
    counts += [f"{matches} image matches"] * bool(matches)
    found = [Finding("used", f"Used {' and '.join(counts) or 'the images alone'}.")]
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
