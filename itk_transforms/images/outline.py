"""The outline of what an image shows: the anatomy's, or the field of view's."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import ConvexHull

from itk_transforms.images.comparing import as_floats, channels
from itk_transforms.images.reduction import Voxels, channels_first, thickened
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.voxels.content import tissue
from itk_transforms.voxels.grid import Grid, wide

_SPECK = 0.1  # A piece smaller than this share of the largest is lettering or dirt.
_NODES = {2: 128, 3: 24}  # Along each axis of the table of depths.
_ACCURACY = {2: 0.01, 3: 0.05}  # Of an outline, as a share of its width: a few voxels of its mask.
_BLANK = 0.25  # Surroundings that vary less than this share of what the image does are blank.


@dataclass(frozen=True, eq=False)
class Outline:
    """The convex hull of a mask on the grid `frame`.

    `depths` is an image of the distance inside the hull, over the box around it. `width` is the
    side of a square or cube as large as the hull. `solidity` is the share of the hull's rim that
    the mask fills.
    """

    frame: Grid
    depths: sitk.Image
    width: float
    solidity: float

    @classmethod
    def around(cls, image: sitk.Image) -> Outline:
        """The hull of the anatomy if all around it is blank, and otherwise the image's own."""
        outline = cls.of(tissue(image))
        frame = outline.frame
        strides = np.round(frame.spacing / Grid.of(image).spacing).astype(int)[::-1]
        voxels = channels(image)[tuple(slice(None, None, n) for n in strides)]
        values = as_floats(voxels).reshape(-1, voxels.shape[-1])
        depths = outline.depth_on(frame).ravel()
        outside = values[depths < -3 * outline.accuracy]
        if _spread(outside) <= _BLANK * max(_spread(values[depths > 0]), _spread(values)):
            return outline
        return cls.of(frame.image(np.ones(frame.size[::-1], np.uint8)))

    @classmethod
    def of(cls, mask: sitk.Image) -> Outline:
        frame = Grid.of(mask)
        axes, inside = wide(frame), _main_pieces(channels_first(mask)[0] != 0)
        surface = np.argwhere(inside & ~ndimage.binary_erosion(inside))[:, ::-1]
        # The extreme voxels count with their extent, so that even a flat mask has a volume.
        steps = np.eye(inside.ndim) / 2
        ends = surface[np.r_[surface.argmin(axis=0), surface.argmax(axis=0)]]
        extents = (ends[:, None] + np.r_[steps, -steps]).reshape(-1, inside.ndim)
        hull = ConvexHull(np.r_[surface, extents] * frame.spacing[axes])

        size, start = np.where(axes, _NODES[inside.ndim], 1), np.zeros(frame.dimension)
        spacing = frame.spacing.copy()
        start[axes] = hull.min_bound / frame.spacing[axes]
        spacing[axes] = (hull.max_bound - hull.min_bound) / (size[axes] - 1)
        table = Grid(tuple(size.tolist()), frame.to_physical(start), spacing, frame.direction)
        nodes = (frame.to_index(table.points()) * frame.spacing)[:, axes].astype(np.float32)
        planes = np.unique(hull.equations.astype(np.float32), axis=0)
        depths = -(nodes @ planes[:, :-1].T + planes[:, -1]).max(axis=1).reshape(size[::-1])
        width = float(hull.volume ** (1 / inside.ndim))
        hollow = cls(frame, thickened(table.image(depths)), width, solidity=0)
        rim = np.abs(hollow.depth_on(frame) - hollow.accuracy) < hollow.accuracy
        return replace(hollow, solidity=float(inside[rim].sum() / max(rim.sum(), 1)))

    @property
    def dimension(self) -> int:
        return int(wide(self.frame).sum())

    @property
    def accuracy(self) -> float:
        """How far the hull may lie from the true outline."""
        return _ACCURACY[self.dimension] * self.width

    def box(self, spacing: float) -> Grid:
        """An isotropic grid over the hull."""
        table = Grid.of(self.depths)
        size = table.coarsened(spacing / table.spacing).size
        return Grid(size, table.origin, np.full(table.dimension, spacing), table.direction)

    def depth_at(self, points: Floats) -> Floats:
        """How far inside the hull each point, (N, D), lies: negative outside."""
        table = Grid.of(self.depths)
        index = np.clip(table.to_index(points), 0, np.array(table.size) - 1)
        values = sitk.GetArrayViewFromImage(self.depths)
        beyond = np.linalg.norm(table.to_physical(index) - points, axis=1)
        depths: Floats = ndimage.map_coordinates(values, index.T[::-1], order=1) - beyond
        return depths

    def depth_on(self, grid: Grid) -> Voxels:
        """The same for each voxel of a grid, [z, y, x]."""
        depths: Voxels = channels_first(grid.sample(self.depths, fill=-self.width))[0]
        return depths


def _main_pieces(mask: Bools) -> Bools:
    """The mask without its specks. Pieces with only a small gap between them count as one."""
    pieces = ndimage.label(ndimage.maximum_filter(mask, 3))[0] * mask
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    main: Bools = (sizes >= _SPECK * sizes.max())[pieces]
    return main


def _spread(values: Voxels) -> float:
    """The range of the middle 80% of these voxels, (N, channel)."""
    grey = np.nan_to_num(values).mean(axis=1)
    return float(np.ptp(np.quantile(grey, [0.1, 0.9]))) if len(grey) else 0.0
