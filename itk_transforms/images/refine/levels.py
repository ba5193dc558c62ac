"""Both images on one isotropic grid in the fixed space, at a chosen resolution."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from itk_transforms.images.grid import Grid, window
from itk_transforms.images.resample import resample
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.mapping import Mapping

Voxels = NDArray[np.float32]

_BLUR = 0.8  # In voxels of a level: enough that products of gradients hardly alias.


@dataclass(frozen=True, eq=False)
class Scene:
    """The parts of two images that show one box of the fixed space.

    `box` has the finest spacing worth using. `stretch` is moving length per unit of fixed length.
    """

    fixed: sitk.Image
    moving: sitk.Image
    box: Grid
    stretch: float

    @classmethod
    def around(
        cls, points: Floats, fixed: sitk.Image, moving: sitk.Image, mapping: Mapping, most: int
    ) -> Scene:
        """The box that holds these fixed points, in at most about `most` voxels."""
        grid, stretch = Grid.of(fixed), stretch_of(fixed, mapping)
        wide, last = np.array(grid.size) > 1, np.array(grid.size) - 1
        index = np.clip(grid.to_index(lifted(points, grid)), 0, last)
        low, extent = np.floor(index.min(axis=0)), np.ptp(index, axis=0) * grid.spacing
        if mapping.dimension == grid.dimension:  # Matches on one slice share the clicks' plane.
            low[~wide] = np.median(grid.to_index(mapping.fixed), axis=0)[~wide]
        affordable = (np.prod(extent[wide]) / most) ** (1 / wide.sum())
        spacing = max(finest_spacing(fixed, moving, mapping), affordable)
        size = tuple(np.where(wide, extent // spacing + 2, 1).astype(int).tolist())
        box = Grid(size, grid.to_physical(low), np.full(len(size), spacing), grid.direction)
        reached = mapping(box.corners[:, : mapping.dimension])
        reached = np.r_[reached, 1.5 * reached - 0.5 * reached.mean(axis=0)]
        return cls(
            _part(fixed, box.corners, spacing),
            _part(moving, reached, spacing * stretch),
            box,
            stretch,
        )

    def level(self, stride: float, mask: sitk.Image | None = None) -> Level:
        """The scene with voxels `stride` times the finest. Only `mask` is seen of the fixed."""
        grid = self.box.coarsened(stride)
        spacing = float(grid.spacing[0])
        fixed = _array(_onto(_blurred(self.fixed, spacing), grid, sitk.sitkLinear, np.nan), grid)
        inside = np.isfinite(fixed[0])
        if mask is not None:
            inside &= sampled(mask, grid)
            fixed[:, ~ndimage.maximum_filter(inside, 5)] = np.nan  # Its outline stays in sight.
        moving = _blurred(self.moving, spacing * self.stretch)
        return Level(grid, fixed, inside, moving, self.stretch)


@dataclass(frozen=True, eq=False)
class Level:
    """Arrays are [channel, z, y, x], less the axis across a single slice, and NaN where unknown."""

    grid: Grid
    fixed: Voxels
    inside: Bools
    moving: sitk.Image
    stretch: float

    @property
    def spacing(self) -> float:
        return float(self.grid.spacing[0])

    def warped(self, mapping: Mapping) -> Voxels:
        image = resample(self.moving, mapping, self.grid, interpolator="linear", fill=np.nan)
        return _array(image, self.grid)

    def to_physical(self, places: Floats | Ints, dimension: int) -> Floats:
        """Places in the arrays as fixed points with `dimension` coordinates."""
        index = np.zeros((len(places), self.grid.dimension))
        index[:, np.array(self.grid.size) > 1] = places[:, ::-1]
        return self.grid.to_physical(index)[:, :dimension]

    def to_places(self, points: Floats) -> Floats:
        index = self.grid.to_index(lifted(points, self.grid))
        return index[:, np.array(self.grid.size) > 1][:, ::-1]


def check(fixed: sitk.Image, moving: sitk.Image, mapping: Mapping) -> None:
    """Say what is wrong, unless these images can be matched through this mapping."""
    if not isinstance(mapping, Mapping):
        raise ValueError(f"expected a Mapping, from fit, not {type(mapping).__name__}")
    for image in fixed, moving:
        if not isinstance(image, sitk.Image):
            raise ValueError(f"expected a SimpleITK image, not {type(image).__name__}")
    first, second = Grid.of(fixed), Grid.of(moving)
    sizes = f"the images have sizes {first.size} and {second.size}"
    if first.dimension != second.dimension or not 2 <= _axes(first) <= _axes(second):
        raise ValueError(f"expected two volumes or two slices to match, but {sizes}")
    if not _axes(second) <= mapping.dimension <= first.dimension:
        raise ValueError(f"the mapping is {mapping.dimension}D, but {sizes}")


def stretch_of(fixed: sitk.Image, mapping: Mapping) -> float:
    """The typical moving length of a unit of length in the fixed image."""
    grid = Grid.of(fixed)
    along = grid.direction[: mapping.dimension, np.array(grid.size) > 1]
    centres = mapping.fixed[mapping.rows[:: len(mapping.rows) // 32 + 1]]
    return float(np.median(np.linalg.norm(mapping.jacobian(centres) @ along, axis=1))) or 1.0


def finest_spacing(fixed: sitk.Image, moving: sitk.Image, mapping: Mapping) -> float:
    """The side of a cube as large as a voxel of the coarser image, in the fixed space."""
    grids = Grid.of(fixed), Grid.of(moving)
    first, second = (np.exp(np.log(g.spacing[np.array(g.size) > 1]).mean()) for g in grids)
    return float(max(first, second / stretch_of(fixed, mapping)))


def lifted(points: Floats, grid: Grid) -> Floats:
    """Points with as many coordinates as the grid: 2D points lie in its one axial slice."""
    return np.c_[points, np.tile(grid.origin[points.shape[1] :], (len(points), 1))]


def sampled(mask: sitk.Image, grid: Grid) -> Bools:
    """Which voxels of the grid lie in the mask."""
    inside: Bools = _array(_onto(_thick(mask), grid, sitk.sitkNearestNeighbor, 0), grid)[0] != 0
    return inside


def _axes(grid: Grid) -> int:
    return sum(n > 1 for n in grid.size)


def _part(image: sitk.Image, points: Floats, spacing: float) -> sitk.Image:
    """What lies around the points, as up to three channels of floats, not much finer than needed.

    Of a 4D image it takes the first frame.
    """
    grid = Grid.of(image)
    index, size = grid.to_index(lifted(points, grid)), np.array(grid.size)
    low = np.clip(index.min(axis=0) - 4, 0, np.maximum(size - 2, 0)).astype(int)
    count = np.clip(index.max(axis=0) + 6, low + 2, size).astype(int) - low
    part = image[(*window(low, count), *[0] * (image.GetDimension() - grid.dimension))]
    part = _binned(part, spacing)
    voxels = sitk.GetArrayViewFromImage(part).reshape(*part.GetSize()[::-1], -1)[..., :3]
    floats = (np.abs(voxels) if voxels.dtype.kind == "c" else voxels).astype(np.float32)
    floats[np.isinf(floats)] = np.nan
    return _thick(Grid.of(part).image(floats if floats.shape[-1] > 1 else floats[..., 0]))


def _binned(image: sitk.Image, spacing: float) -> sitk.Image:
    """Means over as many whole voxels as fit in `spacing`."""
    most = np.maximum(np.array(image.GetSize()) // 2, 1)
    factors = np.clip(spacing / np.array(image.GetSpacing()) + 1e-6, 1, most).astype(int)
    return sitk.BinShrink(image, factors.tolist()) if factors.max() > 1 else image


def _blurred(image: sitk.Image, spacing: float) -> sitk.Image:
    image = _binned(image, spacing / 2)
    grid = Grid.of(image)
    variances = (_BLUR * spacing / grid.spacing[::-1]) ** 2 - 1 / 12  # A voxel's own extent.
    sigmas = np.sqrt(np.maximum(variances, 0))
    voxels = sitk.GetArrayViewFromImage(image)
    axes = tuple(range(grid.dimension))
    return grid.image(ndimage.gaussian_filter(voxels, sigmas, truncate=3, axes=axes))


def _thick(image: sitk.Image) -> sitk.Image:
    """A single slice made so thick that no point near its plane misses it."""
    grid = Grid.of(image)
    if _axes(grid) == grid.dimension:
        return image
    depth = (grid.spacing * grid.size).max()
    spacing = np.where(np.array(grid.size) > 1, grid.spacing, depth)
    return replace(grid, spacing=spacing).place(sitk.Image(image))


def _onto(image: sitk.Image, grid: Grid, interpolator: int, fill: float) -> sitk.Image:
    geometry = grid.origin.tolist(), grid.spacing.tolist(), grid.direction.ravel().tolist()
    return sitk.Resample(image, grid.size, sitk.Transform(), interpolator, *geometry, fill)


def _array(image: sitk.Image, grid: Grid) -> Voxels:
    shape = [n for n in grid.size[::-1] if n > 1]
    return np.moveaxis(sitk.GetArrayViewFromImage(image).reshape(*shape, -1), -1, 0).copy()
