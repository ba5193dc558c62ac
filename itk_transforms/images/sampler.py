"""Interpolating an image at the displaced voxels of one block."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid, window, writable
from itk_transforms.points.arrays import Ints

_CHOOSERS = (sitk.sitkNearestNeighbor, sitk.sitkLabelLinear, sitk.sitkLabelGaussian)
_REACH = {sitk.sitkNearestNeighbor: 2, sitk.sitkLinear: 2, sitk.sitkLabelLinear: 2}  # Voxels read.
_WIDEST_REACH = 14  # Voxels, over which a B-spline's prefilter fades to 1e-8.
_PROBE = 8  # Voxels between the points that find what a block reads.
_PIXELS = {"f": sitk.sitkFloat32, "d": sitk.sitkFloat64}


class Sampler:
    """Reads an image on the `source` grid through a block of a displacement field.

    ITK truncates what it writes to integers, so it is given floats: one channel at a time, which
    is its fastest, and only the part of the image that the block reaches.
    """

    def __init__(self, source: Grid, field: sitk.Image, method: int, fill: float) -> None:
        self.field, self.method, self.fill = field, method, fill
        start, size = _reached(source, field, _REACH.get(method, _WIDEST_REACH))
        self.part, self.window = source.block(start, size), window(start, size)[::-1]

    def read(self, voxels: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` from the source's `voxels`. Both are ordered [frame, z, y, x, channel]."""
        method = self._choose if self.method in _CHOOSERS else self._blend
        for frame, channel in np.ndindex(len(voxels), voxels.shape[-1]):
            method(voxels[frame, *self.window, channel], out[frame, ..., channel])

    def _choose(self, values: np.ndarray, out: np.ndarray) -> None:
        if values.dtype.kind == "f" or values.itemsize < 8:
            warped = self._warp(values, self.method, self.fill)
            out[...] = writable(warped)
            return
        # No float holds every 64-bit integer, so the labels are numbered and the numbers warped.
        labels, numbers = np.unique(values, return_inverse=True)
        warped = self._warp(numbers.reshape(values.shape), self.method, len(labels))
        out[...] = np.append(labels, labels.dtype.type(self.fill))[writable(warped).astype(int)]

    def _blend(self, values: np.ndarray, out: np.ndarray) -> None:
        if values.dtype.kind == "f" and np.isnan(values.min()):
            out[...] = self._blend_around_nan(values)
            return
        warped = self._warp(values, self.method, self.fill)
        result = writable(warped)
        if values.dtype.kind != "f":
            np.rint(result, out=result)
            if self.method != sitk.sitkLinear or values.itemsize == 8:  # It may overshoot.
                limits = np.iinfo(values.dtype)
                highest = np.nextafter(float(limits.max + 1), 0) // 1
                result.clip(limits.min, highest, out=result)
        out[...] = result

    def _blend_around_nan(self, values: np.ndarray) -> np.ndarray:
        """NaN where the nearest voxel is NaN, and elsewhere a blend of the known voxels alone."""
        known = ~np.isnan(values)
        total, weight, nearest_known = (
            sitk.GetArrayFromImage(warped)
            for warped in (
                self._warp(np.where(known, values, 0), self.method, self.fill),
                self._warp(known.astype(values.dtype), self.method, 1),
                self._warp(known, sitk.sitkNearestNeighbor, 1),
            )
        )
        blank = np.full_like(total, np.nan)
        return np.asarray(np.divide(total, weight, out=blank, where=nearest_known > 0))

    def _warp(self, values: np.ndarray, method: int, fill: float) -> sitk.Image:
        image = self.part.blank(_PIXELS[np.result_type(values, np.float32).char], 1)
        writable(image)[...] = values
        warper = sitk.WarpImageFilter()  # Twice as fast as ResampleImageFilter.
        warper.SetOutputParameteresFromImage(self.field)
        warper.SetEdgePaddingValue(fill)
        warper.SetInterpolator(method)
        warper.SetNumberOfThreads(1)
        warper.SetNumberOfWorkUnits(1)
        warped: sitk.Image = warper.Execute(image, self.field)
        return warped


def _reached(source: Grid, field: sitk.Image, reach: int) -> tuple[Ints, Ints]:
    """The first index and the size of the box of source voxels that the field points into."""
    block = Grid.of(field)
    probes = np.ix_(*(_probes(n) for n in block.size[::-1]))
    points = block.to_physical(np.stack(np.broadcast_arrays(*probes[::-1]), axis=-1))
    vectors = sitk.GetArrayViewFromImage(field)[probes]
    # Between the probes the displacement strays by less than it bends from one to the next.
    bend = sum(abs(np.diff(vectors, 2, axis)).max(initial=0) for axis in range(block.dimension))
    index = source.to_index((points + vectors).reshape(-1, block.dimension)).T.copy()
    margin, last = reach + bend / source.spacing, np.array(source.size) - 1
    low = np.floor(index.min(axis=1) - margin).clip(0, last).astype(int)
    high = np.ceil(index.max(axis=1) + margin).clip(0, last).astype(int)
    return low, high - low + 1


def _probes(count: int) -> Ints:
    """Indices from the first to the last, and at least three where there are so many."""
    return np.linspace(0, count - 1, min(count, count // _PROBE + 3)).round().astype(int)
