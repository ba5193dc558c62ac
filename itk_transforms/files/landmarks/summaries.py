"""The rows of statistics that close a table, as ImageJ's Summarize and spreadsheets add them."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from itk_transforms.files.landmarks.table import Row, coordinates, is_blank
from itk_transforms.points.arrays import Floats

_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "total": np.sum,
    "sum": np.sum,
    "mean": np.mean,
    "average": np.mean,
    "sd": partial(np.std, ddof=1),
    "min": np.min,
    "max": np.max,
}
_ROUNDING = 1e-3  # of the rows above, which ImageJ prints with three decimals


def without_summary(body: list[Row], columns: Sequence[int]) -> list[Row]:
    """The rows of points. A closing row called Max is one, unless it holds the others' maximum."""
    first = len(body)
    while first > max(1, len(body) - len(_STATISTICS)) and _statistic(body[first - 1]):
        first -= 1
    for end in range(first, len(body)):
        if all(_sums_up(row, body[:end], columns) for row in body[end:]):
            return body[:end]
    return body


def _statistic(row: Row) -> str | None:
    return next((cell.lower() for cell in row.cells[:2] if cell.lower() in _STATISTICS), None)


def _sums_up(row: Row, above: list[Row], columns: Sequence[int]) -> bool:
    name = _statistic(row)
    if name is None or name == "total":  # No point is called Total.
        return name == "total"
    filled = [n for n in columns if not is_blank(row.cell(n)) and row.cell(n).lower() != name]
    if not filled:
        return True
    table = np.array(coordinates([*above, row], filled))
    *points, stated = table[np.isfinite(table).all(axis=1)]
    if len(points) < 2:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        errors = abs(stated - [_STATISTICS[name](values) for values in np.transpose(points)])
    return bool((errors <= [_last_digit(row.cell(n)) / 2 + _ROUNDING for n in filled]).all())


def _last_digit(cell: str) -> float:
    """The place value of a number's last digit."""
    decimals = re.search(r"[.,](\d+)$", cell)
    return 0.1 ** len(decimals[1]) if decimals else 1
