"""Inner loops, compiled by numba, for the jobs that are large enough to repay its start.

Each has a twin in numpy, scipy or SimpleITK, which serves small jobs, and all jobs where numba is
absent, as it is in Slicer. The choice rests on the job's size alone, never on what ran before, so
that a call always gives the same numbers.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

LARGE = 2**23  # Voxel values. SimpleITK interpolates so many in the time that numba takes to start.

_size = ContextVar("size", default=0.0)


@contextmanager
def job(size: float) -> Iterator[None]:
    """What this thread does inside is part of a job that costs as much as so many voxel values.

    This is for splines alone. A field evaluates them a block at a time, from within any kind of
    transform, and no block is large by itself.
    """
    token = _size.set(size)
    try:
        yield
    finally:
        _size.reset(token)


def job_size(own: float = 0) -> float:
    """The size of a step, or of the job that it is part of."""
    return max(own, _size.get())


def repays(size: float) -> bool:
    """Whether a job of this size should import the compiled loops and use them."""
    return size >= LARGE and _has_numba()


@cache
def _has_numba() -> bool:
    try:
        import numba  # noqa: F401
    except ImportError:  # It also refuses a numpy that is newer than itself.
        return False
    return True
