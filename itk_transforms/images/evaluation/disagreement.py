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
from itk_transforms.voxels.grid import (
    Grid,
    block_slices,
    bounding_block,
    enclosing_box,
    extended_dimension,
)
from itk_transforms.voxels.probe import downsampled_grey

# Both tables are by the number of axes along which the image extends. Each level has a number of
# voxels, and the shortest and the longest shift that is tried, in those voxels.
_LEVELS = {
    2: ((2**17, 0, 3), (2**15, 0, 3), (2**13, 0, 16), (2**13, 3.1, 16)),
    3: ((2**18, 0, 1.8), (2**15, 0, 1.8), (2**13, 1.9, 4)),
}
_WINDOW = {2: 5.0, 3: 2.5}  # The local mean's standard deviation, in those voxels.
_DETAIL = 2.0  # Voxels. What is smoother than a Gaussian of this width is shading.
_FLOOR = 0.1  # Added to the local variance, which is near 1 in detail, so that flat places give 0.
_NOTABLE = 0.1  # The least rise in r^2 that makes a region.
_MARGIN = 0.05  # The share of the anatomy's extent that is kept around it, on each side.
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
    fixed = _cropped_to(anatomy, fixed)
    whole = Grid.of(fixed)
    axes = max(2, extended_dimension(whole))
    copies = (whole.at_most(count) for count, *_ in _LEVELS[axes])
    sides = [np.prod(each.spacing[np.argsort(each.size)[-axes:]]) ** (1 / axes) for each in copies]
    fixed, moving = (
        downsampled_grey(fixed, sides[0]),
        downsampled_grey(moving, sides[0] * transform.stretch),
    )
    warped = warp(moving, transform, Grid.of(fixed), interpolator="linear", fill=np.nan)
    levels = [
        _Correlations.of(
            downsampled_grey(fixed, side),
            downsampled_grey(warped, side),
            anatomy,
            side,
            reach,
            _WINDOW[axes],
        )
        for side, (_, *reach) in zip(sides, _LEVELS[axes], strict=True)
    ]
    finest = levels[0]
    weighted = [region for level in levels for region in level.regions(finest)]
    ranked = sorted(weighted, key=lambda weight_and_region: -weight_and_region[0])
    differences = np.maximum(finest.possible - finest.unshifted, 0)
    typical = np.median(differences[finest.covered] if finest.covered.any() else differences)
    image = finest.cells.image(differences.astype(np.float32))
    return Disagreement(image, float(typical), _without_overlaps([region for _, region in ranked]))


def _cropped_to(anatomy: sitk.Image, image: sitk.Image) -> sitk.Image:
    """The part of the image that holds the anatomy, so that no resolution is spent on air."""
    grid = Grid.of(image)
    index = grid.to_index(bounding_block(anatomy).corners)
    margin = _MARGIN * np.ptp(index, axis=0) + _DETAIL
    start, size = enclosing_box(np.floor([index - margin, index + margin]), grid)
    if np.prod(size) > np.prod(grid.size) * (1 - _MARGIN):
        return image
    cropped: sitk.Image = image[*block_slices(start, size), ...]
    return cropped


@dataclass(frozen=True, eq=False)
class _Correlations:
    """|r| at one resolution, in a window around each of the `cells`. It is 0 where all is flat.

    Attributes:
        radius: The radius of the window, in physical units.
        unshifted, best, possible: |r| with no shift, with the best one, and between equal images.
        shifts: The best shift of each cell, (cells, D), in physical units.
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
        steps = voxel / grid.spacing[::-1]  # The side of a cubic voxel, in this array's voxels.
        a, b = (_high_passed(values, within, steps, width) for values in (first, second))
        a *= within
        cell = np.clip((width * steps).astype(int), 1, a.shape)

        def local_mean(values: Floats, mode: str = "reflect") -> Floats:
            """The mean in each cell's window, of one image or of each in a stack."""
            axes = range(-len(cell), 0)
            for axis, size in zip(axes, cell, strict=True):
                values = _sums(values, axis, size)
            sigma = width * steps / cell
            return np.asarray(
                ndimage.gaussian_filter(values / cell.prod(), sigma, mode=mode, axes=axes)
            )

        shifts = _shifts(reach, steps, a.shape)
        margin, own = shifts.max(axis=0), local_mean(a * a)
        is_far = reach[0] > 0  # A search that leaves out the short shifts compares the residuals.
        if is_far:
            a, b = _residuals(a, b * within, width * steps)
        moved = sliding_window_view(np.pad(b, np.c_[margin, margin]), a.shape)[*(margin + shifts).T]
        correlations = abs(local_mean(a * moved))
        moved *= moved  # In place, since it holds a copy of the image for every shift.
        moved *= within
        correlations /= np.sqrt(own * local_mean(moved)) + _FLOOR
        variance = np.sqrt(own * local_mean(b * b * within))
        shared = np.zeros_like(own) if is_far else abs(local_mean(a * b))
        origin = grid.to_physical((cell[::-1] - 1) / 2)
        cells = Grid(own.shape[::-1], origin, grid.spacing * cell[::-1], grid.direction)
        return cls(
            cells,
            radius=2 * width * voxel,
            unshifted=shared / (variance + _FLOOR),
            best=correlations.max(axis=0),
            possible=variance / (variance + _FLOOR),
            shifts=grid.to_physical(shifts[correlations.argmax(axis=0).ravel(), ::-1])
            - grid.origin,
            covered=sitk.GetArrayFromImage(cells.sample(grid.image(within.view(np.uint8)))) != 0,
            coverage=local_mean(within.astype(np.float32), "constant"),
        )

    def correlation_loss(self) -> Floats:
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
        smooth = ndimage.gaussian_filter(finest.correlation_loss(), self.radius / finest.radius)
        correlation_loss = interpolate(finest.cells, smooth, self.cells.points()).reshape(
            gains.shape
        )
        sizes = self.radius + np.linalg.norm(self.shifts, axis=1).reshape(gains.shape)
        weights = (gains * self.coverage) ** 2 * sizes * np.maximum(1 + correlation_loss, 0)
        peaks = np.flatnonzero((weights == ndimage.maximum_filter(weights, 3)) & (gains > _NOTABLE))
        for at, centre in zip(peaks, self.cells.points(peaks), strict=True):
            region = Region(centre, float(self.radius), float(gains.flat[at]), self.shifts[at])
            yield float(weights.flat[at]), region


def _sums(values: Floats, axis: int, size: int) -> Floats:
    """The sum of each run of `size` values along an axis, several times as quick as `reduceat`."""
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
    """The whole shifts of an array, (N, D), whose lengths in `steps` lie within `reach`."""
    shortest, longest = reach
    along = range(-int(longest), int(longest) + 1)
    cube = np.array(list(itertools.product(along, repeat=len(shape))))
    lengths = np.linalg.norm(cube, axis=1)
    shell = np.rint(cube[(shortest <= lengths) & (lengths <= longest)] * steps).astype(np.intp)
    return np.unique(shell.clip(1 - np.array(shape), np.array(shape) - 1), axis=0)


def _high_passed(values: Floats, within: Bools, steps: Floats, width: float) -> Floats:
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


def _without_overlaps(regions: list[Region]) -> tuple[Region, ...]:
    """The first ones that do not overlap."""
    kept: list[Region] = []
    for new in regions:
        if all(np.linalg.norm(new.centre - old.centre) > new.radius + old.radius for old in kept):
            kept.append(new)
        if len(kept) == _MOST_REGIONS:
            break
    return tuple(kept)
