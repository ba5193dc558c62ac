"""Whether two images are more alike under a map than chance would make them.

The overlap is cut into cells. In each, the correlation of the features is compared with what the
same cell gets at the shifts around it, as a standard score. If the images are unrelated, no shift
is special: the scores have mean 0 and variance 1, whatever the images show, and their sum over
the root of their number is about normal. Each cell has one vote, so an optic disc that meets
another does not carry the rest.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from itk_transforms.images.start.features import Content, Features, Kind, pooled
from itk_transforms.voxels.grid import Grid

# Nodes across the content. Edges are tested finer than they were searched: it is in the detail
# that two people's eyes differ. Shades are coarse, and so survive a deformation.
_NODES = {"edges": {2: 90, 3: 30}, "shades": {2: 60, 3: 22}}
_CELL = {2: 6, 3: 5}  # Nodes along the side of a cell.
_REACH = {2: 6, 3: 3}  # Nodes: the longest shift.
_FALSE_ALARMS = 1e-6  # Small, because neighbouring cells are not quite independent.


def threshold(tests: float) -> float:
    """The significance that the best of so many independent maps almost never has by chance."""
    return float(-ndtri(_FALSE_ALARMS / tests))


def significance(source: Content, target: Content, mapped: Callable[[Grid], Grid]) -> float:
    """The standard score of a map, which takes a grid on the source to a grid on the target."""
    dimension = source.outline.dimension

    def score(kind: Kind) -> float:
        grid = source.outline.box(source.outline.width / _NODES[kind][dimension])
        size = tuple(n + -n % _CELL[dimension] * (n > 1) for n in grid.size)  # Whole cells.
        grid = replace(grid, size=size)
        return _standard_score(source.features(grid, kind), target.features(mapped(grid), kind))

    return max(score("edges"), abs(score("shades")))


def _standard_score(first: Features, second: Features) -> float:
    dimension, shape = first.known.ndim, first.known.shape
    cell, reach = _CELL[dimension], _REACH[dimension]
    shared = pooled((first.known & second.known).astype(np.float32), cell, dimension)
    if not (counted := shared > cell**dimension / 2).any():
        return 0.0
    padded = np.pad(second.field, [(0, 0)] + [(reach, reach)] * dimension)
    starts = np.indices([2 * reach + 1] * dimension).reshape(dimension, -1).T
    starts = starts[np.linalg.norm(starts - reach, axis=1) < reach + 0.5]
    products = (
        np.einsum("c...,c...->...", first.field, padded[:, *map(slice, start, start + shape)])
        for start in starts
    )
    sums = np.array([pooled(product, cell, dimension)[counted] for product in products])
    unshifted = sums[len(starts) // 2]
    scores = (unshifted - sums.mean(axis=0)) / (sums.std(axis=0) + 1e-9)
    return float(scores.sum() / np.sqrt(len(scores)))
