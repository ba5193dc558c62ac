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

    @property
    def nodes(self) -> Array:
        return np.indices(self.vectors.shape[1:], np.float32)

    def misses(self, back: _Map) -> Array:
        """Where each node comes back to through the other map, less where it began, as indices.

        Linear interpolation blurs by half as much as a cubic B-spline does, on average over a cell.
        That would count as a miss, so the other map is sharpened by as much beforehand.
        """
        sharpened = (back.vectors + prefilter(back.vectors.shape[1:])(back.vectors)) / 2
        there = _applied(back.to_index @ self.matrix, self.nodes + self.vectors)
        there += interpolate(sharpened, there)[0]
        misses = _applied(self.to_index @ back.matrix, there) - self.nodes
        misses[np.array(misses.shape[1:]) == 1] = 0  # A single slice stays in its plane.
        return misses

    def after(self, shifts: Array) -> _Map:
        """The map that first shifts each node, and then does as this one does."""
        return replace(self, vectors=interpolate(self.vectors, self.nodes + shifts)[0] + shifts)


def _applied(matrix: Floats, points: Array) -> Array:
    own = matrix[:-1].astype(np.float32)
    return np.asarray((np.tensordot(own[:, :-1], points, 1).T + own[:, -1]).T)


def reconciled(forward: Warp, backward: Warp) -> tuple[list[Warp], list[Array]]:
    """Each change, moved halfway to the other's inverse; and their squared distances before that.

    If there and back is E, then F E^(-1/2) and E^(-1/2) B are inverses, whichever image is fixed.
    """
    first = maps = [_Map.of(forward), _Map.of(backward)]
    shifts = [np.zeros_like(each.vectors) for each in maps]

    def halfway(own: int) -> tuple[_Map, Array]:
        """Each round starts from the first map, since every interpolation of it loses detail."""
        misses = maps[own].misses(maps[1 - own])
        shifts[own] -= misses / 2
        return first[own].after(shifts[own]), ((misses * first[own].steps) ** 2).sum(axis=0)

    distances: list[Array] = []
    for _ in range(_MOST_ROUNDS):
        halves = list(in_parallel(halfway, [0, 1]))
        maps, squares = [half[0] for half in halves], [half[1] for half in halves]
        distances = distances or squares
        if max(np.sqrt(each).mean() for each in squares) < _SETTLED:
            break
    changes = [_moved(*each) for each in zip((forward, backward), first, maps, strict=True)]
    return changes, distances


def _moved(change: Warp, before: _Map, after: _Map) -> Warp:
    moved = (after.vectors - before.vectors) * before.steps
    return replace(change, values=change.values + prefilter(moved.shape[1:])(moved))
