"""elastix's point and index files, and the outputpoints.txt of transformix."""

import math
import re
from collections import Counter

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import Row, coordinates

HEADER = re.compile(r"\s*(?:(point|index)\s+(\d+)\s|(\d+)[ \t]*[\r\n])", re.IGNORECASE)
OUTPUT = re.compile(r"; OutputPoint = \[([^\][]*)\]")


def read(text: str, header: re.Match[str]) -> list[Listing]:
    count = int(header[2] or header[3])
    lines = enumerate(text[header.end() :].splitlines(), len(header[0].splitlines()) + 1)
    cells = [Row(line, [word]) for line, words in lines for word in words.split()]
    per_line = set(Counter(cell.line for cell in cells).values())
    numbers = [x for (x,) in coordinates(cells, [0])]
    widths = per_line if per_line in ({2}, {3}) else (2, 3)  # Three 2D points, or two in 3D?
    if len(numbers) not in (width * count for width in widths):
        raise ValueError(f"it announces {count} points, but {len(numbers)} numbers follow")
    physical = (header[1] or "index").lower() == "point"
    if not physical:  # As elastix does.
        numbers = [x if math.isnan(x) else math.floor(x + 0.5) for x in numbers]
    width = len(numbers) // count if count else 1
    values = [numbers[i : i + width] for i in range(0, len(numbers), width)]
    return [Listing(values, (), ("lps" if physical else "index",))]


def read_output(text: str) -> list[Listing]:
    values = [[float(x) for x in point.split()] for point in OUTPUT.findall(text)]
    return [Listing(values, (), ("lps",))]
