"""Refine and Snap, from the panel."""

import numpy as np
import pytest

from tests.slicer import scenes
from tests.slicer.scenes import library, positions, spread, truth

PROBES = spread(100, seed=8)


@pytest.fixture
def nodes(user):
    nodes = scenes.add_images() | scenes.add_pairs(6)
    user.session.choose(**nodes)
    user.press("side_by_side")
    return nodes


def error(user):
    return np.linalg.norm(library(user.session, PROBES) - truth(PROBES), axis=1).mean()


def test_matches_improve_the_fit_and_can_be_inspected_and_removed(user, nodes, tmp_path):
    before = error(user)
    user.press("refine")
    user.wait_for_refining()
    refined = error(user)
    assert refined < before / 2
    fixed, moving = user.session.matches.nodes
    count = fixed.GetNumberOfControlPoints()
    assert f"{count} matches" in user.reads("message")
    assert len(user.rows) == 6 + count
    assert nodes["fixed_points"].GetNumberOfControlPoints() == 6

    user.select(8)
    np.testing.assert_allclose(user.view("Moving").centre, positions(moving)[2], atol=1e-6)
    user.press("delete")
    assert moving.GetNumberOfControlPoints() == count - 1
    user.press("remove_matches")
    assert (error(user), moving.GetScene()) == (before, None)
    user.press("undo")
    user.press("undo")
    assert error(user) == pytest.approx(refined)

    rows = user.rows
    user.pick("moving_points", "New list")  # by mistake
    assert user.rows == []
    user.pick("moving_points", "m")
    assert user.rows == rows
    user.desktop.save(tmp_path / "scene.mrb")
    user.desktop.load(tmp_path / "scene.mrb")
    user.desktop.idle()
    assert user.rows == rows

    parameters = user.session.parameters
    parent = scenes.add_transform(scenes.placed(shift=(20, 0, 0)), parameters.moving_points)
    user.desktop.idle()
    parameters.moving_points.HardenTransform()
    user.desktop.scene.RemoveNode(parent)
    user.desktop.idle()
    assert np.abs(library(user.session, PROBES) - truth(PROBES) - (20, 0, 0)).mean() < before / 2


@pytest.mark.parametrize("how", ["cancel", "edit", "close"])
def test_refining_can_be_interrupted_and_leaves_nothing(user, nodes, how):
    user.press("refine", turns=0)
    while user.control("progress").value() == 0:
        user.desktop.idle(1)
    assert user.control("progress").isVisible()
    assert not user.control("refine").isEnabled()
    if how == "cancel":
        user.press("cancel")
    elif how == "edit":
        nodes["fixed_points"].RemoveNthControlPoint(0)
    else:
        user.desktop.scene.Clear()
    user.wait_for_refining()
    assert user.session.matches.nodes == (None, None)
    assert ("changed" in user.reads("message")) == (how != "cancel")


def test_blank_images_change_nothing_and_say_so(user, nodes):
    blank = scenes.add_volume("blank", lambda p: np.zeros(p.shape[:3], "f4"), (40, 40, 40))
    user.pick("moving_volume", blank.GetName())
    mapping = user.session.mapping
    user.press("refine")
    user.wait_for_refining()
    assert user.session.mapping is mapping
    assert user.reads("message")


def test_snap_corrects_a_careless_click(user, nodes):
    right = truth(spread(6)[2])
    nodes["moving_points"].SetNthControlPointPosition(2, *np.add(right, (2, -1.5, 1)))
    user.desktop.idle()
    user.select(2)
    user.press("snap")
    assert np.linalg.norm(positions(nodes["moving_points"])[2] - right) < 1
    user.press("undo")
    assert np.linalg.norm(positions(nodes["moving_points"])[2] - right) > 2
