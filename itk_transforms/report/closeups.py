"""A few tiles of two slides at full resolution, which the viewer's overviews cannot show."""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.large.octaves import octaves_of
from itk_transforms.images.blocks import BlockWarp
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.interpolation import Interpolation
from itk_transforms.inputs.image import Image, is_tiled
from itk_transforms.inputs.scale import at_one_scale
from itk_transforms.points.arrays import Floats
from itk_transforms.report.markup import Content, section, tag
from itk_transforms.report.paint import data_url
from itk_transforms.report.thumbnails import overlay, shaded
from itk_transforms.voxels.content import background, has_bright_background
from itk_transforms.voxels.probe import grey_at
from itk_transforms.wording import format_number

_SIDE = 384  # Pixels along the side of a tile.
_WORST = 4  # So many of the least certain places are shown.


def closeups(evaluation: Evaluation, images: Mapping[str, Image]) -> Content:
    """The least certain places, a usual one and the best; or nothing, if neither image is large."""
    if not (is_tiled(images) and evaluation.mapping and evaluation.fixed and evaluation.moving):
        return None
    images = at_one_scale(images)
    shown = evaluation.fixed, evaluation.moving
    fixed, moving = (
        (image.levels or octaves_of(voxels))[0]
        for image, voxels in zip(images.values(), shown, strict=True)
    )
    interpolation = Interpolation(sitk.sitkLinear, background(evaluation.moving), False)
    warp = BlockWarp(moving, fixed.grid, evaluation.transform, interpolation)
    bright = [has_bright_background(image) for image in shown]
    size = np.minimum([_SIDE, _SIDE, 1][: fixed.grid.dimension], fixed.grid.size)
    (unit, scale), canvas, rows = evaluation.unit(), evaluation.images["fixed"], []
    for name, point in _places(evaluation, _SIDE * fixed.grid.spacing[0]):
        start = (fixed.grid.to_index(point) - size // 2).round().clip(0, fixed.grid.size - size)
        box = start.astype(int), size
        tiles = fixed.voxels(*box)[0, 0], warp(box, 0)[0, 0]
        greys = [tile.mean(axis=-1) for tile in tiles]
        pictures = []
        for tile, grey, level, is_bright in zip(tiles, greys, (fixed, moving), bright, strict=True):
            is_photograph = level.is_rgb and tile.dtype == np.uint8
            pictures.append(data_url(tile if is_photograph else shaded(grey, is_bright)))
        # The overlay needs both backgrounds to be bright, or both dark.
        like_fixed = greys[1] if bright[0] == bright[1] else greys[1] * -1
        pictures.append(overlay(greys[0], like_fixed, bright[0]))
        radius = format_number(float(evaluation.mapping.uncertainty(point)) / scale)
        where = f"({', '.join(canvas.spelled(point))}) {canvas.coordinate_unit}"
        caption = f"{name}, at {where}: the 95% radius is {radius} {unit}."
        named = zip(pictures, ("Fixed", "Warped", "Both"), strict=True)
        row = [tag("figure", tag("img", src=url, alt=alt)) for url, alt in named]
        rows += [tag("p", caption), tag("div.cuts", row)]
    remark = "fixed, warped, and both in magenta and green; the least certain first"
    return section("At full resolution", remark, rows)


def _places(evaluation: Evaluation, apart: float) -> list[tuple[str, Floats]]:
    """Named places with something to see, whose tiles do not overlap."""
    assert evaluation.mapping and evaluation.fixed
    points = evaluation.samples()
    contrast = np.abs(grey_at(evaluation.fixed, points) - background(evaluation.fixed))
    points = points[contrast >= np.nanmedian(contrast)]
    ranked = left = points[np.argsort(-evaluation.mapping.uncertainty(points))]
    places: list[tuple[str, Floats]] = []
    while len(left) and len(places) < _WORST:
        places.append((f"Least certain, {len(places) + 1}", left[0]))
        left = left[np.abs(left - left[0]).max(axis=1) > apart]
    return [*places, ("A usual place", ranked[len(ranked) // 2]), ("The surest", ranked[-1])]
