"""landmarks.csv: the pairs of a fit, with the verdict on each."""

from pathlib import Path

import numpy as np

from itk_transforms.files.landmarks.write import csv_text
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping
from itk_transforms.workflows.pairs import PairedLandmarks


def write_verdicts(
    mapping: Mapping,
    paired: PairedLandmarks | None,
    fixed: Canvas,
    moving: Canvas,
    path: Path,
    says_lps: bool = False,
) -> None:
    """Every pair and the verdict on it. The file can be edited, and read again with --points.

    With `says_lps` its columns are named l, p and s, so that it states its own space.
    """

    def place(label: str, first: Floats, second: Floats) -> list[object]:
        return [label, *_cells(_numbers(fixed, first), 6), *_cells(_numbers(moving, second), 6)]

    unit, scale = moving.distances
    header = [
        "label",
        *(f"fixed_{axis}" for axis in _axes(fixed, says_lps)[: mapping.dimension]),
        *(f"moving_{axis}" for axis in _axes(moving, says_lps)[: mapping.moving_dimension]),
        *("inlier", f"leave_one_out_{unit.replace('µ', 'u')}", "trusted", "automatic", "verdict"),
    ]
    distances = _cells(mapping.leave_one_out / scale, 4)
    rows = [
        [
            *place(mapping.labels[row], mapping.fixed[row], mapping.moving[row]),
            *(int(inlier), distances[row], int(mapping.trusted[row]), int(mapping.automatic[row])),
            "used" if inlier else "rejected",
        ]
        for row, inlier in enumerate(mapping.inliers)
    ]
    for row, excluded in paired.excluded.items() if paired else ():
        rows.insert(row, [*place(*excluded), 0, None, 0, 0, "excluded"])
    path.write_text(csv_text([header, *rows]), encoding="utf-8", newline="")


def _numbers(image: Canvas, point: Floats) -> Floats:
    return image.grid.to_index(point) if image.unit == "px" else point


def _axes(image: Canvas, says_lps: bool) -> list[str]:
    """Physical coordinates that are not millimetres go by their directions alone."""
    if says_lps or image.coordinate_unit != image.unit:
        return ["l", "p", "s"]
    return [f"{axis}_{image.unit}" for axis in "xyz"]


def _cells(values: Floats, decimals: int) -> list[float | None]:
    """Rounded numbers, and None for an empty cell. Adding 0.0 turns -0.0 into 0.0."""
    return [round(x, decimals) + 0.0 if np.isfinite(x) else None for x in values.tolist()]
