"""Poses by the patches of edges and shades: trying them until one is clearly right."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from itk_transforms.images.pair import Pair
from itk_transforms.images.start.features import Content
from itk_transforms.images.start.matching import Candidate, Matcher
from itk_transforms.images.start.poses import header_pose, rounds
from itk_transforms.images.start.significance import significance, threshold
from itk_transforms.images.start.slabs import Slab, extruded
from itk_transforms.images.steps import Steps, between
from itk_transforms.points.arrays import Floats

_CLEAR = 0.5  # The support that is worth a test at once, as is twice that of the next pose.
_DECISIVE = 2.0  # The factor in significance over every other pose that ends the search.
_PEAKS = 4  # Candidates kept from a round.
_FINALISTS = 12  # Candidates tested, if no round was clear.
_SEARCHING = 0.9  # The share of the work before that.
_SEARCH_TESTS = 1e4  # About how many different maps the search can end on.
_NEAR = 4  # Nodes: about as far as the sparse matches reach.
_RIVAL = 0.8  # Another pose with this share of the best one's significance leaves the choice open.
_EQUAL = 0.95  # With this share, only noise tells the two apart.
_OVERWHELMING = 2.0  # The factor by which a mirror must be more significant to cast doubt.
_STEP = 36  # Poses between two pauses.
_USUAL_ROUNDS = 2  # Both kinds of feature, at the likeliest scale.


class _Finalist(NamedTuple):
    candidate: Candidate
    significance: float
    mirrored: bool


class EdgePose(NamedTuple):
    """Points that correspond under the best pose, and what speaks against it."""

    fixed: Floats
    moving: Floats
    has_rival: bool = False
    mirror_is_better: bool = False


def edge_steps(pair: Pair, thorough: bool) -> Steps[EdgePose | None]:
    """The pose in which the images' patches match, if one beats chance.

    Only a `thorough` search tries other scales, and the tilts of a volume.
    """
    first, second = (Content.of(s.image, s.mask, s.outline) for s in (pair.fixed, pair.moving))
    yield 0.0
    slabs = [slab for slab in map(Slab.of, (first, second)) if slab]
    if len(slabs) < 2:
        return (yield from _pose(first, second, thorough))
    found = yield from between(0, 0.5, _pose(first, second, thorough))
    flat = [slab.projected() for slab in slabs]
    found = found or (yield from between(0.5, 1, _pose(flat[0], flat[1], thorough)))
    if found is None:
        return None
    fixed, moving = extruded(slabs[0], slabs[1], found.fixed, found.moving)
    return found._replace(fixed=fixed, moving=moving)


def _pose(first: Content, second: Content, thorough: bool) -> Steps[EdgePose | None]:
    """The best pose, if it beats chance."""
    finalists = yield from _search(first, second, thorough)
    if not (chosen := _choose(finalists)):
        return None
    best, rivals = chosen
    x, y = best.candidate.pairs
    mirrors = [rival.mirrored != best.mirrored for rival in rivals]
    return EdgePose(x, y, has_rival=not all(mirrors), mirror_is_better=any(mirrors))


def _search(fixed: Content, moving: Content, thorough: bool) -> Steps[list[_Finalist]]:
    """The best candidates, tested. The search ends with the first round that has a clear one."""
    plan = rounds(fixed, moving)[: None if thorough else _USUAL_ROUNDS]
    matcher_at, header = cache(partial(Matcher, fixed, moving)), header_pose(fixed, moving)
    total, done = sum(len(poses) for _, poses, _ in plan), 0
    leaders: list[Candidate] = []

    @cache
    def tested(rough: Candidate) -> _Finalist:
        matcher, candidate = rough.matcher, rough.matcher.polished(rough)
        score = significance(matcher.source, matcher.target, candidate.mapped)
        return _Finalist(candidate, score, bool(np.linalg.det(candidate.pose @ header) < 0))

    for scale, poses, kind in plan:
        matcher, candidates = matcher_at(scale, kind), []
        for index, pose in enumerate(poses if len(matcher.probes) else []):
            if index % _STEP == 0:
                yield _SEARCHING * (done + index) / total
            candidates.append(matcher.match(pose))
        done += len(poses)
        leaders += (peaks := _peaks(candidates))
        if len(peaks) > 1 and peaks[0].support > min(_CLEAR, 2 * peaks[1].support):
            finalists = [tested(peak) for peak in peaks if peak.merit >= peaks[0].merit / 2]
            if _is_settled(finalists):
                return finalists
    finalists = []
    for leader in sorted(leaders, key=lambda leader: -leader.support)[:_FINALISTS]:
        yield _SEARCHING
        finalists.append(tested(leader))
    return finalists


def _is_settled(finalists: list[_Finalist]) -> bool:
    """Whether one pose is so far ahead that no later round would change the choice."""
    best = max(finalists, key=lambda finalist: finalist.significance)
    # A mirror must be beyond doubt, or a later round may offer a reading without it.
    least = threshold(_SEARCH_TESTS) * (_OVERWHELMING if best.mirrored else 1)
    rivals = [
        f.significance
        for f in finalists
        if f.mirrored == best.mirrored and _differ(f.candidate, best.candidate)
    ]
    return best.significance > max(least, _DECISIVE * max(rivals, default=0))


def _peaks(candidates: list[Candidate]) -> list[Candidate]:
    """The few with most merit, best first, that differ from each other in pose."""
    peaks: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.merit):
        if len(peaks) < _PEAKS and all(_differ(candidate, peak) for peak in peaks):
            peaks.append(candidate)
    return peaks


def _choose(finalists: list[_Finalist]) -> tuple[_Finalist, list[_Finalist]] | None:
    """The most significant candidate, and its rivals. A mirror needs there to be no other."""
    passed = [f for f in finalists if f.significance > threshold(_SEARCH_TESTS)]
    if not passed:
        return None
    # Once the images are known to be related, a pose that rivals the best needs less evidence.
    strongest = max(finalist.candidate.support for finalist in passed)
    readings = passed + [
        finalist
        for finalist in finalists
        if finalist.candidate.support > strongest / _OVERWHELMING
        and finalist.significance > threshold(1)
    ]
    best = max(readings, key=lambda finalist: (not finalist.mirrored, finalist.significance))
    rivals = [
        other
        for other in passed
        if _differ(best.candidate, other.candidate)
        and other.significance
        > best.significance * (_RIVAL if other.mirrored == best.mirrored else _OVERWHELMING)
    ]
    for finalist in [best, *rivals]:  # Among equals, the headers decide.
        equal = finalist.significance > _EQUAL * best.significance
        if not rivals or (equal and _near_headers(finalist.candidate)):
            return finalist, []
    return best, rivals


def _near_headers(candidate: Candidate) -> bool:
    """Whether most matches lie near where the headers put them."""
    distances = np.linalg.norm(np.subtract(*candidate.pairs), axis=1)
    return bool(np.median(distances) < _NEAR * candidate.matcher.spacings[0])


def _differ(first: Candidate, second: Candidate) -> bool:
    """Whether one pose is mirrored from the other, or turned by more than an eighth of a turn."""
    turn = first.pose @ np.linalg.inv(second.pose)
    return bool(np.abs(np.angle(np.linalg.eigvals(turn))).max() > np.pi / 4)
