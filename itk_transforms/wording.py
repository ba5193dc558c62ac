"""Phrases that every layer uses. This imports little, so that the command can start quickly."""

import math
from collections.abc import Iterable


def abridged_list(names: Iterable[object], most: int = 10) -> str:
    """The first few names, and how many are left.

    >>> abridged_list("abcd", most=2)
    'a, b and 2 more'
    """
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def format_number(value: float) -> str:
    """A measurement to three significant digits, or to the unit. Mere rounding error reads as 0.

    >>> [format_number(value) for value in (0.012345, 1.5, 1234.5, 1e-9)]
    ['0.0123', '1.50', '1234', '0']
    """
    if abs(value) < 1e-5:
        return "0"
    exponent = math.floor(math.log10(abs(value)))
    decimals = max(0, 2 - exponent)
    return f"{value:.{decimals}f}"


def count_with_noun(count: int, noun: str) -> str:
    """A number of things.

    >>> count_with_noun(1, "label"), count_with_noun(2, "label")
    ('1 label', '2 labels')
    """
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
