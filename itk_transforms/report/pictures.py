"""The fixed image, and the moving one before and after, in each slice of the report."""

from dataclasses import replace
from functools import partial

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.warp import warp
from itk_transforms.points.arrays import Floats, radius
from itk_transforms.points.transforms.base import Transform
from itk_transforms.report import paint
from itk_transforms.report.planes import Stack, slices_of
from itk_transforms.voxels.content import has_bright_background
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.probe import grey

_OUT_OF_VIEW = 0.5  # A shift of this many of the image's RMS radii is undone in "before".


def shift_into_view(transform: Transform, samples: Floats, domain: Grid) -> Floats | None:
    """What "before" does: nothing, or bring a distant image into view. A section has no before."""
    if transform.dimension != transform.moving_dimension:
        return None
    shift = np.zeros(domain.dimension)
    shift[: transform.dimension] = np.nanmedian(transform(samples) - samples, axis=0)
    return np.asarray(shift * (np.linalg.norm(shift) > _OUT_OF_VIEW * radius(domain.corners)))


def pictures(
    evaluation: Evaluation, shown: list[Stack], shift: Floats | None, bright: bool
) -> list[dict[str, np.ndarray]]:
    """For each stack, "fixed", "after" and, given a shift, "before", as grey bytes."""
    assert evaluation.fixed is not None and evaluation.moving is not None
    transform, grids = evaluation.transform, [stack.grid for stack in shown]
    pixel = min(grid.spacing[0] for grid in grids)
    fixed = _grey(evaluation.fixed, pixel)
    moving = _grey(evaluation.moving, pixel * transform.stretch)
    greys = {"fixed": [_cut(fixed, grid) for grid in grids]}
    if evaluation.warped is None:
        floats = sitk.Cast(moving, sitk.sitkFloat32)
        onto = partial(warp, floats, transform, interpolator="linear", fill=np.nan)
        greys["after"] = [slices_of(onto(grid)) for grid in grids]
    else:
        warped = _grey(evaluation.warped, pixel)
        greys["after"] = [_cut(warped, grid) for grid in grids]
    if shift is not None:
        if transform.dimension < len(shift):  # Single slices meet, whatever their heights.
            shift = np.append(shift[:2], moving.GetOrigin()[2] - fixed.GetOrigin()[2])
        greys["before"] = [_cut(moving, replace(g, origin=g.origin + shift)) for g in grids]

    own = paint.Window.of(greys["fixed"], bright, greys["after"])
    other = paint.Window.of(
        greys["after"], has_bright_background(evaluation.moving), greys["fixed"]
    )
    return [
        {name: (own if name == "fixed" else other).shades(greys[name][n], own) for name in greys}
        for n in range(len(grids))
    ]


def _grey(image: sitk.Image, pixel: float) -> sitk.Image:
    """As `grey`, but an image that would only be copied into floats is left as it is."""
    grid = Grid.of(image)
    voxels = sitk.GetArrayViewFromImage(image)
    is_grey = voxels.ndim == grid.dimension and np.isrealobj(voxels)
    return image if is_grey and round(pixel / grid.spacing.min()) < 2 else grey(image, pixel)


def _cut(image: sitk.Image, grid: Grid) -> Floats:
    """The image's values in the slices of a grid, and NaN beyond it."""
    return slices_of(grid.sample(image, fill=np.nan, pixel_type=sitk.sitkFloat32))
