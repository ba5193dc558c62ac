"""Writing TIFF: plain, as ImageJ saves it, or as a pyramidal OME-TIFF.

The resolution tags always hold the physical spacing, which is all that ITK and Slicer read.
"""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import tifffile

from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.large.pyramid import downsampled, pyramid_grids
from itk_transforms.files.large.tiff_metadata import RESOLUTION_UNITS, imagej_size
from itk_transforms.files.large.tiles import Tiling
from itk_transforms.points.units import MILLIMETRES
from itk_transforms.voxels.arrays import voxels_of
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.labels import is_label_map

_NO_UNIT, _INCH, _CENTIMETRE = 1, 2, 3  # ResolutionUnit
_CLASSIC_BYTES = 2**32 - 2**28  # Beyond it, with room for the tags, a TIFF must be a BigTIFF.
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")


def write(image: sitk.Image, path: Path, as_ome: bool) -> None:
    """Write the simplest kind of TIFF that holds the image's metadata, or OME-TIFF if `as_ome`."""
    level, voxels = StoredLevel.of(image), voxels_of(image)
    grid, description = level.grid, level.description
    is_measured = grid.calibration.measured if grid.calibration else level.count("z") > 1
    has_channels = level.count("c") > 1 and not level.is_rgb
    needs_metadata = is_measured or has_channels or len(voxels) > 1 or bool(description.channels)
    if not as_ome and not needs_metadata:
        tags = _resolution_options(
            grid, _INCH if grid.calibration else _CENTIMETRE
        ) | _colour_options(level)
        pages = voxels[0] if level.is_rgb else voxels[0, ..., 0]
        tifffile.imwrite(path, pages, metadata=None, **tags)
    elif not as_ome and (options := _imagej_options(level)):
        planes = voxels[:, :, None] if level.is_rgb else np.moveaxis(voxels, -1, 2)
        tifffile.imwrite(path, planes, imagej=True, **options, **_colour_options(level))
    else:
        write_ome(list(_pyramid(level, image)) if as_ome else [level], path)


def write_ome(pyramid: list[StoredLevel], path: Path) -> None:
    """Write the levels tile by tile, so that none need fit in memory."""
    first = pyramid[0]
    tiling = Tiling.of(first, first.grid)
    size = math.prod((*first.grid.size, first.count("t"), first.voxel_bytes))
    with tifffile.TiffWriter(path, bigtiff=2 * size > _CLASSIC_BYTES, ome=True) as file:
        for level in pyramid:
            t, c, z = level.count("t"), level.count("c"), level.grid.raised().size[2]
            plane = level.grid.size[1::-1]
            place = {"subifds": len(pyramid) - 1, "metadata": _ome_metadata(level)}
            file.write(
                tiling.compressed(level),
                shape=(t, z, *plane, c) if level.is_rgb else (t, c, z, *plane),
                dtype=tiling.dtype,
                tile=tiling.shape[:2],
                compression="zlib",
                predictor=tiling.is_differenced,
                **(place if level is first else {"subfiletype": 1, "metadata": None}),
                **_resolution_options(level.grid, _CENTIMETRE) | _colour_options(level),
            )


def _pyramid(level: StoredLevel, image: sitk.Image) -> Iterator[StoredLevel]:
    yield level
    grids = pyramid_grids(level.grid, in_plane=True)[1:]
    labels = bool(grids and (level.description.palette or is_label_map(image)))
    voxels = voxels_of(image)
    for fine, coarse in itertools.pairwise([level.grid, *grids]):
        voxels = downsampled(voxels, fine, coarse, labels)
        yield StoredLevel.holding(voxels, coarse, image)


def _colour_options(level: StoredLevel) -> dict[str, Any]:
    palette = level.description.palette
    if level.is_rgb:
        return {"photometric": "rgb", "planarconfig": "contig"}
    if palette and level.dtype in (np.uint8, np.uint16):
        table = np.zeros((3, 256**level.dtype.itemsize), np.uint16)
        table[:, : len(palette)] = np.transpose(palette)[:3] * 257  # From 8 to 16 bits.
        return {"photometric": "palette", "colormap": table}
    return {"photometric": "miniswhite" if level.description.inverted else "minisblack"}


