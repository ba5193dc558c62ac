"""The mean of a warp and the inverse of the one that was found from the other image."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.images.dense.arrays import Array, interpolate
from itk_transforms.images.dense.likelihood import Warp
from itk_transforms.images.dense.separable import prefilter, spline_on
from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel

_MOST_ROUNDS = 5  # Each leaves a small share of the disagreement, unless a warp is steep.
_SETTLED = 0.1  # Voxels. A round that begins with so little on average is the last.


@dataclass(frozen=True, eq=False)
class _Map:
    """i -> matrix (i + u(i)), from a lattice's indices to the other image's physical space.

    Attributes:
        vectors: u at the nodes, [axis, z, y, x], as indices.
        steps: The distance between nodes, in the octave's voxels, (axis, 1, 1, 1).
        to_index: From the physical space of its own image to its indices.
    """

    matrix: Floats
    vectors: Array
    steps: Array
    to_index: Floats

    @classmethod
    def of(cls, change: Warp) -> _Map:
        octave, lattice = change.octave, change.octave.lattice
        frame = np.eye(lattice.dimension + 1)
        frame[:-1] = np.c_[(lattice.direction * lattice.spacing)[:, ::-1], lattice.origin]
        steps = octave.steps.reshape(-1, *[1] * lattice.dimension)
        vectors = spline_on(lattice, lattice)(octave.start + change.values) / steps
        return cls(octave.matrix @ frame, vectors, steps, np.linalg.inv(frame))

    def halfway(self, back: _Map) -> tuple[_Map, Array]:
        """The map halfway to the other's inverse; and how far each node came back, squared."""
        nodes = np.indices(self.vectors.shape[1:], np.float32)
        there = _applied(back.to_index @ self.matrix, nodes + self.vectors)
        misses = _applied(self.to_index @ back.matrix, there + back.at(there)) - nodes
        misses[np.array(nodes.shape[1:]) == 1] = 0  # A single slice stays in its plane.
        vectors = self.at(nodes - misses / 2) - misses / 2
        return replace(self, vectors=vectors), ((misses * self.steps) ** 2).sum(axis=0)

    def at(self, index: Array) -> Array:
        return interpolate(self.vectors, index)[0]


def _applied(matrix: Floats, points: Array) -> Array:
    own = matrix[:-1].astype(np.float32)
    return np.asarray((np.tensordot(own[:, :-1], points, 1).T + own[:, -1]).T)


def reconciled(forward: Warp, backward: Warp) -> tuple[list[Warp], list[Array]]:
    """Each change, moved halfway to the other's inverse; and their squared distances before that.

    If there and back is E, then F E^(-1/2) and E^(-1/2) B are inverses, whichever image is fixed.
    """
    first = maps = [_Map.of(forward), _Map.of(backward)]
    misses: list[Array] = []
    for _ in range(_MOST_ROUNDS):
        halves = list(in_parallel(lambda two: two[0].halfway(two[1]), [maps, maps[::-1]]))
        maps, squares = [half[0] for half in halves], [half[1] for half in halves]
        misses = misses or squares
        if max(np.sqrt(each).mean() for each in squares) < _SETTLED:
            break
    changes = [_moved(*each) for each in zip((forward, backward), first, maps, strict=True)]
    return changes, misses


def _moved(change: Warp, before: _Map, after: _Map) -> Warp:
    moved = (after.vectors - before.vectors) * before.steps
    return replace(change, values=change.values + prefilter(moved.shape[1:])(moved))
