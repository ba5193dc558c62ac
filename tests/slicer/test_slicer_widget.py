"""The panel's controls, and what becomes of them as the scene changes."""

import gc

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from PySide6 import QtCore, QtWidgets

from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping
from tests.slicer import scenes
from tests.slicer.desktop.widgets import ctkCollapsibleButton
from tests.slicer.looking import CLICKS, PINK, RED, agreement, choose, coloured
from tests.slicer.scenes import LPS, library, positions, spread, truth


@pytest.fixture
def nodes(user):
    return choose(user, **scenes.add_images(oblique=False), **scenes.add_pairs(wrong=[3]))


def test_the_example_loads_with_one_button(user):
    assert "load the example" in user.reads("instruction")
    user.press("example")
    assert len(user.rows) >= 20
    assert set(user.statuses) == {"Used"}
    assert "mm" in user.reads("summary")
    assert not user.reads("warning")
    assert all(user.view(name).picture().mean() > 20 for name in ("Fixed", "Moving", "Result"))


def test_every_control_has_a_tooltip_and_advanced_is_folded(user):
    kinds = QtWidgets.QPushButton, QtWidgets.QCheckBox, QtWidgets.QComboBox, QtWidgets.QSlider
    controls = [each for kind in kinds for each in user.desktop.panel.findChildren(kind)]
    assert len(controls) > 25
    assert all(control.toolTip() for control in [*controls, user.table])
    sections = user.desktop.panel.findChildren(ctkCollapsibleButton)
    assert [section.text for section in sections if section.collapsed] == [
        "Pairs",
        "View",
        "Inputs and output",
        "Advanced",
    ]


def test_an_outlier_is_red_and_its_row_leads_to_it(user, nodes):
    assert [row for row, status in enumerate(user.statuses) if status != "Used"] == [3]
    assert float(user.rows[3][1].removesuffix(" mm")) == pytest.approx(
        user.session.mapping.leave_one_out[3], rel=0.01
    )
    assert user.table.item(3, 0).background().color().red() > 200
    user.select(3)
    for view, role in (("Fixed", "fixed"), ("Result", "fixed"), ("Moving", "moving")):
        point = positions(nodes[f"{role}_points"])[3]
        np.testing.assert_allclose(user.view(view).centre, point, atol=1e-6)
        assert coloured(user.view(view), RED) > 10
    user.press("pin")
    assert (user.statuses[3], user.control("pin").text()) == ("Pinned", "Unpin")
    assert coloured(user.view("Moving"), RED) == 0


def test_pairs_are_excluded_deleted_and_brought_back(user, nodes):
    rows = user.rows
    user.select(5)
    user.select(6, QtCore.Qt.KeyboardModifier.ShiftModifier)
    user.press("exclude")
    assert user.statuses[5:7] == ["Excluded"] * 2
    assert len(user.session.mapping.fixed) == 14
    user.press("delete")
    assert len(user.rows) == nodes["moving_points"].GetNumberOfControlPoints() == 14
    assert not user.control("delete").isEnabled()
    user.press("undo")
    user.press("undo")
    assert user.rows == rows
    user.press("redo")
    assert user.statuses[5] == "Excluded"


def test_advanced_settings_reach_the_fit(user, nodes):
    user.pick("outliers", "Off")
    assert "Outlier" not in user.statuses
    user.pick("outliers", "RANSAC")
    user.pick("kernel", "Squared exponential")
    points = (positions(nodes[role]) * LPS for role in ("fixed_points", "moving_points"))
    expected = fit(*points, outliers="ransac", kernel="ard")
    np.testing.assert_allclose(user.session.mapping(CLICKS), expected(CLICKS), atol=1e-6)


def test_the_views_are_linked_through_the_mapping(user, nodes):
    fixed, moving, result = map(user.view, ("Fixed", "Moving", "Result"))
    for leader in (fixed, moving, result):
        before = fixed.centre
        leader.scroll()
        assert np.linalg.norm(fixed.centre - before) > 1
        np.testing.assert_allclose(moving.centre, library(user.session, fixed.centre), atol=0.01)
        np.testing.assert_allclose(result.centre, fixed.centre, atol=0.01)
    fixed.node.SetOrientationToSagittal()
    assert moving.node.GetOrientation() == "Sagittal"

    user.press("place")
    user.click("Fixed", CLICKS[0])
    before = fixed.centre
    moving.scroll()  # looking for the partner
    np.testing.assert_allclose(fixed.centre, before)
    user.press("link_views")
    fixed.scroll()
    np.testing.assert_allclose(result.centre, before)


def test_the_moving_view_can_be_turned_to_show_the_same_plane(user, nodes):
    def likeness():
        pictures = [
            user.view(n).picture()[130:230, 110:210, 0].ravel() for n in ("Fixed", "Moving")
        ]
        return np.corrcoef(pictures)[0, 1]

    turn = scenes.placed((0.7, 0, 1.5))
    scenes.add_transform(turn, nodes["moving_volume"], nodes["moving_points"])
    user.desktop.idle()
    assert likeness() < 0.3
    user.press("turn_view")
    assert likeness() > 0.6
    user.press("turn_view")
    assert user.view("Moving").node.GetOrientation() == "Axial"


