"""Placing and dragging pairs, with the mouse in the slice views."""

import numpy as np
import pytest
import slicer

from itk_transforms.points.fit import fit
from tests.slicer import scenes
from tests.slicer.looking import CLICKS, PINK, agreement, choose, coloured
from tests.slicer.scenes import LPS, library, positions, spread, to_moving, truth

PIXEL = 0.6  # mm, at most, in these views


@pytest.fixture
def nodes(user):
    return choose(user, **scenes.add_images(oblique=False), **scenes.add_pairs(wrong=[3]))


def place(user, points):
    for point in points:
        user.click("Fixed", point)
        user.click("Moving", truth(point))


def test_clicks_alternate_between_the_images(user):
    choose(user, **scenes.add_images(oblique=False))
    user.press("place")
    user.click("Moving", CLICKS[0])  # not its turn
    assert user.rows == []
    user.click("Fixed", CLICKS[0])
    assert "same place in the moving image" in user.reads("instruction")
    user.click("Fixed", CLICKS[1])  # not its turn
    user.view("Moving").hover(CLICKS[1])  # The point under the cursor is no partner.
    user.desktop.idle()
    assert user.statuses == ["No moving point"]
    user.click("Moving", truth(CLICKS[0]))
    place(user, CLICKS[1:])
    user.view("Fixed").right_click(CLICKS[0] + 9)
    user.desktop.idle()

    assert not user.control("place").isChecked()
    assert [row[0] for row in user.rows] == list("12345678")
    for node, expected in zip(user.session.points.nodes, (CLICKS, truth(CLICKS)), strict=True):
        np.testing.assert_allclose(positions(node), expected, atol=PIXEL)
        assert [node.GetNthControlPointLabel(n) for n in range(8)] == list("12345678")
    assert agreement(user) > 0.7


@pytest.mark.parametrize("how", ["confirm", "click", "drag", "drag while placing"])
def test_a_predicted_partner_counts_once_it_is_accepted(user, nodes, how):
    user.press("place")
    mapping = user.session.mapping
    user.click("Fixed", CLICKS[0])
    predicted = library(user.session, positions(nodes["fixed_points"])[-1])
    assert "Confirm" in user.reads("instruction")
    assert user.session.mapping is mapping
    assert nodes["moving_points"].GetNumberOfControlPoints() == 16
    assert coloured(user.view("Moving"), PINK) > 10

    target = predicted if how == "confirm" else np.add(predicted, (2, -2, 0))
    if how == "confirm":
        user.press("confirm")
    elif how == "click":
        user.click("Moving", target)
    else:
        if how == "drag":
            user.press("place")
        user.drag("Moving", predicted, target)
    np.testing.assert_allclose(user.session.mapping.moving[16] * LPS, target, atol=PIXEL)
    assert len(user.rows) == 17
    assert coloured(user.view("Moving"), PINK) == 0
    user.press("undo")
    assert user.statuses[-1] == "No moving point"


def test_a_click_fills_the_empty_slot_of_a_template(user, nodes):
    nodes["moving_points"].UnsetNthControlPointPosition(6)
    user.desktop.idle()
    user.press("place")
    user.click("Moving", truth(spread(16)[6]))
    assert user.statuses[6] == "Used"
    assert nodes["moving_points"].GetNumberOfControlPoints() == 16


@pytest.mark.parametrize("side", ["Fixed", "Moving"])
def test_the_warp_follows_a_drag_and_ends_as_a_fresh_fit(user, nodes, side):
    session, lists = user.session, (nodes["fixed_points"], nodes["moving_points"])
    user.unfold()
    user.press("exact")
    user.select(0)
    user.press("pin")
    start = positions(lists[side == "Moving"])[0]
    before = user.view("Result").picture()
    user.drag(side, start, np.add(start, (5, 3, 0)), release=False)
    fixed, moving = map(positions, lists)
    assert np.linalg.norm(moving[0] - truth(fixed[0])) > 4
    assert np.linalg.norm(to_moving(session.parameters.transform, fixed[:1]) - moving[0]) < 1.5
    assert np.abs(user.view("Result").picture().astype(int) - before).mean() > 1

    user.let_go(side)
    fresh = fit(fixed * LPS, moving * LPS, noise=0, trusted=np.arange(16) == 0)
    shown = to_moving(session.parameters.transform, CLICKS)
    np.testing.assert_allclose(shown, fresh(CLICKS * LPS) * LPS, atol=0.1)
    user.press("undo")  # The whole drag is one step.
    np.testing.assert_allclose(positions(lists[side == "Moving"])[0], start)


def test_clicks_stay_right_after_the_transform_is_applied(user, nodes):
    unwarped, aligned = user.view("Moving").picture(), agreement(user)
    user.press("apply")
    assert nodes["moving_volume"].GetParentTransformNode() is user.session.parameters.transform
    np.testing.assert_array_equal(user.view("Moving").picture(), unwarped)
    assert agreement(user) == pytest.approx(aligned, abs=0.01)

    user.pick("data", "m")
    user.press("apply")  # Now the moving view shows points and image warped.
    user.press("place")
    user.click("Fixed", CLICKS[0])
    user.click("Moving", CLICKS[0])
    np.testing.assert_allclose(user.session.mapping.moving[16] * LPS, truth(CLICKS[0]), atol=1.5)


def test_new_lists_stay_on_an_image_that_has_a_parent(user):
    images = choose(user, **scenes.add_images(oblique=False))
    parent = scenes.add_transform(scenes.placed(shift=(5, 0, 0)), images["moving_volume"])
    user.press("place")
    user.click("Fixed", CLICKS[0])
    user.click("Moving", CLICKS[1])
    parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.eye(4)))
    user.desktop.idle()
    np.testing.assert_allclose(
        user.session.mapping.moving[0] * LPS, CLICKS[1] - (5, 0, 0), atol=PIXEL
    )


def test_leaving_the_module_stops_placing(user, nodes):
    interaction = user.desktop.logic.GetInteractionNode()
    user.press("place")
    user.desktop.widget.exit()
    assert interaction.GetCurrentInteractionMode() == interaction.ViewTransform
    assert not interaction.GetPlaceModePersistence()


@pytest.mark.parametrize("view", ["Fixed", "Moving"])
def test_a_right_click_stops_placing_and_opens_no_menu(user, images, view):
    logic, menus = user.desktop.logic, []
    logic.AddObserver(logic.ShowViewContextMenuEvent, lambda *_: menus.append(view))
    user.press("place")
    for expected in [], [view]:
        user.scroll_to(view, (5, 5, 0))
        user.view(view).right_click((5, 5, 0))
        user.wait()
        assert not user.control("place").isChecked() and menus == expected
