"""What a TIFF says of its pixels' size and its channels, as Fiji and QuPath take it.

Fiji opens OME-TIFF and slides through Bio-Formats, which gives every size in micrometres, and any
other TIFF with ImageJ's own reader (TiffDecoder and FileOpener).
"""

import re
import warnings
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

import numpy as np

from itk_transforms.files.large.level import OVERVIEW
from itk_transforms.points.units import MILLIMETRES, symbol
from itk_transforms.voxels.description import Description

RESOLUTION_UNITS = {2: "inch", 3: "cm"}
_SCREEN_DPI = 72  # ImageJ treats this resolution as no calibration.
# ImageJ converts pixels of up to so many cm to µm. The second limit is for files that it saved.
_MICROSCOPIC, _MICROSCOPIC_IN_IMAGEJ = 1e-3, 1e-4
_MICRONS_IN_CM = 1e4
_WHITE_IS_ZERO, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 2, 3, 5, 6  # Photometric interpretations.
_STRAIGHT_LINE, _NO_FUNCTION = 0, 20  # ImageJ's calibration functions.
_TIMES = {"sec": "s", "msec": "ms", "usec": "µs", "hr": "h"}  # ImageJ's spellings.
# A slice's label is often a file's name or a whole DICOM header, and either may name a patient.
_NOT_A_NAME = re.compile(r"\n|\b[czt]:\d+/\d+|\.[a-z]\w{1,3}$", re.IGNORECASE)


@dataclass(frozen=True)
class Metadata:
    """Of an image at its full resolution. `size` and `units` are ordered x, y, z."""

    size: tuple[float, ...] = (1.0, 1.0, 1.0)
    units: tuple[str, ...] = ("px", "px", "px")
    measured: bool = False
    origin: tuple[float, ...] = ()
    period: float = 1.0
    rescale: tuple[float, float] = (1.0, 0.0)  # The slope and intercept of the stored values.
    description: Description = field(default_factory=Description)


def itk_spacing(page: Any) -> list[float]:
    """x and y in the physical space: millimetres if the resolution has a unit, and otherwise 1."""
    unit = RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit"))
    if not unit:
        return [1.0, 1.0]
    return [MILLIMETRES[unit] / n if n > 0 else 1.0 for n in page.resolution]


def read(file: Any, image: Any) -> Metadata:
    """The metadata of one of the file's series."""
    page = image.keyframe
    if image.kind == "ome":
        found = _ome(file, image)
    elif image.kind == "scn":
        found = _in_microns([n / 1e3 for n in _leica_view(file, image)[1] / page.shaped[3:1:-1]])
    elif image.kind == "svs" and (mpp := re.search(r"\|MPP = ([\d.]+)", page.description)):
        found = _in_microns([float(mpp[1])] * 2)
    else:
        found = _imagej(page, file.imagej_metadata or {})
    shown: dict[str, Any] = {
        "rgb": page.photometric in (_RGB, _CMYK, _YCBCR) and page.samplesperpixel in (3, 4),
        "inverted": page.photometric == _WHITE_IS_ZERO,
    }
    if page.photometric == _PALETTE and page.colormap is not None and "C" not in image.axes:
        is_16_bit = page.colormap.max() > 255  # As TIFF requires, but some writers store 8 bits.
        shown["palette"] = (page.colormap.T >> 8 if is_16_bit else page.colormap.T).tolist()
    if image.kind == "qpi" and "C" in image.axes:
        documents = (ElementTree.fromstring(each.aspage().description) for each in image.pages)
        shown["channels"] = [document.findtext("Name", "") for document in documents]
    return replace(found, description=replace(found.description, **shown))


def is_overview(file: Any, image: Any) -> bool:
    """Whether a series is a thumbnail, a label, or the photograph of a whole glass slide."""
    if image.kind == "scn":
        return bool(np.array_equal(*_leica_view(file, image)))
    return bool(OVERVIEW.match(image.name or "") or image.keyframe.is_reduced)


def imagej_size(resolution: Any, tag: int | None, unit: str | None) -> tuple[Any, str]:
    """ImageJ's pixel width and height, and their unit.

    `tag` is the ResolutionUnit. `unit` is the one in ImageJ's description, or None if ImageJ did
    not save the file.
    """
    size = 1 / np.where(np.greater(resolution, 0), resolution, 1)
    stated = RESOLUTION_UNITS.get(tag or 0, "")
    if (stated == "inch" and resolution[0] == _SCREEN_DPI) or (tag is None and unit is None):
        size, stated = np.ones(2), ""
    limit = _MICROSCOPIC if unit is None else _MICROSCOPIC_IN_IMAGEJ
    is_small = (stated if unit is None else unit) == "cm" and size[0] <= limit
    if is_small or (stated, unit) == ("cm", "um"):
        return size * _MICRONS_IN_CM, "µm"
    return size, symbol(stated if unit is None else unit)


