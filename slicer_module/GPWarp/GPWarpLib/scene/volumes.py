"""Volume nodes as grids and SimpleITK images. The way back is in filling.py."""

import itertools

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from GPWarpLib.scene import frames, nodes
from itk_transforms import Grid
from itk_transforms.voxels.buffers import can_be_vectors, from_buffer, reslicing

VOLUME, LABELS = "vtkMRMLVolumeNode", "vtkMRMLLabelMapVolumeNode"
TENSORS, GRADIENTS = "vtkMRMLDiffusionTensorVolumeNode", "vtkMRMLDiffusionWeightedVolumeNode"
_ORIENTED = ("vectors", "tensors")


def has_voxels(node):
    return nodes.is_a(node, VOLUME) and node.GetImageData() is not None


def ijk_to_ras(volume):
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def is_flat(volume):
    return 1 in volume.GetImageData().GetDimensions()


def stamp(volume):
    """A value that changes whenever a volume's voxels or its own geometry do."""
    return volume, volume.GetImageData().GetMTime(), ijk_to_ras(volume).tolist()


def is_picture(volume):
    """Whether a volume is what Slicer makes of a 2D file: one slice, at z = 0."""
    grid = own_grid(volume)
    return grid.size[2] == 1 and np.allclose(grid.corners[:, 2], 0, atol=1e-3)


def own_grid(volume):
    """A volume's grid as its file has it."""
    return _grid(volume.GetImageData(), ijk_to_ras(volume))


def grid_of(volume, frame, placed_as=None):
    """A volume's grid in the frame of the fit; if a warp bends it, a straight one that holds it.

    A volume that is not in the scene takes the parent transforms of the node `placed_as`.
    """
    data, node = volume.GetImageData(), placed_as or volume
    placement = frames.matrix_of(frame.placement(node))
    if placement is not None:
        return _grid(data, placement @ ijk_to_ras(volume))
    own = own_grid(volume)
    samples = list(itertools.product(*[np.linspace(0, n - 1, 5) for n in own.size]))
    points = frame.from_node(node, frames.flip(own.to_physical(samples)))
    return Grid.around(points, own.spacing.prod() ** (1 / 3))


def reader(volume, frame, placed_as=None):
    """A function that gives a volume in the frame of the fit, resampled only if a warp bends it.

    It makes the copy and leaves the scene alone, so another thread may call it.
    """
    grid, placement = grid_of(volume, frame, placed_as), frame.placement(placed_as or volume)
    matrix, kind, data = frames.matrix_of(placement), _kind(volume), volume.GetImageData()
    if matrix is None:
        if kind in _ORIENTED:
            raise ValueError(f"{volume.GetName()} holds {kind}. Take it out of its own warp first.")
        own = from_buffer(_voxels(data), own_grid(volume), kind)
        data = _straighten(volume, own, placement, grid)
    voxels = _voxels(data)
    if kind not in _ORIENTED:
        return lambda: from_buffer(voxels, grid, kind)
    measured = vtk.vtkMatrix4x4()
    volume.GetMeasurementFrameMatrix(measured)
    to_lps = frames.FLIP @ matrix @ slicer.util.arrayFromVTKMatrix(measured)
    return lambda: from_buffer(voxels, grid, kind, to_lps[:3, :3])


def index_to_lps(grid):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([grid.direction * grid.spacing, grid.origin])
    return matrix


def _kind(volume):
    """What the node declares its voxels to be."""
    if volume.IsA(TENSORS):
        return "tensors"
    if volume.IsA(LABELS):
        return "labels"
    spatial = volume.VoxelVectorTypeSpatial, volume.VoxelVectorTypeSpatialCovariant
    is_spatial = volume.IsA("vtkMRMLVectorVolumeNode") and volume.GetVoxelVectorType() in spatial
    if is_spatial and can_be_vectors(_voxels(volume.GetImageData())):
        return "vectors"
    units = volume.GetVoxelValueUnits()  # The DICOM module sets them.
    return "ct" if units and units.GetCodeValue() == "[hnsf'U]" else None


def _voxels(data):
    """A view, [z, y, x] or [z, y, x, component], which keeps VTK's array alive."""
    voxels = vtk_to_numpy(data.GetPointData().GetTensors() or data.GetPointData().GetScalars())
    return voxels.reshape(data.GetDimensions()[::-1] + voxels.shape[1:])


def _grid(data, ijk_to_ras):
    matrix = frames.FLIP @ ijk_to_ras
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    origin = matrix @ [*data.GetExtent()[::2], 1]
    return Grid(data.GetDimensions(), origin[:3], spacing, matrix[:3, :3] / spacing)


def _straighten(volume, image, placement, grid):
    """A bent volume's voxels on a straight grid."""
    to_voxels = frames.chained(
        (frames.FLIP @ index_to_lps(grid)).ravel(),
        placement.GetInverse(),
        np.linalg.inv(ijk_to_ras(volume)).ravel(),
    )
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(volume.GetImageData())
    reslice.SetResliceTransform(to_voxels)
    interpolates, fill = reslicing(image)
    if interpolates:
        reslice.SetInterpolationModeToLinear()
    reslice.SetBackgroundLevel(fill)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent([end for n in grid.size for end in (0, n - 1)])
    reslice.Update()
    return reslice.GetOutput()
