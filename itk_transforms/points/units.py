"""Units of length, and what an image's axes measure where that is not ITK's millimetres."""

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Floats

# By symbol: millimetres, and other spellings, of which OME-Zarr's comes first.
_LENGTHS: dict[str, tuple[float, str, *tuple[str, ...]]] = {
    "Å": (1e-7, "angstrom", "\u212b"),
    "nm": (1e-6, "nanometer", "nanometre"),
    "µm": (1e-3, "micrometer", "micrometre", "micron", "um", "\u03bcm", r"\u00b5m"),
    "mm": (1.0, "millimeter", "millimetre"),
    "cm": (10.0, "centimeter", "centimetre"),
    "inch": (25.4, "inch", "inches", "in"),
    "m": (1e3, "meter", "metre"),
}
MILLIMETRES = {unit: entry[0] for unit, entry in _LENGTHS.items()}
NAMES = {unit: entry[1] for unit, entry in _LENGTHS.items()}


def symbol(name: str | None) -> str:
    """The symbol of a unit of length, however it is spelled; "px" for anything else.

    >>> symbol("microns"), symbol("pixel")
    ('µm', 'px')
    """
    word = (name or "").strip().lower()
    for unit, (_, *spellings) in _LENGTHS.items():
        if {word, word.removesuffix("s")} & {unit.lower(), *spellings}:
            return unit
    return "px"


@dataclass(frozen=True)
class Calibration:
    """An image's axes as Fiji, BigWarp and QuPath measure them. Entries are ordered x, y, z.

    ITK and Slicer read no calibration, and the physical space is theirs. This relates the two.
    """

    scale: tuple[float, ...]  # How many of `units` one unit of the physical space is.
    units: tuple[str, ...]  # As `symbol` gives them.
    measured: bool = True  # Whether it is the specimen's size, not a print's or a pixel count.
    origin: tuple[float, ...] = ()  # ImageJ's, if it has one.

    def scale_in(self, unit: str) -> Floats:
        """`scale` with every axis in one unit; NaN for an axis that has no unit of length."""
        millimetres = [MILLIMETRES.get(own, np.nan) for own in self.units]
        return np.multiply(self.scale, millimetres) / MILLIMETRES[unit]