def test_uncertainty_suggestion_and_folding_are_shown(user, nodes):
    def colourful():
        return np.ptp(user.view("Fixed").picture(), axis=-1).mean()

    assert colourful() < 2
    user.press("show_uncertainty")
    assert colourful() > 20
    user.press("show_uncertainty")
    assert colourful() < 2

    user.press("next_doubt")
    assert coloured(user.view("Fixed"), PINK) > 10
    uncertainty = user.session.mapping.uncertainty
    assert uncertainty([user.view("Fixed").centre * LPS]) > np.median(uncertainty(CLICKS))

    assert not user.reads("warning")
    user.unfold()
    user.pick("outliers", "Off")
    user.press("exact")
    nodes["moving_points"].SetNthControlPointPosition(3, *-truth(spread(16)[3]))
    user.wait()
    assert not user.reads("warning")
    user.pick("kernel", "Squared exponential")
    assert "fold" in user.reads("warning")


def test_results_are_made_and_saved(user, nodes, tmp_path):
    user.press("resample")
    assert user.told("resample") == "Made M warped."
    user.save("save_transform", tmp_path / "transform.h5")
    user.save("export_mapping", tmp_path / "mapping.json")
    mapping = Mapping.load(tmp_path / "mapping.json")
    moved = sitk.ReadTransform(str(tmp_path / "transform.h5")).TransformPoint(CLICKS[0])
    np.testing.assert_allclose(moved, mapping(CLICKS[:1])[0], atol=0.1)
    user.save("export_mapping", tmp_path / "missing" / "mapping.json")
    assert "missing" in user.told("resample")
    user.pick("data", "m")
    user.press("resample")
    assert "Apply transform instead" in user.told("resample")


def test_the_preview_follows_a_parent_transform(user, nodes):
    aligned = agreement(user)
    matrix = scenes.placed((0, 0, 0.8), shift=(30, 0, 9))
    parent = user.desktop.scene.AddNewNodeByClass("vtkMRMLTransformNode")
    for role in ("moving_volume", "moving_points"):
        nodes[role].SetAndObserveTransformNodeID(parent.GetID())
    user.desktop.idle()
    parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    user.desktop.idle()
    assert agreement(user) == pytest.approx(aligned, abs=0.03)
    assert aligned > 0.8


def test_a_saved_scene_looks_the_same_in_a_new_slicer(user, nodes, restart, tmp_path):
    user.pick("outliers", "Mean shift")
    user.press("two_colours")
    user.press("show_uncertainty")
    user.select(3)
    user.press("pin")
    rows = user.rows
    pictures = {name: user.view(name).picture() for name in ("Fixed", "Moving", "Result")}
    user.desktop.save(tmp_path / "scene.mrb")

    desktop = restart()
    desktop.load(tmp_path / "scene.mrb")
    desktop.idle()
    for name, picture in pictures.items():  # before the module is opened
        assert np.abs(desktop.views[f"GPWarp{name}"].picture().astype(int) - picture).mean() < 1
    volumes = [node for node in desktop.scene.GetNodes() if node.IsA("vtkMRMLVolumeNode")]
    assert [node.GetName() for node in volumes if node.GetSaveWithScene()] == ["F", "M"]
    user = type(user)(desktop)
    assert user.rows == rows
    assert user.control("outliers").currentText() == "Mean shift"
    assert user.control("moving_points").currentText() == "m"


@pytest.mark.parametrize(
    "lost", ["fixed_volume", "moving_volume", "fixed_points", "moving_points", "transform", "scene"]
)
@pytest.mark.parametrize("during", ["placing", "dragging"])
def test_losing_a_node_midway_breaks_nothing(user, nodes, lost, during):
    user.press("show_uncertainty")
    if during == "placing":
        user.press("place")
        user.click("Fixed", CLICKS[0])
    else:
        start = positions(nodes["moving_points"])[0]
        user.drag("Moving", start, np.add(start, (2, 0, 0)), release=False)
    if lost == "scene":
        user.desktop.scene.Clear()
    else:
        user.desktop.scene.RemoveNode(getattr(user.session.parameters, lost))
    user.desktop.idle()
    user.let_go("Moving")
    if lost in nodes:
        assert user.control(lost).currentNode() is None
    assert (user.session.mapping is None) == (lost in ("fixed_points", "moving_points", "scene"))
    user.session.choose(**scenes.add_pairs(7))
    user.desktop.idle()
    assert user.statuses == ["Used"] * 7


def test_a_deleted_image_leaves_memory(user):
    nodes = choose(user, **scenes.add_images(), **scenes.add_pairs())
    user.press("two_colours")
    freed = set()
    for role in ("fixed_volume", "moving_volume"):
        nodes[role].GetImageData().AddObserver("DeleteEvent", lambda *_, key=role: freed.add(key))
        display = nodes[role].GetDisplayNodeID()
        user.desktop.scene.RemoveNode(nodes.pop(role))
        user.desktop.scene.RemoveNode(user.desktop.scene.GetNodeByID(display))
    choose(user, **scenes.add_images())  # A view holds its last image until it gets another.
    agreement(user)
    user.desktop.views["Red"].render()
    gc.collect()
    assert len(freed) == 2


def test_points_alone_can_be_registered(user):
    choose(user, **scenes.add_pairs(5))
    user.select(1)
    for name, advice in (
        ("resample", "Choose the data"),
        ("next_doubt", "Choose the fixed image"),
        ("snap", "Choose the fixed and moving images"),
        ("register", "Choose the fixed and moving images"),
    ):
        user.press(name)
        assert advice in user.told(name)


def test_the_self_test_passes(desktop):
    desktop.module.GPWarpTest().runTest()
    assert desktop.scene.GetFirstNodeByName("Example moving warped")


def test_a_long_message_does_not_widen_the_panel(user, nodes):
    """Slicer gives a module at least the width of its size hint."""
    before = user.desktop.panel.sizeHint().width()
    user.control("summary").setText("A sentence that goes on and on. " * 30)
    user.desktop.idle()
    assert user.desktop.panel.sizeHint().width() == before
