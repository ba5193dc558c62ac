"""The named regions of an RT Structure Set or a DICOM Segmentation, as masks."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.dicom.damage import decoding
from itk_transforms.files.dicom.frames import frame_of_reference, read_header
from itk_transforms.files.dicom.segments import Layer, descriptions, read_layers
from itk_transforms.files.dicom.series import STRUCTURE_MODALITIES, find_objects, find_series
from itk_transforms.files.dicom.structures import StructureSet
from itk_transforms.files.dicom.volume import refuse_unplaced
from itk_transforms.files.images import ImageLike, read_image
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import declare
from itk_transforms.voxels.positions import frame_uid

_Region = tuple[str, Callable[[], np.ndarray]]  # a name, and what makes its mask


def holds_structures(path: Path) -> bool:
    return bool(find_objects(path, STRUCTURE_MODALITIES))


def structure_file(path: Path) -> Path:
    """The only RT Structure Set or DICOM Segmentation at or below `path`."""
    if not (files := find_objects(path, STRUCTURE_MODALITIES)):
        raise ValueError(f"{path} holds no RT Structure Set and no DICOM Segmentation")
    if len(files) > 1:
        raise ValueError(f"{path} holds several sets. Give one of: {', '.join(map(str, files))}")
    return files[0]


def read_structures(
    path: str | os.PathLike[str], image: ImageLike, names: Sequence[str] = ()
) -> sitk.Image:
    """A mask on the grid of `image`: 1 in each voxel whose centre lies in a named structure.

    `path` is an RT Structure Set, a DICOM Segmentation, or a folder that holds one. Names are
    matched whatever their case, and may be left out if there is only one.

    >>> from pydicom.examples import get_path  # Its "patient" is a box of 400 x 300 x 30 mm.
    >>> image = sitk.Image(60, 60, 20, sitk.sitkUInt8)
    >>> image.SetOrigin([-295, -295, -300])
    >>> image.SetSpacing([10, 10, 10])
    >>> int(sitk.GetArrayFromImage(read_structures(get_path("rt_ss"), image, ["patient"])).sum())
    3600
    """
    path, image = structure_file(Path(path)), read_image(image)
    known = regions(path, image)
    wanted = {name.strip().casefold(): name for name in names}
    missing = [repr(wanted[key]) for key in wanted.keys() - {n.casefold() for n, _ in known}]
    is_ambiguous = not names and len(known) != 1
    if missing or is_ambiguous:
        problem = f"no structure {', '.join(sorted(missing))}" if names else "several structures"
        listed = ", ".join(repr(name) for name, _ in known)
        raise ValueError(f"{path} holds {problem}. Name one or more of: {listed}")
    grid = Grid.of(image)
    mask = np.zeros(grid.size[::-1], np.uint8)
    for name, inside in known:
        if not names or name.casefold() in wanted:
            mask |= inside()
    return declare(grid.image(mask), "labels")


def regions(path: Path, image: sitk.Image) -> list[_Region]:
    """Each structure's name, and a function that gives its mask [z, y, x] on the image's grid.

    Structures of one name are one region.
    """
    by_name = defaultdict(list)
    with decoding(path):
        for name, mask in _unmerged_regions(path, image):
            by_name[name].append(mask)
    return [(name, partial(_union, masks)) for name, masks in by_name.items()]


def _union(masks: list[Callable[[], np.ndarray]]) -> np.ndarray:
    return reduce(np.logical_or, (mask() for mask in masks))


def _unmerged_regions(path: Path, image: sitk.Image) -> list[_Region]:
    header, grid = read_header(path), Grid.of(image)
    if grid.dimension != 3:
        raise ValueError(f"the structures in {path} are 3D, but the image is 2D")
    own = frame_of_reference(header)
    if own and frame_uid(image) not in ("", own):
        raise ValueError(f"{path} was drawn on another image: their frames of reference differ")
    if header.Modality == "RTSTRUCT":
        given = StructureSet(path, grid.spacing.min(), grid.spacing.max())
        return [(s.name, partial(given.mask, s, grid)) for s in given.structures if s.closed]

    def mask(layer: Layer, number: int) -> np.ndarray:
        share = Grid.of(layer.image).image(layer.segment(number).astype(np.float32))
        return np.asarray(sitk.GetArrayFromImage(grid.sample(share)) >= 0.5)

    frames = find_series(path)
    refuse_unplaced(frames)
    layers = {number: layer for layer in read_layers(frames) for number in layer.numbers}
    return [
        (str(segment.SegmentLabel), partial(mask, layers[number], number))
        for number, segment in descriptions(header).items()
    ]
