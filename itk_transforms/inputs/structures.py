"""The structures that were drawn on both images, paired by name or by value."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.arrays import Ints
from itk_transforms.voxels.grid import Grid, block_slices
from itk_transforms.voxels.labels import is_label_map
from itk_transforms.wording import abridged_list

Drawn: TypeAlias = sitk.Image | Mapping[str, sitk.Image]  # A label map, or a mask for each name.


class Structure(NamedTuple):
    """Its name on the fixed side, and its two masks, each cut to the box around it."""

    name: str
    fixed: sitk.Image
    moving: sitk.Image


def paired_structures(
    fixed: Drawn, moving: Drawn, chosen: str | int | Sequence[str | int] | None = None
) -> Iterator[Structure]:
    """The chosen structures, or else all that have voxels on both sides."""
    if isinstance(fixed, Mapping) != isinstance(moving, Mapping):
        raise ValueError("expected two label maps, or two sets of named structures")
    fixed_masks, moving_masks = masks_in(fixed, "fixed"), masks_in(moving, "moving")
    fixed_names = {key_of(name): name for name in fixed_masks}
    moving_names = {key_of(name): name for name in moving_masks}
    if not (shared := [key for key in fixed_names if key in moving_names]):
        every = abridged_list([*fixed_masks, *moving_masks])
        raise ValueError(f"the two sides have no label or structure in common: {every}")
    names = np.atleast_1d(() if chosen is None else chosen).tolist()
    wanted = {key_of(name): name for name in names}
    if missing := [repr(name) for key, name in wanted.items() if key not in shared]:
        known = ", ".join(repr(fixed_names[key]) for key in shared)
        raise ValueError(
            f"`guide` names {abridged_list(missing)}, but what both sides have is: {known}"
        )
    for key in wanted or shared:
        name = fixed_names[key]
        fixed_mask = _cropped(fixed_masks[name])
        moving_mask = _cropped(moving_masks[moving_names[key]])
        if fixed_mask is not None and moving_mask is not None:
            yield Structure(name, fixed_mask, moving_mask)
        elif wanted:
            raise ValueError(f"`guide` names {name!r}, which is empty in one of the images")


def key_of(name: str | int) -> str:
    """A structure's name as it is compared: without case or surrounding spaces."""
    return str(name).strip().casefold()


def whole_numbers(labels: sitk.Image, side: str) -> sitk.Image:
    """The label map with unsigned integer voxels. Any other kind of image is refused."""
    voxels = sitk.GetArrayViewFromImage(labels)
    if voxels.ndim > Grid.of(labels).dimension or not is_label_map(labels) or voxels.min() < 0:
        raise ValueError(f"the {side} labels are not a label map: one whole number for each voxel")
    return labels if voxels.dtype.kind == "u" else sitk.Cast(labels, sitk.sitkUInt32)


def boxes(labels: sitk.Image) -> dict[int, Ints]:
    """Each label's first index and size, (2, D)."""
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.ComputePerimeterOff()
    shapes.Execute(labels)
    return {n: np.reshape(shapes.GetBoundingBox(n), (2, -1)) for n in shapes.GetLabels()}


def masks_in(drawn: Drawn, side: str) -> Mapping[str, sitk.Image]:
    """Each structure by its name, which in a label map is its value."""
    if isinstance(drawn, Mapping):
        return drawn
    labels = whole_numbers(drawn, side)
    return {str(n): labels[block_slices(*box)] == n for n, box in boxes(labels).items()}


def _cropped(mask: sitk.Image) -> sitk.Image | None:
    """The mask cut to its bounding box, or None if it is empty."""
    inside: sitk.Image = mask != 0
    return next((inside[block_slices(*box)] for box in boxes(inside).values()), None)
