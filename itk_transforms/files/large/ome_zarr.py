"""OME-Zarr. Versions 0.4 and 0.5 are read, and 0.4 is written, because every viewer opens it.

See the OME-NGFF specification, and Moore et al. (2021), "OME-NGFF: a next-generation file format
for expanding bioimaging data-access strategies", Nature Methods 18.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.errors import as_damage
from itk_transforms.files.extras import extra
from itk_transforms.files.large.level import OVERVIEW, StoredLevel
from itk_transforms.files.large.zarr_arrays import opened
from itk_transforms.files.limits import check_geometry
from itk_transforms.points.units import MILLIMETRES, NAMES, Calibration, symbol
from itk_transforms.voxels.arrays import voxel_type
from itk_transforms.voxels.description import Description
from itk_transforms.voxels.grid import Grid

CHUNK = {2: 1024, 3: 128}  # A chunk's edge in voxels, by dimension.
_AXES = {"t": "time", "c": "channel"}
_TIMES = {"h": "hour", "min": "minute", "s": "second", "ms": "millisecond", "µs": "microsecond"}
_RGB = ["FF0000", "00FF00", "0000FF"]
_OPACITY = "000000"  # Viewers add up the channels' colours, so a fourth must add nothing.
_LABELS = ("colors", "properties")  # What "image-label" says of each value.


def levels(path: Path) -> list[StoredLevel]:
    """Each resolution of each image, finest first, in the unit of its x axis."""
    with extra("scale"):
        import zarr

    with as_damage(path, "an OME-Zarr 0.4 or 0.5 image"):
        attributes: Any = {}
        with suppress(FileNotFoundError):  # Zarr's error for a folder that is no group.
            group = zarr.open_group(path, mode="r")
            attributes = group.attrs.get("ome", group.attrs)
        if "bioformats2raw.layout" in attributes:
            others = takewhile(Path.is_dir, (path / str(n) for n in count(1)))
            images = [levels(folder) for folder in (path / "0", *others)]
        else:
            images = [
                [_level(path, attributes, image, dataset) for dataset in image["datasets"]]
                for image in attributes.get("multiscales", [])
            ]
    if not (found := [replace(level, image=n) for n, each in enumerate(images) for level in each]):
        raise ValueError(
            f"{path} is not an OME-Zarr image. Of a plate or other group, give one image's folder"
        )
    return sorted(found, key=lambda level: level.is_overview)


def _level(path: Path, attributes: Any, image: Any, dataset: Any) -> StoredLevel:
    with extra("scale"):
        import zarr

    letters = {kind: letter for letter, kind in _AXES.items()}
    axes = "".join(letters.get(axis.get("type"), axis["name"].lower()) for axis in image["axes"])
    array = zarr.open_array(path / dataset["path"], mode="r")
    shape = dict(zip(axes, array.shape, strict=True))
    if len(shape) < len(axes) or not set("xy") <= set(axes) <= set("tczyx"):
        raise ValueError(f"its axes are {image['axes']}")
    spacing, origin = np.ones(len(axes)), np.zeros(len(axes))
    for step in dataset["coordinateTransformations"] + image.get("coordinateTransformations", []):
        if step["type"] == "identity":
            continue
        if step["type"] not in ("scale", "translation") or step["type"] not in step:
            raise ValueError(f"{path} is placed by {step}: expected a listed scale or translation")
        numbers = np.array(step[step["type"]], float).reshape(len(axes))
        if step["type"] == "scale":
            spacing, origin = spacing * numbers, origin * numbers
        else:
            origin = origin + numbers
    own = attributes.get("gpwarp", {})
    default_dimension = 3 if shape.get("z", 1) > 1 else 2
    n = len(own["direction"]) if "direction" in own else default_dimension
    space = [axes.index(axis) for axis in "xyz"[:n]]
    units = dict(zip(axes, (axis.get("unit") for axis in image["axes"]), strict=True))
    names = [units[axis] for axis in "xyz"[:n]]
    lengths = tuple(map(symbol, names))
    scale = np.array(own.get("scale") or _scale(path, names), float).reshape(n)
    direction = np.array(own.get("direction", np.eye(n)), float).reshape(n, n)
    if min(array.shape) < 1 or (n < 3 and shape.get("z", 1) > 1):
        raise ValueError(f"its shape is {array.shape}")
    grid = Grid(
        tuple(array.shape[axis] for axis in space),
        origin[space] / scale,
        spacing[space] / scale,
        direction,
        Calibration(tuple(scale.tolist()), lengths, measured=lengths[0] != "px"),
    )
    check_geometry(path, grid.origin, grid.spacing, direction)
    period = abs(float(spacing[axes.index("t")])) if "t" in axes else 0
    return StoredLevel(
        path,
        partial(opened, path / dataset["path"], "r"),
        axes,
        array.shape,
        voxel_type(array.dtype),
        grid,
        "labels" if "image-label" in attributes else None,
        _description(attributes, units.get("t") or "", array.dtype),
        period if 0 < period < np.inf else 1.0,
        is_overview=bool(OVERVIEW.match(str(image.get("name")))),
    )


def _scale(path: Path, names: list[str | None]) -> list[float]:
    """The length of the x axis's unit, which the physical space uses, in each axis's own unit."""
    lengths = np.array([MILLIMETRES.get(symbol(name), np.nan) for name in names])
    unknown = {name for name in names if name and symbol(name) == "px"} - {"pixel"}
    if unknown and len(set(names)) > 1:
        raise ValueError(f"{path} has axes in {', '.join(map(str, names))}: give them one unit")
    return list(np.nan_to_num(lengths[0] / lengths, nan=1))


def _description(attributes: Any, time: str, dtype: np.dtype) -> Description:
    channels = attributes.get("omero", {}).get("channels", [])
    names = [channel.get("label", "") for channel in channels]
    colours = [channel.get("color", "").upper() for channel in channels]
    windows = [channel.get("window", {}) for channel in channels]
    return Description(
        channels=names,
        colours=colours if all(colours) else [],
        windows=[[w["start"], w["end"]] for w in windows if {"start", "end"} <= w.keys()],
        rgb=colours in (_RGB, [*_RGB, _OPACITY]) and dtype == np.uint8 and not any(names),
        labels={k: v for k, v in attributes.get("image-label", {}).items() if k in _LABELS},
        time_unit={name: unit for unit, name in _TIMES.items()}.get(time, ""),
    )


def create(path: Path, like: StoredLevel, grids: list[Grid]) -> list[StoredLevel]:
    """An empty image with these levels, and the channels, time points and type of `like`."""
    with extra("scale"):
        import zarr

    dimension, own = grids[0].dimension, grids[0].calibration
    chunk = (CHUNK[dimension],) * dimension
    leading = "".join(axis for axis in "tc" if like.count(axis) > 1)
    axes = leading + "zyx"[-dimension:]
    scale = np.array(own.scale if own and own.measured else [1.0] * dimension)
    group = zarr.create_group(path, zarr_format=2)
    made, datasets = [], []
    for number, grid in enumerate(grids):
        shape = (*map(like.count, leading), *grid.size[::-1])
        group.create_array(
            str(number),
            shape=shape,
            chunks=(1,) * len(leading) + tuple(map(min, grid.size, chunk))[::-1],
            dtype=like.dtype,
            fill_value=0,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        first = [like.period if axis == "t" else 1.0 for axis in leading]
        spacing, origin = ((each * scale)[::-1].tolist() for each in (grid.spacing, grid.origin))
        steps = [
            {"type": "scale", "scale": first + spacing},
            {"type": "translation", "translation": [0.0] * len(first) + origin},
        ]
        datasets.append({"path": str(number), "coordinateTransformations": steps})
        open_array = partial(opened, path / str(number), "r+")
        made.append(
            replace(
                like, path=path, open=open_array, axes=axes, shape=shape, grid=grid, chunk=chunk
            )
        )
    units = {"t": _TIMES.get(like.description.time_unit)}
    if not own or own.measured:
        units |= zip("xyz", map(NAMES.get, grids[0].units), strict=False)
    described = [
        {"name": axis, "type": _AXES.get(axis, "space")}
        | ({"unit": units[axis]} if units.get(axis) else {})
        for axis in axes
    ]
    group.attrs.update(
        multiscales=[{"version": "0.4", "name": "warped", "axes": described, "datasets": datasets}],
        # The format has no field for the direction, or for the scale of ITK's physical space.
        gpwarp={"direction": grids[0].direction.tolist(), "scale": scale.tolist()},
        **_display(like),
    )
    return made


def _display(level: StoredLevel) -> dict[str, Any]:
    """What makes a viewer show labels as labels, and channels under their names and colours."""
    description, channels = level.description, level.count("c")
    if level.kind == "labels":
        table = [
            {"label-value": n, "rgba": [*c, 255][:4]} for n, c in enumerate(description.palette)
        ]
        return {"image-label": description.labels or ({"colors": table} if table else {})}
    colours, names = description.colours, description.channels
    if description.rgb:  # OME-TIFF has one name for all three.
        colours, names = [*_RGB, _OPACITY], []
    if not (colours or any(names)):
        return {}
    is_whole = level.dtype.kind in "iu"
    low, high = (np.iinfo(level.dtype).min, np.iinfo(level.dtype).max) if is_whole else (0, 1)
    names = [*names, *[""] * channels][:channels]
    colours = [*colours, *["FFFFFF"] * channels]
    widest: list[float] = [low, high]
    windows = description.windows if len(description.windows) == channels else [widest] * channels
    shown = [
        {"color": colour, "active": True, "window": {"min": low, "max": high, "start": a, "end": b}}
        | ({"label": name} if name else {})
        for name, colour, (a, b) in zip(names, colours, windows, strict=False)
    ]
    return {"omero": {"channels": shown}}
