"""Running many independent tasks on Dask."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

Task = Callable[[], Any]

_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def extra(module: str) -> Any:
    """Import a module of the `scale` extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs {error.name}: pip install 'gpwarp[scale]'") from None


def run_in_threads(tasks: Sequence[Task], done: Callable[[], None]) -> None:
    """Run two tasks at a time: one computes, on every core, while the other reads or writes."""
    graph = {("task", -number): (task,) for number, task in enumerate(tasks)}
    callback = extra("dask.callbacks").Callback(posttask=lambda *_: done())
    with callback, ThreadPoolExecutor(2) as pool:  # if one task fails, waits for the other
        extra("dask.threaded").get(graph, list(graph), pool=pool)


@contextmanager
def local_cluster(workers: int, threads: int) -> Iterator[Any]:
    """Worker processes on loopback, each doing one task at a time on this many threads."""
    distributed, limits = extra("distributed"), dict.fromkeys(_THREAD_LIMITS, threads)
    with (
        extra("dask.config").set({"distributed.nanny.pre-spawn-environ": limits}),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={
                "dashboard_address": "127.0.0.1:0"
            },  # its health check is served anyway
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def connect(scheduler: Any) -> Any:
    """A client of a scheduler, given its address or its cluster. Use it in a `with`."""
    try:
        return extra("distributed").Client(scheduler, timeout=10, set_as_default=False)
    except OSError:
        raise OSError(f"no Dask scheduler answers at {scheduler}") from None


def submit(client: Any, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
    """Each task's number and future, as it ends. What a lost worker held is run again."""
    futures = [client.submit(task, pure=False) for task in tasks]
    numbers = {future.key: number for number, future in enumerate(futures)}
    for future in extra("distributed").as_completed(futures, loop=client.loop):
        yield numbers[future.key], future
