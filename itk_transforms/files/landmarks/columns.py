"""Tables whose header names the columns: Slicer, ImageJ and ANHIR, ANTs, and our own."""

import math
import re

from itk_transforms.files.landmarks.listing import Listing, Mark
from itk_transforms.files.landmarks.table import Row, coordinates, is_number

_LABELS = ("label", "name", "landmark", "id", "point", "", "index", "no", "nr", "number")
_UNIT = re.compile(r"(?:^|[\s_(\[]{1,3})(mm|px|pixels?|voxels?)[)\]]?$")
_TOTALS = {"total", "sum", "mean", "average", "sd", "min", "max"}  # ImageJ's Summarize adds four


def read(table: list[Row]) -> list[Listing] | None:
    """One list of points, or fixed and moving. None if no row is a header that we know."""
    for start, row in enumerate(table[:100]):
        commented = row.cells[0] == "#" and len(row.cells) > len(table[-1].cells)  # "# x y z"
        header = [cell.lower() for cell in row.cells[commented:]]
        names = [re.sub(r"\W+", "_", _UNIT.sub("", cell)).strip("_") for cell in header]
        for prefixes in (("fixed_", "moving_"), ("",)):
            sides = [_columns(names, prefix) for prefix in prefixes]
            if all(sides):
                body = [r for r in table[start + 1 :] if r.cells != row.cells]
                return [_listing(header, names, side, body) for side in sides]
    return None


def _listing(header: list[str], names: list[str], side: dict[str, int], body: list[Row]) -> Listing:
    def column(*choices: str) -> int | None:
        return next((names.index(name) for name in choices if name in names), None)

    axes, columns = "".join(side), list(side.values())
    label, defined, stack = column(*_LABELS), column("defined"), column("slice")
    body = [row for row in body if not _is_comment(row, label)]
    unit = _UNIT.search(header[columns[0]])
    if body and (below := _UNIT.match(body[0].cell(columns[0]).lower())):  # a row of units
        unit, body = below, body[1:]
    elif body and label is not None and set(body[0].cells) <= {"", "-"}:  # and one that has none
        del body[0]
    while len(body) > 1 and _is_total(body[-1], body[0]):
        del body[-1]
    values = coordinates(body, columns)
    if axes == "xy" and stack is not None and len({row.cell(stack) for row in body}) > 1:
        slices = coordinates(body, [stack])  # ImageJ counts pixels from 0, but slices from 1.
        values = [[*point, z - 1] for point, (z,) in zip(values, slices, strict=True)]
    values = [
        point if row.flag(defined) else [math.nan] * len(point)
        for row, point in zip(body, values, strict=True)
    ]
    spaces, usual = _spaces(axes, names, unit[1] if unit else "")
    verdicts = list(map(column, ("inlier", "trusted", "automatic", "verdict")))
    marks = [_mark(row, *verdicts) for row in body] if "fixed_" + axes[0] in names else []
    return Listing(values, [row.label(label) for row in body], spaces, usual, marks=marks)


def _mark(
    row: Row, inlier: int | None, trusted: int | None, automatic: int | None, verdict: int | None
) -> Mark:
    """What a row of our own landmarks.csv asks for. `inlier` is an order where it was edited."""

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


def _columns(names: list[str], prefix: str) -> dict[str, int]:
    """The column of each axis."""
    for axes in ("ras", "lps", "xyz", "ijk", "lp", "xy", "ra"):
        if all(prefix + axis in names for axis in axes):
            if any(names.count(prefix + axis) > 1 for axis in axes):
                raise ValueError(f"it has more than one set of columns {', '.join(axes)}")
            return {axis: names.index(prefix + axis) for axis in axes}
    return {}


def _spaces(axes: str, names: list[str], unit: str) -> tuple[tuple[str, ...], str | None]:
    """What the coordinates can mean, and what they usually do."""
    if axes in ("ras", "ra", "lps"):
        return (axes[:2] + "s",), None
    if axes == "ijk":
        return ("index", "index1"), None
    if unit not in ("", "mm"):
        return ("index",), "index"
    if axes == "lp" or "t" in names or (unit and (axes == "xy" or "fixed_x" in names)):
        return ("lps",), "lps"  # ANTs' columns, or our own.
    if unit:
        return ("lps", "ras"), "lps"
    if axes == "xy" and "" in names:  # ImageJ's own measurements are in calibrated units.
        return (("index",), None) if len(names) == 3 else (("index", "scaled"), "index")
    return ("lps", "index") if axes == "xy" else ("lps", "ras", "index"), "lps"
