"""Reading any TIFF, slides included, through tifffile. The spacing is the one that ITK gives."""

import logging
import math
import struct
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4
from xml.etree import ElementTree

import numpy as np
import tifffile

from itk_transforms.files.errors import as_damage
from itk_transforms.files.large import tiff_metadata
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.large.tiff_parts import has_plain_pages, read_part
from itk_transforms.files.limits import check_geometry
from itk_transforms.files.orientation import BACKWARDS, SIDEWAYS
from itk_transforms.points.units import Calibration
from itk_transforms.voxels import palettes
from itk_transforms.voxels.arrays import voxel_type
from itk_transforms.voxels.grid import Grid, covering

_AXES = {"X": "x", "Y": "y", "Z": "z", "I": "z", "Q": "z", "C": "c", "S": "c", "T": "t"}
_CMYK, _YCBCR, _LAB = 5, 6, 8  # Values of PhotometricInterpretation (TIFF 6.0).
_JPEGS = (6, 7, 33003, 33005, 34712)  # The values of Compression for JPEG and JPEG 2000.
_LARGE_TILE = 2**28  # A tile of up to so many bytes is accepted, however small its picture is.
_last = threading.local()


def levels(path: Path) -> list[StoredLevel]:
    """Each resolution of each image, finest first, and with labels and overviews last."""
    with _opened(path) as file:
        found = [
            level
            for number, image in enumerate(file.series)
            if not image.is_multifile or any(page and page.parent is file for page in image)
            for level in _levels(path, file, image, number)
        ]
    if not found:
        raise ValueError(f"{path} is truncated, or holds no image")
    return sorted(found, key=lambda level: level.is_overview)


def parts(path: Path) -> set[Path]:
    """The files that hold the pixels. An OME-TIFF may have several."""
    with _opened(path) as file:
        pages = (page for image in file.series if image.is_multifile for page in image if page)
        return {path, *(Path(page.parent.filehandle.path) for page in pages)}


def _levels(path: Path, file: Any, image: Any, number: int) -> Iterator[StoredLevel]:
    page, metadata = image.keyframe, tiff_metadata.read(file, image)
    spacing, size = [*tiff_metadata.itk_spacing(page), 1.0], list(metadata.size)
    letters = _AXES
    if page.tags.valueof("Orientation") in SIDEWAYS:
        letters = _AXES | {"X": "y", "Y": "x"}
        spacing[:2], size[:2] = spacing[1::-1], size[1::-1]
    for index, each in enumerate(image.levels):
        axes = "".join(letters.get(name, "?") for name in each.axes)
        lengths = dict(zip(axes, each.shape, strict=True))
        if page.photometric == _CMYK:  # It is read as RGB.
            lengths["c"] = 3
        counts = tuple(lengths.get(axis, 1) for axis in ("xyz" if "z" in axes else "xy"))
        if index == 0:
            n = len(counts)
            scale = tuple(np.divide(size, spacing)[:n].tolist())
            units = Calibration(scale, metadata.units[:n], metadata.measured, metadata.origin[:n])
            extent = Grid(counts, np.zeros(n), np.array(spacing[:n]), np.eye(n), units)
            check_geometry(path, extent.origin, extent.pixel_size, extent.direction)
        yield StoredLevel(
            path,
            partial(_open, path, uuid4(), number, index, metadata.rescale),
            axes,
            tuple(lengths[axis] for axis in axes),
            voxel_type(_rescaled(np.zeros(0, image.dtype), metadata.rescale).dtype),
            covering(extent, counts),
            palettes.kind_of(metadata.description.palette),
            metadata.description,
            metadata.period,
            image=number,
            is_overview=tiff_metadata.is_overview(file, image),
            why_unreadable=_why_unreadable(path, each, axes),
        )


def _why_unreadable(path: Path, image: Any, axes: str) -> str:
    """Why the pixels cannot be read, if they cannot."""
    page = image.keyframe
    if "?" in axes or len(set(axes)) < len(axes):
        names = ", ".join(tifffile.TIFF.AXES_NAMES.get(name, name) for name in image.axes)
        return f"has the axes {names}: expected space, time and one axis of channels"
    if image.kind == "generic" and "z" in axes and (image.parent.is_ome or image.parent.is_imagej):
        return "is truncated or damaged: its pages are not the planes that its description lists"
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        return f"is compressed as {name}, which gpwarp does not read"
    is_decoded = page.photometric == _YCBCR and page.compression in _JPEGS
    if page.photometric in (_YCBCR, _LAB) and not is_decoded:
        return f"is in {page.photometric.name} colour, which gpwarp does not read: save it as RGB"
    if math.prod(page.chunks) * image.dtype.itemsize > max(2 * page.nbytes, _LARGE_TILE):
        return "is damaged: its tiles are far larger than its picture"
    if image.dataoffset is not None:
        end = image.dataoffset + image.nbytes
    elif any(each is None for each in image):
        return "lacks some of its planes: it is truncated, or one of its files is missing"
    elif len(page.dataoffsets) < math.prod(page.chunked):  # tifffile would fill in zeros.
        return "is truncated or damaged: it lists fewer strips or tiles than its size takes"
    else:
        last = image[-1]
        ends = np.add(last.dataoffsets, last.databytecounts)
        end = ends.max(initial=0) if Path(last.parent.filehandle.path) == path else 0
    return "is truncated: it ends before its pixels do" if end > path.stat().st_size else ""


