"""The table that lists a cohort's cases."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from itk_transforms.files.landmarks import table
from itk_transforms.wording import abridged_list

_PATHS = (
    *("moving", "fixed", "moving_points", "fixed_points", "points"),
    *("mask", "moving_mask", "initial", "check_points", "fixed_labels", "moving_labels"),
)
_WORDS = (
    *("fixed_series", "moving_series", "space", "fixed_space", "moving_space"),
    *("fixed_spacing", "moving_spacing", "fixed_channel", "moving_channel"),
)
_NAMES = ("name", "case", "subject", "id")
_RESERVED = ("summary.csv", "summary.html", "run.json")  # They lie beside the cases' folders.

Case = dict[str, Path | str]  # a row's cells, under the names of `Job`'s fields


def read_manifest(path: Path) -> dict[str, Case]:
    """Each case by its name, which is also that of its folder. Other columns are ignored."""
    try:
        rows = list(_rows(path.read_bytes()))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not rows:
        raise ValueError(f"{path} lists no cases")
    cases: list[Case] = [
        {key: row[key].lower() for key in _WORDS if row.get(key)}
        | {key: _path(row[key], path.resolve().parent) for key in _PATHS if row.get(key)}
        for row in rows
    ]
    column = next((key for key in _NAMES if any(row.get(key) for row in rows)), None)
    names = [row.get(column, "") for row in rows] if column else _names_from_files(cases)
    names = [re.sub(r"\s", " ", name) for name in names]  # A no-break space looks like any other.
    uses = Counter(name.casefold() for name in names)
    for number, name in enumerate(names, 1):
        if uses[name.casefold()] > 1 and name:
            raise ValueError(f"{path}: two cases are named {name!r}")
        if not _is_folder_name(name):
            raise ValueError(f"{path}: the name of case {number}, {name!r}, cannot name a folder")
    return dict(zip(names, cases, strict=True))


def _rows(content: bytes) -> Iterator[dict[str, str]]:
    """The rows below the header, which is the first one to name `fixed` and `moving`."""
    if table.is_workbook(content):
        sheets = table.sheets(content)
    else:
        sheets = [table.rows(table.decoded(content)[0], _is_header, ",;\t")]
    sheets = [sheet for sheet in sheets if any(map(_is_header, sheet))]
    if not sheets:
        raise ValueError("expected columns name, fixed and moving, and any of landmarks")
    sheet, *others = sheets
    if others:
        names = abridged_list(other[0].sheet for other in others)
        warnings.warn(f"Took the cases of the sheet {sheet[0].sheet}, not {names}.", stacklevel=2)
    start = next(number for number, row in enumerate(sheet) if _is_header(row))
    return _below(_keys(sheet[start]), sheet[start + 1 :])


def _keys(row: table.Row) -> list[str]:
    return [re.sub(r"[-\s]+", "_", cell.lower()) for cell in row.cells]


def _is_header(row: table.Row) -> bool:
    return {"fixed", "moving"} <= set(_keys(row))


def _below(header: list[str], body: list[table.Row]) -> Iterator[dict[str, str]]:
    if twice := [key for key in (*_PATHS, *_WORDS, *_NAMES) if header.count(key) > 1]:
        raise ValueError(f"there are two columns named {twice[0]}")
    of_a_side = [key for key in header if key.startswith(("fixed_", "moving_"))]
    if unknown := [key for key in of_a_side if key not in (*_PATHS, *_WORDS)]:
        warnings.warn(
            f"Ignored the manifest's unknown columns {abridged_list(unknown)}.", stacklevel=2
        )
    for row in body:
        if (row.is_comment and len(row.cells) == 1) or _keys(row) == header:
            continue
        if len(row.cells) > len(header):
            raise ValueError(f"line {row.line} has more cells than the header")
        yield dict(zip(header, row.cells, strict=False))


def _path(text: str, folder: Path) -> Path | str:
    if inverse := re.fullmatch(r"\[\s*(.+?)(\s*,\s*[01]\s*])", text):  # a transform's [file,1]
        return f"[{_path(inverse[1], folder)}{inverse[2]}"
    path = Path(text.replace("\\", "/"))
    with suppress(RuntimeError):  # A name may start with ~ and mean nobody's home.
        path = path.expanduser()
    return folder / path


def _names_from_files(cases: list[Case]) -> list[str]:
    """Names that tell the cases apart: of one column's files or their folders, or else numbers."""
    for key in _PATHS:
        paths = [Path(case.get(key, "")) for case in cases]
        stems = [Path(re.sub(r"\.(gz|json|zarr)$", "", path.name)).stem for path in paths]
        for names in (stems, [path.parent.name for path in paths]):
            are_distinct = len(set(map(str.casefold, names))) == len(cases)
            if are_distinct and all(map(_is_folder_name, names)):
                return names
    return [str(number) for number in range(1, len(cases) + 1)]


def _is_folder_name(name: str) -> bool:
    is_printable = "".join(name.split()).isprintable()  # with spaces of any kind
    is_portable = re.fullmatch(r'(?!\.)[^/\\:*?"<>|]{1,100}', name) is not None
    return is_portable and is_printable and name.casefold() not in _RESERVED
