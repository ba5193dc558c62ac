"""The start, the model and the output node, from the panel."""

import numpy as np
import pytest
import slicer

import itk_transforms as gpw
from tests.slicer import scenes
from tests.slicer.looking import PROBES, choose, error, shown
from tests.slicer.scenes import LPS, positions, spread, to_moving, truth

HERE = np.array([10.0, -8, 4])


def add_start(kind):
    fixed = spread(25, seed=4) * 1.5
    if kind == "bent":
        return scenes.add_warp("S", scenes.thin_plate(fixed, truth(fixed)))
    if kind == "inverse":
        return scenes.add_warp("S", scenes.thin_plate(truth(fixed), fixed).GetInverse())
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode", "S")
    matrix = scenes.placed((0.05, -0.04, 0.15), shift=(6, -4, 3))
    node.SetMatrixTransformFromParent(slicer.util.vtkMatrixFromArray(matrix))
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
