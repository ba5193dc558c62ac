"""Where a warp can be trusted: uncertainty and Jacobian as images, folding, and the next click."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from itk_transforms.images.content import tissue
from itk_transforms.images.field import Field
from itk_transforms.images.grid import Grid, window
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.suggest import most_informative

_UNCERTAINTY_NODES = 2**15
_CANDIDATES = 1000
_TILE = {2: 512, 3: 64}


@dataclass(frozen=True)
class Folding:
    """The share of a grid where the warp turns space inside out, and the rows of the pairs that
    cause it, worst first. `worst` is the fixed point where it folds most.
    """

    fraction: float
    pairs: tuple[int, ...]
    message: str
    worst: tuple[float, ...] | None = None


def uncertainty_image(mapping: Mapping, grid: sitk.Image | Grid, level: float = 0.95) -> sitk.Image:
    """`mapping.uncertainty` on a grid. A large grid is interpolated from about 33,000 samples."""
    grid = Grid.of(grid)
    coarse = grid.at_most(_UNCERTAINTY_NODES)
    radii = mapping.uncertainty(coarse.points()[:, : mapping.dimension], level)
    return grid.sample(coarse.image(radii.reshape(coarse.size[::-1]).astype(np.float32)))


def jacobian_image(mapping: Mapping, grid: sitk.Image | Grid) -> sitk.Image:
    """The Jacobian's determinant on a grid: moving volume per unit of fixed volume."""
    grid = Grid.of(grid)
    field = Field(mapping, grid, tolerance=0.002)
    determinants = np.empty(grid.size[::-1], np.float32)
    for start, block in grid.tiles(_TILE[grid.dimension]):
        determinants[window(start, block.size)[::-1]] = _determinants(field, block)
    return grid.image(determinants)


def find_folding(mapping: Mapping, grid: sitk.Image | Grid) -> Folding:
    """Look for folds on the grid, at the warp's own finest scale."""
    grid = Grid.of(grid)
    field = Field(mapping, grid)
    coarse = grid.at_most(int(np.clip(field.nodes * 2**grid.dimension, 2**12, 2**21)))
    determinants = sitk.GetArrayFromImage(jacobian_image(mapping, coarse)).ravel()
    centres = mapping.warp.gaussians.centres
    sample = centres[:: len(centres) // 200 + 1]
    side = np.sign(np.median(np.linalg.det(mapping.warp.jacobian(sample))))  # Mirrored: negative.
    folded = np.flatnonzero(side * determinants <= 0)
    if not len(folded):
        return Folding(0.0, (), "The warp does not fold.")
    some = np.append(folded[:: len(folded) // 2000 + 1], np.argmin(side * determinants))
    folds = coarse.points(some)
    pairs = _culprits(mapping, folds[:, : mapping.dimension])
    fraction = len(folded) / len(determinants)
    names = ", ".join(mapping.labels[row] for row in pairs)
    share = f"{fraction:.2%}" if fraction >= 1e-4 else "under 0.01%"
    message = f"The warp folds in {share} of the image. Check these pairs: {names}."
    return Folding(fraction, pairs, message, tuple(folds[-1].tolist()))


def suggest_landmarks(
    mapping: Mapping, image: sitk.Image, mask: sitk.Image | None = None, count: int = 1
) -> Floats:
    """Where on the fixed image the next clicks, (count, D), would remove most uncertainty.

    They lie within `mask`, or else within the anatomy.
    """
    region = tissue(image) if mask is None else mask
    inside = np.flatnonzero(sitk.GetArrayViewFromImage(region))
    if not len(inside):
        raise ValueError("there is nowhere to suggest a landmark: the mask is empty")
    chosen = np.random.default_rng(0).choice(inside, min(_CANDIDATES, len(inside)), replace=False)
    points = Grid.of(region).points(chosen)[:, : mapping.dimension]
    return points[most_informative(mapping, points, count)]


def _determinants(field: Field, block: Grid) -> Floats:
    """By differences over a hundredth of a voxel, along the grid's own axes."""
    here, columns = field.on(block), []
    for along, step in zip(block.direction.T, block.spacing / 100, strict=True):
        beside = field.on(replace(block, origin=block.origin + step * along))
        columns.append(np.moveaxis((beside - here) / step + along, -1, 0))
    a, b, *c = columns
    volume = a[0] * b[1] - a[1] * b[0]
    if c:
        x, y, z = c[0]
        volume = volume * z + (a[1] * b[2] - a[2] * b[1]) * x + (a[2] * b[0] - a[0] * b[2]) * y
    determinants: Floats = volume / np.linalg.det(block.direction)
    return determinants


def _culprits(mapping: Mapping, folds: Floats) -> tuple[int, ...]:
    """For each fold, the one of its nearest pairs that disagrees most with the rest."""
    rows = mapping.rows
    ranks = np.arange(min(4, len(rows))) + 1
    near = rows[KDTree(mapping.fixed[rows]).query(folds, ranks)[1]]
    pull = np.nan_to_num(mapping.leave_one_out / mapping.expected)[near]
    votes = np.bincount(near[pull >= 0.7 * pull.max(axis=1, keepdims=True)])
    worst = np.argsort(-votes, kind="stable")[:8]
    return tuple(worst[votes[worst] >= max(1, votes.max() / 10)].tolist())
