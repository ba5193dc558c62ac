"""The warp that the dense stage starts from, as an affine and a B-spline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.caching import cached_property
from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.separable import prefilter, spline_on
from itk_transforms.images.field import displacement_field
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import least_squares
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.inverse import Inverse
from itk_transforms.voxels.grid import Grid, extended_axes

_SAMPLES = 6  # Along each axis of the anatomy, to fit the affine.
_ROUGH_NODES = 2**12  # Of the other starts: about as many as the cost volume has cells.


@dataclass(frozen=True, eq=False)
class InitialWarp:
    """p -> matrix (p + u(p)). The matrix takes any rotation, mirror and scale, so u is small.

    It is fitted to the first of the `mappings`. `box` is the block of the fixed image that holds
    the anatomy, `reached` are moving points that outline where it goes, and `stretch` is the moving
    length of a unit of fixed length.
    """

    mappings: Sequence[Transform]
    box: Grid
    matrix: Floats
    reached: Floats
    stretch: float

    @classmethod
    def of(cls, mappings: Sequence[Transform], box: Grid) -> InitialWarp:
        extent = np.where(extended_axes(box), (np.array(box.size) - 1) * box.spacing, voxel_of(box))
        size = (_SAMPLES,) * box.dimension
        points = replace(box, size=size, spacing=extent / (_SAMPLES - 1)).points()
        reached = mappings[0].map(points, voxel_of(box) / 20)
        matrix = least_squares(points, reached, "affine")
        if not np.linalg.cond(matrix[:-1, :-1]) < 1e3:
            raise ValueError("the mapping to start from collapses the fixed image")
        scales = np.linalg.svd(
            matrix[:-1, :-1] @ box.direction[:, extended_axes(box)], compute_uv=False
        )
        return cls(mappings, box, matrix, reached, float(np.exp(np.log(scales).mean())))

    def coefficients(self, lattice: Grid) -> Array:
        """The B-spline of the first mapping's u, [component, z, y, x], along the lattice's axes."""
        return self._sampled(self.mappings[0], lattice)

    def alternatives(self, lattice: Grid) -> list[Array]:
        """The `coefficients` of the other mappings, without their fine detail."""
        rough, splines = self._rough_alternatives
        on_lattice, to_spline = spline_on(rough, lattice), prefilter(lattice.size[::-1])
        return [to_spline(on_lattice(each)) for each in splines]

    @cached_property
    def _rough_alternatives(self) -> tuple[Grid, list[Array]]:
        """They are sampled once for all levels, since an inverse is slow to evaluate."""
        rough = self.box.at_most(_ROUGH_NODES)
        rough = rough.padded(2 * extended_axes(rough))
        return rough, [self._sampled(each, rough) for each in self.mappings[1:]]

    def _sampled(self, mapping: Transform, lattice: Grid) -> Array:
        field = displacement_field(mapping, lattice)
        shape, frame = lattice.size[::-1], lattice.direction[:, ::-1]
        undo = np.linalg.inv(self.matrix[:-1, :-1] @ frame)
        vectors = undo @ sitk.GetArrayViewFromImage(field).reshape(-1, len(shape)).T
        rest = undo @ (np.eye(len(shape) + 1) - self.matrix)[:-1]
        samples = vectors.astype(np.float32).reshape(-1, *shape)
        return prefilter(shape)(samples) + ramp(rest, lattice)


class _Nearest(Inverse):
    def map(
        self, points: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> Floats:
        return self.forward.solve(points, tolerance and tolerance / self.stretch, start)[0]


def nearest_inverse(mapping: Transform) -> Transform:
    """The inverse of a start. Where that folds, the nearest point serves, and needs no warning."""
    inverse = mapping.inverted()
    return _Nearest(inverse.forward) if isinstance(inverse, Inverse) else inverse


def ramp(affine: Floats, grid: Grid) -> Array:
    """An affine function of position, (K, D + 1), at a grid's voxels, [K, z, y, x]."""
    slopes = (affine[:, :-1] @ (grid.direction * grid.spacing))[:, ::-1]
    values: Array = (affine @ np.append(grid.origin, 1)).astype(np.float32)
    for slope, count in zip(slopes.T, grid.size[::-1], strict=True):
        steps = np.outer(slope, np.arange(count)).astype(np.float32)
        values = values[..., None] + np.expand_dims(steps, tuple(range(1, values.ndim)))
    return values
