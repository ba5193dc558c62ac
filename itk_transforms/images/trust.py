"""Where a warp can be trusted: uncertainty and Jacobian as images, folding, and the next click."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from itk_transforms.files.images import ImageLike
from itk_transforms.images.field import DERIVATIVE_RIM, Block, Field
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.placement import for_side, grid_for
from itk_transforms.inputs.regions import mask_on
from itk_transforms.points.arrays import Floats
from itk_transforms.points.cofactors import determinants
from itk_transforms.points.mapping import Mapping, require_fit
from itk_transforms.points.suggest import most_informative
from itk_transforms.points.transforms.base import Transform, TransformLike, as_transform
from itk_transforms.voxels.content import foreground_mask
from itk_transforms.voxels.grid import Grid, extended_axes, in_grid_dimension

_UNCERTAINTY_NODES = 2**15
_CANDIDATES = 1000
_JACOBIAN_TOLERANCE = 0.002  # Voxels, of the field that is differentiated.
_DOUBTFUL = 0.05  # The share of the usual volume below which a sampled determinant is checked.
_SUSPECTS = 4  # The pairs nearest to a fold.
_AS_BAD = 0.7  # Of the worst one's held-out error: a pair with so much shares the blame.
_MOST_NAMED = 8


@dataclass(frozen=True)
class Folding:
    """The share of a grid where the warp turns space inside out, and the rows of the pairs that
    cause it, worst first. `worst` is the fixed point where it folds most.
    """

    fraction: float
    pairs: tuple[int, ...]
    message: str
    worst: tuple[float, ...] | None = None


def uncertainty_image(mapping: Mapping, grid: ImageLike | Grid, level: float = 0.95) -> sitk.Image:
    """`mapping.uncertainty`, a moving length, on a fixed grid. A large grid is interpolated from
    about 33,000 samples.

    >>> from itk_transforms import fit
    >>> mapping = fit([[0, 0], [9, 0], [0, 9]], [[1, 0], [10, 1], [0, 9]])
    >>> radii = uncertainty_image(mapping, sitk.Image(40, 40, sitk.sitkUInt8))
    >>> radii[0, 0] < radii[39, 39]
    True
    """
    require_fit(mapping)
    grid = grid_for(mapping, "fixed", grid)
    coarse = grid.at_most(_UNCERTAINTY_NODES)
    radii = mapping.uncertainty(coarse.points()[:, : mapping.dimension], level)
    return grid.sample(coarse.image(radii.reshape(coarse.size[::-1]).astype(np.float32)))


def jacobian_image(mapping: TransformLike, grid: ImageLike | Grid) -> sitk.Image:
    """The Jacobian's determinant on a grid: moving volume per unit of fixed volume.

    It comes from the sampled field, and from the transform itself wherever it is near 0 or below.

    >>> jacobian_image(sitk.ScaleTransform(2, [2, 3]), sitk.Image(4, 4, sitk.sitkUInt8))[1, 1]
    6.0
    """
    grid = grid_for(mapping, "fixed", grid)
    field = Field(as_transform(mapping), grid, _JACOBIAN_TOLERANCE)
    voxels = np.empty(field.grid.size[::-1], np.float32)
    usual = _usual_volume(field.transform, field.grid)

    def fill(block: Block) -> None:
        volumes = determinants(block.jacobians(voxels.dtype)).reshape(voxels[block.window].shape)
        unsure = ~(volumes * np.sign(usual) > _DOUBTFUL * abs(usual))
        for axis, (at, count) in enumerate(zip(block.box, field.grid.size, strict=True)):
            if field.ends_abruptly:  # Differences at the rim would reach beyond it, where it is 0.
                unsure.swapaxes(0, -1 - axis)[[not 2 <= n < count - 2 for n in at]] = True
        doubtful = np.flatnonzero(unsure)
        if len(doubtful):
            exact = field.transform.derivative(block.grid.points(doubtful))
            volumes.flat[doubtful] = np.linalg.det(exact)
        voxels[block.window] = volumes

    field.visit(fill, rim=DERIVATIVE_RIM)
    return grid.image(voxels.reshape(grid.size[::-1]))


def find_folding(mapping: TransformLike, grid: ImageLike | Grid) -> Folding:
    """Look for folds on the grid, at the warp's own finest scale.

    >>> find_folding(sitk.TranslationTransform(2, [1, 0]), sitk.Image(9, 9, sitk.sitkUInt8)).message
    'The warp does not fold.'
    """
    field = Field(transform := as_transform(mapping), grid_for(mapping, "fixed", grid))
    nodes = np.prod(2 * (field.grid.spacing * field.grid.size / field.step + 1))
    coarse = field.grid.at_most(int(np.clip(nodes, 2**12, 2**21)))
    volumes = sitk.GetArrayFromImage(jacobian_image(field.transform, coarse)).ravel()
    volumes *= np.sign(_usual_volume(field.transform, coarse))  # A mirror is not a fold.
    folded = np.flatnonzero(volumes <= 0)
    if not len(folded):
        return Folding(0.0, (), "The warp does not fold.")
    folds = coarse.points(np.append(folded[:: len(folded) // 2000 + 1], volumes.argmin()))
    fraction = len(folded) / len(volumes)
    share = f"{fraction:.2%}" if fraction >= 1e-4 else "under 0.01%"
    message, pairs = f"The warp folds in {share} of the image.", tuple[int, ...]()
    if isinstance(transform, Mapping) and transform.initial is None:
        pairs = _culprits(transform, folds[:, : transform.dimension])
        message += f" Check these pairs: {', '.join(transform.labels[row] for row in pairs)}."
    return Folding(fraction, pairs, message, tuple(folds[-1].tolist()))


def suggest_landmarks(
    mapping: Mapping,
    image: ImageLike,
    mask: ImageLike | None = None,
    count: int = 1,
    *,
    moving: ImageLike | Grid | None = None,
) -> Floats:
    """Where on the fixed image the next clicks, (count, D), would remove most uncertainty.

    They lie within `mask`, or else within the anatomy; and within the moving image, if that is
    given or the mapping knows its grid.

    >>> from itk_transforms import fit
    >>> mapping = fit([[0, 0], [9, 0], [0, 9]], [[20, 0], [29, 1], [20, 9]])
    >>> image = sitk.Image(40, 40, sitk.sitkUInt8)
    >>> bool(suggest_landmarks(mapping, image, moving=image)[0, 0] < 22)
    True
    """
    require_fit(mapping)
    fixed = for_side(mapping, "fixed", Image.of(image))
    region = foreground_mask(fixed.compared()) if mask is None else mask_on(fixed, mask)
    inside = np.flatnonzero(sitk.GetArrayViewFromImage(region))
    if not len(inside):
        raise ValueError("there is nowhere to suggest a landmark: the mask is empty")
    tries = np.random.default_rng(0).choice(inside, min(8 * _CANDIDATES, len(inside)), False)
    points = Grid.of(region).points(tries)[:, : mapping.dimension]
    if moving is None and "moving" in mapping.images:
        moving = mapping.images["moving"].grid
    if moving is not None:
        grid = grid_for(mapping, "moving", moving)
        index = grid.to_index(in_grid_dimension(mapping(points), grid))
        shown = grid.contains(grid.to_physical(index * extended_axes(grid)))
        points = points[shown] if shown.sum() >= count else points  # No overlap: anywhere helps.
    return points[most_informative(mapping, points[:_CANDIDATES], count)]


def _usual_volume(transform: Transform, grid: Grid) -> float:
    """The median determinant over a grid, which is negative for a mirror."""
    return float(np.median(np.linalg.det(transform.derivative(grid.at_most(200).points()))))


def _culprits(mapping: Mapping, folds: Floats) -> tuple[int, ...]:
    """For each fold, the one of its nearest pairs that disagrees most with the rest."""
    rows = mapping.rows
    ranks = np.arange(min(_SUSPECTS, len(rows))) + 1
    near = rows[KDTree(mapping.fixed[rows]).query(folds, ranks)[1]]
    pull = np.nan_to_num(mapping.leave_one_out / mapping.verdicts.expected)[near]
    votes = np.bincount(near[pull >= _AS_BAD * pull.max(axis=1, keepdims=True)])
    worst = np.argsort(-votes, kind="stable")[:_MOST_NAMED]
    return tuple(worst[votes[worst] >= max(1, votes.max() / 10)].tolist())
