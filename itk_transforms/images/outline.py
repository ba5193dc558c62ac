"""The outline of what an image shows: the anatomy's, or the field of view's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import ConvexHull

from itk_transforms.images.comparing import as_floats, channels, thickened
from itk_transforms.images.constants import BLANK, RIM, SPECK
from itk_transforms.images.dense.arrays import Array
from itk_transforms.points.arrays import Bools
from itk_transforms.voxels.content import foreground_mask
from itk_transforms.voxels.grid import Grid, extended_axes, extended_dimension
from itk_transforms.voxels.padding import Padding

_NODES = {2: 128, 3: 24}  # Along each axis of the table of depths.


@dataclass(frozen=True, eq=False)
class Outline:
    """The convex hull of a mask on the grid `frame`.

    `depths` is an image of the distance inside the hull, over the box around it. `width` is the
    side of a square or cube as large as the hull.
    """

    frame: Grid
    depths: sitk.Image
    width: float

    @classmethod
    def around(cls, image: sitk.Image, padding: Padding | None) -> Outline:
        """The hull of the anatomy if all around it is blank, and otherwise the image's own."""
        outline = cls.of(foreground_mask(image))
        frame = outline.frame
        strides = np.round(frame.spacing / Grid.of(image).spacing).astype(int)[::-1]
        window = tuple(slice(None, None, n) for n in strides)
        voxels = channels(image)[window]
        values = as_floats(voxels).reshape(-1, voxels.shape[-1])
        if padding:
            padding.within(window).mark(values)
        depths = outline.depth_on(frame).ravel()
        outside = values[depths < -2 * outline.rim]
        if _spread(outside) <= BLANK * max(_spread(values[depths > 0]), _spread(values)):
            return outline
        return cls.of(frame.image(np.ones(frame.size[::-1], np.uint8)))

    @classmethod
    def of(cls, mask: sitk.Image) -> Outline:
        frame = Grid.of(mask)
        axes, inside = (
            extended_axes(frame),
            _main_pieces(sitk.GetArrayFromImage(mask).squeeze() != 0),
        )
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
        return cls(frame, thickened(table.image(depths)), width)

    @property
    def dimension(self) -> int:
        return extended_dimension(self.frame)

    @property
    def rim(self) -> float:
        """How far the hull may lie from the true outline."""
        return RIM[self.dimension] * self.width

    def depth_on(self, grid: Grid) -> Array:
        """How far inside the hull each voxel of a grid lies, [z, y, x]: negative outside."""
        return np.asarray(
            sitk.GetArrayFromImage(grid.sample(self.depths, fill=-self.width)).squeeze()
        )


def _main_pieces(mask: Bools) -> Bools:
    """The mask without its specks. Pieces with only a small gap between them count as one."""
    pieces = ndimage.label(ndimage.maximum_filter(mask, 3))[0] * mask
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    main: Bools = (sizes >= SPECK * sizes.max())[pieces]
    return main


def _spread(values: Array) -> float:
    """The range of the middle 80% of these voxels, (N, channel)."""
    grey = np.nan_to_num(values).mean(axis=1)
    return float(np.ptp(np.quantile(grey, [0.1, 0.9]))) if len(grey) else 0.0
