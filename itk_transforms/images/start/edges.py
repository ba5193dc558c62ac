"""Poses from matching patches, which are tried until one is clearly right.

The patches hold the structure tensor ("edges") or the band-passed intensity ("shades").
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.linalg import polar

from itk_transforms.images.constants import CLEARLY, DECISIVE, PEAKS, SIGNIFICANT
from itk_transforms.images.pair import Pyramids
from itk_transforms.images.start.features import significance
from itk_transforms.images.start.matching import Candidate, Matcher
from itk_transforms.images.start.poses import is_turned, rounds
from itk_transforms.images.start.slabs import Slabs
from itk_transforms.images.steps import Steps, between
from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel

_STEP = 36  # Poses that are tried between two reports of progress.


@dataclass(frozen=True, eq=False)
class EdgePose:
    """An affine map between the pyramids, its standard score, and what speaks against it."""

    matrix: Floats
    significance: float
    is_mirrored: bool
    has_rival: bool = False
    mirror_is_better: bool = False


def edge_steps(images: Pyramids, headers: Floats, thorough: bool) -> Steps[EdgePose | None]:
    """The pose in which the images' patches match, if one beats chance.

    Only a `thorough` search tries other scales, and the tilts of a volume.
    """
    turn = polar(headers[:-1, :-1])[0]
    if not (slabs := Slabs.of(images)):
        return _best_pose((yield from _search(images, turn, thorough)))
    handedness = float(np.linalg.det(turn))
    if found := _best_pose((yield from between(0, 0.5, _search(images, turn, thorough)))):
        return replace(found, matrix=slabs.unstretched(found.matrix, handedness))
    from_above = _search(slabs.projected(), slabs.in_plane(turn), thorough)
    found = _best_pose((yield from between(0.5, 1, from_above)))
    if found is None:
        return None
    return replace(found, matrix=slabs.raised(found.matrix, handedness))


def _search(images: Pyramids, header: Floats, thorough: bool) -> Steps[list[EdgePose]]:
    """The best candidates, tested. The search ends with the first round that has a clear one."""
    plan = rounds(images, header)
    plan = [each for each in plan if thorough or each.is_usual]
    total, done = sum(len(each.turns) for each in plan), 0
    matcher_at = cache(partial(Matcher, images))
    leaders: list[Candidate] = []

    @cache
    def tested(rough: Candidate) -> EdgePose:
        matrix = rough.matcher.polished(rough).matrix
        is_mirrored = bool(np.linalg.det(matrix) * np.linalg.det(header) < 0)
        return EdgePose(matrix, significance(images, matrix), is_mirrored)

    for scale, turns, kind, _ in plan:
        matcher, candidates = matcher_at(scale, kind), list[Candidate]()
        if len(matcher.probes):
            for first in range(0, len(turns), _STEP):
                yield (done + first) / total
                candidates += in_parallel(matcher.match, list(turns[first : first + _STEP]))
        done += len(turns)
        if not (peaks := _peaks(candidates)):
            continue
        leaders += peaks
        contenders = [peak for peak in peaks if peak.merit >= peaks[0].merit / DECISIVE]
        stands_out = len(contenders) < len(peaks) or peaks[0].support > 1 / 2
        if stands_out:
            yield done / total
            finalists = list(in_parallel(tested, contenders))
            if _is_settled(finalists):
                return finalists
    yield 1.0
    leaders.sort(key=lambda leader: -leader.support)
    return list(in_parallel(tested, leaders[: 2 * PEAKS]))


def _peaks(candidates: list[Candidate]) -> list[Candidate]:
    """The few with most merit, best first, that are turned from each other."""
    peaks: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.merit):
        if len(peaks) < PEAKS and all(is_turned(candidate.linear, p.linear) for p in peaks):
            peaks.append(candidate)
    return peaks


def _is_settled(finalists: list[EdgePose]) -> bool:
    """Whether one pose is so far ahead that no later round would change the choice."""
    best = max(finalists, key=lambda finalist: finalist.significance)
    # A mirror must be beyond doubt, or a later round may offer a reading without it.
    least = SIGNIFICANT * (DECISIVE if best.is_mirrored else 1)
    alike = [each for each in _turned_from(best, finalists) if each.is_mirrored == best.is_mirrored]
    return best.significance > max([least, *(DECISIVE * each.significance for each in alike)])


def _best_pose(finalists: list[EdgePose]) -> EdgePose | None:
    """The most significant pose. A mirror image is taken only if no other pose is significant."""
    if not (passed := [each for each in finalists if each.significance > SIGNIFICANT]):
        return None
    best = max(passed, key=lambda each: (not each.is_mirrored, each.significance))
    others = _turned_from(best, passed)

    def has_other(mirrored: bool, share: float) -> bool:
        scores = [each.significance for each in others if each.is_mirrored == mirrored]
        return max(scores, default=0) > share * best.significance

    return replace(
        best,
        has_rival=has_other(best.is_mirrored, 1 / CLEARLY),
        mirror_is_better=has_other(not best.is_mirrored, DECISIVE),
    )


def _turned_from(best: EdgePose, poses: list[EdgePose]) -> list[EdgePose]:
    return [each for each in poses if is_turned(each.matrix[:-1, :-1], best.matrix[:-1, :-1])]
