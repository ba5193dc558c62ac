"""Finding the series in a folder, and choosing one."""

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from itk_transforms.files.dicom import is_dicom
from itk_transforms.files.dicom.frames import (
    Frame,
    frames_of,
    is_cut_short,
    kind_name,
    pixel_keyword,
    read_header,
)
from itk_transforms.files.dicom.stacks import volumes_of

_ABOUT_AN_IMAGE = ("RTDOSE", "RTIMAGE", "SEG")
_ALWAYS_CALIBRATED = ("CT", "MR", "PT", "OT")  # or else it is a screenshot


def find_series(path: str | os.PathLike[str], series: str | int | None = None) -> list[Frame]:
    """The frames of one volume in a DICOM file or folder, ordered along its normal.

    `series` is a name from the list that the error gives, a description or a series UID.
    """
    path = Path(path)
    volumes, faults, others = survey(path.parent if path.name.upper() == "DICOMDIR" else path)
    if not volumes:
        only = f", only: {', '.join(sorted(others))}" if others else ""
        raise ValueError(next(iter(faults.values()), f"{path} holds no DICOM image{only}"))
    if series is None:
        for is_aside in (lambda frame: _is_result(frame, path), _is_companion):
            volumes = {name: v for name, v in volumes.items() if not is_aside(v[0])} or volumes
    wanted = str(series).strip().casefold()
    matches = [name for name in volumes if series is None or name == wanted] or [
        name for name, frames in volumes.items() if wanted in _aliases(frames[0])
    ]
    if len(matches) != 1:
        listed = "; ".join(_listing({name: volumes[name] for name in matches or volumes}))
        problem = f"{len(matches)} series" if matches else f"no series {series!r}"
        raise ValueError(f"{path} holds {problem}. Choose one with the series option: {listed}")
    frames = volumes[matches[0]]
    if fault := faults.get(frames[0].header.get("SeriesInstanceUID")) or faults.get(None):
        raise ValueError(fault)
    if series is None and faults and _is_companion(frames[0]):  # Its image could not be read.
        raise ValueError(next(iter(faults.values())))
    return frames


def find_objects(path: Path, modalities: tuple[str, ...]) -> list[Path]:
    """The files of these modalities, such as "RTSTRUCT", at or below `path`."""
    files = filter(is_dicom, _files(path))
    return [file for file in files if read_header(file).get("Modality") in modalities]


def _is_result(frame: Frame, folder: Path) -> bool:
    """Whether a frame is a derived one in a subfolder of the kind that `write_series` fills."""
    home = frame.path.parent
    derived = "DERIVED" in frame.header.get("ImageType", ())
    return derived and home != folder and home.suffix.lower() == ".dicom"


def _is_companion(frame: Frame) -> bool:
    """Whether it is what comes with a scan: a dose, a segmentation or a screenshot."""
    modality = frame.header.get("Modality")
    return modality in _ABOUT_AN_IMAGE or (modality in _ALWAYS_CALIBRATED and not frame.calibrated)


def survey(path: Path) -> tuple[dict[str, list[Frame]], dict[str | None, str], set[str]]:
    """The volumes by name, what is wrong with any file by series UID, and the other objects' kinds.

    Copies of a file count once.
    """
    by_series: dict[tuple[int, str | None], list[Frame]] = defaultdict(list)
    faults, seen, others = {}, set(), set()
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
            position = np.array(frames[0].position, float).tobytes()
            place = header.get("InstanceNumber"), str(header.get("EchoNumbers")), position
            key = int(header.get("SeriesNumber") or 0), uid
            if (identity := (key, header.get("SOPInstanceUID") or file, place)) not in seen:
                seen.add(identity)
                by_series[key] += frames
        else:
            others.add(kind_name(header))
    return _name_volumes(by_series), faults, others


def _files(path: Path) -> Iterator[Path]:
    """The file, or the files below the folder. Hidden folders hold scratch work and trash."""
    if path.is_file():
        yield path
        return
    for child in sorted(path.iterdir()):
        if child.is_file() or (child.is_dir() and not child.name.startswith(".")):
            yield from _files(child)


def _name_volumes(by_series: dict[tuple[int, str | None], list[Frame]]) -> dict[str, list[Frame]]:
    """Name each volume by its series number; those that share one become 3.1, 3.2, ..."""
    by_number: dict[int, list[list[Frame]]] = defaultdict(list)
    for (number, _), frames in by_series.items():
        by_number[number] += volumes_of(frames)
    return {
        f"{number}.{part}" if len(volumes) > 1 else str(number): volume
        for number, volumes in sorted(by_number.items())
        for part, volume in enumerate(volumes, 1)
    }


def _aliases(frame: Frame) -> list[str]:
    keywords = ("SeriesInstanceUID", "SeriesDescription", "SeriesNumber")
    return [str(frame.header.get(keyword)).strip().casefold() for keyword in keywords]


def _listing(volumes: dict[str, list[Frame]]) -> Iterator[str]:
    """An entry for each volume, or one for a long run of like ones, such as time points."""

    def likeness(name: str) -> tuple[str, str]:
        return name.split(".")[0], _describe(volumes[name])

    for (_, description), run in groupby(volumes, likeness):
        names = list(run)
        for name in names if len(names) < 3 else [f"{names[0]} to {names[-1]}"]:
            yield f"{name} ({description})"


def _describe(frames: list[Frame]) -> str:
    header = frames[0].header
    description = f" {str(header.SeriesDescription)!r}" if header.get("SeriesDescription") else ""
    echo = f", TE {header.EchoTime} ms" if header.get("EchoTime") else ""
    size = " x ".join(map(str, (*frames[0].size, len(frames))))
    return f"{header.get('Modality', 'image')}{description}{echo}, {size}"
