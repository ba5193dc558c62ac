"""A pose for each piece of tissue. They are laid on the glass by hand, and shift and turn apart."""

from collections import abc
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TypeAlias, cast

import numpy as np
from scipy import ndimage

from itk_transforms.images.constants import APART, DECISIVE, SPECK
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.pieces import Pieces
from itk_transforms.images.pose import Pose
from itk_transforms.images.refine.clicks import on_dense, standing_for
from itk_transforms.images.slides.glass import joined_warp
from itk_transforms.images.start import start_steps
from itk_transforms.images.start.choice import Start
from itk_transforms.images.steps import Steps, between, in_turn
from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.voxels.content import has_bright_background
from itk_transforms.voxels.description import inherit
from itk_transforms.voxels.grid import Grid, block_slices, bounding_block, enclosing_box
from itk_transforms.voxels.padding import nan_outside_mask, without_padding

Register: TypeAlias = Callable[[Start], Steps[Mapping]]

MOST_PIECES = 12  # If there are more, as in a tissue microarray, they keep the pose of the whole.
_CANDIDATES = 3  # Moving pieces that are tried for each fixed one.
_SHARES = 0.15, 0.95  # The fractions done when the poses, and then the pieces' warps, are found.


def piecewise_steps(pair: Pair, register: Register) -> Steps[Mapping]:
    """`register` from the pose of the whole; or each piece from its own, if that is far better."""
    paired, bent = _SHARES
    fixed, moving = pair.fixed.pieces, pair.moving.pieces
    poses = yield from between(0, paired, _poses(pair, fixed, moving))
    if isinstance(poses, Start):
        one = yield from between(paired, 1, register(poses))
        missing = _unpartnered_findings(pair, fixed, moving, dict.fromkeys(fixed.numbers, one))
        return replace(one, findings=tuple(dict.fromkeys([*one.findings, *missing])))

    found = yield from between(paired, bent, in_turn([*map(register, poses.values())]))
    parts = {n: cast(DenseEstimate, each.initial) for n, each in zip(poses, found, strict=True)}
    dense, folding = yield from between(
        bent, 1, joined_warp(fixed, parts, Grid.of(pair.fixed.image))
    )
    points = np.concatenate([mapping.fixed[:: len(found)] for mapping in found])
    result = on_dense(standing_for(dense, points), dense, found[0].options)
    findings = []
    for number, mapping in zip(poses, found, strict=True):
        where = f"In the piece around {fixed.place(number)}: " if len(fixed.numbers) > 1 else ""
        findings += [replace(finding, text=where + finding.text) for finding in mapping.findings]
    named = (
        *_piece_findings(fixed, parts, folding),
        *_unpartnered_findings(pair, fixed, moving, parts),
    )
    return replace(result, findings=(*named, *findings))


def _poses(pair: Pair, fixed: Pieces, moving: Pieces) -> Steps[Start | dict[int, Start]]:
    """The pose of the whole image, or the poses of the pieces by their numbers."""
    # The search's resolution follows the picture's width, so of a biopsy it sees only the outline.
    is_sparse = pair.fixed.outline.width**2 < SPECK * pair.fixed.pyramid.width**2
    counts = len(fixed.numbers), len(moving.numbers)
    if is_sparse and counts == (1, 1):
        own = Pair(_side_of_piece(pair.fixed, fixed, 1), _side_of_piece(pair.moving, moving, 1))
        return {1: (yield from start_steps(own))}
    if max(counts) > MOST_PIECES or not (is_sparse or min(counts) > 1):
        return (yield from start_steps(pair))
    whole = yield from between(0, 1 / 3, start_steps(pair, thorough=False))
    if is_sparse or not _fits_all(whole, fixed):
        starts = yield from between(1 / 3, 1, _starts(whole, fixed, moving))
        if any(_has_own_pose(start.pose, whole.pose) for start in starts.values()):
            return starts
    return whole if whole.is_sure else (yield from between(1, 1, start_steps(pair)))


def _fits_all(whole: Start, fixed: Pieces) -> bool:
    evidence = whole.pose.evidence
    numbers = fixed.at(whole.pose.pair.fixed.pyramid.to_physical(evidence.places))
    return all(evidence[numbers == number].is_significant for number in fixed.numbers)


def _has_own_pose(own: Pose, whole: Pose) -> bool:
    """Whether a piece fits far better in a pose of its own, which is not the whole's."""
    images = own.pair.whole
    other = Pose(own.pair, images.nearest_affine(images.local(whole.mapping)))
    return own.differs(other) and own.evidence.beats(other.evidence, DECISIVE)


