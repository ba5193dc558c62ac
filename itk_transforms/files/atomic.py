"""Writing that leaves either the whole result or nothing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move what was written there into place.

    Files written beside it, such as the .raw of a .mhd, move too, before it.
    """
    path = Path(path)
    with tempfile.TemporaryDirectory(prefix=".gpwarp-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        for written in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
            written.replace(path.with_name(written.name))
