"""Tables whose header names the columns: Slicer, ImageJ, ANTs, napari, QuPath, and our own."""

import math
import re
import warnings
from collections.abc import Sequence

from itk_transforms.files.landmarks.headers import UNIT, Axes, Header, folded
from itk_transforms.files.landmarks.listing import Listing, Mark
from itk_transforms.files.landmarks.summaries import without_summary
from itk_transforms.files.landmarks.table import Row, coordinates, warn_of_unread
from itk_transforms.wording import listed

HEADER_ROWS = 100  # among which a header is looked for
_LABELS = (
    *("label", "name", "landmark", "id", "cell_id", "point", ""),
    *("index", "no", "nr", "number", "barcode"),
)


def read(table: list[Row], wanted: Sequence[str] = ()) -> list[Listing]:
    """One list of points, or fixed and moving. None at all if no row is a header that we know, or
    that has the `wanted` columns.
    """
    for start, row in enumerate(table[:HEADER_ROWS]):
        commented = row.cells[0] == "#" and len(row.cells) > len(table[-1].cells)  # "# x y z"
        header = Header.of(row._replace(cells=row.cells[commented:]))
        if sides := header.sides(wanted):
            body = [r for r in table[start + 1 :] if r.cells != row.cells]
            # Alone and without labels, dashes may be a point that keeps the others in their order.
            may_be_point = len(sides) == 1 and header.column(*_LABELS) is None
            if body and set(body[0].cells) <= {"", "-"} and not may_be_point:
                del body[0]  # a row of units that has none
            listings = [_listing(header, axes, body, bool(wanted)) for axes in sides]
            warn_of_unread([*table[:start], *body], listings[0].rows, sides[0].columns)
            if not wanted and (others := header.other_coordinates(sides)):
                chosen = [header.row.cells[column] for axes in sides for column in axes.columns]
                message = f"Took the columns {listed(chosen)} as points, and not {listed(others)}."
                warnings.warn(message, stacklevel=2)
            return listings
    return []


def _listing(header: Header, axes: Axes, body: list[Row], is_named: bool) -> Listing:
    columns = list(axes.columns)
    label, defined, stack = (header.column(*names) for names in (_LABELS, ["defined"], ["slice"]))
    body = [row for row in body if not _is_comment(row, label)]
    unit = _unit([header.cells[column] for column in columns])
    if body and UNIT.match(folded(body[0].cell(columns[0]))):  # a row of units
        unit, body = _unit([folded(body[0].cell(column)) for column in columns]), body[1:]
    body = without_summary(body, columns)
    offsets = [0] * len(columns)
    values = coordinates(body, columns)
    spaces, usual = header.spaces(axes, unit)
    is_bare = usual == "imagej" and len(header.names) == 3
    if is_bare and not any(x % 1 > 0 for point in values for x in point):
        spaces, usual = spaces[::-1], "index"  # ANHIR has ImageJ's header above whole pixels.
    from_imagej = header.spells("X", "Y", "Slice")
    may_be_stack = axes.letters == "xy" and not axes.spaces and (from_imagej or not is_named)
    if may_be_stack and stack is not None and len({row.cell(stack) for row in body}) > 1:
        first = int(from_imagej)  # ImageJ counts pixels from 0, but slices from 1.
        if not from_imagej:
            if unit not in ("", "px"):
                raise ValueError(
                    f"its x and y are in {unit}, but z is a slice: convert to one unit"
                )
            spaces, usual = ("index", "index1"), None
        slices = coordinates(body, [stack])
        values = [[*point, z - first] for point, (z,) in zip(values, slices, strict=True)]
        columns, offsets = [*columns, stack], [*offsets, first]
    values = [
        point if row.flag(defined) else [math.nan] * len(point)
        for row, point in zip(body, values, strict=True)
    ]
    verdicts = list(map(header.column, ("inlier", "trusted", "automatic", "verdict")))
    paired = "fixed_" + axes.letters[0] in header.names
    marks = [_mark(row, *verdicts) for row in body] if paired else []
    if "automatic" in marks and verdicts[-1] is not None:
        # Beside matches, a row that was added or a match that was edited corrects them.
        for n, row in enumerate(body):
            if not marks[n] and (
                not row.cell(verdicts[-1]) or row.label(label).startswith("match ")
            ):
                marks[n] = "trusted"
    labels = [row.label(label) for row in body]
    return Listing(
        values, labels, spaces, usual, marks=marks, rows=body, columns=columns, offsets=offsets
    )


def _unit(cells: list[str]) -> str:
    """The one unit that these cells end in: px, mm, µm, or none."""
    spellings = [found[1] for cell in cells if (found := UNIT.search(cell))]
    units = {"px" if unit[0] in "pv" else "mm" if unit == "mm" else "µm" for unit in spellings}
    if len(units) > 1:
        raise ValueError(f"its coordinates are in {listed(spellings)}: convert to one unit")
    return units.pop() if units else ""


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
