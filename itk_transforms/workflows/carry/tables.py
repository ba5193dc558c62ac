"""Tables, in which only the cells of the coordinates are written anew."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from itk_transforms.files.landmarks import bare, table
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.read import load
from itk_transforms.files.landmarks.write import write_landmarks
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.wording import abridged_list
from itk_transforms.workflows.carry import long_tables
from itk_transforms.workflows.carry.compressed import unpacking
from itk_transforms.workflows.carry.context import CarryContext
from itk_transforms.workflows.carry.garbage import garbage_collector_paused
from itk_transforms.workflows.carry.numbers import decimal_mark_in, decimals_for

_SEVERAL = "it holds several lists of points; under a header, name one side's `columns`"
_CONTENT = re.compile(r'[^\s"\ufeff](?:[^"]*[^\s"])?')  # of a cell, within its quotes and spaces
DELIMITERS = {".csv": ",", ".tsv": "\t"}

_Changes = list[tuple[table.Row, dict[int, float]]]  # each row's new numbers, by column


@unpacking
@garbage_collector_paused()
def carry(path: Path, output: Path, context: CarryContext) -> None:
    same_format = output.suffix.lower() in (path.suffix.lower(), ".txt")
    if same_format and (head := long_tables.head_of(path, context.columns)):
        return long_tables.stream(path, output, head, context)
    listings, content = _loaded(path, context), path.read_bytes()
    if len({side.rows[0].sheet for side in listings if side.rows}) < len(listings):
        raise ValueError(_SEVERAL)  # Each sheet of a workbook may have its list.
    changes: _Changes = []
    for listing in listings:
        points = np.array(listing.values)
        mapper = context.mapper_for_listing(listing, points)
        moved = mapper.map_or_nan(points) + listing.offsets
        changes += [
            (row, dict(zip(listing.columns, point, strict=True)))
            for row, point, x in zip(listing.rows, moved.tolist(), points[:, 0], strict=True)
            if not math.isnan(x)
        ]
    if table.is_workbook(content):
        return _write_workbook(content, changes, output)
    text, encoding = table.decoded(content)
    delimiter = listing.rows[0].delimiter
    text = _spliced(text, changes, decimals_for(mapper), decimal_mark_in(listing))
    if not same_format and (wanted := DELIMITERS.get(output.suffix.lower())):
        text = joined((row.cells for row in table.rows(text, delimiters=delimiter)), wanted, text)
    output.write_bytes(text.encode(encoding))


def convert(path: Path, output: Path, context: CarryContext) -> None:
    """Write only the labels and the points, in one of the formats of landmarks."""
    listing = only_list(path, context)
    points = Landmarks(np.array(listing.values)).points
    mapper = context.mapper_for_listing(listing, points, "lps")
    moved = mapper.map_or_nan(points)
    grid = context.reference if context.in_pixels and output.suffix.lower() == ".csv" else None
    landmarks = Landmarks(moved[:, : grid.dimension] if grid else moved, tuple(listing.labels))
    write_landmarks(output, landmarks, pixels_of=grid, ras=mapper.space == "ras")


def only_list(path: Path, context: CarryContext) -> Listing:
    listing, *others = _loaded(path, context)
    if others:
        raise ValueError(_SEVERAL)
    return listing


def _loaded(path: Path, context: CarryContext) -> list[Listing]:
    try:
        return load(path, context.columns)
    except ValueError as error:
        if not str(error).endswith(bare.EXPECTED):
            raise
        raise ValueError(f"{error}; or name the `columns` that hold them") from None


def _spliced(text: str, changes: _Changes, decimals: int, mark: str) -> str:
    """The text with new numbers in some cells, and every other character as it was."""
    lines, end = table.lines_of(text)
    ended = [line + end for line in lines[:-1]] + lines[-1:]
    for row, numbers in changes:
        first = row.line - 1 - row.breaks
        pieces = _cell_pattern(row.delimiter).split("".join(ended[first : row.line]))
        for column, number in numbers.items():
            cell = pieces[2 * column + 1]
            new = f"{number:z.{decimals}f}".replace(".", mark)
            new = new.replace("nan", "NaN" if row.delimiter == " " else "")
            if mark == row.delimiter and '"' not in cell:
                new = f'"{new}"'
            pieces[2 * column + 1] = _CONTENT.sub(new, cell, 1)
        ended[first : row.line] = ["".join(pieces), *[""] * row.breaks]
    return "".join(ended)


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    """Splitting a row by this puts its cells at the odd indices, and all else at the even ones."""
    if delimiter == " ":
        return re.compile(r'((?:"[^"]*")+\S*|\S+)')
    return re.compile(f'(?:^|(?<={delimiter}))( *(?:"[^"]*")*[^{delimiter}]*)')


def joined(rows: Iterator[Sequence[object]], delimiter: str, old: str = "") -> str:
    """Rows as text, with the byte-order mark of the old text, by which Excel knows UTF-8."""
    text = io.StringIO()
    if old.startswith("\ufeff"):
        text.write("\ufeff")
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def _write_workbook(content: bytes, changes: _Changes, output: Path) -> None:
    from openpyxl import load_workbook  # slow to import

    as_text = output.suffix.lower() != ".xlsx"
    book = load_workbook(io.BytesIO(content), data_only=as_text, rich_text=not as_text)
    for row, numbers in changes:
        for column, number in numbers.items():
            book[row.sheet].cell(row.line, column + 1).value = None if np.isnan(number) else number
    if not as_text:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if any(name.startswith("xl/drawings/drawing") for name in archive.namelist()):
                message = "The workbook's charts and drawings may be lost, or lose their styles."
                warnings.warn(message, stacklevel=2)
        book.save(output)
    elif len(names := {row.sheet for row, _ in changes}) == 1:
        if others := [name for name in book.sheetnames if name not in names]:
            warnings.warn(
                f"A text file has no room for the sheets {abridged_list(others)}.", stacklevel=2
            )
        text = joined(book[names.pop()].values, DELIMITERS.get(output.suffix.lower(), "\t"))
        output.write_bytes(text.encode())
    else:
        raise ValueError("only one sheet of points can become a text file; write .xlsx")
