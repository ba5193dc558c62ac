"""A mapping as a VTK transform from fixed to moving, which Slicer calls "from parent"."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from GPWarpLib.scene import frames, volumes
from itk_transforms.images.field import displacement_field
from itk_transforms.images.spline import exported
from itk_transforms.points.transforms.spline import Spline

DRAFT_NODES = 30_000


def exact(mapping, domain):
    """B-splines and affines: the form that Slicer and ITK both save and read alike."""
    transform = vtk.vtkGeneralTransform()
    transform.PostMultiply()
    for piece in exported(mapping, domain):
        if isinstance(piece, Spline):
            transform.Concatenate(_sampled(piece))
        affine = vtk.vtkTransform()
        affine.SetMatrix((frames.FLIP @ piece.matrix @ frames.FLIP).ravel())
        transform.Concatenate(affine)
    return transform


def draft(mapping, domain):
    """A coarse, linearly interpolated field, which is quick to make and to draw."""
    grid = domain.at_most(DRAFT_NODES)
    field = displacement_field(mapping, grid)
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(_vectors(warp, sitk.GetArrayViewFromImage(field), grid))
    return warp


def _sampled(spline):
    vectors = spline.coefficients.astype(float, copy=False)
    if spline.degree == 1:
        warp = slicer.vtkOrientedGridTransform()
        warp.SetDisplacementGridData(_vectors(warp, vectors, spline.grid))
    else:
        warp = slicer.vtkOrientedBSplineTransform()
        warp.SetCoefficientData(_vectors(warp, vectors, spline.grid))
        warp.SetBorderModeToZero()
    return warp


def _vectors(warp, vectors, grid):
    """Vectors on a grid as the data for a warp, which keeps the grid's direction itself."""
    direction = np.eye(4)
    direction[:3, :3] = grid.direction
    warp.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(frames.FLIP @ direction))
    data = volumes.image_data(frames.flip(vectors), grid.size)
    data.SetOrigin(frames.flip(grid.origin))
    data.SetSpacing(grid.spacing)
    return data
