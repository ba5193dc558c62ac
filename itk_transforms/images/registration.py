"""Registering two images, with clicks or without."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.images.diagnosis import DiagnosedError, find_misreading, find_outside
from itk_transforms.images.refine.pipeline import SPARSE_SHARE, refine_steps, was_declined
from itk_transforms.images.start import start_steps
from itk_transforms.images.steps import Steps, between, finished
from itk_transforms.inputs.proportions import regridded, relocated, voxel_to_voxel
from itk_transforms.points.fit import fit, fit_pairs
from itk_transforms.points.grid import Canvas
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.transforms.base import Transform, TransformLike, as_transform
from itk_transforms.points.transforms.estimate import Estimate
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.padding import without_padding
from itk_transforms.voxels.spacing import to_scale

_START_SHARE = 0.15  # Of the time.
_SAMPLES = 64  # Pairs that stand for an initial transform.


def register(
    fixed: sitk.Image,
    moving: sitk.Image,
    fixed_points: ArrayLike | Landmarks | None = None,
    moving_points: ArrayLike | Landmarks | None = None,
    *,
    refine: bool = False,
    mask: sitk.Image | None = None,
    initial: TransformLike | None = None,
    check: bool = True,
    progress: Callable[[float], object] | None = None,
    **options: Any,
) -> Mapping:
    """The mapping from one image's physical space to another's.

    With no landmarks it comes from the images, in any pose, and a `ValueError` says that they do
    not match. Given landmarks, it comes from those alone, unless `refine` asks for both.

    Args:
        fixed_points, moving_points: Landmarks in LPS, as for `fit`.
        mask: Where in the fixed space to compare the images: its nonzero voxels.
        initial: A transform to start from, which the landmarks or the images then correct.
        check: Refuse landmarks that fit the images only when flipped, exchanged or read as voxels.
        progress: Called with the fraction done. To cancel, raise an exception in it.
        options: Those of `fit`, such as `model="rigid"`.

    >>> from scipy.ndimage import gaussian_filter
    >>> scene = gaussian_filter(np.random.default_rng(0).random((200, 200)), 3)
    >>> fixed, moving = map(sitk.GetImageFromArray, (scene[:160, 20:], scene[:160, :180]))
    >>> register(fixed, moving)([80, 80]).round().tolist()
    [100.0, 80.0]
    """
    points = fixed_points, moving_points
    steps = register_steps(
        fixed, moving, *points, refine=refine, mask=mask, initial=initial, check=check, **options
    )
    return finished(steps, progress)


def register_steps(
    fixed: sitk.Image,
    moving: sitk.Image,
    fixed_points: ArrayLike | Landmarks | None = None,
    moving_points: ArrayLike | Landmarks | None = None,
    *,
    refine: bool = False,
    mask: sitk.Image | None = None,
    initial: TransformLike | None = None,
    check: bool = True,
    **options: Any,
) -> Steps[Mapping]:
    """`register` in short steps: yields the fraction done after each. To cancel, stop iterating."""
    if (fixed_points is None) != (moving_points is None):
        raise ValueError("give the landmarks of both images, or of neither")
    stored = Grid.of(fixed), Grid.of(moving)
    true = to_scale(*stored)
    if fixed_points is None or refine:
        fixed, moving = without_padding(fixed), without_padding(moving)
    fixed, moving = map(relocated, (fixed, moving), stored, true)
    mask = None if mask is None else relocated(mask, stored[0], true[0])
    initial = None if initial is None else regridded(as_transform(initial), stored, true)

    if fixed_points is None or moving_points is None:
        mapping = yield from _from_images(fixed, moving, mask, initial, options)
    else:
        points = map(_moved, (fixed_points, moving_points), stored, true)
        mapping = fit(*points, initial=initial, **options)
        if check:
            _refuse_misread(mapping, fixed, moving)
        if refine:
            mapping = yield from refine_steps(fixed, moving, mapping, mask=mask)
            if was_declined(mapping) and initial is None:
                retry = _from_the_images_start(fixed, moving, mapping, mask)
                mapping = yield from between(SPARSE_SHARE, 1, retry)
    yield 1.0
    images = {"fixed": Canvas(stored[0], "mm"), "moving": Canvas(stored[1], "mm")}
    return replace(regridded(mapping, true, stored), images=images)


def _refuse_misread(mapping: Mapping, fixed: sitk.Image, moving: sitk.Image) -> None:
    """Clicks that correct a transform are judged by a fit of their own, without it."""
    if not len(clicks := _clicks(mapping)):
        return
    found = find_outside(clicks, Grid.of(fixed), Grid.of(moving))
    if not found:
        options = replace(mapping.options, reach=None)
        alone = fit_pairs(clicks, options) if mapping.initial else mapping
        found = find_misreading(alone, fixed, moving, mapping.initial)
    if found and found.readings:
        raise DiagnosedError(found)


def _clicks(mapping: Mapping) -> Pairs:
    """The user's own pairs as they were given, with no learned noise."""
    own = mapping.pairs[~mapping.automatic]
    return own if mapping.options.noise_given else replace(own, noise=None)


