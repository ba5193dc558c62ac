"""The surface of a drawn structure, as points with normals."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import binary_dilation, gaussian_filter
from scipy.spatial import KDTree

from itk_transforms.images.comparing import channels
from itk_transforms.images.constants import SMOOTHING, TUBULAR
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.linear import apply_matrix
from itk_transforms.voxels.grid import Grid, bounding_block, covering, extended_axes

_MOST_VOXELS = 2**20  # Of the box around a structure. A larger one is sampled more coarsely.
_MARGIN = 3  # Voxels around that box, as far as the blur reaches.


@dataclass(frozen=True, eq=False)
class Boundary:
    """Physical points, (N, D), in such an order that the first few are an even sample of all.

    It is open where the drawing ends and the anatomy does not: at the edge of what the image shows,
    and at the flat ends of a tube such as the spinal cord.

    Attributes:
        normals: Unit vectors that point outwards.
        clearances: Each point's distance from where it is open, which may be infinite.
        area: Its area; in a picture, its length.
        voxel: The longest side of the voxels that it was drawn in.
    """

    points: Floats
    normals: Floats
    clearances: Floats
    area: float
    voxel: float

    @classmethod
    def of(cls, mask: sitk.Image, image: sitk.Image) -> Boundary:
        """The boundary of a mask's nonzero voxels, on any grid, where the image is not NaN."""
        block = bounding_block(mask)
        grid = covering(block, block.at_most(_MOST_VOXELS).size)
        grid = grid.padded(_MARGIN * extended_axes(Grid.of(image)).astype(int))
        inside = sitk.GetArrayFromImage(grid.sample(mask, sitk.sitkNearestNeighbor)) != 0
        known = _known_voxels(image, grid) & ~_beyond_flat_ends(inside, grid.spacing[::-1])
        index, slopes, areas = _faces(inside, known, grid.spacing[::-1])
        # Exponential keys give a sample in proportion to the areas (Efraimidis and Spirakis, 2006).
        order = np.argsort(np.random.default_rng(0).exponential(size=len(areas)) / areas)
        normals = slopes[order, ::-1] @ grid.direction.T
        voxel = float(grid.spacing[extended_axes(grid)].max())
        points = grid.to_physical(index[order, ::-1])
        ends = grid.to_physical(np.argwhere(inside & known & binary_dilation(~known))[:, ::-1])
        return cls(points, normals, KDTree(ends).query(points)[0], float(areas.sum()), voxel)

    def first(self, count: int) -> Boundary:
        """An even sample of so many points."""
        return replace(
            self,
            points=self.points[:count],
            normals=self.normals[:count],
            clearances=self.clearances[:count],
        )

    def flattened(self, dimension: int) -> Boundary:
        return replace(self, points=self.points[:, :dimension], normals=self.normals[:, :dimension])

    def moved(self, matrix: Floats) -> Boundary:
        """The same after a homogeneous matrix. Its lengths and its area are still the old ones."""
        normals = _unit(self.normals @ np.linalg.pinv(matrix[:-1, :-1]))
        return replace(self, points=apply_matrix(matrix, self.points), normals=normals)


def _known_voxels(image: sitk.Image, grid: Grid) -> Bools:
    """Which voxels of a grid lie within the image, and are not NaN there."""
    own, values = Grid.of(image), channels(image)[..., 0]
    index = own.to_index(grid.points()).round().astype(int)
    within = ((index >= 0) & (index < own.size) | ~extended_axes(own)).all(axis=1)
    shown = within & np.isfinite(values[*index.clip(0, np.subtract(own.size, 1)).T[::-1]])
    return np.asarray(shown.reshape(grid.size[::-1]))


def _beyond_flat_ends(inside: Bools, spacing: Floats) -> Bools:
    """The voxels beyond a tube's flat ends, which are end slices of over half its usual area."""
    beyond, across = np.zeros_like(inside), np.array(inside.shape) > 1
    for axis in np.flatnonzero(across):
        others = tuple(np.delete(np.arange(inside.ndim), axis))
        counts = inside.sum(axis=others)
        if not len(rows := np.flatnonzero(counts)):
            continue
        usual, sides = np.median(counts[rows]), np.delete(spacing, axis)[np.delete(across, axis)]
        width = (usual * sides.prod()) ** (1 / len(sides))
        if len(rows) * spacing[axis] > TUBULAR * width:
            for end, rest in (rows[0], np.s_[: rows[0]]), (rows[-1], np.s_[rows[-1] + 1 :]):
                np.moveaxis(beyond, axis, 0)[rest] |= counts[end] > usual / 2
    return beyond


def _faces(inside: Bools, known: Bools, spacing: Floats) -> tuple[Floats, Floats, Floats]:
    """The faces between known voxels inside and outside, along the array's own axes.

    Returns each face's centre as an index, the surface's normal there, and its share of the area.
    """
    sigmas = SMOOTHING * (np.array(inside.shape) > 1)
    shares = gaussian_filter((inside & known).astype(np.float32), sigmas)
    shares /= gaussian_filter(known.astype(np.float32), sigmas) + np.float32(1e-6)
    steps, last = np.eye(inside.ndim, dtype=int), np.array(inside.shape) - 1

    def slopes(index: np.ndarray) -> Floats:
        ahead, behind = ((index[:, None] + sign * steps).clip(0, last).T for sign in (1, -1))
        return np.asarray((shares[*behind] - shares[*ahead]).T / spacing)

    parts = []
    for axis, step in enumerate(steps):
        index = np.argwhere(np.diff(inside, axis=axis))
        index = index[known[*index.T] & known[*(index + step).T]]
        normals = _unit(slopes(index) + slopes(index + step))
        face_area = np.delete(spacing, axis)[np.delete(last, axis) > 0].prod()
        areas = np.abs(normals[:, axis]) * face_area
        parts.append([each[areas > 0] for each in (index + step / 2, normals, areas)])
    centres, normals, areas = map(np.concatenate, zip(*parts, strict=True))
    return centres, normals, areas


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))
