"""Tables of millions of rows, streamed by Polars."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from itk_transforms.files.extras import extra
from itk_transforms.files.landmarks import columns, summaries, table
from itk_transforms.files.landmarks.headers import is_header
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.points.arrays import Floats
from itk_transforms.workflows.carry.context import CarryContext
from itk_transforms.workflows.carry.numbers import decimal_mark_in, decimals_for

if TYPE_CHECKING:
    import polars as pl

_LONG = 2**22  # bytes, from which a table is streamed
_HEAD = 2**14  # bytes of a long table, which show how it is laid out
_ROWS = 20  # that are added to those, in case the rows are very wide
_TAIL = 2**20  # bytes that hold its last line


def head_of(path: Path, wanted: Sequence[str]) -> Listing | None:
    """The first points of a long table, if it is UTF-8 with a header and a delimiter."""
    if path.suffix.lower() in (".xlsx", ".fcsv") or path.stat().st_size < _LONG:
        return None
    with path.open("rb") as file:
        lines = [*file.readlines(_HEAD), *islice(file, _ROWS)]
        quotes = sum(line.count(b'"') for line in lines)
        while quotes % 2 and len(lines) < _HEAD and (line := file.readline()):
            lines.append(line)  # to the end of a quoted cell
            quotes += line.count(b'"')
    if b"\0" in lines[0] or len(lines) == 1:
        return None
    text, encoding = table.decoded(b"".join(lines))
    found = columns.read(table.rows(text, lambda row: is_header(row, wanted)), wanted)
    if not (len(found) == 1 and found[0].rows and encoding.startswith("utf-8")):
        return None
    return None if found[0].rows[0].delimiter == " " else found[0]


def stream(path: Path, output: Path, head: Listing, context: CarryContext) -> None:
    """Read the coordinates, move them, and then pass the table through in batches."""
    with extra("carry"):
        import polars as pl

    first, mark = head.rows[0], decimal_mark_in(head)
    with path.open("rb") as file:
        above = [file.readline() for _ in range(first.line - 1 - first.breaks)]
    layout = {"has_header": False, "separator": first.delimiter, "skip_lines": len(above)}
    scan = partial(pl.scan_csv, path.absolute(), infer_schema=False, glob=False, **layout)
    try:
        body = scan()
        names = [body.collect_schema().names()[column] for column in head.columns]
        types = dict.fromkeys(names, pl.Float64)
        numbers = scan(schema_overrides=types, ignore_errors=True, decimal_comma=mark == ",")
        points = numbers.select(names).collect().to_numpy(writable=True)
        start = len(above) + 1
        closing = _closing_rows(path, body, first.delimiter, start)
        end = closing[0].line - start if closing else len(points)
        _fill_gaps(points[:end], body.select(names), start)
        closing_points = summaries.without_summary(closing, head.columns, points[:end])
        summary = closing[len(closing_points) :]  # Rows such as a mean, which stay as they are.
        if summary:
            table.warn_of_unread(summary, [], head.columns)
            points = points[: summary[0].line - start]
        _fill_gaps(points[end:], body.select(names).slice(end), start + end)
        points -= head.offsets
        mapper = context.mapper_for_listing(head, points)
        arrived = mapper.map_or_nan(points) + head.offsets
        moved = pl.from_numpy(arrived, [f"_{n}" for n in names])
        new = [pl.col(f"_{n}").fill_nan(None).round(decimals_for(mapper)).alias(n) for n in names]
        joined = pl.concat([body, moved.lazy()], how="horizontal")
        result = joined.with_columns(new).drop(moved.columns)
        parts = [result]
        if summary:
            rest = body.slice(len(points), summary[-1].line - summary[0].line + 1)
            parts = [result.head(len(points)), rest]
        elif np.isnan(points[-1, 0]):  # Empty lines at the end would become rows of delimiters.
            filled = body.select(pl.any_horizontal(pl.all().is_not_null()).arg_true().max())
            parts = [result.head(filled.collect().item() + 1)]
        with output.open("wb") as file:
            file.writelines(above)
            file.flush()
            for part in parts:
                part.sink_csv(
                    file,
                    include_header=False,
                    separator=first.delimiter,
                    line_terminator="\r\n" if above[-1].endswith(b"\r\n") else "\n",
                    decimal_comma=mark == ",",
                )
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"a long table must be UTF-8, with rows of one length: {cause}") from None


def _closing_rows(path: Path, body: pl.LazyFrame, delimiter: str, start: int) -> list[table.Row]:
    """The last rows that are not empty, if the table may end in statistics.

    Finding them takes another pass over the file. `start` is the line of the first row.
    """
    import polars as pl

    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL, 0))
        tail = file.read().decode(errors="replace").rstrip(f" \r\n{delimiter}")
    if not summaries.names_a_statistic(tail.rpartition("\n")[2]):
        return []
    numbered = body.select(pl.all().str.strip_chars().fill_null("")).with_row_index("line", start)
    filled = numbered.filter(pl.any_horizontal(pl.exclude("line") != ""))
    last = filled.tail(summaries.CLOSING_ROWS).collect(engine="streaming")
    return [table.Row(line, cells, delimiter) for line, *cells in last.iter_rows()]


def _fill_gaps(points: Floats, cells: pl.LazyFrame, start: int) -> None:
    """Read the points that Polars did not: blank, or spelled as only our own reader can."""
    import polars as pl

    if len(gaps := np.flatnonzero(np.isnan(points).any(axis=1))):
        found = cells.select(pl.all().str.strip_chars().fill_null("").gather(gaps)).collect()
        lines = (gaps + start).tolist()
        rows = [table.Row(n, list(row)) for n, row in zip(lines, found.iter_rows(), strict=True)]
        points[gaps] = table.coordinates(rows, range(points.shape[1]))
