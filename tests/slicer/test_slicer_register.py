"""Register, its correction, the start, the model and the output, from the panel."""

import threading

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

import itk_transforms as gpw
from itk_transforms.points.transforms.base import Transform
from tests.slicer import scenes
from tests.slicer.looking import PROBES, agreement, choose, coloured, error
from tests.slicer.scenes import LPS, library, positions, spread, to_moving, truth

HERE = np.array([10.0, -8, 4])


@pytest.fixture
def images(user):
    return choose(user, **scenes.add_images())


@pytest.fixture
def registered(user, images):
    user.press("register")
    return images


def shown(user, points=PROBES):
    return to_moving(user.session.parameters.transform, points)


def test_one_button_registers(user, registered):
    assert error(user) < 0.5
    assert agreement(user) > 0.95
    assert (user.rows, user.told("register"), user.reads("warning")) == ([], "", "")
    assert "image matches" in user.reads("summary")
    np.testing.assert_allclose(shown(user), library(user.session, PROBES), atol=0.01)
    assert not user.desktop.scene.GetFirstNodeByClass("vtkMRMLMarkupsNode")
    user.press("show_matches")
    matches = user.desktop.scene.GetFirstNodeByName("GPWarp matches")
    user.scroll_to("Fixed", positions(matches)[0])
    assert coloured(user.view("Fixed"), (140, 166, 255)) > 3

    user.press("discard")
    np.testing.assert_allclose(shown(user), PROBES)
    user.shortcut("Ctrl+Z")
    assert error(user) < 0.5


def test_one_pair_bends_the_result_locally_and_live(user, registered, tmp_path):
    before, far = shown(user), np.linalg.norm(PROBES - HERE, axis=1) > 40
    text = user.session.parameters.automatic
    user.press("place")
    user.click("Fixed", HERE)
    user.press("confirm")
    user.press("place")
    here, there = (positions(node)[0] for node in user.session.points.nodes)
    np.testing.assert_allclose(shown(user), before, atol=0.02)

    user.drag("Moving", there, np.add(there, (3, 0, 0)), release=False)
    there = positions(user.session.parameters.moving_points)[0]
    assert np.linalg.norm(shown(user, [here]) - there) < 0.4
    user.let_go("Moving")
    assert np.linalg.norm(shown(user, [here]) - there) < 0.1
    np.testing.assert_allclose(shown(user)[far], before[far], atol=0.01)
    expected = gpw.fit([here * LPS], [there * LPS], initial=user.session.automatic.get().result)
    np.testing.assert_allclose(shown(user), expected(PROBES * LPS) * LPS, atol=0.1)
    assert user.session.parameters.automatic is text
    assert len(user.session.parameters.last_fit[1]) < 5000

    user.save("save_transform", tmp_path / "warp.h5")
    read = sitk.ReadTransform(str(tmp_path / "warp.h5"))
    assert np.linalg.norm(read.TransformPoint(here * LPS) - there * LPS) < 0.1

    corrected, rows = library(user.session, PROBES), user.rows
    user.desktop.save(tmp_path / "scene.mrb")
    user.desktop.load(tmp_path / "scene.mrb")
    user.wait()
    assert user.rows == rows
    np.testing.assert_allclose(library(user.session, PROBES), corrected, atol=1e-6)


def test_a_correction_is_not_outvoted_by_pairs_that_agree(user, images):
    moving = choose(user, **scenes.add_pairs(wrong=[3]))["moving_points"]
    user.press("register")
    start = positions(moving)[5]
    user.drag("Moving", start, np.add(start, (8, 0, 0)))
    assert (user.statuses[3], user.statuses[5]) == ("Outlier", "Pinned")
    assert np.linalg.norm(shown(user, spread(16)[5:6]) - positions(moving)[5]) < 0.5
    user.press("undo")
    assert user.statuses[5] == "Used"
    assert error(user) < 0.5


def test_a_result_is_not_kept_for_an_image_that_was_bent_since(user, registered):
    registered["moving_volume"].SetAndObserveTransformNodeID(add_start("bent").GetID())
    user.wait()
    assert "own warp has changed" in user.reads("instruction")
    registered["moving_volume"].HardenTransform()
    user.wait()
    assert user.session.mapping is None
    assert "Register again" in user.told("register")


def test_register_starts_from_the_pairs_and_a_deleted_one_loses_its_say(user, images):
    lists = choose(user, **scenes.add_pairs(6))
    before = error(user)
    user.press("register")
    assert error(user) < before / 2
    assert user.statuses == ["Used"] * 6
    user.select(0)
    user.press("delete")
    assert error(user) < before / 2
    lists["fixed_points"].RemoveAllControlPoints()
    lists["moving_points"].RemoveAllControlPoints()
    user.wait()
    dense = user.session.automatic.get().result.initial
    np.testing.assert_allclose(user.session.mapping(PROBES), dense(PROBES))
    user.press("next_doubt")
    assert not user.told("next_doubt")


