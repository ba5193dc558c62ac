"""Least-squares rigid, similarity and affine maps, for whole stacks of point sets at once.

Rotations are found as in Kabsch (1976), and similarities as in Umeyama (1991).
"""

from typing import Literal, TypeAlias

import numpy as np

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.shape import FLAT, SLENDER, measured_axes, principal_axes, straightened

Model: TypeAlias = Literal["rigid", "similarity", "affine"]

# A cloud that is thinner than `_THICKEST_LINE` of its length counts as a line, unless its width is
# more than `_STANDARD_ERRORS` times what noise would give.
_STANDARD_ERRORS = 10
_THICKEST_LINE = 0.1
_MIRROR_ODDS = 100.0  # The likelihood ratio that a reflection needs.
# It must also divide the squared residual by this much, since many pairs do not err independently.
_LEAST_MIRROR_GAIN = 1.5


def apply_matrix(matrix: Floats, points: Floats) -> Floats:
    """Apply homogeneous matrices, (..., D + 1, D + 1), to points, (N, D)."""
    return points @ matrix[..., :-1, :-1].mT + matrix[..., None, :-1, -1]


def pseudoinverse(matrix: Floats) -> Floats:
    """The homogeneous matrix back. A point off a section goes to the nearest one on it."""
    linear = np.linalg.pinv(matrix[:-1, :-1])
    return np.vstack([np.c_[linear, -linear @ matrix[:-1, -1]], np.eye(len(matrix))[-1]])


def least_squares(
    fixed: Floats, moving: Floats, model: Model, weights: Floats | None = None
) -> Floats:
    """The homogeneous matrices that best take each set of points, (..., N, D), to its partner."""
    shares = np.full(fixed.shape[-2], 1.0) if weights is None else weights
    shares = shares / shares.sum()
    source, target = shares @ fixed, shares @ moving
    x, y = fixed - source[..., None, :], moving - target[..., None, :]
    if weights is not None:
        x, y = x * np.sqrt(shares)[:, None], y * np.sqrt(shares)[:, None]
    if model == "affine":
        linear = np.linalg.solve(x.mT @ x, x.mT @ y).mT
    else:
        cross = y.mT @ x
        linear = _rotation(cross)
        if model == "similarity":
            linear *= (_inner(linear, cross) / _inner(x, x))[..., None, None]
    return _homogeneous(linear, source, target)


def is_mirrored(fixed: Floats, moving: Floats) -> bool:
    """Whether the moving points can only be a mirror image of the fixed ones.

    A similarity must fit decisively better with a reflection than without, even after a bend has
    explained what it can.
    """
    count, dimension = fixed.shape
    if count <= dimension or not _reverses_orientation(fixed, moving):
        return False
    spreads = principal_axes(fixed)[0]
    if count == dimension + 1 and spreads[-1] < SLENDER * spreads[0]:
        return False  # A bend always explains so few.
    x, y = straightened(fixed, moving)
    if not _reverses_orientation(x, y) or _axes_above_noise(x, y) < dimension:
        return False
    # Relative to the cloud's size, a similarity leaves 1 - (sum of these)^2. Without a reflection,
    # the smallest of them counts as negative.
    singular = np.linalg.svd(y.T @ x, compute_uv=False) / np.sqrt(_inner(x, x) * _inner(y, y))
    reflected_residual = 1 + 1e-12 - singular.sum() ** 2
    proper_residual = 1 - (singular.sum() - 2 * singular[-1]) ** 2
    decisive_ratio = _MIRROR_ODDS ** (2 / residual_freedom(count, dimension))
    return bool(proper_residual > reflected_residual * max(decisive_ratio, _LEAST_MIRROR_GAIN))


def stretchable_axes(fixed: Floats, moving: Floats) -> Floats:
    """The directions, as columns, that an affine part may stretch without becoming a mirror."""
    axes = measured_axes(fixed)
    would_mirror = axes.shape[1] == len(axes) and _reverses_orientation(fixed, moving)
    return axes[:, :-1] if would_mirror and not is_mirrored(fixed, moving) else axes


def residual_freedom(count: int, dimension: int) -> int:
    """The residual degrees of freedom of a similarity that is fitted to so many pairs."""
    return max(0, count * dimension - (4 if dimension == 2 else 7))


