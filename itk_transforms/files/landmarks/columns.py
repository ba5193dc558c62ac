"""Tables whose header names the columns: Slicer, ImageJ, ANTs, napari, QuPath, and our own."""

import math
import re
import warnings
from collections.abc import Sequence

from itk_transforms.files.landmarks.headers import UNIT, Axes, Header, folded
from itk_transforms.files.landmarks.listing import Listing, Mark
from itk_transforms.files.landmarks.summaries import without_summary
from itk_transforms.files.landmarks.table import Row, coordinates, warn_of_unread
from itk_transforms.wording import abridged_list

HEADER_ROWS = 100  # A header is looked for among so many rows.
_LABELS = (
    *("label", "name", "landmark", "id", "cell_id", "point", ""),
    *("index", "no", "nr", "number", "barcode"),
)


def read(table: list[Row], wanted: Sequence[str] = ()) -> list[Listing]:
    """One list of points, or the fixed and the moving one.

    The result is empty if no row is a known header, or has the `wanted` columns.
    """
    for start, row in enumerate(table[:HEADER_ROWS]):
        is_commented = row.cells[0] == "#" and len(row.cells) > len(table[-1].cells)  # "# x y z"
        header = Header.of(row._replace(cells=row.cells[1:]) if is_commented else row)
        if sides := header.sides(wanted):
            body = [r for r in table[start + 1 :] if r.cells != row.cells]
            # In a single list without labels, a row of dashes may stand for a skipped point.
            may_be_point = len(sides) == 1 and header.column(*_LABELS) is None
            if body and set(body[0].cells) <= {"", "-"} and not may_be_point:
                del body[0]  # It is a row of units, all of them blank.
            listings = [_listing(header, axes, body, bool(wanted)) for axes in sides]
            warn_of_unread([*table[:start], *body], listings[0].rows, sides[0].columns)
            if not wanted and (others := header.other_coordinates(sides)):
                chosen = [header.row.cells[column] for axes in sides for column in axes.columns]
                taken, left = abridged_list(chosen), abridged_list(others)
                warnings.warn(f"Took the columns {taken} as points, and not {left}.", stacklevel=2)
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
    has_only_number_x_y = usual == "imagej" and len(header.names) == 3
    if has_only_number_x_y and not any(x % 1 > 0 for point in values for x in point):
        spaces, usual = spaces[::-1], "index"  # ANHIR has ImageJ's header above whole pixels.
    from_imagej = header.has_exactly("X", "Y", "Slice")
    may_be_stack = axes.letters == "xy" and not axes.spaces and (from_imagej or not is_named)
    if may_be_stack and stack is not None and len({row.cell(stack) for row in body}) > 1:
        first = 1 if from_imagej else 0  # ImageJ counts pixels from 0, but slices from 1.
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
    is_paired = "fixed_" + axes.letters[0] in header.names
    marks = _marks(header, body, label) if is_paired else []
    labels = [row.label(label) for row in body]
    return Listing(
        values, labels, spaces, usual, marks=marks, rows=body, columns=columns, offsets=offsets
    )


def _unit(cells: list[str]) -> str:
    """The one unit that these cells end in: px, mm, µm, or none."""
    spellings = [found[1] for cell in cells if (found := UNIT.search(cell))]
    units = set(map(_unit_symbol, spellings))
    if len(units) > 1:
        raise ValueError(f"its coordinates are in {abridged_list(spellings)}: convert to one unit")
    return units.pop() if units else ""


def _unit_symbol(spelling: str) -> str:
    if spelling.startswith(("px", "pixel", "voxel")):
        return "px"
    return "mm" if spelling == "mm" else "µm"


def _marks(header: Header, body: list[Row], label: int | None) -> list[Mark]:
    """What each row of gpwarp's own landmarks.csv asks for."""
    inlier, trusted, automatic, verdict = map(
        header.column, ("inlier", "trusted", "automatic", "verdict")
    )
    marks = [_mark(row, inlier, trusted, automatic, verdict) for row in body]
    if "automatic" in marks and verdict is not None:
        # Among automatic matches, a row that the user added or edited is a correction.
        for n, row in enumerate(body):
            is_added = not row.cell(verdict)
            is_edited_match = row.label(label).startswith("match ")
            if not marks[n] and (is_added or is_edited_match):
                marks[n] = "trusted"
    return marks


def _mark(
    row: Row, inlier: int | None, trusted: int | None, automatic: int | None, verdict: int | None
) -> Mark:
    """What one row asks for. An edited `inlier` overrules the verdict of the earlier run."""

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
