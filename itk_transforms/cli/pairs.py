"""A job's landmark pairs: read from its files, and written to landmarks.csv."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.cli.job import Job
from itk_transforms.cli.scan import Scan
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.read import both, load, only, owners
from itk_transforms.files.landmarks.write import csv_text
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Canvas
from itk_transforms.points.landmarks import Landmarks, match, select, went_by_order
from itk_transforms.points.mapping import Mapping


@dataclass(frozen=True)
class Sides:
    """The pairs to fit, in LPS, and what their files say of them."""

    fixed: Landmarks
    moving: Landmarks
    trusted: list[int]  # rows
    automatic: list[int]
    excluded: dict[int, tuple[str, Floats, Floats]]  # label and points, by row in the file
    by_order: bool


def read_sides(job: Job, fixed: Scan, moving: Scan) -> Sides:
    """The fixed and the moving landmarks, paired."""
    paths = [path for path in (job.points, job.fixed_points, job.moving_points) if path]
    lists = load(paths[0])
    if len(paths) == 1 or (len(lists) == 2 and paths[0].samefile(paths[1])):
        first, second = both(lists, *(owners(scan.image, scan.path) for scan in (fixed, moving)))
    else:
        first, second = only(lists), only(load(paths[1]))
    # --space is for a file that is silent, and must not overrule its partner that is not.
    fixed_space, moving_space = (
        own or (None if side.stated and not other.stated else job.space)
        for own, side, other in (
            (job.fixed_space, first, second),
            (job.moving_space, second, first),
        )
    )
    given = _placed(first, fixed, fixed_space), _placed(second, moving, moving_space)
    side_by_side = first.source == second.source and first.labels == second.labels
    rows, partners = match(*given)
    marks = np.array(first.marks or [""] * len(given[0]))[rows]
    if not (kept := marks != "excluded").any():
        raise ValueError(f"{first.source}: every pair has inlier 0")
    used, every = select(*given, rows[kept], partners[kept]), select(*given, rows, partners)
    return Sides(
        *used,
        trusted=[*np.flatnonzero(marks[kept] == "trusted"), *_trusted_rows(*used, job.trust)],
        automatic=np.flatnonzero(marks[kept] == "automatic").tolist(),
        excluded={
            row: (every[0].labels[row], every[0].points[row], every[1].points[row])
            for row in np.flatnonzero(~kept).tolist()
        },
        by_order=not side_by_side and went_by_order(*given, rows, partners),
    )


def _placed(listing: Listing, scan: Scan, space: str | None) -> Landmarks:
    """The points on the scan's image. Other programs know a stack only by its stored grid."""
    if scan.stored is None:
        return listing.place(scan.image, space)
    found = listing.place(scan.stored.place(sitk.Image(scan.image)), space)
    return replace(found, points=scan.grid.to_physical(scan.stored.to_index(found.points)))


def _trusted_rows(fixed: Landmarks, moving: Landmarks, labels: Sequence[str]) -> list[int]:
    """The pairs that have these labels, in the fixed list or else in the moving one."""
    rows = []
    for label in labels:
        for side in (fixed, moving):
            if found := [i for i, name in enumerate(side.names) if name.lower() == label.lower()]:
                break
        if len(found) != 1:
            raise ValueError(f"--trust {label}: expected one such pair, but found {len(found)}")
        rows += found
    return sorted(set(rows))


def write_table(mapping: Mapping, sides: Sides, fixed: Canvas, moving: Canvas, path: Path) -> None:
    """Every pair and the verdict on it. The file can be edited, and read again with --points."""

    def place(label: str, first: Floats, second: Floats) -> list[object]:
        return [label, *_cells(fixed.shown(first), 6), *_cells(moving.shown(second), 6)]

    axes = "xyz"[: mapping.dimension]
    header = ["label", *(f"fixed_{axis}_{fixed.unit}" for axis in axes)]
    header += [*(f"moving_{axis}_{moving.unit}" for axis in axes), "inlier"]
    unit, scale = moving.distances
    header += [f"leave_one_out_{unit.replace('µ', 'u')}", "trusted", "automatic", "verdict"]
    distances = _cells(mapping.leave_one_out / scale, 4)
    rows = [
        [
            *place(mapping.labels[row], mapping.fixed[row], mapping.moving[row]),
            *(int(inlier), distances[row], int(mapping.trusted[row]), int(mapping.automatic[row])),
            "used" if inlier else "rejected",
        ]
        for row, inlier in enumerate(mapping.inliers)
    ]
    for row, excluded in sides.excluded.items():
        rows.insert(row, [*place(*excluded), 0, None, 0, 0, "excluded"])
    path.write_text(csv_text([header, *rows]), encoding="utf-8", newline="")


def _cells(values: Floats, decimals: int) -> list[float | None]:
    return [round(x, decimals) + 0.0 if np.isfinite(x) else None for x in values.tolist()]