@dataclass(frozen=True)
class _Pixels:
    """A level's array."""

    series: Any
    level: int
    rescale: tuple[float, float]

    def __getitem__(self, where: tuple[Any, ...]) -> np.ndarray:
        return _rescaled(self._stored(where), self.rescale)

    def _stored(self, where: tuple[Any, ...]) -> np.ndarray:
        image = self.series.levels[self.level]
        page, file = image.keyframe, image.parent
        backwards = BACKWARDS.get(page.tags.valueof("Orientation"), "")
        is_whole = all(at == slice(0, n) for at, n in zip(where, image.shape, strict=True))
        if image.dataoffset is not None:  # Stored plainly, perhaps as one huge strip.
            dtype = file.byteorder + image.dtype.char
            array = np.memmap(file.filehandle.path, dtype, "r", image.dataoffset, image.shape)
        elif is_whole or backwards or page.photometric == _CMYK or not has_plain_pages(image):
            array = image.asarray().reshape(image.shape)
        else:
            return read_part(image, where)
        if page.photometric == _CMYK:
            white = np.iinfo(array.dtype).max
            light = np.moveaxis(white - array, image.axes.index("S"), 0)
            colours = (light[:3] * (light[3] / white)).round()
            array = np.moveaxis(colours.astype(array.dtype), 0, image.axes.index("S"))
        return np.asarray(np.flip(array, tuple(map(image.axes.index, backwards)))[where])


def _rescaled(stored: np.ndarray, rescale: tuple[float, float]) -> np.ndarray:
    """The values that ImageJ shows, given a slope and an intercept."""
    if rescale == (1, 0):
        return stored
    if rescale == (1, -(2**15)) and voxel_type(stored.dtype) == np.uint16:  # ImageJ's int16.
        return np.asarray(stored ^ np.uint16(2**15)).view(np.int16)
    return stored.astype(np.float32) * np.float32(rescale[0]) + np.float32(rescale[1])


@contextmanager
def _open(
    path: Path, key: UUID, number: int, level: int, rescale: tuple[float, float]
) -> Iterator[_Pixels]:
    """A level's array. No file stays open between two reads.

    Parsing takes a time in proportion to the pages, and so would each frame's read. So each thread
    keeps what it has parsed for the last level that it read, which `key` identifies.
    """
    if getattr(_last, "key", None) == key:
        with _as_damage(path), closing(_last.file.filehandle) as handle:
            handle.open()
            yield _Pixels(_last.file.series[number], level, rescale)
        return
    with _opened(path, is_checked=True) as file:
        yield _Pixels(file.series[number], level, rescale)
    _last.key, _last.file = key, file


@contextmanager
def _opened(path: Path, is_checked: bool = False) -> Iterator[Any]:
    with _as_damage(path):
        # A Micro-Manager stack is read as OME-TIFF, which makes each stage position an image.
        with tifffile.TiffFile(path, is_mmstack=False) as file:
            if not is_checked:
                _refuse_loop(file)
            if not (options := _reopening_options(path, file)):
                yield file
                return
        with tifffile.TiffFile(path, is_mmstack=False, **options) as file:
            yield file


def _refuse_loop(file: Any) -> None:
    """Refuse pages that point to one another in a loop, which tifffile would follow for ever."""
    handle, layout, seen = file.filehandle, file.tiff, set()
    offset = file.pages.first.offset if file.pages else 0
    with suppress(struct.error, OSError):  # tifffile tells of a file that ends early.
        while 0 < offset < handle.size:
            seen.add(offset)
            handle.seek(offset)
            (tags,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
            handle.seek(min(handle.tell() + tags * layout.tagsize, handle.size))
            (offset,) = struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))
            if offset in seen:
                raise ValueError("its pages point to one another in a loop")


def _reopening_options(path: Path, file: Any) -> dict[str, Any]:
    """Options to open the file again with, if tifffile would otherwise give a single plane."""
    if file.is_ome and (xml := _repaired_ome_xml(path, file.ome_metadata)):
        return {"omexml": xml}
    if file.is_shaped and len(file.series) == len(file.pages) > 1:  # A stack saved page by page.
        return {"is_shaped": False}
    return {}


def _repaired_ome_xml(path: Path, xml: str) -> str | None:
    """OME-XML to use if the file's own is kept elsewhere, or may name the file by a former name.

    tifffile identifies the file that it opened by the UUID of the XML's root, so that is set.
    """
    root = ElementTree.fromstring(xml)
    own, named = root.get("UUID"), root.findall(".//{*}TiffData/{*}UUID")
    if (elsewhere := root.find("{*}BinaryOnly")) is not None:
        other = path.with_name(Path(elsewhere.get("MetadataFile", "")).name)
        is_text = other.suffix.lower() in (".ome", ".xml")
        root = ElementTree.fromstring(
            other.read_bytes() if is_text else tifffile.tiffcomment(other)
        )
    elif own or len({uuid.text for uuid in named}) != 1:
        return None
    else:
        own = named[0].text
    root.set("UUID", own or "")
    return ElementTree.tostring(root, "unicode")


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    """Raise for the errors that tifffile only logs, such as pages that end early."""
    errors, thread = [], threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage().partition("> ")[2])
        return record.thread != thread

    tifffile.logger().addFilter(note)
    with as_damage(path, "TIFF", tifffile.TiffFileError, AssertionError):
        try:
            yield
        except NotImplementedError as error:
            raise ValueError(
                f"{path} is a kind of TIFF that gpwarp does not read: {error}"
            ) from None
        finally:
            tifffile.logger().removeFilter(note)
        if errors:
            raise EOFError(errors[0])
