"""Long work as a generator, which yields the fraction done and returns its result."""

import itertools
import time
from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias, TypeVar

from itk_transforms.points.threads import in_parallel, serial_blas
from itk_transforms.progress import Progress

_Pause = TypeVar("_Pause")
_Result = TypeVar("_Result")
Steps: TypeAlias = Generator[float, None, _Result]

_TURN = 0.1  # Seconds for which jobs that run together go on before they pause,
_STRIDE = 0.25  # unless they have done this share of their work.


def run_to_end(steps: Steps[_Result], progress: Progress | None = None) -> _Result:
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
    return (yield from _relayed(steps, lambda done: first + (last - first) * done))


def with_progress(
    work: Generator[None, None, _Result], first: float, last: float, pauses: int
) -> Steps[_Result]:
    """Work that takes about so many pauses, as steps from `first` to `last`."""
    shares = (min(count / pauses, 1.0) for count in itertools.count(1))
    return (yield from between(first, last, _relayed(work, lambda _: next(shares))))


def together(jobs: Sequence[Steps[_Result]]) -> Steps[list[_Result]]:
    """Several jobs, each on a core of its own. Nothing runs during a pause."""
    done, results = [0.0] * len(jobs), dict[int, _Result]()

    def advance(row: int) -> None:
        end, goal = time.perf_counter() + _TURN, done[row] + _STRIDE
        try:
            while time.perf_counter() < end and done[row] < goal:
                done[row] = next(jobs[row])
        except StopIteration as stop:
            done[row], results[row] = 1.0, stop.value

    while rows := [row for row in range(len(jobs)) if row not in results]:
        list(in_parallel(advance, rows))
        yield sum(done) / len(jobs)
    return [results[row] for row in range(len(jobs))]


def in_turn(jobs: Sequence[Steps[_Result]]) -> Steps[list[_Result]]:
    """Several jobs, one after the other, so that they do not need their memory at once."""
    results = []
    for row, job in enumerate(jobs):
        results.append((yield from between(row / len(jobs), (row + 1) / len(jobs), job)))
    return results


def _relayed(
    work: Generator[_Pause, None, _Result], fraction: Callable[[_Pause], float]
) -> Steps[_Result]:
    while True:
        try:
            with serial_blas:
                pause = next(work)
        except StopIteration as stop:
            result: _Result = stop.value
            return result
        yield float(fraction(pause))
