"""Where the dense stage works: the anatomy's box, the size of each level's voxels, its lattice."""

import math
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.constants import FEWEST_ACROSS, NODE_SPACING
from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.content import foreground_mask
from itk_transforms.voxels.grid import Grid, bounding_block, extended_axes, extended_dimension

MOST_NODES = 1_500_000
MARGIN = 3  # Nodes of the result's lattice, beyond those that the fixed image needs.
MOST_VOXELS = {2: 2**22, 3: 10**7}  # Of the finest level.
_SURROUNDINGS = 0.03  # Of the anatomy's extent: the margin in which its outline is seen.


def spacing_for(grid: Grid, voxel: float) -> Floats:
    """The most nearly isotropic spacing with voxels of this size, and nowhere below the grid's."""
    steps = np.sort(grid.spacing[extended_axes(grid)])
    sides = [
        (voxel ** len(steps) / steps[count:].prod()) ** (1 / count)
        for count in range(1, len(steps) + 1)
    ]
    spacing: Floats = np.maximum(grid.spacing, min(sides))
    return spacing


def anatomy(fixed: sitk.Image, mask: sitk.Image | None) -> Grid:
    """The block of the fixed image that holds the mask, or else the tissue, and its outline."""
    block = bounding_block(foreground_mask(fixed) if mask is None else mask)
    outline = block.block([-1] * block.dimension, np.add(block.size, 2))
    return block_around(outline.corners, Grid.of(fixed), _SURROUNDINGS)


def block_around(points: Floats, grid: Grid, margin: float) -> Grid:
    """The block of a grid that holds the points, and this share of their extent all round."""
    index, last = grid.to_index(points), np.array(grid.size) - 1
    reach = margin * np.ptp(index, axis=0)
    low = np.floor(index.min(axis=0) - reach).clip(0, np.maximum(last - 1, 0))
    high = np.ceil(index.max(axis=0) + reach).clip(np.minimum(low + 1, last), last)
    return grid.block(low, (high - low + 1).astype(int))


def least_voxel(fixed: Grid) -> float:
    """The size of the voxels whose lattice over all of the fixed image has `MOST_NODES`."""
    voxel = voxel_of(fixed)
    while math.prod(continued(lattice_for(fixed, voxel), fixed).size) > MOST_NODES:
        voxel *= 1.02
    return voxel


def voxel_sizes(box: Grid, least: float) -> list[float]:
    """The size of a voxel on each level, coarsest first. There are at least two levels."""
    dimension = extended_dimension(box)
    across = float(np.prod(box.size, dtype=float) ** (1 / dimension) * voxel_of(box))
    voxel = max(voxel_of(box), least, across / MOST_VOXELS[dimension] ** (1 / dimension))
    depth = max(1, int(np.log2(across / voxel / FEWEST_ACROSS[dimension])))
    return [voxel * 2**level for level in range(depth, -1, -1)]


def lattice_for(box: Grid, voxel: float) -> Grid:
    """A cubic B-spline's nodes over the box, for voxels of this size. A slice has one layer."""
    spacing = spacing_for(box, NODE_SPACING[extended_dimension(box)] * voxel)
    cells = np.ceil((np.array(box.size) - 1) * box.spacing / spacing).astype(int)
    return replace(box, spacing=spacing).block(
        -1 * extended_axes(box), np.where(extended_axes(box), cells + 3, 1)
    )


def continued(lattice: Grid, fixed: Grid) -> Grid:
    """The lattice, continued over the whole of the fixed image and a margin."""
    index, reach = lattice.to_index(fixed.corners).round(6), (MARGIN + 1) * extended_axes(lattice)
    low, high = np.floor(index.min(axis=0)) - reach, np.ceil(index.max(axis=0)) + reach
    return lattice.block(low, (high - low + 1).astype(int))
