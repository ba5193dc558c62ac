"""A mapping's displacements on the voxels of a grid."""

import math
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid, window, writable
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.function.lattice import Axis, Lattice, affine_on
from itk_transforms.points.function.warp import Warp
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.threads import in_parallel, serial_blas

TOLERANCE = 0.01  # Voxels.
_BLOCK = {2: (512, 256), 3: (256, 32, 32)}  # Voxels: one block's field stays in the cache.
_MOST_NODES = 2**20  # Of one lattice. A larger grid is covered by several.

_inverse_step = lru_cache(maxsize=2)(Warp.inverse_step)


def displacement_field(
    mapping: Mapping, grid: sitk.Image | Grid, *, inverse: bool = False
) -> sitk.Image:
    """mapping(p) - p at each voxel, as ITK's vector image. For `inverse`, pass the moving grid."""
    return Field(mapping, Grid.of(grid), inverse=inverse).image()


class Field:
    """The displacements on a grid, made block by block, to `tolerance` voxels.

    With a matrix in `before`, they are the displacements that give the mapping when that matrix
    follows them.
    """

    @serial_blas
    def __init__(
        self, mapping: Mapping, grid: Grid, *, inverse: bool = False, tolerance: float = TOLERANCE
    ) -> None:
        self.grid, self.inverse, self.warp = grid, inverse, _warp_for(mapping, grid)
        self.before: Floats = np.eye(grid.dimension + 1)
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

    def visit(
        self,
        work: Callable[[Ints, sitk.Image], None],
        progress: Callable[[float], object] | None = None,
    ) -> None:
        """Call `work(first index, vector image)` for each block, on all cores.

        The image is reused once `work` returns.
        """
        shape, done = np.array(_BLOCK[self.grid.dimension]), 0
        for corner, part in self.grid.tiles(self._region(shape)):
            task = partial(self._visit_block, work, {}, corner, self._covering(part))
            for voxels in in_parallel(task, part.tiles(shape)):
                done += voxels
                if progress:
                    progress(done / math.prod(self.grid.size))

    def image(self, pixel_type: int = sitk.sitkVectorFloat64) -> sitk.Image:
        whole = self.grid.blank(pixel_type, self.grid.dimension)
        voxels = writable(whole)

        def fill(start: Ints, block: sitk.Image) -> None:
            voxels[window(start, block.GetSize())[::-1]] = sitk.GetArrayViewFromImage(block)

        self.visit(fill)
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
        fine = all(n.step <= h or not s for n, h, s in zip(nodes, self.steps, smooth, strict=True))
        if self._terms is None:
            mapped = Lattice.of_samples(self._point_by_point, nodes, smooth)
        elif fine:
            mapped = Lattice.of_gaussians(self._terms, nodes, smooth)
        else:
            mapped = Lattice.of_samples(self._terms.on, nodes, smooth)
        undo = np.linalg.inv(self.before)
        vectors = mapped.coefficients.reshape(nodes[0].count, -1, len(nodes)) @ undo[:-1, :-1].T
        vectors = vectors.reshape(mapped.coefficients.shape)
        vectors += affine_on(np.c_[-self.frame, undo[:-1, -1]], nodes)
        return replace(mapped, coefficients=vectors)

    def mapped(self, points: Floats, start: Floats | None = None) -> Floats:
        """Where scattered points go. A `start` near the answer speeds up the inverse."""
        if not self.inverse:
            return self.warp(points, self.tolerance / 2)
        found, converged = self.warp.inverse(points, self.tolerance * self.warp.stretch / 2, start)
        if not converged.all():
            warnings.warn(
                "The inverse is only approximate in places, where the warp folds or collapses.",
                RuntimeWarning,
                stacklevel=2,
            )
        return found

    def _region(self, shape: Ints) -> Ints:
        """The size, in whole blocks, of the parts of the grid that one lattice can cover."""
        stride = np.maximum(1, self.steps[::-1] / self.grid.spacing)
        blocks: Ints = -(-np.array(self.grid.size) // shape)
        while np.prod(blocks * shape / stride) > _MOST_NODES and blocks.max() > 1:
            longest = np.argmax((blocks > 1) * blocks * shape / stride)
            blocks[longest] = -(-blocks[longest] // 2)
        return blocks * shape

    def _visit_block(
        self,
        work: Callable[[Ints, sitk.Image], None],
        buffers: dict[object, sitk.Image],
        corner: Ints,
        lattice: Lattice,
        tile: tuple[Ints, Grid],
    ) -> int:
        start, block = tile
        key = threading.get_ident(), block.size  # Fresh memory would cost as much as the warp.
        if key not in buffers:
            buffers[key] = block.blank(sitk.sitkVectorFloat64, block.dimension)
        vectors = block.place(buffers[key])
        lattice.on(self.axes(block), out=writable(vectors))
        work(corner + start, vectors)
        return math.prod(block.size)

    def _point_by_point(self, axes: Sequence[Axis]) -> Floats:
        """The slow way, for an inverse or for Gaussians that lie askew to the grid."""
        points, start = affine_on(np.c_[self.frame, np.zeros(len(axes))], axes), None
        rough = [axis.nodes(3 * axis.step) for axis in axes]
        if self.inverse and points.size > 10 * math.prod(axis.count + 4 for axis in rough):
            guess = Lattice.of_samples(self._point_by_point, rough, [True] * len(axes))
            start = guess.on(axes).reshape(-1, len(axes))
        return self.mapped(points.reshape(-1, len(axes)), start).reshape(points.shape)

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
