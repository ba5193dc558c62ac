"""Tables whose header names the columns: Slicer, ImageJ, ANTs, napari, QuPath, and our own."""

import math
import re
from collections.abc import Sequence

from itk_transforms.files.landmarks.headers import UNIT, Axes, Header, folded
from itk_transforms.files.landmarks.listing import Listing, Mark
from itk_transforms.files.landmarks.table import Row, coordinates, is_number

HEADER_ROWS = 100  # among which a header is looked for
_LABELS = ("label", "name", "landmark", "id", "cell_id", "point", "", "index", "no", "nr", "number")
_TOTALS = {"total", "sum", "mean", "average", "sd", "min", "max"}  # ImageJ's Summarize adds four


def read(table: list[Row], wanted: Sequence[str] = ()) -> list[Listing]:
    """One list of points, or fixed and moving. None at all if no row is a header that we know, or
    that has the `wanted` columns.
    """
    for start, row in enumerate(table[:HEADER_ROWS]):
        commented = row.cells[0] == "#" and len(row.cells) > len(table[-1].cells)  # "# x y z"
        header = Header.of(row.cells[commented:])
        if sides := header.sides(wanted):
            body = [r for r in table[start + 1 :] if r.cells != row.cells]
            return [_listing(header, axes, body) for axes in sides]
    return []


def _listing(header: Header, axes: Axes, body: list[Row]) -> Listing:
    columns = list(axes.columns)
    label, defined, stack = (header.column(*names) for names in (_LABELS, ["defined"], ["slice"]))
    body = [row for row in body if not _is_comment(row, label)]
    unit = UNIT.search(header.cells[columns[0]])
    if body and (below := UNIT.match(folded(body[0].cell(columns[0])))):  # a row of units
        unit, body = below, body[1:]
    elif body and label is not None and set(body[0].cells) <= {"", "-"}:  # and one that has none
        del body[0]
    while len(body) > 1 and _is_total(body[-1], body[0]):
        del body[-1]
    offsets = [0] * len(columns)
    values = coordinates(body, columns)
    is_flat = axes.letters == "xy" and not axes.spaces
    if is_flat and stack is not None and len({row.cell(stack) for row in body}) > 1:
        slices = coordinates(body, [stack])  # ImageJ counts pixels from 0, but slices from 1.
        values = [[*point, z - 1] for point, (z,) in zip(values, slices, strict=True)]
        columns, offsets = [*columns, stack], [*offsets, 1]
    values = [
        point if row.flag(defined) else [math.nan] * len(point)
        for row, point in zip(body, values, strict=True)
    ]
    spaces, usual = header.spaces(axes, unit[1] if unit else "")
    is_bare = usual == "imagej" and len(header.names) == 3
    if is_bare and not any(x % 1 > 0 for point in values for x in point):
        spaces, usual = spaces[::-1], "index"  # Whole numbers, as ANHIR's macro saves pixels.
    verdicts = list(map(header.column, ("inlier", "trusted", "automatic", "verdict")))
    paired = "fixed_" + axes.letters[0] in header.names
    marks = [_mark(row, *verdicts) for row in body] if paired else []
    labels = [row.label(label) for row in body]
    return Listing(
        values, labels, spaces, usual, marks=marks, rows=body, columns=columns, offsets=offsets
    )


def _mark(
    row: Row, inlier: int | None, trusted: int | None, automatic: int | None, verdict: int | None
) -> Mark:
    """What a row of our own landmarks.csv asks for. An edited `inlier` overrules the verdict."""

    def says_yes(column: int | None) -> bool:
        return bool(row.cell(column)) and row.flag(column)

    earlier = row.cell(verdict).lower()
    if earlier in ("rejected", "excluded") and says_yes(inlier):
        return "trusted"
    if says_yes(trusted) and (row.flag(inlier) or earlier != "used"):
        return "trusted"
    if not row.flag(inlier) and earlier != "rejected":
        return "excluded"
    return "automatic" if says_yes(automatic) else ""


def _is_comment(row: Row, label: int | None) -> bool:
    """Whether a row is a comment, and not a point called #3."""
    return row.is_comment and not (label == 0 and re.match(r"#\w", row.cells[0]) and row.cell(2))


def _is_total(row: Row, first: Row) -> bool:
    """Whether a closing row is a statistic, and not a point that happens to be called Max."""
    named = bool(_TOTALS.intersection(cell.lower() for cell in row.cells[:2]))
    return named and (row.cells[0].lower() == "total" or is_number(first.cells[0]))
