"""Whether two images' outlines are those of the anatomy, or of their fields of view."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.outline import Outline
from itk_transforms.images.refine.geometry import onto_slice, stretch_of
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.voxels.grid import Grid, lifted, wide

_MACHINE_MADE = 0.87  # The solidity of an aperture is about 0.95, and that of an organ 0.75.
_LOBED = 4  # How many times farther apart the outlines of two organs may lie.


def frames_differ(fixed: Outline, moving: Outline, mapping: Mapping) -> bool:
    """Whether the outlines miss each other by more than the mapping's own error.

    If so, they are those of two fields of view and not of the anatomy.
    """
    table, margin = Grid.of(fixed.depths), 2 * fixed.accuracy
    depths = sitk.GetArrayViewFromImage(fixed.depths).ravel()
    rows = np.flatnonzero(np.abs(depths) < margin)
    rows = rows[:: len(rows) // 256 + 1]
    points, stretch = table.points(rows), stretch_of(fixed.frame, mapping)
    mapped = onto_slice(mapping(points[:, : mapping.dimension]), moving.frame)
    # Where an image's own edge cuts the content, there is no outline to see.
    seen = _clear_of_edges(points, fixed.frame, margin)
    seen &= _clear_of_edges(mapped, moving.frame, margin * stretch)
    misses = np.abs(moving.depth_at(mapped) - stretch * depths[rows])
    error = max(moving.accuracy, float(np.median(mapping.leave_one_out[mapping.inliers])))
    if (fixed.solidity + moving.solidity) / 2 < _MACHINE_MADE:  # Anatomy differs, and is lobed.
        error *= _LOBED
    return bool(seen.any() and np.median(misses[seen]) > error)


def _clear_of_edges(points: Floats, grid: Grid, margin: float) -> Bools:
    index = grid.to_index(lifted(points, grid))
    distances = np.minimum(index, np.array(grid.size) - 1 - index) * grid.spacing
    clear: Bools = (distances[:, wide(grid)] > margin).all(axis=1)
    return clear
