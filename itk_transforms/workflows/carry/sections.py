"""Points of a section, which gain a coordinate on their way into the volume."""

from pathlib import Path

import numpy as np

from itk_transforms.files.landmarks import table
from itk_transforms.files.landmarks.headers import is_header
from itk_transforms.workflows.carry import tables
from itk_transforms.workflows.carry.compressed import unpacking
from itk_transforms.workflows.carry.context import CarryContext
from itk_transforms.workflows.carry.numbers import decimal_mark_in, decimals_for


@unpacking
def carry(path: Path, output: Path, context: CarryContext) -> None:
    """A table with a header gains the columns l, p and s. Anything else is listed anew."""
    listing = tables.only_list(path, context)
    if output.suffix.lower() not in tables.DELIMITERS or not listing.rows:
        return tables.convert(path, output, context)
    content, first = path.read_bytes(), listing.rows[0]
    if table.is_workbook(content):
        rows = [row for sheet in table.sheets(content) for row in sheet if row.sheet == first.sheet]
        text, encoding = "", "utf-8"
    else:
        text, encoding = table.decoded(content)
        rows = table.rows(text, delimiters=first.delimiter)
    headers = [row.line for row in rows if is_header(row, context.columns)]
    if not headers or path.suffix.lower() == ".fcsv":
        return tables.convert(path, output, context)

    points = np.array(listing.values)
    mapper = context.mapper_for_listing(listing, points, "lps")
    decimals, mark = decimals_for(mapper), decimal_mark_in(listing)
    added = {line: ["l", "p", "s"] for line in headers}
    for row, point in zip(listing.rows, mapper.map_or_nan(points), strict=True):
        added[row.line] = [f"{x:z.{decimals}f}".replace(".", mark) for x in point[~np.isnan(point)]]
    columns = range(max(len(row.cells) for row in rows if row.line in added))
    cells = (
        [*map(row.cell, columns), *added[row.line]] if row.line in added else row.cells
        for row in rows
    )
    is_kept = output.suffix.lower() == path.suffix.lower()
    delimiter = first.delimiter if is_kept else tables.DELIMITERS[output.suffix.lower()]
    output.write_bytes(tables.joined(cells, delimiter, text).encode(encoding))
