"""Rigid poses by mutual information (Viola and Wells, 1997; Maes et al., 1997).

It finds what two images share even where their edges differ.
"""

from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from itk_transforms.images.constants import COARSE, PEAKS
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.metrics.mutual_information import AtEveryShift, Classes
from itk_transforms.images.pair import Pyramids
from itk_transforms.images.pyramid import Level
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.threads import in_parallel


class Peak(NamedTuple):
    """A rigid map between the pyramids, and the information that it gives, over their overlap."""

    information: float
    matrix: Floats


def information_peaks(images: Pyramids, turns: Floats) -> list[Peak]:
    """The best shifts for each of these orthogonal matrices, (N, D, D), with the best first."""
    across, pyramids = COARSE[images.dimension], (images.fixed, images.moving)
    largest = max(np.ptp(each.corners, axis=0).prod() ** (1 / each.dimension) for each in pyramids)
    spacing = max(images.spacing(across, 1), float(largest) / across / 2)
    first, second = (each.level(spacing).cropped() for each in pyramids)
    own, other = Classes.of(first), Classes.of(second)
    grid = Grid.around(first.grid.corners, spacing)
    search_for = cache(partial(AtEveryShift, _maps(first, own, grid, np.eye(grid.dimension))))

    def peaks(turn: Floats) -> list[Peak]:
        turned = Grid.around(second.grid.corners @ turn, spacing)
        scores = search_for(turned.size[::-1])(_maps(second, other, turned, turn))
        tops = np.flatnonzero(scores == maximum_filter(scores, 5, mode="wrap"))
        # A shift is known modulo the scores' shape, and is nearest to that between the centres.
        period, centred = np.array(scores.shape[::-1]), np.subtract(turned.size, grid.size) / 2
        found = []
        for top in tops[np.argsort(-scores.flat[tops])[: PEAKS // 2]]:
            shift = np.array(np.unravel_index(top, scores.shape)[::-1])
            shift = shift - period * np.round((shift - centred) / period)
            matrix = np.eye(grid.dimension + 1)
            matrix[:-1] = np.c_[turn, turn @ (turned.to_physical(shift) - grid.origin)]
            found.append(Peak(float(scores.flat[top]), matrix))
        return found

    every = chain.from_iterable(in_parallel(peaks, list(turns)))
    return sorted(every, key=lambda peak: -peak.information)


def _maps(level: Level, classes: Classes, grid: Grid, turn: Floats) -> Array:
    return classes.maps(level.on(grid, grid.points() @ turn.T))
