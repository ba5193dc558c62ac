"""Which files are read in parts, and by which reader."""

import os
from pathlib import Path

import SimpleITK as sitk

from itk_transforms.files import pictures
from itk_transforms.files.large import ome_zarr, tiff
from itk_transforms.files.large.level import Level
from itk_transforms.files.limits import check_size
from itk_transforms.images.kinds import Kind, declare

_SLIDES = (".svs", ".ndpi", ".scn", ".qptiff", ".btf")
_LARGE = 2**28  # pixels


def is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" or any(
        (path / f).exists() for f in (".zgroup", "zarr.json")
    )


def is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff", *_SLIDES)


def is_large(path: str | os.PathLike[str]) -> bool:
    """Whether this is OME-Zarr, a slide, or a TIFF too large to be worth reading whole."""
    path = Path(path)
    if is_zarr(path) or path.suffix.lower() in _SLIDES:
        return True
    return is_tiff(path) and pictures.count_tiff_pixels(path) > _LARGE


def open_level(path: Path, series: str | int | None = None) -> Level:
    """The level that `series` names, by default the finest."""
    levels = _levels(path)
    if series is None:
        return levels[0]
    if str(series).strip() not in map(str, range(len(levels))):
        raise ValueError(f"{path} has no level {series!r}. {_list(levels)}")
    return levels[int(series)]


def read_level(path: Path, series: str | int | None = None) -> sitk.Image:
    """A whole level, in memory."""
    level = open_level(path, series)
    if level.count("t") > 1:
        raise ValueError(f"{path} has {level.count('t')} time points: register on one of them")
    try:
        check_size(path, level.grid.size, level.voxel_bytes)
    except ValueError as error:
        raise ValueError(f"{error}. {_list(_levels(path))}") from None
    return declare(level.read([0] * level.grid.dimension, level.grid.size), kind_of(level))


def kind_of(level: Level) -> Kind | None:
    return "labels" if "image-label" in level.display else None


def _levels(path: Path) -> list[Level]:
    path = path.resolve(strict=True)  # a worker may run in another folder
    return ome_zarr.levels(path) if is_zarr(path) else tiff.levels(path)


def _list(levels: list[Level]) -> str:
    sizes = (f"{n} ({' x '.join(map(str, level.grid.size))})" for n, level in enumerate(levels))
    return f"Choose a level with the series option: {'; '.join(sizes)}"
