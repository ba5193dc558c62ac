"""Reorienting vectors and tensors, so that they turn with the anatomy."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.arrays import Floats
from itk_transforms.points.cofactors import cofactors, determinants
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.gaussians import chunks
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import declare, declared

UPPER = [0, 1, 2, 4, 5, 8]  # Where xx, xy, xz, yy, yz and zz lie in a flattened 3 x 3 matrix.
FULL = [0, 1, 2, 1, 3, 4, 2, 4, 5]  # Which of those six each entry of the full matrix is.
_STEPS = 4  # So many Newton steps converge for a stretch of up to 2.
# The tolerance on |R|² - 3. After one step no singular value is below 1, so this bounds them all.
_CONVERGED = 1e-7


def rotated(values: np.ndarray, rotation: Floats) -> np.ndarray:
    """R v for vectors, (..., D), or R T R' for tensors, (..., 6). R is one matrix, or one each.

    >>> rotated(np.array([3.0, 0, 0, 2, 0, 1]), np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]]))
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
    copy = sitk.GetImageFromArray(rotated(sitk.GetArrayViewFromImage(image), matrix), isVector=True)
    copy.CopyInformation(image)
    return declare(copy, declared(image))


def polar_rotation(matrices: Floats) -> Floats:
    """The orthogonal factor R of the polar decomposition J = R S. It mirrors where J does.

    Newton's iteration, R <- (R + R^-T) / 2, gives it several times faster than an SVD does. See
    Higham (1986), "Computing the polar decomposition - with applications", SIAM J. Sci. Stat.
    Comput. 7(4).
    """
    flat = matrices.reshape(-1, *matrices.shape[-2:])
    rotations = np.full(flat.shape, np.nan)
    if flat.shape[1] == 3:  # In 2D, and where it does not converge, the SVD serves.
        for rows in chunks(len(flat), 2 * flat[0].size):
            rotations[rows] = _newton_rotations(flat[rows])
    errors = np.einsum("nij,nij->n", rotations, rotations) - flat.shape[1]
    unconverged = np.flatnonzero(~(errors < _CONVERGED))  # This includes NaN.
    if len(unconverged):
        left, _, right = np.linalg.svd(flat[unconverged])
        rotations[unconverged] = left @ right
    return rotations.reshape(matrices.shape)


@np.errstate(all="ignore")  # A singular matrix becomes NaN.
def _newton_rotations(matrices: Floats) -> Floats:
    entries = np.ascontiguousarray(np.moveaxis(matrices, 0, -1))
    entries = entries / np.cbrt(np.abs(determinants(entries)))
    for _ in range(_STEPS):
        inverse_transposes = np.divide(*cofactors(entries))
        entries = (entries + inverse_transposes) / 2
    return np.moveaxis(entries, -1, 0)


def reorient(values: np.ndarray, block: Grid, transform: Transform) -> None:
    """Turn a warped block, [frame, z, y, x, component], in place, by the warp's local rotation.

    This is finite-strain reorientation, which keeps lengths and eigenvalues. See Alexander,
    Pierpaoli, Basser and Gee (2001), "Spatial transformations of diffusion tensor magnetic
    resonance images", IEEE Trans. Med. Imaging 20(11).
    """
    where = np.nan_to_num(values).any(axis=(0, -1))
    if not where.any():
        return
    to_source = polar_rotation(transform.derivative(block.points(np.flatnonzero(where))))
    values[:, where] = rotated(values[:, where], to_source.mT)
