"""Pairs of points as further observations of the warp."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from itk_transforms.images.constants import PRECISION
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.likelihood import Observations, Octave
from itk_transforms.images.dense.start import Start
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.lattice import basis
from itk_transforms.voxels.grid import wide

_NAT = 1 / 8  # The energy of one unit of log likelihood: the images' terms are means over 8 voxels.


@dataclass(frozen=True, eq=False)
class Anchors:
    """Fixed points, the u that each asks for, (D, N), and its variance, in the fixed space."""

    points: Floats
    targets: Floats
    variances: Floats

    @classmethod
    def of(cls, pairs: tuple[Floats, Floats, Floats], start: Start) -> Anchors:
        fixed, moving, variances = (np.asarray(part, float) for part in pairs)
        box, index = start.box, start.box.to_index(fixed).round()
        inside = ((index >= 0) & (index < box.size) | ~wide(box)).all(axis=1)
        back = np.linalg.solve(start.matrix[:-1, :-1], (moving - start.matrix[:-1, -1]).T)
        targets = np.linalg.solve(box.direction[:, ::-1], back - fixed.T)
        return cls(fixed[inside], targets[:, inside], variances[inside] / start.stretch**2)

    def add_to(self, seen: Observations, octave: Octave, warp: Array) -> None:
        """Share each pair among the nodes around it, as a voxel is shared."""
        index, weights = basis(octave.lattice.to_index(self.points)[:, ::-1])
        axes = np.arange(len(warp))
        corners = np.array(list(itertools.product(range(4), repeat=len(warp))))
        nodes = tuple(index[:, axes, corners].clip(0, np.array(warp.shape[1:]) - 1).T)
        shares = weights[:, axes, corners].prod(axis=-1).T
        precisions = shares * _NAT / (self.variances / octave.voxel**2 + PRECISION**2)
        for axis in axes:
            miss = self.targets[axis] / octave.voxel - (warp[axis][nodes] * shares).sum(axis=0)
            np.add.at(seen.precision[axis, axis], nodes, precisions)
            np.add.at(seen.force[axis], nodes, precisions * miss)
