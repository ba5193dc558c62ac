"""The shift of each cell in one tile of two nearly aligned images.

It is the method of Lucas and Kanade (1981), in a form that no gain or offset of either image
changes. A cell needs only the covariances of both images' values and gradients.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.large.level import Box, StoredLevel
from itk_transforms.images.blocks import BlockWarp
from itk_transforms.images.constants import SMOOTHING
from itk_transforms.images.dense.arrays import Array, central_difference
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.interpolation import Interpolation
from itk_transforms.images.metrics.canonical_correlation import canonical_pairs
from itk_transforms.images.work import Arrays
from itk_transforms.points.arrays import Bools, Ints
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.arrays import contiguous_voxels
from itk_transforms.voxels.grid import block_slices

_IN_CACHE = {2: (512, 128), 3: (64, 32, 32)}  # Voxels that are worked on at once.
_SAMPLES = 2**14  # Places in a tile from which the mixtures of its channels are learned.
_ENOUGH = 256  # In a cell of so many voxels or more, every other one along each axis is enough.
_LINEAR = Interpolation(sitk.sitkLinear, 0, False)


@dataclass(frozen=True, eq=False)
class Cells:
    """The Lucas-Kanade equations of each cell, [..., z, y, x].

    Each is a sum over the cell, divided by the cell's gradient energy plus the mean cell's.
    Where the images correlate fully, the shift d that aligns them solves `structure` d = `pull`.
    Lengths are in the shortest side of a voxel, and vectors have z first.

    Attributes:
        structure: The structure tensor. Its trace is near 1 at an edge, and near 0 on glass.
        agreement: That trace, times the correlation of the two images' gradients.
    """

    structure: Array
    pull: Array
    agreement: Array

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> Cells:
        axes = len(shape)
        shapes = (axes, axes, *shape), (axes, *shape), shape
        return cls(*(np.zeros(each, np.float32) for each in shapes))

    @property
    def detail(self) -> Array:
        return np.asarray(np.trace(self.structure))

    def put(self, start: Ints, part: Arrays) -> None:
        where = block_slices(start, part["agreement"].shape[::-1])[::-1]
        for each in fields(self):
            getattr(self, each.name)[..., *where] = part[each.name]


def cell_equations(
    fixed: StoredLevel,
    moving: StoredLevel,
    transform: Transform,
    box: Box,
    cell: Ints,
    wanted: Bools,
) -> Arrays:
    """The fields of `Cells` for a box of the fixed level. They are 0 in cells not `wanted`."""
    grid = fixed.grid.block(*box)
    warped = BlockWarp(moving, fixed.grid, transform, _LINEAR)(box, 0)
    images = [
        each.reshape(*grid.size[::-1], -1)
        for each in (contiguous_voxels(fixed.voxels(*box)), warped)
    ]
    mixtures = _mixtures(images, cell, wanted)
    steps = (grid.spacing / grid.spacing.min())[::-1]
    terms = 2 * (grid.dimension + 1)
    covariances = np.zeros((*wanted.shape, terms, terms), np.float32)
    cells_at_once = -(-np.array(_IN_CACHE[grid.dimension]) // cell)  # Rounded up.
    for start, part in grid.tiles(cells_at_once * cell):
        cells = block_slices(start // cell, part.size // cell)[::-1]
        if wanted[cells].any():
            parts = (image[block_slices(start, part.size)[::-1]] for image in images)
            values = [_floats(each) @ mix for each, mix in zip(parts, mixtures, strict=True)]
            covariances[cells] = _covariances(np.array(values), cell[::-1])
    scales = np.tile(np.r_[1, 1 / (2 * steps)], 2).astype(np.float32)
    covariances *= np.outer(scales, scales) * wanted[..., None, None]
    return vars(_cells(np.moveaxis(covariances, (-2, -1), (0, 1)), wanted))


def _mixtures(images: list[np.ndarray], cell: Ints, wanted: Bools) -> list[Array]:
    """The weights of each image's channels in the mixtures whose fine detail correlates most."""
    rng, side = np.random.default_rng(0), cell[::-1]
    corners = rng.choice(np.argwhere(wanted), _SAMPLES) * side
    ends = [tuple((corners + rng.integers(side, size=corners.shape)).T) for _ in range(2)]
    changes = [(_floats(image[ends[0]]) - _floats(image[ends[1]])).T for image in images]
    return [weights[0] for weights in canonical_pairs(*changes)]


def _floats(voxels: np.ndarray) -> Array:
    values = voxels.astype(np.float32)
    return np.nan_to_num(values, copy=False) if voxels.dtype.kind == "f" else values


def _covariances(images: Array, side: Ints) -> Array:
    """The covariances of both images' values and differences by cell, [z, y, x, term, term]."""
    axes, counts = len(side), np.array(images.shape[1:]) // side
    stride = 2 if side.prod() >= _ENOUGH else 1  # After the blur, neighbours are much alike.
    side, sampled = side // stride, (slice(None, None, stride),) * axes
    terms = np.empty((*counts, 2 * axes + 3, *side), np.float32)
    by_term = terms.transpose(axes, *np.c_[:axes, axes + 1 : 2 * axes + 1].ravel())
    by_term[-1] = 1  # The products with this last term are the plain sums.
    for row, image in enumerate(blur(images.shape[1:], SMOOTHING)(images)):
        image -= image.flat[0]  # It leaves single precision more digits for the detail.
        differences = [central_difference(image, axis) for axis in range(axes)]
        for term, values in enumerate([image, *differences]):
            by_term[row * (axes + 1) + term] = values[sampled].reshape(by_term.shape[1:])
    flat = terms.reshape(*counts, -1, math.prod(side))
    sums = flat[..., :-1, :] @ flat.mT
    totals = sums[..., -1]
    return np.asarray(sums[..., :-1] - totals[..., None] * totals[..., None, :] / flat.shape[-1])


def _cells(covariances: Array, wanted: Bools) -> Cells:
    half = len(covariances) // 2
    first, second = covariances[1:half, 1:half], covariances[half + 1 :, half + 1 :]
    energies = [np.trace(each).clip(1e-12) for each in (first, second)]
    energy = np.sqrt(energies[0]) * np.sqrt(energies[1])
    weight = 1 / (energy + energy[wanted].mean())
    return Cells(
        (first / energies[0] + second / energies[1]) / 2 * energy * weight,
        (covariances[0, half + 1 :] - covariances[half, 1:half]) / 2 * weight,
        np.trace(covariances[1:half, half + 1 :]) * weight,
    )
