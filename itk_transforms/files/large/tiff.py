"""Tiled and pyramidal TIFF, slide formats included, placed as ITK places a TIFF."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files import pictures
from itk_transforms.files.cluster import extra
from itk_transforms.files.large.level import Level, covering, voxel_type
from itk_transforms.images.grid import Grid

_AXES = {"X": "x", "Y": "y", "Z": "z", "I": "z", "Q": "z", "C": "c", "S": "c", "T": "t"}
_PALETTE = 3  # a photometric interpretation
_MILLIMETRES = {2: 25.4, 3: 10.0}  # by resolution unit


def levels(path: Path) -> list[Level]:
    """The resolutions of the file's first image, finest first."""
    pictures.check_complete(path)
    with extra("tifffile").TiffFile(path) as file:
        image = file.series[0]
        page, arrays = image.keyframe, [(level.axes, level.shape) for level in image.levels]
        if max(np.add(page.dataoffsets, page.databytecounts)) > path.stat().st_size:
            raise ValueError(f"{path} is truncated: it ends before its pixels do")
        millimetres = _MILLIMETRES.get(page.resolutionunit) if "XResolution" in page.tags else None
        spacing = [millimetres / n if millimetres and n else 1.0 for n in page.resolution]
        dtype, display = voxel_type(image.dtype), _display(page)

    def level(number: int) -> Level:
        names, shape = arrays[number]
        axes = "".join(_AXES.get(name, "?") for name in names)
        if "?" in axes or len(set(axes)) < len(axes):
            raise ValueError(f"{path} has axes {names}: expected space, time and one of channels")
        space = [axes.index(axis) for axis in "xyz" if axis in axes]
        finest, n = tuple(arrays[0][1][axis] for axis in space), len(space)
        extent = Grid(finest, np.zeros(n), np.array([*spacing, 1.0][:n]), np.eye(n))
        grid = covering(extent, tuple(shape[axis] for axis in space))
        unit = "millimeter" if millimetres and n == 2 else None
        return Level(
            path, partial(_open, path, number), axes, shape, dtype, grid, unit, display=display
        )

    return [level(number) for number in range(len(arrays))]


def _display(page: Any) -> dict[str, Any]:
    """What makes a viewer show a table of colours as labels, and three channels as a picture."""
    if page.photometric == _PALETTE and np.ptp(page.colormap, axis=0).any():
        return {"image-label": {}}
    if page.samplesperpixel != 3 or page.dtype != np.uint8:
        return {}
    window = {"min": 0, "max": 255, "start": 0, "end": 255}
    colours = ("FF0000", "00FF00", "0000FF")
    return {
        "omero": {"channels": [{"color": c, "window": window, "active": True} for c in colours]}
    }


@contextmanager
def _open(path: Path, level: int) -> Iterator[Any]:
    with extra("tifffile").TiffFile(path) as file:
        image = file.series[0].levels[level]
        if image.dataoffset is not None:  # stored plainly, perhaps as one huge strip
            yield np.memmap(
                path, file.byteorder + image.dtype.char, "r", image.dataoffset, image.shape
            )
        else:
            with file.series[0].aszarr(level=level) as store:
                yield extra("zarr").open(store, mode="r")
