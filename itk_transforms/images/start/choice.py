"""The pose to start from.

The headers, matched patches and mutual information each propose poses, and one test decides.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import polar

from itk_transforms.errors import MatchError
from itk_transforms.images.constants import (
    CHANCE,
    CLEARLY,
    DECISIVE,
    OVERTURNING,
    SIGNIFICANT,
    TURNS,
)
from itk_transforms.images.pair import Pair, Pyramids
from itk_transforms.images.pose import Pose
from itk_transforms.images.start.edges import EdgePose, edge_steps
from itk_transforms.images.start.information import Peak, information_peaks
from itk_transforms.images.start.poses import is_turned, plane_turns
from itk_transforms.images.steps import Steps, between, with_progress
from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding

AMBIGUOUS = Finding(
    "ambiguous",
    "The images fit each other almost as well in another pose, so this one may be wrong: "
    "check it, or click a few pairs.",
)
MIRRORED = Finding(
    "mirrored",
    "The moving image fits far better as its mirror image, so its left and right may be exchanged: "
    "check its header.",
)


@dataclass(frozen=True, eq=False)
class Start:
    """The best pose, and what speaks against it.

    Attributes:
        by_edges: Its standard score by the patches, if they found it.
        headers: The headers' pose, if that is significant but has lost to an upright one. Part of
            the anatomy may have stayed there.
    """

    pose: Pose
    by_edges: float = 0.0
    findings: tuple[Finding, ...] = ()
    headers: Pose | None = None

    @property
    def is_sure(self) -> bool:
        """Whether the pose is significant: better than chance would give."""
        return self.by_edges > SIGNIFICANT or self.pose.evidence.is_significant

    @property
    def is_clear(self) -> bool:
        """Whether it is significant with a margin.

        The best of very many poses now and then just passes the test, even between two organs.
        """
        evidence = self.pose.evidence
        score = evidence.total if evidence.is_significant else 0
        return max(self.by_edges, score) > SIGNIFICANT + CHANCE

    def inverted(self) -> Start:
        headers = self.headers.inverted() if self.headers else None
        return replace(self, pose=self.pose.inverted(), headers=headers)


def start_steps(pair: Pair, thorough: bool = True) -> Steps[Start]:
    """Find how one image lies in the other. Only a `thorough` search tries other scales."""
    images = pair.whole
    if images.fixed.dimension != images.moving.dimension:
        raise MatchError("cannot find a slice in a volume")
    if not pair.is_in_order:
        return (yield from start_steps(pair.exchanged, thorough)).inverted()
    headers = Pose(pair, by_headers(images))

    # The usual poses are quick to try by patches. The rare ones wait until all else has failed.
    edges = yield from between(0, 0.3, edge_steps(pair.interiors, headers.matrix, thorough=False))
    start = (yield from with_progress(_by_edges(pair, edges), 0.3, 0.3, 1)) if edges else None
    found: list[Peak] = []
    if not (start and start.is_clear) or images.dimension == 3:  # A volume's mirrors are untried.
        yield 0.3
        turns = headers.matrix[:-1, :-1] @ _turns(images.dimension)
        found = information_peaks(images, turns)
        yield 0.4
    if not (start and start.is_clear):
        upright = yield from with_progress(_by_information(headers, found), 0.4, 0.5, 6)
        start = _better_start(upright, start, CLEARLY)
    if thorough and not start.is_sure:
        search = edge_steps(pair.interiors, headers.matrix, thorough=True)
        if edges := (yield from between(0.5, 0.9, search)):
            rare = yield from with_progress(_by_edges(pair, edges), 0.9, 0.9, 1)
            start = _better_start(start, rare, DECISIVE)

    if _keeps_headers(headers, start.pose):
        by_edges = 0 if start.pose.differs(headers) else start.by_edges
        start = Start(headers, by_edges, tuple(f for f in start.findings if f != AMBIGUOUS))
    start = yield from with_progress(_among_rivals(start, headers, found), 0.9, 1, 2)
    yield 1.0
    if _may_have_slid(start.pose, headers) and headers.evidence.is_significant:
        return replace(start, headers=headers)
    return start


def _better_start(upright: Start, by_edges: Start | None, factor: float) -> Start:
    """The patches' pose. If it is unclear, it must beat a different, upright one by this factor."""
    if by_edges is None:
        return upright
    own, other = by_edges.pose, upright.pose
    stands = by_edges.is_clear or not own.differs(other) or own.beats(other, factor)
    return by_edges if stands else upright


