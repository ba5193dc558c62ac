"""Trying poses until one is clearly right, and choosing among the best."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from itk_transforms.errors import MatchError
from itk_transforms.images.comparing import check_images
from itk_transforms.images.start.features import Content
from itk_transforms.images.start.matching import Candidate, Matcher
from itk_transforms.images.start.poses import header_pose, rounds
from itk_transforms.images.start.significance import significance, threshold
from itk_transforms.images.start.slabs import Slab, extruded
from itk_transforms.images.steps import Steps, between
from itk_transforms.points.arrays import Floats
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping

_CLEAR = 0.5  # The support that is worth a test at once, as is twice that of the next pose.
_DECISIVE = 2.0  # The factor in significance over every other pose that ends the search.
_PEAKS = 4  # Candidates kept from a round.
_FINALISTS = 12  # Candidates tested, if no round was clear.
_SEARCHING = 0.9  # The share of the work before that.
_SEARCH_TESTS = 1e4  # About how many different maps the search can end on.
_HEADER_TESTS = 3  # Edges, and shades of either sign.
_NEAR = 4  # Nodes: about as far as the sparse matches reach.
_HEADER_SHARE = 1 / 3  # Of the best significance.
_RIVAL = 0.8  # Another pose with this share of the best one's significance leaves the choice open.
_EQUAL = 0.95  # With this share, only noise tells the two apart.
_OVERWHELMING = 2.0  # The factor by which a mirror must be more significant to cast doubt.
_STEP = 36  # Poses between two pauses.
_ADVICE = "click a few pairs of landmarks, spread over the anatomy, to start from"


class _Finalist(NamedTuple):
    candidate: Candidate
    significance: float
    mirrored: bool


def start_steps(
    fixed: sitk.Image, moving: sitk.Image, *, mask: sitk.Image | None = None
) -> Steps[Mapping]:
    """Find a rough mapping, of automatic pairs, between two images in any pose.

    It yields the fraction done after each short step. To cancel, stop iterating.

    Args:
        mask: Where in the fixed space to look, if not everywhere: its nonzero voxels.

    Raises:
        ValueError: If no pose makes the images more alike than chance, or if several do.
    """
    check_images(fixed, moving, mask)
    yield 0.0
    first = Content.of(fixed, mask)
    yield 0.0
    second = Content.of(moving)
    if first.outline.dimension != second.outline.dimension:
        raise MatchError(f"cannot find a slice in a volume: {_ADVICE}")
    slabs = [slab for slab in map(Slab.of, (first, second)) if slab]
    share = 0.5 if len(slabs) == 2 else 1
    pairs = yield from between(0, share, _pairs(first, second))
    if len(slabs) == 2 and not (pairs and np.array_equal(*pairs)):  # The headers' pose is exact.
        pairs = pairs or (yield from between(share, 1, _pairs(*map(Slab.projected, slabs))))
        pairs = pairs and extruded(slabs[0], slabs[1], *pairs)
    if not pairs:
        raise MatchError(f"the images look no more alike than unrelated ones would: {_ADVICE}")
    yield 1.0
    return fit(*pairs, automatic=np.ones(len(pairs[0]), bool))


def _pairs(first: Content, second: Content) -> Steps[tuple[Floats, Floats] | None]:
    """Points that correspond under the best pose, or the headers', if either beats chance."""
    finalists = yield from _search(first, second)
    if best := _choose(finalists):
        x, y = best.candidate.pairs
        # Headers that fit a good part of the anatomy stand. An organ may have moved, but an
        # affine map that followed it would drag the rest of the body along.
        enough = _HEADER_SHARE * best.significance
        if _near_headers(best.candidate) and _headers_significance(first, second) > enough:
            y = x
    elif _headers_significance(first, second) > threshold(_HEADER_TESTS):
        x = y = _spread_over(first)
    else:
        return None
    return x, y


def _search(fixed: Content, moving: Content) -> Steps[list[_Finalist]]:
    """The best candidates, tested. The search ends with the first round that has a clear one."""
    plan = rounds(fixed, moving)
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


def _choose(finalists: list[_Finalist]) -> _Finalist | None:
    """The most significant candidate. A mirror is chosen only if there is no other reading."""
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
            return finalist
    raise MatchError(f"the images fit each other in more than one pose: {_ADVICE}")


def _differ(first: Candidate, second: Candidate) -> bool:
    """Whether one pose is mirrored from the other, or turned by more than an eighth of a turn."""
    turn = first.pose @ np.linalg.inv(second.pose)
    return bool(np.abs(np.angle(np.linalg.eigvals(turn))).max() > np.pi / 4)


def _near_headers(candidate: Candidate) -> bool:
    """Whether most matches lie near where the headers put them."""
    distances = np.linalg.norm(np.subtract(*candidate.pairs), axis=1)
    return bool(np.median(distances) < _NEAR * candidate.matcher.spacings[0])


def _headers_significance(fixed: Content, moving: Content) -> float:
    """One map needs less evidence than the best of many, so this finds what a search cannot."""
    smaller, larger = sorted([fixed, moving], key=lambda content: content.outline.width)
    return significance(smaller, larger, lambda grid: grid)


def _spread_over(content: Content) -> Floats:
    """A few points inside the outline."""
    points = content.outline.box(content.outline.width / 4).points()
    return points[np.argsort(-content.outline.depth_at(points))[: 4**content.outline.dimension]]
