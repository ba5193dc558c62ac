"""A job's landmark pairs: read from its files, and written to landmarks.csv."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from itk_transforms.cli.job import Job
from itk_transforms.cli.scan import Canvas, Scan
from itk_transforms.files.landmarks.read import both, load, only, owners
from itk_transforms.files.landmarks.write import csv_text
from itk_transforms.points.arrays import Floats
from itk_transforms.points.landmarks import Landmarks, pair
from itk_transforms.points.mapping import Mapping


def read_sides(job: Job, fixed: Scan, moving: Scan) -> tuple[Landmarks, Landmarks]:
    """The fixed and the moving landmarks, paired and in LPS."""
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
    return pair(first.place(fixed.image, fixed_space), second.place(moving.image, moving_space))


def trusted_rows(fixed: Landmarks, moving: Landmarks, labels: Sequence[str]) -> list[int]:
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


def write_table(mapping: Mapping, fixed: Canvas, moving: Canvas, path: Path) -> None:
    """Every pair and the verdict on it. The file can be edited, and read again with --points."""
    columns: dict[str, Sequence[object]] = {"label": mapping.labels}
    for side, on, points in (("fixed", fixed, mapping.fixed), ("moving", moving, mapping.moving)):
        for axis, values in zip("xyz", on.shown(points).T, strict=False):
            columns[f"{side}_{axis}_{on.unit}"] = _cells(values, 6)
    columns["inlier"] = mapping.inliers.astype(int).tolist()
    columns[f"leave_one_out_{moving.unit}"] = _cells(mapping.leave_one_out / moving.scale, 4)
    columns["trusted"] = mapping.trusted.astype(int).tolist()
    columns["automatic"] = mapping.automatic.astype(int).tolist()
    text = csv_text([columns, *zip(*columns.values(), strict=True)])
    path.write_text(text, encoding="utf-8", newline="")


def _cells(values: Floats, decimals: int) -> list[float | None]:
    return [round(x, decimals) + 0.0 if np.isfinite(x) else None for x in values.tolist()]
