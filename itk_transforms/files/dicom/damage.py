"""Files that are cut short or damaged, which pydicom reads as far as it can."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_dataset, read_preamble
from pydicom.uid import DeflatedExplicitVRLittleEndian

from itk_transforms.files.limits import DEFLATE_RATIO, inflates_to

_META_GROUP, _PIXEL_GROUP = 0x0002, 0x7FE0
_MOST_INFLATED = 2 * 2**30  # bytes
_UNDEFINED_LENGTH = 0xFFFFFFFF
_ELEMENT_HEADER = 8  # bytes
_SMALLEST, _LARGEST = 1e-6, 1e5  # No scanner measures lengths beyond these, in mm.
_MALFORMED = (
    *(BytesLengthException, InvalidDicomError, EOFError, struct.error, zlib.error),
    *(ArithmeticError, AttributeError, LookupError, RuntimeError, StopIteration, TypeError),
)


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn what a malformed element raises into a ValueError that names the file.

    pydicom decodes an element when it is first used, so this must surround the use of a header too.
    Its warnings about non-standard values are dropped, because they quote the patient's details.
    """
    with warnings.catch_warnings(), np.errstate(over="raise", divide="raise"):
        warnings.filterwarnings("ignore", module="pydicom|highdicom")
        try:
            yield
        except _MALFORMED as error:
            raise damaged(path, error) from None


def damaged(path: Path, cause: object) -> ValueError:
    return ValueError(f"{path} is truncated or damaged: {' '.join(str(cause).split())}")


def check_inflation(path: Path) -> None:
    """Refuse a deflated file that is too large, since pydicom inflates all of it at once."""
    if path.stat().st_size * DEFLATE_RATIO < _MOST_INFLATED:
        return
    with decoding(path), path.open("rb") as file:
        read_preamble(file, force=True)
        meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag >> 16 != _META_GROUP)
        is_deflated = meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian
        if is_deflated and inflates_to([file.read()], _MOST_INFLATED, is_raw=True):
            raise ValueError(
                f"{path} inflates to {_MOST_INFLATED // 2**30} GiB or more: save it uncompressed"
            )


def are_coordinates(values: ArrayLike) -> bool:
    """Whether these are all numbers that a position in mm could have."""
    return bool((np.abs(values) < _LARGEST).all())


def are_spacings(values: ArrayLike) -> bool:
    return are_coordinates(values) and bool(np.min(values) > _SMALLEST)


def ends_inside_an_element(path: Path, header: Dataset) -> bool:
    """Whether a file that was just read holds less than its elements declare.

    Whatever follows whole pixels is padding. pydicom itself finds the cut in an element of
    undefined length, and zlib in a deflated file.
    """
    if not header or header.file_meta.TransferSyntaxUID == DeflatedExplicitVRLittleEndian:
        return False
    tags = list(header.keys())  # in the file's order
    pixels = [tag for tag in tags if tag >> 16 == _PIXEL_GROUP]
    last = header.get_item((pixels or tags)[-1], keep_deferred=True)
    if not isinstance(last, RawDataElement) or last.length == _UNDEFINED_LENGTH:
        return False
    left = path.stat().st_size - last.value_tell - last.length
    if pixels or not 0 < left < _ELEMENT_HEADER:
        return left < 0
    return any(path.read_bytes()[-left:])  # Zeros are padding.
