"""The formats that hold levels, OME-Zarr and TIFF, and which of their files are read in parts."""

import math
import os
from pathlib import Path

import SimpleITK as sitk

from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.limits import check_size
from itk_transforms.voxels import palettes

OME_TIFF = (".ome.tif", ".ome.tiff")
_SLIDES = (".svs", ".ndpi", ".scn", ".qptiff", ".btf")
_LARGE = 2**28  # A TIFF with more pixels is read in parts.
# By dimension, the most voxels of a pyramidal image that is read whole to be registered.
_MATCHED_WHOLE = {2: 2**24, 3: 2**27}


def is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" or any(
        (path / f).exists() for f in (".zgroup", "zarr.json")
    )


def is_tiff(path: Path) -> bool:
    """Whether it is named as a TIFF or a slide, and begins as one."""
    if path.suffix.lower() not in (".tif", ".tiff", *_SLIDES) or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) in (b"II", b"MM")


def is_ome_tiff(path: Path) -> bool:
    return path.name.lower().endswith(OME_TIFF)


def is_large(path: str | os.PathLike[str]) -> bool:
    """Whether this is OME-Zarr, a slide, or a TIFF too large to be worth reading whole."""
    path = Path(path)
    if is_zarr(path) or path.suffix.lower() in _SLIDES:
        return True
    if not is_tiff(path):
        return False
    level = levels(path)[0]
    return math.prod(map(level.count, "tzyx")) * max(level.count("c") // 3, 1) > _LARGE


def tiled_levels(path: Path, series: str | int | None = None) -> list[StoredLevel]:
    """An image's stored levels, from that of `series` on, if it is to be matched tile by tile."""
    if not (is_zarr(path) or is_tiff(path)):
        return []
    first, *coarser = pyramid_of(path, series)
    is_too_large = math.prod(first.grid.size) > _MATCHED_WHOLE[first.grid.dimension]
    if not (is_too_large and (coarser or is_large(path))):
        return []
    return [first, *(level for level in coarser if not level.why_unreadable)]


def pyramid_of(path: Path, series: str | int | None = None) -> list[StoredLevel]:
    """The level that `series` names, and the coarser levels of the same image."""
    first = open_level(path, series)
    later = levels(path)[int(series or 0) + 1 :]
    return [first, *(level for level in later if level.image == first.image)]


def levels(path: Path) -> list[StoredLevel]:
    """Every resolution of every image, in the order in which the series option counts them."""
    path = path.resolve(strict=True)  # A worker may run in another folder.
    if is_zarr(path):
        return ome_zarr.levels(path)
    from itk_transforms.files.large import tiff  # tifffile is slow to import.

    return tiff.levels(path)


def open_level(path: Path, series: str | int | None = None) -> StoredLevel:
    """The level that `series` names, by default the finest of the only image."""
    every = levels(path)
    if series is not None and str(series).strip() not in map(str, range(len(every))):
        raise ValueError(f"{path} has no series {series!r}. {_series_choices(every)}")
    if series is None and len({each.image for each in every if not each.is_overview}) > 1:
        raise ValueError(f"{path} holds several images. {_series_choices(every)}")
    level = every[int(series or 0)]
    if level.why_unreadable:
        raise ValueError(f"{path} {level.why_unreadable}")
    return level


def read_level(path: Path, series: str | int | None = None) -> sitk.Image:
    """A whole level, in memory."""
    level = open_level(path, series)
    try:
        check_size(path, level.grid.size, level.voxel_bytes * level.count("t"))
    except ValueError as error:
        raise ValueError(f"{error}. {_series_choices(levels(path))}") from None
    return palettes.with_palette_resolved(level.read_all())


def _series_choices(every: list[StoredLevel]) -> str:
    choices = []
    for number, level in enumerate(every):
        size = " x ".join(map(str, level.grid.size))
        choices.append(
            f"{number} ({size}, overview)" if level.is_overview else f"{number} ({size})"
        )
    return f"Choose one with the series option: {'; '.join(choices)}"
