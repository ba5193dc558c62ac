"""The files that an input consists of, so that no output overwrites them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from itk_transforms.files.dicom import is_dicomdir
from itk_transforms.files.large.formats import is_ome_tiff, is_tiff, is_zarr

Source = tuple[Path, str | int | None]  # a path, and which of its series is read

_DATA_FILE = re.compile(r"(?:ElementDataFile\s*=|data ?file:)\s*(.*\S)", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*%\d*d\S*)(?:\s+-?\d+)*")  # slice%03d.raw 1 40 1
_HEADER_BYTES = 2**22
_PAIR = (".hdr", ".img", ".hdr.gz", ".img.gz")


def refuse_to_replace(targets: Iterable[Path], sources: Iterable[Source]) -> None:
    """Raise FileExistsError if a target is, holds or is part of something that is read."""
    if not (existing := [target for target in targets if target.exists()]):
        return
    for path, series in sources:
        files = [file.resolve() for file in files_read(path, series)]
        needed = set(map(_identity, {part for file in files for part in (file, *file.parents)}))
        for target in existing:
            if _identity(target) in needed or any(f in files for f in target.resolve().parents):
                raise FileExistsError(f"{target} is an input, or holds one; choose another output")


def files_read(path: Path, series: str | int | None = None) -> list[Path]:
    """A file with its detached voxels, a DICOM series and its structures, or an OME-Zarr folder."""
    if not path.exists():
        return []
    if _may_hold_series(path):
        # pydicom is slow to import.
        from itk_transforms.files.dicom.series import (
            STRUCTURE_MODALITIES,
            find_objects,
            find_series,
        )

        files = set(find_objects(path, STRUCTURE_MODALITIES))
        with suppress(ValueError):  # No image is read from it then, or its reader says why not.
            files |= {frame.path for frame in find_series(path, series)}
        return list(files)
    if is_ome_tiff(path) and is_tiff(path):
        from itk_transforms.files.large.tiff import parts

        return list(parts(path))
    return [path, *filter(Path.exists, _detached_files(path))]


def _may_hold_series(path: Path) -> bool:
    return is_dicomdir(path) or (path.is_dir() and not is_zarr(path))


def _identity(path: Path) -> tuple[int, int]:
    """The device and inode, which all names of a file share, such as links."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _detached_files(path: Path) -> list[Path]:
    """The other half of a .hdr/.img pair, or the data files that a header names."""
    name = path.name.lower()
    if ending := next((ending for ending in _PAIR if name.endswith(ending)), None):
        stem = path.name[: -len(ending)]
        return [path.with_name(stem + case(e)) for e in _PAIR for case in (str.lower, str.upper)]
    if not name.endswith((".mhd", ".mha", ".nhdr", ".nrrd")) or path.is_dir():
        return []
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        header = file.read(_HEADER_BYTES if name.endswith((".mhd", ".nhdr")) else 2**14)
    if not (field := _DATA_FILE.search(header)) or field[1].upper() == "LOCAL":
        return []
    if field[1].split()[0] == "LIST":
        lines = map(str.strip, header[field.end() :].splitlines()[1:])
        return [path.parent / line for line in takewhile(str.isprintable, lines) if line]
    if numbered := _NUMBERED.fullmatch(field[1]):
        pattern = path.parent / re.sub(r"%\d*d", "*", numbered[1])
        return list(pattern.parent.glob(pattern.name))
    return [path.parent / field[1]]
