"""The table that lists a cohort's cases."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

_PATHS = ("moving", "fixed", "moving_points", "fixed_points", "points", "mask")
_WORDS = ("fixed_series", "moving_series", "space", "fixed_space", "moving_space")
_NAMES = ("name", "case", "subject", "id")

Case = dict[str, Path | str]  # a row's cells, under the names of `Job`'s fields


def read_manifest(path: Path) -> dict[str, Case]:
    """Each case by its name, which is also that of its folder. Other columns are ignored."""
    try:
        rows = list(_rows(path.read_text(encoding="utf-8-sig").split("\n")))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as error:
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
    uses = Counter(name.casefold() for name in names)
    for number, name in enumerate(names, 1):
        if uses[name.casefold()] > 1 and name:
            raise ValueError(f"{path}: two cases are named {name!r}")
        if not _is_folder_name(name):
            raise ValueError(f"{path}: the name of case {number}, {name!r}, cannot name a folder")
    return dict(zip(names, cases, strict=True))


def _rows(lines: list[str]) -> Iterator[dict[str, str]]:
    """The rows below the header, which is the first line to name `fixed` and `moving`."""
    for number, line in enumerate(lines):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [re.sub(r"[-\s]+", "_", cell.strip().lower()) for cell in cells]
            if {"fixed", "moving"} <= set(header):
                return _below(header, lines[number + 1 :], delimiter, number + 1)
    raise ValueError("expected columns name, fixed, moving, fixed_points and moving_points")


def _below(
    header: list[str], lines: list[str], delimiter: str, first: int
) -> Iterator[dict[str, str]]:
    if twice := [key for key in (*_PATHS, *_WORDS, *_NAMES) if header.count(key) > 1]:
        raise ValueError(f"there are two columns named {twice[0]}")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            raise ValueError(f"line {first + reader.line_num} has more cells than the header")
        row = dict(zip(header, cells, strict=False))
        is_note = cells and cells[0].startswith("#") and not any(cells[1:])
        if any(cells) and not is_note:
            yield row


def _path(text: str, folder: Path) -> Path:
    return folder / Path(text.replace("\\", "/")).expanduser()


def _names_from_files(cases: list[Case]) -> list[str]:
    """The first of the files' names, or their folders', that tells the cases apart."""
    for key in _PATHS:
        paths = [Path(case.get(key, "")) for case in cases]
        stems = [Path(re.sub(r"\.(gz|json|zarr)$", "", path.name)).stem for path in paths]
        for names in (stems, [path.parent.name for path in paths]):
            if len(set(map(str.casefold, names))) == len(cases) and all(
                map(_is_folder_name, names)
            ):
                return names
    return [str(number) for number in range(1, len(cases) + 1)]


def _is_folder_name(name: str) -> bool:
    usable = re.fullmatch(r'(?!\.)[^/\\:*?"<>|]{1,100}', name) and name.isprintable()
    return bool(usable) and name.casefold() != "summary.csv"
