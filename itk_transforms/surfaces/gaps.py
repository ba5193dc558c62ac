"""How far two registered surfaces still lie from each other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.base import Transform
from itk_transforms.surfaces.pose import TOLERANCE
from itk_transforms.surfaces.surface import Samples


@dataclass(frozen=True, eq=False)
class Gaps:
    """By side, each sample's distance from the other surface. All lengths are moving ones.

    Beyond `tolerance`, a sample has no partner.
    """

    distances: dict[str, Floats]
    tolerance: float

    @classmethod
    def of(cls, transform: Transform, fixed: Samples, moving: Samples) -> Gaps:
        warped = fixed.warped(transform)
        distances = {
            "fixed": moving.distances(warped.points),
            "moving": warped.distances(moving.points),
        }
        return cls(distances, TOLERANCE * min(warped.radius, moving.radius))

    def met(self, side: str) -> Bools:
        """Whether each of a side's samples has a partner."""
        return self.distances[side] <= self.tolerance

    @property
    def mean(self) -> float:
        """The mean distance where the surfaces meet, or else the tolerance."""
        near = np.concatenate([each[self.met(side)] for side, each in self.distances.items()])
        return float(near.mean()) if len(near) else self.tolerance
