"""Filling volume nodes with SimpleITK images, and giving them another's look."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import get_vtk_array_type, vtk_to_numpy

from GPWarpLib.scene import frames, volumes
from itk_transforms import Grid
from itk_transforms.voxels.buffers import to_buffer


def for_vtk(image):
    """An image as the arguments of `set_data`. Any thread may call this."""
    grid, (voxels, kind) = Grid.of(image), to_buffer(image, frames.FLIP[:3, :3])
    data = _image_data(voxels, grid.size)
    if kind == "tensors":
        tensors = data.GetPointData().GetScalars()
        data.GetPointData().SetScalars(None)
        data.GetPointData().SetTensors(tensors)
    return grid, data


def set_data(volume, grid, data):
    volume.SetIJKToRASMatrix(
        slicer.util.vtkMatrixFromArray(frames.FLIP @ volumes.index_to_lps(grid))
    )
    volume.SetAndObserveImageData(data)


def set_image(volume, image):
    set_data(volume, *for_vtk(image))


def add_like(scene, source, shown, name, content):
    """A new volume of a source's kind, with another's look. `content` is from `for_vtk`."""
    volume = scene.AddNewNodeByClass(source.GetClassName(), scene.GetUniqueNameByString(name))
    copy_display(shown or source, volume)  # First, so that no histogram is computed.
    volume.SetVoxelVectorType(source.GetVoxelVectorType())
    volume.SetVoxelValueUnits(source.GetVoxelValueUnits())
    set_data(volume, *content)
    return volume


def _image_data(voxels, size):
    """A copy of an array ordered [z, y, x] or [z, y, x, component], for VTK."""
    data = vtk.vtkImageData()
    data.SetDimensions(size)
    data.AllocateScalars(get_vtk_array_type(voxels.dtype), int(voxels.size // np.prod(size)))
    np.copyto(vtk_to_numpy(data.GetPointData().GetScalars()).reshape(voxels.shape), voxels)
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
