"""Colours, and arrays in the forms that a page can hold."""

from __future__ import annotations

import base64
import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from itk_transforms.points.arrays import Floats

Ramp = Sequence[tuple[float, float, float]]

_LEVELS = np.linspace(0, 1, 65)
_OWN_CONTRAST = 0.15  # The share of its own contrast that an image keeps in histogram matching.
_SAMPLE = 2**17  # Pixels, for a histogram.


@dataclass(frozen=True)
class Window:
    """An image's grey values as ink: 0 for its background, dark or bright, and 1 for the most."""

    start: float
    width: float
    histogram: Floats  # The background's ink, 0, and then the ink at each of `_LEVELS`.

    @classmethod
    def of(cls, slices: Sequence[Floats], bright: bool, beside: Sequence[Floats]) -> Window:
        """The window of some slices.

        Histograms compare only over the same pixels, so this one omits those that are NaN in the
        slices `beside` them.
        """
        values, others = _sample(slices), _sample(beside)
        known = np.isfinite(values)
        shared = values[known & np.isfinite(others)]
        values = values[known] if known.any() else np.zeros(1)
        low, high = np.percentile(values, [0.5, 99.5])
        if low == high:
            low, high = values.min(), values.max()
        start, width = (high, low - high) if bright else (low, high - low)
        width = width or 1
        compared = shared if len(shared) else values
        inks = ((compared - start) / width).clip(0, 1)
        return cls(float(start), float(width), np.r_[0, np.quantile(inks, _LEVELS)])

    def shades(self, grey: Floats, like: Window) -> np.ndarray:
        """Histogram matching: bytes with the background and nearly the histogram of `like`."""
        own, first = np.unique(self.histogram, return_index=True)  # A flat background stays low.
        ink = np.linspace(0, 1, 256)
        if like is not self:
            ink += (1 - _OWN_CONTRAST) * (np.interp(ink, own, like.histogram[first]) - ink)
        table = as_bytes(1 - ink if like.width < 0 else ink)
        levels = np.fmax((grey - self.start) * (255 / self.width) + 0.5, 0)  # NaN becomes 0.
        return np.asarray(table[np.minimum(levels, 255).astype(np.uint8)])


def coloured(level: Floats, ramp: Ramp, opacity: Floats) -> np.ndarray:
    """Levels from 0 to 1 as RGBA bytes."""
    stops = np.linspace(0, 1, len(ramp))
    channels = [np.interp(np.nan_to_num(level), stops, each) for each in np.transpose(ramp)]
    return as_bytes(np.stack([*channels, opacity], axis=-1))


def magenta_and_green(first: np.ndarray, second: np.ndarray, bright: bool) -> np.ndarray:
    """Two grey pictures as one, which is grey where they agree."""
    return np.stack([second, first, second] if bright else [first, second, first], axis=-1)


def css(ramp: Ramp) -> str:
    colours = ", ".join("#" + as_bytes(np.array(colour)).tobytes().hex() for colour in ramp)
    return f"background: linear-gradient(90deg, {colours})"


def encoded(pixels: np.ndarray, quality: int | None) -> bytes:
    """Bytes as a JPEG file of this quality, or else as PNG, which may also hold RGBA."""
    file, picture = io.BytesIO(), Image.fromarray(pixels)
    if quality is None:
        picture.save(file, "png", compress_level=1)
    else:
        picture.save(file, "jpeg", quality=quality, subsampling=0)
    return file.getvalue()


def data_url(pixels: np.ndarray, quality: int | None = 85) -> str:
    """The same file as the address of a picture."""
    text = base64.b64encode(encoded(pixels, quality)).decode()
    return f"data:image/{'png' if quality is None else 'jpeg'};base64,{text}"


def deflated(values: np.ndarray) -> str:
    """An array's bytes as text, which the script's `inflate` reads."""
    return base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()


def _sample(slices: Sequence[Floats]) -> Floats:
    """Pixels from all over the slices. The stride is odd, so as not to keep to a few columns."""
    return np.concatenate([grey.ravel()[:: (grey.size // _SAMPLE) | 1] for grey in slices])


def as_bytes(values: Floats) -> np.ndarray:
    return np.asarray(255 * values.clip(0, 1) + 0.5).astype(np.uint8)
