"""The colours of pictures: tables that the values index, and opacity."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.voxels.arrays import image_of, period_of, voxels_of
from itk_transforms.voxels.description import Description, describe, described
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import Kind, declare
from itk_transforms.voxels.labels import is_label_map

# The largest step between neighbouring colours of a ramp. The colour maps Fire and Jet stay under
# it, and the colours of labels do not.
_RAMP_STEP = 32
_ROWS = 256  # So many rows are examined to tell a photograph from labels.


def kind_of(palette: list[list[int]]) -> Kind | None:
    """The kind that a palette implies: "labels", or None if it is a ramp for display."""
    steps = abs(np.diff(palette, axis=0)) if len(palette) > 1 else np.zeros(1)
    return "labels" if steps.max() > _RAMP_STEP else None


def with_palette_resolved(image: sitk.Image) -> sitk.Image:
    """An image with a palette, in the form that its contents call for.

    Labels and intensities keep their indices and their palette. A grey picture or a photograph is
    converted to the values that the palette gives.
    """
    description = described(image)
    if not description.palette:
        return image
    table, indices = _colour_table(image), voxels_of(image)
    if table.shape[1] == 1:
        return in_colour(image)
    if (kind := kind_of(description.palette)) is None:
        return image
    rows = indices[0, len(indices[0]) // 2, :: indices.shape[2] // _ROWS + 1, :, 0]
    is_labels = is_label_map(sitk.GetImageFromArray(table.take(rows, 0, mode="clip"), True))
    return declare(image, kind) if is_labels else in_colour(image)


def in_colour(image: sitk.Image) -> sitk.Image:
    """The picture as its table shows it."""
    table = _colour_table(image)
    colours = table.take(voxels_of(image)[..., 0], axis=0, mode="clip")
    shown = Description(rgb=table.shape[1] > 1, time_unit=described(image).time_unit)
    return describe(image_of(colours, Grid.of(image), period_of(image)), shown)


def without_opaque_alpha(pixels: np.ndarray) -> np.ndarray:
    """Pixels [..., channel] of grey or RGB, without their alpha channel if all are opaque."""
    has_alpha = pixels.shape[-1] in (2, 4) and pixels.dtype.kind == "u"
    is_opaque = has_alpha and pixels[..., -1].min() == np.iinfo(pixels.dtype).max
    return pixels[..., :-1] if is_opaque else pixels


def _colour_table(image: sitk.Image) -> np.ndarray:
    """The colours, (values, channels), in one channel if all are opaque greys."""
    table = np.array(described(image).palette, np.uint8)
    return table if np.ptp(table, axis=1).any() else table[:, :1]
