"""What is burned into every frame, and would hold a series still: lettering, or a probe's cone."""

from collections.abc import Iterator, Sequence

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.comparing import channels
from itk_transforms.images.constants import TRACKED_CELL, UNUSUAL
from itk_transforms.images.groups.members import Member
from itk_transforms.voxels.grid import Grid, extended_dimension


def mask_without_overlay(frames: Sequence[Member]) -> sitk.Image | None:
    """A mask of all but the overlay, or None if there is none.

    No measured value is the same in every frame. So an overlay is where such values lie at a steep
    edge of the frames' mean. It reaches a cell further, since a clock's digits change.
    """
    greys = _greys(frames)
    if (start := next(greys, None)) is None:
        return None
    grid, first = start
    total, is_still = first, np.ones(first.shape, bool)
    for _, values in greys:
        if values.shape == first.shape:
            total, is_still = total + values, is_still & (values == first)
    steps = ndimage.morphological_gradient(total, 3)
    reach = TRACKED_CELL[extended_dimension(grid)]
    overlay = ndimage.maximum_filter(is_still & (steps > UNUSUAL * steps.mean()), 2 * reach + 1)
    # Where most of what changes lies at such edges, as in masks, they are the subject's own.
    if not overlay.any() or (overlay & ~is_still).sum() >= (~is_still).sum() / 2:
        return None
    return grid.image((~overlay).reshape(grid.size[::-1]).astype(np.uint8))


def _greys(frames: Sequence[Member]) -> Iterator[tuple[Grid, np.ndarray]]:
    for frame in frames:
        try:
            image = frame.shown().compared()
        except (ValueError, OSError):  # Such a frame is left out, and named, later.
            continue
        yield Grid.of(image), np.nan_to_num(channels(image).mean(axis=-1, dtype=np.float32))
