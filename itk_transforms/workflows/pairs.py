"""A job's landmark pairs: read from its files, placed on their images, and paired."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.read import both, load, only, owners
from itk_transforms.files.landmarks.spaces import PHYSICAL
from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.landmarks import (
    BY_ORDER,
    Landmarks,
    match,
    name_rows,
    select,
    went_by_order,
)
from itk_transforms.points.mapping import Mapping
from itk_transforms.wording import listed
from itk_transforms.workflows.job import Job, Request

_UNORDERED = "If the two lists are in no common order, add `unordered=True`."


@dataclass(frozen=True)
class Sides:
    """Paired landmarks in LPS, and what their files say of them."""

    fixed: Landmarks
    moving: Landmarks
    spaces: tuple[str, ...]  # that each file was read in
    trusted: list[int]  # rows
    automatic: list[int]
    excluded: dict[int, tuple[str, Floats, Floats]]  # label and points, by row in the file
    notes: list[str]  # how the pairs came about, where that does not go without saying
    could_be_unordered: bool

    def trusted_with(self, labels: Sequence[str]) -> list[int]:
        return sorted({*self.trusted, *_trusted_rows(self.fixed, self.moving, labels)})

    def clicks(self) -> "Sides | None":
        """Without the automatic pairs. None if no others are left."""
        rows = sorted(set(range(len(self.fixed))).difference(self.automatic))
        if not rows:
            return None
        fixed, moving = (
            Landmarks(side.points[rows], tuple(side.labels[row] for row in rows))
            for side in (self.fixed, self.moving)
        )
        trusted = [rows.index(row) for row in self.trusted]
        return replace(self, fixed=fixed, moving=moving, trusted=trusted, automatic=[])

    def notes_on(self, mapping: Mapping) -> list[str]:
        """The notes, with a hint if the fit suggests that the lists do not correspond."""
        lost = {"no consensus", "many rejected"} & {finding.kind for finding in mapping.findings}
        return self.notes + [_UNORDERED] * bool(lost and self.could_be_unordered)


def read_sides(
    job: Request,
    paths: Sequence[Path],
    fixed: Image | None,
    moving: Image | None,
    overrule: bool = True,
) -> Sides | None:
    """The landmarks of one file with both sides, or of two files, paired.

    Unless they may `overrule` it, the job's spaces do not apply to a file that states its own.
    """
    if not paths:
        return None
    lists = load(paths[0])
    if len(paths) == 1 or (len(lists) == 2 and paths[0].samefile(paths[1])):
        names = (owners(s.data, s.path) if s else set() for s in (fixed, moving))
        first, second = both(lists, *names)
    else:
        first, second = only(lists), only(load(paths[1]))
    if isinstance(job, Job) and fixed is None:
        first, second = map(_without_guess, (first, second))
    # `space` is for a file that is silent, and must not overrule its partner that is not.
    spaces = (
        None
        if side.stated and not overrule
        else own or (None if side.stated and not other.stated else job.space)
        for own, side, other in (
            (job.fixed_space, first, second),
            (job.moving_space, second, first),
        )
    )
    ours, theirs = map(_placed, (first, second), (fixed, moving), spaces)
    given, read_in = (ours[0], theirs[0]), (ours[1], theirs[1])
    side_by_side = first.source == second.source and first.labels == second.labels
    rows, partners, notes = _by_shape(*given) if job.unordered else _as_listed(*given, side_by_side)
    marks = np.array(first.marks or [""] * len(given[0]))[rows]
    if not (kept := marks != "excluded").any():
        raise ValueError(f"{first.source}: every pair has inlier 0")
    pixels_to_lps = [space in PHYSICAL for space in read_in] == [False, True]
    chosen = partial(select, *given, section=moving is not None or pixels_to_lps)
    used, every = chosen(rows[kept], partners[kept]), chosen(rows, partners)
    excluded = {
        row: (every[0].labels[row], every[0].points[row], every[1].points[row])
        for row in np.flatnonzero(~kept).tolist()
    }
    if labels := [label for label, _, _ in excluded.values()]:
        notes.append(f"Left out the pairs whose inlier was set to 0: {listed(labels)}.")
    return Sides(
        used[0],
        used[1],
        read_in,
        trusted=np.flatnonzero(marks[kept] == "trusted").tolist(),
        automatic=np.flatnonzero(marks[kept] == "automatic").tolist(),
        excluded=excluded,
        notes=notes,
        could_be_unordered=not (job.unordered or side_by_side),
    )


def _without_guess(listing: Listing) -> Listing:
    """A bare x and y are as often pixels as millimetres, and a mapping must know which."""
    return replace(listing, usual=None) if listing.spaces == ("lps", "index") else listing


def _as_listed(
    fixed: Landmarks, moving: Landmarks, side_by_side: bool
) -> tuple[Ints, Ints, list[str]]:
    try:
        rows, partners = match(fixed, moving)
    except ValueError as error:
        if len(fixed) == len(moving):
            raise
        raise ValueError(f"{str(error).removesuffix('.')}. {_UNORDERED}") from None
    by_order = not side_by_side and went_by_order(fixed, moving, rows, partners)
    return rows, partners, [BY_ORDER] * by_order


def _by_shape(fixed: Landmarks, moving: Landmarks) -> tuple[Ints, Ints, list[str]]:
    from itk_transforms.points.unordered import match_points

    found = match_points(fixed.points[fixed.placed], moving.points[moving.placed])
    rows, partners = (
        np.flatnonzero(s.placed)[n] for s, n in zip((fixed, moving), found.T, strict=True)
    )
    notes = [f"Paired {len(rows)} landmarks by their arrangement, not by label or order."]
    for side, marks, used in ("fixed", fixed, rows), ("moving", moving, partners):
        if len(alone := np.setdiff1d(np.flatnonzero(marks.placed), used)):
            notes.append(f"Left out {side} landmarks without a partner: {name_rows(marks, alone)}.")
    return rows, partners, notes


def _placed(listing: Listing, on: Image | None, space: str | None) -> tuple[Landmarks, str]:
    """The points on their image, and their space."""
    image = on and (on.stored if on.data is None else on.data)
    space = listing.space_in(image, space)
    return listing.read_as(space, image), space


def _trusted_rows(fixed: Landmarks, moving: Landmarks, labels: Sequence[str]) -> list[int]:
    """The pairs that have these labels, in the fixed list or else in the moving one."""
    rows = []
    for label in labels:
        for side in (fixed, moving):
            if found := [i for i, name in enumerate(side.names) if name.lower() == label.lower()]:
                break
        if len(found) != 1:
            raise ValueError(f"`trust` {label}: expected one such pair, but found {len(found)}")
        rows += found
    return sorted(set(rows))
