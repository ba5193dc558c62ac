"""A transform's displacements on the voxels of a grid."""

import itertools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.images import ImageLike
from itk_transforms.inputs.placement import grid_for
from itk_transforms.points import compiled
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.threads import in_parallel, serial_blas
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform, TransformLike, as_transform
from itk_transforms.points.transforms.inverse import Inverse
from itk_transforms.points.transforms.lattice import POINT_COST, Axis, Lattice, summed
from itk_transforms.points.transforms.sampling import Sampling, sampling
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.progress import Progress
from itk_transforms.voxels.grid import Grid, enlarged_block_size, extended_axes, writable

Box: TypeAlias = tuple[range, ...]  # Indices along x, y and z.

TOLERANCE = 0.01  # Voxels.
DERIVATIVE_RIM = 2  # Voxels. Where a lattice holds samples, their differences need so many more.
_BLOCK = {2: (512, 256), 3: (256, 32, 32)}  # Voxels: one block's field stays in the cache.
_MOST_NODES = 2**21  # Of one lattice. A larger grid is covered by several.


def displacement_field(
    mapping: TransformLike, grid: ImageLike | Grid, *, inverse: bool = False
) -> sitk.Image:
    """mapping(p) - p at each voxel, in physical units, as ITK's vector image.

    For `inverse`, pass the moving grid.

    >>> shift = sitk.TranslationTransform(2, [3, 4])
    >>> np.round(displacement_field(shift, sitk.Image(8, 8, sitk.sitkUInt8))[5, 5]).tolist()
    [3.0, 4.0]
    """
    return Field(*directed_on(mapping, grid, inverse)).image()


def directed(mapping: TransformLike, inverse: bool) -> Transform:
    """What a caller passed, as the transform that runs in the direction asked for."""
    return as_transform(mapping).inverted() if inverse else as_transform(mapping)


def directed_on(
    mapping: TransformLike, domain: ImageLike | Grid, inverse: bool
) -> tuple[Transform, Grid]:
    """The same, with the grid of the image that it starts in."""
    return directed(mapping, inverse), grid_for(mapping, "moving" if inverse else "fixed", domain)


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


@dataclass(frozen=True, eq=False)
class Block:
    """A box of a field's grid, and the lattices whose sum is the displacements there."""

    whole: Grid
    box: Box
    axes: list[Axis]
    lattices: list[Lattice]
    spare: threading.local

    @property
    def start(self) -> tuple[int, ...]:
        return tuple(some.start for some in self.box)

    @property
    def grid(self) -> Grid:
        return self.whole.block(self.start, [*map(len, self.box)])

    @property
    def window(self) -> tuple[slice, ...]:
        """Where it lies in an array of the whole grid."""
        return tuple(slice(some.start, some.stop) for some in self.box[::-1])

    def vectors(self, derivative: int | None = None) -> Floats:
        """The displacements, [z, y, x, component], or their derivative along one of those axes.

        The next block reuses the array: fresh memory would cost as much as the warp.
        """
        shape, name = (*map(len, self.box[::-1]), len(self.box)), f"along {derivative}"
        if len(getattr(self.spare, name, ())) < math.prod(shape):
            setattr(self.spare, name, np.empty(math.prod(shape)))
        out = getattr(self.spare, name)[: math.prod(shape)].reshape(shape)
        return summed(self.lattices, self.axes, out, derivative)

    def jacobians(self, dtype: np.dtype) -> Floats:
        """The transform's, (D, D, voxel). The lattices must reach `DERIVATIVE_RIM` further."""
        dimension = len(self.box)
        slopes = np.empty((dimension, dimension, math.prod(map(len, self.box))), dtype)
        for axis in range(dimension):
            slopes[:, axis] = self.vectors(dimension - 1 - axis).reshape(-1, dimension).T
        jacobians: Floats = np.linalg.inv(self.whole.direction).T.astype(dtype) @ slopes
        jacobians[range(dimension), range(dimension)] += 1
        return jacobians


