"""DICOM: series, radiotherapy objects, segmentations and registrations.

The modules import pydicom, which is slow. What is here can be used without it.

Citations such as "PS3.3 C.8.8.3" are to a part and a section of the DICOM standard.
"""

from pathlib import Path


def is_dicom(path: Path) -> bool:
    """Whether the file has DICOM's preamble or, as old files do, begins with group 0008."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2], start[3:4]) == (b"\x08\x00", b"\x00")


def is_dicomdir(path: Path) -> bool:
    """Whether it is named as the index of a file set (PS3.10)."""
    return path.name.upper() == "DICOMDIR"
