"""Splitting a table into rows, and parsing its numbers, in whichever locale it was saved."""

import csv
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from itk_transforms.files.landmarks.workbook import UNCALCULATED, sheet_values
from itk_transforms.wording import abridged_list

_MOST_ROWS = 2**20  # of a sheet in Excel
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_SAMPLE = 200  # lines that settle the delimiter
_GROUPING = "\xa0\u202f'\u2019"  # Between thousands in French and Swiss sheets, and never decimals.
_NUMBER = re.compile(
    rf"[-+\u2212]?(\d([\d.,]|[{_GROUPING}]\d{{3}})*|[.,]\d+)(?<!,)(e[-+]?\d+)?", re.IGNORECASE
)
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN = re.compile(r"[-+.\deE]*")  # the characters of numbers that need no translation
# Pairs of a mark and a table's delimiter, with which that mark is always the decimal one.
_NEVER_THOUSANDS = {(".", ","), (".", " "), (".", "\t")}
_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "inf", "infinity", "-infinity"}
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
# The start of a cell that a spreadsheet would run as a formula, perhaps already escaped.
_FORMULA = re.compile(r"(?='*[-=+@\t\r])")


class Row(NamedTuple):
    line: int  # from 1; the last one, if a quoted cell holds line breaks
    cells: list[str]
    delimiter: str = " "
    breaks: int = 0  # the line breaks within its cells
    sheet: str = ""  # of a workbook
    indented: bool = False  # whether its first cell is a space, as in ImageJ's header

    def cell(self, column: int | None) -> str:
        """A cell's text; a spreadsheet leaves out the empty ones that end a row."""
        return "" if column is None or column >= len(self.cells) else self.cells[column]

    @property
    def is_comment(self) -> bool:
        """Whether the row starts with #, but not with a spreadsheet's error such as #REF!."""
        return _COMMENT.match(self.cells[0]) is not None

    def label(self, column: int | None) -> str:
        """A cell's text, without the apostrophe that `as_text` adds."""
        if (text := self.cell(column)) == UNCALCULATED:
            return ""
        return text[1:] if text.startswith("'") and _FORMULA.match(text) else text

    def flag(self, column: int | None) -> bool:
        """Whether a cell says yes, which an absent or empty one does."""
        if not (text := self.cell(column).lower()):
            return True
        text = re.sub(r"[.,]0+$", "", text)
        if text not in _TRUTHS:
            raise ValueError(f"line {self.line}: expected true or false, not {text!r}")
        return _TRUTHS[text]


