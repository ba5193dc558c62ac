"""What became of each click that corrects an earlier result."""

from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.notes import finding_about
from itk_transforms.points.process.posterior import Prior
from itk_transforms.points.robust.outliers import fewest_to_judge
from itk_transforms.points.transforms.estimate import Reframed

# A click is met if the mapping misses it by less than this share of the largest correction, or by
# less than this many standard deviations of its noise.
_SHORTFALL = 0.1
_DEVIATIONS = 3.0
_ROUNDING = 1e-6  # Of the size of the coordinates.
_OWN_KINDS = ("contradicted", "not met")


@dataclass(frozen=True)
class Correction:
    """One click. Its lengths are in the moving space, and neither is an accuracy.

    Attributes:
        row: Its row among the mapping's pairs.
        moved: How far the correction moved the clicked place.
        left: How far that place still is from the click.
    """

    row: int
    moved: float
    left: float
    met: bool


def corrections(mapping: Mapping) -> list[Correction]:
    """The user's pairs over `initial`. Among matches, only the trusted ones are corrections."""
    if inner := _in_true_proportions(mapping):
        assert isinstance(mapping.initial, Reframed)
        zoom = float(mapping.initial.after.matrix[0, 0])
        return [replace(c, moved=c.moved * zoom, left=c.left * zoom) for c in corrections(inner)]
    rows = np.flatnonzero(_is_correction(mapping))
    if not len(rows):
        return []
    fixed, moving, used = mapping.fixed[rows], mapping.moving[rows], mapping.inliers[rows]
    before, after = mapping.before_steps(fixed), mapping(fixed)
    moved, left = np.linalg.norm(after - before, axis=1), np.linalg.norm(moving - after, axis=1)
    if mapping.automatic.any():  # `initial` already follows the clicks, so it is no "before".
        moved = np.where(used, np.abs(mapping.leave_one_out[rows] - left), moved)
    largest = (moved + left)[used].max(initial=0)
    noise_is_known = mapping.options.noise_given or not _is_local(mapping)
    met = used & (left <= click_tolerances(moving, largest, mapping.noise[rows], noise_is_known))
    return list(map(Correction, rows.tolist(), moved.tolist(), left.tolist(), met.tolist()))


def click_tolerances(moving: Floats, largest: float, noise: Floats, noise_is_known: bool) -> Floats:
    """How near the mapping must come to each click to meet it, given the `largest` correction.

    Noise that was learned from only a few clicks is just their disagreement, so it is not allowed
    for.
    """
    least = _SHORTFALL * largest + _ROUNDING * np.abs(moving).max()
    if noise_is_known or len(moving) >= fewest_to_judge(moving):
        return np.asarray(np.maximum(least, _DEVIATIONS * np.linalg.norm(noise, axis=1)))
    return np.full(len(moving), least)


def stands_alone(mapping: Mapping) -> Bools:
    """The clicks that correct only their own spots.

    Without such a click its place stays as wrong as it was, so its leave-one-out distance is the
    size of the correction, and says nothing of the result's accuracy. Pairs do measure
    it if there are enough of them, and they predict most of each other's moves.
    """
    mapping = _in_true_proportions(mapping) or mapping
    local_clicks = _is_correction(mapping) & _is_local(mapping)
    used = local_clicks & mapping.inliers
    if not mapping.automatic.any() and used.sum() >= fewest_to_judge(mapping.moving):
        moves = mapping.moving[used] - mapping.before_steps(mapping.fixed[used])
        if mapping.leave_one_out[used].sum() < np.linalg.norm(moves, axis=1).sum() / 2:
            return np.zeros_like(local_clicks)
    return local_clicks


def with_unmet_named(mapping: Mapping) -> Mapping:
    """The mapping, with findings that name each click that it does not meet, and say why."""
    findings = [finding for finding in mapping.findings if finding.kind not in _OWN_KINDS]
    if len(rejected := np.flatnonzero(~mapping.inliers & ~mapping.automatic)):
        text = "The other pairs contradict these clicks, which are met only if trusted or pinned"
        findings.append(finding_about(mapping.pairs, rejected, "contradicted", text))
    crossing = {row for finding in findings if finding.kind == "crossing" for row in finding.rows}
    unmet = [c.row for c in corrections(mapping) if not c.met and mapping.inliers[c.row]]
    unmet = [row for row in unmet if row not in crossing]
    if unmet:
        text = "These clicks are not met, because the pairs around them ask for something else"
        findings.append(finding_about(mapping.pairs, np.array(unmet), "not met", text))
    return replace(mapping, findings=tuple(findings))


def _is_correction(mapping: Mapping) -> Bools:
    if mapping.initial is None:
        return np.zeros_like(mapping.automatic)
    clicked = ~mapping.automatic
    return clicked & mapping.trusted if mapping.automatic.any() else clicked


def _is_local(mapping: Mapping) -> bool:
    return isinstance(mapping.prior, Prior) and mapping.prior.is_local


def _in_true_proportions(mapping: Mapping) -> Mapping | None:
    """The fit itself, if this mapping only restates it between stretched images."""
    if mapping.prior is None and isinstance(mapping.initial, Reframed):
        inner = mapping.initial.estimate
        return inner if isinstance(inner, Mapping) else None
    return None