def _keeps_headers(headers: Pose, other: Pose) -> bool:
    """Whether the headers align the images beyond chance, and another pose is not much better.

    The two are compared per cell, since the headers may give only a small overlap. In a scan, an
    upright pose needs far more evidence: it may have followed one organ, or the next vertebra.
    """
    own, factor = headers.evidence, OVERTURNING if _may_have_slid(other, headers) else 1
    rival = other.evidence.per_cell * np.sqrt(len(own.places))
    return own.is_significant and rival < factor * own.total + CHANCE


def _may_have_slid(pose: Pose, headers: Pose) -> bool:
    is_scan = headers.pair.whole.dimension == 3
    return is_scan and pose is not headers and _is_upright(pose.matrix, headers.matrix)


def _by_edges(pair: Pair, edges: EdgePose) -> Generator[None, None, Start]:
    findings: tuple[Finding, ...] = ()
    if edges.has_rival:
        findings += (AMBIGUOUS,)
    if edges.mirror_is_better:
        findings += (MIRRORED,)
    pose = yield from Pose(pair, edges.matrix).polished()
    return Start(pose, 0 if edges.has_rival else edges.significance, findings)


def _by_information(headers: Pose, found: list[Peak]) -> Generator[None, None, Start]:
    """The best of the headers' pose and the upright peaks, each polished."""
    upright = [Pose(headers.pair, p.matrix) for p in found if _is_upright(p.matrix, headers.matrix)]
    runner_up = [pose for pose in upright if pose.differs(upright[0])][:1]
    best = headers
    for pose in upright[0], headers, *runner_up:
        polished = yield from pose.polished()
        best = polished if polished.beats(best) else best
        if best.evidence.is_significant:
            break
    return Start(best)


def _among_rivals(start: Start, headers: Pose, found: list[Peak]) -> Generator[None, None, Start]:
    """The start, tested against the best other peak that is upright, and the best that is not."""
    upright = [peak for peak in found if _is_upright(peak.matrix, headers.matrix)]
    turned = [peak for peak in found if not _is_upright(peak.matrix, headers.matrix)]
    for group, share in (upright, 1 / DECISIVE), (turned, 1):
        strong = [peak for peak in group if peak.information >= share * found[0].information]
        rivals = (Pose(headers.pair, peak.matrix) for peak in strong)
        if rival := next((each for each in rivals if each.differs(start.pose)), None):
            polished = rival.rigid(headers.pair.whole)
            yield
            start = _against_rival(start, polished, is_headers=start.pose is headers)
    return start


def _against_rival(start: Start, rival: Pose, is_headers: bool) -> Start:
    """The start or its rival, with a finding if the choice between them is not safe."""
    if not rival.differs(start.pose) or not rival.evidence.is_significant:
        return start
    own, other, finding = start.pose.evidence, rival.evidence, None
    if np.linalg.det(rival.matrix) * np.linalg.det(start.pose.matrix) < 0:
        finding = MIRRORED if other.beats(own, DECISIVE) else None
    elif not start.is_sure and other.beats(own, DECISIVE):
        return Start(rival)
    elif not is_headers and CLEARLY * other.total > own.total:
        finding = AMBIGUOUS
    if finding is None or finding in start.findings:
        return start
    return replace(start, findings=(*start.findings, finding))


def by_headers(images: Pyramids) -> Floats:
    """The map that the headers give. Two slices in different planes are laid on each other."""
    fixed, moving = images.fixed, images.moving
    matrix = images.nearest_affine(lambda points: moving.from_physical(fixed.to_physical(points)))
    if images.dimension < fixed.place.dimension:
        matrix[:-1, :-1] = polar(matrix[:-1, :-1])[0]
    return matrix


def _turns(dimension: int) -> Floats:
    """Every turn of a picture. Of a volume, only the headers' own and its mirror images."""
    if dimension == 3:
        return np.array([np.eye(3), *(np.diag(1 - 2 * axis) for axis in np.eye(3))])
    return plane_turns(TURNS)


def _is_upright(matrix: Floats, headers: Floats) -> bool:
    return not is_turned(matrix[:-1, :-1], headers[:-1, :-1])
