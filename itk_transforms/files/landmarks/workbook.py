"""The values in the cells of an Excel workbook."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

UNCALCULATED = "#FORMULA?"  # stands for a formula whose value a workbook does not hold
_MOST_UNPACKED = 2**30  # bytes of XML in a workbook
# This matches the end of a formula that is followed by no value, or by 0. Only a workbook with
# such a cell is read twice, for its values and for its formulas.
_DOUBTFUL = re.compile(rb"(?:f>|/>)\s*(?:</(?:\w+:)?c>|<(?:\w+:)?v(?:\s*/>|>0?<))")
_STALE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def sheet_values(content: bytes) -> Iterator[tuple[str, Iterable[Sequence[object]]]]:
    """Each sheet's title, and the values in its lines."""
    is_doubtful = is_stale = False
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED:
            raise ValueError("it unpacks to more than 1 GiB; save it as .csv")
        for name in archive.namelist():
            if "worksheets/" in name:
                is_doubtful |= bool(_DOUBTFUL.search(archive.read(name)))
            elif name.endswith("workbook.xml"):
                is_stale = bool(_STALE.search(archive.read(name)))
    if not is_doubtful:
        yield from ((sheet.title, sheet.values) for sheet in _sheets(content, data_only=True))
        return
    for sheet, formulas in zip(_sheets(content, True), _sheets(content, False), strict=True):
        lines = (zip(*cells, strict=True) for cells in zip(sheet.rows, formulas.rows, strict=True))
        yield sheet.title, ([_value(*cell, is_stale) for cell in line] for line in lines)


def _sheets(content: bytes, data_only: bool) -> Iterator[Any]:
    from openpyxl import load_workbook  # slow to import

    with closing(load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # The size that a sheet declares is often wrong.
            yield sheet


def _value(saved: Any, typed: Any, is_stale: bool) -> object:
    """A cell's saved value, or `UNCALCULATED` for a formula that was never calculated.

    openpyxl saves no value for a formula, and XlsxWriter saves 0 and marks the workbook as stale.
    """
    has_no_value = saved.value is None and saved.data_type != "str"  # "str" is an empty text.
    is_placeholder = is_stale and saved.value == 0
    is_formula = typed.data_type == "f"
    return UNCALCULATED if is_formula and (has_no_value or is_placeholder) else saved.value
