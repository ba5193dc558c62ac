"""Volume nodes as SimpleITK images, and back."""

import itertools

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from GPWarpLib.scene import frames
from itk_transforms.images.content import default_fill
from itk_transforms.images.grid import Grid
from itk_transforms.images.kinds import ORIENTED, can_hold, declare, declared
from itk_transforms.images.labels import is_label_map
from itk_transforms.images.reorient import FULL, UPPER, in_other_axes, polar_rotation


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
    image, grid, placement = _own_image(volume), grid_of(volume, frame), frame.placement(volume)
    matrix, is_oriented = frames.matrix_of(placement), declared(image) in ORIENTED
    if matrix is None:
        if is_oriented:
            raise ValueError(
                f"{volume.GetName()} holds {declared(image)}. Take it out of its own warp first."
            )
        return declare(_image(_straighten(volume, image, placement, grid), grid), declared(image))
    if is_oriented:
        measured = vtk.vtkMatrix4x4()
        volume.GetMeasurementFrameMatrix(measured)
        to_lps = frames.FLIP @ matrix @ slicer.util.arrayFromVTKMatrix(measured)
        image = in_other_axes(image, polar_rotation(to_lps[:3, :3]))
    return grid.place(image)


def set_image(volume, image):
    if declared(image) in ORIENTED:
        image = in_other_axes(image, frames.FLIP[:3, :3])
    grid, voxels = Grid.of(image), sitk.GetArrayViewFromImage(image)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(_ijk_to_ras(grid)))
    is_tensors = declared(image) == "tensors"
    data = image_data(voxels[..., FULL] if is_tensors else voxels, grid.size)
    if is_tensors:
        tensors = data.GetPointData().GetScalars()
        data.GetPointData().SetScalars(None)
        data.GetPointData().SetTensors(tensors)
    volume.SetAndObserveImageData(data)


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


def _own_image(volume):
    """The voxels where the node itself has them, declared as the node declares them."""
    data = volume.GetImageData()
    grid = _grid(data, ijk_to_ras(volume))
    if volume.IsA("vtkMRMLDiffusionTensorVolumeNode"):
        tensors = vtk_to_numpy(data.GetPointData().GetTensors())[:, UPPER]
        return declare(grid.image(tensors.reshape(*grid.size[::-1], -1)), "tensors")
    image = _image(data, grid)
    if volume.IsA("vtkMRMLLabelMapVolumeNode"):
        return declare(image, "labels")
    spatial = volume.VoxelVectorTypeSpatial, volume.VoxelVectorTypeSpatialCovariant
    is_spatial = volume.IsA("vtkMRMLVectorVolumeNode") and volume.GetVoxelVectorType() in spatial
    if is_spatial and can_hold(image, "vectors"):
        return declare(image, "vectors")
    units = volume.GetVoxelValueUnits()  # The DICOM module sets them.
    return declare(image, "ct" if units and units.GetCodeValue() == "[hnsf'U]" else None)


def _image(data, grid):
    voxels = vtk_to_numpy(data.GetPointData().GetScalars())
    return grid.image(voxels.reshape(grid.size[::-1] + voxels.shape[1:]))


def _grid(data, ijk_to_ras):
    matrix = frames.FLIP @ ijk_to_ras
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    origin = matrix @ [*data.GetExtent()[::2], 1]
    return Grid(data.GetDimensions(), origin[:3], spacing, matrix[:3, :3] / spacing)


def _ijk_to_ras(grid):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([grid.direction * grid.spacing, grid.origin])
    return frames.FLIP @ matrix


def _straighten(volume, image, placement, grid):
    to_voxels = vtk.vtkGeneralTransform()
    to_voxels.PostMultiply()
    to_voxels.Concatenate(_ijk_to_ras(grid).ravel())
    to_voxels.Concatenate(placement.GetInverse())
    to_voxels.Concatenate(np.linalg.inv(ijk_to_ras(volume)).ravel())
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(volume.GetImageData())
    reslice.SetResliceTransform(to_voxels)
    if not is_label_map(image):
        reslice.SetInterpolationModeToLinear()
    reslice.SetBackgroundLevel(default_fill(image))
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent([end for n in grid.size for end in (0, n - 1)])
    reslice.Update()
    return reslice.GetOutput()
