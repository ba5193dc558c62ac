"""Linear and nearest-neighbour interpolation of an image, with ITK's arithmetic and edges.

Each row is done in two passes. The first finds where to read, and runs on vector instructions.
A tuple's length is known to the compiler: `size` fixes the dimension, and `fill` the channels.
"""

from typing import Any

import numpy as np
from numpy import uint64

from itk_transforms.points.arrays import Floats
from itk_transforms.points.compiled.jit import inlined, loop

_OUTSIDE = -1


@loop
def nearest(
    voxels: Any, size: Any, fill: Any, vectors: Floats, matrix: Floats, out: Any, start: Any
) -> None:
    """Fill the block of `out`, [z, y, x and channel], that begins at `start` (x, y, z).

    `voxels` is a flat image of this `size` (x first). The block's voxel (i, j, k) is read at the
    index `matrix @ (vector, i, j, k, 1)`, where `vectors` is [z, y, x and component].
    """
    count, channels = vectors.shape[2] // len(size), len(fill)
    offsets, fractions = np.empty(count, np.int64), np.empty((3, count))
    for k in range(vectors.shape[0]):
        for j in range(vectors.shape[1]):
            _locate(size, vectors[k, j], matrix, j, k, True, offsets, fractions)
            row = out[start[2] + k, start[1] + j, start[0] * channels :]
            for i in range(count):
                inside, at = offsets[i] != _OUTSIDE, offsets[i] * channels
                for c in range(channels):
                    row[uint64(i * channels + c)] = voxels[uint64(at + c)] if inside else fill[c]


@loop
def linear(
    voxels: Any, size: Any, fill: Any, vectors: Floats, matrix: Floats, out: Any, start: Any
) -> bool:
    """As `nearest`. Returns whether it met no infinity.

    A value is NaN where the nearest voxel is, and elsewhere a blend of the known voxels alone.
    """
    count, channels = vectors.shape[2] // len(size), len(fill)
    offsets, fractions = np.empty(count, np.int64), np.empty((3, count))
    dx = uint64(channels * (size[0] > 1))
    dy = uint64(channels * size[0] * (size[1] > 1))
    dz = uint64(channels * size[0] * size[1] * (size[-1] > 1))
    is_whole, finite = voxels.dtype.type(0.5) == 0, True
    for k in range(vectors.shape[0]):
        for j in range(vectors.shape[1]):
            _locate(size, vectors[k, j], matrix, j, k, False, offsets, fractions)
            row = out[start[2] + k, start[1] + j, start[0] * channels :]
            for i in range(count):
                if offsets[i] == _OUTSIDE:
                    for c in range(channels):
                        row[uint64(i * channels + c)] = fill[c]
                    continue
                first, x, y = offsets[i] * channels, fractions[0, i], fractions[1, i]
                for c in range(channels):
                    at = uint64(first + c)
                    value = _bilinear(voxels, at, dx, dy, x, y)
                    if len(size) == 3:
                        above = _bilinear(voxels, at + dz, dx, dy, x, y)
                        value += fractions[2, i] * (above - value)
                    if is_whole:  # SimpleITK gives small integers as float32.
                        value = np.float32(value) if _is_small(voxels) else value
                        row[uint64(i * channels + c)] = np.int64(np.rint(value))
                        continue
                    if value - value != 0:
                        value, ok = _around_nan(voxels, at, (dx, dy, dz), len(size), fractions, i)
                        finite &= ok
                    row[uint64(i * channels + c)] = value
    return finite


@loop
def _around_nan(
    voxels: Any, at: Any, strides: Any, dimension: int, fractions: Floats, i: int
) -> tuple[float, bool]:
    closest = at
    for axis in range(dimension):
        closest += strides[axis] * uint64(fractions[axis, i] >= 0.5)
    if np.isnan(voxels[closest]):
        return np.nan, True
    total = known = 0.0
    for corner in range(1 << dimension):
        place, weight = at, 1.0
        for axis in range(dimension):
            is_upper = corner >> axis & 1
            place += strides[axis] * uint64(is_upper)
            weight *= fractions[axis, i] if is_upper else 1 - fractions[axis, i]
        if not np.isnan(voxels[place]):
            total, known = total + weight * voxels[place], known + weight
    return total / known, np.isfinite(total)


