"""The similarity between two surfaces in any pose, either of which may be a part of the other.

Each start lays the principal axes of one surface on those of the other, or of a piece cut from it.
Point-to-plane ICP (Chen and Medioni, 1992) improves all starts at once, and the worse drop out.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist, squareform
from scipy.spatial.transform import Rotation

from itk_transforms.points.arrays import Floats, Ints, rank
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.points.pairs import Pairs
from itk_transforms.surfaces.surface import Samples, dot

TOLERANCE = 0.1  # RMS radii: how far apart specimens of one kind lie, once they are posed.
MARGIN = 1.15  # The ratio of misfits within which two poses fit as well as each other.
_APART = 0.4  # RMS radii, about 25 degrees: poses that are nearer end in the same warp.
_SHARES = 0.8, 0.6, 0.4  # The shares of a surface that its pieces keep.
_ROUNDS = (600, 48, 5), (60, 192, 8), (8, 1024, 8)  # The poses, points and iterations of each.
_MOST_COMPARED = 1200  # So many of the best poses are searched for repeats.
_PROBES = 16  # Two poses are compared by where they put so many points.
_CELLS = 24  # Cells per RMS radius, in the table of closest points.
_DAMPING = 0.01  # Levenberg's damping, per unit of weight, so that a surface that can slide stays.
_SAMPLING = 0.05  # It is added to every misfit, so that the noise of sampling settles no tie.

_DIRECTIONS = np.array([d for d in itertools.product([-1, 0, 1], repeat=3) if any(d)])
_TURNS = Rotation.create_group("O").as_matrix()  # The 24 ways to lay three axes on three others.


@dataclass(frozen=True, eq=False)
class Poses:
    """Distinct similarities from fixed to moving, (K, 4, 4), and their misfits, the best first.

    A misfit is the share of the two surfaces that finds no partner, raised for each missed click.
    """

    matrices: Floats
    misfits: Floats

    @property
    def is_poor(self) -> bool:
        """Whether most of the two surfaces finds no partner, even in the best pose."""
        return bool(self.misfits[0] - _SAMPLING > 1 / 2)

    @property
    def rivals(self) -> Floats:
        """The best, and those that fit about as well."""
        return self.matrices[np.flatnonzero(self.misfits <= MARGIN * self.misfits[0])]


class PoseSearch:
    def __init__(self, fixed: Samples, moving: Samples) -> None:
        self._fixed, self._moving = _IndexedSurface(fixed), _IndexedSurface(moving)

    def poses(self, clicks: Pairs | None = None, mirrored: bool = False) -> Poses:
        """The best poses, or the best mirror images."""
        fixed, moving = self._fixed, self._moving
        given = np.zeros((0, 4, 4)) if mirrored else _unrotated_poses(fixed.samples, moving.samples)
        if clicks and not mirrored and min(rank(clicks.fixed), rank(clicks.moving)) > 1:
            given = np.r_[given, least_squares(clicks.fixed, clicks.moving, "similarity")[None]]
        onward = np.r_[given, _starts(fixed.samples, moving.samples, mirrored)]
        back = _starts(moving.samples, fixed.samples, mirrored)
        matrices = np.r_[onward, np.linalg.inv(back)]
        is_onward = np.arange(len(matrices)) < len(onward)
        for count, points, iterations in _ROUNDS:
            rows = self._best(matrices, count, points // 2, clicks)[0]
            matrices, is_onward = matrices[rows], is_onward[rows]
            onward, back = matrices[is_onward], np.linalg.inv(matrices[~is_onward])
            for _ in range(iterations):
                onward = moving.step(onward, fixed.samples[:points])
                back = fixed.step(back, moving.samples[:points])
            matrices[is_onward], matrices[~is_onward] = onward, np.linalg.inv(back)
        matrices = np.r_[matrices, given]  # On a shape that can slide, they may have drifted.
        rows, misfits = self._best(matrices, count, 4 * points, clicks)
        return Poses(matrices[rows], misfits)

    def _best(
        self, matrices: Floats, count: int, points: int, clicks: Pairs | None
    ) -> tuple[Ints, Floats]:
        """The rows and misfits of so many poses, none of which is near a better one.

        Each click that a pose misses raises its misfit. Among poses that tie, one that hardly
        turns the surface comes first, but that is no evidence and changes no misfit.
        """
        fixed, moving = self._fixed.samples, self._moving.samples
        scales = _scales(matrices)
        smaller = np.minimum(scales * fixed.radius, moving.radius)  # In moving lengths.
        onward = self._moving.misfit(matrices, fixed[:points], smaller)
        back = self._fixed.misfit(np.linalg.inv(matrices), moving[:points], smaller / scales)
        misfits = (onward + back) / 2 + _SAMPLING
        if clicks:
            misses = np.linalg.norm(apply_matrix(matrices, clicks.fixed) - clicks.moving, axis=-1)
            met = np.exp(-misses / (_APART * smaller[:, None])).sum(axis=1)
            misfits *= MARGIN ** np.minimum(2 * (met.max() - met), 100)
        squared_turns = 3 - np.trace(matrices[:, :3, :3], axis1=1, axis2=2) / scales
        ranks = misfits / MARGIN ** np.exp(-squared_turns / (2 * _APART**2))

        rows = np.argsort(ranks, kind="stable")[:_MOST_COMPARED]
        places = apply_matrix(matrices[rows], fixed.points[:_PROBES]).reshape(len(rows), -1)
        near = squareform(pdist(places)) / np.sqrt(_PROBES) < _APART * smaller[rows, None]
        kept = np.ones(len(rows), bool)
        for row in range(len(rows)):
            if kept[row]:
                kept[row + 1 :] &= ~near[row, row + 1 :]
        rows = rows[kept][:count]
        return rows, misfits[rows]


class _IndexedSurface:
    """A surface, with a table of the sample that is closest to each place around it."""

    def __init__(self, samples: Samples) -> None:
        self.samples, points = samples, samples.points
        self._cell = samples.radius / _CELLS
        self._origin, end = samples.box(_APART * samples.radius)
        self._size = ((end - self._origin) / self._cell).astype(int) + 1
        rows = np.full(self._size, -1)
        rows.flat[self._cells(points)] = np.arange(len(points))
        nearest = ndimage.distance_transform_edt(rows < 0, None, False, return_indices=True)
        self._table = rows[tuple(nearest)].ravel()

    def _cells(self, points: Floats) -> Ints:
        index = ((points - self._origin) / self._cell).astype(np.intp)
        return np.asarray(
            np.ravel_multi_index(tuple(np.moveaxis(index, -1, 0)), self._size, "clip")
        )

    def misfit(self, matrices: Floats, source: Samples, radii: Floats) -> Floats:
        """The share of the source that lies off this surface or across it, in each pose."""
        points = apply_matrix(matrices, source.points)
        rows = self._table[self._cells(points)]
        distances = self.samples.distances(points, rows) / (TOLERANCE * radii[:, None])
        cosines = dot(source.normals @ matrices[:, :3, :3].mT, self.samples.normals[rows])
        alike = np.abs(cosines) / _scales(matrices)[:, None]
        return np.asarray(1 - (alike * np.exp(-(distances**2))).mean(axis=1))

    def step(self, matrices: Floats, source: Samples) -> Floats:
        """One Gauss-Newton step of each pose, with Cauchy weights.

        Distances count in the source's own size, or else it would gain by shrinking to a point.
        """
        if not len(matrices):  # scipy 1.13 has no empty stack of rotations.
            return matrices
        points = apply_matrix(matrices, source.points)
        rows = self._table[self._cells(points)]
        partners, normals = self.samples.points[rows], self.samples.normals[rows]
        centres, sizes = points.mean(axis=1), _scales(matrices) * source.radius
        arms, offsets = ((p - centres[:, None]) / sizes[:, None, None] for p in (points, partners))
        misses = offsets - arms
        squares = dot(misses, misses)
        weights = 1 / (1 + squares / np.maximum(np.median(squares, axis=1), 1e-12)[:, None])
        slopes = np.dstack([np.cross(arms, normals), normals, dot(offsets, normals)])
        weighted = slopes.mT * weights[:, None]
        hessians = weighted @ slopes + _DAMPING * weights.sum(axis=1)[:, None, None] * np.eye(7)
        steps = np.linalg.solve(hessians, weighted @ dot(misses, normals)[..., None])[..., 0]
        linear = Rotation.from_rotvec(steps[:, :3]).as_matrix() * np.exp(steps[:, 6, None, None])
        return _about(linear, centres, centres + sizes[:, None] * steps[:, 3:6]) @ matrices


def _starts(source: Samples, target: Samples, mirrored: bool) -> Floats:
    """The source's principal axes laid in every way on those of the target, and of its pieces."""
    points = target.points[:2048]
    centre, axes, size = _principal_frame(source.points)
    heights = points @ _principal_frame(points)[1] @ _DIRECTIONS.T
    pieces = [points[h <= np.quantile(h, share)] for h in heights.T for share in _SHARES]
    turns = -_TURNS if mirrored else _TURNS
    starts = [
        _about(own / size * own_axes @ turns @ axes.T, centre, there)
        for there, own_axes, own in map(_principal_frame, [target.points, *pieces])
    ]
    return np.concatenate(starts)


def _unrotated_poses(fixed: Samples, moving: Samples) -> Floats:
    """The identity, and the pose that only makes the centres and the sizes agree."""
    centres = fixed.points.mean(axis=0), moving.points.mean(axis=0)
    centred = _about(np.eye(3)[None] * moving.radius / fixed.radius, *centres)
    return np.concatenate([np.eye(4)[None], centred])


def _principal_frame(points: Floats) -> tuple[Floats, Floats, float]:
    """The centre, the principal axes as a rotation, and the RMS radius."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    return points.mean(axis=0), axes * np.linalg.det(axes), float(np.sqrt(variances.sum()))


def _about(linear: Floats, source: Floats, target: Floats) -> Floats:
    """The homogeneous matrices with these linear parts that take `source` to `target`."""
    matrices = np.tile(np.eye(4), (len(linear), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = linear, target - (linear @ source[..., None])[..., 0]
    return matrices


def _scales(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.norm(matrices[:, 0, :3], axis=1))
