"""Turning vectors and tensors with the anatomy."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.grid import Grid
from itk_transforms.images.kinds import declare, declared
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.base import Transform

UPPER = [0, 1, 2, 4, 5, 8]  # Where xx, xy, xz, yy, yz and zz lie in a flattened 3 x 3 matrix,
FULL = [0, 1, 2, 1, 3, 4, 2, 4, 5]  # and the way back.


def turned(values: np.ndarray, rotation: Floats) -> np.ndarray:
    """R v of vectors, (..., D), or R T R' of tensors, (..., 6), for one R or one each.

    >>> turned(np.array([3.0, 0, 0, 2, 0, 1]), np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]]))
    array([2., 0., 0., 3., 0., 1.])
    """
    if values.shape[-1] == rotation.shape[-1]:
        result = (rotation @ values[..., None])[..., 0]
    else:
        tensors = rotation @ values[..., FULL].reshape(*values.shape[:-1], 3, 3) @ rotation.mT
        result = tensors.reshape(*values.shape[:-1], 9)[..., UPPER]
    return np.asarray(result, values.dtype)


def in_other_axes(image: sitk.Image, matrix: Floats) -> sitk.Image:
    """A copy of an image of vectors or tensors, with each one turned by `matrix`."""
    copy = sitk.GetImageFromArray(turned(sitk.GetArrayViewFromImage(image), matrix), isVector=True)
    copy.CopyInformation(image)
    return declare(copy, declared(image))


def polar_rotation(matrices: Floats) -> Floats:
    """The orthogonal factor R of J = R S. It mirrors where J does."""
    left, _, right = np.linalg.svd(matrices)
    return np.asarray(left @ right)


def reorient(values: np.ndarray, block: Grid, transform: Transform) -> None:
    """Turn a warped block, [frame, z, y, x, component], in place, by the warp's local rotation.

    This is finite-strain reorientation: lengths and eigenvalues stay as they were.
    """
    where = np.nan_to_num(values).any(axis=(0, -1))
    if not where.any():
        return
    to_source = polar_rotation(transform.derivative(block.points(np.flatnonzero(where))))
    values[:, where] = turned(values[:, where], to_source.mT)
