"""Work spread over the processor's cores. numpy, scipy and SimpleITK release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ContextDecorator, ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_own = threading.local()  # It holds a caller's `pool` and its `key`, or a worker's `is_worker`.


# The environment variables that limit the threads of numpy, ITK, VTK and the readers.
LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VTK_SMP_MAX_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    "POLARS_MAX_THREADS",
    "TIFFFILE_NUM_THREADS",
)


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Limit our own threads, and those of the libraries that are imported from here on."""
    before = {name: os.environ.get(name) for name in LIMITS}
    os.environ.update(dict.fromkeys(LIMITS, str(threads)))
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def thread_limit() -> int:
    """What OMP_NUM_THREADS allows, or 0. OpenMP takes a list, for nested levels, as in "4,1"."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else 0


def in_parallel(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """`work` on each item, in order. OMP_NUM_THREADS limits the threads, as it limits numpy's."""
    threads = thread_limit() or _usable_cores()
    if min(threads, len(items)) < 2 or hasattr(_own, "is_worker"):
        yield from map(work, items)
        return
    with serial_blas:
        pending = deque(_pool(threads).submit(work, item) for item in items)
        try:
            while pending:
                yield pending[0].result()
                pending.popleft()
        finally:  # No work goes on after an error.
            wait([future for future in pending if not future.cancel()])


def _usable_cores() -> int:
    """Those that this process may run on. A cluster gives a job only a few of a machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _pool(threads: int) -> ThreadPoolExecutor:
    """The calling thread's own pool, so that a quick job never waits behind another's long one.

    A forked process inherits none of the workers, so it makes a new pool.
    """
    key = os.getpid(), threads
    if getattr(_own, "key", None) != key:
        _own.key, _own.pool = key, ThreadPoolExecutor(threads, "gpwarp", _mark_as_worker)
    pool: ThreadPoolExecutor = _own.pool
    return pool


def _mark_as_worker() -> None:
    _own.is_worker = True


class _SerialBlas(ContextDecorator):
    """Keeps BLAS to one thread while any caller is inside.

    numpy and scipy each bring a pool of threads that spin between calls. On matrices as small as
    ours, they take the cores from each other and from our own threads.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._limits = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside and (controller := _controller()):
                self._limits.enter_context(controller.limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.close()


@cache
def _controller() -> Any:
    if not find_spec("threadpoolctl"):  # Slicer does not bundle it.
        return None
    import scipy.linalg  # noqa: F401  (Its BLAS must be loaded to be found.)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


serial_blas = _SerialBlas()