def _from_the_images_start(
    fixed: sitk.Image, moving: sitk.Image, clicks: Mapping, mask: sitk.Image | None
) -> Steps[Mapping]:
    """Refine from the images' own start, since one wrong click among few ruins theirs.

    The result counts only if most of the clicks bear it out.
    """
    if clicks.automatic.any():
        return clicks
    try:
        start = yield from between(0, _START_SHARE, start_steps(fixed, moving, mask=mask))
    except ValueError:
        return clicks
    own = _clicks(clicks)
    if start.dimension != clicks.dimension:
        return clicks
    refining = refine_steps(fixed, moving, fit_pairs(own, clicks.options, start), mask=mask)
    found = yield from between(_START_SHARE, 1, refining)
    if was_declined(found):
        return clicks
    images = found.initial if isinstance(found.initial, Estimate) else found
    errors = np.linalg.norm(images(own.fixed) - own.moving, axis=1)
    borne_out = errors < images.uncertainty(own.fixed)
    return found if (borne_out & found.inliers[: len(own)]).mean() > 1 / 2 else clicks


def _moved(points: ArrayLike | Landmarks, start: Grid, end: Grid) -> ArrayLike | Landmarks:
    if start is end:
        return points
    affine = voxel_to_voxel(start, end)
    if isinstance(points, Landmarks):
        return replace(points, points=affine.map(points.points))
    return affine(points)


def _from_images(
    fixed: sitk.Image,
    moving: sitk.Image,
    mask: sitk.Image | None,
    initial: Transform | None,
    options: dict[str, Any],
) -> Steps[Mapping]:
    shared = {name: options[name] for name in ("model", "kernel", "outliers") if name in options}
    if others := [name for name in options if name not in shared and options[name] is not None]:
        raise ValueError(f"{others[0]} applies to landmarks, and there are none")
    chosen, done = Options(**shared), _START_SHARE if initial is None else 0.0
    if initial is None:
        try:
            start = yield from between(0, done, start_steps(fixed, moving, mask=mask))
        except ValueError as error:  # A dynamic scan may begin before there is anything to see.
            if max(fixed.GetDimension(), moving.GetDimension()) < 4:
                raise
            raise ValueError(f"{error}. Of a 4D image, only the first frame is compared") from None
    else:
        points = Grid.of(fixed).at_most(_SAMPLES).points()[:, : initial.dimension]
        found = np.ones(len(points), bool)
        start = fit(points, initial(points), initial=initial, automatic=found, outliers="none")
    refining = refine_steps(fixed, moving, replace(start, options=chosen), mask=mask)
    mapping = yield from between(done, 1, refining)
    if was_declined(mapping):
        raise ValueError(
            "the images show too little that looks alike: click a few pairs of matching points"
        )
    return mapping
