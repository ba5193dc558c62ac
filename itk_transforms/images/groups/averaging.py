"""The mean image of warped subjects, whatever the scale of each one's intensities."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.comparing import as_floats
from itk_transforms.images.groups.members import Member
from itk_transforms.images.groups.space import points_in_tissue
from itk_transforms.images.warp import warp
from itk_transforms.images.work import Arrays, Results
from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.arrays import image_of, voxels_of
from itk_transforms.voxels.padding import without_padding


@dataclass(frozen=True, eq=False)
class Tissue:
    """Points in one subject's tissue, and its values there as z-scores, (N, channel)."""

    points: Floats
    z_scores: Floats

    @classmethod
    def of(cls, image: Image) -> Tissue:
        points = points_in_tissue(image.compared())
        values = _values_at(_as_floats(image), points)
        return cls(points, (values - np.nanmean(values)) / (np.nanstd(values) or 1))


def standardised(
    member: Member, spline: Callable[[], Spline], grid: Grid, tissue: Tissue
) -> Arrays:
    """A subject on the template's grid, scaled to the mean and deviation of the tissue's z-scores.

    Only the points that it shows count, so that a smaller field of view leaves no seam.
    """
    warped = warp(_as_floats(member.image()), spline(), grid, interpolator="linear", fill=np.nan)
    values = _values_at(warped, tissue.points)
    shared = np.isfinite(values) & np.isfinite(tissue.z_scores)
    own, typical = values[shared], tissue.z_scores[shared]
    deviation = (own.std() or 1) / (typical.std() or 1)
    mean = own.mean() - deviation * typical.mean()
    return {"voxels": (voxels_of(warped) - mean) / deviation, "levels": np.array([mean, deviation])}


def mean_image(warped: Results) -> np.ndarray:
    """The mean of `standardised` subjects, at typical intensities. NaN where under half reach."""
    total = count = np.zeros((), np.float32)
    for row in warped.rows:
        voxels = warped[row]["voxels"]
        total, count = total + np.nan_to_num(voxels), count + np.isfinite(voxels)
    mean, deviation = np.median(warped.column("levels"), axis=0)
    values = total / np.maximum(count, 1) * deviation + mean
    return np.where(count >= len(warped.rows) / 2, values, np.nan).astype(np.float32)


def _as_floats(image: Image) -> sitk.Image:
    """What is compared of an image, in single precision. Its padding is NaN."""
    return image_of(as_floats(voxels_of(without_padding(image.compared()))), image.grid)


def _values_at(image: sitk.Image, points: Floats) -> Floats:
    """Those of the voxels nearest to the points, (N, channel)."""
    grid = Grid.of(image)
    index = grid.to_index(points).round().astype(int).T[::-1]
    return np.asarray(voxels_of(image).reshape(*grid.size[::-1], -1)[*index])
