"""The two images at each resolution, and the lattice of the warp there."""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import as_floats, channels, voxel_of
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.separable import blur, smoothed_on
from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.content import tissue
from itk_transforms.voxels.grid import Grid, bounding_block, wide, window

MOST_NODES = 1_500_000
MARGIN = 3  # Nodes of the result's lattice, beyond those that the fixed image needs.
_MOST_VOXELS = {2: 2**22, 3: 10**7}  # Of the finest level.
_FEWEST_ACROSS = {2: 24, 3: 28}  # Voxels across the coarsest level.
_CELL = {2: 3, 3: 2}  # Voxels from node to node: 9 or 8 observations for each.
_COLOURS = 2**17  # Values that show which way the colours vary.
_SURROUNDINGS = 0.03  # Of the anatomy's extent: the margin in which its outline is seen.
_ANTIALIAS = 0.5  # The blur of a level, in its own voxels.


@dataclass(frozen=True, eq=False)
class Picture:
    """One channel of an image, of magnitude 1 at most, and NaN where it is unknown."""

    grid: Grid
    voxels: Array

    @classmethod
    def of(cls, image: sitk.Image, part: Grid, voxel: float) -> Generator[None, None, Picture]:
        """A block of an image, shrunk. Of colour it takes the first principal component."""
        first = Grid.of(image).to_index(part.origin).round().astype(int)
        planes = []
        for channel in np.moveaxis(channels(image)[window(first, part.size)[::-1]], -1, 0):
            values = as_floats(channel)
            yield
            shrunk = cls(part, values).shrunk(voxel)
            planes.append(shrunk.voxels)
            yield
        colours = np.array(planes)
        colours /= np.fmax.reduce(np.abs(colours), None, initial=0) or 1
        sample = colours.reshape(len(colours), -1)[:, :: colours.size // _COLOURS + 1]
        principal = np.linalg.eigh(np.atleast_2d(np.cov(np.nan_to_num(sample))))[1][:, -1]
        principal *= np.copysign(1, principal.sum())  # Bright stays bright.
        return cls(shrunk.grid, np.tensordot(principal.astype(np.float32), colours, 1))

    def shrunk(self, voxel: float) -> Picture:
        """The same extent in voxels of about this size. Thick slices stay as they are."""
        size = np.array(self.grid.size)
        counts = (size * self.grid.spacing / spacing_for(self.grid, voxel)).round()
        counts = counts.clip(np.minimum(size, 2), size).astype(int)
        factors = size / counts
        grid = self.grid.block((factors - 1) / 2, counts)
        grid = replace(grid, spacing=grid.spacing * factors)
        smooth, missing = smoothed_on(self.grid, grid, _ANTIALIAS), ~np.isfinite(self.voxels)
        if not missing.any():
            return Picture(grid, smooth(self.voxels))
        known = smooth((~missing).astype(np.float32))
        known[known < 0.5] = np.nan
        return Picture(grid, smooth(np.where(missing, 0, self.voxels)) / known)

    def without_padding(self) -> Picture:
        """Of a shrunk picture: unknown where it is exactly 0, and in the rim that was blurred."""
        zeros = (self.voxels == 0).astype(np.float32)
        if not zeros.any():
            return self
        padding = blur(zeros.shape, _ANTIALIAS)(zeros) > 0
        return Picture(self.grid, np.where(padding, np.nan, self.voxels))

    def within(self, mask: sitk.Image) -> Picture:
        inside = sitk.GetArrayFromImage(self.grid.sample(mask, sitk.sitkNearestNeighbor))
        inside = inside.reshape(*self.voxels.shape, -1)[..., 0] != 0
        return Picture(self.grid, np.where(inside, self.voxels, np.nan))


def spacing_for(grid: Grid, voxel: float) -> Floats:
    """The most nearly isotropic spacing with voxels of this size, and nowhere below the grid's."""
    steps = np.sort(grid.spacing[wide(grid)])
    sides = [
        (voxel ** len(steps) / steps[count:].prod()) ** (1 / count)
        for count in range(1, len(steps) + 1)
    ]
    spacing: Floats = np.maximum(grid.spacing, min(sides))
    return spacing


def anatomy(fixed: sitk.Image, mask: sitk.Image | None) -> Grid:
    """The block of the fixed image that holds the mask, or else the tissue, and its outline."""
    block = bounding_block(tissue(fixed) if mask is None else mask)
    outline = block.block([-1] * block.dimension, np.add(block.size, 2))
    return block_around(outline.corners, Grid.of(fixed), _SURROUNDINGS)


def block_around(points: Floats, grid: Grid, margin: float) -> Grid:
    """The block of a grid that holds the points, and this share of their extent all round."""
    index, last = grid.to_index(points), np.array(grid.size) - 1
    reach = margin * np.ptp(index, axis=0)
    low = np.floor(index.min(axis=0) - reach).clip(0, np.maximum(last - 1, 0))
    high = np.ceil(index.max(axis=0) + reach).clip(np.minimum(low + 1, last), last)
    return grid.block(low, (high - low + 1).astype(int))


def voxel_sizes(box: Grid, fixed: Grid, least: float) -> list[float]:
    """The size of a voxel on each level, finest first. There are at least two levels."""
    dimension = int(wide(box).sum())
    across = float(np.prod(box.size, dtype=float) ** (1 / dimension) * voxel_of(box))
    voxel = max(voxel_of(box), least, across / _MOST_VOXELS[dimension] ** (1 / dimension))
    while math.prod(continued(lattice_for(box, voxel), fixed).size) > MOST_NODES:
        voxel *= 1.02
    depth = max(1, int(np.log2(across / voxel / _FEWEST_ACROSS[dimension])))
    return [voxel * 2**level for level in range(depth + 1)]


def lattice_for(box: Grid, voxel: float) -> Grid:
    """A cubic B-spline's nodes over the box, for voxels of this size. A slice has one layer."""
    spacing = spacing_for(box, _CELL[int(wide(box).sum())] * voxel)
    cells = np.ceil((np.array(box.size) - 1) * box.spacing / spacing).astype(int)
    return replace(box, spacing=spacing).block(-1 * wide(box), np.where(wide(box), cells + 3, 1))


def continued(lattice: Grid, fixed: Grid) -> Grid:
    """The lattice, continued over the whole of the fixed image and a margin."""
    index, reach = lattice.to_index(fixed.corners).round(6), (MARGIN + 1) * wide(lattice)
    low, high = np.floor(index.min(axis=0)) - reach, np.ceil(index.max(axis=0)) + reach
    return lattice.block(low, (high - low + 1).astype(int))
