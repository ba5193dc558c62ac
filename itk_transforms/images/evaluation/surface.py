"""Judging a mapping between two surfaces, which have no image to say where the anatomy is."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.images.evaluation import Evaluation, evaluate
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.points.mapping import Mapping
from itk_transforms.surfaces.surface import Surface
from itk_transforms.voxels.grid import Grid

_VOXELS = 16  # Voxels per RMS radius, in the mask of the surface.


def evaluate_on(fixed: Surface, mapping: Mapping, *points: ArrayLike | Landmarks) -> Evaluation:
    """`evaluate`, with the voxels that the fixed surface passes through as the anatomy."""
    samples = fixed.samples
    grid = Grid.around(samples.box(samples.radius / _VOXELS), samples.radius / _VOXELS)
    index = grid.to_index(samples.points).round().astype(int).T[::-1]
    voxels = np.zeros(grid.size[::-1], np.uint8)
    voxels.flat[np.ravel_multi_index(tuple(index), voxels.shape, "clip")] = 1
    return replace(evaluate(mapping, *points), anatomy=grid.image(voxels))
