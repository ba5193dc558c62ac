"""How well labels or structures coincide: the coefficient of Dice (1945), and surface distances."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree

from itk_transforms.images.evaluation.spread import Spread
from itk_transforms.images.warp import warp
from itk_transforms.inputs.structures import Drawn, boxes, key_of, whole_numbers
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid, block_slices
from itk_transforms.wording import abridged_list


@dataclass(frozen=True)
class Agreement:
    """Dice's coefficient, and the distances from each surface voxel to the other surface.

    Their mean is the mean distance to agreement, and their largest the Hausdorff distance. They are
    fixed lengths; None if the moving structure misses the fixed image altogether.

    Attributes:
        worst: The surface voxel that is farthest from the other surface, and its nearest one
            there, as fixed points, (2, D).
        box, masks: A block of the fixed labels' grid, and the two masks there: a row each for the
            fixed and the moving one, as `numpy.packbits` packs them.
    """

    dice: float
    surface: Spread | None
    worst: Floats = field(compare=False)
    box: Grid = field(compare=False, repr=False)
    masks: np.ndarray = field(compare=False, repr=False)


@dataclass(frozen=True)
class Overlap:
    """One label or structure, with no transform and with it. A section has no `before`.

    One that has `guided` the registration shows how well it was followed, and not its accuracy.
    """

    name: str
    before: Agreement | None
    after: Agreement
    guided: bool = False


def overlaps_of(
    transform: Transform, fixed: Drawn, moving: Drawn, guides: Iterable[str] = ()
) -> tuple[list[Overlap], list[str]]:
    """The overlap of each name or label that both sides have, and those that only one has."""
    if isinstance(fixed, sitk.Image) and isinstance(moving, sitk.Image):
        fixed, moving = whole_numbers(fixed, "fixed"), whole_numbers(moving, "moving")
        first, second = ({str(label): label for label in boxes(i)} for i in (fixed, moving))
        shared = [label for name, label in first.items() if name in second]
        found = [Overlap(str(n), *both) for n, both in _of_labels(transform, fixed, moving, shared)]
        alone = sorted(first.keys() ^ second.keys(), key=int)
    elif isinstance(fixed, Mapping) and isinstance(moving, Mapping):
        ours, theirs = ({key_of(name): name for name in s} for s in (fixed, moving))
        found, alone = [], [(ours | theirs)[key] for key in sorted(ours.keys() ^ theirs.keys())]
        for name, other in ((ours[key], theirs[key]) for key in ours if key in theirs):
            masks = fixed[name] != 0, moving[other] != 0
            if all(sitk.GetArrayViewFromImage(mask).any() for mask in masks):
                found += [Overlap(name, *both) for _, both in _of_labels(transform, *masks, [1])]
            else:
                alone.append(name)
    else:
        raise ValueError("expected two label maps, or two sets of named structures")
    if not found:
        raise ValueError(
            f"the two sides have no label or structure in common: {abridged_list(alone)}"
        )
    guided = set(map(key_of, guides))
    return [replace(each, guided=key_of(each.name) in guided) for each in found], alone


def _of_labels(
    transform: Transform, fixed: sitk.Image, moving: sitk.Image, labels: list[int]
) -> Iterator[tuple[int, tuple[Agreement | None, Agreement]]]:
    def agreements(through: Transform) -> list[Agreement]:
        warped = warp(moving, through, Grid.of(fixed), interpolator="nearest", fill=0)
        both = boxes(fixed), boxes(warped)
        return [_agreement(fixed, warped, n, [b[n] for b in both if n in b]) for n in labels]

    before: list[Agreement] | list[None] = [None] * len(labels)
    if transform.dimension == transform.moving_dimension:
        before = agreements(Affine(np.eye(transform.dimension + 1)))
    return zip(labels, zip(before, agreements(transform), strict=True), strict=True)


def _agreement(
    fixed: sitk.Image, warped: sitk.Image, label: int, around: list[np.ndarray]
) -> Agreement:
    grid, start = Grid.of(fixed), np.min([box[0] for box in around], axis=0)
    size = np.max([box.sum(axis=0) for box in around], axis=0) - start
    block, part = grid.block(start, size), block_slices(start, size)[::-1]
    first, second = (sitk.GetArrayViewFromImage(i)[part] == label for i in (fixed, warped))
    dice = 2 * np.count_nonzero(first & second) / (first.sum() + second.sum())
    a, b = (_surface(mask, grid) for mask in (first, second))
    if len(b):
        distances, ends = _gaps(a, b)
    else:  # The moving structure misses the image, so any fixed point stands for the worst.
        distances, ends = None, a[[len(a) // 2] * 2]
    worst = block.to_physical(ends[:, ::-1] / grid.spacing)
    masks = np.packbits([first.ravel(), second.ravel()], axis=1)
    return Agreement(float(dice), distances, worst, block, masks)


def _gaps(a: Floats, b: Floats) -> tuple[Spread, Floats]:
    """The distances from each surface's points to the other, and the two ends of the longest."""
    (there, in_b), (back, in_a) = KDTree(b).query(a), KDTree(a).query(b)
    distances = np.r_[there, back]
    row = distances.argmax()
    return Spread.of(distances), np.array([np.r_[a, b][row], np.r_[b[in_b], a[in_a]][row]])


def _surface(mask: Bools, grid: Grid) -> Floats:
    """The places of the voxels that have a face outside. A single slice has only its outline."""
    faces = ndimage.generate_binary_structure(mask.ndim, 1)
    faces = faces[tuple(slice(3) if count > 1 else slice(1, 2) for count in grid.size[::-1])]
    return np.argwhere(mask & ~ndimage.binary_erosion(mask, faces)) * grid.spacing[::-1]
