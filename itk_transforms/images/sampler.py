"""Interpolating an image at the displaced voxels of one block."""

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import spline_filter1d

from itk_transforms.images.field import Block
from itk_transforms.points import compiled
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.threads import in_parallel
from itk_transforms.voxels.grid import Grid, block_slices, enclosing_box, writable

CHOOSERS = (sitk.sitkNearestNeighbor, sitk.sitkLabelLinear, sitk.sitkLabelGaussian)
_REACH = {sitk.sitkNearestNeighbor: 2, sitk.sitkLinear: 2, sitk.sitkLabelLinear: 2}  # Voxels read.
_KERNELS = (sitk.sitkBSpline, sitk.sitkLanczosWindowedSinc)
_COSTS = {  # SimpleITK's time for a value, by the interpolators that have a compiled loop.
    sitk.sitkNearestNeighbor: 1,
    sitk.sitkLinear: 1,
    sitk.sitkBSpline: 8,
    sitk.sitkLabelLinear: 16,
    sitk.sitkLanczosWindowedSinc: 128,
}
_WIDEST_REACH = 14  # Voxels, over which a B-spline's prefilter fades to 1e-8.
_PROBE = 8  # Voxels between the points that find what a block reads.
_TIE = 1e-7  # Voxels. Halfway between two, rounding errors must not choose: the later is nearest.
_MOST_UNROLLED = 4  # Channels.
_WORD = 8  # Bytes.
_PIXELS = {"f": sitk.sitkFloat32, "d": sitk.sitkFloat64}


class Sampler:
    """Reads `voxels`, [frame, z, y, x, channel] on the `source` grid, through a field on `target`.

    A large job's values come from compiled loops, and are those that SimpleITK gives.
    `job_size` is the number of values that the whole job reads.
    """

    def __init__(
        self,
        voxels: np.ndarray,
        source: Grid,
        target: Grid,
        method: int,
        fill: float,
        job_size: int,
    ) -> None:
        self.voxels, self.method, self.fill = voxels, method, fill
        if method == sitk.sitkNearestNeighbor:
            source = source.block([-_TIE] * source.dimension, source.size)
        self.source, self.target = source, target
        is_large = compiled.repays(job_size * _COSTS[method]) if method in _COSTS else False
        self.is_compiled = is_large and _has_loop(voxels, method)
        if self.is_compiled and method == sitk.sitkBSpline:
            self.voxels = _spline_coefficients(voxels)
        n, to_index = source.dimension, np.linalg.inv(source.direction * source.spacing)
        self.matrix = np.zeros((3, 7))  # From (vector, target's index, 1) to the source's index.
        self.matrix[:n, :n] = to_index
        self.matrix[:n, 3 : 3 + n] = to_index @ (target.direction * target.spacing)
        self.matrix[:n, 6] = to_index @ (target.origin - source.origin)

    def read(self, block: Block, out: np.ndarray) -> None:
        """Fill one block of `out`, which is on the whole target and ordered as the voxels are."""
        vectors = block.vectors()
        if not (self.is_compiled and self._read_compiled(vectors, block.start, out)):
            reader = _ItkSampler(self.source, block.grid.image(vectors), self.method, self.fill)
            reader.read(self.voxels, out[:, *block.window])

    def _read_compiled(self, vectors: Floats, start: tuple[int, ...], out: np.ndarray) -> bool:
        """Whether it is done. A block that meets infinity is left to SimpleITK."""
        from itk_transforms.points.compiled import jit, voxels

        start, matrix, channels = (*start, 0)[:3], self.matrix.copy(), out.shape[-1]
        matrix[:, 6] += matrix[:, 3:6] @ start
        fill = np.full(channels, out.dtype.type(self.fill))
        size, where = self.source.size, (_rows(vectors), matrix)
        is_picture = out.dtype == np.uint8 and len(size) == 2 and 2 * channels <= _WORD
        for frame, warped in zip(self.voxels, map(_rows, out), strict=True):
            given = jit.given(frame).ravel()
            if self.method in _KERNELS:
                values = np.empty((*where[0].shape[:2], vectors.shape[-2] * channels))
                is_lanczos = self.method != sitk.sitkBSpline
                voxels.convolved(given, size, _unrolled(fill), *where, values, is_lanczos)
                corner = start[2], start[1], start[0] * channels
                _store(values, warped[*map(slice, corner, np.add(corner, values.shape))])
            elif self.method == sitk.sitkLabelLinear:
                voxels.label(given, size, _unrolled(fill), *where, warped, start)
            elif self.method != sitk.sitkLinear:  # It copies bits: one loop serves all of one size.
                given, bits, warped = (a.view(f"u{out.itemsize}") for a in (given, fill, warped))
                voxels.nearest(given, size, _unrolled(bits), *where, warped, start)
            elif is_picture and len(given) > _WORD:
                words = np.ndarray(len(given) - _WORD + 1, np.uint64, given, strides=(1,))
                voxels.linear_picture(words, size, _unrolled(fill), *where, warped, start)
            elif not voxels.linear(given, size, _unrolled(fill), *where, warped, start):
                return False
        return True