def trend(fixed: Floats, moving: Floats, *, leave_one_out: bool = False) -> Floats:
    """The similarity that the Gaussian process deforms; or N of them, each without one pair.

    It is defined for any pairs: one gives a translation, a line of them the smallest rotation
    that fits, and mirrored ones a reflection.
    """
    count, dimension = fixed.shape
    flip = np.ones(dimension)
    flip[0] = -1 if is_mirrored(fixed, moving) else 1
    source, target = fixed.mean(axis=0), moving.mean(axis=0)
    x, y = (fixed - source) * flip, moving - target
    cross, xx, yy = y.T @ x, _inner(x, x), _inner(y, y)
    tiny = 1e-12 * np.sqrt(xx * yy) + 1e-24 * (source @ source + target @ target) + 1e-300
    if leave_one_out:
        count, share = count - 1, count / (count - 1)
        source, target = source - x * flip / count, target - y / count
        cross = cross - share * y[:, :, None] * x[:, None, :]
        xx, yy = xx - share * (x * x).sum(axis=1), yy - share * (y * y).sum(axis=1)
    u, singular_values, vt = np.linalg.svd(cross)
    defined = singular_values[..., 0] > tiny
    xx = np.where(defined, xx, 1)
    scale = np.where(defined, singular_values.sum(axis=-1) / xx, 1)
    rotation = _rotation(cross)
    if dimension == 3:  # Points on a line leave the rotation about it to their noise or their bow.
        on_a_line = _on_a_line(singular_values, xx, yy, count)
        if (
            on_a_line.any()
            or singular_values[..., 1].min() < SLENDER**2 * singular_values[..., 0].max()
        ):
            shortest = _shortest_turn(vt.mT, u[..., 0])
            half_turn = _inner(rotation, shortest) < 1  # The trace is 1 + 2 cos(roll).
            if half_turn.any() and len(fixed) > 3:
                on_a_line |= half_turn & (_axes_above_noise(*straightened(fixed, moving)) < 2)
            rotation = np.where(on_a_line[..., None, None], shortest, rotation)
    rotation = np.where(defined[..., None, None], rotation, np.eye(dimension))
    scale = np.where(defined, np.maximum(_inner(rotation, cross) / xx, scale / 2), 1)
    return _homogeneous(scale[..., None, None] * rotation * flip, source, target)


def _on_a_line(singular_values: Floats, xx: Floats, yy: Floats, count: int) -> Bools:
    """Whether the cross-covariance's second singular value is no more than noise would give."""
    scale = np.maximum(singular_values.sum(axis=-1), 1e-150) / np.maximum(xx, 1e-150)
    noise = _STANDARD_ERRORS * np.abs(yy / scale - scale * xx) / np.sqrt(count)
    limit = np.clip(
        noise, 1e-9 * singular_values[..., 0], _THICKEST_LINE**2 * singular_values[..., 0]
    )
    return np.asarray(singular_values[..., 1] < limit)


def _axes_above_noise(x: Floats, y: Floats) -> int:
    """The number of axes along which two centred clouds extend by more than noise.

    Such an axis is not flat, or is far longer than the residual of the best similarity, which may
    be a reflection.
    """
    spreads = principal_axes(x)[0]
    explained = np.linalg.svd(y.T @ x, compute_uv=False).sum() ** 2 / (_inner(x, x) * _inner(y, y))
    noise = np.sqrt(max(1 - explained, 1e-12) * _inner(x, x) / len(x))
    return int((spreads > min(FLAT * spreads[0], _STANDARD_ERRORS * noise)).sum())


def _reverses_orientation(fixed: Floats, moving: Floats) -> bool:
    """Whether the least-squares affine map has a negative determinant."""
    return bool(np.linalg.det((moving - moving.mean(axis=0)).T @ fixed) < 0)


def _shortest_turn(frame: Floats, target: Floats) -> Floats:
    """The smallest rotation from a frame's first axis to a unit vector, as two reflections."""
    start = frame[..., 0]
    between = start + target
    length = np.linalg.norm(between, axis=-1, keepdims=True)
    between = np.where(length > 1e-6, between / np.maximum(length, 1e-6), frame[..., 1])
    second, first = (np.eye(3) - 2 * n[..., None] * n[..., None, :] for n in (between, start))
    turn: Floats = second @ first
    return turn


def _rotation(cross: Floats) -> Floats:
    """The proper rotations nearest to these matrices (Kabsch, 1976)."""
    if cross.shape[-1] == 2:
        angle = np.arctan2(cross[..., 1, 0] - cross[..., 0, 1], cross[..., 0, 0] + cross[..., 1, 1])
        cos, sin = np.cos(angle), np.sin(angle)
        return np.stack([cos, -sin, sin, cos], axis=-1).reshape(cross.shape)
    u, _, vt = np.linalg.svd(cross)
    u[..., -1] *= np.sign(np.linalg.det(u @ vt))[..., None]
    rotation: Floats = u @ vt
    return rotation


def _inner(a: Floats, b: Floats) -> Floats:
    inner: Floats = np.einsum("...ij,...ij->...", a, b)
    return inner


def _homogeneous(linear: Floats, source: Floats, target: Floats) -> Floats:
    size = linear.shape[-1] + 1
    matrix = np.zeros((*linear.shape[:-2], size, size))
    matrix[..., :-1, :-1] = linear
    matrix[..., :-1, -1] = target - (linear @ source[..., None])[..., 0]
    matrix[..., -1, -1] = 1
    return matrix
