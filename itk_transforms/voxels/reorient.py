"""Reorienting vectors and tensors, so that they turn with the anatomy."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.arrays import Floats
from itk_transforms.points.cofactors import cofactors, determinants
from itk_transforms.points.transforms.gaussians import chunks
from itk_transforms.voxels.kinds import declare, declared

UPPER = [0, 1, 2, 4, 5, 8]  # Where xx, xy, xz, yy, yz and zz lie in a flattened 3 x 3 matrix.
FULL = [0, 1, 2, 1, 3, 4, 2, 4, 5]  # Which of those six each entry of the full matrix is.
_STEPS = 4  # So many Newton steps converge for a stretch of up to 2.
# The tolerance on |R|² - 3. After one step no singular value is below 1, so this bounds them all.
_CONVERGED = 1e-7


def rotated(values: np.ndarray, rotation: Floats) -> np.ndarray:
    """R v for vectors, (..., D), or R T R' for tensors, (..., 6).

    R is one matrix, (D, D), or one for each value along the last of the other axes, (D, D, N).

    >>> rotated(np.array([3.0, 0, 0, 2, 0, 1]), np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]]))
    array([2., 0., 0., 3., 0., 1.])
    """
    entries = np.moveaxis(values, -1, 0)  # numpy is slow along a short last axis.
    if len(entries) == len(rotation):
        result = np.einsum("ij...,j...->i...", rotation, entries)
    else:
        half = np.einsum("ij...,jk...->ik...", rotation, entries[np.reshape(FULL, (3, 3))])
        result = np.array(
            [np.einsum("k...,k...->...", half[n // 3], rotation[n % 3]) for n in UPPER]
        )
    return np.ascontiguousarray(np.moveaxis(result, 0, -1), values.dtype)


def in_other_axes(image: sitk.Image, matrix: Floats) -> sitk.Image:
    """A copy of an image of vectors or tensors, with each one turned by `matrix`."""
    copy = sitk.GetImageFromArray(rotated(sitk.GetArrayViewFromImage(image), matrix), isVector=True)
    copy.CopyInformation(image)
    return declare(copy, declared(image))


def polar_rotation(matrices: Floats) -> Floats:
    """The orthogonal factor R of J = R S, for matrices (D, D, ...). It mirrors where J does.

    Newton's iteration, R <- (R + R^-T) / 2, gives it several times faster than an SVD does. See
    Higham (1986), "Computing the polar decomposition - with applications", SIAM J. Sci. Stat.
    Comput. 7(4).
    """
    dimension = len(matrices)
    flat = matrices.reshape(dimension, dimension, -1)
    tolerance = max(_CONVERGED, 30 * float(np.finfo(flat.dtype).eps))
    with np.errstate(all="ignore"):  # A singular matrix becomes NaN.
        rotations = flat / np.abs(determinants(flat)) ** (1 / dimension)
        for _ in range(_STEPS):
            rotations += np.divide(*cofactors(rotations))
            rotations /= 2
            converged = np.einsum("ijn,ijn->n", rotations, rotations) < dimension + tolerance
            if converged.all():
                return rotations.reshape(matrices.shape)
    left, _, right = np.linalg.svd(flat[..., ~converged].T)
    rotations[..., ~converged] = (left @ right).T
    return rotations.reshape(matrices.shape)


def reorient(values: np.ndarray, jacobians: Floats) -> None:
    """Turn warped values, [frame, voxel, component], in place, by the warp's local rotation.

    `jacobians` are the warp's at those voxels, (D, D, voxel). This is finite-strain reorientation,
    which keeps lengths and eigenvalues. See Alexander, Pierpaoli, Basser and Gee (2001), "Spatial
    transformations of diffusion tensor magnetic resonance images", IEEE Trans. Med. Imaging 20(11).
    """
    for rows in chunks(values.shape[1], len(jacobians) ** 2):
        to_source = polar_rotation(jacobians[..., rows])
        values[:, rows] = rotated(values[:, rows], to_source.swapaxes(0, 1))
