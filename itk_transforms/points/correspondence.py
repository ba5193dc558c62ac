"""Which points of two lists belong together: by label, by number or by order."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from itk_transforms.points.arrays import Ints
from itk_transforms.wording import abridged_list

if TYPE_CHECKING:
    from itk_transforms.points.landmarks import Landmarks

_SIDE = re.compile(r"^(fixed|moving)[-_. ]+|[-_. ]+(fixed|moving)$")
_AUTOMATIC = re.compile(r"-\d+$")  # Slicer's F-1, where F is the name of the list


def corresponding_rows(fixed: Landmarks, moving: Landmarks) -> Ints:
    """Row numbers, (2, pairs), of the points that belong together, placed or not."""
    keys = _keys(fixed, moving)
    counters = _counter(keys[0]), _counter(keys[1])
    if counters[0] and counters[1]:
        return _by_counter(fixed, moving, counters[0], counters[1])
    shared = _shared(*keys)
    same_order = bool((shared[0] == shared[1]).all())
    few_shared = 2 * shared.shape[1] <= min(len(fixed), len(moving))
    duplicates = {key for side in keys for key, n in Counter(side).items() if n > 1}
    if same_order and (duplicates or few_shared):
        return _by_order(fixed, moving)
    if repeated := sorted(duplicates.intersection(*keys)):
        raise ValueError(
            "the lists name their landmarks in different orders, so they must pair by label, but "
            + (f"the label {repeated[0]!r} is repeated" if repeated[0] else "some have no label")
        )
    return shared


def paired_by_label(fixed: Landmarks, moving: Landmarks) -> set[tuple[int, ...]]:
    """The pairs of rows whose labels agree, and belong to no other row."""
    return set(map(tuple, _shared(*_keys(fixed, moving)).T))


def have_names(fixed: Landmarks, moving: Landmarks) -> bool:
    """Whether both lists have labels that do more than count."""
    return all(any(keys) and not _counter(keys) for keys in _keys(fixed, moving))


def _keys(fixed: Landmarks, moving: Landmarks) -> list[list[str]]:
    """What identifies each point: its bare name, unless that would make two of a list alike."""
    keys = [list(map(_key, side.labels)) for side in (fixed, moving)]
    bare = [list(map(_bare, side)) for side in keys]
    stay_distinct = all(len(set(a)) == len(set(b)) for a, b in zip(keys, bare, strict=True))
    return bare if stay_distinct else keys


def _bare(key: str) -> str:
    """A name without the word for its side, and without what separates its words."""
    if _AUTOMATIC.search(key):
        return key
    words = re.sub(r"(?<=\d)[-_ ]+(?=\d)", "/", _SIDE.sub("", key))  # 1_2 is not 12
    return re.sub(r"(?<=[^-_ ])[-_ ]+(?=[^-_ ])", "", words)


def _key(label: str) -> str:
    """A label without what typing or a spreadsheet changes: case, padding, 7 turned into 7.0."""
    label = unicodedata.normalize("NFKC", label)
    return re.sub(r"^(\d+)[.,]0$", r"\1", " ".join(label.casefold().split()))


@dataclass(frozen=True)
class _Counter:
    """Labels that only count: 1, 2, 3 or P1, P2, P3, or Slicer's automatic F-1, F-2, F-3."""

    stem: str
    numbers: list[int]


def _counter(keys: list[str]) -> _Counter | None:
    stems = {key.rstrip("0123456789") for key in keys}
    if len(stems) != 1 or not all(re.search(r"[0-9]$", key) for key in keys):
        return None
    stem = stems.pop()
    numbers = [int(key.removeprefix(stem)) for key in keys]
    return _Counter(stem, numbers) if len(set(numbers)) == len(numbers) else None


