"""An image as a coarse field of features, and the significance of a match of two such fields.

The features are the structure tensor ("edges") or the band-passed intensity ("shades").
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.images.constants import NODES, POOLED, SMOOTHING
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.metrics.structure import band_passed, edge_orientations, high_passed
from itk_transforms.images.pair import Pyramids, stretch_of
from itk_transforms.images.pyramid import Level, Pyramid
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.grid import Grid
from itk_transforms.points.linear import apply_matrix

FeatureKind: TypeAlias = Literal["edges", "shades"]


@dataclass(frozen=True, eq=False)
class Features:
    """A field, [component, z, y, x], on an isotropic grid of nodes, and where it is known.

    A place is an index into it, z first.
    """

    field: Array
    known: Bools
    nodes: Grid

    @classmethod
    def of(cls, image: Pyramid, spacing: float, kind: FeatureKind) -> Features:
        coarse = _field(image.level(spacing / POOLED[image.dimension]).cropped(), spacing, kind)
        nodes = Grid.around(coarse.grid.corners, spacing)
        level = coarse.on(nodes, nodes.points())
        return cls(level.values, level.known > level.known.max() / 2, nodes)

    @cached_property
    def places(self) -> Ints:
        """The places of the known nodes, (N, D)."""
        return np.argwhere(self.known)

    def peaks(self, scores: Array) -> tuple[Floats, Array]:
        """The place and the height of the peak in each row of scores, which has one per known node.

        A parabola through the best node and its neighbours gives the place between the nodes.
        """
        best, rows = scores.argmax(axis=1), np.arange(len(scores))[:, None]
        places, steps = self.places[best], np.eye(self.known.ndim, dtype=np.intp)
        before, after = (self._rows[*(places[:, None] + 1 + by).T].T for by in (-steps, steps))
        top = scores[rows, best[:, None]]
        rise, fall = top - scores[rows, before], top - scores[rows, after]
        has_neighbours = (before >= 0) & (after >= 0)
        fractions = np.where(has_neighbours, (rise - fall) / (2 * (rise + fall) + 1e-12), 0)
        return places + fractions.astype(float), top[:, 0]

    @cached_property
    def _rows(self) -> Ints:
        """Each node's row among the known ones, or -1, with a border of one node."""
        rows = np.full(np.add(self.known.shape, 2), -1)
        rows[*self.places.T + 1] = np.arange(len(self.places))
        return rows


def significance(images: Pyramids, matrix: Floats) -> float:
    """The standard score of an affine map, by whichever kind of feature gives the higher one.

    The structure tensor is tested at a finer spacing than it is searched at, since two people's
    eyes differ only in the detail. The band-passed intensity is coarse, and survives a deformation.
    """
    stretch = stretch_of(matrix)
    spacing = images.spacing(NODES[images.dimension], stretch)
    voxel = spacing / POOLED[images.dimension] / 1.5
    levels = images.aligned(partial(apply_matrix, matrix), voxel, stretch)

    def vote(kind: FeatureKind, spacing: float) -> float:
        first, second = (_field(level, spacing, kind) for level in levels)
        return float(Evidence.on(first, second, spacing, [(first.values, second.values)]).sums[0])

    return max(vote("edges", spacing / 1.5), abs(vote("shades", spacing)))


def _field(level: Level, spacing: float, kind: FeatureKind) -> Level:
    """The features of a finer level, on nodes of about this spacing."""
    if kind == "edges":
        nodes = Level(level.grid, edge_orientations(level), level.known).shrunk(spacing)
        values = high_passed(nodes.values * nodes.known, nodes.known)
    else:
        nodes = level.shrunk(spacing)
        values = band_passed(nodes)
    return Level(nodes.grid, blur(nodes.known.shape, SMOOTHING)(values), nodes.known)
