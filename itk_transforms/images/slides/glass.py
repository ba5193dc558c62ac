"""One warp for several pieces of tissue, in which the glass between them takes up the difference.

The pieces glide from the pose of the largest to their own. Each place on the glass moves with the
pieces nearest to it at the time, by inverse distance weights (Shepard, 1968). This flow cannot fold
unless pieces collide. It is the polyaffine transform of Arsigny, Pennec and Ayache (2005), with
weights that move along.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from itk_transforms.images.dense.arrays import Array, central_difference, interpolate
from itk_transforms.images.dense.geometry import continued
from itk_transforms.images.dense.separable import prefilter, spline_on
from itk_transforms.images.pieces import Pieces
from itk_transforms.images.steps import Steps, between
from itk_transforms.points.arrays import Floats
from itk_transforms.points.cofactors import cofactors
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid

_NODES = 2**17  # Nodes at which the flow is followed, and in the map of uncertainty.
_MOST_NODES = 2**21  # The most nodes of the resulting spline.
_TIME_STEPS = 32
_RIM = 2.5  # Nodes of the flow around a piece that move with it: a cubic spline reaches two.
# The routes that are tried until no pieces collide. Halfway, each piece is off its straight path
# by these shares: outwards, of its distance from the pieces' centre; and sideways, of its travel.
_ROUTES = (0, 0), (0.5, 0), (0.5, 0.5)


@dataclass(frozen=True, eq=False)
class _Piece:
    """A piece in the space that the largest one's affine maps to the moving image.

    Attributes:
        matrix: The affine part of its own warp, which acts last.
        distances: The distance of each node of the flow's `grid` from the piece, after its bend.
    """

    matrix: Floats
    centre: Floats
    grid: Grid
    distances: Array

    def pose(self, time: float, hub: Floats, route: tuple[float, float]) -> Floats:
        """Its affine map at a time from 0 to 1. A mirrored piece only slides: no flow mirrors."""
        linear = self.matrix[:-1, :-1] if np.linalg.det(self.matrix) > 0 else np.eye(2)
        angle = np.arctan2(linear[1, 0] - linear[0, 1], linear.trace())
        stretch = np.eye(2) + time * (_rotation(-angle) @ linear - np.eye(2))
        travel = apply_matrix(self.matrix, self.centre[None])[0] - self.centre
        centre = self.centre + time * travel
        outwards, sideways = centre - hub, _rotation(np.pi / 2) @ travel
        centre += np.sin(np.pi * time) * (route @ np.array([outwards, sideways]))
        matrix = np.eye(3)
        matrix[:-1, :-1] = _rotation(time * angle) @ stretch
        matrix[:-1, -1] = centre - matrix[:-1, :-1] @ self.centre
        return matrix

    def distance(self, points: Floats) -> Array:
        """The points' distances from the piece, in nodes. They keep growing beyond the grid."""
        index = self.grid.to_index(points).T[::-1].astype(np.float32)
        beyond = index - index.clip(0, np.array(self.distances.shape, np.float32)[:, None] - 1)
        return np.asarray(interpolate(self.distances, index)[0] + np.abs(beyond).sum(axis=0))


def joined_warp(
    pieces: Pieces, parts: dict[int, DenseEstimate], whole: Grid
) -> Steps[tuple[DenseEstimate, list[int]]]:
    """One warp over a `whole` picture, and the pieces beside which its glass folds."""
    grid = continued(whole.at_most(_NODES), whole)
    nodes, numbers = grid.points(), list(parts)
    insides = [pieces.points(number) for number in numbers]
    affines = [
        least_squares(p, parts[n](p), "affine") for n, p in zip(numbers, insides, strict=True)
    ]
    # The largest piece that is not mirrored gives the affine part.
    main = next((affine for affine in affines if np.linalg.det(affine) > 0), affines[0])
    undo = np.linalg.inv(main)

    # Each piece is first bent in its place, and then moved by its affine.
    bends = [Affine(np.linalg.inv(a)) @ parts[n] for a, n in zip(affines, numbers, strict=True)]
    distances = np.array([_distances(grid, points) for points in insides])
    bent = _shepard_mean([bend.map(nodes) for bend in bends], distances.reshape(len(parts), -1))
    moved = [
        _Piece(undo @ affine, points.mean(axis=0), grid, _distances(grid, bend.map(points)))
        for affine, bend, points in zip(affines, bends, insides, strict=True)
    ]
    tries = []
    for row, route in enumerate(_ROUTES):
        flow = between(row / len(_ROUTES), (row + 1) / len(_ROUTES), _flow(moved, bent, route))
        glass = ((yield from flow) - nodes).T.reshape(2, *grid.size[::-1]).astype(np.float32)
        spline = _spline(glass, grid, main, list(parts.values()), distances, whole)
        folds = _folds(spline, whole)
        tries.append((folds, spline))
        if not len(folds):
            break
    folds, spline = min(tries, key=lambda each: len(each[0]))
    beside = [piece.distance(folds) for piece in moved]
    folding = sorted({numbers[row] for row in np.argmin(beside, axis=0)})

    # The glass has no true partner, so its error is as large as its distance from the tissue.
    nearest = distances.argmin(axis=0).reshape(1, -1)
    variances = np.array([part.std(nodes)[:, 0] ** 2 for part in parts.values()])
    variance = np.take_along_axis(variances, nearest, 0).reshape(grid.size[::-1])
    variance += (distances.min(axis=0) * grid.spacing.min() * spline.stretch) ** 2
    tail = parts[numbers[0]].tail
    return DenseEstimate(spline, grid, variance.astype(np.float32), tail), folding


