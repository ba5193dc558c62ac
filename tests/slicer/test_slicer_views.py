"""What the views show."""

import numpy as np
import pytest
import slicer
import vtk

from tests.slicer import scenes
from tests.slicer.looking import agreement, choose, coloured
from tests.slicer.scenes import library, positions, truth


@pytest.fixture
def nodes(user):
    return choose(user, **scenes.add_images(oblique=False), **scenes.add_pairs())


def add_ball(name="L"):
    return scenes.add_ball(name, truth([0, 0, 0]), 14)


def test_the_eye_cannot_put_the_wrong_image_in_a_view(user, nodes):
    other = scenes.add_volume("other", scenes.tissue, (9, 9, 9))
    height = user.view("Fixed").node.GetFieldOfView()[1]
    for volume in (other, nodes["moving_volume"]):
        user.desktop.click_eye(volume)
        user.wait()
        backgrounds = [
            user.view(name).layers[0].GetName() for name in ("Fixed", "Moving", "Result")
        ]
        assert backgrounds == ["F", "M", "F"]
        assert user.view("Fixed").node.GetFieldOfView()[1] == pytest.approx(height)
        assert "keep their own images" in user.told("register")
    assert user.desktop.views["Red"].layers[0] is nodes["moving_volume"]


def test_the_first_view_holds_the_whole_image(user):
    choose(user, **scenes.add_images(oblique=False))
    for name, size in (("Fixed", (88, 88)), ("Moving", (114, 112))):
        spare = np.divide(user.view(name).node.GetFieldOfView()[:2], size)
        assert 0.99 < spare.min() < 1.1


def test_a_click_on_a_point_leaves_its_view_still_and_selects_its_row(user, nodes):
    point = positions(nodes["fixed_points"])[5]
    user.scroll_to("Fixed", point)
    before = user.view("Fixed").centre
    user.view("Fixed").press(point)
    user.desktop.idle()
    user.let_go("Fixed")
    np.testing.assert_allclose(user.view("Fixed").centre, before, atol=1e-6)
    assert [index.row() for index in user.table.selectionModel().selectedRows()] == [5]


def test_warped_data_is_not_drawn_over_the_unwarped_image(user, nodes):
    scenes.add_segmentation("S", add_ball())

    def drawn():
        return [np.ptp(user.view(n).picture(), axis=-1).mean() > 1 for n in ("Moving", "Result")]

    user.pick("data", "S")
    assert drawn() == [True, False]
    user.press("apply")
    assert drawn() == [False, True]


def test_label_maps_and_resampled_results_are_shown(user, nodes):
    labels = add_ball()
    user.pick("data", "L")
    assert user.view("Moving").layers[2] is labels
    assert (
        user.view("Result").layers[2].GetParentTransformNode() is user.session.parameters.transform
    )
    user.press("resample")
    assert user.view("Result").layers[2].GetName() == "L warped"
    user.pick("data", "Moving image")
    user.press("resample")
    red = user.desktop.views["Red"]
    assert [layer.GetName() for layer in red.layers] == ["F", "M warped", "L warped"]
    assert user.view("Result").layers[1] is red.layers[1]
    user.select(0)
    user.press("delete")  # The copy is no longer the result.
    assert user.view("Result").layers[1] is not red.layers[1]


def test_two_label_maps_are_not_drawn_black(user):
    choose(user, fixed_volume=add_ball("A"), moving_volume=add_ball("B"))
    before = user.view("Result").picture()
    user.press("two_colours")
    assert before.max() > 100
    np.testing.assert_array_equal(user.view("Result").picture(), before)


@pytest.mark.parametrize("applied", [False, True])
def test_window_and_level_are_set_in_the_moving_view(user, nodes, applied):
    if applied:
        user.press("apply")
    display, interaction = (
        nodes["moving_volume"].GetDisplayNode(),
        user.desktop.logic.GetInteractionNode(),
    )
    window, before = display.GetWindow(), user.view("Result").picture()
    interaction.SetCurrentInteractionMode(interaction.AdjustWindowLevel)
    user.drag("Moving", (45, 45, 0), (15, 45, 0))
    assert display.GetWindow() > 1.1 * window
    assert user.view("Moving").layers[0].GetDisplayNode().GetWindow() == display.GetWindow()
    assert np.abs(user.view("Result").picture().astype(int) - before).mean() > 1


