"""Recognise a landmark file's format by its content, and read it."""

import json
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import SimpleITK as sitk

from itk_transforms.files.dicom import is_dicom
from itk_transforms.files.errors import naming
from itk_transforms.files.images import ImageLike, image_or_grid
from itk_transforms.files.landmarks import (
    bare,
    bigwarp,
    columns,
    compressed,
    elastix,
    fcsv,
    markups,
    mni,
    tps,
    visium,
)
from itk_transforms.files.landmarks.headers import is_header
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import Row, decoded, is_number, is_workbook, rows, sheets
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.positions import frame_uid
from itk_transforms.wording import abridged_list

MAX_BYTES = 100 * 10**6


def read_landmarks(
    path: str | os.PathLike[str], image: ImageLike | Grid | None = None, space: str | None = None
) -> Landmarks:
    """Read one list of points as LPS. Points that were never placed are rows of NaN.

    `image` gives pixel and voxel coordinates their geometry, and may settle a frame that the file
    does not state. `space` states or corrects it: "lps", "ras", "index", "index1", "scaled",
    "imagej", "corner", "microns" or "upward".

    >>> _ = Path("points.csv").write_text("label,r,a,s\\nnasion,1,80,-30\\n")
    >>> found = read_landmarks("points.csv")
    >>> found.labels, found.points.tolist()
    (('nasion',), [[-1.0, -80.0, -30.0]])
    """
    return single_listing(load(path)).place(image_or_grid(image), space)


def read_pairs(
    path: str | os.PathLike[str],
    fixed: ImageLike | Grid | None = None,
    moving: ImageLike | Grid | None = None,
    space: str | None = None,
) -> tuple[Landmarks, Landmarks]:
    """Read the fixed and the moving landmarks from a file that holds both.

    The points are in LPS. The images and `space` are as for `read_landmarks`.

    >>> _ = Path("pairs.csv").write_text("fixed_x,fixed_y,moving_x,moving_y\\n1,2,3,4\\n")
    >>> [side.points.tolist() for side in read_pairs("pairs.csv", space="lps")]
    [[[1.0, 2.0]], [[3.0, 4.0]]]
    """
    fixed, moving = image_or_grid(fixed), image_or_grid(moving)
    first, second = fixed_and_moving(load(path), owners(fixed), owners(moving))
    return first.place(fixed, space), second.place(moving, space)


def load(path: str | os.PathLike[str], wanted: Sequence[str] = ()) -> list[Listing]:
    """The lists of points in a file, still in its own coordinates.

    `wanted` names a table's columns of x, y and perhaps z.
    """
    if isinstance(wanted, str) or len(wanted) not in (0, 2, 3):
        raise ValueError(f"expected the names of two or three columns, not {wanted!r}")
    with naming(path, "a landmark file"):
        found = [listing for listing in _parse(Path(path), wanted) if listing.values]
        if not found:
            raise ValueError("it holds no points")
    return [replace(listing, source=str(path)) for listing in found]


def single_listing(listings: Sequence[Listing]) -> Listing:
    """The single list of points in a file that must hold only one."""
    if len(listings) > 1:
        raise ValueError(
            f"{listings[0].source}: expected one list of points, but it holds {len(listings)}. A "
            "file with both sides is read as pairs, not as one side"
        )
    return listings[0]


def fixed_and_moving(
    listings: Sequence[Listing], fixed: set[str], moving: set[str]
) -> list[Listing]:
    """Fixed, then moving: the file's order, unless it names its images the other way round."""
    named = [[side for side in listings if _names(side) & names] for names in (fixed, moving)]
    picks_two_of_many = len(listings) > 2 and len(named[0]) == len(named[1]) == 1
    if picks_two_of_many:
        return named[0] + named[1]
    if len(listings) != 2:
        raise ValueError(
            f"{listings[0].source}: expected two lists of points, the fixed and the moving ones, "
            f"but it holds {len(listings)}. Give each side its own file"
        )
    first, second = map(_names, listings)
    is_backwards = bool(first & (moving - fixed) or second & (fixed - moving))
    return list(listings[::-1] if is_backwards else listings)


