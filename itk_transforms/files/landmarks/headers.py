"""The names that programs give to columns of coordinates, and what their numbers mean."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from itk_transforms.files.landmarks.table import Row

UNIT = re.compile(r"(?:^|[\s_.(\[]{1,3})(mm|[u\u03bc]m|microns?|px|pixels?|voxels?)[.)\]]?$")
_PIXELS, _UNSTATED = ("index",), ()

_MICRONS, _MICRONS_OR_PIXELS = ("microns",), ("microns", "index")
_DOWN_OR_UP = ("index", "upward")  # CosMx's y points either way, by the version of its export.

# The columns of x, y and perhaps z, and the spaces that the program may mean by them.
_PROGRAMS: list[tuple[str, tuple[str, ...]]] = [
    ("centroid_x centroid_y centroid_z", _UNSTATED),  # QuPath, which adds the unit
    ("x_centroid y_centroid z_centroid", _MICRONS_OR_PIXELS),  # Xenium's cells, or MCMICRO's
    ("x_location y_location", _MICRONS_OR_PIXELS),  # Xenium's transcripts
    ("vertex_x vertex_y", _MICRONS_OR_PIXELS),  # and its outlines
    ("centerx_global centery_global", _DOWN_OR_UP),  # CosMx's cells
    ("x_global y_global", _DOWN_OR_UP),  # and its transcripts and outlines
    ("centerx_local centery_local", _DOWN_OR_UP),  # The same within a field of view.
    ("x_local y_local", _DOWN_OR_UP),
    ("pxl_col_in_fullres pxl_row_in_fullres", _PIXELS),  # Visium
    ("location_center_x location_center_y", _PIXELS),  # CellProfiler
    ("position_x position_y position_z", _UNSTATED),
    ("center_x center_y center_z", _UNSTATED),
    ("i j", ("index", "index1")),
]
_ARRAY_AXES = ("axis_", "centroid_")  # napari and scikit-image: the last axis is x
# The space, by the column of x and another column that only one program writes with it.
_SETTLED_BY = {
    ("x_centroid", "transcript_counts"): _MICRONS,
    ("x_centroid", "cellid"): _PIXELS,
    ("x_location", "feature_name"): _MICRONS,
    ("vertex_x", "cell_id"): _MICRONS,
}


@dataclass(frozen=True)
class Axes:
    """The columns of one list of points."""

    columns: list[int]  # of x, y and perhaps z
    letters: str  # such as "xyz" or "ras"
    spaces: tuple[str, ...] = _UNSTATED  # if the columns' names tell


@dataclass(frozen=True)
class Header:
    row: Row  # as it was written
    cells: list[str]  # in lower case
    names: list[str]  # the same, without units and punctuation

    @classmethod
    def of(cls, row: Row) -> "Header":
        cells = [folded(cell) for cell in row.cells]
        names = [re.sub(r"\W+", "_", UNIT.sub("", cell)).strip("_") for cell in cells]
        return cls(row, cells, names)

    def has_exactly(self, *names: str) -> bool:
        """Whether it has these columns, in exactly this case."""
        return set(names) <= set(self.row.cells)

    def column(self, *choices: str) -> int | None:
        return next((self.names.index(name) for name in choices if name in self.names), None)

    def sides(self, wanted: Sequence[str] = ()) -> list[Axes]:
        """The columns of one list of points, or of the fixed and the moving one, or of none."""
        if wanted:
            return self._named(Header.of(Row(0, list(wanted))))
        sides = [next(self._lettered(prefix), None) for prefix in ("fixed_", "moving_")]
        if sides[0] and sides[1]:
            return [sides[0], sides[1]]
        return list(islice(self._candidates(), 1))

    def other_coordinates(self, sides: Sequence[Axes]) -> list[str]:
        """The columns beside these that could be coordinates too."""
        others: set[int] = set()
        with suppress(ValueError):  # A name that is repeated matters only in the chosen columns.
            for axes in self._candidates():
                others.update(axes.columns)
        others.difference_update(*(axes.columns for axes in sides))
        if sides[0].letters == "lps" and len(others) == 2:
            return []  # A section's points keep their pixels when they arrive in the volume.
        return [self.row.cells[column] for column in sorted(others)]

    def spaces(self, axes: Axes, unit: str) -> tuple[tuple[str, ...], str | None]:
        """The spaces that the coordinates can be in, and the one to assume without an image."""
        letters, names = axes.letters, self.names
        if letters in ("ras", "ra", "lps"):
            return ("lps" if letters == "lps" else "ras",), None
        if letters == "ijk":
            return ("index", "index1"), None
        if unit == "px":
            if axes.spaces == _DOWN_OR_UP:
                return _DOWN_OR_UP, "index"
            is_qupath = names[axes.columns[0]] == "centroid_x"  # which counts from the corner
            return (("corner",), None) if is_qupath else (_PIXELS, "index")
        if unit == "µm":
            return _MICRONS if letters == "xy" else ("microns", "lps", "ras"), None
        if axes.spaces not in (_UNSTATED, _DOWN_OR_UP) and not unit:
            return axes.spaces, None
        is_ants = names[:4] == ["x", "y", "z", "t"]
        is_ours = bool(unit) and (letters == "xy" or "fixed_x" in names)
        if letters == "lp" or is_ants or is_ours:
            return ("lps",), "lps"
        if unit:
            return ("lps", "ras"), "lps"
        if letters == "xy" and self.has_exactly("X", "Y"):
            # ImageJ heads its row numbers with a space, where pandas and R write nothing.
            if self.row.indented or self.has_exactly("Area", "Mean"):
                return ("imagej", "index"), "imagej"
            if "" in names or self.has_exactly("Slice"):
                return ("index", "imagej"), "index"
        is_qupath = "color" in names and set(names) <= {"x", "y", "class", "name", "color"}
        if is_qupath and self.row.delimiter == "\t":
            return ("corner",), None
        return ("lps", "index") if letters == "xy" else ("lps", "ras", "index"), "lps"

    def _candidates(self) -> Iterator[Axes]:
        """Each set of columns that has the names of coordinates, the most telling first."""
        yield from self._lettered("", ("ras", "lps", "xyz", "ijk", "xy"))
        for names, spaces in _PROGRAMS:
            if columns := self._find(names.split()) or self._find(names.split()[:2]):
                pairs = ((self.names[columns[0]], name) for name in self.names)
                settled = (_SETTLED_BY[pair] for pair in pairs if pair in _SETTLED_BY)
                yield Axes(columns, "xyz"[: len(columns)], next(settled, spaces))
        for stem in _ARRAY_AXES:
            count = sum(bool(re.fullmatch(stem + r"\d", name)) for name in self.names)
            if count > 1 and (columns := self._find([f"{stem}{n}" for n in range(count)])):
                yield Axes(columns[::-1][:3], "xyz"[:count], _PIXELS)
        yield from self._lettered("", ("lp", "ra"))

    def _lettered(
        self, prefix: str, choices: Sequence[str] = ("ras", "lps", "xyz", "ijk", "xy", "lp", "ra")
    ) -> Iterator[Axes]:
        for letters in choices:
            if columns := self._find([prefix + letter for letter in letters]):
                yield Axes(columns, letters)

    def _named(self, wanted: "Header") -> list[Axes]:
        """The columns that the user chose, read as if the table had no other coordinates."""
        if set(wanted.cells) <= set(self.cells):  # The units tell "x (mm)" from "x (px)".
            columns = _find(wanted.cells, self.cells)
        else:
            columns = _find(wanted.names, self.names)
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
        return bool(Header.of(row).sides(wanted))
    except ValueError:  # It is a header with repeated names, which reading will refuse.
        return True