class Field:
    """The displacements on a grid, made block by block, to `tolerance` voxels.

    `job_size` counts the voxel values of the job that the field is for, such as the whole of an
    image of which this grid is a part. It decides whether numba is worth starting.
    """

    @serial_blas
    def __init__(
        self, transform: Transform, grid: Grid, tolerance: float = TOLERANCE, job_size: int = 0
    ) -> None:
        self.job_size = job_size
        self.transform, self.grid = in_one_space(transform, grid)
        self.frame = self.grid.direction[:, ::-1]  # Lattices are ordered as arrays are: z, y, x.
        self._whole = self.grid.axes
        self.voxel = _finest_spacing(self.grid) * _net_stretch(self.transform)  # Once mapped.
        self.tolerance = tolerance * self.voxel

    @property
    def step(self) -> float:
        """About the spacing of a cubic B-spline that holds the field."""
        return self.transform.step(self.tolerance)

    @property
    def ends_abruptly(self) -> bool:
        """Whether a part jumps to 0 at its edge, as ITK's fields do. Differences fail across it."""
        parts = [getattr(part, "forward", part) for part in self.transform.parts]
        return any(getattr(part, "bounded", False) for part in parts)

    @property
    def cost(self) -> int:
        """In voxel values. A part that is inverted, or is not first, is read by points: at most of
        the voxels, if it is a spline or as fine as they are.
        """
        first, *others = self.transform.parts
        scattered = [first, *others] if isinstance(first, Inverse) else others
        fine = 2 * _finest_spacing(self.grid)
        is_slow = any(part.resolution or part.step(self.tolerance) < fine for part in scattered)
        return (POINT_COST if is_slow else 1) * math.prod(self.grid.size)

    def visit(
        self, work: Callable[[Block], None], progress: Progress | None = None, rim: int = 0
    ) -> None:
        """Call `work` for each block, on all cores. Its lattices reach `rim` voxels beyond it."""
        usual, done, voxels = _BLOCK[self.grid.dimension], 0, math.prod(self.grid.size)
        # On a single slice, a block is wider.
        shape = enlarged_block_size(usual, self.grid, math.prod(usual))
        size, spare = max(self.cost, self.job_size), threading.local()

        def sampled(box: Box) -> Sampling:
            with serial_blas, compiled.job(size):
                axes = self._axes(box, rim)
                return sampling(
                    self.transform, self.frame, axes, self.tolerance, displacements=True
                )

        def visit_block(region: Sampling | None, box: Box) -> int:
            with compiled.job(size):
                lattices = (region or sampled(box)).lattices(self._axes(box, rim))
                work(Block(self.grid, box, self._axes(box), lattices, spare))
            return math.prod(map(len, box))

        # A spline is local, so each block samples it alone. Other kinds sample a region at once.
        whole = tuple(map(range, self.grid.size))
        is_local = isinstance(self.transform.parts[0], Spline)
        for region in [whole] if is_local else _boxes(whole, self._region(shape)):
            shared = None if is_local else sampled(region)
            for count in in_parallel(partial(visit_block, shared), _boxes(region, shape)):
                done += count
                if progress:
                    progress(done / voxels)

    def image(self, pixel_type: int = sitk.sitkVectorFloat64) -> sitk.Image:
        whole = self.grid.blank(pixel_type, self.grid.dimension)
        voxels = writable(whole)

        def fill(block: Block) -> None:
            voxels[block.window] = block.vectors()

        self.visit(fill)
        return whole

    def mapped(self, points: Floats) -> Floats:
        """Where scattered points go."""
        return self.transform.map(points, self.tolerance / 2)

    def _region(self, shape: Ints) -> Ints:
        """The size, in whole blocks, of the parts of the grid that one lattice can cover."""
        stride = np.maximum(1, self.step / self.grid.spacing)
        blocks: Ints = -(-np.array(self.grid.size) // shape)
        while np.prod(blocks * shape / stride) > _MOST_NODES and blocks.max() > 1:
            longest = np.argmax((blocks > 1) * blocks * shape / stride)
            blocks[longest] = -(-blocks[longest] // 2)
        return blocks * shape

    def _axes(self, box: Box, rim: int = 0) -> list[Axis]:
        ranges = zip(self._whole, box[::-1], strict=True)
        return [axis.part(some.start - rim, len(some) + 2 * rim) for axis, some in ranges]


def _boxes(box: Box, shape: Ints) -> list[Box]:
    """A box cut into ones of at most this shape."""
    cuts = [
        [whole[start : start + n] for start in range(0, len(whole), n)]
        for whole, n in zip(box, shape.tolist(), strict=True)
    ]
    return [each[::-1] for each in itertools.product(*cuts[::-1])]


def _net_stretch(transform: Transform) -> float:
    """A chain's own `stretch` is a bound, and far too large where one affine undoes another, as
    those do that give a stack its true proportions.
    """
    net = identity = np.eye(transform.dimension)
    for part in transform.parts:
        net = (part.matrix[:-1, :-1] if isinstance(part, Affine) else part.stretch * identity) @ net
    return float(np.linalg.norm(net, 2)) or 1.0


def _finest_spacing(grid: Grid) -> float:
    """The smallest spacing. That across a single slice is arbitrary, and counts only if alone."""
    extended = grid.spacing[extended_axes(grid)]
    return float((extended if len(extended) else grid.spacing).min())
