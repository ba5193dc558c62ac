"""Where two images still disagree after a warp, by the local correlation r of their detail.

Images of different contrast or stain differ in many places that no warp can mend. So a region
counts by how much r^2 would rise if the moving image were shifted a little there.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.warp import warp
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid, bounding_block, enclosing_box, wide, window
from itk_transforms.voxels.probe import grey

# By the number of long axes:
_LEVELS = {2: (2**17, 2**15, 2**13), 3: (2**18, 2**15)}  # Voxels of each copy that is compared.
_WINDOW = {2: 5.0, 3: 2.5}  # The local mean's standard deviation, in those voxels,
_REACH = {2: 2, 3: 1}  # and the longest shift along each axis.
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
    copies = (whole.at_most(count) for count in _LEVELS[axes])
    sides = [np.prod(each.spacing[np.argsort(each.size)[-axes:]]) ** (1 / axes) for each in copies]
    fixed, moving = grey(fixed, sides[0]), grey(moving, sides[0] * transform.stretch)
    warped = warp(moving, transform, Grid.of(fixed), interpolator="linear", fill=np.nan)
    found = [_on_level(grey(fixed, s), grey(warped, s), anatomy, s, axes) for s in sides]
    regions = _apart([region for level in found for region in level.regions])
    return Disagreement(found[0].image, found[0].typical, regions)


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


def _on_level(
    fixed: sitk.Image, warped: sitk.Image, anatomy: sitk.Image, voxel: float, axes: int
) -> Disagreement:
    grid, width = Grid.of(fixed), _WINDOW[axes]
    first, second = sitk.GetArrayViewFromImage(fixed), sitk.GetArrayViewFromImage(warped)
    within = sitk.GetArrayFromImage(grid.sample(anatomy, sitk.sitkNearestNeighbor)) != 0
    within &= np.isfinite(first) & np.isfinite(second)
    if not within.any():
        return Disagreement(grid.blank(sitk.sitkFloat32, 1), 0.0, ())
    steps = voxel / grid.spacing[::-1]  # A cubic voxel, in the array's own.
    a, b = (_detail(values, within, steps, width) for values in (first, second))
    cell = np.clip((width * steps).astype(int), 1, a.shape)

    def local_mean(values: Floats) -> Floats:
        for axis, (count, size) in enumerate(zip(values.shape, cell, strict=True)):
            values = np.add.reduceat(values, np.arange(0, count, size), axis)
        return np.asarray(ndimage.gaussian_filter(values / cell.prod(), width * steps / cell))

    a *= within
    variance = np.sqrt(local_mean(a * a) * local_mean(b * b * within))
    along = [np.unique(np.round(np.arange(-_REACH[axes], _REACH[axes] + 1) * s)) for s in steps]
    shifts = np.array(list(itertools.product(*along)), int)
    shared = abs(local_mean(a * b))
    shifted = np.abs([local_mean(a * np.roll(b, -shift, range(b.ndim))) for shift in shifts])
    gains = np.minimum(shifted.max(axis=0), variance) ** 2 - shared**2
    gains /= (variance + _FLOOR) ** 2
    differences = np.maximum(variance - shared, 0) / (variance + _FLOOR)

    origin = grid.to_physical((cell[::-1] - 1) / 2)
    cells = Grid(gains.shape[::-1], origin, grid.spacing * cell[::-1], grid.direction)
    covered = sitk.GetArrayFromImage(cells.sample(grid.image(within.view(np.uint8)))) != 0
    gains *= covered
    peaks = np.flatnonzero((gains == ndimage.maximum_filter(gains, 3)) & (gains > _NOTABLE))
    best = grid.to_physical(shifts[shifted.argmax(axis=0).flat[peaks], ::-1]) - grid.origin
    regions = tuple(
        Region(centre, 2 * width * voxel, float(gain), shift)
        for centre, gain, shift in zip(cells.points(peaks), gains.flat[peaks], best, strict=True)
    )
    typical = float(np.median(differences[covered] if covered.any() else differences))
    return Disagreement(cells.image(differences.astype(np.float32)), typical, regions)


def _detail(values: Floats, within: Bools, steps: Floats, width: float) -> Floats:
    """The image less its shading, with a local variance near 1. It is 0 where there is no data."""
    known = np.isfinite(values)
    values = np.where(known, values - np.median(values[within]), 0)
    weights = ndimage.gaussian_filter(known.astype(np.float32), _DETAIL * steps, truncate=3)
    shading = ndimage.gaussian_filter(values, _DETAIL * steps, truncate=3) / weights.clip(1e-3)
    detail = (values - shading) * known
    power = ndimage.gaussian_filter(detail**2, width * steps, truncate=3)
    noise = float(np.median(power[within]) / 2 or power[within].mean() or 1)
    return np.asarray(detail / np.sqrt(power + noise))


def _apart(regions: list[Region]) -> tuple[Region, ...]:
    """The worst ones that do not overlap."""
    kept: list[Region] = []
    for new in sorted(regions, key=lambda region: -region.gain):
        if all(np.linalg.norm(new.centre - old.centre) > new.radius + old.radius for old in kept):
            kept.append(new)
        if len(kept) == _MOST_REGIONS:
            break
    return tuple(kept)