@loop
def linear_picture(
    words: Any, size: Any, fill: Any, vectors: Floats, matrix: Floats, out: Any, start: Any
) -> None:
    """As `linear`, in half the time, for a 2D picture of up to four 8-bit channels.

    `words[n]` is its bytes n to n + 7, which hold two neighbouring pixels. So one pass fetches
    two words for each pixel, and the next blends them with vector instructions.
    """
    count, channels = vectors.shape[2] // 2, len(fill)
    offsets, fractions = np.empty(count, np.int64), np.empty((2, count))
    upper, lower = np.empty(count, uint64), np.empty(count, uint64)
    dy = channels * size[0] * (size[1] > 1)
    for j in range(vectors.shape[1]):
        _locate(size, vectors[0, j], matrix, j, 0, False, offsets, fractions)
        for i in range(count):
            at = max(offsets[i], 0) * channels
            upper[i], lower[i] = _word(words, at), _word(words, at + dy)
        _blend_words(
            upper, lower, offsets, fractions, fill, out[0, start[1] + j, start[0] * channels :]
        )


@inlined
def _word(words: Any, at: int) -> Any:
    """The picture's last seven bytes begin no word of their own."""
    last = len(words) - 1
    return words[uint64(at)] if at <= last else words[last] >> uint64(8 * (at - last))


@loop
def _blend_words(
    upper: Any, lower: Any, offsets: Any, fractions: Floats, fill: Any, row: Any
) -> None:
    channels = len(fill)
    for i in range(len(offsets)):
        x, y, inside = fractions[0, i], fractions[1, i], offsets[i] != _OUTSIDE
        top, bottom = upper[i], lower[i]
        for c in range(channels):
            left, right = uint64(8 * c), uint64(8 * (c + channels))
            near, far = np.float64(np.uint8(top >> left)), np.float64(np.uint8(bottom >> left))
            near += x * (np.uint8(top >> right) - near)
            far += x * (np.uint8(bottom >> right) - far)
            value = np.int32(np.rint(np.float32(near + y * (far - near))))
            row[i * channels + c] = value if inside else fill[0]


@inlined
def _is_small(voxels: Any) -> bool:
    return bool(voxels.dtype.type(1 << 16) == 0)


@inlined
def _bilinear(voxels: Any, at: Any, dx: Any, dy: Any, x: float, y: float) -> Any:
    near, far = np.float64(voxels[at]), np.float64(voxels[at + dy])
    near += x * (voxels[at + dx] - near)
    far += x * (voxels[at + dy + dx] - far)
    return near + y * (far - near)


@loop
def _locate(
    size: Any, vectors: Floats, m: Floats, j: int, k: int, rounds: bool, offsets: Any, out: Floats
) -> None:
    """For a row: the first voxel that each point reads, and how far beyond it the point lies."""
    dimension = len(size)
    mx, my, mz = _row(m, 0, j, k), _row(m, 1, j, k), _row(m, 2, j, k)
    nx, ny, nz = float(size[0]), float(size[1]), float(size[-1] if dimension == 3 else 1)
    for i in range(len(offsets)):
        u, v = vectors[uint64(dimension * i)], vectors[uint64(dimension * i + 1)]
        w = vectors[uint64(dimension * i + 2)] if dimension == 3 else 0.0
        inside, cell, out[0, i] = _cell(mx, u, v, w, i, nx, rounds)
        within, line, out[1, i] = _cell(my, u, v, w, i, ny, rounds)
        inside &= within
        if dimension == 3:
            within, plane, out[2, i] = _cell(mz, u, v, w, i, nz, rounds)
            inside &= within
            line += plane * ny
        offsets[i] = np.int64(cell + line * nx if inside else _OUTSIDE)


@inlined
def _row(m: Floats, axis: int, j: int, k: int) -> tuple[float, ...]:
    constant = m[axis, 4] * j + m[axis, 5] * k + m[axis, 6]
    return m[axis, 0], m[axis, 1], m[axis, 2], m[axis, 3], constant


@inlined
def _cell(
    m: Any, u: float, v: float, w: float, i: int, count: float, rounds: bool
) -> tuple[bool, float, float]:
    """An image reaches half a voxel beyond its outermost centres, whose values it keeps there."""
    index = m[0] * u + m[1] * v + m[2] * w + (m[3] * i + m[4])
    inside = (index >= -0.5) & (index < count - 0.5)
    index = min(max(index, 0.0), count - 1)
    cell = np.floor(index + 0.5) if rounds else min(np.floor(index), max(count - 2, 0.0))
    return inside, cell, index - cell
