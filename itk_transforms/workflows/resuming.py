"""A job's tasks with their results on disk, so that it can resume and needs little memory."""

import itertools
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.atomic import locked
from itk_transforms.images.work import Arrays, Task, Work, tried
from itk_transforms.points.threads import in_parallel
from itk_transforms.progress import Progress
from itk_transforms.workflows.cluster import submit

_AHEAD = 8  # So many tasks for each of a cluster's threads are made and sent at once.
_MAPPED_FROM = 2**16  # Bytes. A larger array is memory-mapped, not read.


class StoredWork(Work):
    """Runs the tasks that have no result in `folder`, on a Dask client's cluster or in threads."""

    def __init__(self, folder: Path, client: Any, progress: Progress | None) -> None:
        super().__init__(progress)
        self._folder, self._client = folder, client

    def _run(
        self, name: str, rows: Sequence[int], task: Callable[[int], Task]
    ) -> Iterator[tuple[int, Arrays]]:
        places = {row: self._folder / f"{name} {row}" for row in rows}
        done = {row for row in rows if places[row].exists()}
        waiting = [row for row in rows if row not in done]

        def stored(row: int) -> Callable[[], None]:
            return partial(_store, task(row), places[row])

        for row in itertools.chain(sorted(done), self._ended(waiting, stored)):
            yield row, _Stored(places[row])

    def _ended(self, rows: list[int], task: Callable[[int], Callable[[], None]]) -> Iterator[int]:
        """Run the rows' tasks, and yield each row as its task ends."""
        if self._client is None:
            for row, _ in zip(rows, in_parallel(lambda n: task(n)(), rows), strict=True):
                yield row
            return
        count = _AHEAD * max(sum(self._client.nthreads().values()), 1)
        for start in range(0, len(rows), count):
            some = rows[start : start + count]
            for number, error in submit(self._client, [task(row) for row in some]):
                if error:
                    raise error
                yield some[number]


@contextmanager
def resumable_folder(folder: Path, fingerprint: str) -> Iterator[Path]:
    """Yield a folder for a job's results so far. Those with another fingerprint are removed.

    It is removed when the job succeeds or refuses its input. After any other failure, such as an
    interruption or a full disk, it stays, so that the job can resume.
    """
    folder.mkdir(exist_ok=True)
    with locked(folder / "lock"):
        for other in folder.iterdir():
            if other.is_dir() and other.name != fingerprint:
                shutil.rmtree(other)
        (folder / fingerprint).mkdir(exist_ok=True)
        try:
            yield folder / fingerprint
        except ValueError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder, ignore_errors=True)


def _store(task: Task, place: Path) -> None:
    arrays, part = tried(task), place.with_name(f"{place.name}.partial")
    part.mkdir(exist_ok=True)
    for name, array in arrays.items():
        np.save(part / f"{name}.npy", array)
    if not place.exists():  # A worker that was thought lost may have finished it too.
        part.rename(place)


class _Stored(Mapping[str, np.ndarray]):
    """A task's arrays. Each is read when it is asked for, and of a large one only what is used."""

    def __init__(self, place: Path) -> None:
        self._place = place

    def __getitem__(self, name: str) -> np.ndarray:
        if not (file := self._place / f"{name}.npy").exists():
            raise KeyError(name)
        is_large = file.stat().st_size > _MAPPED_FROM
        return np.asarray(np.load(file, mmap_mode="r" if is_large else None))

    def __iter__(self) -> Iterator[str]:
        return (file.stem for file in self._place.iterdir())

    def __len__(self) -> int:
        return sum(1 for _ in self)