def owners(image: sitk.Image | Grid | None, path: Path | None = None) -> set[str]:
    """The names by which a landmark file may refer to an image."""
    names = {_stem(path.name)} if path else set()
    if isinstance(image, sitk.Image) and (uid := frame_uid(image)):
        names.add(uid)
    return names


def _names(listing: Listing) -> set[str]:
    return {listing.owner, _stem(listing.owner)}


def _stem(name: str) -> str:
    return PureWindowsPath(name.removesuffix(".gz")).stem


def _parse(path: Path, wanted: Sequence[str]) -> list[Listing]:
    if path.suffix.lower() != ".json":  # Slicer reads only JSON, and lacks what these import.
        from itk_transforms.files.images import image_suffix
        from itk_transforms.files.landmarks import blobs

        if image_suffix(path):
            return blobs.read(path)
    if is_dicom(path) and path.stat().st_size <= MAX_BYTES:
        from itk_transforms.files.landmarks import fiducials  # pydicom is slow to import.

        return fiducials.read(path)
    with compressed.opened(path) if compressed.is_compressed(path) else path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"a landmark file may have {MAX_BYTES // 10**6} MB at most")
    if is_workbook(content):
        return _workbook(sheets(content), wanted)
    text = content.decode() if content.isascii() else decoded(content)[0].removeprefix("\ufeff")
    if "\0" in text:
        raise ValueError("it is neither text nor an .xlsx workbook")
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return _json(json.loads(text))
    if path.suffix.lower() == ".fcsv" or fcsv.VERSION.search(text):
        return fcsv.read(text)
    if mni.HEADER.match(text):
        return mni.read(text)
    if tps.HEADER.match(text):
        return tps.read(text)
    if elastix.OUTPUT.search(text):
        return elastix.read_output(text)
    if header := elastix.HEADER.match(text):
        return elastix.read(text, header)
    return _table(rows(text, lambda row: is_header(row, wanted)), wanted)


def _json(document: dict[str, Any]) -> list[Listing]:
    if "markups" in document:
        return markups.read(document)
    table = document.get("Transform", document)  # where BigWarp's project file has its own
    if "fixedPoints" in table.get("landmarks", table):
        return bigwarp.read_json(table)
    raise ValueError("it is JSON, but neither Slicer's markups nor BigWarp's landmarks")


def _workbook(tables: list[list[Row]], wanted: Sequence[str]) -> list[Listing]:
    """The points of each sheet that has a header for them, or else of the first one."""
    by_side = sorted(tables, key=lambda table: "moving" in table[0].sheet.lower())
    found = {table[0].sheet: lists for table in by_side if (lists := columns.read(table, wanted))}
    if not found and tables:
        found = {tables[0][0].sheet: _table(tables[0], wanted)}
    unread = [
        table[0].sheet
        for table in tables
        if table[0].sheet not in found and any(sum(map(is_number, r.cells)) > 1 for r in table)
    ]
    if unread:
        message = f"Took no points from sheets without a header for them: {abridged_list(unread)}."
        warnings.warn(message, stacklevel=2)
    return [listing for lists in found.values() for listing in lists]


def _table(table: list[Row], wanted: Sequence[str]) -> list[Listing]:
    if listings := columns.read(table, wanted):
        return listings
    if wanted:
        widest = max([Row(0, []), *table[: columns.HEADER_ROWS]], key=lambda row: len(row.cells))
        raise ValueError(
            f"it has no columns {', '.join(wanted)}, only {abridged_list(widest.cells)}"
        )
    if table and visium.is_row(table[0]):
        return visium.read(table)
    return bigwarp.read(table) if any(map(bigwarp.is_row, table)) else bare.read(table)
