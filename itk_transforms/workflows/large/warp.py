"""Warping an image on disk into another, in threads or on a Dask cluster."""

import os
import tempfile
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from itk_transforms.atomic import atomic
from itk_transforms.files.images import (
    image_suffix,
    is_picture,
    read_image,
    warn_if_misplaced,
    write_image,
)
from itk_transforms.files.large import ome_zarr, tiff_writing, tiles
from itk_transforms.files.large.formats import is_large, is_ome_tiff, is_zarr, open_level
from itk_transforms.files.large.level import Level, in_one_corner, is_proportional
from itk_transforms.files.large.pyramid import Pass, halvings, passes
from itk_transforms.files.limits import check_size
from itk_transforms.files.sources import refuse_to_replace
from itk_transforms.images.field import directed
from itk_transforms.images.interpolation import Interpolation
from itk_transforms.images.sampler import CHOOSERS
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform, TransformLike, as_transform
from itk_transforms.voxels.grid import Grid, covering
from itk_transforms.voxels.labels import choose_interpolator
from itk_transforms.voxels.probe import inside
from itk_transforms.voxels.spacing import back_on, source_voxel, with_voxel
from itk_transforms.workflows import cluster
from itk_transforms.workflows.large.blocks import BlockWarp, overview

_File = str | os.PathLike[str]
_Thumbnail: TypeAlias = _File | sitk.Image | Grid


