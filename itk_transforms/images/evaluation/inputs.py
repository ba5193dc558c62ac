"""From what a caller has of a registration to its `Evaluation`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage

from itk_transforms.images.evaluation.evaluation import Evaluation
from itk_transforms.images.evaluation.landmarks import LandmarkErrors
from itk_transforms.images.evaluation.overlap import Labels, compare
from itk_transforms.images.field import in_one_space
from itk_transforms.points.arrays import radius
from itk_transforms.points.grid import Canvas
from itk_transforms.points.landmarks import Landmarks, is_flat, match, select
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import SIDES, Pairs
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform, TransformLike, as_transform
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.content import tissue
from itk_transforms.voxels.grid import Grid, covering
from itk_transforms.voxels.padding import without_padding

_CELLS = 16  # Per RMS radius, in the box around the landmarks that stands for a missing image.


def evaluate(
    transform: TransformLike,
    fixed_points: ArrayLike | Landmarks | None = None,
    moving_points: ArrayLike | Landmarks | None = None,
    *,
    fixed: sitk.Image | Grid | None = None,
    moving: sitk.Image | Grid | None = None,
    fixed_labels: Labels | None = None,
    moving_labels: Labels | None = None,
    backward: TransformLike | None = None,
    mask: sitk.Image | None = None,
) -> Evaluation:
    """Judge a transform from fixed to moving space, whichever program made it.

    Args:
        fixed_points, moving_points: Landmarks in LPS that took no part in the registration.
        fixed, moving: The images. The Jacobian is taken over the fixed one, or else over the
            transform's own grid or around the landmarks.
        fixed_labels, moving_labels: Two label maps, or two dictionaries from names to masks.
        backward: A registration of the same images the other way, for the inverse consistency.
        mask: What matters in the fixed image, if not all of the anatomy: its nonzero voxels.

    >>> shift = sitk.TranslationTransform(2, [3, 0])
    >>> found = evaluate(shift, [[0, 0], [9, 9]], [[3, 4], [12, 13]])
    >>> found.landmarks.before.mean, found.landmarks.after.mean, found.jacobian.folded_fraction
    (5.0, 4.0, 0.0)
    """
    transform = as_transform(transform)
    if (fixed_points is None) != (moving_points is None):
        raise ValueError("give the landmarks of both images, or of neither")
    if (fixed_labels is None) != (moving_labels is None):
        raise ValueError("give the labels of both images, or of neither")
    if mask is not None and not sitk.GetArrayViewFromImage(mask).any():
        raise ValueError("there is nothing to judge: the mask is empty")
    images = dict(transform.images) if isinstance(transform, Mapping) else {}
    for side, image in zip(SIDES, (fixed, moving), strict=True):
        if image is not None:
            unit = images[side].unit if side in images else "mm"
            images[side] = Canvas(Grid.of(image), unit)
    errors = None
    if fixed_points is not None and moving_points is not None:
        errors = LandmarkErrors.of(transform, _pairs(transform, fixed_points, moving_points))
    if "fixed" in images:
        domain = images["fixed"].grid
    elif isinstance(fixed_labels, sitk.Image):
        domain = Grid.of(fixed_labels)
    else:
        domain = _own_domain(transform, errors)
    in_one_space(transform, domain)
    grids = {side: canvas.grid for side, canvas in images.items()} | {"fixed": domain}
    for side, axes in zip(SIDES, (transform.dimension, transform.moving_dimension), strict=True):
        if axes == 2 and side in grids and grids[side].size[2:] > (1,):
            raise ValueError(f"the transform is 2D, but the {side} image is a volume")
    fixed, moving = (
        without_padding(image) if isinstance(image, sitk.Image) else None
        for image in (fixed, moving)
    )
    anatomy = mask if mask is not None or fixed is None else _body(fixed)
    way_back = None if backward is None else as_transform(backward)
    if way_back and way_back.dimension != transform.moving_dimension:
        raise ValueError(f"the backward transform is {way_back.dimension}D, unlike the other")
    found = Evaluation(transform, way_back, fixed, moving, images, domain, anatomy, errors)
    if fixed_labels is None or moving_labels is None:
        return found
    overlaps, unpaired = compare(transform, fixed_labels, moving_labels)
    return replace(found, overlaps=tuple(overlaps), unpaired=tuple(unpaired))


def _body(image: sitk.Image) -> sitk.Image:
    """The anatomy with all that it encloses in any slice: lungs are open to the air in 3D."""
    mask = tissue(image)
    within = sitk.GetArrayFromImage(mask) != 0
    cross = ndimage.generate_binary_structure(within.ndim, 1)
    for axis in range(within.ndim) if within.ndim == 3 else ():
        within |= ndimage.binary_fill_holes(within, cross.take([1], axis))
    return Grid.of(mask).image(within.view(np.uint8))


def _pairs(
    transform: Transform, fixed: ArrayLike | Landmarks, moving: ArrayLike | Landmarks
) -> Pairs:
    if isinstance(fixed, Landmarks) and isinstance(moving, Landmarks):
        section = transform.dimension < transform.moving_dimension
        fixed, moving = select(fixed, moving, *match(fixed, moving), section)
    pairs = Pairs.of(fixed, moving, labels=fixed.names if isinstance(fixed, Landmarks) else None)
    sides = []
    for points, axes in (
        (pairs.fixed, transform.dimension),
        (pairs.moving, transform.moving_dimension),
    ):
        if points.shape[1] < axes or not is_flat(points[:, axes - 2 :]):
            raise ValueError(f"the landmarks are {points.shape[1]}D, but the transform is {axes}D")
        sides.append(points[:, :axes])
    return replace(pairs, fixed=sides[0], moving=sides[1])


def _own_domain(transform: Transform, errors: LandmarkErrors | None) -> Grid:
    """The grid of a field or a spline, or a box around the points that there are."""
    if isinstance(first := transform.parts[0], Spline):
        per_node = first.degree**2  # A cubic's Jacobian varies between its nodes.
        return covering(first.grid, tuple(per_node * count for count in first.grid.size))
    points = [transform.fixed] if isinstance(transform, Mapping) else []
    points += [errors.pairs.fixed] if errors else []
    if not points and not isinstance(first, Affine):
        raise ValueError("the transform does not say where it applies: give the fixed image")
    every = np.concatenate(points) if points else np.zeros((1, transform.dimension))
    step = (radius(every) or 1.0) / _CELLS
    return Grid.around(np.r_[every - step, every + step], step)
