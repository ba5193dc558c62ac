"""Pairs of points as further observations of the warp."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from itk_transforms.images.constants import PRECISION
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.likelihood import Observations, Octave
from itk_transforms.images.dense.start import InitialWarp
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.lattice import basis
from itk_transforms.voxels.grid import Grid, extended_axes

_NAT = 1 / 8  # The energy of one unit of log likelihood: the images' terms are means over 8 voxels.


@dataclass(frozen=True, eq=False)
class Anchors:
    """Fixed points, the u that each asks for, (D, N), and its variance, in the fixed space."""

    points: Floats
    targets: Floats
    variances: Floats

    @classmethod
    def of(cls, pairs: tuple[Floats, Floats, Floats], start: InitialWarp) -> Anchors:
        fixed, moving, variances = (np.asarray(part, float) for part in pairs)
        box, index = start.box, start.box.to_index(fixed).round()
        inside = ((index >= 0) & (index < box.size) | ~extended_axes(box)).all(axis=1)
        back = np.linalg.solve(start.matrix[:-1, :-1], (moving - start.matrix[:-1, -1]).T)
        targets = np.linalg.solve(box.direction[:, ::-1], back - fixed.T)
        return cls(fixed[inside], targets[:, inside], variances[inside] / start.stretch**2)

    def add_to(self, seen: Observations, octave: Octave, warp: Array) -> None:
        shares = node_shares(octave.lattice, self.points)
        precisions = _NAT / (self.variances / octave.voxel**2 + PRECISION**2)
        for axis, component in enumerate(warp):
            misses = self.targets[axis] / octave.voxel - shares @ component.ravel()
            seen.precision[axis, axis] += (precisions @ shares).reshape(component.shape)
            seen.force[axis] += (precisions * misses @ shares).reshape(component.shape)


def node_shares(lattice: Grid, points: Floats) -> csr_array:
    """The cubic B-spline's weights at physical points, (point, node). Voxels are shared alike."""
    index, weights = basis(lattice.to_index(points)[:, ::-1])
    nodes, shares = np.zeros((len(points), 1), np.int32), np.ones((len(points), 1), np.float32)
    for axis, count in enumerate(lattice.size[::-1]):
        nodes = nodes[..., None] * count + index[:, None, axis].clip(0, count - 1).astype(np.int32)
        shares = shares[..., None] * weights[:, None, axis].astype(np.float32)
        shape = len(points), 4 ** (axis + 1)
        nodes, shares = nodes.reshape(shape), shares.reshape(shape)
    starts = np.arange(len(points) + 1) * nodes.shape[1]
    return csr_array(
        (shares.ravel(), nodes.ravel(), starts), (len(points), math.prod(lattice.size))
    )
