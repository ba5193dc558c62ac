"""MNI .tag files, of one volume or two."""

import re

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import Row, coordinates

HEADER = re.compile(r"\s*MNI\sTag\sPoint\sFile", re.IGNORECASE)
_WORD = re.compile(r'"[^"]*"|[%#].*|;|[^\s";%#]+')


def read(text: str) -> list[Listing]:
    volumes = re.search(r"Volumes\s*=\s*([12])\s*;", text, re.IGNORECASE)
    start = re.search(r"(?<![^\r\n;])[ \t]*Points\s*=", text, re.IGNORECASE)
    if not volumes or not start:
        raise ValueError("expected the lines 'Volumes = 1;' (or 2) and 'Points ='")
    records = _records(text[start.end() :], len(text[: start.end()].splitlines()))
    width = 3 * int(volumes[1])
    labels = []
    for record in records:  # After the coordinates: [weight, structure, patient] [label].
        rest = record.cells[width:]
        if len(rest) not in (0, 1, 3, 4):
            raise ValueError(f"line {record.line}: expected {width} coordinates and a label")
        labels.append(rest[-1].strip('"') if len(rest) in (1, 4) else "")
    owners = [*re.findall(r"%\s*Volume:[ \t]*(.*\S)", text), "", ""]
    return [
        Listing(coordinates(records, range(i, i + 3)), labels, ("ras",), owner=owners[i // 3])
        for i in range(0, width, 3)
    ]


def _records(text: str, first_line: int) -> list[Row]:
    records = []
    for line, content in enumerate(text.splitlines(), first_line):
        words = [word for word in _WORD.findall(content) if word[0] not in "%#"]
        if cells := words[: words.index(";")] if ";" in words else words:
            records.append(Row(line, cells))
        if ";" in words:
            return records
    raise ValueError("its list of points does not end with ';', so it may have been cut short")
