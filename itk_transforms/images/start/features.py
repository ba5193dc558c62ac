"""An image as a coarse field of edges or shades, and the vote of two such fields."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, TypeAlias

import numpy as np

from itk_transforms.images.constants import NODES, POOLED, SMOOTHING
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.metrics.structure import edges, high_passed, shades
from itk_transforms.images.pair import Pyramids, stretch_of
from itk_transforms.images.pyramid import Level, Pyramid
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.grid import Grid
from itk_transforms.points.linear import transform

Kind: TypeAlias = Literal["edges", "shades"]


@dataclass(frozen=True, eq=False)
class Features:
    """A field, [component, z, y, x], on an isotropic grid of nodes, and where it is known.

    A place is an index into it, z first.
    """

    field: Array
    known: Bools
    nodes: Grid

    @classmethod
    def of(cls, image: Pyramid, spacing: float, kind: Kind) -> Features:
        coarse = _field(image.level(spacing / POOLED[image.dimension]).cropped(), spacing, kind)
        nodes = Grid.around(coarse.grid.corners, spacing)
        level = coarse.on(nodes, nodes.points())
        return cls(level.values, level.known > level.known.max() / 2, nodes)

    @cached_property
    def places(self) -> Ints:
        """Those of the known nodes, (N, D)."""
        return np.argwhere(self.known)

    def peaks(self, scores: Array) -> tuple[Floats, Array]:
        """Where each row of scores, one per known node, peaks by a parabola, and how high."""
        best, each = scores.argmax(axis=1), np.arange(len(scores))[:, None]
        places, steps = self.places[best], np.eye(self.known.ndim, dtype=np.intp)
        before, after = (self._rows[*(places[:, None] + 1 + by).T].T for by in (-steps, steps))
        top = scores[each, best[:, None]]
        rise, fall = top - scores[each, before], top - scores[each, after]
        fractions = (rise - fall) / (2 * (rise + fall) + 1e-12) * (before >= 0) * (after >= 0)
        return places + fractions.astype(float), top[:, 0]

    @cached_property
    def _rows(self) -> Ints:
        """Each node's row among the known ones, or -1, with a border of one node."""
        rows = np.full(np.add(self.known.shape, 2), -1)
        rows[*self.places.T + 1] = np.arange(len(self.places))
        return rows


def significance(images: Pyramids, matrix: Floats) -> float:
    """The standard score of an affine map, by the vote of the edges or that of the shades.

    Edges are tested finer than they are searched: it is in the detail that two people's eyes
    differ. Shades are coarse, and so survive a deformation.
    """
    stretch = stretch_of(matrix)
    spacing = images.spacing(NODES[images.dimension], stretch)
    voxel = spacing / POOLED[images.dimension] / 1.5
    levels = images.aligned(partial(transform, matrix), voxel, stretch)

    def vote(kind: Kind, spacing: float) -> float:
        first, second = (_field(level, spacing, kind) for level in levels)
        return float(Evidence.on(first, second, spacing, [(first.values, second.values)]).sums[0])

    return max(vote("edges", spacing / 1.5), abs(vote("shades", spacing)))


def _field(level: Level, spacing: float, kind: Kind) -> Level:
    """The features of a finer level, on nodes of about this spacing."""
    if kind == "edges":
        nodes = Level(level.grid, edges(level), level.known).shrunk(spacing)
        values = high_passed(nodes.values * nodes.known, nodes.known)
    else:
        values = shades(nodes := level.shrunk(spacing))
    return Level(nodes.grid, blur(nodes.known.shape, SMOOTHING)(values), nodes.known)
