"""Resample believes the node, fills as the library does, and turns vectors and tensors."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from vtk.util.numpy_support import vtk_to_numpy

import itk_transforms as gpw
from GPWarpLib.registration import results
from tests.slicer import scenes

TURN = scenes.placed((0.2, -0.3, 0.9))
TENSOR = np.array([[3.0, 0.5, 0.2], [0.5, 2, 0.1], [0.2, 0.1, 1]])
FLIP = np.diag([-1.0, -1, 1])


@pytest.fixture
def turned(session):
    fixed, points = scenes.add_volume("F", scenes.tissue, (21, 21, 21)), scenes.spread(10)
    scenes.register(
        session,
        fixed_volume=fixed,
        fixed_points=scenes.add_points("f", points),
        moving_points=scenes.add_points("m", scenes.through(TURN, points)),
    )
    return session


def loaded(path, pixel, kind, node, storage):
    """A uniform image in LPS, as Slicer loads it from our file."""
    image = sitk.GetImageFromArray(np.tile(np.float32(pixel), (21, 21, 21, 1)), isVector=True)
    image.SetOrigin([-10] * 3)
    gpw.write_image(gpw.declare(image, kind), path)
    volume = slicer.mrmlScene.AddNewNodeByClass(node)
    reader = slicer.mrmlScene.AddNewNodeByClass(storage)
    reader.SetFileName(str(path))
    assert reader.ReadData(volume)
    return volume


def test_a_label_map_node_is_believed(turned):
    volume = scenes.add_volume(
        "L", lambda p: 10 * scenes.tissue(p).astype(np.int16), (15, 15, 15), kind="LabelMap"
    )
    warped = slicer.util.arrayFromVolume(results.resample_volume(turned, volume))
    assert not (warped % 10).any()
    assert warped[0, 0, 0] == 0


def test_hounsfield_units_are_filled_with_air(turned):
    volume = scenes.add_volume("CT", lambda p: scenes.tissue(p) - 500, (9, 9, 9))
    assert slicer.util.arrayFromVolume(results.resample_volume(turned, volume))[0, 0, 0] == 0
    units = slicer.vtkCodedEntry()
    units.SetValueSchemeMeaning("[hnsf'U]", "UCUM", "Hounsfield unit")
    volume.SetVoxelValueUnits(units)
    assert slicer.util.arrayFromVolume(results.resample_volume(turned, volume))[0, 0, 0] == -1000


@pytest.mark.parametrize("parent", [np.eye(4), scenes.placed((0.5, 0, 0))])
def test_spatial_vectors_turn(turned, parent):
    volume = scenes.add_volume("V", lambda p: 0 * p + (1, 2, 3), (21, 21, 21), kind="Vector")
    volume.SetVoxelVectorType(volume.VoxelVectorTypeSpatial)
    scenes.add_transform(parent, volume)
    warped = slicer.util.arrayFromVolume(results.resample_volume(turned, volume))
    assert np.allclose(warped[10, 10, 10], (TURN.T @ parent)[:3, :3] @ (1, 2, 3), atol=1e-3)


def test_slicer_holds_spatial_vectors_in_ras(desktop, tmp_path):
    nodes = "vtkMRMLVectorVolumeNode", "vtkMRMLVolumeArchetypeStorageNode"
    volume = loaded(tmp_path / "v.nrrd", (1, 2, 3), "vectors", *nodes)
    assert volume.GetVoxelVectorType() == volume.VoxelVectorTypeSpatial
    assert slicer.util.arrayFromVolume(volume)[0, 0, 0].tolist() == [-1, -2, 3]


def test_tensors_turn(turned, tmp_path):
    nodes = "vtkMRMLDiffusionTensorVolumeNode", "vtkMRMLNRRDStorageNode"
    pixel = (FLIP @ TENSOR @ FLIP)[np.triu_indices(3)]
    warped = results.resample_volume(turned, loaded(tmp_path / "t.nrrd", pixel, "tensors", *nodes))
    tensors = vtk_to_numpy(warped.GetImageData().GetPointData().GetTensors())
    expected = TURN[:3, :3].T @ TENSOR @ TURN[:3, :3]
    assert np.allclose(tensors[len(tensors) // 2].reshape(3, 3), expected, atol=1e-3)


def test_tensors_that_slicer_saved_are_read(desktop, tmp_path):
    nodes = "vtkMRMLDiffusionTensorVolumeNode", "vtkMRMLNRRDStorageNode"
    volume = loaded(tmp_path / "ours.nrrd", TENSOR[np.triu_indices(3)], "tensors", *nodes)
    writer = slicer.mrmlScene.AddNewNodeByClass(nodes[1])
    writer.SetFileName(str(tmp_path / "theirs.nrrd"))
    assert writer.WriteData(volume)
    read = gpw.read_image(tmp_path / "theirs.nrrd")
    assert np.allclose(read[0, 0, 0], TENSOR[np.triu_indices(3)])
