"""The outline of an image's content, which says nothing about where the anatomy lies.

The circle of a fundus camera, the cone of an ultrasound probe and the edge of a rotated picture
are the strongest edges in their images, and each fits its like in any other. All are convex, so
the convex hull of the content finds them, and leaves every hollow of the anatomy in sight.
"""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import ConvexHull

from itk_transforms.images.grid import Grid
from itk_transforms.images.refine.geometry import wide
from itk_transforms.points.arrays import Bools, Floats

_SPECK = 0.1  # A piece smaller than this share of the largest is lettering or dirt.
_NODES = {2: 128, 3: 24}  # Along each axis of the table of depths.


@dataclass(frozen=True, eq=False)
class Outline:
    """The convex hull of a mask, in coordinates along the axes of `grid` that are not flat.

    `depths` tabulates the distance inside the hull, [z, y, x], from `low` to `high`.
    """

    grid: Grid
    low: Floats
    high: Floats
    volume: float
    depths: Floats

    @classmethod
    def of(cls, mask: sitk.Image) -> "Outline":
        grid = Grid.of(mask)
        spacing = grid.spacing[wide(grid)]
        voxels = sitk.GetArrayViewFromImage(mask).reshape(*grid.size[::-1], -1)[..., 0]
        inside = _main_pieces(voxels.squeeze() != 0)
        surface = np.argwhere(inside & ~ndimage.binary_erosion(inside))[:, ::-1]
        # Each extreme voxel counts with its extent, so that even a flat mask has a volume.
        steps = np.eye(len(spacing)) / 2
        ends = surface[np.r_[surface.argmin(axis=0), surface.argmax(axis=0)]]
        extents = (ends[:, None] + np.r_[steps, -steps]).reshape(-1, len(spacing))
        hull = ConvexHull(np.r_[surface, extents] * spacing)
        low, high = hull.min_bound, hull.max_bound
        nodes = np.indices([_NODES[len(spacing)]] * len(spacing))[::-1]
        points = low + (high - low) * np.moveaxis(nodes, 0, -1) / nodes.max()
        planes = np.unique(hull.equations.astype(np.float32), axis=0)
        depths = -(points.astype(np.float32) @ planes[:, :-1].T + planes[:, -1]).max(axis=-1)
        return cls(grid, low, high, float(hull.volume), depths)

    @property
    def dimension(self) -> int:
        return len(self.low)

    @property
    def width(self) -> float:
        """The side of a square or cube of the same size."""
        return float(self.volume ** (1 / self.dimension))

    def box(self, spacing: float) -> Grid:
        """An isotropic grid over the hull."""
        grid, axes = self.grid, wide(self.grid)
        size, start = np.ones(grid.dimension, int), np.zeros(grid.dimension)
        size[axes] = np.ceil((self.high - self.low) / spacing) + 1
        start[axes] = self.low / grid.spacing[axes]
        spacings = np.full(grid.dimension, spacing)
        return Grid(tuple(size.tolist()), grid.to_physical(start), spacings, grid.direction)

    def depth(self, points: Floats) -> Floats:
        """How far each physical point, (N, D), lies inside the hull: negative outside."""
        local = (self.grid.to_index(points) * self.grid.spacing)[:, wide(self.grid)]
        index = (local - self.low) / (self.high - self.low) * (len(self.depths) - 1)
        depths: Floats = ndimage.map_coordinates(self.depths, index.T[::-1], order=1, cval=-np.inf)
        return depths


def _main_pieces(mask: Bools) -> Bools:
    """The mask without its threads and specks, unless it has nothing else."""
    opened = ndimage.binary_opening(mask)
    pieces = ndimage.label(opened if opened.sum() > _SPECK * mask.sum() else mask)[0]
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    main: Bools = (sizes >= _SPECK * sizes.max())[pieces]
    return main
