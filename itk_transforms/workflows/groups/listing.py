"""The images that a command's arguments name, in their order."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from itk_transforms.files.images import image_suffix, read_frames
from itk_transforms.files.large.formats import is_large, is_zarr
from itk_transforms.images.groups.members import Member, checked_count, split
from itk_transforms.inputs.image import Image
from itk_transforms.workflows.images import calibrated

if TYPE_CHECKING:
    from itk_transforms.files.dicom.frames import Frame

_NUMBERS = re.compile(r"(\d+)", re.ASCII)


def files_among(paths: Sequence[Path]) -> list[Path]:
    """The images' files, in order. A lone folder stands for the images in it.

    A shell puts 10 before 2, so names that differ only in their numbers are sorted by those.
    """
    if len(paths) == 1 and paths[0].is_dir() and not is_zarr(paths[0]):
        inside = [path for path in paths[0].iterdir() if not path.name.startswith(".")]
        paths = sorted(filter(image_suffix, inside)) or paths
    first, *others = (_NUMBERS.sub("0", str(path)) for path in paths)
    if all(other == first for other in others) and _is_sorted_as_text(paths):
        return sorted(paths, key=_numbers)
    return list(paths)


def members_in(files: Sequence[Path], spacing: str | None, with_gaps: bool) -> list[Member]:
    """A member for each of several files, or for each frame or plane of a single one."""
    if len(files) == 1:
        return checked_count(split(_read(files[0], spacing)))
    members = [Member(partial(_read, file.absolute(), spacing), file) for file in files]
    if with_gaps and (places := _places(files)):
        present = dict(zip(places, members, strict=True))
        members = [present.get(place, Member(None)) for place in range(places[-1] + 1)]
    return checked_count(members)


def phases_in(path: Path, series: str | None) -> tuple[list[Member], list[Path]]:
    """The time points in a DICOM folder or file, and their files."""
    from itk_transforms.files.dicom.series import find_phases  # pydicom is slow to import.

    phases = find_phases(path.absolute(), series)
    if len(phases) < 2:
        raise ValueError(f"{path} holds one volume, and no series of them")
    members = [Member(partial(_of_frames, frames), frames[0].path) for frames in phases]
    files = dict.fromkeys(frame.path for frames in phases for frame in frames)
    return checked_count(members), list(files)


def is_dicom_input(files: Sequence[Path]) -> bool:
    return len(files) == 1 and not (image_suffix(files[0]) or is_large(files[0]))


def _of_frames(frames: "list[Frame]") -> Image:
    return Image.of(read_frames(frames))


def _read(path: Path, spacing: str | None) -> Image:
    return calibrated(Image.of(path), spacing)


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in _NUMBERS.findall(str(path))]


def _is_sorted_as_text(paths: Sequence[Path]) -> bool:
    """Whether they are sorted by their characters: all, or all but punctuation as in a locale."""
    texts = [str(path) for path in paths]
    return any(texts == sorted(texts, key=key) for key in (str, partial(re.sub, r"[\W_]", "")))


def _places(files: Sequence[Path]) -> list[int]:
    """Each file's index in the stack, if one number in their names counts in equal steps.

    Up to half of the indices may be missing. If the names do not count so, the list is empty.
    """
    if len({_NUMBERS.sub("0", str(file)) for file in files}) > 1:
        return []
    varying = [each for each in zip(*map(_numbers, files), strict=True) if len(set(each)) > 1]
    if len(varying) != 1:
        return []
    steps = [second - first for first, second in pairwise(varying[0])]
    step = Counter(steps).most_common(1)[0][0]
    if not step or any(each % step or each / step < 1 for each in steps):
        return []
    places = [(number - varying[0][0]) // step for number in varying[0]]
    return places if places[-1] < 2 * len(files) else []
