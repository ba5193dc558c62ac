"""The report's pictures. Each is one layer, and the browser lays them over each other."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from itk_transforms.points.arrays import Floats

Ramp = Sequence[tuple[float, float, float]]

_LEVELS = np.linspace(0, 1, 65)
_OWN_CONTRAST = 0.15  # The share of it that an image keeps when it takes on another's histogram.
_CELLS = 18  # Of the deformed grid, across.
_SAMPLE = 2**17  # Pixels, for a histogram.


@dataclass(frozen=True)
class Window:
    """An image's grey values as ink: 0 for its background, dark or bright, and 1 for the most."""

    start: float
    width: float
    histogram: Floats  # The ink at each of `_LEVELS`.

    @classmethod
    def of(cls, slices: Sequence[Floats], bright: bool, beside: Sequence[Floats]) -> Window:
        """Histograms compare only over the same pixels, so it omits those that `beside` lacks."""
        values, others = _sample(slices), _sample(beside)
        known = np.isfinite(values)
        shared = values[known & np.isfinite(others)]
        values = values[known] if known.any() else np.zeros(1)
        low, high = np.percentile(values, [0.5, 99.5])
        if low == high:
            low, high = values.min(), values.max()
        start, width = (high, low - high) if bright else (low, high - low)
        inks = (((shared if len(shared) else values) - start) / (width or 1)).clip(0, 1)
        return cls(float(start), float(width or 1), np.quantile(inks, _LEVELS))

    def shades(self, grey: Floats, like: Window) -> np.ndarray:
        """Bytes with the background and nearly the histogram of another image's window."""
        own, first = np.unique(self.histogram, return_index=True)  # A flat background stays low.
        ink = np.linspace(0, 1, 256)
        if like is not self:
            ink += (1 - _OWN_CONTRAST) * (np.interp(ink, own, like.histogram[first]) - ink)
        table = _bytes(1 - ink if like.width < 0 else ink)
        levels = np.fmax((grey - self.start) * (255 / self.width) + 0.5, 0)  # NaN becomes 0.
        return np.asarray(table[np.minimum(levels, 255).astype(np.uint8)])


def coloured(level: Floats, ramp: Ramp, opacity: Floats) -> np.ndarray:
    """Levels from 0 to 1 as RGBA bytes."""
    stops = np.linspace(0, 1, len(ramp))
    channels = [np.interp(np.nan_to_num(level), stops, each) for each in np.transpose(ramp)]
    return _bytes(np.stack([*channels, opacity], axis=-1))


def css(ramp: Ramp) -> str:
    colours = ", ".join("#" + _bytes(np.array(colour)).tobytes().hex() for colour in ramp)
    return f"background: linear-gradient(90deg, {colours})"


def grid_lines(places: Floats, size: tuple[int, int]) -> str:
    """An SVG path along which `places`, (rows, columns, 2) in pixels, pass the lines of a grid.

    It is drawn in a picture of this size. A fold is passed over: the Jacobian's map shows it.
    """
    cell, path = max(size) / _CELLS, []
    xs, ys = ((np.arange(n) + 0.5) * s / n for n, s in zip(places.shape[1::-1], size, strict=True))
    families = (places[..., 0], xs, ys), (places[..., 1].T, ys, xs)
    for axis, (values, along, across) in enumerate(families):
        rising = values * np.sign(values[:, -1].sum() - values[:, 0].sum())
        values = np.maximum.accumulate(rising, axis=1)
        low, high = values.min(), values.max()
        levels = cell * np.arange(np.ceil(low / cell), min(high / cell, low / cell + 4 * _CELLS))
        crossings = np.array([np.interp(levels, row, along, np.nan, np.nan) for row in values])
        points = np.stack(np.broadcast_arrays(crossings.T, across)[:: 1 - 2 * axis], axis=-1)
        for line, known in zip(points, ~np.isnan(crossings.T), strict=True):
            if numbers := line[known].ravel().tolist():
                path.append("M" + "%.1f " * len(numbers) % tuple(numbers))
    return "".join(path)


def data_url(pixels: np.ndarray) -> str:
    """Grey or RGB bytes as JPEG, and RGBA as PNG."""
    file, kind = io.BytesIO(), "png" if pixels.shape[2:] == (4,) else "jpeg"
    Image.fromarray(pixels).save(file, kind, quality=85, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _sample(slices: Sequence[Floats]) -> Floats:
    return np.concatenate([grey.ravel()[:: grey.size // _SAMPLE | 1] for grey in slices])


def _bytes(values: Floats) -> np.ndarray:
    return np.asarray(255 * values.clip(0, 1) + 0.5).astype(np.uint8)
