"""A transform's displacements on the voxels of a grid."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid, window, writable
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.threads import in_parallel, serial_blas
from itk_transforms.points.transforms.base import Affine, Transform, TransformLike, as_transform
from itk_transforms.points.transforms.lattice import Lattice, affine_on
from itk_transforms.points.transforms.sampling import lattices
from itk_transforms.points.transforms.warp import Warp

TOLERANCE = 0.01  # Voxels.
_BLOCK = {2: (512, 256), 3: (256, 32, 32)}  # Voxels: one block's field stays in the cache.
_MOST_NODES = 2**21  # Of one lattice. A larger grid is covered by several.


def displacement_field(
    mapping: TransformLike, grid: sitk.Image | Grid, *, inverse: bool = False
) -> sitk.Image:
    """mapping(p) - p at each voxel, in physical units, as ITK's vector image.

    For `inverse`, pass the moving grid.

    >>> shift = sitk.TranslationTransform(2, [3, 4])
    >>> np.round(displacement_field(shift, sitk.Image(8, 8, sitk.sitkUInt8))[5, 5]).tolist()
    [3.0, 4.0]
    """
    return Field(directed(mapping, inverse), Grid.of(grid)).image()


def directed(mapping: TransformLike, inverse: bool) -> Transform:
    """What a caller passed, as the transform that runs in the direction asked for."""
    return as_transform(mapping).inverted() if inverse else as_transform(mapping)


def in_one_space(transform: Transform, grid: Grid) -> tuple[Transform, Grid]:
    """A transform and a grid with one dimension: a section, or an axial slice, is put into 3D."""
    if transform.dimension > transform.moving_dimension:
        raise ValueError("a section has no thickness, so a volume cannot be mapped onto it")
    if transform.dimension > grid.dimension:
        raise ValueError("the mapping is 3D, but the image is 2D: fit it on 2D points")
    if grid.dimension == transform.dimension == transform.moving_dimension:
        return transform, grid
    if grid.dimension == 2:
        grid = grid.raised()
    elif not np.allclose(np.abs(grid.direction[2]), [0, 0, 1]):
        raise ValueError("the mapping is 2D, but the image is 3D and not axial")
    elif transform.moving_dimension == 3:
        grid = replace(grid, origin=np.append(grid.origin[:2], 0))
    return transform.in_3d, grid


class Field:
    """The displacements on a grid, made block by block, to `tolerance` voxels."""

    @serial_blas
    def __init__(self, transform: Transform, grid: Grid, tolerance: float = TOLERANCE) -> None:
        self.transform, self.grid = in_one_space(transform, grid)
        self.frame = self.grid.direction[:, ::-1]  # Lattices are ordered as arrays are: z, y, x.
        self.voxel = _finest_spacing(self.grid) * self.transform.stretch  # Once mapped.
        self.tolerance = tolerance * self.voxel

    @property
    def step(self) -> float:
        """About the spacing of a cubic B-spline that holds the field."""
        return self.transform.step(self.tolerance)

    def visit(
        self,
        work: Callable[[Ints, sitk.Image], None],
        progress: Callable[[float], object] | None = None,
    ) -> None:
        """Call `work(first index, vector image)` for each block, on all cores.

        The image is reused once `work` returns.
        """
        shape, done = np.array(_BLOCK[self.grid.dimension]), 0
        buffers: dict[object, sitk.Image] = {}
        for corner, part in self.grid.tiles(self._region(shape)):
            task = partial(self._visit_block, work, buffers, corner, self.lattices(part))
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
        """The vectors on one small grid of the same direction."""
        first, *others = (lattice.on(block.axes) for lattice in self.lattices(block))
        return sum(others, first)

    @serial_blas
    def lattices(self, part: Grid) -> list[Lattice]:
        """Lattices whose sum is the displacements on a part of the grid."""
        first, *others = lattices(self.transform, self.frame, part.axes, self.tolerance)
        places = affine_on(np.c_[self.frame, np.zeros(len(self.frame))], first.axes)
        others = [lattice for lattice in others if np.abs(lattice.coefficients).max() > 1e-12]
        return [replace(first, coefficients=first.coefficients - places), *others]

    def mapped(self, points: Floats) -> Floats:
        """Where scattered points go."""
        return self.transform.map(points, self.tolerance / 2)

    def _region(self, shape: Ints) -> Ints:
        """The size, in whole blocks, of the parts of the grid that one lattice can cover."""
        only, *others = self.transform.parts
        predictable = isinstance(only, Warp | Affine) and not others  # Others may need every voxel.
        stride = np.maximum(1, (self.step if predictable else 0) / self.grid.spacing)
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
        lattices: list[Lattice],
        tile: tuple[Ints, Grid],
    ) -> int:
        start, block = tile
        key = threading.get_ident(), block.size  # Fresh memory would cost as much as the warp.
        if key not in buffers:
            buffers[key] = block.blank(sitk.sitkVectorFloat64, block.dimension)
        image = block.place(buffers[key])
        vectors = lattices[0].on(block.axes, out=writable(image))
        for lattice in lattices[1:]:
            vectors += lattice.on(block.axes)
        work(corner + start, image)
        return math.prod(block.size)


def _finest_spacing(grid: Grid) -> float:
    """The smallest spacing. That across a single slice is arbitrary, and counts only if alone."""
    extended = grid.spacing[np.array(grid.size) > 1]
    return float((extended if len(extended) else grid.spacing).min())
