"""OME-Zarr: versions 0.4 and 0.5 in, and 0.4, which every viewer opens, out."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.cluster import extra
from itk_transforms.files.large.level import Level, voxel_type
from itk_transforms.images.grid import Grid

CHUNK = {2: 1024, 3: 128}  # edge, by dimension
_AXES = {"t": "time", "c": "channel"}


def levels(path: Path) -> list[Level]:
    """The image's resolutions, finest first, in the file's own units."""
    try:
        group = extra("zarr").open_group(path, mode="r")
        attributes = group.attrs.get("ome", group.attrs)
        if "bioformats2raw.layout" in attributes:
            return levels(path / "0")
        return [_level(path, attributes, each) for each in attributes["multiscales"][0]["datasets"]]
    except (LookupError, TypeError, ValueError, FileNotFoundError) as error:
        raise ValueError(f"{path} is not an OME-Zarr 0.4 or 0.5 image ({error!r})") from None


def _level(path: Path, attributes: Any, dataset: Any) -> Level:
    image = attributes["multiscales"][0]
    letters = {kind: letter for letter, kind in _AXES.items()}
    axes = "".join(letters.get(axis.get("type"), axis["name"].lower()) for axis in image["axes"])
    array = extra("zarr").open_array(path / dataset["path"], mode="r")
    shape = dict(zip(axes, array.shape, strict=True))
    if len(shape) < len(axes) or not set("xy") <= set(axes) <= set("tczyx"):
        raise ValueError(f"its axes are {image['axes']}")
    spacing, origin = np.ones(len(axes)), np.zeros(len(axes))
    for step in dataset["coordinateTransformations"] + image.get("coordinateTransformations", []):
        spacing = spacing * step.get("scale", 1)
        origin = origin * step.get("scale", 1) + step.get("translation", 0)
    direction = attributes.get("gpwarp", {}).get("direction")
    dimension = len(direction) if direction else 3 if shape.get("z", 1) > 1 else 2
    space = [axes.index(axis) for axis in "xyz"[:dimension]]
    size = tuple(array.shape[axis] for axis in space)
    grid = Grid(size, origin[space], spacing[space], np.array(direction or np.eye(dimension)))
    display: dict[str, Any] = {"image-label": {}} if "image-label" in attributes else {}
    if channels := attributes.get("omero", {}).get("channels"):
        display["omero"] = {"channels": channels}
    unit = image["axes"][space[0]].get("unit")
    time = image["axes"][axes.index("t")].get("unit") if "t" in axes else None
    period = (float(spacing[axes.index("t")]), time) if "t" in axes else (1.0, None)
    opener = partial(_open, path / dataset["path"], "r")
    dtype = voxel_type(array.dtype)
    return Level(path, opener, axes, array.shape, dtype, grid, unit, period, display)


def create(path: Path, like: Level, grids: list[Grid], unit: str | None) -> list[Level]:
    """An empty image with these levels, and the channels, time points and type of `like`."""
    dimension = grids[0].dimension
    leading = "".join(axis for axis in "tc" if like.count(axis) > 1)
    axes = leading + "zyx"[-dimension:]
    group = extra("zarr").create_group(path, zarr_format=2)
    made, datasets = [], []
    for number, grid in enumerate(grids):
        shape = (*map(like.count, leading), *grid.size[::-1])
        chunks = (1,) * len(leading) + tuple(min(n, CHUNK[dimension]) for n in grid.size[::-1])
        group.create_array(
            str(number),
            shape=shape,
            chunks=chunks,
            dtype=like.dtype,
            fill_value=0,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        scale = [like.period[0] if axis == "t" else 1.0 for axis in leading]
        steps = [
            {"type": "scale", "scale": scale + grid.spacing[::-1].tolist()},
            {"type": "translation", "translation": [0.0] * len(scale) + grid.origin[::-1].tolist()},
        ]
        datasets.append({"path": str(number), "coordinateTransformations": steps})
        opener = partial(_open, path / str(number), "r+")
        made.append(replace(like, path=path, open=opener, axes=axes, shape=shape, grid=grid))
    units = {"t": like.period[1]} | dict.fromkeys("xyz", unit)
    described = [
        {"name": axis, "type": _AXES.get(axis, "space")}
        | ({"unit": units[axis]} if units.get(axis) else {})
        for axis in axes
    ]
    group.attrs.update(
        multiscales=[{"version": "0.4", "name": "warped", "axes": described, "datasets": datasets}],
        gpwarp={"direction": grids[0].direction.tolist()},  # the format has no place for it
        **like.display,
    )
    return made


def _open(path: Path, mode: str) -> AbstractContextManager[Any]:
    array = extra("zarr").open_array(path, mode=mode)
    if mode == "r" and "blosc" in str(array.compressors).lower():
        array = extra("zarr").open_array(_checking_store()(array.store), mode=mode)
    return nullcontext(array)


@cache
def _checking_store() -> type:
    """A store that notices a truncated Blosc chunk. Blosc itself would read on past its end."""

    class Checking(extra("zarr.storage").WrapperStore):  # type: ignore[misc]
        async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
            chunk = await super().get(key, prototype, byte_range)
            head = chunk[:16].to_bytes() if chunk is not None and byte_range is None else b""
            if head[:1] == b"\2" and len(chunk) < int.from_bytes(head[12:], "little"):
                raise ValueError(f"chunk {key} ends early")
            return chunk

    return Checking
