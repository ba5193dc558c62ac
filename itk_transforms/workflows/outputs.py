"""A command's output files: all of them or none, and never over something the user needs."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from itk_transforms.atomic import atomic_folder
from itk_transforms.files.sources import Source, refuse_to_replace
from itk_transforms.workflows.job import Request
from itk_transforms.workflows.record import RECORD, read_record


@contextmanager
def all_or_nothing(
    folder: Path,
    names: Iterable[str],
    inputs: Sequence[Source],
    overwrite: bool,
    recorded: bool = True,
) -> Iterator[Path]:
    """Yield a scratch folder, and move what was written there into `folder` if all goes well.

    `names` are checked first, so that no work is wasted on files that cannot be written. A
    `recorded` job also writes run.json, which extends an earlier run's and so is never in the way.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, but the results need a folder")
    planned = [folder / name for name in names]
    if recorded and not read_record(folder):
        planned.append(folder / RECORD)
    _refuse_existing(planned, inputs, overwrite)
    with ExitStack() as stack:
        for new in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            new.mkdir(exist_ok=True)
            stack.callback(_remove_if_empty, new)
        scratch = stack.enter_context(atomic_folder(folder))
        try:
            yield scratch
        except ValueError as error:
            if str(scratch) not in str(error):
                raise
            raise ValueError(str(error).replace(str(scratch), str(folder))) from error
        written = [folder / path.name for path in scratch.iterdir()]  # with the .raw of a .mhd
        refuse_to_replace(set(written).difference(planned), inputs)
        if recorded and read_record(folder):  # Another run may have written one meanwhile.
            written = [path for path in written if path.name != RECORD]
        _refuse_existing(written, [], overwrite)


def warn_of_leftovers(job: Request, scratch: Path, optional: Iterable[str]) -> None:
    """Name the `optional` results, such as "field.*", that only an earlier run wrote."""
    found = [path for pattern in optional for path in job.output.glob(pattern)]
    if old := [p.name for p in found if not (scratch / p.name).exists() and p not in job.inputs]:
        warnings.warn(f"Left from an earlier run: {', '.join(sorted(old))}.", stacklevel=2)


def _refuse_existing(targets: list[Path], inputs: Sequence[Source], overwrite: bool) -> None:
    refuse_to_replace(targets, inputs)
    for target in filter(Path.exists, targets):
        if target.is_dir() and not _is_result(target):
            raise IsADirectoryError(f"{target} is a folder; choose another output")
        if not overwrite:
            raise FileExistsError(
                f"{target} exists; choose another output, or add `overwrite=True`"
            )


def _is_result(folder: Path) -> bool:
    """Whether a folder is one image, or holds only a group's mappings, and so may be replaced."""
    if folder.name.endswith("mappings"):
        return all(path.stem.isdecimal() and path.suffix == ".json" for path in folder.iterdir())
    return folder.suffix.lower() in (".dicom", ".zarr")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
