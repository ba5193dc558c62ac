"""Columns of numbers without a header: plastimatch, DIR-Lab, and what people type."""

from itk_transforms.files.landmarks.columns import are_whole
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import Row, coordinates, is_blank, is_number

_EXPECTED = "expected two or three coordinates a line, or a header such as label,x,y,z"


def read(table: list[Row]) -> list[Listing]:
    table = [row for row in table if not row.is_comment]
    start = next((i for i, row in enumerate(table) if sum(map(is_number, row.cells)) > 1), None)
    if start is None:
        raise ValueError(f"it holds no points; {_EXPECTED}")
    titles, body = table[:start], table[start:]
    first = body[0].cells
    if titles and len(titles[-1].cells) == len(first):
        raise ValueError(f"its columns {', '.join(titles[-1].cells)} are unknown; {_EXPECTED}")
    columns = [i for i, cell in enumerate(first) if is_number(cell)]
    label = next((i for i, cell in enumerate(first) if not is_number(cell)), None)
    if len(columns) == 4 and all(row.cells[0].isdigit() for row in body):
        numbers = [int(row.cells[0]) for row in body]
        if numbers[0] <= 1 and numbers == sorted(set(numbers)):
            label = columns.pop(0)
    if len(columns) > 3:
        raise ValueError(f"line {body[0].line} has {len(columns)} numbers; {_EXPECTED}")
    for row in body:
        if any(is_number(cell) for i, cell in enumerate(row.cells) if i not in (*columns, label)):
            raise ValueError(f"line {row.line} has more numbers than line {body[0].line}")
    values = coordinates(body, columns)
    labels = ["" if is_blank(row.cell(label)) else row.label(label) for row in body]
    if len(columns) == 2:
        return [Listing(values, labels, ("lps", "index"), "lps")]
    indices = ("index", "index1") if are_whole(values) else ("index",)
    return [Listing(values, labels, ("lps", "ras", *indices))]
