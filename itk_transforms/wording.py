"""Phrases that every layer uses. This imports nothing, so that the command can start quickly."""

from collections.abc import Iterable


def listed(names: Iterable[object], most: int = 10) -> str:
    """The first few names, and how many are left.

    >>> listed("abcd", most=2)
    'a, b and 2 more'
    """
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
