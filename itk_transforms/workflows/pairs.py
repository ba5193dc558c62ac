"""A job's landmark pairs: read from its files, placed on their images, and paired."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.read import fixed_and_moving, load, owners, single_listing
from itk_transforms.files.landmarks.spaces import PHYSICAL
from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.landmarks import (
    BY_ORDER,
    Landmarks,
    landmarks_at,
    name_rows,
    paired_rows,
    went_by_order,
)
from itk_transforms.points.mapping import Mapping
from itk_transforms.wording import abridged_list
from itk_transforms.workflows.images import voxels_or_grid
from itk_transforms.workflows.job import Job, Request

_UNORDERED = "If the two lists are in no common order, add `unordered=True`."


@dataclass(frozen=True)
class PairedLandmarks:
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

    def clicks(self) -> "PairedLandmarks | None":
        """The user's own pairs, without the automatic ones; or None if there are none."""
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
        kinds = {finding.kind for finding in mapping.findings}
        pairs_disagree = "no consensus" in kinds or "many rejected" in kinds
        if pairs_disagree and self.could_be_unordered:
            return [*self.notes, _UNORDERED]
        return list(self.notes)


def read_paired_landmarks(
    job: Request,
    paths: Sequence[Path],
    fixed: Image | None,
    moving: Image | None,
    overrule: bool = True,
) -> PairedLandmarks | None:
    """The landmarks of one file with both sides, or of two files, paired.

    Unless they may `overrule` it, the job's spaces do not apply to a file that states its own.
    """
    if not paths:
        return None
    first, second = _fixed_and_moving_lists(paths, fixed, moving)
    if isinstance(job, Job) and fixed is None:
        first, second = map(_without_guess, (first, second))
    fixed_space = _space_to_use(first, second, job.fixed_space, job.space, overrule)
    moving_space = _space_to_use(second, first, job.moving_space, job.space, overrule)
    fixed_points, fixed_space = _placed(first, fixed, fixed_space)
    moving_points, moving_space = _placed(second, moving, moving_space)

    side_by_side = first.source == second.source and first.labels == second.labels
    if job.unordered:
        rows, partners, notes = _by_shape(fixed_points, moving_points)
    else:
        rows, partners, notes = _as_listed(fixed_points, moving_points, side_by_side)
    marks = np.array(first.marks or [""] * len(fixed_points))[rows]
    kept = marks != "excluded"
    if not kept.any():
        raise ValueError(f"{first.source}: every pair has inlier 0")

    pixels_to_lps = fixed_space not in PHYSICAL and moving_space in PHYSICAL
    may_be_section = moving is not None or pixels_to_lps
    pairs_at = partial(landmarks_at, fixed_points, moving_points, section=may_be_section)
    used_fixed, used_moving = pairs_at(rows[kept], partners[kept])
    all_fixed, all_moving = pairs_at(rows, partners)
    excluded = {
        row: (all_fixed.labels[row], all_fixed.points[row], all_moving.points[row])
        for row in np.flatnonzero(~kept).tolist()
    }
    if labels := [label for label, _, _ in excluded.values()]:
        notes.append(f"Left out the pairs whose inlier was set to 0: {abridged_list(labels)}.")
    return PairedLandmarks(
        used_fixed,
        used_moving,
        (fixed_space, moving_space),
        trusted=np.flatnonzero(marks[kept] == "trusted").tolist(),
        automatic=np.flatnonzero(marks[kept] == "automatic").tolist(),
        excluded=excluded,
        notes=notes,
        could_be_unordered=not (job.unordered or side_by_side),
    )


def _fixed_and_moving_lists(
    paths: Sequence[Path], fixed: Image | None, moving: Image | None
) -> tuple[Listing, Listing]:
    lists = load(paths[0])
    if len(paths) == 1 or (len(lists) == 2 and paths[0].samefile(paths[1])):
        names = (owners(image.data, image.path) if image else set() for image in (fixed, moving))
        first, second = fixed_and_moving(lists, *names)
        return first, second
    return single_listing(lists), single_listing(load(paths[1]))


def _space_to_use(
    listing: Listing, partner: Listing, for_side: str | None, for_both: str | None, overrule: bool
) -> str | None:
    """The space that the options give a list, or None if its file is to decide."""
    if listing.stated and not overrule:
        return None
    if for_side:
        return for_side
    if listing.stated and not partner.stated:
        return None  # The option for both sides is meant for the file that is silent.
    return for_both


def _without_guess(listing: Listing) -> Listing:
    """A bare x and y are as often pixels as millimetres, and a mapping must know which."""
    return replace(listing, usual=None) if listing.spaces == ("lps", "index") else listing


def _as_listed(
    fixed: Landmarks, moving: Landmarks, side_by_side: bool
) -> tuple[Ints, Ints, list[str]]:
    try:
        rows, partners = paired_rows(fixed, moving)
    except ValueError as error:
        if len(fixed) == len(moving):
            raise
        raise ValueError(f"{str(error).removesuffix('.')}. {_UNORDERED}") from None
    by_order = not side_by_side and went_by_order(fixed, moving, rows, partners)
    return rows, partners, [BY_ORDER] if by_order else []


def _by_shape(fixed: Landmarks, moving: Landmarks) -> tuple[Ints, Ints, list[str]]:
    from itk_transforms.points.unordered import match_points

    found = match_points(fixed.points[fixed.placed], moving.points[moving.placed])
    rows = np.flatnonzero(fixed.placed)[found[:, 0]]
    partners = np.flatnonzero(moving.placed)[found[:, 1]]
    notes = [f"Paired {len(rows)} landmarks by their arrangement, not by label or order."]
    for side, marks, used in ("fixed", fixed, rows), ("moving", moving, partners):
        if len(alone := np.setdiff1d(np.flatnonzero(marks.placed), used)):
            notes.append(f"Left out {side} landmarks without a partner: {name_rows(marks, alone)}.")
    return rows, partners, notes


def _placed(listing: Listing, on: Image | None, space: str | None) -> tuple[Landmarks, str]:
    """The points on their image, and their space."""
    image = voxels_or_grid(on)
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
