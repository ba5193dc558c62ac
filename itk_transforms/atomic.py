"""Writing that leaves either the whole result or nothing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move the file or folder written there into place.

    Files written beside it, such as the .raw of a .mhd, move too.
    """
    path = Path(path)
    with staged(path.parent) as scratch:
        yield scratch / path.name


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, and move everything written there into `folder`, or else nothing."""
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder {folder} to write in")
    with tempfile.TemporaryDirectory(prefix=".gpwarp-", dir=folder) as name:
        new, old = Path(name, "new"), Path(name, "old")
        new.mkdir()
        old.mkdir()
        yield new
        with ExitStack() as undo:
            for written in sorted(new.iterdir()):
                target = folder / written.name
                if target.is_dir() and not written.is_dir():
                    raise IsADirectoryError(f"{target} is a folder")
                if target.exists():
                    undo.callback(target.rename(old / target.name).rename, target)
                undo.callback(written.rename(target).rename, written)
            undo.pop_all()
