"""Labelled points, and the pairing of two lists of them."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from itk_transforms.points.arrays import Bools, Floats, Ints, as_points, frozen
from itk_transforms.points.correspondence import corresponding_rows, have_names, paired_by_label
from itk_transforms.wording import abridged_list

_FLAT = 1e-3  # Third coordinates that differ by less than this count as equal.
BY_ORDER = "Paired the landmarks by their order in the lists, as their labels do not match."


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points in LPS, with a label each. A point that was never placed is a row of NaN.

    >>> Landmarks([[1, 2], [np.nan, np.nan]], ("apex", "base")).placed.tolist()
    [True, False]
    """

    points: Floats
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        points = np.array(self.points, dtype=np.float64)
        as_points(np.where(np.isnan(points), 0, points))
        points[np.isnan(points).any(axis=1)] = np.nan
        labels = tuple(map(str, self.labels)) or ("",) * len(points)
        if len(labels) != len(points):
            raise ValueError(f"expected {len(points)} labels, one a point, not {len(labels)}")
        object.__setattr__(self, "points", frozen(points))
        object.__setattr__(self, "labels", labels)

    def __len__(self) -> int:
        return len(self.points)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.points, dtype=dtype, copy=copy)

    @property
    def placed(self) -> Bools:
        """Whether each point has a position."""
        return ~np.isnan(self.points[:, 0])

    @property
    def names(self) -> tuple[str, ...]:
        """The labels, with the row's number, from 1, where there is none."""
        return tuple(label.strip() or str(row) for row, label in enumerate(self.labels, 1))


def pair(fixed: Landmarks, moving: Landmarks) -> tuple[Landmarks, Landmarks]:
    """Return the two lists in corresponding order, without the pairs that lack a point.

    Points pair by label where labels identify them, and otherwise by order. A warning names
    whatever is left out, and says if lists of names had to be paired by order.

    >>> fixed = Landmarks([[0, 0], [9, 0]], ("left eye", "right eye"))
    >>> moving = Landmarks([[8, 1], [1, 1]], ("Right_eye_moving", "Left_eye_moving"))
    >>> pair(fixed, moving)[1].labels
    ('Left_eye_moving', 'Right_eye_moving')
    """
    first, second = landmarks_at(fixed, moving, *paired_rows(fixed, moving))
    heights = moving.points[moving.placed, second.points.shape[1] :]
    if not np.allclose(heights, 0, atol=_FLAT):
        warnings.warn(
            f"Took the moving landmarks for 2D, as all have z = {heights[0, 0]:g}. For a section "
            "in a volume, fit their points as arrays.",
            stacklevel=2,
        )
    return first, second


def landmarks_at(
    fixed: Landmarks, moving: Landmarks, rows: Ints, partners: Ints, section: bool = False
) -> tuple[Landmarks, Landmarks]:
    """These rows of `fixed` and of `moving`, named.

    2D fixed points with 3D moving ones are a section in a volume. But Slicer gives 2D points a
    constant third coordinate, so that is dropped, unless the caller knows of a `section`.
    """
    sides = [fixed.points[rows], moving.points[partners]]
    fixed_axes, moving_axes = (side.shape[1] for side in sides)
    is_section = section and moving_axes == 3
    if fixed_axes != moving_axes and all(map(is_flat, sides)) and not is_section:
        sides = [side[:, :2] for side in sides]
    elif fixed_axes > moving_axes:
        raise ValueError("one list of landmarks is 2D and the other is 3D: a section's are fixed")
    first, second = fixed.names, moving.names
    return (
        Landmarks(sides[0], tuple(first[row] for row in rows)),
        Landmarks(sides[1], tuple(second[row] for row in partners)),
    )


def paired_rows(fixed: Landmarks, moving: Landmarks) -> tuple[Ints, Ints]:
    """The rows of `fixed` that `pair` keeps, in order, and each one's row in `moving`."""
    rows = corresponding_rows(fixed, moving)
    for side, landmarks, used in (("fixed", fixed, rows[0]), ("moving", moving, rows[1])):
        if len(alone := np.setdiff1d(np.arange(len(landmarks)), used)):
            names = name_rows(landmarks, alone)
            warnings.warn(f"Left out {side} landmarks without a partner: {names}.", stacklevel=3)
    if have_names(fixed, moving) and went_by_order(fixed, moving, *rows):
        warnings.warn(BY_ORDER, stacklevel=3)
    placed = fixed.placed[rows[0]] & moving.placed[rows[1]]
    if not placed.any():
        raise ValueError("expected at least one pair with both of its points placed, but got none")
    if not placed.all():
        names = name_rows(fixed, rows[0, ~placed])
        warnings.warn(f"Left out pairs with a point that is not placed: {names}.", stacklevel=3)
    return rows[0, placed], rows[1, placed]


def went_by_order(fixed: Landmarks, moving: Landmarks, rows: Ints, partners: Ints) -> bool:
    """Whether some of these pairs have nothing but their place in the lists to join them."""
    by_label = paired_by_label(fixed, moving)
    return (
        len(rows) > 1
        and np.array_equal(rows, partners)
        and any((row, row) not in by_label for row in rows)
    )


def is_flat(points: Floats) -> bool:
    """Whether the points are 2D but for a third coordinate that never changes."""
    third = points[:, 2:][~np.isnan(points[:, 2:])]
    return bool(np.allclose(third, third[:1], atol=_FLAT))


def name_rows(landmarks: Landmarks, rows: Iterable[int], most: int = 20) -> str:
    """Some landmarks by name, for a message."""
    names = landmarks.names
    return abridged_list((names[row] for row in rows), most)
