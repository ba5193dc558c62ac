"""Landmarks that lie outside their image."""

from __future__ import annotations

import numpy as np

from itk_transforms.images.diagnosis.readings import Diagnosis, Reading
from itk_transforms.points.landmarks import Landmarks, name_rows
from itk_transforms.points.pairs import Pairs
from itk_transforms.voxels.grid import Grid, in_grid_dimension
from itk_transforms.voxels.probe import inside, swap_ras_lps

_MANY = 0.25  # With this share of the points outside, their numbers may be voxel indices.


def find_outside(pairs: Pairs, fixed_grid: Grid, moving_grid: Grid) -> Diagnosis | None:
    """Points outside their image, and the readings that would bring them all in."""
    fixed, moving = Landmarks(pairs.fixed, pairs.labels), Landmarks(pairs.moving, pairs.labels)
    sides = {"fixed": (fixed, fixed_grid), "moving": (moving, moving_grid)}
    points = {side: in_grid_dimension(marks.points, grid) for side, (marks, grid) in sides.items()}
    outside = {side: ~inside(points[side], grid) for side, (_, grid) in sides.items()}
    wrong = {side: sides[side][1] for side in sides if outside[side].any()}
    if not wrong:
        return None
    problem = " and ".join(
        f"{outside[side].sum()} of the {len(points[side])} {side} landmarks fall outside the "
        f"{side} image ({name_rows(sides[side][0], np.flatnonzero(outside[side]), most=5)})"
        for side in wrong
    )
    readings = []
    if all(inside(swap_ras_lps(points[side]), grid).all() for side, grid in wrong.items()):
        readings.append(Reading(tuple(wrong)))
    fit_exchanged = fixed_grid.dimension == moving_grid.dimension and (
        inside(points["fixed"], moving_grid).all() and inside(points["moving"], fixed_grid).all()
    )
    if fit_exchanged:
        readings.append(Reading(exchanged=True))
    if all(
        outside[side].mean() > _MANY and inside(grid.to_physical(points[side]), grid).all()
        for side, grid in wrong.items()
    ):
        readings.append(Reading(indices=True))
    rows = np.flatnonzero(outside["fixed"] | outside["moving"])
    return Diagnosis("outside", problem, tuple(readings), tuple(rows.tolist()))
