"""Visium's tissue_positions_list.csv, which Space Ranger wrote without a header before 2.0."""

import re

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import Row, coordinates

# The columns are barcode, in_tissue, array_row, array_col, and then the pixel's row and column.
_BARCODE = re.compile(r"[ACGT]{16}-\d+")
_AXES = (5, 4)


def is_row(row: Row) -> bool:
    return len(row.cells) == 6 and bool(_BARCODE.fullmatch(row.cells[0])) and row.cells[1] in "01"


def read(table: list[Row]) -> list[Listing]:
    labels = [row.cell(0) for row in table]
    return [Listing(coordinates(table, _AXES), labels, ("index",), rows=table, columns=_AXES)]
