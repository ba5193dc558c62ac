"""Volumes as a viewer built on VTK holds them: an array [z, y, x] or [z, y, x, component].

There a tensor has all nine components, and vectors and tensors are in axes of the viewer's own.
"""

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.content import default_fill
from itk_transforms.voxels.grid import Grid, writable
from itk_transforms.voxels.kinds import ORIENTED, Kind, can_hold, declare, declared
from itk_transforms.voxels.labels import is_label_map
from itk_transforms.voxels.reorient import FULL, UPPER, in_other_axes, polar_rotation


def from_buffer(
    voxels: np.ndarray, grid: Grid, kind: Kind | None, to_lps: Floats | None = None
) -> sitk.Image:
    """A copy of the voxels as an image.

    The 3 x 3 matrix `to_lps` takes the components of vectors or tensors from the viewer's axes to
    LPS.
    """
    voxels = voxels[..., UPPER] if kind == "tensors" else voxels
    one_voxel = _first_voxel(voxels)
    image = grid.blank(one_voxel.GetPixelID(), one_voxel.GetNumberOfComponentsPerPixel())
    np.copyto(writable(image), voxels)  # SimpleITK's own copy would hold up every other thread.
    image = declare(image, kind)
    return image if to_lps is None else grid.place(in_other_axes(image, polar_rotation(to_lps)))


def to_buffer(image: sitk.Image, from_lps: Floats) -> tuple[np.ndarray, Kind | None]:
    """The voxels, with vectors and tensors in the viewer's axes, and their kind.

    The array may be a view, which lasts only as long as the image.
    """
    if (kind := declared(image)) not in ORIENTED:
        return sitk.GetArrayViewFromImage(image), kind
    voxels = sitk.GetArrayFromImage(in_other_axes(image, from_lps))
    return voxels[..., FULL] if kind == "tensors" else voxels, kind


def can_be_vectors(voxels: np.ndarray) -> bool:
    return can_hold(_first_voxel(voxels), "vectors")


def reslicing(image: sitk.Image) -> tuple[bool, float]:
    """Whether a viewer should interpolate, and its fill value, to reslice as `resample` does."""
    return not is_label_map(image), default_fill(image)


def _first_voxel(voxels: np.ndarray) -> sitk.Image:
    return sitk.GetImageFromArray(voxels[:1, :1, :1], isVector=voxels.ndim > 3)
