"""The slices of a reference image, onto which structures and segments are carried."""

from dataclasses import replace

import numpy as np

from itk_transforms.files.dicom.frames import Frame
from itk_transforms.voxels.grid import Grid

_EVEN = 0.02  # A slice of an even stack lies within so many pixels of its place.


def slice_grids(frames: list[Frame]) -> list[Grid]:
    """One grid whose planes are the frames, if they are evenly stacked; or else a grid for each."""
    grids = [frame.grid for frame in frames]
    first, count = grids[0], len(grids)
    if count > 1:
        step = (grids[-1].origin - first.origin) @ first.direction[:, 2] / (count - 1)
        spacing = np.append(first.spacing[:2], step)
        whole = replace(first, size=(*first.size[:2], count), spacing=spacing)
        even = whole.to_physical(np.outer(range(count), (0, 0, 1)))
        if abs(even - [grid.origin for grid in grids]).max() <= _EVEN * first.spacing[:2].min():
            return [whole]
    return grids


def placed(reference: list[Frame] | None, what: str) -> list[Frame]:
    """The reference's frames, if an object can refer to them."""
    if not reference or reference[0].position is None:
        raise ValueError(f"{what} lies on DICOM slices, so its reference must be a DICOM volume")
    return reference
