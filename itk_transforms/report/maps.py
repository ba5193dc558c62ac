"""The colour maps over the fixed image: the Jacobian, and the uncertainty or disagreement."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.colours import UNCERTAINTY, uncertainty_range
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.evaluation.units import length
from itk_transforms.images.trust import uncertainty_image
from itk_transforms.report import paint
from itk_transforms.report.markup import Content, tag
from itk_transforms.report.warp import raster
from itk_transforms.voxels.grid import Grid, extended_dimension

CELL_SIZE = (0.1, 0.35, 0.85), (0.95, 0.95, 0.95), (0.95, 0.55, 0.05)  # half, same, double
_FOLD = 255, 20, 40, 255
_OPACITY = 0.62
_BEYOND_ANATOMY = 0.25  # The share of its opacity that a map keeps outside the anatomy.
# In the Jacobian's map, the bytes from 0 to `_TWICE` stand for cells from half to twice the usual
# size, and 255 for a fold. The script interpolates bytes, so all from half way on are a fold's red.
_TWICE, _FOLDED = 100, 178
_JACOBIAN_NODES, _ANATOMY_NODES, _UNCERTAINTY_NODES = 2**20, 2**18, 2**13
_WORST_DISAGREEMENT = 0.7  # The top of its colours: unrelated detail gives about this.


@dataclass(frozen=True, eq=False)
class Map:
    """Bytes on a grid, the RGBA colour of each byte, and what the colours mean."""

    title: str
    grid: Grid
    levels: np.ndarray
    palette: np.ndarray
    legend: Content

    def for_script(self, fixed: Grid) -> dict[str, Any]:
        return raster(fixed, self.grid, self.levels) | {"palette": self.palette.ravel()}


def cell_sizes(evaluation: Evaluation) -> Map:
    """A cell of the moving image is shown in the fixed one at 1 / Jacobian of its size."""
    jacobian = evaluation.jacobian
    grid = Grid.of(jacobian.image).at_most(_JACOBIAN_NODES)
    ratios = sitk.GetArrayFromImage(grid.sample(jacobian.image)) / (jacobian.median or 1)
    doublings = -np.log2(np.fmin(np.fmax(ratios, 1 / 2), 2))
    levels = np.where(ratios > 0, np.rint((1 + doublings) * (_TWICE / 2)), 255).astype(np.uint8)
    steps = (np.arange(256) / _TWICE).clip(0, 1)
    palette = paint.coloured(steps, CELL_SIZE, _OPACITY * abs(2 * steps - 1) ** 0.5)
    palette[_FOLDED:] = _FOLD
    size = "volume" if extended_dimension(grid) == 3 else "area"
    legend = ["cells of ", _scale("half", CELL_SIZE, "twice"), f" the usual {size}; folds are red"]
    return Map("Deformation", grid, levels, palette, legend)


def doubt(evaluation: Evaluation) -> Map:
    """A fit's uncertainty; for another transform, how little the images' detail agrees."""
    if evaluation.mapping and evaluation.uncertainties is not None:
        image = uncertainty_image(evaluation.mapping, evaluation.domain.at_most(_UNCERTAINTY_NODES))
        low, high = uncertainty_range(evaluation.uncertainties)
        title, ends = "Uncertainty", (length(evaluation, low), length(evaluation, high))
    else:
        assert evaluation.disagreement
        image, low, high = evaluation.disagreement.image, 0.0, _WORST_DISAGREEMENT
        title, ends = "Disagreement", ("alike", "unrelated")
    levels = paint.as_bytes(np.nan_to_num((sitk.GetArrayFromImage(image) - low) / (high - low)))
    palette = paint.coloured(np.linspace(0, 1, 256), UNCERTAINTY, np.full(256, _OPACITY))
    return Map(title, Grid.of(image), levels, palette, _scale(ends[0], UNCERTAINTY, ends[1]))


def anatomy(evaluation: Evaluation) -> Map:
    """How opaque the other maps are: they fade beyond the anatomy."""
    assert evaluation.anatomy is not None
    grid = Grid.of(evaluation.anatomy).at_most(_ANATOMY_NODES)
    within = sitk.GetArrayFromImage(grid.sample(evaluation.anatomy, sitk.sitkNearestNeighbor)) != 0
    opacity = np.linspace(_BEYOND_ANATOMY, 1, 256)
    palette = paint.coloured(opacity, [(0, 0, 0)], opacity)
    return Map("Anatomy", grid, paint.as_bytes(within.astype(np.float32)), palette, None)


def _scale(low: str, ramp: paint.Ramp, high: str) -> Content:
    return tag("span.scale", low, " ", tag("span.ramp", style=paint.css(ramp)), " ", high)
