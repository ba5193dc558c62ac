"""Pairs of points, with all that is known about each before a fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Bools, Floats, Ints, as_pairs, distinct, frozen

MOST_PAIRS = 100_000
SIDES = ("fixed", "moving")
OTHER = {"fixed": "moving", "moving": "fixed"}


@dataclass(frozen=True, eq=False)
class Pairs:
    """Corresponding points in physical space.

    Attributes:
        fixed, moving: The points, (N, D). A section's are (N, 2) and (N, 3).
        labels: A name for each pair.
        trusted: The pairs that are never rejected.
        automatic: The pairs that a program found.
        noise: The standard deviation of each moving coordinate, or None while it is not known.

    >>> Pairs.of([[0, 0], [9, 0]], [[1, 1], [10, 1]], trusted=[1]).trusted.tolist()
    [False, True]
    """

    fixed: Floats
    moving: Floats
    labels: tuple[str, ...]
    trusted: Bools
    automatic: Bools
    noise: Floats | None = None

    def __post_init__(self) -> None:
        for array in self.fixed, self.moving, self.trusted, self.automatic, self.noise:
            if array is not None:
                frozen(array)

    @classmethod
    def of(
        cls,
        fixed: ArrayLike,
        moving: ArrayLike,
        *,
        labels: Sequence[str] | None = None,
        trusted: ArrayLike | None = None,
        automatic: ArrayLike | None = None,
        noise: ArrayLike | None = None,
    ) -> Pairs:
        """Pairs from the arguments of `fit`, checked."""
        fixed, moving = as_pairs(fixed, moving, section=True)
        count = len(fixed)
        if count > MOST_PAIRS:
            raise ValueError(f"expected at most {MOST_PAIRS:,} pairs, but got {count:,}: thin them")
        names = tuple(map(str, range(1, count + 1) if labels is None else labels))
        if len(names) != count:
            raise ValueError(f"expected {count} labels, one for each pair, but got {len(names)}")
        masks = _mask(trusted, count, "trusted"), _mask(automatic, count, "automatic")
        return cls(fixed, moving, names, *masks, _deviations(noise, moving.shape))

    def __len__(self) -> int:
        return len(self.fixed)

    def __getitem__(self, rows: Bools | Ints) -> Pairs:
        return Pairs(
            self.fixed[rows],
            self.moving[rows],
            tuple(self.labels[row] for row in np.arange(len(self))[rows]),
            self.trusted[rows],
            self.automatic[rows],
            None if self.noise is None else self.noise[rows],
        )

    @property
    def variances(self) -> Floats | None:
        return None if self.noise is None else self.noise**2

    def distinct(self) -> tuple[Pairs, Ints, Ints]:
        """The pairs sorted and without repeats, so that neither can change a result.

        Also returns the given row that each came from, and for each given row its index among them.
        """
        rows, copies = distinct(self.fixed, self.moving)
        trusted = np.bincount(copies, self.trusted) > 0
        automatic = np.bincount(copies, ~self.automatic) == 0
        return replace(self[rows], trusted=trusted, automatic=automatic), rows, copies


def _mask(chosen: ArrayLike | None, count: int, name: str) -> Bools:
    values, mask = np.asarray([] if chosen is None else chosen), np.zeros(count, bool)
    if values.dtype == bool and values.shape == (count,):
        return values.copy()
    if values.size:
        if values.dtype.kind not in "iu" or values.min() < 0 or values.max() >= count:
            raise ValueError(f"{name} must be {count} booleans, or row numbers below {count}")
        if len(np.unique(values)) < values.size:
            raise ValueError(f"{name} repeats a row number: for a mask, pass booleans")
        mask[values] = True
    return mask


def _deviations(noise: ArrayLike | None, shape: tuple[int, ...]) -> Floats | None:
    if noise is None:
        return None
    deviations = np.asarray(noise, dtype=np.float64)
    if deviations.shape not in ((), shape[:1], shape, (1, shape[1])):
        raise ValueError(
            f"noise must be one number or have shape {shape[:1]}, {shape} or {(1, shape[1])}, "
            f"not {deviations.shape}"
        )
    if not (np.isfinite(deviations) & (deviations >= 0)).all():
        raise ValueError("noise must be a standard deviation: finite, and zero or more")
    return np.full(shape, deviations[:, None] if deviations.ndim == 1 else deviations)
