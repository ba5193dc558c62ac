"""Long work as a generator, which yields the fraction done and returns its result."""

from collections.abc import Callable, Generator
from typing import TypeAlias, TypeVar

_Result = TypeVar("_Result")
Steps: TypeAlias = Generator[float, None, _Result]


def finished(steps: Steps[_Result], progress: Callable[[float], object] | None = None) -> _Result:
    """Take all the steps. An exception from `progress` cancels the work."""
    while True:
        try:
            done = next(steps)
        except StopIteration as stop:
            result: _Result = stop.value
            return result
        if progress:
            progress(done)


def between(first: float, last: float, steps: Steps[_Result]) -> Steps[_Result]:
    """The steps, as the part of a longer job that runs between these two fractions."""
    while True:
        try:
            done = next(steps)
        except StopIteration as stop:
            result: _Result = stop.value
            return result
        yield first + (last - first) * done
