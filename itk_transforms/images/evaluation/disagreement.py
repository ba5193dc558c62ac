"""Where two images still disagree after a warp, by the local correlation r of their detail.

Images of different contrast or stain differ in many places that no warp can mend. So a region
counts by how much r^2 would rise if the moving image were shifted there.

A lesion that is out of line amid tissue that is in line gains nothing from a shift of both. So the
last search leaves out what the images already explain of each other, and shifts only the rest.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from itk_transforms.images.warp import warp
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.interpolation import interpolate
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid, bounding_block, enclosing_box, wide, window
from itk_transforms.voxels.probe import grey

# By the number of long axes:
_LEVELS = {  # The voxels of each copy that is compared, and the shortest and longest shift in them.
    2: ((2**17, 0, 3), (2**15, 0, 3), (2**13, 0, 16), (2**13, 3.1, 16)),
    3: ((2**18, 0, 1.8), (2**15, 0, 1.8), (2**13, 1.9, 4)),
}
_WINDOW = {2: 5.0, 3: 2.5}  # The local mean's standard deviation, in those voxels.
_DETAIL = 2.0  # Voxels. What is smoother than a Gaussian of this width is shading.
_FLOOR = 0.1  # Added to the local variance, which is near 1 in detail, so that flat places give 0.
_NOTABLE = 0.1  # The least rise in r^2 that makes a region.
_MARGIN = 0.05  # Of the anatomy's extent, on each side.
_MOST_REGIONS = 5


@dataclass(frozen=True)
class Region:
    """A ball in the fixed image, in physical units, and the rise in r^2 that a `shift` gives.

    The shift leads from the centre to where the warped image shows the same thing.
    """

    centre: Floats
    radius: float
    gain: float
    shift: Floats


@dataclass(frozen=True)
class Disagreement:
    """How far the two images' detail is from agreeing.

    Attributes:
        image: 1 - |r| on a coarse fixed grid, fading to 0 where either image is flat.
        typical: Its median over the anatomy.
        regions: The places that are out of line, worst first.
    """

    image: sitk.Image
    typical: float
    regions: tuple[Region, ...]


def find_disagreement(
    transform: Transform, fixed: sitk.Image, moving: sitk.Image, anatomy: sitk.Image
) -> Disagreement:
    """Compare the images within the nonzero voxels of `anatomy`, at several resolutions."""
    fixed = _around(anatomy, fixed)
    whole = Grid.of(fixed)
    axes = max(2, int(wide(whole).sum()))
    copies = (whole.at_most(count) for count, *_ in _LEVELS[axes])
    sides = [np.prod(each.spacing[np.argsort(each.size)[-axes:]]) ** (1 / axes) for each in copies]
    fixed, moving = grey(fixed, sides[0]), grey(moving, sides[0] * transform.stretch)
    warped = warp(moving, transform, Grid.of(fixed), interpolator="linear", fill=np.nan)
    levels = [
        _Correlations.of(grey(fixed, side), grey(warped, side), anatomy, side, reach, _WINDOW[axes])
        for side, (_, *reach) in zip(sides, _LEVELS[axes], strict=True)
    ]
    finest = levels[0]
    ranked = sorted(
        (each for level in levels for each in level.regions(finest)), key=lambda x: -x[0]
    )
    differences = np.maximum(finest.possible - finest.unshifted, 0)
    typical = np.median(differences[finest.covered] if finest.covered.any() else differences)
    image = finest.cells.image(differences.astype(np.float32))
    return Disagreement(image, float(typical), _apart([region for _, region in ranked]))


def _around(anatomy: sitk.Image, image: sitk.Image) -> sitk.Image:
    """The part of the image that holds the anatomy, so that no resolution is spent on air."""
    grid = Grid.of(image)
    index = grid.to_index(bounding_block(anatomy).corners)
    margin = _MARGIN * np.ptp(index, axis=0) + _DETAIL
    start, size = enclosing_box(np.floor([index - margin, index + margin]), grid)
    if np.prod(size) > np.prod(grid.size) * (1 - _MARGIN):
        return image
    cropped: sitk.Image = image[*window(start, size), ...]
    return cropped


@dataclass(frozen=True, eq=False)
class _Correlations:
    """|r| at one resolution, in a window around each of the `cells`. It is 0 where all is flat.

    Attributes:
        radius: The window's, in physical units.
        unshifted, best, possible: With no shift, with the best one, and if both images were one.
        shifts: That best one, (cells, D), in physical units.
        covered, coverage: Whether both show anatomy at a cell, and in how much of its window.
    """

    cells: Grid
    radius: float
    unshifted: Floats
    best: Floats
    possible: Floats
    shifts: Floats
    covered: Bools
    coverage: Floats

    @classmethod
    def of(
        cls,
        fixed: sitk.Image,
        warped: sitk.Image,
        anatomy: sitk.Image,
        voxel: float,
        reach: Sequence[float],
        width: float,
    ) -> _Correlations:
        grid = Grid.of(fixed)
        first, second = sitk.GetArrayViewFromImage(fixed), sitk.GetArrayViewFromImage(warped)
        within = sitk.GetArrayFromImage(grid.sample(anatomy, sitk.sitkNearestNeighbor)) != 0
        within &= np.isfinite(first) & np.isfinite(second)
        steps = voxel / grid.spacing[::-1]  # A cubic voxel, in the array's own.
        a, b = (_detail(values, within, steps, width) for values in (first, second))
        a *= within
        cell = np.clip((width * steps).astype(int), 1, a.shape)

        def local_mean(values: Floats, mode: str = "reflect") -> Floats:
            """Of one image, or of each in a stack."""
            axes = range(-len(cell), 0)
            for axis, size in zip(axes, cell, strict=True):
                values = _sums(values, axis, size)
            sigma = width * steps / cell
            return np.asarray(
                ndimage.gaussian_filter(values / cell.prod(), sigma, mode=mode, axes=axes)
            )

        shifts = _shifts(reach, steps, a.shape)
        margin, own, is_far = shifts.max(axis=0), local_mean(a * a), reach[0] > 0
        if is_far:
            a, b = _residuals(a, b * within, width * steps)
        moved = sliding_window_view(np.pad(b, np.c_[margin, margin]), a.shape)[*(margin + shifts).T]
        each = abs(local_mean(a * moved))
        moved *= moved  # In place, since it holds a copy of the image for every shift.
        moved *= within
        each /= np.sqrt(own * local_mean(moved)) + _FLOOR
        variance = np.sqrt(own * local_mean(b * b * within))
        shared = np.zeros_like(own) if is_far else abs(local_mean(a * b))
        origin = grid.to_physical((cell[::-1] - 1) / 2)
        cells = Grid(own.shape[::-1], origin, grid.spacing * cell[::-1], grid.direction)
        return cls(
            cells,
            radius=2 * width * voxel,
            unshifted=shared / (variance + _FLOOR),
            best=each.max(axis=0),
            possible=variance / (variance + _FLOOR),
            shifts=grid.to_physical(shifts[each.argmax(axis=0).ravel(), ::-1]) - grid.origin,
            covered=sitk.GetArrayFromImage(cells.sample(grid.image(within.view(np.uint8)))) != 0,
            coverage=local_mean(within.astype(np.float32), "constant"),
        )

    def loss(self) -> Floats:
        """The share of the images' usual r^2 that is missing; negative where there is more."""
        if not (found := np.sum(self.unshifted[self.covered] ** 2)):
            return np.zeros_like(self.unshifted)
        usual = found / np.sum(self.possible[self.covered] ** 2)
        return np.asarray(self.coverage * (self.possible**2 - self.unshifted**2 / usual))

    def regions(self, finest: _Correlations) -> Iterator[tuple[float, Region]]:
        """The peaks of the gain, each with its weight.

        An error weighs more if it is large, if it lies within the anatomy and not at its border,
        and if the finest detail has lost its correlation there.
        """
        gains = (self.best**2 - self.unshifted**2) * self.covered
        smooth = ndimage.gaussian_filter(finest.loss(), self.radius / finest.radius)
        loss = interpolate(finest.cells, smooth, self.cells.points()).reshape(gains.shape)
        sizes = self.radius + np.linalg.norm(self.shifts, axis=1).reshape(gains.shape)
        weights = (gains * self.coverage) ** 2 * sizes * np.maximum(1 + loss, 0)
        peaks = np.flatnonzero((weights == ndimage.maximum_filter(weights, 3)) & (gains > _NOTABLE))
        for at, centre in zip(peaks, self.cells.points(peaks), strict=True):
            region = Region(centre, float(self.radius), float(gains.flat[at]), self.shifts[at])
            yield float(weights.flat[at]), region


