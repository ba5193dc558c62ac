"""The rows of statistics that close a table, as ImageJ's Summarize and spreadsheets add them."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from itk_transforms.files.landmarks.table import Row, coordinates, is_blank
from itk_transforms.files.landmarks.workbook import UNCALCULATED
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
_ROUNDING = 1e-3  # The error of the rows above, which ImageJ prints with three decimals.
CLOSING_ROWS = len(_STATISTICS) + 1  # So many last rows are enough to find where a summary starts.


def names_a_statistic(line: str) -> bool:
    return not _STATISTICS.keys().isdisjoint(re.findall(r"\w+", line.lower()))


def without_summary(
    body: list[Row], columns: Sequence[int], earlier: Floats | None = None
) -> list[Row]:
    """The rows of points, without the statistics that follow them.

    A last row called Max counts as a point, unless it holds the maximum of the others. If `body` is
    only the end of a table, `earlier` has the points above it.
    """
    first = len(body)
    while first > max(1, len(body) - len(_STATISTICS)) and _statistic(body[first - 1]):
        first -= 1
    for end in range(first, len(body)):
        if all(_sums_up(row, body[:end], columns, earlier) for row in body[end:]):
            return body[:end]
    return body


def _statistic(row: Row) -> str | None:
    return next((cell.lower() for cell in row.cells[:2] if cell.lower() in _STATISTICS), None)


def _sums_up(row: Row, above: list[Row], columns: Sequence[int], earlier: Floats | None) -> bool:
    """Whether a row holds the statistic that it is named for, of the rows above it."""
    name = _statistic(row)
    if name is None:
        return False
    if name == "total":  # No point is called Total.
        return True
    no_values = name, UNCALCULATED.lower()
    filled = [n for n in columns if not (is_blank(row.cell(n)) or row.cell(n).lower() in no_values)]
    if not filled:
        return True
    table = np.array(coordinates([*above, row], filled))
    if earlier is not None:
        table = np.vstack([earlier[:, [columns.index(n) for n in filled]], table])
    points, stated = table[:-1][np.isfinite(table[:-1]).all(axis=1)], table[-1]
    if len(points) < 2:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        errors = abs(stated - [_STATISTICS[name](values) for values in np.transpose(points)])
    return bool((errors <= [_last_digit(row.cell(n)) / 2 + _ROUNDING for n in filled]).all())


def _last_digit(cell: str) -> float:
    """The place value of a number's last digit."""
    decimals = re.search(r"[.,](\d+)$", cell)
    return 0.1 ** len(decimals[1]) if decimals else 1
