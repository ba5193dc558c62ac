"""The size of the error at each place, from how well the images agree there."""

import numpy as np

from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.likelihood import Comparison, Level
from itk_transforms.images.dense.separable import smoothed_on
from itk_transforms.images.dense.start import Start
from itk_transforms.images.grid import Grid


def maps(
    level: Level, change: Array, comparison: Comparison, start: Start, grid: Grid
) -> tuple[Array, Array]:
    """The variance of the error, and the disagreement, on a grid. Not yet calibrated."""
    unexplained = 1 - smoothed_on(level.lattice, grid, 0.7)(comparison.regional_correlation() ** 2)
    return (0.3 + 2 * unexplained) * np.float32(level.voxel * start.stretch) ** 2, unexplained
