"""Moving one click to its best match nearby."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid
from itk_transforms.images.refine.levels import Scene, check, finest_spacing, lifted, stretch_of
from itk_transforms.images.refine.search import search
from itk_transforms.images.refine.similarity import HALF
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping


def snap(fixed: sitk.Image, moving: sitk.Image, mapping: Mapping, index: int) -> Floats:
    """The point near pair `index`'s moving point that looks most like its fixed point."""
    check(fixed, moving, mapping)
    grid, point = Grid.of(fixed), mapping.fixed[[index]]
    half = HALF[sum(n > 1 for n in grid.size)]
    spacing = finest_spacing(fixed, moving, mapping)
    span = 4 * half * spacing * np.r_[grid.direction.T, -grid.direction.T]
    level = Scene.around(lifted(point, grid) + span, fixed, moving, mapping, 2**22).level(1)
    place = level.to_places(point)
    reach = np.clip(mapping.uncertainty(point) / stretch_of(fixed, mapping) / spacing, 3, 2 * half)
    peaks = search(level.fixed, level.warped(mapping), place.round().astype(np.intp), reach)
    if not peaks.scores[0]:
        raise ValueError(f"Nothing near pair {mapping.labels[index]} looks like its fixed point.")
    return mapping(level.to_physical(place + peaks.shifts, mapping.dimension)[0])
