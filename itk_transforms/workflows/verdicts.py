"""landmarks.csv: the pairs of a fit, with the verdict on each."""

from pathlib import Path

import numpy as np

from itk_transforms.files.landmarks.write import csv_text
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping
from itk_transforms.workflows.pairs import Sides


def write_table(
    mapping: Mapping, sides: Sides | None, fixed: Canvas, moving: Canvas, path: Path
) -> None:
    """Every pair and the verdict on it. The file can be edited, and read again with --points."""

    def place(label: str, first: Floats, second: Floats) -> list[object]:
        return [label, *_cells(fixed.shown(first), 6), *_cells(moving.shown(second), 6)]

    unit, scale = moving.distances
    header = [
        "label",
        *(f"fixed_{axis}_{fixed.unit}" for axis in "xyz"[: mapping.dimension]),
        *(f"moving_{axis}_{moving.unit}" for axis in "xyz"[: mapping.moving_dimension]),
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
    for row, excluded in sides.excluded.items() if sides else ():
        rows.insert(row, [*place(*excluded), 0, None, 0, 0, "excluded"])
    path.write_text(csv_text([header, *rows]), encoding="utf-8", newline="")


def _cells(values: Floats, decimals: int) -> list[float | None]:
    return [round(x, decimals) + 0.0 if np.isfinite(x) else None for x in values.tolist()]
