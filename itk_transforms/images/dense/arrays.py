"""Arithmetic on large float32 arrays, ordered [z, y, x] after any axes of components.

A vector's components are in that order too: z first.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from itk_transforms.points.threads import in_parallel

Array: TypeAlias = NDArray[np.float32]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

ROUNDING = 1e-5  # Of an image's range. Any fainter detail is single precision's rounding error.
_WORTH_THREADS = 2**17  # Numbers in an array. With fewer, starting threads costs what they save.
_RUN = 2**16  # Numbers: a formula's temporary arrays then stay in the cache.


def map_in_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], size: int
) -> list[_Result]:
    """`work` on each item, on all cores if the arrays have so many numbers that it pays."""
    return list(in_parallel(work, items) if size > _WORTH_THREADS else map(work, items))


def in_runs(work: Callable[[slice], object], size: int) -> None:
    """Call `work` with consecutive slices of flat arrays of this size."""
    map_in_threads(work, [slice(first, first + _RUN) for first in range(0, size, _RUN)], size)


def forward_difference(values: Array, axis: int) -> Array:
    """The next value along an axis less this one, and 0 at the end."""
    stride, flat = _stride(values, axis), values.ravel()
    change = np.empty(values.shape, np.float32)
    np.subtract(flat[stride:], flat[:-stride], out=change.ravel()[:-stride])
    np.moveaxis(change, axis, 0)[-1] = 0
    return change


def central_difference(values: Array, axis: int) -> Array:
    """The next value along an axis less the previous one, and 0 at both ends."""
    stride, flat = _stride(values, axis), values.ravel()
    change = np.empty(values.shape, np.float32)
    np.subtract(flat[2 * stride :], flat[: -2 * stride], out=change.ravel()[stride:-stride])
    np.moveaxis(change, axis, 0)[[0, -1]] = 0
    return change


def second_difference(values: Array, axis: int) -> Array:
    """The sum of both neighbours along an axis less twice this value, and 0 at both ends."""
    stride, flat = _stride(values, axis), values.ravel()
    change = np.empty(values.shape, np.float32)
    inner = change.ravel()[stride:-stride]
    np.add(flat[2 * stride :], flat[: -2 * stride], out=inner)
    inner -= flat[stride:-stride]
    inner -= flat[stride:-stride]
    np.moveaxis(change, axis, 0)[[0, -1]] = 0
    return change


def matrix_times_vector(matrices: Array, vectors: Array) -> Array:
    """A matrix, (D, D, ...), times a vector, (D, ...), at each place."""
    products: Array = np.einsum("ij...,j...->i...", matrices, vectors)
    return products


def interpolate(voxels: Array, index: Array) -> tuple[Array, Array]:
    """Linear interpolation at continuous indices, (D, ...), and how far each value is known.

    That is 0 where a voxel is NaN, and falls from 1 to 0 within a voxel of the image's edge. A
    single slice is taken to be infinitely thick. The voxels may have an axis of channels first.
    """
    channels, shape = voxels.shape[: -len(index)], voxels.shape[-len(index) :]
    flats, places = voxels.reshape(-1, math.prod(shape)), index.reshape(len(index), -1)
    values, known = (np.empty((n, places.shape[1]), np.float32) for n in (len(flats), 1))
    axes = [axis for axis, count in enumerate(shape) if count > 1]
    strides = [math.prod(shape[axis + 1 :]) for axis in axes]

    def fill(run: slice) -> None:
        first, fractions = np.zeros(len(known[0, run]), np.int32), []
        outside = np.zeros(len(first), np.float32)
        for axis, stride in zip(axes, strides, strict=True):
            inside = places[axis, run].clip(0, np.nextafter(np.float32(shape[axis] - 1), 0))
            outside += np.abs(inside - places[axis, run])
            whole = np.floor(inside)
            first += whole.astype(np.int32) * stride
            fractions.append(inside - whole)
        corner = first.astype(np.intp)
        for row, flat in enumerate(flats):
            values[row, run] = _blended(flat, corner, strides, fractions)
        known[0, run] = (1 - outside).clip(0, 1)
        if (missing := np.isnan(values[0, run])).any():
            values[:, run][:, missing] = known[0, run][missing] = 0

    in_runs(fill, places.shape[1])
    return values.reshape(*channels, *index.shape[1:]), known.reshape(index.shape[1:])


def _blended(
    flat: Array, corner: NDArray[np.intp], strides: Sequence[int], fractions: Sequence[Array]
) -> Array:
    """The values so far from each corner along the axes that have these strides."""
    if not strides:
        return flat.take(corner, mode="wrap")  # The fastest mode. None wraps.
    low, high = (
        _blended(each, corner, strides[1:], fractions[1:]) for each in (flat, flat[strides[0] :])
    )
    high -= low
    high *= fractions[0]
    high += low
    return high


def _stride(values: Array, axis: int) -> int:
    return math.prod(values.shape[axis % values.ndim + 1 :])
