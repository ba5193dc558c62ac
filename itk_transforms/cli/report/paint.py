"""The report's pictures. Arrays are (rows, columns) or (rows, columns, RGB), from 0 to 1."""

import base64
import io
from collections.abc import Callable

import numpy as np
from PIL import Image

from itk_transforms.points.arrays import Floats

RAMP = ("#2c1e6b", "#2a6f97", "#2fa58a", "#b5d342", "#ffe95c")  # from sure to unsure
_GRID, _FOLD = np.array([1.0, 0.85, 0.3]), np.array([1.0, 0.1, 0.15])
_CELLS = 18  # of the deformed grid, across
_SQUARES = 8  # of the checkerboard


class Window:
    """An image's grey values as ink: 0 for its background, dark or bright, and 1 for the most."""

    def __init__(self, slices: list[Floats], bright: bool) -> None:
        values = np.concatenate([grey[np.isfinite(grey)] for grey in slices])
        low, high = np.percentile(values, [0.5, 99.5]) if len(values) else (0, 0)
        if low == high and len(values):
            low, high = values.min(), values.max()
        self.bright = bright
        self.start, self.width = (high, low - high) if self.bright else (low, high - low)

    def ink(self, grey: Floats) -> Floats:
        return np.asarray(np.nan_to_num((grey - self.start) / (self.width or 1)).clip(0, 1))

    def shade(self, ink: Floats) -> Floats:
        return 1 - ink if self.bright else ink


def matched(inks: list[Floats], to: list[Floats]) -> Callable[[Floats], Floats]:
    """A curve that gives one image's ink nearly the other's histogram, whatever its stain."""
    levels = np.linspace(0, 1, 65)
    own, wanted = (
        np.quantile(np.concatenate([ink.ravel()[::3] for ink in side]), levels)
        for side in (inks, to)
    )
    own, first = np.unique(own, return_index=True)  # A flat background is one step, and stays low.
    return lambda ink: 0.85 * np.interp(ink, own, wanted[first]) + 0.15 * ink


def overlay(fixed: Floats, moving: Floats, window: Window) -> Floats:
    """Ink of the fixed image in magenta and of the moving one in green: grey where they agree."""
    channels = [moving, fixed, moving] if window.bright else [fixed, moving, fixed]
    return window.shade(np.dstack(channels))


def checkerboard(fixed: Floats, moving: Floats, window: Window) -> Floats:
    squares = np.indices(fixed.shape) * _SQUARES // max(fixed.shape)
    return window.shade(np.where(squares.sum(axis=0) % 2, moving, fixed))


def deformed_grid(grey: Floats, across: Floats, down: Floats, determinant: Floats) -> Floats:
    """Lines of constant moving coordinates, given in pixels, and red wherever the warp folds."""
    cell, lines = max(grey.shape) / _CELLS, np.zeros(grey.shape)
    for coordinate in (across, down):
        slope = np.hypot(*np.gradient(coordinate)) + 1e-9
        distance = abs((coordinate + cell / 2) % cell - cell / 2) / slope
        lines = np.maximum(lines, (max(grey.shape) / 900 + 0.6 - distance).clip(0, 1))
    picture = _blend(0.55 * grey[..., None], _FOLD, np.where(determinant <= 0, 0.8, 0))
    return _blend(picture, _GRID, 0.9 * lines)


def heat(grey: Floats, level: Floats, tissue: Floats) -> Floats:
    """`level` in the colours of `RAMP`, with the anatomy showing through; faint beyond it."""
    ramp = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP]) / 255
    colours = np.dstack([np.interp(level, np.linspace(0, 1, len(ramp)), stops) for stops in ramp.T])
    grey = grey[..., None]
    return _blend(grey, colours * (0.6 + 0.4 * grey) + 0.1 * grey, 0.15 + 0.85 * tissue)


def enlarged(values: Floats, size: tuple[int, int]) -> Floats:
    """Interpolate linearly, right up to the edges."""
    image = Image.fromarray(np.pad(values, 1, "reflect", reflect_type="odd").astype(np.float32))
    within = 1, 1, image.width - 1, image.height - 1
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, within))


def data_url(picture: Floats) -> str:
    file = io.BytesIO()
    pixels = (255 * picture.clip(0, 1) + 0.5).astype(np.uint8)
    Image.fromarray(pixels).save(file, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _blend(picture: Floats, colour: Floats, opacity: Floats) -> Floats:
    return picture + (colour - picture) * opacity[..., None]
