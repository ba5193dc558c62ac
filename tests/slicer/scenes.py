"""Small scenes whose true warp is known. All is in RAS, and made without the module's code."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from scipy import ndimage
from scipy.spatial.transform import Rotation
from vtk.util.numpy_support import numpy_to_vtk

LPS = np.array([-1, -1, 1])


def truth(points):
    """Fixed to moving: a turn, a shift and a bend of a few millimetres."""
    points = np.asarray(points, dtype=float)
    bend = 2.5 * np.sin(points[..., [1, 2, 0]] / 22)
    return (points + bend) @ Rotation.from_rotvec([0.05, -0.04, 0.15]).as_matrix().T + (6, -4, 3)


def spread(count, seed=0):
    return np.random.default_rng(seed).uniform(-30, 30, (count, 3))


def placed(rotation=(0, 0, 0), spacing=(1, 1, 1), shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(rotation).as_matrix() * spacing, shift
    return matrix


def through(matrix, points):
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def ijk_to_ras(volume):
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def voxel_centres(volume):
    """[k, j, i, RAS]"""
    index = np.indices(volume.GetImageData().GetDimensions()[::-1])[::-1]
    return through(ijk_to_ras(volume), np.moveaxis(index, 0, -1))


def add_volume(name, values, size, rotation=(0, 0, 0), spacing=(2, 2, 2), kind="Scalar"):
    """A volume centred on the origin, whose voxels are `values(RAS points)`."""
    matrix = placed(rotation, spacing)
    matrix[:3, 3] = -matrix[:3, :3] @ (np.array(size) - 1) / 2
    volume = slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}VolumeNode", name)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(matrix))
    slicer.util.updateVolumeFromArray(volume, np.zeros(size[::-1], np.float32))
    slicer.util.updateVolumeFromArray(volume, values(voxel_centres(volume)))
    volume.CreateDefaultDisplayNodes()
    return volume


def add_points(name, points, labels=None):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    for point, label in zip(points, labels or [""] * len(points), strict=True):
        node.AddControlPoint(*point, label)
    return node


def add_transform(matrix, *children):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    for child in children:
        child.SetAndObserveTransformNodeID(node.GetID())
    return node


def thin_plate(sources, targets):
    """The spline that Slicer's own landmark modules make."""
    spline, sides = vtk.vtkThinPlateSplineTransform(), (vtk.vtkPoints(), vtk.vtkPoints())
    for points, side in zip(sides, (sources, targets), strict=True):
        points.SetData(numpy_to_vtk(side, deep=True))
    spline.SetBasisToR()
    spline.SetSourceLandmarks(sides[0])
    spline.SetTargetLandmarks(sides[1])
    return spline


def add_warp(name, from_parent, *children):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode", name)
    node.SetAndObserveTransformFromParent(from_parent)
    for child in children:
        child.SetAndObserveTransformNodeID(node.GetID())
    return node


_NOISE = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(64, 64, 64)), 1.5)
_SPLINE = ndimage.spline_filter(_NOISE / _NOISE.std(), mode="mirror")


def tissue(points):
    """A texture with enough in it to match."""
    index = np.moveaxis(points / 2 + 32, -1, 0)
    values = ndimage.map_coordinates(_SPLINE, index, mode="mirror", prefilter=False)
    return (500 + 100 * values).astype(np.float32)


# The size, the rotation and the spacing of the two images.
FIXED_GRID = (44, 40, 36), (0.2, 0.1, -0.3), (2, 2.2, 2.4)
MOVING_GRID = (52, 56, 48), (-0.1, 0.3, 0.2), (2.2, 2, 2.4)
_voxels = {}  # of those images, which nearly every test makes


def add_images(oblique=True):
    def add(name, values, size, rotation, spacing):
        def remembered(points):
            if (name, oblique) not in _voxels:
                _voxels[name, oblique] = values(points)
            return _voxels[name, oblique]

        return add_volume(name, remembered, size, rotation if oblique else (0, 0, 0), spacing)

    return {
        "fixed_volume": add("F", lambda points: tissue(truth(points)), *FIXED_GRID),
        "moving_volume": add("M", tissue, *MOVING_GRID),
    }


def add_ball(name, centre, radius, rotation=(0, 0, 0), label=1):
    """A label map."""

    def ball(points):
        return label * (np.linalg.norm(points - centre, axis=-1) < radius).astype("i2")

    volume = add_volume(name, ball, (40, 40, 40), rotation, kind="LabelMap")
    volume.GetDisplayNode().SetAndObserveColorNodeID("vtkMRMLColorTableNodeLabels")
    return volume


def add_segmentation(name, labels):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, node)
    return node


def add_sphere(name, radius, resolution=8):
    """A model of about `resolution` squared points."""
    sphere = vtk.vtkSphereSource()
    sphere.SetRadius(radius)
    sphere.SetThetaResolution(resolution)
    sphere.SetPhiResolution(resolution)
    sphere.Update()
    model = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelNode", name)
    model.SetAndObservePolyData(sphere.GetOutput())
    model.CreateDefaultDisplayNodes()
    return model


def add_lump(name, moved=lambda points: points, resolution=40):
    """A model with no symmetry, whose vertices then go through a function."""
    model = add_sphere(name, 1, resolution)
    points = slicer.util.arrayFromModelPoints(model)
    x, y, z = points.T
    bumps = 1 + 0.2 * np.sin(3 * x + 1) * np.cos(2 * y) + 0.2 * np.sin(4 * z + x * y)
    points[:] = moved(points * bumps[:, None] * (32, 24, 18))
    slicer.util.arrayFromModelPointsModified(model)
    return model


def add_sequence(name, volumes):
    """The sequence and its browser. The volumes leave the scene."""
    scene = slicer.mrmlScene
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    for number, volume in enumerate(volumes):
        sequence.SetDataNodeAtValue(volume, str(10 * number))
        scene.RemoveNode(volume)
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    return sequence, browser


def add_pairs(count=16, wrong=()):
    fixed = spread(count)
    moving = truth(fixed)
    moving[list(wrong)] += (22, -18, 0)
    return {"fixed_points": add_points("f", fixed), "moving_points": add_points("m", moving)}


def register(session, **nodes):
    session.choose(**nodes)
    session.update()
    return session.parameters.transform


def positions(node):
    return slicer.util.arrayFromMarkupsControlPoints(node, world=True)


def library(session, points):
    """The library's mapping of RAS points."""
    points = np.asarray(points)
    return (session.mapping(points.reshape(-1, 3) * LPS) * LPS).reshape(points.shape)


def to_moving(transform, points):
    warp = vtk.vtkGeneralTransform()
    transform.GetTransformFromWorld(warp)
    return np.array([warp.TransformDoublePoint(point) for point in points])


def as_file(volume, folder):
    """A volume as SimpleITK reads it after Slicer saved it."""
    storage = slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetFileName(str(folder / f"{volume.GetName()}.nrrd"))
    assert storage.WriteData(volume)
    return sitk.ReadImage(storage.GetFileName())


def world_values(volume, points):
    """A volume's values at world points, wherever Slicer says that it is."""
    warp = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(
        None, volume.GetParentTransformNode(), warp
    )
    local = [warp.TransformDoublePoint(point) for point in points]
    index = through(np.linalg.inv(ijk_to_ras(volume)), local)
    return ndimage.map_coordinates(slicer.util.arrayFromVolume(volume), index.T[::-1])
