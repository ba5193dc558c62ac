"""A group's image, its mappings and its table."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.images import write_image
from itk_transforms.files.landmarks.write import csv_text
from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.formats import is_zarr
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.large.pyramid import part_of, pyramid_grids
from itk_transforms.files.limits import check_size
from itk_transforms.images.groups.group import Aligned
from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Ints
from itk_transforms.progress import sub_progress
from itk_transforms.voxels.arrays import voxels_of
from itk_transforms.workflows.cluster import run_all
from itk_transforms.workflows.large.passes import passes

_IN_MEMORY = 2**30  # Bytes of the largest result that is one file by default.


def default_suffix(like: Image, count: int) -> str:
    """For a result of so many images like this one."""
    if count * voxels_of(like.voxels).nbytes > _IN_MEMORY:
        return ".ome.zarr"
    return ".nii.gz" if like.is_placed else ".ome.tif"


def write_group_image(aligned: Aligned, path: Path) -> None:
    """OME-Zarr is written block by block. Any other format needs the whole image in memory."""
    if not aligned.is_joined:
        write_whole(aligned.image(), path)
        return
    one, count = aligned.voxels(aligned.results.rows[0]), len(aligned.members)
    if not is_zarr(path):
        check_size(path.name, (count, math.prod(one.shape)), aligned.dtype.itemsize)
        write_image(aligned.image(), path)
        return
    shape = list(one.shape)
    joined_axis = 1 if aligned.noun == "section" else 0  # Sections lie along z, frames along time.
    shape[joined_axis] = count
    nothing = np.broadcast_to(np.zeros((), aligned.dtype), shape)
    like = StoredLevel.holding(nothing, aligned.grid, aligned.common.voxels)
    like = replace(like, period=aligned.members[0].period)
    _write_zarr(path, like, partial(_block, aligned, like))


def write_whole(image: sitk.Image, path: Path) -> None:
    if not is_zarr(path):
        write_image(image, path)
        return
    whole = StoredLevel.of(image)
    _write_zarr(path, whole, lambda box, time: whole.voxels(*box, t=time))


def _write_zarr(
    path: Path, like: StoredLevel, source: Callable[[tuple[Ints, Ints], int], np.ndarray]
) -> None:
    pyramid = ome_zarr.create(path, like, pyramid_grids(like.grid))
    for each in passes(source, pyramid, labels=like.kind == "labels"):
        run_all(each.tasks(), None, sub_progress(None))


def write_mappings(aligned: Aligned, folder: Path) -> None:
    folder.mkdir()
    for row in aligned.results.rows:
        (folder / _file_of(aligned, row)).write_bytes(aligned.results[row]["mapping"].tobytes())


def write_summary(aligned: Aligned, path: Path, mappings: str) -> None:
    """A row for each image, in their order. It alone says which file each one is."""
    table: list[list[object]] = [[aligned.noun, "file", "status", "why", "agreement", "mapping"]]
    doubts = aligned.doubts
    for row, (member, agreement) in enumerate(zip(aligned.members, aligned.agreement, strict=True)):
        file = str(member.path or "")
        if row in aligned.errors:
            table.append([row, file, "left out", aligned.errors[row], None, None])
        else:
            status, why = "doubtful" if row in doubts else "ok", "; ".join(doubts.get(row, []))
            mapping = f"{mappings}/{_file_of(aligned, row)}"
            table.append([row, file, status, why, round(float(agreement), 3), mapping])
    path.write_text(csv_text(table), encoding="utf-8", newline="")


def _file_of(aligned: Aligned, row: int) -> str:
    digits = max(3, len(str(len(aligned.members) - 1)))
    return f"{row:0{digits}}.json"


def _block(aligned: Aligned, level: StoredLevel, box: tuple[Ints, Ints], time: int) -> np.ndarray:
    (start, size), out = box, level.blank(box[1])
    if aligned.noun == "frame":
        out[:] = part_of(aligned.voxels(time), start, size)
    else:
        for plane in range(size[2]):
            out[:, plane] = part_of(aligned.voxels(start[2] + plane), start[:2], size[:2])[:, 0]
    return out