def test_the_result_follows_an_image_that_is_moved(user, registered, tmp_path):
    matrix = scenes.placed((0, 0, 0.5), shift=(20, 0, 0))
    before = shown(user)
    scenes.add_transform(matrix, registered["moving_volume"])
    user.wait()
    np.testing.assert_allclose(shown(user), scenes.through(matrix, before), atol=0.05)
    user.save("export_mapping", tmp_path / "mapping")
    between_files = Transform.load(tmp_path / "mapping.json")
    np.testing.assert_allclose(between_files(PROBES * LPS) * LPS, before, atol=0.25)
    registered["moving_volume"].HardenTransform()
    user.wait()
    np.testing.assert_allclose(shown(user), scenes.through(matrix, before), atol=0.05)


def test_pictures_are_registered_and_exported_in_2d(user, tmp_path):
    def moved(points):
        return truth(points) * (1, 1, 0)

    fixed = scenes.add_volume(
        "F", lambda p: scenes.tissue(moved(p)), (150, 150, 1), spacing=(0.7,) * 3
    )
    moving = scenes.add_volume("M", scenes.tissue, (180, 180, 1), spacing=(0.7,) * 3)
    choose(user, fixed_volume=fixed, moving_volume=moving)
    user.press("register")
    flat = PROBES * (1, 1, 0)
    assert np.abs(shown(user, flat) - moved(flat)).mean() < 0.3
    assert agreement(user) > 0.9
    user.save("export_mapping", tmp_path / "mapping.json")
    mapping = Transform.load(tmp_path / "mapping.json")
    np.testing.assert_allclose(-mapping(-flat[:, :2]), shown(user, flat)[:, :2], atol=0.1)


@pytest.mark.parametrize("how", ["cancel", "edit", "close"])
def test_registering_can_be_interrupted_and_leaves_nothing(user, images, how):
    user.press("register", wait=False)
    while user.beside("register", "progress").value() == 0:
        user.desktop.idle(1)
    assert user.beside("register", "progress").isVisible()
    assert not user.can_press("register")
    if how == "cancel":
        user.cancel("register")
    elif how == "edit":
        images["moving_volume"].SetOrigin(1, 2, 3)
    else:
        user.desktop.scene.Clear()
    user.wait()
    for thread in threading.enumerate():
        if thread.name == "GPWarp":
            thread.join()
    user.wait()
    assert user.session.mapping is user.session.parameters.automatic is None
    assert ("changed" in user.told("register")) == (how != "cancel")
    assert user.can_press("register")


@pytest.mark.parametrize("pairs", [0, 6])
def test_blank_images_change_nothing_and_say_so(user, pairs):
    nodes = scenes.add_images(moving_values=lambda p: np.zeros(p.shape[:3], "f4"))
    choose(user, **nodes, **(scenes.add_pairs(pairs) if pairs else {}))
    mapping = user.session.mapping
    user.press("register")
    assert user.session.mapping is mapping
    assert user.told("register")


def test_tensors_are_refused_in_words(user):
    nodes = scenes.add_images() | scenes.add_pairs(6)
    tensors = user.desktop.scene.AddNewNodeByClass("vtkMRMLDiffusionTensorVolumeNode", "T")
    data = vtk.vtkImageData()
    data.SetDimensions(4, 4, 4)
    data.GetPointData().SetTensors(vtk.util.numpy_support.numpy_to_vtk(np.ones((64, 9), "f4"), 1))
    tensors.SetAndObserveImageData(data)
    user.session.choose(**nodes | {"moving_volume": tensors})
    user.wait()
    user.select(0)
    for name in ("register", "snap"):
        user.press(name)
        assert "holds tensors" in user.told(name)
        assert not user.beside(name, "progress").isVisible()


def test_the_doubtful_places_are_stepped_through_inside_a_segmentation(user, registered):
    def ball(points):
        return (np.linalg.norm(points - HERE, axis=-1) < 15).astype("i2")

    labels = scenes.add_volume("L", ball, (40, 40, 40), (0.3, 0, 0.2), kind="LabelMap")
    segmentation = user.desktop.scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "S")
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, segmentation)
    user.pick("mask", "S")
    centres = []
    for step in range(4):
        user.press("next_doubt")
        assert user.control("doubts").currentIndex() == step
        centres.append(user.view("Fixed").centre)
        np.testing.assert_allclose(
            user.view("Moving").centre, shown(user, centres[-1:])[0], atol=0.1
        )
    assert np.linalg.norm(centres - HERE, axis=1).max() < 16
    assert len(np.unique(np.round(centres), axis=0)) == 4
    user.pick("doubts", user.control("doubts").itemText(1))
    np.testing.assert_allclose(user.view("Fixed").centre, centres[1], atol=1e-6)


