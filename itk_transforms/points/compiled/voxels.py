"""Interpolation of an image, with ITK's arithmetic and edges.

Each row is done in two passes. The first finds where to read, and runs on vector instructions.
A tuple's length is known to the compiler: `size` fixes the dimension, and `fill` the channels.
"""

from typing import Any

import numpy as np
from numpy import uint64

from itk_transforms.points.arrays import Floats
from itk_transforms.points.compiled.jit import inlined, loop

_OUTSIDE = -1
_LANCZOS_RADIUS = 5  # SimpleITK's.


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
def label(
    voxels: Any, size: Any, fill: Any, vectors: Floats, matrix: Floats, out: Any, start: Any
) -> None:
    """As `nearest`, for one channel: the label with most linear weight, or of equals the least."""
    count, corners = vectors.shape[2] // len(size), 1 << len(size)
    offsets, fractions = np.empty(count, np.int64), np.empty((3, count))
    strides = size[0] > 1, size[0] * (size[1] > 1), size[0] * size[1] * (size[-1] > 1)
    dx, dy, dz = uint64(strides[0]), uint64(strides[1]), uint64(strides[2])
    labels, is_label = np.empty(corners, voxels.dtype), np.zeros(8)
    for k in range(vectors.shape[0]):
        for j in range(vectors.shape[1]):
            _locate(size, vectors[k, j], matrix, j, k, False, offsets, fractions)
            row = out[start[2] + k, start[1] + j, start[0] :]
            for i in range(count):
                if offsets[i] == _OUTSIDE:
                    row[i] = fill[0]
                    continue
                is_uniform = True
                for n in range(corners):
                    at = uint64(n & 1) * dx + uint64(n >> 1 & 1) * dy + uint64(n >> 2) * dz
                    labels[n] = voxels[uint64(offsets[i]) + at]
                    is_uniform &= labels[n] == labels[0]
                best, most = labels[0], -1.0
                for n in range(0 if is_uniform else corners):
                    if n and (labels[n] == labels[n - 1] or labels[n] == best):
                        continue
                    for other in range(corners):
                        is_label[other] = labels[other] == labels[n]
                    x, y = fractions[0, i], fractions[1, i]
                    share = _bilinear(is_label, 0, 1, 2, x, y)
                    if len(size) == 3:
                        share += fractions[2, i] * (_bilinear(is_label, 4, 1, 2, x, y) - share)
                    if share > most or (share == most and labels[n] < best):
                        best, most = labels[n], share
                row[i] = best


@loop
def convolved(
    voxels: Any, size: Any, fill: Any, vectors: Floats, matrix: Floats, out: Any, is_lanczos: bool
) -> None:
    """Fill `out`, which is the block alone, by Lanczos's kernel or by the cubic B-spline.

    For the latter, `voxels` are coefficients, and are mirrored beyond the edges.
    """
    dimension, channels = len(size), len(fill)
    taps = 2 * _LANCZOS_RADIUS if is_lanczos else 4
    weights, offsets = np.ones((3, taps)), np.zeros((3, taps), uint64)
    for k in range(vectors.shape[0]):
        for j in range(vectors.shape[1]):
            for i in range(vectors.shape[2] // dimension):
                inside, stride = True, channels
                for axis in range(dimension):
                    index = matrix[axis, 3] * i + _row(matrix, axis, j, k)[4]
                    for a in range(dimension):
                        index += matrix[axis, a] * vectors[k, j, dimension * i + a]
                    inside &= -0.5 <= index < size[axis] - 0.5
                    if inside and is_lanczos:
                        _lanczos_taps(index, size[axis], stride, weights, offsets, axis)
                    elif inside:
                        _cubic_taps(index, size[axis], stride, weights, offsets, axis)
                    stride *= size[axis]
                for c in range(channels):
                    if not inside:
                        value = float(fill[c])
                    elif is_lanczos:  # With a constant count of taps, the loops unroll.
                        value = _sum(voxels, c, weights, offsets, dimension, 2 * _LANCZOS_RADIUS)
                    else:
                        value = _sum(voxels, c, weights, offsets, dimension, 4)
                    out[k, j, i * channels + c] = value


@inlined
def _cubic_taps(
    index: float, count: int, stride: int, weights: Floats, offsets: Any, axis: int
) -> None:
    cell = int(np.floor(index))
    t, s = index - cell, cell + 1 - index
    weights[axis, 0], weights[axis, 3] = s * s * s * (1 / 6), t * t * t * (1 / 6)
    weights[axis, 1], weights[axis, 2] = 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2)
    for tap in range(4):
        mirrored = count - 1 - abs(count - 1 - abs(cell - 1 + tap))
        offsets[axis, tap] = min(abs(mirrored), count - 1) * stride


@inlined
def _lanczos_taps(
    index: float, count: int, stride: int, weights: Floats, offsets: Any, axis: int
) -> None:
    """The weights are sinc(x) sinc(x / radius). Beyond the edges, the last voxel continues."""
    first = int(np.floor(index)) - _LANCZOS_RADIUS + 1
    for tap in range(2 * _LANCZOS_RADIUS):
        distance = index - (first + tap)
        weights[axis, tap] = np.sinc(distance) * np.sinc(distance / _LANCZOS_RADIUS)
        offsets[axis, tap] = min(max(first + tap, 0), count - 1) * stride


@inlined
def _sum(
    voxels: Any, channel: int, weights: Floats, offsets: Any, dimension: int, taps: int
) -> float:
    total = 0.0
    for z in range(taps if dimension == 3 else 1):
        plane = 0.0
        for y in range(taps):
            first, line = uint64(channel) + offsets[2, z] + offsets[1, y], 0.0
            for x in range(taps):
                line += weights[0, x] * voxels[first + offsets[0, x]]
            plane += weights[1, y] * line
        total += weights[2, z] * plane
    return total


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