def warp_large(
    source: _File,
    mapping: TransformLike,
    reference: _File,
    output: _File,
    *,
    thumbnails: tuple[_Thumbnail, _Thumbnail] | None = None,
    series: str | int | None = None,
    reference_series: str | int | None = None,
    interpolator: str = "auto",
    fill: float | None = None,
    inverse: bool = False,
    keep_spacing: bool = False,
    scheduler: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> str:
    """Like `resample`, from file to file and block by block. Either image may exceed memory.

    `output` is a pyramid, name.ome.zarr or name.ome.tif, or any image if the reference is small.
    `thumbnails` are the fixed and the moving image that the mapping was fitted on, where those are
    whole, smaller copies in coordinates of their own. The workers of a Dask `scheduler` must see
    the same paths. Returns the name of the interpolator that was used.

    >>> from itk_transforms import read_image, write_image
    >>> write_image(sitk.GetImageFromArray(np.eye(64, dtype=np.uint8)), "labels.tif")
    >>> warp_large("labels.tif", sitk.TranslationTransform(2, [3, 0]), "labels.tif", "a.ome.zarr")
    'nearest'
    >>> read_image("a.ome.zarr")[0, 3]
    1
    """
    output, mapping = Path(output).resolve(), as_transform(mapping)
    if output.suffix.lower() != ".zarr" and not image_suffix(output):
        raise ValueError(f"cannot write {output}: expected a name such as warped.ome.zarr")
    inputs = [(Path(source), series), (Path(reference), reference_series)]
    refuse_to_replace([output], inputs)
    if output.is_dir() and not (output / ".zgroup").exists() and any(output.iterdir()):
        raise FileExistsError(f"{output} is a folder that gpwarp did not write")
    grid = _grid(Path(reference), reference_series)
    with (
        cluster.connect(scheduler) if scheduler else nullcontext() as client,
        atomic(output) as scratch,
        tempfile.TemporaryDirectory(dir=scratch.parent) as spare,
    ):
        level = _level(Path(source), series, Path(spare, "source.zarr"))
        if Path(source, "labels").is_dir():
            warnings.warn(
                f"The labels inside {Path(source).name} are not warped with it: give each folder "
                f"in {Path(source, 'labels')} as an input.",
                stacklevel=2,
            )
        placed = [level.grid, grid]
        if mapping.dimension > level.grid.dimension and (level.count("t") > 1 or thumbnails):
            placed = [each.raised(1) for each in placed]  # In memory, a film has one slice.
        placed = _place(mapping, placed[0], placed[1], thumbnails, inverse)
        if isinstance(mapping, Mapping) and not thumbnails:
            _refuse_other_scale(mapping, [source, reference], placed, inverse)
        if keep_spacing:
            edges = source_voxel(placed[0], directed(mapping, inverse), placed[1])
            grid, placed[1] = (
                with_voxel(grid, edges[: grid.dimension]),
                with_voxel(placed[1], edges),
            )
        target = Path(spare, "target")  # Workers cannot share one file, so that is written last.
        if is_zarr(output):
            _warn_if_turned(grid, output)
            pyramid = ome_zarr.create(scratch, level, halvings(grid))
        elif is_ome_tiff(output):
            pyramid = tiles.create(target, level, halvings(grid, in_plane=True))
        else:
            check_size(output, (*grid.size, level.count("t")), level.voxel_bytes)
            pyramid = ome_zarr.create(target, level, [grid])
        sample = overview(level)  # Left to themselves, the blocks would choose differently.
        interpolation = Interpolation.of(sample, interpolator, fill)
        placed_source = replace(level, grid=placed[0])
        warp = BlockWarp(placed_source, placed[1], directed(mapping, inverse), interpolation)
        _run(list(passes(warp, pyramid, interpolation.method in CHOOSERS)), client, progress)
        for half_written in scratch.rglob("*.partial"):  # by a worker that was lost
            half_written.unlink()
        if is_ome_tiff(output):
            tiff_writing.write_ome(pyramid, scratch)
            warn_if_misplaced(grid, output, grid.spacing[:2])
        elif not is_zarr(output):
            write_image(pyramid[0].read_all(), scratch)
            refuse_to_replace([output.with_name(p.name) for p in scratch.parent.iterdir()], inputs)
    return choose_interpolator(sample, interpolator)


def _grid(path: Path, series: str | int | None) -> Grid:
    if is_large(path):
        return open_level(path, series).grid
    image = read_image(path, series)
    return Level.of(image).grid


def _level(path: Path, series: str | int | None, spare: Path) -> Level:
    """The source, from which workers can read parts. An ordinary image is copied to `spare`."""
    if is_large(path):
        return open_level(path, series)
    image = read_image(path, series)
    whole = Level.of(image)
    level, start = ome_zarr.create(spare, whole, [whole.grid])[0], [0] * whole.grid.dimension
    for time in range(whole.count("t")):
        level.write(whole.voxels(start, whole.grid.size, t=time), start, time)
    return level


def _place(
    mapping: Transform,
    source: Grid,
    target: Grid,
    thumbnails: tuple[_Thumbnail, _Thumbnail] | None,
    inverse: bool,
) -> list[Grid]:
    """The grids of the source and the target, in the mapping's coordinates."""
    if not source.dimension == target.dimension == mapping.dimension:
        raise ValueError(
            f"the image is {source.dimension}D, the reference {target.dimension}D and the mapping "
            f"{mapping.dimension}D; they must agree"
        )
    order = 1 if inverse else -1  # between (fixed, moving) and (source, target)
    grids = [source, target][::order]
    if thumbnails:
        grids = [_under(small, grid) for small, grid in zip(thumbnails, grids, strict=True)]
    elif isinstance(mapping, Mapping):
        grids = list(map(_as_registered, grids, map(mapping.images.get, ("fixed", "moving"))))
    return grids[::order]


def _as_registered(grid: Grid, registered: Canvas | None) -> Grid:
    """The grid in the coordinates that the mapping has for it, if it is in mixed units.

    A mapping may count each axis of such an image in its own unit, and its grid says so.
    """
    is_mixed = len(set(grid.units) - {"px"}) > 1
    return back_on(grid, registered.grid) if registered and is_mixed else grid


def _refuse_other_scale(
    mapping: Mapping, paths: list[_File], grids: list[Grid], inverse: bool
) -> None:
    """Refuse a source or reference without a position of its own, if a copy was registered."""
    sides = (mapping.fixed, mapping.moving)[:: 1 if inverse else -1]
    for path, grid, side in zip(paths, grids, sides, strict=True):
        points = side[mapping.inliers]
        outside = not inside(points, grid).any()
        if (is_large(path) or is_picture(path)) and (outside or in_one_corner(points, grid)):
            raise ValueError(
                f"the mapping's landmarks lie {'outside' if outside else 'in one corner of'} the "
                "image. Give the two images that it was fitted on as the thumbnails option"
            )


def _under(thumbnail: _Thumbnail, grid: Grid) -> Grid:
    """The grid of a full image in the coordinates of its thumbnail."""
    if isinstance(thumbnail, str | os.PathLike):
        thumbnail = _grid(Path(thumbnail), None)
    small = Grid.of(thumbnail)
    if small.dimension == grid.dimension and (
        grid.dimension == 3 or is_proportional(small.size, grid.size)
    ):
        return covering(small, grid.size)
    sizes = [" x ".join(map(str, each.size)) for each in (small, grid)]
    raise ValueError(f"a thumbnail of {sizes[0]} is not a whole copy of an image of {sizes[1]}")


def _warn_if_turned(grid: Grid, output: Path) -> None:
    if not np.allclose(grid.direction, np.eye(grid.dimension), atol=1e-6):
        warnings.warn(
            f"{output.name} matches the reference voxel for voxel, but OME-Zarr cannot say that "
            "its axes are flipped or turned: only gpwarp reads that back.",
            stacklevel=3,
        )


def _run(every: list[Pass], client: object, progress: Callable[[float], None] | None) -> None:
    """One pass after another."""
    rounds = [each.tasks() for each in every]
    total, finished = sum(map(len, rounds)), count(1)

    def done() -> None:
        if progress:
            progress(next(finished) / total)

    for tasks in rounds:
        if client is None:
            cluster.run_in_threads(tasks, done)
            continue
        for _, result in cluster.submit(client, tasks):
            if isinstance(result, Exception):
                raise result
            done()