def add_start(kind):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode", "S")
    if kind == "linear":
        matrix = scenes.placed((0.05, -0.04, 0.15), shift=(6, -4, 3))
        node.SetMatrixTransformFromParent(slicer.util.vtkMatrixFromArray(matrix))
        return node
    spline, fixed = vtk.vtkThinPlateSplineTransform(), spread(25, seed=4) * 1.5
    spline.SetBasisToR()
    sides = (fixed, truth(fixed)) if kind == "bent" else (truth(fixed), fixed)
    for setter, side in zip(
        (spline.SetSourceLandmarks, spline.SetTargetLandmarks), sides, strict=True
    ):
        points = vtk.vtkPoints()
        points.SetData(vtk.util.numpy_support.numpy_to_vtk(side, deep=True))
        setter(points)
    node.SetAndObserveTransformFromParent(spline if kind == "bent" else spline.GetInverse())
    return node


@pytest.mark.parametrize("kind", ["linear", "bent", "inverse"])
@pytest.mark.parametrize("applied", [False, True])
def test_any_transform_node_can_be_corrected(user, images, kind, applied):
    start, moving = add_start(kind), images["moving_volume"]
    if applied:
        moving.SetAndObserveTransformNodeID(start.GetID())
    user.pick("start", "S")
    before = to_moving(start, PROBES)
    np.testing.assert_allclose(shown(user), before, atol=0.25)
    there = to_moving(start, [HERE])[0] + (0, 3, 0)
    user.press("place")
    user.click("Fixed", HERE)
    user.click("Moving", there)
    assert np.linalg.norm(shown(user, [HERE]) - there) < 0.7
    far = np.linalg.norm(PROBES - HERE, axis=1) > 40
    np.testing.assert_allclose(shown(user)[far], before[far], atol=0.25)
    np.testing.assert_array_equal(to_moving(start, PROBES), before)
    user.press("apply")
    assert moving.GetParentTransformNode() is user.session.parameters.transform
    assert user.session.parameters.transform.GetParentTransformNode() is None


@pytest.mark.parametrize("model", ["rigid", "similarity", "affine"])
def test_a_linear_model_gives_a_linear_node(user, images, model):
    lists = choose(user, **scenes.add_pairs())
    user.press("apply")
    user.pick("model", model.capitalize())
    node = user.session.parameters.transform
    assert node.IsA("vtkMRMLLinearTransformNode") and node.IsLinear()
    assert images["moving_volume"].GetParentTransformNode() is node
    expected = gpw.fit(*(positions(each) * LPS for each in lists.values()), model=model)
    np.testing.assert_allclose(shown(user), expected(PROBES * LPS) * LPS, atol=1e-6)
    start = positions(lists["moving_points"])[0]
    user.drag("Moving", start, np.add(start, (2, 0, 0)), release=False)
    assert node.IsLinear() and not user.told("register")
    user.let_go("Moving")
    user.pick("model", "Deformable")
    assert error(user) < 1
    assert images["moving_volume"].GetParentTransformNode() is user.session.parameters.transform


def test_the_model_can_change_before_and_after_register(user, images):
    user.pick("model", "Rigid")
    user.press("register")
    assert user.session.parameters.transform.IsLinear()
    assert 1 < error(user) < 3.5
    user.pick("model", "Deformable")
    assert error(user) < 1
    user.press("register")
    user.pick("model", "Affine")
    assert user.session.parameters.transform.IsLinear()
    assert error(user) < 2


def test_the_output_node_can_be_chosen(user, images):
    own = user.desktop.scene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "mine")
    user.pick("transform", "mine")
    choose(user, **scenes.add_pairs())
    assert user.session.parameters.transform is own
    assert error(user) < 1
    user.pick("start", "mine")  # To go on from it, and leave it as it is.
    assert user.session.parameters.transform is not own
    user.pick("transform", "mine")
    assert "is the start" in user.told("transform")


def test_snap_corrects_a_careless_click(user, images):
    moving = choose(user, **scenes.add_pairs(6))["moving_points"]
    right = truth(spread(6)[2])
    moving.SetNthControlPointPosition(2, *np.add(right, (2, -1.5, 1)))
    user.desktop.idle()
    user.select(2)
    user.press("snap")
    assert np.linalg.norm(positions(moving)[2] - right) < 1
    user.press("undo")
    assert np.linalg.norm(positions(moving)[2] - right) > 2
