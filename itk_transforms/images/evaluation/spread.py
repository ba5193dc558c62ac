"""A list of distances in a few numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Floats


@dataclass(frozen=True)
class Spread:
    """Physical lengths. `std` is the sample's standard deviation, and 0 for one distance.

    >>> Spread.of(np.array([1.0, 2.0, 3.0]))
    Spread(mean=2.0, std=1.0, median=2.0, percentile_95=2.9, largest=3.0)
    """

    mean: float
    std: float
    median: float
    percentile_95: float
    largest: float

    @classmethod
    def of(cls, distances: Floats) -> Spread:
        std = distances.std(ddof=1) if len(distances) > 1 else 0.0
        quantiles = np.percentile(distances, [50, 95, 100]).tolist()
        return cls(float(distances.mean()), float(std), *quantiles)
