"""3D Slicer's .fcsv, from Slicer 3 to the present."""

import csv
import io
import math
import re

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import as_text, coordinates, rows, warn_of_unread
from itk_transforms.points.landmarks import Landmarks

VERSION = re.compile(r"fiducial\sfile\sversion\s*=\s*(\d*)[.,]?(\d*)", re.IGNORECASE)
_SYSTEM = re.compile(r"#\s*CoordinateSystem\s*=\s*(\w*)", re.IGNORECASE)
_SYSTEMS = {"0": ("ras",), "ras": ("ras",), "1": ("lps",), "lps": ("lps",)}
_AXES = (1, 2, 3)
_LABEL, _STATUS, _DEFINED = 11, 14, "2"  # The header does not name the status column.
_UNPLACED = ("0", "3")  # The statuses "undefined" and "missing". A "preview" (1) has a position.
_HEADER = """\
# Markups fiducial file version = 5.0
# CoordinateSystem = LPS
# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID
"""


def read(text: str) -> list[Listing]:
    table = rows(text)
    header = [i for i, row in enumerate(table) if re.match(r"#\s", row.cells[0])]
    body = [row for row in table[min(header, default=0) :] if not row.cells[0].startswith("#")]
    warn_of_unread(table, body, _AXES)
    _check_last_line(text)
    version, system = VERSION.search(text), _SYSTEM.search(text)
    if not version:  # Slicer 3: label,x,y,z,sel,vis, always in RAS.
        if any(len(row.cells) > _LABEL for row in body):
            raise ValueError("its first line, '# Markups fiducial file version = ...', is missing")
        labels = [row.cell(0) for row in body]
        return [Listing(coordinates(body, _AXES), labels, ("ras",), rows=body, columns=_AXES)]
    name = system[1].lower() if system else ""
    if not system and version[1]:
        name = "lps" if (int(version[1]), int(version[2] or 0)) >= (4, 11) else "ras"
    spaces = _SYSTEMS.get(name, ("lps", "ras", "index"))
    values = [
        [math.nan] * 3 if row.cell(_STATUS) in _UNPLACED else point
        for row, point in zip(body, coordinates(body, _AXES), strict=True)
    ]
    labels = [row.label(_LABEL) for row in body]
    return [Listing(values, labels, spaces, rows=body, columns=_AXES)]


def _check_last_line(text: str) -> None:
    """Refuse a last line that has no line end and fewer fields than the others."""
    *whole, last = text.split("\n")
    if last.strip() and not last.startswith("#"):
        commas = (line.count(",") for line in whole if line.strip() and not line.startswith("#"))
        if last.count(",") < min(commas, default=0):
            raise ValueError("its last line lacks some fields, so it may have been cut short")


def write(landmarks: Landmarks) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row, placed in enumerate(landmarks.placed):
        position = [*landmarks.points[row].tolist(), 0][:3] if placed else [0, 0, 0]
        label = " ".join(landmarks.labels[row].splitlines())  # To Slicer, a line is a point.
        status = _DEFINED if placed else "0"
        writer.writerow(
            [row + 1, *position, 0, 0, 0, 1, 1, 1, 0, as_text(label), "", "", status, 0]
        )
    return _HEADER + text.getvalue()
