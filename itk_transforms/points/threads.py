"""Work spread over the processor's cores. numpy, scipy and SimpleITK release the GIL."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_parallel(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """`work` on each item, in order. OMP_NUM_THREADS limits the threads, as it limits numpy's."""
    threads = min(len(items), int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1))
    if threads < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items)
