"""A fit in a few sentences, for every front end."""

import numpy as np

from itk_transforms.points.arrays import radius
from itk_transforms.points.mapping import Mapping

_MOST_NAMED = 50


def describe(mapping: Mapping, unit: str = "mm", scale: float = 1.0) -> list[str]:
    """The accuracy, the rejected pairs and the fit's notes. Distances are divided by `scale`."""
    labels, distances = mapping.labels, mapping.leave_one_out / scale
    distances = np.where(mapping.leave_one_out < 1e-8 * radius(mapping.moving), 0, distances)
    own = ~mapping.automatic if not mapping.automatic.all() else mapping.automatic
    used, matches = mapping.inliers & own, (mapping.inliers & ~own).sum()

    def length(distance: float) -> str:
        return f"{np.format_float_positional(distance, 3, fractional=False, trim='-')} {unit}"

    lines = [f"Used {used.sum()} of {own.sum()} pairs"]
    lines[0] += f" and {matches} image matches." if matches else "."
    if len(mapping.rows) > 1 and used.any():
        worst = np.flatnonzero(used)[distances[used].argmax()]
        lines.append(
            f"Leave-one-out distance: mean {length(distances[used].mean())}, "
            f"largest {length(distances[worst])} ({labels[worst]})."
        )
    rejected = np.flatnonzero(own & ~mapping.inliers)
    lines += [
        f"Rejected {labels[row]}: {length(distances[row])} from where the other pairs put it."
        for row in rejected[:_MOST_NAMED]
    ]
    if len(rejected) > _MOST_NAMED:
        lines.append(f"Rejected {len(rejected) - _MOST_NAMED} more pairs.")
    swaps = [(a, b) for a, b in mapping.swaps if own[a] and own[b]][:_MOST_NAMED]
    lines += [f"{labels[a]} and {labels[b]} look swapped." for a, b in swaps]
    serious = [finding.text for finding in mapping.findings if finding.serious]
    return serious + lines + [note for note in mapping.notes if note not in serious]