def _resolution_options(grid: Grid, tag: int) -> dict[str, Any]:
    """The tags from which ITK takes this spacing."""
    if (grid.spacing[:2] == 1).all():
        return {"resolution": (1, 1), "resolutionunit": _NO_UNIT}
    dots = MILLIMETRES[RESOLUTION_UNITS[tag]] / grid.spacing[:2]
    return {"resolution": tuple(float(f"{n:.12g}") for n in dots), "resolutionunit": tag}


def _imagej_options(level: StoredLevel) -> dict[str, Any] | None:
    """tifffile's options, if ImageJ's format can give both Fiji and ITK their own pixel size."""
    grid, description = level.grid, level.description
    if level.dtype.name not in _IMAGEJ_TYPES or (level.is_rgb and level.voxel_bytes != 3):
        return None
    if len(description.channels) == 1:  # A lone label is taken for a slice's.
        return None
    size, units = grid.pixel_size, [unit.replace("µ", "u") for unit in grid.units]
    if not grid.calibration:
        size, units = size / MILLIMETRES["cm"], ["cm"] * grid.dimension
    unit = "" if units[0] == "px" else units[0]
    tags = _resolution_options(grid, _INCH if unit in ("inch", "") else _CENTIMETRE)
    if tags["resolutionunit"] == _NO_UNIT:
        tags["resolution"] = tuple(1 / size[:2])
    size_in_imagej, _ = imagej_size(tags["resolution"], tags["resolutionunit"], unit)
    if not np.allclose(size_in_imagej / size[:2], 1):
        return None
    fields: dict[str, Any] = {"axes": "TZCYXS" if level.is_rgb else "TZCYX"}
    if unit:
        fields["unit"] = unit
    for axis, other in zip("yz", units[1:], strict=False):
        if other not in (unit, "px"):
            fields[f"{axis}unit"] = other
    if grid.dimension > 2 and units[2] != "px":
        fields["spacing"] = size[2]
    if level.count("t") > 1 and description.time_unit:
        fields |= {"finterval": level.period, "tunit": description.time_unit.replace("µs", "usec")}
    if not level.is_rgb:
        if any(description.channels):
            fields["Labels"] = description.channels * level.count("t") * level.count("z")
        if description.colours:
            ramps = [
                np.outer(list(bytes.fromhex(c)), range(256)) / 255 for c in description.colours
            ]
            fields |= {"mode": "composite", "LUTs": [ramp.round().astype("u1") for ramp in ramps]}
        if description.windows:
            fields["Ranges"] = tuple(np.ravel(description.windows).tolist())
    return tags | {"metadata": fields}


def _ome_metadata(level: StoredLevel) -> dict[str, Any]:
    grid, description = level.grid, level.description
    fields: dict[str, Any] = {"axes": "TZYXS" if level.is_rgb else "TCZYX"}
    if not grid.calibration or grid.calibration.measured:
        for axis, size, unit in zip("XYZ", grid.pixel_size.tolist(), grid.units, strict=False):
            if unit != "px":  # In micrometres, OME's default, which every reader understands.
                microns = float(f"{size * MILLIMETRES[unit] / MILLIMETRES['µm']:.12g}")
                fields |= {f"PhysicalSize{axis}": microns, f"PhysicalSize{axis}Unit": "µm"}
    if level.count("t") > 1 and description.time_unit in ("h", "min", "s", "ms", "µs"):
        fields |= {"TimeIncrement": level.period, "TimeIncrementUnit": description.time_unit}
    colours = [int.from_bytes(bytes.fromhex(f"{c}FF"), signed=True) for c in description.colours]
    channels: dict[str, list[Any]] = {
        "Name": description.channels if any(description.channels) else [],
        "Color": colours,
    }
    if not level.is_rgb:
        fields["Channel"] = {k: v for k, v in channels.items() if len(v) == level.count("c")}
    return fields