def _has_loop(voxels: np.ndarray, method: int) -> bool:
    """Only the linear loop blends around NaN, and no float holds every 64-bit integer."""
    if method == sitk.sitkNearestNeighbor:
        return True
    if voxels.dtype in (np.int64, np.uint64):
        return False
    if method == sitk.sitkLabelLinear and voxels.shape[-1] > 1:
        return False
    if method == sitk.sitkLinear or voxels.dtype.kind != "f":
        return True
    return bool(np.isfinite(voxels.min()) and np.isfinite(voxels.max()))


def _spline_coefficients(voxels: np.ndarray) -> np.ndarray:
    """Those of the cubic B-spline through each frame's voxels, [frame, z, y, x, channel]."""
    coefficients = voxels.astype(np.result_type(voxels, np.float32))

    def filter_along(axis: int) -> None:
        parts = np.array_split(coefficients, 8, axis=2 if axis == 1 else 1)
        list(in_parallel(lambda part: spline_filter1d(part, 3, axis, part, "mirror"), parts))

    for axis in range(1, voxels.ndim - 1):
        filter_along(axis)
    return coefficients


def _store(values: np.ndarray, out: np.ndarray, may_overshoot: bool = True) -> None:
    """Write floats into pixels of any type. For integers, they are rounded and clipped in place."""
    if out.dtype.kind != "f":
        np.rint(values, out=values)
        if may_overshoot:
            limits = np.iinfo(out.dtype)
            values.clip(limits.min, np.nextafter(float(limits.max + 1), 0) // 1, out=values)
    out[...] = values


def _rows(array: np.ndarray) -> np.ndarray:
    """A view [z, y, x and component] of an array in 2D or 3D."""
    return array.reshape(-1, array.shape[-3], array.shape[-2] * array.shape[-1])


def _unrolled(channels: np.ndarray) -> tuple[float, ...] | np.ndarray:
    """A tuple gets a loop compiled for its length, which pays for grey values and colours."""
    return tuple(channels) if len(channels) <= _MOST_UNROLLED else channels


class _ItkSampler:
    """Reads an image on the `source` grid through a block of a displacement field.

    ITK truncates what it writes to integers, so it is given floats: one channel at a time, which
    is its fastest, and only the part of the image that the block reaches.
    """

    def __init__(self, source: Grid, field: sitk.Image, method: int, fill: float) -> None:
        self.field, self.method, self.fill = field, method, fill
        block = Grid.of(field)
        probes = np.ix_(*(_probes(n) for n in block.size[::-1]))
        points = block.to_physical(np.stack(np.broadcast_arrays(*probes[::-1]), axis=-1))
        start, size = reached(source, points + sitk.GetArrayViewFromImage(field)[probes], method)
        self.part, self.window = source.block(start, size), block_slices(start, size)[::-1]

    def read(self, voxels: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` from the source's `voxels`. Both are ordered [frame, z, y, x, channel]."""
        method = self._choose if self.method in CHOOSERS else self._blend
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
        _store(writable(warped), out, self.method != sitk.sitkLinear or values.itemsize == 8)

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


def reached(source: Grid, probes: Floats, method: int) -> tuple[Ints, Ints]:
    """The first index and the size of the box of voxels that a block reads, given where a coarse
    grid over the block goes, [z, y, x, axis]. It holds at least one voxel.
    """
    index = source.to_index(probes)
    # Between the probes the warp strays by less than it bends from one to the next.
    bend = sum(abs(np.diff(index, 2, axis)).max(initial=0) for axis in range(source.dimension))
    return enclosing_box(index, source, _REACH.get(method, _WIDEST_REACH) + bend)


def _probes(count: int) -> Ints:
    """Indices from the first to the last, and at least three where there are so many."""
    return np.linspace(0, count - 1, min(count, count // _PROBE + 3)).round().astype(int)
