"""What the user should know about the pairs that a fit was given."""

from collections.abc import Sequence

import numpy as np

from itk_transforms.points.arrays import Floats, Ints, distinct, radius, rank
from itk_transforms.points.linear import is_mirrored
from itk_transforms.points.process.multiscale import can_learn
from itk_transforms.points.robust.outliers import Outliers, Verdict, fewest_to_judge


def geometry_notes(fixed: Floats, rows: Ints, copies: Ints, names: Sequence[str]) -> list[str]:
    def listed(chosen: Ints) -> str:
        return ", ".join(names[row] for row in sorted(chosen)[:10]) + ", ..." * (len(chosen) > 10)

    notes = []
    if len(repeats := np.flatnonzero(rows[copies] != np.arange(len(fixed)))):
        notes.append(f"Pairs that repeat an earlier one count once: {listed(repeats)}.")
    places = distinct(fixed[rows])[1]
    if len(shared := rows[np.bincount(places)[places] > 1]):
        notes.append(f"Pairs that share a fixed point cannot all be met: {listed(shared)}.")
    if not can_learn(fixed[rows]):
        simpler = "similarity" if radius(fixed) else "translation"
        notes.append(f"So few pairs give a {simpler}, and its uncertainty is only a guess.")
    elif rank(fixed) == 1:
        notes.append("The points lie on a line: away from it the warp is close to a similarity.")
    return notes


def verdict_notes(verdict: Verdict, fixed: Floats, moving: Floats, outliers: Outliers) -> list[str]:
    notes = []
    if outliers != "none" and len(fixed) < (fewest := fewest_to_judge(moving)):
        notes.append(f"Too few pairs to judge (it takes {fewest}): none is rejected.")
    if not verdict.agreed and rank(fixed) > 1:
        notes.append("No linear map comes close to most pairs: check that they correspond.")
    if is_mirrored(fixed[verdict.inliers], moving[verdict.inliers]):
        notes.append("The moving points are a mirror image of the fixed ones, and so is the warp.")
    return notes
