"""Nothing is warped twice, lost, or applied to images that it was not made for."""

import numpy as np
import pytest
import slicer

from GPWarpLib.registration import results
from GPWarpLib.registration.session import Session
from tests.slicer import scenes
from tests.slicer.looking import agreement, choose, error


@pytest.fixture
def nodes(user):
    return choose(user, **scenes.add_images(oblique=False), **scenes.add_pairs())


@pytest.mark.parametrize("how", ["wheel", "other list", "invert twice", "logic", "session"])
def test_an_applied_image_is_never_warped_twice(user, nodes, how):
    user.press("apply")
    first, unwarped = user.session.parameters.transform, user.view("Moving").picture()
    scenes.add_points("other", scenes.positions(nodes["moving_points"]))
    if how in ("wheel", "other list"):
        for name in ["other", "m"][: 1 + (how == "wheel")]:
            user.pick("moving_points", name)
    elif how == "invert twice":
        for _ in range(2):
            first.Inverse()
            user.wait()
    else:
        other = (
            user.desktop.module.GPWarpLogic().session
            if how == "logic"
            else Session(user.session.scene)
        )
        other.update()
    user.wait()
    assert (user.session.parameters.transform is first) == (how in ("wheel", "logic"))
    assert agreement(user) > 0.9
    assert np.abs(user.view("Moving").picture().astype(int) - unwarped).mean() < 3
    warped = results.resample_volume(user.session, nodes["moving_volume"])
    middles = [
        slicer.util.arrayFromVolume(v)[8:-8, 8:-8, 8:-8] for v in (warped, nodes["fixed_volume"])
    ]
    assert np.corrcoef(middles[0].ravel(), middles[1].ravel())[0, 1] > 0.95
    user.press("apply")
    assert nodes["moving_volume"].GetParentTransformNode() is user.session.parameters.transform
    assert error(user) < 1


@pytest.mark.parametrize("kind", ["labels", "segmentation", "model"])
def test_hardened_data_is_no_longer_taken_for_moving_data(user, nodes, kind):
    data = scenes.add_sphere("D", 20) if kind == "model" else scenes.add_ball("L", (0, 0, 0), 14)
    data = scenes.add_segmentation("S", data) if kind == "segmentation" else data
    user.pick("data", data.GetName())
    user.press("apply")
    assert user.session.parameters.data is data
    data.HardenTransform()
    user.wait()
    assert user.control("data").currentNode() is None
    assert user.view("Result").layers[2] is None


@pytest.mark.parametrize("added", ["empty", "registered"])
def test_adding_a_scene_loses_nothing(user, tmp_path, added):
    choose(user, **scenes.add_images(), **scenes.add_pairs(7))
    if added == "empty":
        user.desktop.scene.Clear()
        user.wait()
    user.desktop.save(tmp_path / "other.mrb")
    user.desktop.scene.Clear()
    user.wait()
    nodes = choose(user, **scenes.add_images(), **scenes.add_pairs())
    user.select(2)
    user.press("pin")
    rows, transform = user.rows, user.session.parameters.transform
    user.desktop.add(tmp_path / "other.mrb")
    user.wait()
    assert (user.rows, user.session.parameters.transform) == (rows, transform)
    if added == "registered":
        assert user.view("Moving").layers[0] is nodes["moving_volume"]
        assert "another registration" in user.told("register")
        box = user.control("registration")
        box.setCurrentIndex(2)
        box.activated.emit(2)
        user.wait()
        assert user.statuses == ["Used"] * 7


def test_pairs_stay_with_their_images(user):
    user.press("example")
    rows = user.rows
    choose(user, **scenes.add_images())
    assert (user.rows, user.session.mapping) == ([], None)
    assert not user.desktop.scene.GetFirstNodeByName("Example fixed points").GetDisplayVisibility()
    user.pick("fixed_volume", "Example fixed")
    user.pick("moving_volume", "Example moving")
    assert user.rows == rows
    user.desktop.scene.RemoveNode(user.session.parameters.moving_volume)
    user.wait()
    user.pick("moving_volume", "M")
    assert user.rows == []
    assert "other images" in user.told("moving_volume")


def test_a_deleted_node_is_not_replaced_by_its_neighbour(user, nodes):
    user.pick("data", scenes.add_points("last", scenes.spread(3)).GetName())
    for role in ("data", "moving_points"):
        user.desktop.scene.RemoveNode(getattr(user.session.parameters, role))
        user.wait()
        assert user.control(role).currentNode() is getattr(user.session.parameters, role) is None


def test_a_deleted_transform_stays_away_until_it_is_needed(user, nodes, tmp_path):
    user.desktop.scene.RemoveNode(user.session.parameters.transform)
    user.wait()
    user.desktop.save(tmp_path / "scene.mrb")
    user.desktop.load(tmp_path / "scene.mrb")
    user.wait()
    assert not user.desktop.scene.GetFirstNodeByName("GPWarp transform")
    assert "was deleted" in user.reads("instruction")
    assert user.view("Result").layers[1] is None
    user.select(0)
    user.press("exclude")
    assert error(user) < 1


def test_a_saved_scene_has_views_without_the_module(user, nodes, restart, tmp_path):
    user.desktop.save(tmp_path / "scene.mrb")
    desktop = restart(module=False)
    desktop.load(tmp_path / "scene.mrb")
    desktop.idle()
    assert "Red" in desktop.shown
    assert desktop.views["Red"].picture().mean() > 20
    desktop.start(dropped=True)
    desktop.idle()
    assert desktop.shown == ["GPWarpFixed", "GPWarpMoving", "GPWarpResult"]
    assert desktop.views["GPWarpResult"].layers[1]


def test_a_change_from_elsewhere_leaves_the_layout_alone(user, nodes):
    user.desktop.layout.SetViewArrangement(user.desktop.layout.SlicerLayoutFourUpView)
    user.desktop.widget.exit()
    user.session.choose(**scenes.add_images(), **scenes.add_pairs(5))
    user.wait()
    assert len(user.rows) == 5
    assert "Red" in user.desktop.shown


def test_the_console_example_works(user):
    ct, mr = scenes.add_images().values()
    f, m = scenes.add_pairs().values()
    session = slicer.util.getModuleWidget("GPWarp").logic.session
    session.choose(fixed_volume=ct, moving_volume=mr, fixed_points=f, moving_points=m)
    session.update()
    assert session.mapping.leave_one_out.shape == (16,)
    assert results.resample_volume(session, mr).GetName() == "M warped"
