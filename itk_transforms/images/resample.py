"""Warping any image that a user holds: placed, checked, and given back in its own form."""

from collections.abc import Mapping
from typing import Any

import SimpleITK as sitk

from itk_transforms.files.images import ImageLike, converted_like
from itk_transforms.images.field import directed
from itk_transforms.images.warp import warp
from itk_transforms.inputs.image import Image, Spacing, with_spacing
from itk_transforms.inputs.overlay import Same
from itk_transforms.inputs.registered import Registered, Transforms
from itk_transforms.inputs.sides import placed_and_checked
from itk_transforms.points.grid import Grid
from itk_transforms.points.pairs import OTHER
from itk_transforms.progress import Progress


def resample(
    moving: ImageLike,
    mapping: Transforms,
    fixed: ImageLike | Grid,
    *,
    interpolator: str | int = "auto",
    fill: float | None = None,
    inverse: bool = False,
    keep_spacing: bool = False,
    spacing: Spacing | None = None,
    same: Same | None = None,
    check: bool = True,
    progress: Progress | None = None,
) -> ImageLike:
    """Warp `moving` onto the grid of `fixed`, keeping its pixel type. 4D goes frame by frame.

    The result is of the same library as `moving`; for a path, it is a SimpleITK image. Integers are
    rounded. Declared vectors and tensors turn with the anatomy. Channel names, colour table and
    segments come from `moving`; calibration and NIfTI's sform code from `fixed`.

    Args:
        mapping: Fixed to moving. A chain interpolates the image once. That of a section gives a
            volume on the section's pixels.
        interpolator: "nearest", "linear", "bspline", "lanczos", "label", or a SimpleITK constant.
            "auto" is nearest neighbour for label maps and linear for everything else.
        fill: The value where `moving` does not reach. By default 0; but NaN in an image that holds
            NaN, air in CT and radiographs, and white in a bright-field picture.
        inverse: Go the other way: the first image lies in the fixed space, the last in the moving.
        keep_spacing: Cover the frame of `fixed` with voxels of the size of `moving`'s.
        spacing: The size of an array's voxels, as for `register`.
        same: What a picture of another size shares with the registered one: the "area" that it
            shows, or its "pixels" from the top left corner.
        check: Refuse an image that does not belong to its side of the mapping.
        progress: Called with the fraction done, on the calling thread.

    >>> import numpy as np
    >>> ramp = np.array([[0.5, 1.5, 2.5]] * 2)
    >>> resample(ramp, sitk.TranslationTransform(2, [1, 0]), ramp)[0].round(6).tolist()
    [1.5, 2.5, 0.0]
    """
    known, to = Registered.of(mapping), "moving" if inverse else "fixed"
    given = with_spacing({OTHER[to]: moving, to: fixed}, spacing)
    images = {OTHER[to]: Image.of(given.get(OTHER[to]))}
    if not isinstance(fixed, Grid):  # A grid is taken as it is: it may be any part of the space.
        images[to] = Image.open(given.get(to))
    placed = placed_and_checked(known, images, to, same, check, "inverse")
    if isinstance(fixed, Grid):
        placed[to] = Image.of(fixed)
    options = {"interpolator": interpolator, "fill": fill, "keep_spacing": keep_spacing}
    return converted_like(resample_placed(known, placed, to, options, progress), moving)


def resample_placed(
    known: Registered,
    placed: Mapping[str, Image],
    to: str,
    options: Mapping[str, Any],
    progress: Progress | None,
) -> sitk.Image:
    """Warp one side's image onto the other's. Both are in the transform's coordinates."""
    transform, target = directed(known.transform, to == "moving"), placed[to]
    warped = warp(placed[OTHER[to]].voxels, transform, target.grid, progress=progress, **options)
    return target.as_stored(warped)
