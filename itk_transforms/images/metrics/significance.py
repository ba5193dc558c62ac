"""How far a map aligns two images beyond chance, by a vote of their cells.

In each cell, a metric's score is compared with what the same cell gets at the shifts around it, as
a standard score. If the images are unrelated, no shift is special, whatever they show. The sum of
the scores over the root of their number is then near 0, though neighbours that are alike spread it
up to twice as widely as a standard normal.
Each cell has one vote, so an optic disc that meets another does not carry the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from itk_transforms.images.constants import (
    CHANCE,
    FAINT,
    FINE,
    SIGNIFICANT,
    VOTE_CELL,
    VOTE_REACH,
    VOTE_WINDOW,
)
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.metrics.cost_volume import Cells
from itk_transforms.images.metrics.mutual_information import pointwise_features
from itk_transforms.images.metrics.self_similarity import mind
from itk_transforms.images.metrics.structure import high_passed
from itk_transforms.images.pair import Pair, PointMap, Pyramids
from itk_transforms.images.pyramid import Level
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.base import Transform


@dataclass(frozen=True, eq=False)
class Evidence:
    """The votes of the cells that both images show, by self-similarity and by mutual information.

    Attributes:
        places: The cells' centres in the fixed pyramid's space, (cell, D).
        scores, weights: Their standard scores, and how much each counts, (metric, cell).
    """

    places: Floats
    scores: Array
    weights: Array

    @classmethod
    def of(cls, images: Pyramids, mapped: PointMap, *, coarse: bool = False) -> Evidence:
        """The vote on the images' detail. A `coarse` one, an octave lower, is on their regions."""
        across = FINE[images.dimension] / (2 if coarse else 1)
        spacing, stretch = images.spacing_and_stretch(across, mapped)
        first, second = images.aligned(mapped, spacing, stretch)
        fields = (mind(first), mind(second)), pointwise_features(first, second)
        details = [(high_passed(a, first.known), high_passed(b, second.known)) for a, b in fields]
        return cls.on(first, second, spacing, details)

    @classmethod
    def on(
        cls, first: Level, second: Level, spacing: float, fields: Sequence[tuple[Array, Array]]
    ) -> Evidence:
        """For two images on one grid, by the dot products of these pairs of their features."""
        dimension = first.grid.dimension
        side, reach = VOTE_CELL[dimension] * spacing, VOTE_REACH[dimension] * spacing
        cells = Cells.over(first.grid, side, VOTE_WINDOW, reach, stride=2)
        shown = cells.pool(first.known * second.known).ravel()
        voting = shown > shown.max() / 2  # A thin slab fills no cell.
        scores, weights = np.zeros((2, len(fields), voting.sum()), np.float32)
        for row, (own, other) in enumerate(fields if voting.any() else []):
            volume = cells.scores(own, other)[:, voting]
            spreads = volume.std(axis=0)
            scores[row] = (volume[len(volume) // 2] - volume.mean(axis=0)) / (spreads + 1e-9)
            weights[row] = spreads / (spreads + FAINT * spreads.mean() + 1e-9)
        return cls(cells.grid.points()[voting], scores, weights)

    @classmethod
    def for_transform(cls, pair: Pair, transform: Transform) -> Evidence:
        """For a map between the physical spaces, from what lies inside the images' outlines."""
        return cls.of(pair.interiors, pair.whole.local(transform))

    def __getitem__(self, cells: Bools) -> Evidence:
        return Evidence(self.places[cells], self.scores[:, cells], self.weights[:, cells])

    @property
    def sums(self) -> Floats:
        """Each metric's standard score."""
        sums = (self.weights * self.scores).sum(axis=1)
        return np.asarray(sums / np.sqrt((self.weights**2).sum(axis=1) + 1e-9), float)

    @property
    def deviations(self) -> Floats:
        """The `sums`, where a metric that is blind to these images counts as 0."""
        return self.sums.clip(0)

    @property
    def total(self) -> float:
        return float(self.deviations.sum())

    @property
    def per_cell(self) -> float:
        """How exactly the images match where they overlap, however small that part is."""
        return float(self.total / np.sqrt(max(len(self.places), 1)))

    @property
    def is_significant(self) -> bool:
        return bool(self.deviations.max() > SIGNIFICANT)

    def beats(self, other: Evidence, factor: float = 1) -> bool:
        return self.total > factor * other.total + CHANCE
