"""The names that programs give to columns of coordinates, and what their numbers mean."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from itk_transforms.files.landmarks.table import Row

UNIT = re.compile(r"(?:^|[\s_.(\[]{1,3})(mm|[u\u03bc]m|microns?|px|pixels?|voxels?)[.)\]]?$")
_PIXELS, _UNSTATED = ("index",), ()

# The columns of x, y and perhaps z, and the spaces that the program may mean by them.
_PROGRAMS: list[tuple[str, tuple[str, ...]]] = [
    ("centroid_x centroid_y centroid_z", _UNSTATED),  # QuPath, which adds the unit
    ("x_centroid y_centroid z_centroid", ("microns", "index")),  # Xenium, or else MCMICRO
    ("x_location y_location", ("microns",)),  # Xenium's transcripts
    ("vertex_x vertex_y", ("microns",)),  # and its outlines
    ("pxl_col_in_fullres pxl_row_in_fullres", _PIXELS),  # Visium
    ("location_center_x location_center_y", _PIXELS),  # CellProfiler
    ("position_x position_y position_z", _UNSTATED),
    ("center_x center_y center_z", _UNSTATED),
    ("i j", ("index", "index1")),
]
_ARRAY_AXES = ("axis_", "centroid_")  # napari and scikit-image: the last axis is x
_SETTLED_BY = {"transcript_counts": ("microns",), "cellid": _PIXELS}  # Xenium; MCMICRO


@dataclass(frozen=True)
class Axes:
    """The columns of one list of points."""

    columns: list[int]  # of x, y and perhaps z
    letters: str  # such as "xyz" or "ras"
    spaces: tuple[str, ...] = _UNSTATED  # if the columns' names tell


@dataclass(frozen=True)
class Header:
    cells: list[str]  # in lower case
    names: list[str]  # the same, without units and punctuation

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Header":
        cells = [folded(cell) for cell in cells]
        return cls(cells, [re.sub(r"\W+", "_", UNIT.sub("", cell)).strip("_") for cell in cells])

    def column(self, *choices: str) -> int | None:
        return next((self.names.index(name) for name in choices if name in self.names), None)

    def sides(self, wanted: Sequence[str] = ()) -> list[Axes]:
        """The columns of one list of points, or of the fixed and the moving one, or of none."""
        if wanted:
            return self._named(Header.of(wanted))
        for prefixes in (("fixed_", "moving_"), ("",)):
            sides = [axes for prefix in prefixes if (axes := self._lettered(prefix))]
            if len(sides) == len(prefixes):
                return sides
        for names, spaces in _PROGRAMS:
            if columns := self._find(names.split()) or self._find(names.split()[:2]):
                settled = (_SETTLED_BY[n] for n in self.names if spaces[1:] and n in _SETTLED_BY)
                return [Axes(columns, "xyz"[: len(columns)], next(settled, spaces))]
        for stem in _ARRAY_AXES:
            count = sum(bool(re.fullmatch(stem + r"\d", name)) for name in self.names)
            if count > 1 and (columns := self._find([f"{stem}{n}" for n in range(count)])):
                return [Axes(columns[::-1][:3], "xyz"[:count], _PIXELS)]
        return []

    def spaces(self, axes: Axes, unit: str) -> tuple[tuple[str, ...], str | None]:
        """What the coordinates can mean, and what they usually do."""
        letters, names = axes.letters, self.names
        if letters in ("ras", "ra", "lps"):
            return (letters[:2] + "s",), None
        if letters == "ijk":
            return ("index", "index1"), None
        if unit.startswith(("p", "v")):  # QuPath counts from the corner.
            return (("corner",), None) if "centroid_x" in names else (_PIXELS, "index")
        if unit not in ("", "mm"):
            return ("microns",) if letters == "xy" else ("microns", "lps", "ras"), None
        if axes.spaces and not unit:
            return axes.spaces, None
        if letters == "lp" or "t" in names or (unit and (letters == "xy" or "fixed_x" in names)):
            return ("lps",), "lps"  # ANTs' columns, or our own.
        if unit:
            return ("lps", "ras"), "lps"
        # ImageJ's measurements, with or without its row numbers, are in calibrated units.
        if letters == "xy" and ("" in names or {"area", "mean"} <= set(names)):
            return ("imagej", "index"), "imagej"
        if "color" in names and set(names) <= {"x", "y", "class", "name", "color"}:
            return ("corner",), None  # QuPath's points
        return ("lps", "index") if letters == "xy" else ("lps", "ras", "index"), "lps"

    def _lettered(self, prefix: str) -> Axes | None:
        for letters in ("ras", "lps", "xyz", "ijk", "lp", "xy", "ra"):
            if columns := self._find([prefix + letter for letter in letters]):
                return Axes(columns, letters)
        return None

    def _named(self, wanted: "Header") -> list[Axes]:
        """The user's choice. It means what it would if the table had no other coordinates."""
        exact = set(wanted.cells) <= set(self.cells)  # x (mm) beside x (px)
        columns = _find(*((wanted.cells, self.cells) if exact else (wanted.names, self.names)))
        if not columns:
            return []
        known = [axes for axes in wanted.sides() if len(axes.columns) == len(columns)]
        if not known:
            return [Axes(columns, "xyz"[: len(columns)])]
        return [Axes([columns[n] for n in known[0].columns], known[0].letters, known[0].spaces)]

    def _find(self, names: Sequence[str]) -> list[int]:
        return _find(names, self.names)


def _find(names: Sequence[str], among: list[str]) -> list[int]:
    if not all(name in among for name in names):
        return []
    if any(among.count(name) > 1 for name in names):
        raise ValueError(f"it has more than one set of columns {', '.join(names)}")
    return [among.index(name) for name in names]


def folded(cell: str) -> str:
    """A name as it is compared: in lower case, and with one spelling of the micro sign."""
    return unicodedata.normalize("NFKC", cell).lower().strip()


def is_header(row: Row, wanted: Sequence[str] = ()) -> bool:
    try:
        return bool(Header.of(row.cells).sides(wanted))
    except ValueError:  # a header, which reading will refuse
        return True
