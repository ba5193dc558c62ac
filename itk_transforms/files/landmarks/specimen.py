"""Where an image is, and where in it the specimen is."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid
from itk_transforms.points.arrays import Bools, Floats

_SAMPLES = 200_000


def inside(points: Floats, grid: Grid) -> Bools:
    """Whether points are in the image, or no further from it than a click on its edge."""
    size = np.array(grid.size)
    slack = 0.5 + 0.02 * (size * grid.spacing).max() / grid.spacing
    index = grid.to_index(points)
    within: Bools = ((index >= -slack) & (index <= size - 1 + slack)).all(axis=1)
    return within


def first_frame(image: sitk.Image) -> np.ndarray:
    """A view of the voxels, [z, y, x] or [y, x], and then any components."""
    voxels: np.ndarray = sitk.GetArrayViewFromImage(image)
    return voxels[0] if image.GetDimension() == 4 else voxels


def grey_at(image: sitk.Image, points: Floats) -> Floats:
    """The grey value of the voxel nearest to each point, (..., D); NaN outside the image."""
    values, found = _nearest(first_frame(image), Grid.of(image), points)
    grey = values.real.astype(float).reshape(*found.shape, -1)[..., :3].mean(axis=-1)
    return np.where(found & np.isfinite(grey), grey, np.nan)


class Specimen:
    """The coarse outline of what stands out from an image's background.

    It includes whatever it encloses, such as the lungs in a CT.
    """

    def __init__(self, image: sitk.Image) -> None:
        full = Grid.of(image)
        size = np.array(full.size)
        thick = size > 1
        cell = ((size * full.spacing)[thick].prod() / _SAMPLES) ** (1 / max(thick.sum(), 1))
        steps = np.clip(np.round(cell / full.spacing), 1, size).astype(int)
        voxels = first_frame(image)[tuple(slice(None, None, step) for step in steps[::-1])]
        grey = np.nan_to_num(voxels.real.astype(np.float32), posinf=0, neginf=0)
        if grey.ndim > full.dimension:
            grey = grey[..., :3].mean(axis=-1)
        self.grid = Grid(grey.shape[::-1], full.origin, full.spacing * steps, full.direction)
        axes = [axis for axis, n in enumerate(grey.shape) if n > 1] or [0]
        rim = np.concatenate([grey.take([0, -1], axis).ravel() for axis in axes])
        contrast = np.abs(grey - np.median(rim))
        solid = contrast > 0.15 * np.percentile(contrast, 99.5)
        self.outline = np.ones_like(solid)
        for axis in axes:
            self.outline &= np.logical_or.accumulate(solid, axis)
            self.outline &= np.flip(np.logical_or.accumulate(np.flip(solid, axis), axis), axis)

    def holds(self, points: Floats) -> Bools:
        """Whether each point is within the outline, or next to it."""
        steps = (self.grid.direction * self.grid.spacing).T
        near = points + np.concatenate([0 * steps[:1], steps, -steps])[:, None]
        within, found = _nearest(self.outline, self.grid, near)
        return np.asarray((within & found).any(axis=0))

    def sample(self, count: int) -> Floats:
        """Up to `count` points spread over the specimen, the same ones every time."""
        cells = np.argwhere(self.outline)[:, ::-1]
        chosen = np.random.default_rng(0).choice(cells, min(count, len(cells)), replace=False)
        return self.grid.to_physical(chosen)


def _nearest(voxels: np.ndarray, grid: Grid, points: Floats) -> tuple[np.ndarray, Bools]:
    """The voxel nearest to each point, and whether the point is on the grid at all."""
    index = np.rint(np.nan_to_num(grid.to_index(points), nan=-1))
    nearest = np.clip(index, 0, np.array(grid.size) - 1).astype(np.intp)
    return voxels[tuple(np.moveaxis(nearest, -1, 0)[::-1])], (nearest == index).all(axis=-1)
