"""Writing that leaves either the whole result or nothing."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

_PREFIX = ".gpwarp-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_BLOCK = 2**16  # bytes: more than a file system keeps spare at the end of a file


class NoSpaceError(OSError):
    """The disk, or the user's share of it, is full."""


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move the file or folder written there into place.

    Files written beside it, such as the .raw of a .mhd, move too.
    """
    path = Path(path)
    with atomic_folder(path.parent) as scratch:
        yield scratch / path.name


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, and move everything written there into `folder`, or else nothing."""
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder {folder} to write in")
    remove_abandoned(folder)
    with _naming_a_full_disk(folder), _scratch(folder) as (new, old):
        try:
            yield new
        except (OSError, RuntimeError, ValueError):
            _try_to_grow(new)  # Libraries report a full disk in many ways, most of them untrue.
            raise
        if not old.is_dir():  # Possible where the machines that share a disk share no locks.
            raise OSError(f"another program removed the scratch files in {folder}")
        with ExitStack() as undo:
            for written in sorted(new.iterdir()):
                target = folder / written.name
                if target.is_dir() and not written.is_dir():
                    raise IsADirectoryError(f"{target} is a folder")
                if target.exists():
                    set_aside = target.rename(old / target.name)
                    undo.callback(set_aside.rename, target)
                written.rename(target)
                undo.callback(target.rename, written)
            undo.pop_all()


def is_scratch(path: Path) -> bool:
    """Whether a path lies in a scratch folder, which is thrown away if the work fails."""
    return any(part.startswith(_PREFIX) for part in path.parts)


def require_room(scratch: Path, size: int) -> None:
    """Raise unless `size` bytes fit beside `scratch`: some C writers crash on a full disk."""
    with tempfile.TemporaryFile(dir=scratch.parent) as file:
        if sys.platform == "linux":
            try:
                os.posix_fallocate(file.fileno(), 0, size)
                return
            except OSError as error:  # Not every file system can reserve space.
                if error.errno in _NO_ROOM:
                    raise
        if shutil.disk_usage(scratch.parent).free < size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def remove_abandoned(folder: Path) -> None:
    """Remove the scratch folders of programs that were killed. A running one holds its lock."""
    for scratch in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError), ExitStack() as held:
            if sys.platform == "win32":  # where an open file cannot be removed
                (scratch / "lock").unlink(missing_ok=True)
            else:
                _lock(held.enter_context((scratch / "lock").open("ab")))
            # Restore each file that was set aside for a new one which never took its place.
            for earlier in scratch.glob("old/*"):
                target = folder / earlier.name
                if (scratch / "new" / earlier.name).exists() and not target.exists():
                    earlier.rename(target)
            shutil.rmtree(scratch)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock of this file, which is made if need be, where the system has locks."""
    with path.open("ab") as file:
        try:
            _lock(file, if_possible=True)
        except BlockingIOError:
            raise OSError(f"another run is at work in {path.parent}") from None
        yield


@contextmanager
def _scratch(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Two empty folders: for the new files, and for those that they replace."""
    while True:
        scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder))
        with ExitStack() as held:
            held.callback(shutil.rmtree, scratch, ignore_errors=True)
            try:
                _lock(held.enter_context((scratch / "lock").open("ab")), if_possible=True)
                (scratch / "old").mkdir()
                (scratch / "new").mkdir()
            except (BlockingIOError, FileNotFoundError):
                continue  # Before it was locked, another run took it for abandoned.
            yield scratch / "new", scratch / "old"
            return


def _lock(file: IO[bytes], if_possible: bool = False) -> None:
    """Lock an open file, or raise `BlockingIOError` if another program holds its lock.

    With `if_possible`, a file system that has no locks is no error. That is safe, because
    `remove_abandoned` removes nothing that it cannot lock.
    """
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if isinstance(error, BlockingIOError) or not if_possible:
                raise


def _try_to_grow(new: Path) -> None:
    """Raise the system's own error if the largest file written has no room to go on."""
    try:
        if files := [path for path in new.iterdir() if path.is_file()]:
            with max(files, key=os.path.getsize).open("ab") as file:
                file.write(bytes(_BLOCK))
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise


@contextmanager
def _naming_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        while _PREFIX in str(folder):  # Name the user's folder, not our scratch inside it.
            folder = folder.parent
        raise NoSpaceError(f"there is no space left to write in {folder}") from None
