"""Volume nodes as SimpleITK images, and back."""

import itertools

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from GPWarpLib.scene import frames
from itk_transforms.images.grid import Grid


def ijk_to_ras(volume):
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def is_flat(volume):
    return 1 in volume.GetImageData().GetDimensions()


def stamp(volume):
    """A value that changes whenever a volume's voxels or its own geometry do."""
    return volume, volume.GetImageData().GetMTime(), ijk_to_ras(volume).tolist()


def grid_of(volume, frame):
    """A volume's grid in the frame of the fit; if a warp bends it, a straight one that holds it."""
    data = volume.GetImageData()
    own = _grid(data, ijk_to_ras(volume))
    placement = frames.matrix_of(frame.placement(volume))
    if placement is not None:
        return _grid(data, placement @ ijk_to_ras(volume))
    samples = list(itertools.product(*[np.linspace(0, n - 1, 5) for n in own.size]))
    points = frame.from_node(volume, frames.flip(own.to_physical(samples)))
    return Grid.around(points, own.spacing.prod() ** (1 / 3))


def image_of(volume, frame):
    """A volume in the frame of the fit. Only under a warp are its voxels resampled."""
    data, grid = volume.GetImageData(), grid_of(volume, frame)
    placement = frame.placement(volume)
    if frames.matrix_of(placement) is None:
        data = _straighten(volume, placement, grid)
    voxels = vtk_to_numpy(data.GetPointData().GetScalars())
    return grid.image(voxels.reshape(grid.size[::-1] + voxels.shape[1:]))


def set_image(volume, image):
    grid, voxels = Grid.of(image), sitk.GetArrayViewFromImage(image)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(_ijk_to_ras(grid)))
    volume.SetAndObserveImageData(image_data(voxels, grid.size))


def image_data(voxels, size):
    """A copy of an array ordered [z, y, x] or [z, y, x, component], for VTK."""
    data = vtk.vtkImageData()
    data.SetDimensions(size)
    data.GetPointData().SetScalars(numpy_to_vtk(voxels.reshape(np.prod(size), -1), deep=True))
    return data


def copy_display(source, target):
    """Give one volume another's look. CopyContent would also connect the other's voxels."""
    target.CreateDefaultDisplayNodes()
    original, copy = source.GetDisplayNode(), target.GetDisplayNode()
    if original is None:
        return
    with slicer.util.NodeModify(copy):
        if colours := original.GetColorNodeID():
            copy.SetAndObserveColorNodeID(colours)
        if original.IsA("vtkMRMLScalarVolumeDisplayNode"):
            copy.AutoWindowLevelOff()
            copy.SetWindowLevel(original.GetWindow(), original.GetLevel())
            copy.SetThreshold(original.GetLowerThreshold(), original.GetUpperThreshold())
            copy.SetApplyThreshold(original.GetApplyThreshold())
            copy.SetInterpolate(original.GetInterpolate())
            copy.SetInvertDisplayScalarRange(original.GetInvertDisplayScalarRange())


def _grid(data, ijk_to_ras):
    matrix = frames.FLIP @ ijk_to_ras
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    origin = matrix @ [*data.GetExtent()[::2], 1]
    return Grid(data.GetDimensions(), origin[:3], spacing, matrix[:3, :3] / spacing)


def _ijk_to_ras(grid):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([grid.direction * grid.spacing, grid.origin])
    return frames.FLIP @ matrix


def _straighten(volume, placement, grid):
    to_voxels = vtk.vtkGeneralTransform()
    to_voxels.PostMultiply()
    to_voxels.Concatenate(_ijk_to_ras(grid).ravel())
    to_voxels.Concatenate(placement.GetInverse())
    to_voxels.Concatenate(np.linalg.inv(ijk_to_ras(volume)).ravel())
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(volume.GetImageData())
    reslice.SetResliceTransform(to_voxels)
    if not volume.IsA("vtkMRMLLabelMapVolumeNode"):
        reslice.SetInterpolationModeToLinear()
    reslice.SetBackgroundColor(*map(volume.GetImageBackgroundScalarComponentAsDouble, range(4)))
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent([end for n in grid.size for end in (0, n - 1)])
    reslice.Update()
    return reslice.GetOutput()
