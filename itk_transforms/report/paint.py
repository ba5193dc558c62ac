"""Colours, and arrays in the forms that a page can hold."""

import base64
import io
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from itk_transforms.points.arrays import Floats

Ramp = Sequence[tuple[float, float, float]]


def coloured(level: Floats, ramp: Ramp, opacity: Floats) -> np.ndarray:
    """Levels from 0 to 1 as RGBA bytes."""
    stops = np.linspace(0, 1, len(ramp))
    channels = [np.interp(np.nan_to_num(level), stops, each) for each in np.transpose(ramp)]
    return as_bytes(np.stack([*channels, opacity], axis=-1))


def css(ramp: Ramp) -> str:
    colours = ", ".join("#" + as_bytes(np.array(colour)).tobytes().hex() for colour in ramp)
    return f"background: linear-gradient(90deg, {colours})"


def encoded(pixels: np.ndarray, quality: int | None = None) -> bytes:
    """Grey, RGB or RGBA bytes as a JPEG file of this quality, or else as PNG."""
    file, picture = io.BytesIO(), Image.fromarray(pixels)
    if quality is None:
        picture.save(file, "png", compress_level=1)
    else:
        picture.save(file, "jpeg", quality=quality, subsampling=0)
    return file.getvalue()


def data_url(pixels: np.ndarray, quality: int | None = None) -> str:
    text = base64.b64encode(encoded(pixels, quality)).decode()
    return f"data:image/{'png' if quality is None else 'jpeg'};base64,{text}"


def deflated(values: np.ndarray) -> str:
    """An array's bytes as text, which the script's `inflate` reads."""
    return base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()


def as_bytes(values: Floats) -> np.ndarray:
    return np.asarray(255 * values.clip(0, 1) + 0.5).astype(np.uint8)
