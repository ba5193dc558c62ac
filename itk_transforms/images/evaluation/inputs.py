"""From what a caller has of a registration to its `Evaluation`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage

from itk_transforms.files.images import ImageLike
from itk_transforms.images.evaluation.evaluation import Evaluation
from itk_transforms.images.evaluation.landmarks import LandmarkErrors
from itk_transforms.images.evaluation.overlap import overlaps_of
from itk_transforms.images.field import in_one_space
from itk_transforms.inputs import scale
from itk_transforms.inputs.image import Image, Spacing, with_spacing
from itk_transforms.inputs.overlay import Same
from itk_transforms.inputs.placement import in_dimension, place
from itk_transforms.inputs.regions import Labels, labels_on, mask_on
from itk_transforms.inputs.registered import Registered, Transforms
from itk_transforms.inputs.sides import side_doubts
from itk_transforms.points.arrays import rms_radius
from itk_transforms.points.landmarks import Landmarks, is_flat, landmarks_at, paired_rows
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import OTHER, Pairs
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.content import foreground_mask
from itk_transforms.voxels.grid import Grid, covering
from itk_transforms.voxels.padding import without_padding

_CELLS = 16  # Per RMS radius, in the box around the landmarks that stands for a missing image.


def evaluate(
    transform: Transforms,
    fixed_points: ArrayLike | Landmarks | None = None,
    moving_points: ArrayLike | Landmarks | None = None,
    *,
    fixed: ImageLike | Grid | None = None,
    moving: ImageLike | Grid | None = None,
    fixed_labels: Labels | None = None,
    moving_labels: Labels | None = None,
    backward: Transforms | None = None,
    mask: ImageLike | None = None,
    spacing: Spacing | None = None,
    same: Same | None = None,
) -> Evaluation:
    """Judge a transform from fixed to moving space, whichever program made it.

    Pictures are judged as they are registered: in the specimen's proportions, at one scale.

    Args:
        fixed_points, moving_points: Landmarks in LPS that took no part in the registration.
        fixed, moving: The images. The Jacobian is taken over the fixed one, or else over the
            transform's own grid or around the landmarks.
        fixed_labels, moving_labels: Two label maps, two dictionaries from names to masks, or the
            paths of two RT Structure Sets or DICOM Segmentations.
        backward: A registration of the same images the other way, for the inverse consistency.
        mask: What matters in the fixed image, if not all of the anatomy: its nonzero voxels.
        spacing, same: As for `register`.

    >>> shift = sitk.TranslationTransform(2, [3, 0])
    >>> found = evaluate(shift, [[0, 0], [9, 9]], [[3, 4], [12, 13]])
    >>> found.landmarks.before.mean, found.landmarks.after.mean, found.jacobian.folded_fraction
    (5.0, 4.0, 0.0)
    """
    if (fixed_points is None) != (moving_points is None):
        raise ValueError("give the landmarks of both images, or of neither")
    if (fixed_labels is None) != (moving_labels is None):
        raise ValueError("give the labels of both images, or of neither")
    known = Registered.of(transform)
    given = with_spacing({"fixed": fixed, "moving": moving}, spacing)
    images = {side: Image.to_compare(image) for side, image in (known.images | given).items()}
    images = {side: in_dimension(known, side, image) for side, image in images.items()}
    placed, images = place(known, images, same), scale.at_one_scale(images)
    judged = scale.transform_between(known, placed, images)
    first, second = images.get("fixed"), images.get("moving")

    errors = None
    if fixed_points is not None and moving_points is not None:
        fixed_points = first.moved(fixed_points) if first else fixed_points
        moving_points = second.moved(moving_points) if second else moving_points
        errors = LandmarkErrors.of(judged, _pairs(judged, fixed_points, moving_points))
    if fixed_labels is not None and moving_labels is not None:
        fixed_labels = labels_on(first, fixed_labels, "fixed", same)
        moving_labels = labels_on(second, moving_labels, "moving", same)
    if first:
        domain = first.grid
    elif isinstance(fixed_labels, sitk.Image):
        domain = Grid.of(fixed_labels)
    else:
        domain = _own_domain(judged, errors)
    in_one_space(judged, domain)
    fixed, moving = (
        without_padding(image.compared()) if image and image.has_voxels else None
        for image in (first, second)
    )
    found = Evaluation(
        judged,
        None
        if backward is None
        else _backward_transform(Registered.of(backward), judged, images, same),
        fixed,
        moving,
        {side: replace(image.canvas, grid=image.grid) for side, image in images.items()},
        domain,
        _anatomy(fixed, None if mask is None else mask_on(first, mask, same)),
        errors,
        doubts=tuple(side_doubts(known, {side: placed[side] for side in given})),
        stored={side: image.canvas for side, image in images.items()},
    )
    if fixed_labels is None or moving_labels is None:
        return found
    guides = known.transform.guides if isinstance(known.transform, Mapping) else ()
    overlaps, unpaired = overlaps_of(judged, fixed_labels, moving_labels, guides)
    return replace(found, overlaps=tuple(overlaps), unpaired=tuple(unpaired))


def _backward_transform(
    backward: Registered, forward: Transform, images: dict[str, Image], same: Same | None
) -> Transform:
    if backward.dimension != forward.moving_dimension:
        raise ValueError(f"the backward transform is {backward.dimension}D, unlike the other")
    exchanged = {OTHER[side]: image for side, image in images.items()}
    return scale.transform_between(backward, place(backward, exchanged, same), exchanged)


def _anatomy(fixed: sitk.Image | None, mask: sitk.Image | None) -> sitk.Image | None:
    if mask is None:
        return None if fixed is None else _body(fixed)
    if not sitk.GetArrayViewFromImage(mask).any():
        raise ValueError("there is nothing to judge: the mask is empty")
    return mask


def _body(image: sitk.Image) -> sitk.Image:
    """The anatomy with all that it encloses in any slice: lungs are open to the air in 3D."""
    mask = foreground_mask(image)
    within = sitk.GetArrayFromImage(mask) != 0
    cross = ndimage.generate_binary_structure(within.ndim, 1)
    if within.ndim == 3:
        for axis in range(3):
            within |= ndimage.binary_fill_holes(within, cross.take([1], axis))
    return Grid.of(mask).image(within.view(np.uint8))


def _pairs(
    transform: Transform, fixed: ArrayLike | Landmarks, moving: ArrayLike | Landmarks
) -> Pairs:
    if isinstance(fixed, Landmarks) and isinstance(moving, Landmarks):
        section = transform.dimension < transform.moving_dimension
        fixed, moving = landmarks_at(fixed, moving, *paired_rows(fixed, moving), section)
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
    if errors:
        points.append(errors.pairs.fixed)
    if not points and not isinstance(first, Affine):
        raise ValueError("the transform does not say where it applies: give the fixed image")
    every = np.concatenate(points) if points else np.zeros((1, transform.dimension))
    step = (rms_radius(every) or 1.0) / _CELLS
    return Grid.around(np.r_[every - step, every + step], step)
