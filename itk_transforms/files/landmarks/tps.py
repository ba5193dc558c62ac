"""The .tps files of tpsDig and other morphometric programs, with a list for each specimen.

See Rohlf (2015), "The tps series of software", Hystrix 26(1).
"""

import math
import re
import warnings

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.files.landmarks.table import Row, coordinates

HEADER = re.compile(r"\s*LM3?\s*=", re.IGNORECASE)
_MISSING = -1  # in every coordinate of a landmark that was skipped


def read(text: str) -> list[Listing]:
    """The landmarks, without curves and outlines. SCALE is not applied, so 2D ones stay pixels."""
    specimens: list[tuple[dict[str, str], list[Row]]] = []
    for line, content in enumerate(text.splitlines(), 1):
        if HEADER.match(content):
            specimens.append(({}, []))
        key, equals, value = content.partition("=")
        if equals:
            specimens[-1][0][key.strip().upper()] = value.strip()
        elif content.strip() and not {"CURVES", "OUTLINES", "VARIABLES"} & set(specimens[-1][0]):
            specimens[-1][1].append(Row(line, content.split()))
    if any(keys.get(key, "0") != "0" for keys, _ in specimens for key in ("CURVES", "OUTLINES")):
        warnings.warn("Left out the curves and outlines of a .tps file.", stacklevel=2)
    return [_listing(*specimen) for specimen in specimens]


def _listing(keys: dict[str, str], table: list[Row]) -> Listing:
    width, count = (3, keys["LM3"]) if "LM3" in keys else (2, keys["LM"])
    if len(table) != int(count):
        raise ValueError(f"a specimen announces {count} landmarks, but {len(table)} follow")
    if odd := next((row for row in table if len(row.cells) != width), None):
        raise ValueError(f"line {odd.line}: expected {width} coordinates")
    values = [
        [math.nan] * width if set(point) == {_MISSING} else point
        for point in coordinates(table, range(width))
    ]
    spaces = ("upward",) if width == 2 else ("lps", "ras")
    return Listing(values, (), spaces, owner=keys.get("IMAGE") or keys.get("ID", ""))