def _starts(whole: Start, fixed: Pieces, moving: Pieces) -> Steps[dict[int, Start]]:
    """The pose of each fixed piece that has a clear one, in what the larger ones have left free."""
    pair, free, starts = whole.pose.pair, moving, {}
    for number, shares in enumerate(pairwise(np.linspace(0, 1, len(fixed.numbers) + 1)), 1):
        points, side = fixed.points(number), _side_of_piece(pair.fixed, fixed, number)
        area = len(points) / np.count_nonzero(fixed.labels) * np.count_nonzero(moving.labels)
        others = _likeliest(free, whole.pose.mapping(points.mean(axis=0)), area)
        pairs = [Pair(side, _side_of_piece(pair.moving, moving, other)) for other in others]
        if start := (yield from between(*shares, _first_clear(pairs))):
            taken = fixed.at(start.pose.mapping.inverse(free.grid.points())) == number
            free = replace(free, labels=free.labels * ~taken.reshape(free.labels.shape))
            starts[number] = start
    return starts


def _likeliest(pieces: Pieces, place: Floats, area: float) -> list[int]:
    """The few pieces that are nearest to a place and most like an area in size, the best first.

    Serial sections on one slide look alike, so only their places tell them apart.
    """
    width, costs = np.linalg.norm(pieces.grid.size * pieces.grid.spacing), {}
    for number in pieces.numbers:
        if len(points := pieces.points(number)) > SPECK * area:
            gap = np.linalg.norm(points.mean(axis=0) - place)
            costs[number] = gap / width + APART * abs(np.log(len(points) / area))
    return sorted(costs, key=costs.__getitem__)[:_CANDIDATES]


def _first_clear(pairs: list[Pair]) -> Steps[Start | None]:
    """The first clear pose of these pairs; one that is turned over only if there is no other."""
    searches = [start_steps(pair, thorough=False) for pair in pairs]
    if pairs:  # Only the likeliest pair is worth a thorough search.
        searches.append(start_steps(pairs[0]))
    flipped = None
    for row, search in enumerate(searches):
        start = yield from between(row / len(searches), (row + 1) / len(searches), search)
        if start.is_clear and np.linalg.det(start.pose.matrix) > 0:
            return start
        if start.is_clear and flipped is None:
            flipped = start
    return flipped


def _side_of_piece(side: Side, pieces: Pieces, number: int) -> Side:
    """The part of an image around one piece, unknown where another is nearer."""
    piece = pieces.labels == number
    own, others = (ndimage.distance_transform_edt(~each) for each in (piece, pieces.labels > 0))
    margin = APART * np.sqrt(piece.sum())
    around = bounding_block(pieces.grid.image((own < margin + 2).view(np.uint8)))
    grid = Grid.of(side.image)
    start, size = enclosing_box(grid.to_index(around.corners), grid)
    image = grid.block(start, size).place(
        inherit(without_padding(side.image)[block_slices(start, size)], side.image)
    )
    return Side(
        nan_outside_mask(image, pieces.grid.image((own <= others).view(np.uint8))), side.mask
    )


def _piece_findings(
    fixed: Pieces, parts: dict[int, DenseEstimate], folding: list[int]
) -> Iterator[Finding]:
    yield from (fixed.without_partner(number) for number in fixed.numbers if number not in parts)
    for number in folding:
        yield fixed.finding(
            "crossing",
            number,
            "is aligned, but the glass beside it folds: tissue may show twice there, and points "
            "may be carried back wrongly. Register it alone with a mask.",
        )
    if len(fixed.numbers) > 1:
        yield Finding(
            "note", f"Each of the {len(fixed.numbers)} pieces of tissue was matched alone."
        )


def _unpartnered_findings(
    pair: Pair, fixed: Pieces, moving: Pieces, parts: abc.Mapping[int, Transform]
) -> Iterator[Finding]:
    """A finding for each piece that these transforms lay on the other slide's bare glass."""
    if not has_bright_background(pair.moving.image):
        return
    met: set[int] = set()
    for number, part in parts.items():
        there = part(fixed.points(number))
        covered = {*moving.at(there[moving.grid.contains(there)]).tolist()} - {0}
        met |= covered
        if not covered and len(fixed.numbers) > 1:
            yield fixed.without_partner(number)
    for number in sorted(set(moving.numbers) - met):
        where = f"The piece of the moving image around {moving.place(number)}"
        yield Finding("note", f"{where} has no partner: do not carry what lies in it.")
