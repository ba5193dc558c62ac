"""Running many independent tasks, in threads or on Dask."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from queue import Empty, SimpleQueue
from typing import Any

from itk_transforms.files.extras import extra
from itk_transforms.points.threads import LIMITS, thread_limit
from itk_transforms.progress import Progress

Task = Callable[[], Any]

# Each worker runs this, so that Ctrl+C is left to the parent.
_LEAVE_INTERRUPTS = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
_WORKER_BYTES = 2 * 2**30
_RESTART = 5  # Seconds without any worker before a warning. Dask replaces a dead one sooner.
_PATIENCE = 30  # seconds without any worker, unless Dask's no-workers-timeout is set
_LOST = "the Dask scheduler was lost"


def run_all(tasks: Sequence[Task], client: Any, progress: Progress) -> None:
    """Run the tasks on a Dask client's cluster, or else in threads, until one fails.

    Threads run two at a time: one computes, on every core, while the other reads or writes.
    """
    if client is None:
        with ThreadPoolExecutor(2) as pool:  # If one task fails, it waits for the other alone.
            for done, _ in enumerate(pool.map(lambda task: task(), tasks), 1):
                progress(done / len(tasks))
        return
    for done, (_, result) in enumerate(submit(client, tasks), 1):
        if isinstance(result, Exception):
            raise result
        progress(done / len(tasks))


@contextmanager
def client_for(workers: int | None, scheduler: str | None, tasks: int) -> Iterator[Any]:
    """A client of the scheduler, or of as many workers here as cores, tasks and memory allow."""
    if scheduler:
        with connect(scheduler) as client:
            yield client
        return
    with extra("scale"):
        import dask.system
        import distributed.system

    cores, memory = dask.system.CPU_COUNT, distributed.system.MEMORY_LIMIT
    affordable = max(min(cores, memory // _WORKER_BYTES), 1)
    workers = min(tasks, workers or affordable)
    threads = thread_limit() or max(cores // workers, 1)
    with local_cluster(workers, threads) as cluster, connect(cluster) as client:
        yield client


def client_if_asked(workers: int | None, scheduler: str | None) -> AbstractContextManager[Any]:
    """A client if workers or a scheduler are given; or else None, for a job to run in threads."""
    refuse_both(workers, scheduler)
    if workers or scheduler:
        return client_for(workers, scheduler, tasks=workers or 1)
    return nullcontext()


def refuse_both(workers: int | None, scheduler: str | None) -> None:
    if workers and scheduler:
        raise ValueError("give `workers` or `scheduler`, not both")


@contextmanager
def local_cluster(workers: int, threads: int) -> Iterator[Any]:
    """Worker processes on loopback, each doing one task at a time on this many threads.

    Other users of the machine can reach loopback, so connections need a key made for this run, and
    Dask's web server has no pages.
    """
    with extra("scale"):
        import dask.config
        import distributed

    settings = {
        "distributed.nanny.pre-spawn-environ": dict.fromkeys(LIMITS, threads),
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        dask.config.set(settings),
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
    with extra("scale"):
        import distributed
        import distributed.comm
        import distributed.utils

    try:
        if isinstance(scheduler, str):
            distributed.comm.get_address_host_port(scheduler)
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except ValueError:
        raise ValueError(f"expected a scheduler as tcp://host:port, not {scheduler!r}") from None
    except OSError:
        raise OSError(f"no Dask scheduler answers at {scheduler}") from None
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), client:
        yield client


def submit(client: Any, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
    """Each task's number and its result or exception, as it ends.

    What a lost worker held is run again, unless several workers have died of it.
    """
    with extra("scale"):
        import distributed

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
        except distributed.KilledWorker:
            result = OSError("the Dask workers kept dying; is there enough memory?")
        except Exception as error:
            result = error
        yield numbers[future.key], result


def _next_to_end(ended: SimpleQueue[Any], client: Any) -> Any:
    """Wait as long as the cluster has workers, and a little longer. Dask would wait for ever."""
    with extra("scale"):
        import dask.config
        import dask.utils

    setting = dask.config.get("distributed.scheduler.no-workers-timeout", None)
    patience, idle = dask.utils.parse_timedelta(setting or _PATIENCE), 0
    while idle < patience:
        with suppress(Empty):
            return ended.get(timeout=1)
        try:
            idle = 0 if client.nthreads() else idle + 1
        except (OSError, RuntimeError, AttributeError):  # The type depends on how far it closed.
            raise OSError(_LOST) from None
        if idle == min(_RESTART, patience):
            message = f"The Dask cluster has no workers: waiting up to {patience:g} s for one."
            warnings.warn(message, stacklevel=2)
    raise OSError(f"the Dask cluster has had no workers for {patience:g} s")
