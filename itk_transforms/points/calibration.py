"""From the posterior's variance to a radius that holds real landmarks as often as it claims."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtr, gammaln

from itk_transforms.points.arrays import Floats

_SCALES = np.logspace(-3, 3, 121)[:, None]
_SCALE_SPREAD = 1.0  # Of the log of the scale, about 1, before any pair is seen.
_TAILS = np.array([3.0, 4.5, 7.0, 12.0, 30.0])  # Degrees of freedom, equally likely at first.


def log_student(squares: Floats, dimension: int, tail: Floats | float) -> Floats:
    """The log density of a unit Student-t vector, at these squared lengths."""
    half = (tail + dimension) / 2
    constant = gammaln(half) - gammaln(tail / 2) - dimension / 2 * np.log(np.pi * tail)
    density: Floats = constant - half * np.log1p(squares / tail)
    return density


@dataclass(frozen=True, eq=False)
class Calibration:
    """Landmark errors have heavier tails than a Gaussian's, so they are taken to be Student-t.

    `scores` are the leave-one-out errors: squared distance over variance per axis. They tell the
    scale and the weight of the tails, and what they leave open widens the radius.
    """

    scores: Floats
    dimension: int

    def factor(self, level: float) -> float:
        """The radius that holds a landmark at this level, in standard deviations per axis."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
        scores = np.sort(self.scores)[:: len(self.scores) // 500 + 1, None, None]
        fits = log_student(scores / _SCALES, self.dimension, _TAILS)
        likelihood = (fits - self.dimension / 2 * np.log(_SCALES)).sum(axis=0)
        likelihood -= (np.log(_SCALES) / _SCALE_SPREAD) ** 2 / 2
        weights = np.exp(likelihood - likelihood.max())
        weights /= weights.sum()

        def excess(log_factor: float) -> float:
            ratio = np.exp(2 * log_factor) / (self.dimension * _SCALES)
            return float((weights * fdtr(self.dimension, _TAILS, ratio)).sum()) - level

        return float(np.exp(brentq(excess, -50, 50, xtol=1e-9)))
