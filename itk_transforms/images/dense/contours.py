"""Structures as further observations of the warp: each boundary is drawn onto its partner.

The distance is symmetric and from point to plane (Chen and Medioni, 1992), so a boundary may slide
along its partner.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from itk_transforms.images.constants import ASKEW, CONTOUR_PRECISION, GRIP
from itk_transforms.images.dense.anchors import node_shares
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.likelihood import Observations, Octave
from itk_transforms.images.structures.boundary import Boundary
from itk_transforms.images.structures.guide import Guide
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.voxels.grid import extended_axes, extended_dimension

_DENSITY = 16  # Points of a boundary for each node that it passes, unless that makes too many.
_FEWEST, _MOST = 32, 2**15  # Points of one boundary, and of all.
_APART = 1e6  # Voxels between structures, along an axis of their own, so that none meets another.


@dataclass(frozen=True, eq=False)
class _Cloud:
    """Points of all structures in an octave's voxels and axes, and the nodes that each is worth."""

    points: Floats
    normals: Floats
    clearances: Floats
    structures: Ints
    weights: Floats

    @classmethod
    def of(cls, boundaries: Sequence[Boundary], nodes: Sequence[float], matrix: Floats) -> _Cloud:
        density = min(_DENSITY, _MOST / sum(nodes))
        parts = [
            boundary.first(max(int(density * worth), _FEWEST)).moved(matrix)
            for boundary, worth in zip(boundaries, nodes, strict=True)
        ]
        counts = [len(part.points) for part in parts]
        points = np.concatenate([part.points for part in parts])
        normals = np.concatenate([part.normals for part in parts])
        weights = np.repeat(np.divide(nodes, counts), counts)
        clearances = np.concatenate([part.clearances for part in parts]) * np.linalg.norm(
            matrix[:-1, :-1], 2
        )
        return cls(points, normals, clearances, np.repeat(np.arange(len(parts)), counts), weights)

    def keys(self, points: Floats) -> Floats:
        """Partners are near in place and in normal, so a thin wall does not meet its other side."""
        return np.column_stack([points, ASKEW * self.normals, _APART * self.structures])


class Contours:
    """The guides on one octave. The moving boundaries are pulled back through its affine."""

    def __init__(self, guides: Sequence[Guide], octave: Octave) -> None:
        lattice = octave.lattice
        to_voxels = np.eye(lattice.dimension + 1)
        to_voxels[:-1, :-1] = np.linalg.inv(lattice.direction[:, ::-1]) / octave.voxel
        cell = (octave.steps[extended_axes(lattice)[::-1]].min() * octave.voxel) ** (
            extended_dimension(lattice) - 1
        )
        nodes = [max(guide.fixed.area / cell, 1) for guide in guides]
        self._fixed = _Cloud.of([guide.fixed for guide in guides], nodes, to_voxels)
        back = to_voxels @ np.linalg.inv(octave.matrix)
        self._moving = _Cloud.of([guide.moving for guide in guides], nodes, back)
        self._tree = KDTree(self._moving.keys(self._moving.points))
        physical = self._fixed.points @ np.linalg.inv(to_voxels[:-1, :-1]).T
        self._shares: csr_array = node_shares(lattice, physical)
        self._shape = lattice.size[::-1]

    @property
    def precision(self) -> Array:
        """The most that the boundaries can give each node."""
        return self._at_nodes(CONTOUR_PRECISION * self._fixed.weights)

    def add_to(self, seen: Observations, warp: Array) -> None:
        fixed, moving = self._fixed, self._moving
        there = fixed.points + self._shares @ warp.reshape(len(warp), -1).T
        keys = fixed.keys(there)
        own = np.r_[np.arange(len(keys)), KDTree(keys).query(self._tree.data)[1]]
        other = np.r_[self._tree.query(keys)[1], np.arange(len(moving.points))]
        normals = (fixed.normals[own] + moving.normals[other]) / 2
        offsets = moving.points[other] - there[own]
        misses = (offsets * normals).sum(axis=1)
        # A partner lies along the normal and faces the same way. One at an open end is a stand-in.
        facing = (fixed.normals[own] * moving.normals[other]).sum(axis=1).clip(0)
        askew = (offsets**2).sum(axis=1) - misses**2 / ((normals**2).sum(axis=1) + 1e-9)
        weights = np.r_[fixed.weights, moving.weights] * facing * np.exp(-askew / ASKEW**2 / 2)
        room = np.r_[moving.clearances[other[: len(keys)]], fixed.clearances[own[len(keys) :]]]
        weights *= CONTOUR_PRECISION / 2 * (askew < room**2)

        def pooled(values: Floats) -> Array:
            return self._at_nodes(np.bincount(own, weights * values, len(keys)))

        for i, along in enumerate(normals.T):
            seen.force[i] += pooled(along * misses + GRIP * offsets[:, i])
            for j, other_along in enumerate(normals.T):
                seen.precision[i, j] += pooled(along * other_along + GRIP * (i == j))

    def _at_nodes(self, values: np.ndarray) -> Array:
        return np.asarray(values.astype(np.float32) @ self._shares).reshape(self._shape)
