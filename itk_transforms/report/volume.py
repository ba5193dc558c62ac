"""One image as the page holds it: every voxel as a byte, in pictures that a browser can decode."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Canvas
from itk_transforms.points.threads import in_parallel
from itk_transforms.report import paint
from itk_transforms.report.indices import matrix_of, padded_to_3d, point_at
from itk_transforms.report.planes import views
from itk_transforms.voxels.content import has_bright_background
from itk_transforms.voxels.grid import Grid, extended_dimension

_MOST_VOXELS = {2: 2**24, 3: 2**26}  # By dimension. A larger image is shrunk for the page.
_LONGEST = 2**14  # Pixels along the side of a picture that every browser decodes.
_SHEET = 2**20  # Pixels of one picture, which holds consecutive slices one below the other.
_BUDGET = 4e6  # Bytes of one image's pictures, or of each 256³ of its voxels.
_LOSSLESS = 2**21  # Values of an image that is small enough for PNG.
_QUALITIES = 95, 90, 80, 65, 50, 35, 20  # Of JPEG. The best one within the budget is used.
_SAMPLE, _PROBED = 2**18, 8  # Values for a histogram, and slices for the size of a JPEG.
_STEPS = 2**12  # Of the table from values to bytes.
_RANGE, _WINDOW = (0.01, 99.99), (0.5, 99.5)  # Percentiles: what is kept, and what is first shown.


@dataclass(frozen=True, eq=False)
class Volume:
    """A picture is a volume of one slice.

    Attributes:
        levels: Bytes, [z, y, x, channel], in one channel or three. What is unknown is 0.
        values: The value that each byte stands for.
        window: The values that are first shown as black and as white.
        bright: Whether its background is bright.
        shrunk: How many of the image's own voxels each of these stands for.
    """

    grid: Grid
    levels: np.ndarray
    values: Floats
    window: tuple[float, float]
    bright: bool
    shrunk: int

    @classmethod
    def of(cls, image: sitk.Image) -> Volume:
        """The volume of an image's first frame and first three channels."""
        factors, bright = _shrinking(Grid.of(image)), has_bright_background(image)
        if image.GetDimension() > 3:
            image = image[:, :, :, 0]
        if max(factors) > 1:
            image = sitk.BinShrink(image, factors)
        voxels = sitk.GetArrayViewFromImage(image).reshape(
            *padded_to_3d(image.GetSize(), 1)[::-1], -1
        )
        voxels = np.abs(voxels) if np.iscomplexobj(voxels) else voxels[..., :3]
        if voxels.shape[-1] == 2:
            voxels = voxels.mean(axis=-1, keepdims=True, dtype=np.float32)
        rows = np.random.default_rng(0).integers(voxels.size, size=_SAMPLE)
        sample = voxels[np.unravel_index(rows, voxels.shape)].astype(float)
        sample = sample[np.isfinite(sample)] if np.isfinite(sample).any() else np.zeros(1)
        window = _percentile_range(sample, _WINDOW)
        if voxels.dtype == np.uint8:
            levels, values = voxels.copy(), np.arange(256.0)
            if voxels.shape[-1] == 3:
                window = 0, 255
        else:
            values = _companded(sample)
            levels = _quantised(voxels, values)
        return cls(Grid.of(image), levels, values, window, bright, math.prod(factors))

    def greys(self, index: Floats) -> Floats:
        """The brightness as it is first shown, from 0 to 1, at (N, 3) indices; NaN outside."""
        nearest = np.rint(index).astype(int)
        inside = nearest.clip(0, padded_to_3d(self.grid.size, 1) - 1)
        shown = np.interp(self.values, self.window, (0, 1))[self.levels[*inside.T[::-1]]]
        return np.where((inside == nearest).all(axis=1), shown.mean(axis=1), np.nan)

    def sheets(self) -> list[str]:
        """All of the slices, as the addresses of pictures."""
        depth, height, width, _ = self.levels.shape
        count = max(1, min(_SHEET // (height * width), _LONGEST // height))  # Slices in a sheet.
        quality = self._quality()

        def sheet_from(z: int) -> str:
            return paint.data_url(_sheet(self.levels[z : z + count]), quality)

        return list(in_parallel(sheet_from, range(0, depth, count)))

    def for_script(self, judged: Canvas, stored: Canvas) -> dict[str, Any]:
        """What the script needs beside the sheets.

        Its `table` gives a place as the image's file has it, whatever scale it is `judged` at.
        """
        in_pixels = stored.unit == "px"

        def in_table(index: Floats) -> Floats:
            own = judged.grid.to_index(point_at(self.grid, index))
            return own if in_pixels else stored.grid.to_physical(own)

        columns = ["x_px", "y_px", "z_px"] if in_pixels else list("lps")
        return {
            "size": padded_to_3d(self.grid.size, 1),
            "spacing": padded_to_3d(self.grid.spacing, 1),
            "channels": self.levels.shape[-1],
            "values": self.values,
            "window": self.window,
            "bright": self.bright,
            "distances": judged.distances,
            "views": [asdict(view) for view in views(self.grid)],
            "table": {"matrix": matrix_of(in_table), "columns": columns[: self.grid.dimension]},
            "readout": {
                "matrix": matrix_of(lambda index: judged.shown(point_at(self.grid, index))),
                "decimals": len(judged.spelled(self.grid.origin)[0].partition(".")[2]),
                "unit": judged.coordinate_unit.replace("mm", "mm, LPS"),
            },
        }

    def _quality(self) -> int | None:
        """The best JPEG quality at which a few slices keep within the budget, or None for PNG."""
        if self.levels.size <= _LOSSLESS:
            return None
        stride = math.ceil(len(self.levels) / _PROBED)
        probe = self.levels[stride // 2 :: stride]
        budget = _BUDGET * max(1, self.levels.size / 256**3) * len(probe) / len(self.levels)
        fitting = (q for q in _QUALITIES if len(paint.encoded(_sheet(probe), q)) <= budget)
        return next(fitting, _QUALITIES[-1])


def _sheet(slices: np.ndarray) -> np.ndarray:
    rows = slices.reshape(-1, *slices.shape[2:])
    return rows if rows.shape[-1] == 3 else rows[..., 0]


def _shrinking(grid: Grid) -> list[int]:
    """How many voxels to average along each axis, the shortest edges first, to fit a page."""
    size, most = np.array(grid.size), _MOST_VOXELS[max(2, extended_dimension(grid))]
    factors = np.ceil(size / _LONGEST).astype(int)
    while math.prod((size // factors).tolist()) > most:
        can_shrink = size >= 2 * factors
        edges = np.where(can_shrink, grid.spacing * factors, np.inf)
        factors[edges.argmin()] += 1
    return list(map(int, factors))


def _percentile_range(sample: Floats, percentiles: tuple[float, float]) -> tuple[float, float]:
    """The values at a lower and an upper percentile, which always differ.

    Most of an image may be background, so the upper one is taken of the values above the lower.
    """
    low = float(np.percentile(sample, percentiles[0]))
    above = sample[sample > low]
    if not len(above):  # The image is flat, so any width will do.
        return low, low + max(1, abs(low))
    return low, float(np.percentile(above, percentiles[1]))


def _companded(sample: Floats) -> Floats:
    """256 values, as dense as the cube root of the histogram (Panter and Dite 1951).

    That loses least, and leaves a CT enough greys for a window on soft tissue.
    """
    counts, edges = np.histogram(sample, 256, _percentile_range(sample, _RANGE))
    steps = np.r_[0, np.cumsum(np.cbrt(counts + 1))]
    return np.asarray(np.interp(np.linspace(0, steps[-1], 256), steps, edges))


def _quantised(voxels: np.ndarray, values: Floats) -> np.ndarray:
    """The byte of the value that is nearest to each voxel's."""
    low, high = values[[0, -1]]
    table = paint.as_bytes(np.interp(np.linspace(low, high, _STEPS), values, np.arange(256) / 255))
    levels, kind = np.empty(voxels.shape, np.uint8), np.result_type(voxels, np.float32).type
    for z, plane in enumerate(voxels):
        steps = (plane.astype(kind) - kind(low)) * kind((_STEPS - 1) / (high - low)) + kind(0.5)
        table.take(np.fmin(np.fmax(steps, 0), _STEPS - 1).astype(np.intp), out=levels[z])
    return levels
