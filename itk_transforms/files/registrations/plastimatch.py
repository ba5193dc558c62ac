"""plastimatch's own file of B-spline coefficients. Its other transforms are ITK's."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from itk_transforms.files.registrations import splines
from itk_transforms.files.registrations.text import finite_numbers, require_count, whole_text
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.spline import Spline

HEADER = b"MGH_GPUIT_BSP"
_KEYS = {
    "img_origin",
    "img_spacing",
    "img_dim",
    "roi_offset",
    "roi_dim",
    "vox_per_rgn",
    "direction_cosines",
}


def read(path: Path) -> Spline:
    _, _, text = whole_text(path).strip().partition("\n")
    header = {"direction_cosines": "1 0 0 0 1 0 0 0 1"}  # Older versions have none.
    end, line = 0, re.compile(r"\s*(\w+) *=(.*)")
    while entry := line.match(text, end):
        header[entry[1]], end = entry[2], entry.end()
    if unknown := header.keys() - _KEYS:
        raise ValueError(f"its header has {min(unknown)[:40]!r}, which plastimatch does not write")

    def numbers(name: str, count: int = 3) -> Floats:
        values = finite_numbers(header.get(name, "").split(), name)
        require_count(count, values, name)
        return values

    direction = numbers("direction_cosines", 9).reshape(3, 3)
    voxel, stride = numbers("img_spacing"), numbers("vox_per_rgn")
    size = np.ceil(numbers("roi_dim") / stride) + 3
    origin = numbers("img_origin") + direction @ (voxel * (numbers("roi_offset") - stride))
    grid = splines.checked_grid(size, origin, voxel * stride, direction)
    spline = splines.bspline(grid, finite_numbers(text[end:].split(), "coefficients"))
    # The nodes end at the outer voxels' centres, and a point may lie half a voxel beyond those.
    return replace(spline, bounded=False)
