"""plastimatch's own file of B-spline coefficients. Its other transforms are ITK's."""

import re
from pathlib import Path

import numpy as np

from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.spline import Spline

HEADER = b"MGH_GPUIT_BSP"


def read(path: Path) -> Spline:
    text = path.read_text("latin-1")
    entries = list(re.finditer(r"(?m)^(\w+) *=(.*)", text))
    header = {entry[1]: np.array(entry[2].split(), float) for entry in entries}
    direction = header.get("direction_cosines", np.eye(3)).reshape(3, 3)
    voxel, stride = header["img_spacing"], header["vox_per_rgn"]
    size = np.ceil(header["roi_dim"] / stride).astype(int) + 3
    origin = header["img_origin"] + direction @ (voxel * (header["roi_offset"] - stride))
    values = np.array(text[entries[-1].end() :].split(), float)
    if len(values) != 3 * size.prod():
        raise ValueError(f"expected {3 * size.prod()} coefficients, but it has {len(values)}")
    grid = Grid(tuple(size.tolist()), origin, voxel * stride, direction)
    # The nodes end at the outer voxels' centres, and a point may lie half a voxel beyond those.
    return Spline(np.eye(4), grid, np.moveaxis(values.reshape(3, *size[::-1]), 0, -1).copy())