def _by_counter(fixed: Landmarks, moving: Landmarks, first: _Counter, second: _Counter) -> Ints:
    """Pair two numbered lists by their numbers or by their order.

    Equal numbers need not mark the same landmark: Slicer counts on when a point is placed again,
    and row numbers start at 0 or 1. Where the two pairings differ, the likelier one is taken,
    unless a similarity fits the other twice as well.
    """
    by_number = _shared(first.numbers, second.numbers)
    count, fewest = by_number.shape[1], min(len(fixed), len(moving))
    same_stem, automatic = first.stem == second.stem, first.stem.endswith("-")
    if len(fixed) != len(moving):
        if not same_stem or 2 * count <= fewest:
            return _by_order(fixed, moving)
        _refuse_skipped(fixed, moving, by_number)
        return by_number
    by_order = _by_order(fixed, moving)
    if 2 * count <= fewest or np.array_equal(by_number, by_order):
        return by_order
    if same_stem and count == fewest and not automatic:
        return by_number
    rows = list(range(fewest)), list(range(1, fewest + 1))
    row_numbers = first.numbers in rows and second.numbers in rows
    numbered = same_stem and (count == fewest or not automatic) and not row_numbers
    likely, other = (by_number, by_order) if numbered else (by_order, by_number)
    if not _procrustes_distance(fixed, moving, other) < 0.5 * _procrustes_distance(
        fixed, moving, likely
    ):
        return likely
    how = "order, not by their numbers" if numbered else "their numbers, not by order"
    warnings.warn(f"Paired the landmarks by {how}, which fits far better.", stacklevel=5)
    return other


def _refuse_skipped(fixed: Landmarks, moving: Landmarks, by_number: Ints) -> None:
    """Refuse lists whose numbers closed up after a deletion, and so pair later points wrongly."""
    fewest = min(len(fixed), len(moving))
    rows, surplus = np.arange(fewest), np.array([[len(fixed)], [len(moving)]]) - fewest
    gaps = np.unique(np.linspace(0, fewest - 1, 100).astype(int))
    misfits = [_procrustes_distance(fixed, moving, rows + surplus * (rows >= gap)) for gap in gaps]
    if fewest >= 6 and min(misfits) < 0.5 * _procrustes_distance(fixed, moving, by_number):
        raise ValueError(
            f"there are {len(fixed)} fixed and {len(moving)} moving landmarks, and equal numbers "
            "do not mark the same places: the shorter list seems to skip the longer one's point "
            f"in or near row {gaps[np.argmin(misfits)] + 1}"
        )


def _by_order(fixed: Landmarks, moving: Landmarks) -> Ints:
    fewest = min(len(fixed), len(moving))
    side, longer = ("fixed", fixed) if len(fixed) > len(moving) else ("moving", moving)
    if longer.placed[fewest:].any():
        extra = abridged_list(longer.names[fewest:], 20)
        raise ValueError(
            f"there are {len(fixed)} fixed and {len(moving)} moving landmarks, and their labels do "
            f"not say which belong together; in order, these {side} ones are unmatched: {extra}. "
            "Make the lists equally long, or give partners the same label"
        )
    return np.tile(np.arange(fewest), (2, 1))


def _shared(first: Sequence[object], second: Sequence[object]) -> Ints:
    """The rows, (2, pairs), of the keys that each list has exactly once."""
    counts = Counter(first), Counter(second)
    where = {key: row for row, key in enumerate(second)}
    rows = [
        (row, where[key])
        for row, key in enumerate(first)
        if key != "" and counts[0][key] == counts[1][key] == 1
    ]
    return np.array(rows, dtype=np.intp).reshape(-1, 2).T


def _procrustes_distance(fixed: Landmarks, moving: Landmarks, rows: Ints) -> float:
    """The Procrustes distance of the points under a pairing, from 0 to 1; NaN for too few."""
    rows = rows[:, fixed.placed[rows[0]] & moving.placed[rows[1]]]
    if rows.shape[1] < 4:
        return np.nan
    a, b = (p - p.mean(axis=0) for p in (fixed.points[rows[0]], moving.points[rows[1]]))
    scale = np.linalg.norm(a) * np.linalg.norm(b)
    correlation = np.linalg.norm(a.T @ b, "nuc") / scale if scale else 0
    return float(np.sqrt(1.0001 - correlation**2))  # Misfits under 1% count as equal.
