"""Small pictures of one slice, for the pages that show many images."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import as_floats
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.warp import warp
from itk_transforms.points.arrays import Floats
from itk_transforms.report.paint import Window, data_url, magenta_and_green
from itk_transforms.report.planes import views
from itk_transforms.voxels.arrays import image_of, voxels_of
from itk_transforms.voxels.content import has_bright_background
from itk_transforms.voxels.grid import Grid

SMALL, LARGE = 200, 480  # Pixels along the longer side.


def middle_planes(grid: Grid, across: int, centre: Floats | None = None) -> dict[str, Grid]:
    """By name, the grid of one slice in each direction, as radiologists view it."""
    centre = grid.corners.mean(axis=0) if centre is None else centre
    return {view.name: view.plane(grid, centre, across) for view in views(grid)}


def grey_on(plane: Grid, image: sitk.Image, method: int = sitk.sitkLinear) -> Floats:
    """The mean of an image's first three channels, (rows, columns), and NaN outside it."""
    grey = as_floats(voxels_of(image)[:1, ..., :3]).mean(axis=-1, keepdims=True)
    sampled = plane.sample(image_of(grey, Grid.of(image)), method, np.nan)
    return np.asarray(sitk.GetArrayFromImage(sampled)).reshape(plane.size[1::-1])


def shaded(grey: Floats, bright: bool) -> np.ndarray:
    window = Window.of([grey], bright, [grey])
    return window.shades(grey, window)


def overlay(first: Floats, second: Floats, bright: bool) -> str:
    """Magenta and green, which are grey where they agree, as a data URL."""
    own, other = Window.of([first], bright, [second]), Window.of([second], bright, [first])
    return data_url(magenta_and_green(own.shades(first, own), other.shades(second, own), bright))


def overlay_of(evaluation: Evaluation) -> str:
    """The overlay of the fixed and the warped image's middle slices, or "" without both images."""
    fixed, moving = evaluation.fixed, evaluation.moving
    if fixed is None or moving is None:
        return ""
    plane = next(iter(middle_planes(Grid.of(fixed), SMALL).values()))
    first = image_of(voxels_of(moving)[:1], Grid.of(moving))
    warped = warp(first, evaluation.transform, plane, interpolator="linear")
    second = as_floats(voxels_of(warped)[0, 0, ..., :3]).mean(axis=-1)
    return overlay(grey_on(plane, fixed), second, has_bright_background(fixed))
