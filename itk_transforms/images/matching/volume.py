"""One level's cost volume: each cell's distribution over its shifts.

Displacements are in voxels of the level, [axis, z, y, x], with x as the first axis.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.images.constants import FALSE_MATCHES
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.metrics.cost_volume import Cells
from itk_transforms.images.pyramid import Level
from itk_transforms.points.arrays import Bools


@dataclass(frozen=True, eq=False)
class CostVolume:
    """Two images on one grid, and the `metric` that gives their cells' log likelihoods."""

    cells: Cells
    voxel: float
    first: Level
    second: Level
    metric: Callable[[Cells, Level, Level], Array]

    @cached_property
    def likelihoods(self) -> Array:
        return self.metric(self.cells, self.first, self.second)

    @cached_property
    def shown(self) -> Bools:
        """The cells that both images show."""
        both = self.cells.pool(self.first.known * self.second.known).ravel()
        at_centre = self.first.at(self.cells.grid.points())[1]
        return np.asarray((both > both.max() / 2) & (at_centre > 0.5))

    @property
    def shifts(self) -> Array:
        return (self.cells.displacements / self.voxel).astype(np.float32)

    @property
    def gains(self) -> Array:
        """By how much each cell fits its best shift better than a typical one."""
        return np.asarray(self.likelihoods.max(axis=0) - self.likelihoods.mean(axis=0))

    def usual_gain(self, quantile: float) -> float:
        return float(np.quantile(self.gains[self.shown], quantile)) if self.shown.any() else np.inf

    def surer_than(self, gain: float) -> Bools:
        return self.shown & (self.gains > gain)

    @cached_property
    def beyond_chance(self) -> Bools:
        """The cells that gain more than most do with the second image turned upside down."""
        axes = tuple(range(1, self.second.values.ndim))
        values, known = np.flip(self.second.values, axes), np.flip(self.second.known)
        turned = replace(self, second=Level(self.second.grid, values, known))
        return self.surer_than(turned.usual_gain(1 - FALSE_MATCHES))

    @property
    def matched_share(self) -> float:
        return float(self.beyond_chance.sum() / max(self.shown.sum(), 1))

    def posterior(self, expected: Array, leeway: float) -> tuple[Array, Array]:
        """The mean of each cell's shift, (axis, cell), and its variance, under a Gaussian prior."""
        shifts = self.shifts
        squares = (shifts**2).sum(axis=1)
        priors = shifts @ expected.reshape(len(expected), -1) - squares[:, None] / 2
        logits = self.likelihoods + priors / np.float32(leeway**2)
        weights = np.exp((logits - logits.max(axis=0)).clip(-30))
        weights /= weights.sum(axis=0)
        means = shifts.T @ weights
        variances = (squares @ weights - (means**2).sum(axis=0)).clip(0) / len(means)
        return means, variances
