"""A mesh or a point cloud, and points spread evenly over it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Floats, Ints, rank, rms_radius
from itk_transforms.points.transforms.base import Transform

_SAMPLES = 24_000  # Points that stand for a surface: a hundred for each function of its warp.
FEWEST_POINTS = 50  # Fewer are landmarks: they have no neighbourhoods to give a normal.
_MOST_POINTS = 2**18  # Only so many points of a cloud are looked at.
_STRAYS = 1e-3  # The share of the points, at each end of an axis, that a box may leave out.
_NEIGHBOURS = 16  # Points whose plane gives a cloud's normal.


@dataclass(frozen=True, eq=False)
class Surface:
    """Vertices, (N, 3), and the rows of each triangle's corners, (M, 3). A cloud has none."""

    vertices: Floats
    triangles: Ints = field(default_factory=lambda: np.zeros((0, 3), np.intp))

    def __post_init__(self) -> None:
        vertices, corners = self.vertices, self.triangles
        if corners.size and not 0 <= corners.min() <= corners.max() < len(vertices):
            raise ValueError("its faces name vertices that it does not have")
        if not np.isfinite(vertices).all():  # Scanners mark gaps by NaN.
            placed = np.asarray(np.isfinite(vertices).all(axis=1))
            rows = placed.cumsum() - 1
            object.__setattr__(self, "vertices", vertices[placed])
            object.__setattr__(self, "triangles", rows[corners[placed[corners].all(axis=1)]])
        if not self.is_mesh and len(self.vertices) < FEWEST_POINTS:
            raise ValueError(
                f"it has no faces and only {len(self.vertices)} points, where a surface takes "
                f"{FEWEST_POINTS}: landmarks are for fit"
            )
        if not (self._areas.any() if self.is_mesh else rank(self.vertices) > 1):
            raise ValueError("it has no area: its points lie on a line")

    @property
    def is_mesh(self) -> bool:
        return bool(len(self.triangles))

    @cached_property
    def samples(self) -> Samples:
        """Points that are as dense everywhere, however uneven the vertices are."""
        return self.sampled(_SAMPLES)

    def sampled(self, count: int) -> Samples:
        """About so many such points; of a cloud, at most its own."""
        random = np.random.default_rng(0)
        samples = (self._on_triangles if self.is_mesh else self._thinned)(count, random)
        return samples[random.permutation(len(samples.points))]

    @cached_property
    def _areas(self) -> Floats:
        """Twice the area of each triangle."""
        blocks = np.array_split(self.triangles, len(self.triangles) // 2**14 + 1)
        return np.concatenate([np.linalg.norm(self._normals(b), axis=1) for b in blocks])

    def _normals(self, triangles: Ints) -> Floats:
        a, b, c = self.vertices[triangles.T]
        return np.cross(b - a, c - a)

    def _on_triangles(self, count: int, random: np.random.Generator) -> Samples:
        totals = self._areas.cumsum()
        strata = (np.arange(count) + random.random(count)) / count
        rows = np.searchsorted(totals, strata * totals[-1])
        corners, shares = self.triangles[rows], random.dirichlet(np.ones(3), count)
        points = np.einsum("nk,nkd->nd", shares, self.vertices[corners])
        return Samples(points, self._normals(corners) / self._areas[rows, None], is_oriented=True)

    def _thinned(self, count: int, random: np.random.Generator) -> Samples:
        """A point from each occupied cell of a grid, with the normal of its neighbours' plane."""
        points = random.permutation(self.vertices)[:_MOST_POINTS]
        points = points[_one_per_cell(points, _NEIGHBOURS * count // 4)]
        chosen = points[_one_per_cell(points, count)]
        near = points[KDTree(points).query(chosen, min(_NEIGHBOURS, len(points)))[1]]
        offsets = near - near.mean(axis=1, keepdims=True)
        normals = np.linalg.eigh(offsets.mT @ offsets)[1][..., 0]
        return Samples(chosen, normals, is_oriented=False)


@dataclass(frozen=True, eq=False)
class Samples:
    """Points on a surface, with unit normals. They are shuffled, so the first few stand for all."""

    points: Floats
    normals: Floats
    is_oriented: bool  # Whether the normals' signs mean anything.

    def __getitem__(self, rows: slice | Ints) -> Samples:
        return Samples(self.points[rows], self.normals[rows], self.is_oriented)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False, compact_nodes=False)

    @cached_property
    def radius(self) -> float:
        return rms_radius(self.points)

    @cached_property
    def spacing(self) -> float:
        """The radius of the disc that a point stands for: the distance to its third neighbour."""
        return float(np.median(self.tree.query(self.points[:512], [4])[0]))

    def box(self, margin: float) -> Floats:
        """The two corners of a box this far around the points, but for a few that stray."""
        low, high = np.quantile(self.points, [_STRAYS, 1 - _STRAYS], axis=0)
        return np.array([low - margin, high + margin])

    def moved(self, matrix: Floats) -> Samples:
        """The samples after a homogeneous matrix."""
        normals = unit(self.normals @ np.linalg.inv(matrix[:3, :3]))
        return Samples(self.points @ matrix[:3, :3].T + matrix[:3, 3], normals, self.is_oriented)

    def warped(self, transform: Transform) -> Samples:
        """The samples after any transform. Normals go by its Jacobian's inverse transpose."""
        normals = np.linalg.solve(transform.jacobian(self.points).mT, self.normals[..., None])
        return Samples(transform(self.points), unit(normals[..., 0]), self.is_oriented)

    def distances(self, points: Floats, rows: Ints | None = None) -> Floats:
        """From points to the discs of the nearest samples, or of those in `rows`."""
        rows = self.tree.query(points)[1] if rows is None else rows
        offsets = points - self.points[rows]
        heights = dot(offsets, self.normals[rows]) ** 2
        along = np.sqrt(np.abs(dot(offsets, offsets) - heights))
        return np.asarray(np.sqrt(heights + np.maximum(along - self.spacing, 0) ** 2))


def dot(a: Floats, b: Floats) -> Floats:
    """The inner products along the last axis."""
    products: Floats = np.einsum("...d,...d->...", a, b)
    return products


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def farthest_points(points: Floats, count: int) -> Ints:
    """The rows of so many points, each the farthest from those before it (Gonzalez, 1985)."""
    rows, squares = [], np.full(len(points), np.inf)
    for _ in range(min(count, len(points))):
        rows.append(squares.argmax())
        offsets = points - points[rows[-1]]
        squares = np.minimum(squares, dot(offsets, offsets))
    return np.array(rows)


def _one_per_cell(points: Floats, count: int) -> Ints:
    """The rows of about so many points, one from each occupied cell of a grid.

    A surface meets a number of cells that is proportional to 1 / size^2, which gives the next size.
    """
    low, cell = points.min(axis=0), rms_radius(points) / np.sqrt(count)
    for _ in range(4):
        index = ((points - low) / cell).astype(np.int64)
        rows = np.unique(index @ [1, 2**21, 2**42], return_index=True)[1]
        if len(points) <= count:
            break
        is_saturated = len(rows) > len(points) / 2  # Most points have a cell to themselves.
        cell *= np.sqrt(len(rows) / count) * (2 if is_saturated else 1)
    return rows
