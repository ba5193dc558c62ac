"""The findings of a fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from itk_transforms.points.arrays import Bools, Floats, Ints, distinct, radius, rank
from itk_transforms.points.findings import Finding
from itk_transforms.points.linear import is_mirrored
from itk_transforms.points.process.multiscale import can_learn
from itk_transforms.points.robust.outliers import Outliers, Verdict, fewest_to_judge
from itk_transforms.wording import listed

_MANY = 0.25  # With this share of the user's pairs rejected, the rest may be the wrong ones.


def geometry_notes(
    fixed: Floats, rows: Ints, copies: Ints, names: Sequence[str]
) -> Iterator[Finding]:
    def about(chosen: Ints, text: str) -> Finding:
        chosen = np.sort(chosen)
        return Finding("note", f"{text}: {listed(names[r] for r in chosen)}.", (*chosen.tolist(),))

    if len(repeats := np.flatnonzero(rows[copies] != np.arange(len(fixed)))):
        yield about(repeats, "Pairs that repeat an earlier one count once")
    places = distinct(fixed[rows])[1]
    if len(shared := rows[np.bincount(places)[places] > 1]):
        yield about(shared, "Pairs that share a fixed point cannot all be met")
    if not can_learn(fixed[rows]):
        simpler = "similarity" if radius(fixed) else "translation"
        yield Finding(
            "note", f"So few pairs give a {simpler}, and its uncertainty is only a guess."
        )
    elif rank(fixed) == 1:
        text = "The points lie on a line: away from it the warp is close to a similarity."
        yield Finding("note", text)


def verdict_notes(
    verdict: Verdict, fixed: Floats, moving: Floats, automatic: Bools, outliers: Outliers
) -> Iterator[Finding]:
    if outliers != "none" and len(fixed) < (fewest := fewest_to_judge(moving)):
        yield Finding("note", f"Too few pairs to judge (it takes {fewest}): none is rejected.")
    if not verdict.agreed and rank(fixed) > 1:
        text = "No linear map comes close to most pairs: check that they correspond."
        yield Finding("no consensus", text)
    if is_mirrored(fixed[verdict.inliers], moving[verdict.inliers]):
        text = "The moving points are a mirror image of the fixed ones, and so is the warp."
        yield Finding("mirrored", text)
    own = verdict.inliers[~automatic]
    if (~own).sum() > _MANY * len(own):
        text = f"{(~own).sum()} of the {len(own)} pairs were rejected: check that they correspond."
        yield Finding("many rejected", text)
