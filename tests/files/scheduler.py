"""A real Dask scheduler with two worker processes, on loopback, for tests."""

import os
import signal
from contextlib import contextmanager
from unittest.mock import patch

from distributed import Client, LocalCluster

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@contextmanager
def two_workers():
    """Yield the scheduler's address, and a function that kills one worker, the first time only."""
    with (
        patch.dict(os.environ),  # Dask sets the workers' thread limits here too
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        victims = [next(iter(client.run(os.getpid).values()))]
        yield (
            cluster.scheduler_address,
            lambda *_: victims and os.kill(victims.pop(), signal.SIGKILL),
        )
        assert not victims
