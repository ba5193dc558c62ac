"""Telling whether a job's inputs and settings are still those of an earlier run."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from itk_transforms import __version__
from itk_transforms.files.sources import files_read


def fingerprint(settings: Mapping[str, object], inputs: Iterable[Path], results: Path) -> str:
    """A digest of the settings, gpwarp's version, and each input file's path, size and dates."""
    state: list[object] = [__version__]
    state += [(name, str(x)) for name, x in settings.items() if name not in ("output", "overwrite")]
    state += [sorted(map(_stamp, _files(path, results))) for path in inputs]
    return hashlib.sha256(repr(state).encode()).hexdigest()


def _files(path: Path, results: Path) -> list[Path]:
    """An input's files. Of a folder all count, but for the job's own results."""
    folder = path.parent if path.name.upper() == "DICOMDIR" else path
    if not folder.is_dir():
        return files_read(path)
    found = []
    for parent, children, names in os.walk(folder, followlinks=True):
        children[:] = [child for child in children if Path(parent, child) != results]
        found += [Path(parent, name) for name in names]
    return list(filter(Path.is_file, found))


def _stamp(file: Path) -> tuple[str, int, int, int]:
    """Unpacking or copying can set the time of modification, but not the time of change."""
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns
