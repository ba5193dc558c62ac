"""An evaluation's places and lengths as a reader knows them: in its images' own units."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.grid import extended_dimension, in_grid_dimension
from itk_transforms.wording import format_number

if TYPE_CHECKING:
    from itk_transforms.images.evaluation.evaluation import Evaluation


def length(evaluation: Evaluation, distance: float, side: str = "moving") -> str:
    unit, scale = evaluation.unit(side)
    return f"{format_number(distance / scale)} {unit}"


def folded_size(evaluation: Evaluation) -> tuple[float, int]:
    """How much folds, in a power of the fixed unit: 3 for a volume, and 2 for an area."""
    power = extended_dimension(evaluation.domain)
    return evaluation.jacobian.folded_volume / evaluation.unit("fixed")[1] ** power, power


def coordinate_unit(evaluation: Evaluation, side: str) -> str:
    """What a side's coordinates count: "px", "mm" in LPS, or another unit such as "µm"."""
    if side in evaluation.images:
        return evaluation.images[side].coordinate_unit
    is_physical = not evaluation.mapping or side not in evaluation.mapping.spaces
    return "mm" if is_physical else evaluation.unit(side)[0]


def shown(evaluation: Evaluation, side: str, points: Floats) -> Floats:
    """Physical points, (N, D), in `coordinate_unit`."""
    canvas = evaluation.images.get(side)
    return (
        canvas.shown(in_grid_dimension(points, canvas.grid))[:, : points.shape[1]]
        if canvas
        else points
    )


def coordinates(evaluation: Evaluation, side: str, point: Floats) -> list[str]:
    """One point's coordinates in `coordinate_unit`, as text."""
    if side not in evaluation.images:
        return [f"{x:z.5g}" for x in point]
    canvas = evaluation.images[side]
    return canvas.spelled(np.r_[point, canvas.grid.origin[len(point) :]])[: len(point)]


def place(evaluation: Evaluation, point: Floats) -> str:
    """A point of the fixed image, for a sentence."""
    numbers = ", ".join(coordinates(evaluation, "fixed", point))
    unit = coordinate_unit(evaluation, "fixed")
    forms = {"px": f"pixel ({numbers})", "mm": f"({numbers}) mm, LPS"}
    return forms.get(unit, f"({numbers}) {unit}")
