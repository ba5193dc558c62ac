"""Running many independent tasks on Dask."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from itk_transforms.files.extras import require

Task = Callable[[], Any]

_LEAVE_INTERRUPTS = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"  # to the parent
_RESTART = 5  # seconds in which a nanny replaces its worker, which needs no word
_PATIENCE = 30  # seconds without any worker, unless Dask's no-workers-timeout is set
_LOST = "the Dask scheduler was lost"
_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def run_in_threads(tasks: Sequence[Task], done: Callable[[], None]) -> None:
    """Run two tasks at a time: one computes, on every core, while the other reads or writes."""
    graph = {("task", -number): (task,) for number, task in enumerate(tasks)}
    callback = require("dask.callbacks", "scale").Callback(posttask=lambda *_: done())
    with callback, ThreadPoolExecutor(2) as pool:  # if one task fails, waits for the other
        require("dask.threaded", "scale").get(graph, list(graph), pool=pool)


@contextmanager
def local_cluster(workers: int, threads: int) -> Iterator[Any]:
    """Worker processes on loopback, each doing one task at a time on this many threads.

    Other users of the machine can reach loopback, so connections need a key made for this run, and
    Dask's web server has no pages.
    """
    distributed = require("distributed", "scale")
    settings = {
        "distributed.nanny.pre-spawn-environ": dict.fromkeys(_THREAD_LIMITS, threads),
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        require("dask.config", "scale").set(settings),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it listens everywhere
            security=True,
            preload=[_LEAVE_INTERRUPTS],
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client of a scheduler, given its address or its cluster."""
    try:
        if isinstance(scheduler, str):
            require("distributed.comm", "scale").get_address_host_port(scheduler)
        client = require("distributed", "scale").Client(scheduler, timeout=10, set_as_default=False)
    except ValueError:
        raise ValueError(f"expected a scheduler as tcp://host:port, not {scheduler!r}") from None
    except OSError:
        raise OSError(f"no Dask scheduler answers at {scheduler}") from None
    with require("distributed.utils", "scale").silence_logging_cmgr(logging.CRITICAL), client:
        yield client


def submit(client: Any, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
    """Each task's number and its result or exception, as it ends.

    What a lost worker held is run again, unless it has cost several workers their lives.
    """
    futures = [client.submit(task, pure=False) for task in tasks]
    numbers = {future.key: number for number, future in enumerate(futures)}
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    for _ in futures:
        future = _next_to_end(ended, client)
        try:
            result = future.result()
        except CancelledError:
            raise OSError(_LOST) from None
        except require("distributed", "scale").KilledWorker:
            result = OSError("the Dask workers kept dying; is there enough memory?")
        except Exception as error:
            result = error
        yield numbers[future.key], result


def _next_to_end(ended: SimpleQueue[Any], client: Any) -> Any:
    """Wait as long as the cluster has workers, and a little longer. Dask would wait for ever."""
    setting = require("dask.config", "scale").get("distributed.scheduler.no-workers-timeout", None)
    patience, idle = require("dask.utils", "scale").parse_timedelta(setting or _PATIENCE), 0
    while idle < patience:
        with suppress(Empty):
            return ended.get(timeout=1)
        try:
            idle = 0 if client.nthreads() else idle + 1
        except (OSError, RuntimeError, AttributeError):  # by how far the client has closed
            raise OSError(_LOST) from None
        if idle == min(_RESTART, patience):
            message = f"The Dask cluster has no workers: waiting up to {patience:g} s for one."
            warnings.warn(message, stacklevel=2)
    raise OSError(f"the Dask cluster has had no workers for {patience:g} s")
