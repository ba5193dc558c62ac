"""Multiplying an array by a matrix along each of its axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.points import compiled
from itk_transforms.points.arrays import Floats, Ints

_ROWS = 64  # Rows of a band that go into one dense product.


@dataclass(frozen=True, eq=False)
class Band:
    """A matrix whose row r holds `weights[r]` from column `first[r]` on, and is 0 elsewhere."""

    first: Ints
    weights: Floats

    @property
    def dtype(self) -> np.dtype:
        return self.weights.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.first), int(self.first[-1]) + self.weights.shape[1]

    @cached_property
    def pieces(self) -> list[tuple[slice, slice, Floats]]:
        """Dense matrices that hold all the weights, each with its rows and its columns."""
        pieces: list[tuple[slice, slice, Floats]] = []
        taps = np.arange(self.weights.shape[1])
        for start in range(0, len(self.first), _ROWS):
            rows = slice(start, start + _ROWS)
            columns, piece = banded(self.first[rows], self.weights[rows])
            matrix = np.zeros(piece.shape, self.dtype)
            np.put_along_axis(matrix, piece.first[:, None] + taps, piece.weights, axis=1)
            pieces.append((rows, columns, matrix))
        return pieces


def correlation(weights: Floats, count: int) -> Band:
    """The matrix that correlates `count` samples with these weights, wherever they fit whole."""
    rows = count - len(weights) + 1
    return Band(np.arange(rows), np.tile(weights, (rows, 1)))


def banded(first: Ints, weights: Floats) -> tuple[slice, Band]:
    """The columns that a band with these rows uses, and the band cut down to them.

    `first` must not decrease.
    """
    columns = slice(int(first[0]), int(first[-1]) + weights.shape[1])
    return columns, Band(first - first[0], np.ascontiguousarray(weights))


def along_axes(
    matrices: Sequence[Floats | Band | None],
    values: Floats,
    out: Floats | None = None,
    add: bool = False,
) -> Floats:
    """Multiply an array, [..., component], by a matrix along each axis that has one.

    The result goes into `out`, which is contiguous, or is added to it. It is in single
    precision only if the array and the matrices are.
    """
    products = [(axis, matrix) for axis, matrix in enumerate(matrices) if matrix is not None]
    if out is not None and not products:
        out[:] = out + values if add else values
        return out
    # The last axis is the slow one to multiply along, so it is done while the array is small.
    if not all(matrix.shape[0] < matrix.shape[1] for _, matrix in products):
        products.reverse()
    for axis, matrix in products:
        before, after = values.shape[:axis], values.shape[axis + 1 :]
        rows, columns = matrix.shape
        source = values.reshape(math.prod(before), columns, math.prod(after))
        last = axis == products[-1][0]
        dtype = np.result_type(values.dtype, matrix.dtype)
        values = out if last and out is not None else np.empty((*before, rows, *after), dtype)
        _multiply(matrix, source, values.reshape(len(source), rows, -1), add and last)
    return values


def _multiply(matrix: Floats | Band, source: Floats, target: Floats, add: bool) -> None:
    """Multiply by the matrix along the middle one of three axes, into `target` or onto it."""
    is_double = target.dtype == np.float64
    if isinstance(matrix, Band) and is_double and compiled.repays(compiled.job_size()):
        from itk_transforms.points.compiled import jit, splines

        splines.banded_product(matrix.first, matrix.weights, jit.given(source, float), target, add)
        return
    product = np.empty_like(target) if add else target
    pieces = matrix.pieces if isinstance(matrix, Band) else [(slice(None), slice(None), matrix)]
    for rows, columns, dense in pieces:
        if source.shape[-1] == 1:  # One component: the last axis is a plain product too.
            np.matmul(source[:, columns, 0], dense.T, out=product[:, rows, 0])
            continue
        width = max(128, 2**18 // dense.size)  # A product this small keeps BLAS on one thread.
        for start in range(0, source.shape[-1], width):
            some = slice(start, start + width)
            np.matmul(dense, source[:, columns, some], out=product[:, rows, some])
    if add:
        target += product
