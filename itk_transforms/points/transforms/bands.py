"""Multiplying an array by a matrix along each of its axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from itk_transforms.points import compiled
from itk_transforms.points.arrays import Floats, Ints

_ROWS = 64  # Of a band, in one dense product.


@dataclass(frozen=True, eq=False)
class Band:
    """A matrix whose row r holds `weights[r]` from column `first[r]` on, and is 0 elsewhere."""

    first: Ints
    weights: Floats
    columns: int = 0  # How many it has, if the last row does not reach the last one.

    @classmethod
    def of(cls, matrix: sparse.sparray) -> Band:
        """A sparse matrix whose entries lie in a band, such as a blur or its transpose."""
        entries = sparse.coo_array(matrix)
        count, columns = entries.shape
        first = np.full(count, columns)
        np.minimum.at(first, entries.row, entries.col)
        first = np.minimum.accumulate(first[::-1])[::-1]  # It must never fall.
        width = (entries.col - first[entries.row]).max(initial=0) + 1
        first = np.minimum(first, columns - width)
        weights = np.zeros((count, width), entries.dtype)
        np.add.at(weights, (entries.row, entries.col - first[entries.row]), entries.data)
        return cls(first, weights, columns)

    @property
    def dtype(self) -> np.dtype:
        return self.weights.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.first), self.columns or int(self.first[-1]) + self.weights.shape[1]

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
    """These weights slid along so many samples, as far as they fit."""
    rows = count - len(weights) + 1
    return Band(np.arange(rows), np.tile(weights, (rows, 1)))


def banded(first: Ints, weights: Floats) -> tuple[slice, Band]:
    """The columns that such a matrix uses, given that `first` never falls, and that part of it."""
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
    """Along the middle one of three axes."""
    is_double = target.dtype == np.float64
    if isinstance(matrix, Band) and is_double and compiled.repays(compiled.job_size()):
        from itk_transforms.points.compiled import jit, splines

        splines.banded_product(matrix.first, matrix.weights, jit.given(source, float), target, add)
        return
    product, every = np.empty_like(target) if add else target, slice(None)
    for rows, columns, dense in (
        matrix.pieces if isinstance(matrix, Band) else [(every, every, matrix)]
    ):
        if source.shape[-1] == 1:  # One component: the last axis is a plain product too.
            np.matmul(source[:, columns, 0], dense.T, out=product[:, rows, 0])
            continue
        width = max(128, 2**18 // dense.size)  # Too little for BLAS to start threads on.
        for start in range(0, source.shape[-1], width):
            some = slice(start, start + width)
            np.matmul(dense, source[:, columns, some], out=product[:, rows, some])
    if add:
        target += product