def _sums(values: Floats, axis: int, size: int) -> Floats:
    """Of each run of so many values along an axis. It is several times as quick as `reduceat`."""
    lines = np.moveaxis(values, axis, 0)
    sums = lines[::size].copy("K")
    for first in range(1, size):
        part = lines[first::size]
        sums[: len(part)] += part
    return np.moveaxis(sums, 0, axis)


def _residuals(a: Floats, b: Floats, width: Floats) -> tuple[Floats, Floats]:
    """What is left of each after its regression on the other, in a Gaussian window."""
    ab, aa, bb = (ndimage.gaussian_filter(product, width) for product in (a * b, a * a, b * b))
    return a - b * ab / (bb + _FLOOR**2), b - a * ab / (aa + _FLOOR**2)


def _shifts(reach: Sequence[float], steps: Floats, shape: tuple[int, ...]) -> Ints:
    """The whole shifts of an array, (N, D), nearest to those between two lengths in `steps`."""
    shortest, longest = reach
    along = range(-int(longest), int(longest) + 1)
    cube = np.array(list(itertools.product(along, repeat=len(shape))))
    lengths = np.linalg.norm(cube, axis=1)
    shell = np.rint(cube[(shortest <= lengths) & (lengths <= longest)] * steps).astype(np.intp)
    return np.unique(shell.clip(1 - np.array(shape), np.array(shape) - 1), axis=0)


def _detail(values: Floats, within: Bools, steps: Floats, width: float) -> Floats:
    """The image less its shading, with a local variance near 1. It is 0 where there is no data."""
    if not within.any():
        return np.zeros_like(values)
    known = np.isfinite(values)
    values = np.where(known, values - np.median(values[within]), 0)
    weights = ndimage.gaussian_filter(known.astype(np.float32), _DETAIL * steps, truncate=3)
    shading = ndimage.gaussian_filter(values, _DETAIL * steps, truncate=3) / weights.clip(1e-3)
    detail = (values - shading) * known
    power = ndimage.gaussian_filter(detail**2, width * steps, truncate=3)
    noise = float(np.median(power[within]) / 2 or power[within].mean() or 1)
    return np.asarray(detail / np.sqrt(power + noise))


def _apart(regions: list[Region]) -> tuple[Region, ...]:
    """The first ones that do not overlap."""
    kept: list[Region] = []
    for new in regions:
        if all(np.linalg.norm(new.centre - old.centre) > new.radius + old.radius for old in kept):
            kept.append(new)
        if len(kept) == _MOST_REGIONS:
            break
    return tuple(kept)
