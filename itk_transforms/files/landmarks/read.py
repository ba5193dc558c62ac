"""Recognise a landmark file's format by its content, and read it."""

import json
import os
import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import SimpleITK as sitk

from itk_transforms.files.landmarks import bare, bigwarp, columns, elastix, fcsv, markups, mni
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import rows
from itk_transforms.images.grid import Grid
from itk_transforms.points.landmarks import Landmarks

MAX_BYTES = 100 * 10**6
_MALFORMED = (LookupError, TypeError, AttributeError, OverflowError, RecursionError, struct.error)


def read_landmarks(
    path: str | os.PathLike[str], image: sitk.Image | Grid | None = None, space: str | None = None
) -> Landmarks:
    """Read one list of points as LPS. Points that were never placed are rows of NaN.

    `image` gives pixel and voxel coordinates their geometry, and may settle a frame that the file
    does not state. `space` states or corrects it: "lps", "ras", "index", "index1" or "scaled".
    """
    return only(load(path)).place(image, space)


def read_pairs(
    path: str | os.PathLike[str],
    fixed: sitk.Image | Grid | None = None,
    moving: sitk.Image | Grid | None = None,
    space: str | None = None,
) -> tuple[Landmarks, Landmarks]:
    """Read the fixed and the moving landmarks from a file that holds both."""
    first, second = both(load(path), owners(fixed), owners(moving))
    return first.place(fixed, space), second.place(moving, space)


def load(path: str | os.PathLike[str]) -> list[Listing]:
    """The lists of points in a file, still in its own coordinates."""
    try:
        listings = [
            replace(found, source=str(path)) for found in _parse(Path(path)) if found.values
        ]
    except UnicodeDecodeError:
        raise ValueError(f"{path}: expected UTF-8 text; save it as that, or as CSV UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except _MALFORMED as error:
        raise ValueError(f"{path}: not a landmark file, or a damaged one ({error!r})") from None
    if not listings:
        raise ValueError(f"{path}: it holds no points")
    return listings


def only(listings: Sequence[Listing]) -> Listing:
    if len(listings) > 1:
        raise ValueError(
            f"{listings[0].source}: expected one list of points, but it holds {len(listings)}. A "
            "file with both sides is read with --points, or with read_pairs"
        )
    return listings[0]


def both(listings: Sequence[Listing], fixed: set[str], moving: set[str]) -> list[Listing]:
    """Fixed, then moving: the file's order, unless it names its images the other way round."""
    if len(listings) != 2:
        raise ValueError(
            f"{listings[0].source}: expected two lists of points, the fixed and the moving ones, "
            f"but it holds {len(listings)}. Give each side its own file"
        )
    first, second = ({side.owner, _stem(side.owner)} for side in listings)
    backwards = first & (moving - fixed) or second & (fixed - moving)
    return list(listings[::-1] if backwards else listings)


def owners(image: sitk.Image | Grid | None, path: Path | None = None) -> set[str]:
    """The names by which a landmark file may refer to an image."""
    names = {_stem(path.name)} if path else set()
    if isinstance(image, sitk.Image) and image.HasMetaDataKey("0020|0052"):
        names.add(image.GetMetaData("0020|0052").strip("\0 "))
    return names


def _stem(name: str) -> str:
    return PureWindowsPath(name.removesuffix(".gz")).stem


def _parse(path: Path) -> list[Listing]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"a landmark file may have {MAX_BYTES // 10**6} MB at most")
    content = path.read_bytes()
    if content[128:132] == b"DICM":
        from itk_transforms.files.landmarks import fiducials  # pydicom is slow to import.

        return fiducials.read(path)
    text = content.decode("utf-8-sig")
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        document = json.loads(text)
        is_bigwarp = "fixedPoints" in document.get("landmarks", document)
        return bigwarp.read_json(document) if is_bigwarp else markups.read(document)
    if path.suffix.lower() == ".fcsv" or fcsv.VERSION.search(text):
        return fcsv.read(text)
    if mni.HEADER.match(text):
        return mni.read(text)
    if elastix.OUTPUT.search(text):
        return elastix.read_output(text)
    if header := elastix.HEADER.match(text):
        return elastix.read(text, header)
    table = rows(text)
    if listings := columns.read(table):
        return listings
    return bigwarp.read(table) if any(map(bigwarp.is_row, table)) else bare.read(table)
