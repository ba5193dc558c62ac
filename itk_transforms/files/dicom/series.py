"""Finding the series in a folder, and choosing one."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from itk_transforms.files.dicom.frames import (
    Frame,
    frames_of,
    is_cut_short,
    is_dicom,
    pixel_keyword,
    read_header,
)

SAME_PLANE = 1e-3  # mm


def find_series(path: str | os.PathLike[str], series: str | int | None = None) -> list[Frame]:
    """The frames of one volume in a DICOM file or folder, ordered along its normal.

    `series` is a name from the list that the error gives, a description or a series UID.
    """
    path = Path(path)
    by_uid, faults = _scan(path.parent if path.name.upper() == "DICOMDIR" else path)
    volumes = _name_volumes(by_uid)
    if not volumes:
        raise ValueError(next(iter(faults.values()), f"{path} holds no DICOM image"))
    if series is None:  # Results that were written into the input's folder are not the input.
        volumes = {n: v for n, v in volumes.items() if not _is_result(v[0], path)} or volumes
    wanted = str(series).strip().casefold()
    matches = [name for name in volumes if series is None or name == wanted] or [
        name for name, frames in volumes.items() if wanted in _aliases(frames[0])
    ]
    if len(matches) != 1:
        listed = "; ".join(_describe(name, volumes[name]) for name in matches or volumes)
        problem = f"{len(matches)} series" if matches else f"no series {series!r}"
        raise ValueError(f"{path} holds {problem}. Choose one with the series option: {listed}")
    frames = volumes[matches[0]]
    if fault := faults.get(frames[0].header.get("SeriesInstanceUID")) or faults.get(None):
        raise ValueError(fault)
    return frames


def _is_result(frame: Frame, folder: Path) -> bool:
    """Whether a frame is a derived one in a subfolder of the kind that `write_series` fills."""
    home = frame.path.parent
    derived = "DERIVED" in frame.header.get("ImageType", ())
    return derived and home != folder and home.suffix.lower() == ".dicom"


def _scan(path: Path) -> tuple[dict[str | None, list[Frame]], dict[str | None, str]]:
    """The frames, and what is wrong with any file, by series UID. Copies count once."""
    by_uid: dict[str | None, list[Frame]] = defaultdict(list)
    faults, seen = {}, set()
    for file in filter(is_dicom, _files(path)):
        header = read_header(file)
        uid = header.get("SeriesInstanceUID")
        if is_cut_short(header):
            # Unless the header goes on, the UID itself may be what was cut.
            faults[uid if "Rows" in header else None] = f"{file} is truncated: it has no pixels"
        elif pixel_keyword(header) and "Rows" in header:
            try:
                frames = frames_of(file, header)
            except ValueError as error:  # it matters only if its series is chosen
                faults[uid] = str(error)
                continue
            # Some anonymisers give every slice the same UID, so that alone does not mark a copy.
            place = header.get("InstanceNumber"), np.array(frames[0].position, float).tobytes()
            if (identity := (uid, header.get("SOPInstanceUID") or file, place)) not in seen:
                seen.add(identity)
                by_uid[uid] += frames
    return by_uid, faults


def _files(path: Path) -> Iterator[Path]:
    """The file, or the files below the folder. Hidden folders hold scratch work and trash."""
    if path.is_file():
        yield path
        return
    for child in sorted(path.iterdir()):
        if child.is_file() or (child.is_dir() and not child.name.startswith(".")):
            yield from _files(child)


def _name_volumes(by_uid: dict[str | None, list[Frame]]) -> dict[str, list[Frame]]:
    """Name each volume by its series number; those that share one become 3.1, 3.2, ..."""
    by_number: dict[int, list[list[Frame]]] = defaultdict(list)
    for frames in by_uid.values():
        frames.sort(key=lambda frame: (frame.header.get("InstanceNumber") or 0, frame.index))
        for stack in _stacks(frames):
            by_number[int(frames[0].header.get("SeriesNumber") or 0)] += _repeats(stack)
    return {
        f"{number}.{part}" if len(volumes) > 1 else str(number): volume
        for number, volumes in sorted(by_number.items())
        for part, volume in enumerate(volumes, 1)
    }


def _stacks(frames: list[Frame]) -> list[list[Frame]]:
    """Split a series into parallel frames of one size: it may also hold its localizer."""
    stacks = [[frame] for frame in frames if frame.position is None]
    placed = [frame for frame in frames if frame.position is not None]
    layouts = np.array([[*f.size, *np.log(f.spacing), *f.orientation.flat] for f in placed])
    left = np.arange(len(placed))
    while len(left):
        alike = np.abs(layouts[left] - layouts[left[0]]).max(axis=1) < 5e-4
        stacks.append([placed[i] for i in left[alike]])
        left = left[~alike]
    return stacks


def _repeats(stack: list[Frame]) -> list[list[Frame]]:
    """Order a stack along its normal, and split it if each plane recurs: echoes, time points."""
    if len(stack) == 1:
        return [stack]
    heights = np.array([frame.position for frame in stack]) @ stack[0].normal
    order = np.argsort(heights)
    planes = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLANE) + 1)
    if len({len(plane) for plane in planes}) > 1:
        return [[stack[i] for i in order]]  # refused, with the files' names, if it is chosen
    return [[stack[i] for i in volume] for volume in np.sort(planes, axis=1).T]


def _aliases(frame: Frame) -> list[str]:
    keywords = ("SeriesInstanceUID", "SeriesDescription", "SeriesNumber")
    return [str(frame.header.get(keyword)).strip().casefold() for keyword in keywords]


def _describe(name: str, frames: list[Frame]) -> str:
    header = frames[0].header
    description = f" {str(header.SeriesDescription)!r}" if header.get("SeriesDescription") else ""
    size = " x ".join(map(str, (*frames[0].size, len(frames))))
    return f"{name} ({header.get('Modality', 'image')}{description}, {size})"