def _imagej(page: Any, fields: dict[str, Any]) -> Metadata:
    saved = str(fields.get("unit", "")) if fields else None
    size, unit = imagej_size(page.resolution, page.tags.valueof("ResolutionUnit"), saved)
    depth = abs(float(fields.get("spacing", 0)))
    if saved == "cm" and unit == "µm" and depth != 1:
        depth *= _MICRONS_IN_CM
    others = [symbol(fields.get(f"{axis}unit", unit)) for axis in "yz"]
    count, labels = int(fields.get("channels", 1)), np.atleast_1d(fields.get("Labels", [])).tolist()
    # The slices' labels are the channels' names if they repeat for every slice and frame.
    are_names = count > 1 and labels == labels[:count] * (len(labels) // count)
    names = labels[:count] if are_names else []
    tables = np.reshape(fields.get("LUTs", []), (-1, 3, 256)).astype(np.uint8)
    time = str(fields.get("tunit", "sec"))
    origin = tuple(float(fields.get(f"{axis}origin", 0)) for axis in "xyz")
    # Any other unit is a print's resolution, unless ImageJ saved it.
    is_measured = unit == "µm" or (unit not in ("px", "inch") and bool(fields))
    return Metadata(
        (*size.tolist(), depth or 1.0),
        (unit, others[0], others[1] if depth else "px"),
        measured=is_measured,
        origin=origin if any(origin) else (),
        period=abs(float(fields.get("finterval") or 1)),
        rescale=_imagej_rescale(fields),
        description=Description(
            channels=["" if _NOT_A_NAME.search(name) else name for name in names],
            colours=[table[:, -1].tobytes().hex().upper() for table in tables],
            windows=np.reshape(fields.get("Ranges", []), (-1, 2)).tolist(),
            time_unit=_TIMES.get(time, time) if "finterval" in fields else "",
        ),
    )


def _imagej_rescale(fields: dict[str, Any]) -> tuple[float, float]:
    """ImageJ's calibration function, by which it also stores signed values such as a CT's."""
    function = fields.get("cf", _NO_FUNCTION)
    if function == _STRAIGHT_LINE:
        return float(fields["c1"]), float(fields["c0"])
    if function != _NO_FUNCTION:
        warnings.warn(
            "ImageJ shows this TIFF's values through a calibration curve, which is left out: the "
            "stored values are read. To keep the calibrated ones, convert it to 32-bit in ImageJ.",
            stacklevel=2,
        )
    return 1.0, 0.0


def _ome(file: Any, image: Any) -> Metadata:
    every = _ome_images(file.ome_metadata)
    if len(every) == len(file.series):
        element = every[file.series.index(image)]
    else:  # The files of some are missing.
        element = {each.get("Name"): each for each in every}[image.name]
    pixels = element.findall("{*}Pixels")[0]
    sizes = [
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * MILLIMETRES.get(symbol(pixels.get(f"PhysicalSize{axis}Unit", "µm")), 0)
        / MILLIMETRES["µm"]
        for axis in "XYZ"
    ]
    channels = pixels.findall("{*}Channel")
    colours = [channel.get("Color", "") for channel in channels]  # RGBA, as a signed integer.
    period = float(pixels.get("TimeIncrement", 0))
    description = Description(
        channels=[channel.get("Name", "") for channel in channels],
        colours=[f"{int(c) % 2**32 >> 8:06X}" for c in colours] if all(colours) else [],
        time_unit=pixels.get("TimeIncrementUnit", "s") if period > 0 else "",
    )
    return replace(_in_microns(sizes), period=max(period, 0) or 1.0, description=description)


@lru_cache(1)  # A plate has hundreds of images in one document.
def _ome_images(xml: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels/{*}TiffData/../..")


def _in_microns(sizes: list[float]) -> Metadata:
    """From sizes x, y and perhaps z. An unknown one is 0."""
    if not min(sizes[:2]) > 0:
        return Metadata()
    sizes = [*sizes, 0][:3]
    units = tuple("µm" if size > 0 else "px" for size in sizes)
    return Metadata(tuple(size if size > 0 else 1.0 for size in sizes), units, measured=True)


def _leica_view(file: Any, image: Any) -> tuple[np.ndarray, np.ndarray]:
    """The width and height, in nanometres, of the glass and of this image's part of it."""
    glass = ElementTree.fromstring(file.pages.first.description).findall("{*}collection")[0]
    view = glass.findall("{*}image/{*}view")[file.series.index(image)]
    first, second = (np.array([e.get("sizeX"), e.get("sizeY")], float) for e in (glass, view))
    return first, second
