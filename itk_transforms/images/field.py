"""A mapping's displacements on the voxels of a grid."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid, window
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.lattice import Axis, Lattice
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.threads import in_parallel, serial_blas
from itk_transforms.points.warp import Warp

_Result = TypeVar("_Result")

TOLERANCE = 0.01  # Voxels.
_BLOCK = {2: (512, 256), 3: (256, 32, 32)}  # Voxels: one block's field stays in the cache.
_MOST_NODES = 2**20  # Of one lattice. A larger grid is covered by several.

_inverse_step = lru_cache(maxsize=2)(Warp.inverse_step)


def displacement_field(
    mapping: Mapping, grid: sitk.Image | Grid, *, inverse: bool = False
) -> sitk.Image:
    """mapping(p) - p at each voxel, as ITK's vector image. For `inverse`, pass the moving grid."""
    field = Field(mapping, Grid.of(grid), inverse=inverse)
    return field.image(lambda block, vectors: vectors)


class Field:
    """The displacements on a grid, made block by block, to `tolerance` voxels."""

    @serial_blas
    def __init__(
        self, mapping: Mapping, grid: Grid, *, inverse: bool = False, tolerance: float = TOLERANCE
    ) -> None:
        self.grid, self.inverse, self.warp = grid, inverse, _warp_for(mapping, grid)
        self.frame = grid.direction[:, ::-1]  # Lattices are ordered as arrays are: z, y, x.
        stretch = self.warp.stretch
        self.voxel = _finest_spacing(grid) * (1 / stretch if inverse else stretch)  # Once mapped.
        self.tolerance = tolerance * self.voxel
        self._terms = None if inverse else self.warp.terms(self.frame, self.tolerance)
        if inverse:
            steps = np.array(_inverse_step(self.warp, self.tolerance))
        elif self._terms is None:
            steps = 0.8 * self.warp.steps(self.tolerance).min(initial=np.inf)
        else:
            steps = self._terms.steps.min(axis=0, initial=np.inf)
        self.steps: Floats = np.minimum(steps, 128 * grid.spacing[::-1])

    @property
    def nodes(self) -> float:
        """About how many numbers per axis it takes to describe the field on the grid."""
        extent = (np.array(self.grid.size) - 1) * self.grid.spacing
        return float(np.prod(extent / self.steps[::-1] + 1))

    def blocks(
        self, work: Callable[[Grid, Floats], _Result]
    ) -> Iterator[tuple[Ints, Grid, _Result]]:
        """Call `work(block, vectors[z, y, x, axis])` on all cores: (start, block, result)."""
        # Having freed this much at once, glibc keeps each block's memory for the next instead of
        # returning it to the system, which would take as long as the warp itself.
        np.empty(2**24, np.uint8)
        shape = np.array(_BLOCK[self.grid.dimension])
        stride = np.maximum(1, self.steps[::-1] / self.grid.spacing / 1.5)
        region = shape * -(-np.array(self.grid.size) // shape)
        while np.prod(region / stride / 1.5) > _MOST_NODES and (region > shape).any():
            longest = np.argmax(np.where(region > shape, region / stride, 0))
            region[longest] = shape[longest] * -(-region[longest] // (2 * shape[longest]))
        for corner, part in self.grid.tiles(region):
            lattice = self._covering(part)

            def task(tile: tuple[Ints, Grid], lattice: Lattice = lattice) -> _Result:
                return work(tile[1], lattice.on(self.axes(tile[1])))

            tiles = part.tiles(shape)
            for (start, block), result in zip(tiles, in_parallel(task, tiles), strict=True):
                yield corner + start, block, result

    def image(self, work: Callable[[Grid, Floats], np.ndarray]) -> sitk.Image:
        """The image whose voxels, in each block, are `work(block, vectors)`."""
        whole = None
        for start, block, part in self.blocks(lambda block, u: block.image(work(block, u))):
            if whole is None:
                whole = self.grid.blank(part)
            whole[window(start, block.size)] = part
        return whole

    def on(self, block: Grid) -> Floats:
        """The vectors on one small grid of the same spacing and direction."""
        return self._covering(block).on(self.axes(block))

    def axes(self, grid: Grid) -> list[Axis]:
        starts = np.linalg.solve(self.frame, grid.origin)
        return [
            Axis(*axis) for axis in zip(starts, grid.spacing[::-1], grid.size[::-1], strict=True)
        ]

    @serial_blas
    def lattice(self, nodes: Sequence[Axis], smooth: Sequence[bool]) -> Lattice:
        """The displacements as a cubic B-spline on these nodes."""
        if self._terms is None:
            return Lattice.of_samples(self._point_by_point, nodes, smooth)
        affine = self._terms.affine - np.c_[self.frame, np.zeros(len(nodes))]
        terms = replace(self._terms, affine=affine)
        if all(n.step <= h or not s for n, h, s in zip(nodes, self.steps, smooth, strict=True)):
            return Lattice.of_gaussians(terms, nodes, smooth)
        return Lattice.of_samples(terms.on, nodes, smooth)

    def at(self, points: Floats) -> Floats:
        """The displacements at scattered points."""
        if not self.inverse:
            return self.warp(points, self.tolerance / 2) - points
        found, converged = self.warp.inverse(points, self.tolerance * self.warp.stretch / 2)
        if not converged.all():
            warnings.warn(
                "The inverse is only approximate in places, where the warp folds or collapses.",
                RuntimeWarning,
                stacklevel=2,
            )
        return found - points

    def _point_by_point(self, axes: Sequence[Axis]) -> Floats:
        """The slow way, for an inverse or for Gaussians that lie askew to the grid."""
        points = np.stack(np.meshgrid(*[axis.coordinates for axis in axes], indexing="ij"), -1)
        return self.at(points.reshape(-1, len(axes)) @ self.frame.T).reshape(points.shape)

    def _covering(self, part: Grid) -> Lattice:
        axes = self.axes(part)
        nodes = [axis.coarsened(step) for axis, step in zip(axes, self.steps, strict=True)]
        return self.lattice(nodes, [a is not b for a, b in zip(nodes, axes, strict=True)])


def _finest_spacing(grid: Grid) -> float:
    """The smallest spacing. That across a single slice is arbitrary, and counts only if alone."""
    extended = grid.spacing[np.array(grid.size) > 1]
    return float((extended if len(extended) else grid.spacing).min())


def _warp_for(mapping: Mapping, grid: Grid) -> Warp:
    if not isinstance(mapping, Mapping):
        raise ValueError(f"expected a Mapping, from fit, not {type(mapping).__name__}")
    if mapping.dimension == grid.dimension:
        return mapping.warp
    if mapping.dimension == 2 and np.allclose(np.abs(grid.direction[2]), [0, 0, 1]):
        return mapping.warp.in_3d
    raise ValueError(
        f"the mapping is {mapping.dimension}D, but the image is {grid.dimension}D"
        + (" and not axial" if mapping.dimension == 2 else ": fit it on 2D points")
    )