def _flow(pieces: Sequence[_Piece], points: Floats, route: tuple[float, float]) -> Steps[Floats]:
    """Where these points are carried as the pieces take their poses."""
    hub = np.mean([piece.centre for piece in pieces], axis=0)
    for now, then in itertools.pairwise(np.linspace(0, 1, _TIME_STEPS + 1)):
        at_rest = [apply_matrix(np.linalg.inv(p.pose(now, hub, route)), points) for p in pieces]
        both = list(zip(pieces, at_rest, strict=True))
        ahead = [apply_matrix(piece.pose(then, hub, route), own) for piece, own in both]
        points = _shepard_mean(ahead, np.array([piece.distance(own) for piece, own in both]))
        yield then
    return points


def _shepard_mean(points: Sequence[Floats], distances: Array) -> Floats:
    """The mean of where the pieces put each point, weighted by their inverse squared distances."""
    weights = 1 / (distances.astype(float) ** 2 + 1e-12)
    return np.asarray(np.einsum("kn,kni->ni", weights / weights.sum(axis=0), points))


def _distances(grid: Grid, points: Floats) -> Array:
    """The distances, in nodes, of a grid's nodes from the rim around these points."""
    outside = np.ones(grid.size[::-1], bool)
    index = grid.to_index(points).round().astype(int).clip(0, np.subtract(grid.size, 1))
    outside[*index.T[::-1]] = False
    return np.asarray((ndimage.distance_transform_edt(outside) - _RIM).clip(0), np.float32)


def _spline(
    glass: Array,
    grid: Grid,
    matrix: Floats,
    parts: Sequence[DenseEstimate],
    distances: Array,
    whole: Grid,
) -> Spline:
    """A spline with the displacements of the glass, and inside each piece with that piece's own."""
    finest = min(part.spline.resolution for part in parts)
    coarsest = whole.at_most(_MOST_NODES).spacing.min()
    lattice = continued(whole.coarsened(max(finest, coarsest) / whole.spacing), whole)
    upsampled = spline_on(grid, lattice)
    values = upsampled(prefilter(glass.shape[1:])(glass)).reshape(2, -1)
    for part, own in zip(parts, distances, strict=True):
        share = upsampled((own < 1).astype(np.float32)).ravel()
        rows = np.flatnonzero(share)
        points = lattice.points(rows)
        shifts = apply_matrix(np.linalg.inv(matrix), part.map(points)) - points
        values[:, rows] += share[rows] * (shifts.T - values[:, rows])
    shape = lattice.size[::-1]
    return Spline(matrix, lattice, np.moveaxis(prefilter(shape)(values.reshape(2, *shape)), 0, -1))


def _folds(spline: Spline, whole: Grid) -> Floats:
    """The nodes within the picture at which a spline folds."""
    grid = spline.grid
    along = np.tensordot(grid.direction.T[::-1], spline.coefficients, (1, -1)).astype(np.float32)
    slopes = [
        central_difference(along, 1 + n) / (2 * step) for n, step in enumerate(grid.spacing[::-1])
    ]
    jacobian = np.stack(slopes, axis=1) + np.eye(2)[..., None, None]
    points = grid.points(np.flatnonzero(cofactors(jacobian)[1] <= 0))
    return points[whole.contains(points)]


def _rotation(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
