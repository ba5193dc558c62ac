"""What became of each click that corrects an earlier result."""

from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.notes import naming
from itk_transforms.points.process.posterior import Prior
from itk_transforms.points.robust.outliers import fewest_to_judge
from itk_transforms.points.transforms.estimate import Reframed

_SHORTFALL = 0.1  # Of the largest correction: a click that is left nearer than this is met,
_DEVIATIONS = 3.0  # and so is one within this many standard deviations of its noise.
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
    if mapping.automatic.any():  # The dense stage has already heeded the clicks.
        moved = np.where(used, np.abs(mapping.leave_one_out[rows] - left), moved)
    largest = (moved + left)[used].max(initial=0)
    noise_is_known = mapping.options.noise_given or not _is_local(mapping)
    met = used & (left <= tolerances(moving, largest, mapping.noise[rows], noise_is_known))
    return list(map(Correction, rows.tolist(), moved.tolist(), left.tolist(), met.tolist()))


def tolerances(moving: Floats, largest: float, noise: Floats, noise_is_known: bool) -> Floats:
    """How near each click must be left to count as met. `largest` is the largest correction.

    A few clicks learn as noise whatever they disagree on, so their noise excuses no miss.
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
    alone = _is_correction(mapping) & _is_local(mapping)
    used = alone & mapping.inliers
    if not mapping.automatic.any() and used.sum() >= fewest_to_judge(mapping.moving):
        moves = mapping.moving[used] - mapping.before_steps(mapping.fixed[used])
        if mapping.leave_one_out[used].sum() < np.linalg.norm(moves, axis=1).sum() / 2:
            return np.zeros_like(alone)
    return alone


def with_unmet_named(mapping: Mapping) -> Mapping:
    """The mapping, with findings that name each click that it does not meet, and say why."""
    findings = [finding for finding in mapping.findings if finding.kind not in _OWN_KINDS]
    if len(rejected := np.flatnonzero(~mapping.inliers & ~mapping.automatic)):
        text = "The other pairs contradict these clicks, which are met only if trusted or pinned"
        findings.append(naming(mapping.pairs, rejected, "contradicted", text))
    crossing = {row for finding in findings if finding.kind == "crossing" for row in finding.rows}
    short = [c.row for c in corrections(mapping) if not c.met and mapping.inliers[c.row]]
    if short := [row for row in short if row not in crossing]:
        text = "These clicks are not met, because the pairs around them ask for something else"
        findings.append(naming(mapping.pairs, np.array(short), "not met", text))
    return replace(mapping, findings=tuple(findings))


def _is_correction(mapping: Mapping) -> Bools:
    own = ~mapping.automatic & (mapping.initial is not None)
    return own & mapping.trusted if mapping.automatic.any() else own


def _is_local(mapping: Mapping) -> bool:
    return isinstance(mapping.prior, Prior) and mapping.prior.is_local


def _in_true_proportions(mapping: Mapping) -> Mapping | None:
    """The fit itself, if this mapping only restates it between stretched images."""
    if mapping.prior is None and isinstance(mapping.initial, Reframed):
        inner = mapping.initial.estimate
        return inner if isinstance(inner, Mapping) else None
    return None
