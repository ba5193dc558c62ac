"""Linear maps that act on one axis of an array at a time: blurs, B-splines and their transposes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from itk_transforms.caching import cached_property
from itk_transforms.images.dense.arrays import Array, map_in_threads
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.transforms.lattice import basis
from itk_transforms.voxels.grid import Grid

_ROWS = 8  # Of a block. Fewer would waste BLAS's speed, and more would multiply many zeros.
_TRUNCATE = 3  # Standard deviations of a Gaussian.


@dataclass(frozen=True, eq=False)
class Separable:
    """A Kronecker product of banded matrices, one for each of an array's last axes."""

    matrices: Sequence[csr_array]

    def __call__(self, values: Array) -> Array:
        # The last axis is the slowest to multiply along, so it is done while the array is small.
        axes = range(-len(self.matrices), 0)
        grows = np.prod([matrix.shape[0] / matrix.shape[1] for matrix in self.matrices]) > 1
        for axis in reversed(axes) if grows else axes:
            values = self.along(values, axis)
        return values

    def along(self, values: Array, axis: int) -> Array:
        """The product along one axis alone, which is counted from the end."""
        shape = list(values.shape)
        source = values.reshape(int(np.prod(shape[:axis])), shape[axis], -1)
        shape[axis] = self.matrices[axis].shape[0]
        target = np.empty((len(source), shape[axis], source.shape[2]), np.float32)

        def multiply(part: tuple[slice, slice, Array]) -> None:
            rows, columns, block = part
            if axis == -1:
                np.matmul(source[:, columns, 0], block.T, out=target[:, rows, 0])
            else:
                np.matmul(block, source[:, columns], out=target[:, rows])

        map_in_threads(multiply, self._blocks[axis], max(source.size, target.size) // 4)
        return target.reshape(shape)

    @cached_property
    def _blocks(self) -> list[list[tuple[slice, slice, Array]]]:
        """Each matrix as groups of rows, with the columns where they are not zero."""

        def blocks(matrix: csr_array) -> Iterator[tuple[slice, slice, Array]]:
            for first in range(0, matrix.shape[0], _ROWS):
                ends = matrix.indptr[first : first + _ROWS + 1]
                entries, counts = slice(ends[0], ends[-1]), np.diff(ends)
                used = matrix.indices[entries]
                low, high = (used.min(), used.max() + 1) if len(used) else (0, 0)
                flat = np.repeat(np.arange(len(counts)) * (high - low), counts) + used - low
                sums = np.bincount(flat, matrix.data[entries], len(counts) * (high - low))
                block = sums.reshape(len(counts), -1).astype(np.float32)
                yield slice(first, first + _ROWS), slice(low, high), block

        return [list(blocks(matrix.tocsr())) for matrix in self.matrices]


def spline_on(lattice: Grid, grid: Grid) -> Separable:
    """From a cubic B-spline's coefficients to its values on a grid with the same direction.

    Beyond the lattice, the last coefficients continue.
    """
    axes = zip(_positions(lattice, grid), lattice.size[::-1], strict=True)
    bases = [(*basis(positions), count) for positions, count in axes]
    # No weight may round to below 0, or a mean of squares could.
    return Separable([_matrix(index, weights.clip(0), count) for index, weights, count in bases])


def smoothed_on(source: Grid, grid: Grid, sigma: float) -> Separable:
    """From voxels to their Gaussian means on a grid with the same direction, of `sigma` voxels."""
    sigmas = sigma * np.maximum(grid.spacing / source.spacing, 1)[::-1]
    axes = zip(_positions(source, grid), source.size[::-1], sigmas, strict=True)
    return Separable([_gaussian(*axis) for axis in axes])


@lru_cache(maxsize=32)
def blur(shape: tuple[int, ...], sigma: float) -> Separable:
    """A Gaussian blur of `sigma` samples."""
    return Separable([_gaussian(np.arange(float(count)), count, sigma) for count in shape])


@lru_cache(maxsize=32)
def prefilter(shape: tuple[int, ...]) -> Separable:
    """From a function's values at the nodes to its cubic B-spline, to fourth order."""

    def matrix(count: int) -> csr_array:
        weights = np.tile(np.array([-1, 8, -1]) / 6, (count, 1))
        weights[[0, -1]] = 0, 1, 0
        return _matrix(np.add.outer(np.arange(count), [-1, 0, 1]), weights, count)

    return Separable([matrix(count) for count in shape])


def _positions(source: Grid, grid: Grid) -> list[Floats]:
    """Where a grid's voxels lie along each axis of the source's array, as continuous indices."""
    axes = zip(source.to_index(grid.origin), grid.spacing / source.spacing, grid.size, strict=True)
    return [first + step * np.arange(count) for first, step, count in axes][::-1]


def _gaussian(positions: Floats, count: int, sigma: float) -> csr_array:
    reach = int(np.ceil(_TRUNCATE * sigma))
    index = positions.round().astype(int)[:, None] + np.arange(-reach, reach + 1)
    weights = np.exp(-0.5 * ((index - positions[:, None]) / sigma) ** 2)
    return _matrix(index, weights / weights.sum(axis=1, keepdims=True), count)


def _matrix(index: Ints, weights: Floats, count: int) -> csr_array:
    """Each row has its weights in these columns, or in the nearest of the `count` that exist."""
    columns, starts = index.clip(0, count - 1).ravel(), np.arange(len(index) + 1) * index.shape[1]
    return csr_array((weights.ravel(), columns, starts), shape=(len(index), count))
