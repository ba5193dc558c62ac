"""Where two images still disagree after a warp: both show edges, and the edges do not line up.

With a and b the normalised gradients of the two images, and <.> a local mean, the disagreement is

    (s - <(a.b)^2>) / (s + floor),    s = sqrt(<|a|^4> <|b|^4>).

It is 0 where the edges coincide, whatever the contrast, and where either image is flat.
"""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.grid import Grid
from itk_transforms.images.probe import grey
from itk_transforms.images.resample import resample
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.base import Transform

_VOXELS = {2: 2**16, 3: 2**19}  # Of the copies that are compared, by their number of long axes.
_WINDOW = {2: 7.0, 3: 3.0}  # The standard deviation of the local mean, in those voxels.
_FLOOR = 0.1  # Of s, which is 1 where both images are all strong edges.
_NOTABLE = 0.15  # Less disagreement than this comes from noise and interpolation alone.
_MOST_REGIONS = 5


@dataclass(frozen=True)
class Region:
    """A ball in the fixed image, in physical units, and the disagreement there, from 0 to 1."""

    centre: Floats
    radius: float
    disagreement: float


@dataclass(frozen=True)
class Disagreement:
    """The map on a coarse fixed grid, its median over the anatomy, and its peaks, worst first."""

    image: sitk.Image
    typical: float
    regions: tuple[Region, ...]


def find_disagreement(
    transform: Transform, fixed: sitk.Image, moving: sitk.Image, anatomy: sitk.Image
) -> Disagreement:
    """Compare the images within the nonzero voxels of `anatomy`."""
    whole = Grid.of(fixed)
    axes = max(2, int((np.array(whole.size) > 1).sum()))
    small = whole.at_most(_VOXELS[axes])
    voxel = float(np.exp(np.log(small.spacing[np.argsort(small.size)[-axes:]]).mean()))
    first = grey(fixed, voxel)
    grid, window = Grid.of(first), _WINDOW[axes] * voxel
    second = resample(
        grey(moving, voxel * transform.stretch), transform, grid, interpolator="linear", fill=np.nan
    )
    within = sitk.GetArrayFromImage(grid.sample(anatomy, sitk.sitkNearestNeighbor)) != 0
    spacing = grid.spacing[::-1]
    a, b = (_edges(sitk.GetArrayViewFromImage(i), spacing, voxel, within) for i in (first, second))
    products = [(p * q).sum(axis=0) ** 2 for p, q in ((a, a), (b, b), (a, b))]
    within &= np.isfinite(products[2])
    aa, bb, ab = (
        ndimage.gaussian_filter(np.where(within, each, 0), window / spacing, truncate=3)
        for each in products
    )
    both = np.sqrt(aa * bb)
    values = np.maximum(both - ab, 0) / (both + _FLOOR)
    typical = float(np.median(values[within])) if within.any() else 0.0
    regions = _peaks(values * within, grid, 2 * window, max(typical, _NOTABLE))
    return Disagreement(grid.image(values), typical, regions)


def _edges(voxels: Floats, spacing: Floats, scale: float, within: Bools) -> Floats:
    """The gradient, (axes, ...), with a length near 1 at a clear edge. NaN beyond the image."""
    smooth = ndimage.gaussian_filter(voxels, 0.7 * scale / spacing, truncate=2.5)
    long = [axis for axis, count in enumerate(voxels.shape) if count > 1]
    slopes = np.stack([np.gradient(smooth, float(spacing[axis]), axis=axis) for axis in long])
    lengths = np.sqrt((slopes**2).sum(axis=0))
    known = lengths[within & np.isfinite(lengths)]
    usual = float(known.mean()) if len(known) else 0.0
    return np.asarray(slopes / np.hypot(lengths, usual or 1.0))


def _peaks(values: Floats, grid: Grid, radius: float, least: float) -> tuple[Region, ...]:
    """The highest values above `least`, in balls that do not overlap."""
    flat = np.flatnonzero(values > least)
    points, heights = grid.points(flat), values.ravel()[flat]
    regions: list[Region] = []
    while len(heights) and len(regions) < _MOST_REGIONS:
        regions.append(Region(points[heights.argmax()], radius, float(heights.max())))
        apart = np.linalg.norm(points - regions[-1].centre, axis=1) > 2 * radius
        points, heights = points[apart], heights[apart]
    return tuple(regions)
