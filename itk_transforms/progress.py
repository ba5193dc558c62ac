"""How long work tells its caller how far it has come."""

from collections.abc import Callable
from typing import TypeAlias

# It is called with the fraction done. To cancel the work, it raises an exception.
Progress: TypeAlias = Callable[[float], object]


def sub_progress(progress: Progress | None, first: float = 0, last: float = 1) -> Progress:
    """The callback for the part of a job that runs between these two fractions of it.

    >>> sub_progress(print, 0.5, 1)(0.5)
    0.75
    """

    def report(done: float) -> None:
        if progress:
            progress(first + (last - first) * done)

    return report
