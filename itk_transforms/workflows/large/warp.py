"""Warping an image on disk into another, in threads or on a Dask cluster."""

import os
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.atomic import atomic
from itk_transforms.files.images import (
    ImageLike,
    image_suffix,
    warn_if_misplaced,
    write_image,
)
from itk_transforms.files.large import ome_zarr, tiff_writing, tiles
from itk_transforms.files.large.formats import is_ome_tiff, is_zarr, open_level
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.large.pyramid import pyramid_grids
from itk_transforms.files.limits import check_size
from itk_transforms.files.sources import refuse_to_replace
from itk_transforms.images.blocks import BlockWarp, interpolation_for
from itk_transforms.images.field import directed
from itk_transforms.images.sampler import CHOOSERS
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.overlay import Same
from itk_transforms.inputs.placement import with_thumbnails
from itk_transforms.inputs.registered import Registered, Transforms
from itk_transforms.inputs.sides import placed_and_checked
from itk_transforms.points.pairs import OTHER
from itk_transforms.progress import Progress, sub_progress
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.spacing import source_voxel, with_voxel
from itk_transforms.workflows import cluster
from itk_transforms.workflows.large.passes import Pass, passes

_File = str | os.PathLike[str]


def warp_large(
    source: ImageLike,
    mapping: Transforms,
    reference: ImageLike | Grid,
    output: _File,
    *,
    thumbnails: tuple[ImageLike | Grid, ImageLike | Grid] | None = None,
    series: str | int | None = None,
    reference_series: str | int | None = None,
    interpolator: str = "auto",
    fill: float | None = None,
    inverse: bool = False,
    keep_spacing: bool = False,
    same: Same | None = None,
    check: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> str:
    """Like `resample`, from file to file and block by block. Either image may exceed memory.

    `output` is a pyramid, name.ome.zarr or name.ome.tif, or any image if the reference is small.
    `thumbnails` are the fixed and the moving image that the mapping was fitted on, where those are
    whole, smaller copies in coordinates of their own. The workers of a Dask `scheduler` must see
    the same paths. Returns the name of the interpolator that was used.

    >>> import SimpleITK as sitk
    >>> from itk_transforms import read_image, write_image
    >>> write_image(sitk.GetImageFromArray(np.eye(64, dtype=np.uint8)), "labels.tif")
    >>> warp_large("labels.tif", sitk.TranslationTransform(2, [3, 0]), "labels.tif", "a.ome.zarr")
    'nearest'
    >>> read_image("a.ome.zarr")[0, 3]
    1
    """
    registered = with_thumbnails(Registered.of(mapping), thumbnails)
    to = "moving" if inverse else "fixed"
    images = {OTHER[to]: Image.open(source, series), to: Image.open(reference, reference_series)}
    return warp_in_blocks(
        registered,
        placed_and_checked(registered, images, to, same, check, "inverse"),
        to,
        Path(output),
        interpolator=interpolator,
        fill=fill,
        keep_spacing=keep_spacing,
        scheduler=scheduler,
        progress=progress,
    )


def warp_in_blocks(
    registered: Registered,
    images: Mapping[str, Image],
    to: str,
    output: Path,
    *,
    interpolator: str,
    fill: float | None,
    keep_spacing: bool,
    scheduler: Any,
    progress: Progress | None,
) -> str:
    """`warp_large`, for both sides' images in the transform's coordinates.

    The `scheduler` may also be a cluster that was started here.
    """
    source, reference, output = images[OTHER[to]], images[to], output.resolve()
    transform = directed(registered.transform, to == "moving")
    if not source.grid.dimension == reference.grid.dimension == registered.dimension:
        raise ValueError(
            f"the image is {source.grid.dimension}D, the reference {reference.grid.dimension}D "
            f"and the mapping {registered.dimension}D; they must agree"
        )
    if output.suffix.lower() != ".zarr" and not image_suffix(output):
        raise ValueError(f"cannot write {output}: expected a name such as warped.ome.zarr")
    inputs = [(image.path, image.series) for image in (source, reference) if image.path]
    refuse_to_replace([output], inputs)
    if output.is_dir() and not (output / ".zgroup").exists() and any(output.iterdir()):
        raise FileExistsError(f"{output} is a folder that gpwarp did not write")
    if source.path and (labels := source.path / "labels").is_dir():
        warnings.warn(
            f"The labels inside {source.path.name} are not warped with it: give each folder in "
            f"{labels} as an input.",
            stacklevel=3,
        )
    grid, placed = _own_grid(reference), reference.grid
    if keep_spacing:
        edges = source_voxel(source.grid, transform, placed)
        grid, placed = with_voxel(grid, edges[: grid.dimension]), with_voxel(placed, edges)
    with (
        cluster.connect(scheduler) if scheduler else nullcontext() as client,
        atomic(output) as scratch,
        tempfile.TemporaryDirectory(dir=scratch.parent) as spare,
    ):
        level = _level(source, Path(spare, "source.zarr"))
        target = Path(spare, "target")  # Workers cannot share one file, so that is written last.
        if is_zarr(output):
            _warn_if_turned(grid, output)
            pyramid = ome_zarr.create(scratch, level, pyramid_grids(grid))
        elif is_ome_tiff(output):
            pyramid = tiles.create(target, level, pyramid_grids(grid, in_plane=True))
        else:
            check_size(output, (*grid.size, level.count("t")), level.voxel_bytes)
            pyramid = ome_zarr.create(target, level, [grid])
        interpolator, interpolation = interpolation_for(level, interpolator, fill)
        warp = BlockWarp(replace(level, grid=source.grid), placed, transform, interpolation)
        _run(list(passes(warp, pyramid, interpolation.method in CHOOSERS)), client, progress)
        for half_written in scratch.rglob("*.partial"):  # by a worker that was lost
            half_written.unlink()
        if is_ome_tiff(output):
            tiff_writing.write_ome(pyramid, scratch)
            warn_if_misplaced(grid, output, grid.spacing[:2])
        elif not is_zarr(output):
            write_image(pyramid[0].read_all(), scratch)
            refuse_to_replace([output.with_name(p.name) for p in scratch.parent.iterdir()], inputs)
    return interpolator


def _own_grid(image: Image) -> Grid:
    """The grid as a pyramid has it: a picture has no slice, even where it has time points."""
    grid = image.stored
    return grid.flattened() if grid.size[2:] == (1,) and grid.units[2] == "px" else grid


def _level(source: Image, spare: Path) -> StoredLevel:
    """The source, from which workers can read parts. An ordinary image is copied to `spare`."""
    if source.path and source.is_on_disk:
        return open_level(source.path, source.series)
    whole = StoredLevel.of(source.on(source.stored).voxels)
    level, start = ome_zarr.create(spare, whole, [whole.grid])[0], [0] * whole.grid.dimension
    for time in range(whole.count("t")):
        level.write(whole.voxels(start, whole.grid.size, t=time), start, time)
    return level


def _warn_if_turned(grid: Grid, output: Path) -> None:
    if not np.allclose(grid.direction, np.eye(grid.dimension), atol=1e-6):
        warnings.warn(
            f"{output.name} matches the reference voxel for voxel, but OME-Zarr cannot say that "
            "its axes are flipped or turned: only gpwarp reads that back.",
            stacklevel=3,
        )


def _run(every: list[Pass], client: object, progress: Progress | None) -> None:
    """Run the passes in turn, since each reads what the one before it wrote."""
    rounds = [each.tasks() for each in every]
    total, done = sum(map(len, rounds)), 0
    for tasks in rounds:
        cluster.run_all(
            tasks, client, sub_progress(progress, done / total, (done + len(tasks)) / total)
        )
        done += len(tasks)