def decoded(content: bytes) -> tuple[str, str]:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, and the codec that writes it back."""
    from ftfy import guess_bytes  # Slicer has no ftfy, and reads only JSON.

    return guess_bytes(content)


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def sheets(content: bytes) -> list[list[Row]]:
    """The rows of each sheet that has any. A formula gives its value, or `UNCALCULATED`."""
    try:
        tables = [list(_sheet_rows(title, lines)) for title, lines in sheet_values(content)]
    except (*_DAMAGED_ZIP, LookupError, SyntaxError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"it is a ZIP archive, but no whole Excel workbook that can be read: {cause}"
        ) from None
    return [table for table in tables if table]


def _sheet_rows(title: str, lines: Iterable[Sequence[object]]) -> Iterator[Row]:
    for line, values in enumerate(lines, 1):
        if line > _MOST_ROWS:
            raise ValueError(f"its sheet {title} has more rows than Excel allows")
        if cells := _trimmed(["" if value is None else str(value) for value in values]):
            yield Row(line, cells, "\t", sheet=title, indented=values[0] == " ")


def lines_of(text: str) -> tuple[list[str], str]:
    """The lines, and the character that ends them.

    Slicer can leave a bare CR within a row, so CR ends rows only in a file without any LF.
    """
    end = "\n" if "\n" in text else "\r"
    return text.split(end), end


def rows(
    text: str, is_header: Callable[[Row], object] = lambda row: False, delimiters: str = ";\t ,"
) -> list[Row]:
    """The rows that are not empty.

    The delimiter is the one that reveals a header or, among equals, the most numbers.

    >>> [row.cells for row in rows("x;y\\n\\n1,5;2\\n")]
    [['x', 'y'], ['1,5', '2']]
    """
    lines = [line.replace("\r", "") for line in lines_of(text.removeprefix("\ufeff"))[0]]

    def evidence(delimiter: str) -> tuple[int, int]:
        sample = list(_split(lines[:_SAMPLE], delimiter))
        body = [row for row in sample if not row.cells[0].startswith("#")] or sample
        numbers = sum(is_number(cell) for row in body for cell in row.cells)
        if not any(map(is_header, sample)):
            return 0, numbers
        # Spaces reveal most headers whatever the true delimiter is, so they are weaker evidence.
        is_strong = delimiter != " " and numbers > 0
        return (2 if is_strong else 1), numbers

    return list(_split(lines, max(delimiters, key=evidence), strict=True))


def _split(lines: list[str], delimiter: str, strict: bool = False) -> Iterator[Row]:
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict)
    done = 0
    try:
        for cells in reader:
            # A table that was pasted from Markdown may still have its code fences.
            if (cells := _trimmed(cells)) and not cells[0].startswith("```"):
                breaks = reader.line_num - done - 1
                indented = not cells[0] and lines[done].startswith((" ", '" "'))
                yield Row(reader.line_num, cells, delimiter, breaks, "", indented)
            done = reader.line_num
    except csv.Error as error:
        if strict:
            raise ValueError(f"line {done + 1}: {error}; is a quote left open?") from None


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None and cell.count(".") < 2 and cell.count(",") < 2


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANKS


def warn_of_unread(table: Sequence[Row], read: Sequence[Row], columns: Sequence[int]) -> None:
    """Name the rows that have numbers where the coordinates stand, but were not read as points."""
    lines = {row.line for row in read}
    unread = [
        f"line {row.line} ({' '.join(row.cells[:2]).strip()})"
        for row in table
        if row.line not in lines and all(is_number(row.cell(column)) for column in columns)
    ]
    if unread:
        message = (
            f"Took for a title, a comment or a statistic, and not a point: {abridged_list(unread)}."
        )
        warnings.warn(message, stacklevel=2)


def coordinates(table: Sequence[Row], columns: Sequence[int]) -> list[list[float]]:
    """The numbers in some columns. A row that has none there is a point that was not placed."""
    mark = decimal_mark(table, columns)
    spelling = str.maketrans(dict.fromkeys(",." + _GROUPING) | {"\u2212": "-", mark: "."})
    points = []
    for row in table:
        cells = [row.cell(column) for column in columns]
        if mark == "." and _PLAIN.fullmatch("".join(cells)):  # The fast path, for most rows.
            with suppress(ValueError):
                points.append(list(map(float, cells)))
                continue
        if all(map(is_blank, cells)):
            points.append([math.nan] * len(cells))
            continue
        if UNCALCULATED in cells:
            raise ValueError(
                f"line {row.line}: a coordinate is a formula that was never calculated; open the "
                "workbook in a spreadsheet program, recalculate it and save it"
            )
        for cell in cells:
            if not is_number(cell):
                raise ValueError(f"line {row.line}: expected a coordinate, but found {cell!r}")
        points.append([float(cell.translate(spelling)) for cell in cells])
    return points


def decimal_mark(table: Sequence[Row], columns: Sequence[int]) -> str:
    """Point or comma. In 1,234 the comma may also group thousands; the other cells must tell."""
    cells = [row.cell(column) for row in table for column in columns]
    if not table or ((".", table[0].delimiter) in _NEVER_THOUSANDS and "," not in "".join(cells)):
        return "."
    cells = list(filter(is_number, cells))
    marked = [cell for cell in cells if "." in cell or "," in cell]
    if not marked:
        return "."
    sure = [cell for cell in marked if not _THOUSANDS.fullmatch(cell)]
    mark = _last_mark(sure[0] if sure else marked[0])
    doubtful = [cell for cell in marked if _last_mark(cell) != mark]
    if not doubtful and not sure and (mark, table[0].delimiter) not in _NEVER_THOUSANDS:
        # A format with three decimals gives them to every cell; a thousands separator does not.
        whole = [cell for cell in cells if re.fullmatch(r"\D?\d{1,3}", cell)]
        if len(whole) + len(marked) == len(cells) and (whole or table[0].delimiter == mark):
            doubtful = marked
    if doubtful:
        cell = doubtful[0]
        row = next(row for row in table if cell in row.cells)
        raise ValueError(
            f"line {row.line}: cannot tell whether {cell!r} has decimals or thousands; save the "
            "table with one decimal mark and no thousands separator"
        )
    return mark


def _last_mark(cell: str) -> str:
    return max(".,", key=cell.rfind)


def as_text(label: str) -> str:
    """A label that a spreadsheet will not run as a formula."""
    return "'" + label if _FORMULA.match(label) else label