def test_three_planes_show_a_pair_and_stay_linked(user, nodes):
    user.press("three_planes")
    assert len(user.desktop.shown) == 9
    user.select(4)
    for row, plane in (("", "Axial"), ("Sagittal",) * 2, ("Coronal",) * 2):
        fixed, moving, result = (user.view(side + row) for side in ("Fixed", "Moving", "Result"))
        assert {view.node.GetOrientation() for view in (fixed, moving, result)} == {plane}
        np.testing.assert_allclose(moving.centre, positions(nodes["moving_points"])[4], atol=1e-6)
        fixed.scroll()
        np.testing.assert_allclose(moving.centre, library(user.session, fixed.centre), atol=0.01)
        assert result.layers[1] is user.view("Result").layers[1]
    user.press("three_planes")
    assert len(user.desktop.shown) == 3


def test_flicker_shows_each_image_in_turn(user, nodes):
    composite, seen = user.view("Result").logic.GetSliceCompositeNode(), []
    user.press("flicker")
    while seen[-2:] != [1, 0]:
        user.desktop.idle()
        if seen[-1:] != [composite.GetForegroundOpacity()]:
            seen.append(composite.GetForegroundOpacity())
    user.press("flicker")
    assert composite.GetForegroundOpacity() == 0.5
    assert agreement(user) > 0.9


def test_the_deformed_grid_is_drawn_in_the_result_view_alone(user, nodes, tmp_path):
    def lines():
        return [coloured(user.view(n), (255, 217, 51)) > 500 for n in ("Fixed", "Moving", "Result")]

    user.desktop.save(tmp_path / "scene.mrb")
    user.desktop.load(tmp_path / "scene.mrb")  # Slicer's views are then due to be rebuilt.
    user.wait()
    user.press("show_grid")
    assert lines() == [False, False, True]
    user.press("show_grid")
    assert lines() == [False] * 3


def add_model(name, matrix, colour):
    cube, moved = vtk.vtkCubeSource(), vtk.vtkTransformPolyDataFilter()
    cube.SetBounds(-30, 30, -10, 10, -20, 20)
    moved.SetInputConnection(cube.GetOutputPort())
    moved.SetTransform(transform := vtk.vtkTransform())
    transform.SetMatrix(matrix.ravel())
    moved.Update()
    model = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelNode", name)
    model.SetAndObservePolyData(moved.GetOutput())
    model.CreateDefaultDisplayNodes()
    model.GetDisplayNode().SetColor(colour)
    return model


def test_models_are_registered_in_3d_views(user):
    matrix = scenes.placed((0, 0.3, 0), shift=(90, 0, 40))
    fixed, moving = add_model("A", np.eye(4), (0, 1, 0)), add_model("B", matrix, (0, 0, 1))
    choose(user, fixed_volume=fixed, moving_volume=moving)
    assert user.desktop.shown == ["GPWarpFixed3D", "GPWarpMoving3D", "GPWarpResult3D"]
    user.pick("model", "Rigid")
    user.press("place")
    for point in np.array([[-20, 10, -12], [22, 10, -10], [18, 10, 13], [-15, 10, 11.0]]):
        for view, place in (("Fixed3D", point), ("Moving3D", scenes.through(matrix, point))):
            user.view(view).render()
            user.view(view).click(place)
            user.wait()
    assert user.statuses == ["Used"] * 4
    corner = [[30, 10, 20]]
    np.testing.assert_allclose(
        library(user.session, corner), scenes.through(matrix, corner), atol=1
    )
    user.press("apply")
    for view, own, other in (
        ("Fixed3D", (0, 255, 0), (0, 0, 255)),
        ("Moving3D", (0, 0, 255), (0, 255, 0)),
    ):
        assert coloured(user.view(view), own) > 2000
        assert coloured(user.view(view), other) == 0


def test_new_views_open_on_the_middle_of_their_images(user):
    images = scenes.add_images(oblique=False)
    scenes.add_transform(scenes.placed(shift=(0, 0, 90)), *images.values())
    choose(user, **images)
    for name in "Fixed", "Moving", "Result":
        assert user.view(name).node.GetSliceOffset() == pytest.approx(90, abs=2)
