"""BigWarp's landmarks.csv and its JSON form. Both list the moving point before the fixed one.

See Bogovic, Hanslovsky, Wong and Saalfeld (2016), "Robust registration of calcium images by learned
contrast synthesis", IEEE ISBI.
"""

import math
from collections.abc import Sequence
from typing import Any

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import Row, coordinates


def is_row(row: Row) -> bool:
    return row.cell(1).lower() in ("true", "false")


def read(table: list[Row]) -> list[Listing]:
    start = next(i for i, row in enumerate(table) if is_row(row))
    body = table[start:]
    if stray := next((row for row in body if not is_row(row)), None):
        raise ValueError(f"line {stray.line}: expected BigWarp's name, true or false, and points")
    width = max(len(row.cells) for row in body)
    if width not in (6, 8):
        raise ValueError(f"expected BigWarp's 6 columns (2D) or 8 (3D), not {width}")
    if start and len(table[start - 1].cells) == width:
        raise ValueError(
            f"line {table[start - 1].line} is a header, which BigWarp does not write: remove it, "
            "or call the columns fixed_x, fixed_y, moving_x and so on"
        )
    middle = width // 2 + 1
    moving, fixed = coordinates(body, range(2, middle)), coordinates(body, range(middle, width))
    return _sides(fixed, moving, [row.cell(0) for row in body], [row.flag(1) for row in body])


def read_json(document: dict[str, Any]) -> list[Listing]:
    table = document.get("landmarks", document)
    return _sides(table["fixedPoints"], table["movingPoints"], table["names"], table["active"])


def _sides(
    fixed: list[list[float]], moving: list[list[float]], names: list[str], active: Sequence[bool]
) -> list[Listing]:
    def placed(point: list[float], wanted: bool) -> list[float]:
        return [float(x) if wanted and math.isfinite(float(x)) else math.nan for x in point]

    return [
        Listing([placed(*entry) for entry in zip(side, active, strict=True)], names, ("scaled",))
        for side in (fixed, moving)
    ]
