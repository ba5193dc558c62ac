"""The stages of a large job. Each is one task for each image, pair of images, or tile.

A task returns named arrays, so that its result can be sent from a worker and kept on disk.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from itk_transforms.images.steps import Steps, run_to_end
from itk_transforms.points.threads import in_parallel
from itk_transforms.progress import Progress, sub_progress

Arrays: TypeAlias = Mapping[str, np.ndarray]
Task: TypeAlias = Callable[[], Arrays]


class Results:
    """Those of one stage, by the number of the task. `errors` says why the others failed."""

    def __init__(self) -> None:
        self.errors: dict[int, str] = {}
        self.rows: list[int] = []
        self._arrays: dict[int, Arrays] = {}

    def add(self, row: int, arrays: Arrays) -> None:
        if "error" in arrays:
            self.errors[row] = str(arrays["error"])
        else:
            self.rows.append(row)
            self._arrays[row] = arrays

    def __getitem__(self, row: int) -> Arrays:
        return self._arrays[row]

    def __contains__(self, row: int) -> bool:
        return row in self._arrays

    def column(self, name: str) -> np.ndarray:
        """One array of each result, in the order of `rows`."""
        return np.array([self[row][name] for row in self.rows])


class Work:
    """Runs the tasks in threads, and keeps their results in memory."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress, self._done = sub_progress(progress), 0.0

    def stage(
        self, name: str, rows: Sequence[int], task: Callable[[int], Task], until: float
    ) -> Results:
        """Do `task(row)()` for each row. The whole job is then done `until` this fraction."""
        first, self._done = self._done, max(until, self._done)
        return run_to_end(
            self.steps(name, rows, task), sub_progress(self._progress, first, self._done)
        )

    def steps(self, name: str, rows: Sequence[int], task: Callable[[int], Task]) -> Steps[Results]:
        """The same, with a pause after each task."""
        results = Results()
        for count, (row, arrays) in enumerate(self._run(name, rows, task), 1):
            results.add(row, arrays)
            yield count / len(rows)
        results.rows.sort(key={row: place for place, row in enumerate(rows)}.__getitem__)
        return results

    def _run(
        self, name: str, rows: Sequence[int], task: Callable[[int], Task]
    ) -> Iterator[tuple[int, Arrays]]:
        return zip(rows, in_parallel(lambda n: tried(task(n)), rows), strict=True)


def tried(task: Task) -> Arrays:
    """One image's trouble does not end the job. SimpleITK raises `RuntimeError`."""
    try:
        return {name: np.asarray(value) for name, value in task().items()}
    except (ValueError, OSError, RuntimeError) as error:
        return {"error": np.array(str(error))}
