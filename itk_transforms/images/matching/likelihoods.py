"""The log likelihood of each shift for each cell, (shift, cell), up to a constant of the cell."""

import numpy as np

from itk_transforms.images.constants import OBSERVATIONS, UNEXPLAINED
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.metrics.cost_volume import Cells
from itk_transforms.images.metrics.mutual_information import pointwise_features
from itk_transforms.images.metrics.self_similarity import mind
from itk_transforms.images.metrics.structure import band_passed, edge_orientations
from itk_transforms.images.pyramid import Level


def by_structure(cells: Cells, first: Level, second: Level) -> Array:
    """By the correlation of edges, and of shades with either sign. It needs a wide window."""
    of_edges = cells.correlations(edge_orientations(first), edge_orientations(second))
    of_shades = cells.correlations(band_passed(first), band_passed(second))
    return np.asarray(OBSERVATIONS[2] * (of_edges + np.abs(of_shades) / 2))


def by_appearance(cells: Cells, first: Level, second: Level) -> Array:
    """By self-similarity and by mutual information, which serve in a window of a few voxels.

    The first is that of a squared difference of unknown variance, so a cell that matches nowhere,
    such as a lesion, has little to say. An unknown voxel costs half as much as an unrelated one.
    """
    own, other = mind(first), mind(second)
    energies = [(each * each).sum(axis=0) for each in (own, other)]
    counts = (max(level.known.sum(), 1) for level in (first, second))
    unrelated = sum(e.sum() / count for e, count in zip(energies, counts, strict=True)) + 1e-9
    unknown = np.float32(unrelated / 2)
    squares = cells.scores(
        np.concatenate([-2 * own, [energies[0] - unknown * first.known, first.known]]),
        np.concatenate([other, [second.known, energies[1]]]),
    )
    costs = np.log(np.maximum(squares + unknown, 0) + np.float32(UNEXPLAINED * unrelated))
    gains = cells.scores(*pointwise_features(first, second))
    return np.asarray(OBSERVATIONS[3] * (gains - costs))
