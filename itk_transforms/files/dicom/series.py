"""Finding the series in a folder, and choosing one."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from itk_transforms.files.dicom import is_dicom, is_dicomdir
from itk_transforms.files.dicom.damage import decoding
from itk_transforms.files.dicom.frames import (
    Frame,
    frames_of,
    kind_name,
    pixel_keyword,
    read_header,
    read_header_so_far,
)
from itk_transforms.files.dicom.stacks import volumes_of

STRUCTURE_MODALITIES = ("RTSTRUCT", "SEG")
_SERIES_UID = 0x0020000E
_ABOUT_AN_IMAGE = ("RTDOSE", "RTIMAGE", "SEG")
# A single frame of these modalities that states no pixel spacing is a screenshot.
_ALWAYS_CALIBRATED = ("CT", "MR", "PT", "OT")
_NUMBERING = re.compile(r"^[\da-f-]{6,}(?=\.|$)|[\d.]+")  # A hash, count or UID in a file's name.


class Survey(NamedTuple):
    """What a DICOM file or folder holds."""

    volumes: dict[str, list[Frame]]  # By name.
    faults: dict[str | None, str]  # What is wrong with a file, by its series UID if that is known.
    others: set[str]  # The kinds of the objects that have no pixels.


def find_series(path: str | os.PathLike[str], series: str | int | None = None) -> list[Frame]:
    """The frames of one volume in a DICOM file or folder, ordered along its normal.

    `series` is a name from the list that the error gives, a description or a series UID.
    """
    path = Path(path)
    with decoding(path):
        if not is_dicomdir(path):
            return _choose(path, series, survey(path))
        frames = _choose(path, series, survey(path.parent))
        _refuse_missing(path, frames[0].header.get("SeriesInstanceUID"))
        return frames


def find_phases(path: Path, series: str | None = None) -> list[list[Frame]]:
    """The volumes of one modality that lie in one place, in the order of their names.

    These are the time points of a series, or the phases of a 4D CT. If there are several such sets,
    the largest is chosen, or the one in `series`. A derived volume, such as a maximum intensity
    projection, belongs to a set of its own.
    """
    with decoding(path):
        found = survey(path.parent if is_dicomdir(path) else path)
        sets: dict[object, dict[str, list[Frame]]] = defaultdict(dict)
        for name, frames in found.volumes.items():
            first = frames[0]
            if series is None or series.strip().casefold() in _aliases(first):
                place = str(np.round(first.position, 1) + 0) if first.position is not None else ""
                _, sop_class, modality = _series_identity(first)
                kind = sop_class, modality, _is_derived(first), str(first.header.get("EchoNumbers"))
                sets[kind, first.size, len(frames), place][name] = frames
        largest, *rest = sorted(sets.values(), key=len, reverse=True) or [{}]
        if len(largest) < 2:
            return [_choose(path, series, found)]
        if rivals := [each for each in rest if len(each) == len(largest)]:
            names = "; ".join(entry for each in (largest, *rivals) for entry in _listing(each))
            raise ValueError(
                f"{path} holds several series in time. Choose one with the series option: {names}"
            )
        return [
            _choose(path, name, found._replace(volumes={name: frames}))
            for name, frames in largest.items()
        ]


def _choose(path: Path, series: str | int | None, found: Survey) -> list[Frame]:
    """The volume that `series` names. By default it is the only scan, apart from its companions."""
    volumes, faults, others = found
    if not volumes:
        only = f", only: {', '.join(sorted(others))}" if others else ""
        raise ValueError(next(iter(faults.values()), f"{path} holds no DICOM image{only}"))
    wanted = str(series).strip().casefold()
    if series is None:
        matches = _scan_names(volumes, path)
    elif wanted in volumes:
        matches = [wanted]
    else:
        matches = [name for name, frames in volumes.items() if wanted in _aliases(frames[0])]
    if len(matches) != 1:
        listed = "; ".join(_listing({name: volumes[name] for name in matches or volumes}))
        problem = f"{len(matches)} series" if matches else f"no series {series!r}"
        raise ValueError(f"{path} holds {problem}. Choose one with the series option: {listed}")
    frames = volumes[matches[0]]
    if fault := faults.get(frames[0].header.get("SeriesInstanceUID")) or faults.get(None):
        raise ValueError(fault)
    if series is None and faults and _is_companion(frames):  # Its image could not be read.
        raise ValueError(next(iter(faults.values())))
    return frames


def _scan_names(volumes: dict[str, list[Frame]], folder: Path) -> list[str]:
    """The volumes to choose from by default. Outputs and companions count only if nothing else."""
    originals = [name for name in volumes if not _is_warped_output(volumes[name][0], folder)]
    names = originals or list(volumes)
    identity = {name: _series_identity(volumes[name][0]) for name in names}
    scans = {identity[name] for name in names if not _is_companion(volumes[name])}
    # A slice that has lost its pixel size is no screenshot, and is listed beside its series.
    return [name for name in names if identity[name] in scans] or names


def find_objects(path: Path, modalities: tuple[str, ...]) -> list[Path]:
    """The files of these modalities, such as "RTSTRUCT", at or below `path`."""
    files = filter(is_dicom, _files(path))
    return [file for file in files if read_header_so_far(file)[0].get("Modality") in modalities]


def _refuse_missing(dicomdir: Path, uid: str | None) -> None:
    """Raise if a DICOMDIR lists a file of this series that is not there."""
    present = {str(file).casefold().removesuffix(".dcm") for file in _files(dicomdir.parent)}
    listed = None  # The records of a series' files follow its own.
    for record in read_header(dicomdir).get("DirectoryRecordSequence") or ():
        listed = record.get("SeriesInstanceUID", listed)
        if listed == uid and record.get("ReferencedFileID"):
            file = dicomdir.parent.joinpath(*np.ravel(record.ReferencedFileID))
            if str(file).casefold().removesuffix(".dcm") not in present:
                raise ValueError(f"{file} is missing, though {dicomdir} lists it in the series")


def _series_identity(frame: Frame) -> tuple[str | None, ...]:
    return tuple(frame.header.get(key) for key in ("SeriesInstanceUID", "SOPClassUID", "Modality"))


def _is_warped_output(frame: Frame, folder: Path) -> bool:
    """Whether a frame is a derived one in a subfolder of the kind that `write_series` fills."""
    home = frame.path.parent
    return _is_derived(frame) and home != folder and home.suffix.lower() == ".dicom"


def _is_derived(frame: Frame) -> bool:
    return "DERIVED" in frame.header.get("ImageType", ())


def _is_companion(volume: list[Frame]) -> bool:
    """Whether it is what comes with a scan: a dose, a segmentation or a screenshot."""
    modality = volume[0].header.get("Modality")
    is_picture = len(volume) == 1 and not volume[0].calibrated
    return modality in _ABOUT_AN_IMAGE or (modality in _ALWAYS_CALIBRATED and is_picture)


def survey(path: Path) -> Survey:
    """Read every header at or below `path`. Copies of a file count once."""
    by_series: dict[tuple[int, str | None], list[Frame]] = defaultdict(list)
    faults: dict[str | None, str] = {}
    seen: dict[object, Dataset] = {}
    others, strays, named_alike = set(), [], defaultdict(set)
    for file in _files(path):
        if not is_dicom(file):
            strays.append(file)
            continue
        with decoding(file):
            header, is_whole = read_header_so_far(file)
            uid = header.get("SeriesInstanceUID")
            named_alike[_name_pattern(file)].add(uid)
            if not is_whole and not is_dicomdir(file):
                # The UID may itself be cut short, unless other elements follow it.
                is_known = any(tag > _SERIES_UID for tag in header.keys())  # noqa: SIM118
                lacks_pixels = "Rows" in header and not pixel_keyword(header)
                detail = ": it has no pixels" if lacks_pixels else ""
                faults[uid if is_known else None] = f"{file} is truncated{detail}"
                continue
            if not pixel_keyword(header):
                others.add(kind_name(header))
                continue
            try:
                frames = frames_of(file, header)
            except ValueError as error:  # It is raised only if its series is chosen.
                faults[uid] = str(error)
                continue
            # Some anonymisers give every slice the same UID, so that alone does not mark a copy.
            position = np.array(frames[0].position, float).tobytes()
            place = header.get("InstanceNumber"), str(header.get("EchoNumbers")), position
            key = int(header.get("SeriesNumber") or 0), uid
            first = seen.setdefault((key, header.get("SOPInstanceUID") or file, place), header)
            if first is header or _differ_in_pixels(first, header):
                by_series[key] += frames
    for file in (file for file in strays if not file.name.startswith(".")):
        for uid in named_alike.get(_name_pattern(file), ()):
            faults[uid] = (
                f"{file} is truncated or damaged: it is named like the DICOM files beside it, but "
                "is not one. If it is no slice, move it out of the folder"
            )
    return Survey(_name_volumes(by_series), faults, others)


def _name_pattern(file: Path) -> tuple[Path, str]:
    """What the files of a series share: their folder, and their name without its numbers."""
    return file.parent, _NUMBERING.sub("#", file.name.casefold())


def _differ_in_pixels(first: Dataset, second: Dataset) -> bool:
    """Whether two files' pixels differ. Files in different transfer syntaxes count as copies."""
    if first.file_meta.TransferSyntaxUID != second.file_meta.TransferSyntaxUID:
        return False
    one, other = (read_header(Path(header.filename)) for header in (first, second))
    return bool(one.get("PixelData") != other.get("PixelData"))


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
        if len(names) > 2:
            names = [f"{names[0]} to {names[-1]}"]
        for name in names:
            yield f"{name} ({description})"


def _describe(frames: list[Frame]) -> str:
    header = frames[0].header
    description = f" {str(header.SeriesDescription)!r}" if header.get("SeriesDescription") else ""
    echo = f", TE {header.EchoTime} ms" if header.get("EchoTime") else ""
    size = " x ".join(map(str, (*frames[0].size, len(frames))))
    return f"{header.get('Modality', 'image')}{description}{echo}, {size}"
