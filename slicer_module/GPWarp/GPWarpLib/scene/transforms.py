"""A mapping as a VTK transform from fixed to moving, which Slicer calls "from parent"."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from GPWarpLib.scene import frames
from itk_transforms import Affine, displacement_field
from itk_transforms.images.spline import bumps_of, exported

CLASSES = {False: "vtkMRMLTransformNode", True: "vtkMRMLLinearTransformNode"}  # By linearity.
DRAFT_NODES = 30_000  # About 30 along each side of a volume.


def exact_parts(transform, domain):
    """Affines and B-splines, in order: the form that Slicer and ITK both save and read alike."""
    parts = []
    for piece in exported(transform, domain):
        if not isinstance(piece, Affine):
            parts.append(_warp(piece.coefficients, piece.grid, piece.degree))
        if not np.array_equal(piece.matrix, np.eye(4)):
            affine = vtk.vtkTransform()
            affine.SetMatrix((frames.FLIP @ piece.matrix @ frames.FLIP).ravel())
            parts.append(affine)
    return parts


def draft_parts(transform, domain):
    """Coarse, linearly interpolated fields, which are quick to make and to draw."""
    parts, local = [], bumps_of(transform, domain) or [(transform, domain)]
    for part, region in local:
        grid = region.at_most(DRAFT_NODES // len(local))
        field = displacement_field(part, grid)
        parts.append(_warp(sitk.GetArrayViewFromImage(field), grid, degree=1))
    return parts


def joined(parts):
    """One VTK transform, which is a plain matrix if it can be."""
    if not all(part.IsA("vtkLinearTransform") for part in parts):
        return frames.chained(*parts)
    transform = vtk.vtkTransform()
    transform.PostMultiply()
    for part in parts:
        transform.Concatenate(part.GetMatrix())
    return transform


def set_transform(node, transform):
    """Set a node's transform. A matrix is stored to the parent, where the user can edit it."""
    if transform.IsA("vtkLinearTransform"):
        to_parent = vtk.vtkTransform()
        to_parent.SetMatrix(transform.GetLinearInverse().GetMatrix())
        node.SetAndObserveTransformToParent(to_parent)
    else:
        node.SetAndObserveTransformFromParent(transform)


def _warp(vectors, grid, degree):
    """A linearly interpolated field or a cubic B-spline, from its vectors on a grid, in LPS."""
    if degree == 1:
        warp = slicer.vtkOrientedGridTransform()
        warp.SetDisplacementGridData(_image_data(vectors, grid))
    else:
        warp = slicer.vtkOrientedBSplineTransform()
        warp.SetCoefficientData(_image_data(vectors, grid))
        warp.SetBorderModeToZero()
    direction = np.eye(4)
    direction[:3, :3] = grid.direction
    warp.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(frames.FLIP @ direction))
    return warp


def _image_data(vectors, grid):
    data = vtk.vtkImageData()
    data.SetDimensions(grid.size)
    data.AllocateScalars(vtk.VTK_DOUBLE, 3)
    flipped = vtk_to_numpy(data.GetPointData().GetScalars()).reshape(vectors.shape)
    np.negative(vectors, out=flipped)  # In place: a dense result has millions.
    flipped[..., 2] = vectors[..., 2]
    data.SetOrigin(frames.flip(grid.origin))
    data.SetSpacing(grid.spacing)
    return data
