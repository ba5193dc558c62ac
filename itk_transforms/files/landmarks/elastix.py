"""elastix's point and index files, and the outputpoints.txt of transformix."""

import re

import numpy as np

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import Row, coordinates

HEADER = re.compile(r"\s*(?:(point|index)\s+(\d+)\s|(\d+)[ \t]*[\r\n])", re.IGNORECASE)
OUTPUT = re.compile(r"; OutputPoint = \[([^\][]*)\]")


def read(text: str, header: re.Match[str]) -> list[Listing]:
    count = int(header[2] or header[3])
    if not count:
        return []
    words: list[str] = []
    lines: list[int] = []
    for line, content in enumerate(text[header.end() :].splitlines(), header[0].count("\n") + 1):
        words += content.split()
        lines += [line] * (len(words) - len(lines))
    width = len(words) // count
    # The first line tells three 2D points from two 3D ones, if it holds one point.
    on_first_line = lines.count(lines[0]) if lines else 0
    widths = [on_first_line] if on_first_line in (2, 3) else [2, 3]
    if width not in widths or len(words) % count:
        raise ValueError(f"it announces {count} points, but {len(words)} numbers follow")
    table = [Row(lines[i], words[i : i + width]) for i in range(0, len(words), width)]
    values = coordinates(table, range(width))
    if (header[1] or "index").lower() == "point":
        return [Listing(values, (), ("lps",))]
    return [Listing(np.floor(np.add(values, 0.5)).tolist(), (), ("index",))]  # as elastix rounds


def read_output(text: str) -> list[Listing]:
    values = []
    for line, content in enumerate(text.splitlines(), 1):
        if point := OUTPUT.search(content):
            values.append([float(x) for x in point[1].split()])
        elif values and content.strip():
            raise ValueError(f"line {line} has no OutputPoint, so it may have been cut short")
    return [Listing(values, (), ("lps",))]
