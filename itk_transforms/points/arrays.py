"""Array types, and the checks that turn what a caller passes into points."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.intp]

_Array = TypeVar("_Array", bound=NDArray[Any])


def as_points(values: ArrayLike, name: str = "points", dimension: int | None = None) -> Floats:
    """Return `values` as finite floats of shape (N, dimension), or say what is wrong."""
    expected = f"(N, {dimension})" if dimension else "(N, 2) or (N, 3)"
    try:
        points = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers of shape {expected}: {error}") from None
    if points.ndim != 2 or points.shape[1] not in ((dimension,) if dimension else (2, 3)):
        raise ValueError(f"{name} must have shape {expected}, not {points.shape}")
    if not np.isfinite(points).all():
        row = np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
        raise ValueError(f"{name} must be finite, but row {row} is {points[row].tolist()}")
    return points


def as_pairs(fixed: ArrayLike, moving: ArrayLike, section: bool = False) -> tuple[Floats, Floats]:
    """Return two lists of corresponding points, or say what is wrong. `section` lets 2D points
    have partners in 3D.
    """
    if any(isinstance(side, list | tuple) and not side for side in (fixed, moving)):
        raise ValueError("expected at least one pair of points, but got an empty list")
    fixed, moving = as_points(fixed, "fixed points"), as_points(moving, "moving points")
    if fixed.shape != moving.shape and not (section and moving.shape == (len(fixed), 3)):
        raise ValueError(
            "expected one moving point for each fixed point, in the same dimension, "
            f"but the shapes are {fixed.shape} (fixed) and {moving.shape} (moving)"
        )
    if not len(fixed):
        raise ValueError("expected at least one pair of points, but got none")
    return fixed, moving


def checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
    return level


def frozen(array: _Array) -> _Array:
    """Make `array` read-only and return it."""
    array.flags.writeable = False
    return array


def rms_radius(points: Floats) -> float:
    """The root-mean-square distance of the points from their centre."""
    return float(np.sqrt(points.var(axis=0).sum()))


def rank(points: Floats) -> int:
    """The number of dimensions that the points span."""
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return int((spread > 1e-5 * spread[0]).sum())


def distinct(*sides: Floats) -> tuple[Ints, Ints]:
    """The first row of each distinct value, in sorted order, and each row's index among those.

    It is `numpy.unique` along axis 0 of the arrays side by side, with its index and its inverse.
    """
    values = np.concatenate(sides, axis=1)
    order = np.lexsort(values.T[::-1])
    new = np.append(True, np.diff(values[order], axis=0).any(axis=1))
    places = np.empty_like(order)
    places[order] = np.cumsum(new) - 1
    return order[new], places
