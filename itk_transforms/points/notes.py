"""The findings of a fit."""

from collections.abc import Iterator

import numpy as np

from itk_transforms.points.arrays import Ints, distinct, rank, rms_radius
from itk_transforms.points.findings import Finding, FindingKind
from itk_transforms.points.linear import is_mirrored
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.linear_model import LinearPosterior
from itk_transforms.points.process.multiscale import can_learn
from itk_transforms.points.process.posterior import Posterior
from itk_transforms.points.robust.outliers import fewest_to_judge
from itk_transforms.points.robust.selection import Selection
from itk_transforms.wording import abridged_list

_ZOOM = 1.25  # Beyond it, the units or the magnifications differ, and not just the subjects.
MANY_REJECTED = 0.25  # With this share of the clicks rejected, the rest may be the wrong ones.

TOO_FEW_FOR_ARD = Finding(
    "note", "Too few pairs for the parameters of the ard kernel: used the default."
)
MATCHES_ALONE = Finding(
    "note",
    "Automatic pairs share their errors, so their leave-one-out distances are too small. "
    "The uncertainty assumes the error that such pairs usually have.",
)


def on_geometry(pairs: Pairs, rows: Ints, copies: Ints, correcting: bool) -> Iterator[Finding]:
    """What the places of the fixed points leave open. See `Pairs.distinct` for the rows."""
    if len(repeats := np.flatnonzero(rows[copies] != np.arange(len(pairs)))):
        yield finding_about(pairs, repeats, "note", "Pairs that repeat an earlier one count once")
    places = distinct(pairs.fixed[rows])[1]
    if len(shared := rows[np.bincount(places)[places] > 1]):
        yield finding_about(
            pairs, shared, "note", "Pairs that share a fixed point cannot all be met"
        )
    if pairs.automatic.all():
        yield MATCHES_ALONE
    if correcting:
        return
    if not can_learn(pairs.fixed[rows]):
        simpler = "similarity" if rms_radius(pairs.fixed) else "translation"
        text = f"So few pairs give a {simpler} at most, and its uncertainty is only a guess."
        yield Finding("note", text)
    elif rank(pairs.fixed) == 1:
        text = "The points lie on a line: away from it the warp is close to a similarity."
        yield Finding("note", text)


def on_selection(
    selection: Selection,
    options: Options,
    posterior: Posterior | LinearPosterior,
    rows: Ints,
    correcting: bool,
) -> Iterator[Finding]:
    """What the rejected and accepted pairs suggest. `rows` are their rows as they were given."""
    pairs, inliers = selection.pairs, selection.inliers
    fewest = fewest_to_judge(pairs.moving)
    if options.outliers != "none" and len(pairs) < fewest and not correcting:
        yield Finding("note", f"Too few pairs to judge (it takes {fewest}): none is rejected.")
    if not selection.has_consensus and rank(pairs.fixed) > 1:
        text = "No linear map comes close to most pairs: check that they correspond."
        yield Finding("no consensus", text)
    local = isinstance(posterior, Posterior) and posterior.prior.is_local
    if not local and is_mirrored(pairs.fixed[inliers], pairs.moving[inliers]):
        cannot_mirror = options.model in ("rigid", "similarity")
        outcome = "and so is the warp"
        if cannot_mirror:
            outcome = f"which no {options.model} map can follow"
        text = f"The moving points are a mirror image of the fixed ones, {outcome}."
        yield Finding("mirrored", text)
    if options.model == "rigid" and can_learn(pairs.fixed[inliers]):
        zoom = rms_radius(pairs.moving[inliers]) / rms_radius(pairs.fixed[inliers])
        if not 1 / _ZOOM < zoom < _ZOOM:
            text = f"The moving side is {zoom:.2g} times as large, which no rigid map can follow."
            yield Finding("zoomed", f"{text} Check the spacings, or fit a similarity.")
    rejected = ~inliers[~pairs.automatic]
    if rejected.sum() > MANY_REJECTED * len(rejected):
        count = f"{rejected.sum()} of the {len(rejected)} pairs"
        own = tuple(sorted(rows[~inliers & ~pairs.automatic].tolist()))
        yield Finding("many rejected", f"{count} were rejected: check that they correspond.", own)


def on_crossing(pairs: Pairs, unmet: Ints) -> Iterator[Finding]:
    if len(unmet):
        kind: FindingKind = "note" if pairs.automatic[unmet].all() else "crossing"
        yield finding_about(
            pairs, unmet, kind, "These pairs cross or merge, so no warp meets them without folding"
        )


def finding_about(pairs: Pairs, rows: Ints, kind: FindingKind, text: str) -> Finding:
    """A finding that ends with the labels of these pairs."""
    chosen = tuple(sorted(rows.tolist()))
    return Finding(kind, f"{text}: {abridged_list(pairs.labels[row] for row in chosen)}.", chosen)
