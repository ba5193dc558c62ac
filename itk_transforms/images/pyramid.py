"""One image's channels at any spacing, and where they are known.

NaN, padding and whatever lies outside a mask are all the same here: unknown. A single slice
is a picture here, in whichever plane it lies.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.caching import cached_property
from itk_transforms.images.comparing import as_floats, channels, thickened, voxel_of
from itk_transforms.images.constants import ANTIALIAS
from itk_transforms.images.dense.arrays import Array, interpolate
from itk_transforms.images.dense.separable import Separable, smoothed_on
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.linear import apply_matrix, pseudoinverse
from itk_transforms.points.threads import in_parallel
from itk_transforms.voxels.grid import (
    block_slices,
    bounding_block,
    covering,
    enclosing_box,
    extended_axes,
)
from itk_transforms.voxels.padding import Padding

_OVERVIEW = 2**21  # The most voxels of a whole image's finest level.
_SLAB = 2**19  # Values that are read at once, so that they stay in the cache.
_UNSEEN = 1e-6  # A voxel of which a smaller share is known has no value.


@dataclass(frozen=True, eq=False)
class Level:
    """Values [channel, z, y, x] from 0 to 1, and the share of each voxel that is `known`."""

    grid: Grid
    values: Array
    known: Array

    @classmethod
    def of(
        cls,
        image: sitk.Image,
        mask: sitk.Image | None,
        padding: Padding | None,
        block: Grid,
        spacing: float | Floats | None,
    ) -> Level:
        """A block of an image: its own voxels, or those of `shrunk` if a `spacing` is given.

        The mask may be on any grid. Slabs are read and shrunk one by one, to save memory.
        """
        first = Grid.of(image).to_index(block.origin).round().astype(int)
        window = block_slices(first, block.size)[::-1]
        voxels, padding = channels(image)[window], padding and padding.within(window)
        inside = None
        if mask is not None:
            sampled = block.sample(thickened(mask), sitk.sitkNearestNeighbor)
            inside = sitk.GetArrayViewFromImage(sampled).reshape(voxels.shape[:-1])
        grid = block if spacing is None else covering(block, _size(block, spacing))
        smooth = Separable([]) if spacing is None else smoothed_on(block, grid, ANTIALIAS)
        in_slab = Separable(smooth.matrices[1:])
        values = np.empty((voxels.shape[-1], len(voxels), *grid.size[-2::-1]), np.float32)
        shares = np.empty(values.shape[1:], np.float32)

        def read(rows: slice) -> tuple[float, float, bool]:
            """The slab's least and greatest value, and whether all of it is known."""
            own = as_floats(np.moveaxis(voxels[rows], -1, 0))
            if padding:
                padding.within((rows,)).mark(own)
            known = np.isfinite(own).all(axis=0)
            if inside is not None:
                known &= inside[rows] != 0
            if known.all():
                values[:, rows], shares[rows] = in_slab(own), 1
                return own.min(), own.max(), True
            np.copyto(own, np.nan, where=~known)
            low, high = np.fmin.reduce(own, None), np.fmax.reduce(own, None)
            np.copyto(own, 0, where=~known)
            values[:, rows], shares[rows] = in_slab(own), in_slab(np.asarray(known, np.float32))
            return low, high, False

        count = max(1, _SLAB // voxels[0].size)
        slabs = [slice(start, start + count) for start in range(0, len(voxels), count)]
        lows, highs, wholes = np.transpose(list(in_parallel(read, slabs)))
        if spacing is not None:
            values, shares = (smooth.along(each, -block.dimension) for each in (values, shares))
        low, high = np.nan_to_num([np.fmin.reduce(lows), np.fmax.reduce(highs)])
        if wholes.all():
            shares = np.broadcast_to(np.float32(1), shares.shape)
        else:
            values = np.where(shares > _UNSEEN, values / shares.clip(_UNSEEN), np.float32(low))
        values -= np.float32(low)
        values /= np.float32(high - low or 1)
        return cls(grid, values, shares)

    def at(self, points: Floats) -> tuple[Array, Array]:
        """The values, (channel, N), and how far they are known, at points, (N, D)."""
        index = self.grid.to_index(points).T[::-1].astype(np.float32)
        known, inside = interpolate(self.known, index)
        return interpolate(self.values, index)[0], known * inside

    def on(self, grid: Grid, points: Floats) -> Level:
        """The level on another grid, whose voxels lie at these points of its own space."""
        values, known = self.at(points)
        return Level(grid, values.reshape(-1, *grid.size[::-1]), known.reshape(grid.size[::-1]))

    def cropped(self, margin: int = 2) -> Level:
        """The block that holds all that is known, and so many more voxels all round."""
        boxes = ndimage.find_objects((self.known > 0.5).view(np.uint8))
        if not boxes:
            return self
        ends = np.array([(axis.start, axis.stop - 1) for axis in boxes[0]], float)
        return self.around(self.grid.to_physical(ends[::-1].T), margin)

    def around(self, points: Floats, margin: int = 0) -> Level:
        """The block that holds these points, and so many more voxels all round."""
        low, size = enclosing_box(self.grid.to_index(points).round(6), self.grid, margin)
        where = block_slices(low, size)[::-1]
        return Level(self.grid.block(low, size), self.values[:, *where], self.known[where])

    def sample(self, most: int) -> tuple[Floats, Array]:
        """At most so many known voxels, at random: their centres, and their values."""
        rows = np.flatnonzero(self.known > 0.5)
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        return self.grid.points(rows), self.values.reshape(len(self.values), -1)[:, rows]

    def shrunk(self, spacing: float | Floats) -> Level:
        """The same extent in voxels of about this size, each a mean of what is known there."""
        size = _size(self.grid, spacing)
        smooth = smoothed_on(self.grid, grid := covering(self.grid, size), ANTIALIAS)
        if self.known.min() == 1:
            return Level(grid, smooth(self.values), np.ones(size[::-1], np.float32))
        known = smooth(self.known)
        return Level(grid, np.divide(smooth(self.values * self.known), known.clip(_UNSEEN)), known)


@dataclass(frozen=True, eq=False)
class Pyramid:
    """An image in a space of its own, which runs along its axes.

    Attributes:
        place: The physical grid whose first voxel is that space's origin, and gives it its axes.
    """

    finest: Level
    place: Grid
    _levels: dict[tuple[int, ...], Level] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, image: sitk.Image, mask: sitk.Image | None, padding: Padding | None, block: Grid
    ) -> Pyramid:
        """Of a block of an image's voxels, within a mask that may be on any grid."""
        place = block
        if mask is not None:
            sampled = block.sample(thickened(mask), sitk.sitkNearestNeighbor)
            place = _with_rim(bounding_block(sampled), block)
        size = tuple(n for n in place.size if n > 1)
        grid = Grid(
            size, np.zeros(len(size)), place.spacing[extended_axes(place)], np.eye(len(size))
        )
        excess = (math.prod(size) / _OVERVIEW) ** (1 / len(size))
        spacing = voxel_of(grid) * excess if excess > 1 else None
        read = Level.of(image, mask, padding, place, spacing)
        size = tuple(n for n in read.grid.size if n > 1)
        values, known = read.values.reshape(-1, *size[::-1]), read.known.reshape(size[::-1])
        level = Level(covering(grid, size), values, known)
        return cls(level, place)

    @property
    def dimension(self) -> int:
        return self.finest.grid.dimension

    @property
    def voxel(self) -> float:
        return voxel_of(self.finest.grid)

    @property
    def is_blank(self) -> bool:
        values = self.finest.values[:, self.finest.known > 0.5]
        return not values.size or not np.ptp(values, axis=1).max() > 1e-3

    @cached_property
    def width(self) -> float:
        """The side of a square or cube as large as all that is known."""
        return float(
            max(self.finest.known.sum(dtype=float), 1) ** (1 / self.dimension) * self.voxel
        )

    @cached_property
    def corners(self) -> Floats:
        """Those of the block that holds all that is known."""
        return self.finest.cropped().grid.corners

    @cached_property
    def frame(self) -> Floats:
        """The homogeneous matrix from the pyramid's space to the physical one."""
        matrix = np.zeros((self.place.dimension + 1, self.dimension + 1))
        matrix[:-1, :-1] = self.place.direction[:, extended_axes(self.place)]
        matrix[:, -1] = [*self.place.origin, 1]
        return matrix

    @cached_property
    def unframe(self) -> Floats:
        """The matrix back. A point beside a single slice goes to its foot in that plane."""
        along = np.linalg.inv(self.place.direction)[extended_axes(self.place)]
        last = np.eye(self.place.dimension + 1)[-1:]
        return np.vstack([np.c_[along, -along @ self.place.origin], last])

    def to_physical(self, points: Floats) -> Floats:
        return apply_matrix(self.frame, points)

    def from_physical(self, points: Floats) -> Floats:
        return apply_matrix(self.unframe, points)

    def physical(self, grid: Grid) -> Grid:
        """A grid of the pyramid's space, in the physical one."""
        axes, size, spacing = (
            extended_axes(self.place),
            np.array(self.place.size),
            self.place.spacing.copy(),
        )
        size[axes], spacing[axes] = grid.size, grid.spacing
        origin = self.to_physical(grid.origin[None])[0]
        return Grid(tuple(size.tolist()), origin, spacing, self.place.direction)

    def physical_matrix(self, matrix: Floats, dimension: int) -> Floats:
        """A map of the pyramid's space to itself, as one of a physical space of this dimension."""
        frame = self.frame[[*range(dimension), -1]]
        back = pseudoinverse(frame)
        return np.asarray(np.eye(dimension + 1) + frame @ (matrix - np.eye(len(matrix))) @ back)

    def level(self, spacing: float) -> Level:
        """The image in voxels of about this size. Along no axis are they finer than its own."""
        if (size := _size(self.finest.grid, spacing)) not in self._levels:
            # Each comes from a fixed octave, so that none depends on which were asked for before.
            grid = covering(self.finest.grid, size)
            octave = 2 ** np.floor(np.log2(grid.spacing.min() / self.voxel) - 0.9)
            is_finer = octave > 1 and _size(self.finest.grid, self.voxel * octave) != size
            source = self.level(self.voxel * octave) if is_finer else self.finest
            self._levels[size] = source.shrunk(grid.spacing)
        return self._levels[size]

    def within(self, known: np.ndarray) -> Pyramid:
        """The same image, known only where these voxels of its finest level are true too."""
        own = self.finest
        return Pyramid(replace(own, known=own.known * known.reshape(own.known.shape)), self.place)


def _size(grid: Grid, spacing: float | Floats) -> tuple[int, ...]:
    counts = (grid.size * grid.spacing / spacing).round().clip(2, grid.size)
    return tuple(counts.astype(int).tolist())


def _with_rim(block: Grid, whole: Grid) -> Grid:
    """A block with one more voxel all round, so that it is as flat as the whole and no flatter."""
    first = whole.to_index(block.origin).round().astype(int)
    low, high = np.maximum(first - 1, 0), np.minimum(first + block.size + 1, whole.size)
    return whole.block(low, high - low)
