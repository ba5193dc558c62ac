"""Cost volumes: how well each cell of one image matches the other at each shift nearby.

Every metric here is a dot product of two fields of features, so one routine serves them all.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itk_transforms.images.constants import FAINT
from itk_transforms.images.dense.arrays import Array, map_in_threads
from itk_transforms.images.dense.separable import Separable, smoothed_on
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.grid import Grid
from itk_transforms.voxels.grid import covering


@dataclass(frozen=True, eq=False)
class Cells:
    """A grid of cells over a level, and the shifts, (S, D) in voxels with z first, to try for each.

    The middle shift is none.
    """

    voxels: Grid
    grid: Grid
    shifts: Ints
    pool: Separable

    @classmethod
    def over(
        cls,
        voxels: Grid,
        side: float,
        window: float,
        reach: float,
        stride: int = 1,
        on: Floats | None = None,
    ) -> Cells:
        """Cells of this `side`, and shifts as long as `reach`. Both are lengths.

        Each cell sees a Gaussian window, whose standard deviation is `window` cells. One of them
        is centred `on` a point, if one is given.
        """
        size = (voxels.size * voxels.spacing / side).round().clip(2, voxels.size).astype(int)
        grid = covering(voxels, tuple(size.tolist()))
        if on is not None:
            index = grid.to_index(on)
            grid = grid.block(index - index.round(), grid.size)
        counts = (reach / stride / voxels.spacing[::-1]).round()
        counts = counts.clip(1, voxels.size[::-1]).astype(int)
        shifts = np.indices((2 * counts + 1).tolist()).reshape(len(counts), -1).T - counts
        strides = np.where(reach / voxels.spacing[::-1] < stride - 0.5, 1, stride)
        shifts = shifts[np.linalg.norm(shifts / (counts + 0.5), axis=1) < 1] * strides
        return cls(voxels, grid, shifts, smoothed_on(voxels, grid, window))

    @property
    def displacements(self) -> Floats:
        """The shifts as lengths, x first."""
        return np.asarray(self.shifts[:, ::-1] * self.voxels.spacing)

    def scores(self, first: Array, second: Array) -> Array:
        """Each cell's mean dot product of two fields [feature, z, y, x], (shift, cell)."""
        reach, shape = abs(self.shifts).max(axis=0), first.shape[1:]
        padded = np.pad(second, [(0, 0), *zip(reach, reach, strict=True)])
        products = np.empty((len(self.shifts), *shape), np.float32)

        def multiply(row: int) -> None:
            start = reach + self.shifts[row]
            shifted = padded[:, *map(slice, start, start + shape)]
            np.einsum("c...,c...->...", first, shifted, out=products[row])

        map_in_threads(multiply, range(len(products)), first.size)
        return self.pool(products).reshape(len(products), -1)

    def correlations(self, first: Array, second: Array) -> Array:
        """The `scores` relative to the fields' sizes in each cell. A faint cell stays faint."""
        own, other = (self.pool((each * each).sum(axis=0)).ravel() for each in (first, second))
        sizes = np.sqrt((own + FAINT * own.mean()) * (other + FAINT * other.mean()))
        return np.asarray(self.scores(first, second) / (sizes + np.float32(1e-12)))
