"""What each slice of the report is made of: the two images, the deformation and a map of doubt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.colours import UNCERTAINTY, uncertainty_range
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.field import displacement_field
from itk_transforms.images.trust import uncertainty_image
from itk_transforms.points.arrays import Floats
from itk_transforms.points.interpolation import interpolate
from itk_transforms.report import paint
from itk_transforms.report.markup import Html, tag
from itk_transforms.report.pictures import pictures, shift_into_view
from itk_transforms.report.planes import Stack, slices_of, stacks
from itk_transforms.voxels.content import has_bright_background
from itk_transforms.voxels.grid import Grid, lifted

VOLUME_CHANGE = (0.1, 0.35, 0.85), (0.95, 0.95, 0.95), (0.95, 0.55, 0.05)  # half, same, double
_FOLD = 255, 20, 40, 255
_OPACITY = 0.62  # Of a map over the anatomy. Beyond the anatomy it has a quarter of this.
_MAP, _LINES = (48, 200), (28, 120)  # Samples across the slices of a volume, and across a picture.
_FIELD_NODES, _UNCERTAINTY_NODES = 2**15, 2**13
_SAMPLES = 200  # Of the anatomy, for its middle and its shift.
_WORST_DISAGREEMENT = 0.7  # The top of its colours: unrelated detail gives about this.


@dataclass(frozen=True)
class Layers:
    """The stacks, and for each a dictionary from a layer's name to its element in every slice.

    Attributes:
        centre: The point that the first slices pass through.
        bright: Whether the pictures have a bright background.
        shifted: Whether "before" had to move the moving image to bring it into view.
        limits: The values at the ends of the colours of "doubt".
    """

    stacks: list[Stack]
    elements: list[dict[str, list[Html]]]
    centre: Floats
    bright: bool
    shifted: bool
    limits: tuple[float, float]

    @classmethod
    def of(cls, evaluation: Evaluation, fixed: sitk.Image) -> Layers:
        transform, samples = evaluation.transform, evaluation.samples(_SAMPLES)
        centre = lifted(_centre(evaluation, samples)[None], evaluation.domain)[0]
        shown = stacks(evaluation.domain, centre)
        shift = shift_into_view(transform, samples, evaluation.domain)
        bright = has_bright_background(fixed)
        greys = pictures(evaluation, shown, shift, bright)
        field = displacement_field(transform, nodes := evaluation.domain.at_most(_FIELD_NODES))
        targets = lifted(nodes.points(), Grid.of(field)) + _columns(field)
        warp = nodes.image(np.nan_to_num(targets).reshape(*nodes.size[::-1], -1))

        limits = (0.0, _WORST_DISAGREEMENT)
        if evaluation.mapping and evaluation.uncertainties is not None:
            coarse = evaluation.domain.at_most(_UNCERTAINTY_NODES)
            doubt = uncertainty_image(evaluation.mapping, coarse)
            limits = uncertainty_range(evaluation.uncertainties)
        else:
            assert evaluation.disagreement
            doubt = evaluation.disagreement.image
        elements = []
        for stack, own in zip(shown, greys, strict=True):
            own |= _maps(evaluation, stack, doubt, limits)
            layers = {name: [_image(stack, each) for each in own[name]] for name in own}
            elements.append(layers | {"grid": _deformed_grid(warp, stack)})
        return cls(shown, elements, centre, bright, bool(np.any(shift)), limits)


def _centre(evaluation: Evaluation, samples: Floats) -> Floats:
    """At the worst fold, or else amid the landmarks or the anatomy."""
    if evaluation.jacobian.folded_fraction:
        return evaluation.jacobian.worst
    mapping = evaluation.mapping
    return np.asarray(np.median(mapping.fixed[mapping.inliers] if mapping else samples, axis=0))


def _maps(
    evaluation: Evaluation, stack: Stack, doubt: sitk.Image, limits: tuple[float, float]
) -> dict[str, np.ndarray]:
    """The Jacobian and the doubt as coloured veils."""
    assert evaluation.anatomy is not None
    grid, jacobian = stack.coarse(_MAP[stack.count == 1]), evaluation.jacobian
    within = slices_of(grid.sample(evaluation.anatomy, sitk.sitkNearestNeighbor)) != 0
    opacity = _OPACITY * np.where(within, 1, 0.25)
    volumes = _on(grid, jacobian.image)[..., 0] / (jacobian.median or 1)
    doublings = np.log2(np.maximum(volumes, 1e-9))
    change = paint.coloured(
        (1 + doublings) / 2, VOLUME_CHANGE, opacity * abs(doublings).clip(0, 1) ** 0.5
    )
    change[volumes <= 0] = _FOLD
    level = (_on(grid, doubt)[..., 0] - limits[0]) / (limits[1] - limits[0])
    return {"jacobian": change, "doubt": paint.coloured(level, UNCERTAINTY, opacity)}


def _deformed_grid(warp: sitk.Image, stack: Stack) -> list[Html]:
    """A square grid on the moving image, turned to face the viewer, as the warp leaves it."""
    grid = stack.coarse(_LINES[stack.count == 1])
    targets = _on(grid, warp)
    steps = np.divide(stack.size, grid.size[:2])  # in pixels
    slopes = np.transpose([np.diff(targets, axis=axis).mean(axis=(0, 1, 2)) for axis in (2, 1)])
    left, stretch, right = np.linalg.svd(slopes / steps, full_matrices=False)
    places = (targets - targets.mean(axis=(0, 1, 2))) @ left @ right / (stretch.mean() or 1)
    return [tag("path.grid", d=paint.grid_lines(each, stack.size)) for each in places]


def _on(grid: Grid, image: sitk.Image) -> Floats:
    """A coarse map on a stack's grid, (slices, rows, columns, channels), continued at its edges."""
    values = interpolate(Grid.of(image), sitk.GetArrayViewFromImage(image), grid.points())
    return values.reshape(-1, *grid.size[1::-1], image.GetNumberOfComponentsPerPixel())


def _columns(image: sitk.Image) -> Floats:
    return np.asarray(sitk.GetArrayFromImage(image).reshape(image.GetNumberOfPixels(), -1))


def _image(stack: Stack, pixels: np.ndarray) -> Html:
    width, height = stack.size
    url = paint.data_url(pixels)
    return tag("image", width=width, height=height, preserveAspectRatio="none", href=url)
