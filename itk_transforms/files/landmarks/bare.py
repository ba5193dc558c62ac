"""Columns of numbers without a header: plastimatch, DIR-Lab, and what people type."""

import math
from collections import Counter

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import (
    Row,
    coordinates,
    is_blank,
    is_number,
    warn_of_unread,
)
from itk_transforms.files.landmarks.workbook import UNCALCULATED
from itk_transforms.wording import abridged_list

EXPECTED = "expected two or three coordinates a line, or a header such as label,x,y,z"


def read(every_row: list[Row]) -> list[Listing]:
    table = [row for row in every_row if not row.is_comment]
    start = next((i for i, row in enumerate(table) if _is_point(row)), None)
    if start is None:
        raise ValueError(f"it holds no points; {EXPECTED}")
    titles, body = table[:start], table[start:]
    width = max(len(row.cells) for row in body)
    if titles and len(titles[-1].cells) == width:
        raise ValueError(f"its columns {abridged_list(titles[-1].cells)} are unknown; {EXPECTED}")
    counts = Counter(i for row in body for i, cell in enumerate(row.cells) if _is_value(cell))
    # A column of coordinates has at least half as many numbers as the fullest one.
    columns = [i for i in sorted(counts) if 2 * counts[i] >= max(counts.values())]
    label = next((i for i in range(width) if i not in columns), None)
    if len(columns) == 4 and _are_numbered(body):
        label = columns.pop(0)
    if len(columns) not in (2, 3):
        raise ValueError(f"it has {len(columns)} columns of numbers; {EXPECTED}")
    for row in body:
        if any(is_number(cell) for cell in row.cells[columns[-1] + 1 :]):
            raise ValueError(f"line {row.line} has more numbers than the other lines")
    values = coordinates(body, columns)
    warn_of_unread(every_row, body, columns)
    is_numbering = body[0].cells == [str(column) for column in range(width)]
    if is_numbering and any(x % 1 > 0 for point in values for x in point):
        raise ValueError(
            f"line {body[0].line} may be a point, or the numbers that pandas gives to columns: "
            "write it with decimals, or replace it by a header such as x,y,z"
        )
    labels = ["" if is_blank(row.cell(label)) else row.label(label) for row in body]
    if len(columns) == 2:
        return [Listing(values, labels, ("lps", "index"), "lps", rows=body, columns=columns)]
    whole = all(math.isnan(x) or (x >= 0 and x.is_integer()) for point in values for x in point)
    indices = ("index", "index1") if whole else ("index",)
    return [Listing(values, labels, ("lps", "ras", *indices), rows=body, columns=columns)]


def _are_numbered(body: list[Row]) -> bool:
    """Whether the first column counts the rows, from 0 or 1. Two rows are too few to tell."""
    numbers = [int(row.cells[0]) for row in body if row.cells[0].isdecimal()]
    counters = [list(range(first, first + len(body))) for first in (0, 1)]
    return len(body) > 2 and numbers in counters


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell == UNCALCULATED


def _is_point(row: Row) -> bool:
    """Whether a row is a point, placed or not, rather than a title."""
    return sum(_is_value(cell) or (is_blank(cell) and cell != "") for cell in row.cells) > 1
