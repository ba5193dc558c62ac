"""Masks and structures on both sides, and the serious findings that they lead to."""

from unittest import mock

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import itk_transforms as gpw
from GPWarpLib.registration import matching
from tests.slicer import scenes
from tests.slicer.looking import choose, error
from tests.slicer.scenes import LPS, positions, truth

CENTRES = {"liver": (12, 10, 0), "spleen": (-15, 8, 5), "<b>kidney": (0, -15, -8)}


def add_organs(name, centres):
    """A segmentation of balls."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    for organ, centre in centres.items():
        labels = scenes.add_ball(organ, centre, 7)
        slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, node)
        slicer.mrmlScene.RemoveNode(labels)
        segments = node.GetSegmentation()
        segments.GetNthSegment(segments.GetNumberOfSegments() - 1).SetName(organ)
    return node


def given_to_the_library(user):
    with mock.patch.object(matching, "register_images", side_effect=ValueError) as register:
        user.press("register")
    return register.call_args.kwargs


def centre_of(mask):
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(mask != 0)
    return shapes.GetCentroid(1) * LPS


def view_centre(user, name):
    node = user.view(name).node
    width, height, _ = node.GetDimensions()
    return np.array(node.GetXYToRAS().MultiplyPoint([width / 2, height / 2, 0, 1])[:3])


def test_each_drawing_reaches_the_library_where_slicer_shows_it(user, images):
    fixed, moving = add_organs("f", CENTRES), add_organs("m", dict(reversed(CENTRES.items())))
    ball = scenes.add_ball("ball", (5, 0, -4), 20, rotation=(0.3, 0, 0.2))
    scenes.add_transform(scenes.placed(shift=(3, -2, 6)), moving, ball)
    hidden = fixed.GetSegmentation().GetSegmentIdBySegmentName("spleen")
    fixed.GetDisplayNode().SetSegmentVisibility(hidden, False)
    choose(user, fixed_labels=fixed, moving_labels=moving, moving_mask=ball)
    given = given_to_the_library(user)
    assert "mask" not in given and set(given["fixed_labels"]) == {"liver", "<b>kidney"}
    np.testing.assert_allclose(centre_of(given["moving_mask"]), (8, -2, 2), atol=0.3)
    for side, shift in ("fixed", 0), ("moving", (3, -2, 6)):
        for name, mask in given[f"{side}_labels"].items():
            np.testing.assert_allclose(centre_of(mask), np.add(CENTRES[name], shift), atol=0.3)


def test_structures_guide_and_a_stranger_leads_to_its_place(user, images, tmp_path):
    centres = CENTRES | {"aorta": (0, 0, 20), "<b>kidney": (-20, -20, -15)}
    partners = {name: truth(centre) for name, centre in centres.items()}
    partners["<b>kidney"] = (25, 25, -20)
    choose(user, fixed_labels=add_organs("f", centres), moving_labels=add_organs("m", partners))
    user.press("register")
    assert error(user) < 1
    assert "Guided by liver, spleen" in user.reads("summary")
    assert "far from its partner: <b>kidney." in user.reads("warning")

    user.desktop.save(tmp_path / "scene.mrb")
    user.desktop.load(tmp_path / "scene.mrb")
    user.wait()
    user.follow_link("warning")
    place = view_centre(user, "Fixed")
    assert np.linalg.norm(place - centres["<b>kidney"]) == pytest.approx(7, abs=1.5)
    np.testing.assert_allclose(view_centre(user, "Moving"), truth(place), atol=3)
    user.session.parameters.fixed_labels.GetDisplayNode().SetAllSegmentsVisibility(False)
    user.save("save_report", tmp_path / "report.html")
    assert "aorta" in (tmp_path / "report.html").read_text("utf-8")


def test_a_finding_about_pairs_leads_to_each_in_turn(user, images):
    lists = choose(user, **scenes.add_pairs(20, wrong=range(7)))
    for number in range(7):
        wrong = positions(lists["moving_points"])[number] + scenes.spread(7, seed=5)[number]
        lists["moving_points"].SetNthControlPointPosition(number, *wrong)
    user.wait()
    for number in range(2):
        assert user.reads("warning").endswith(f"Show {number + 1} of 7")
        user.follow_link("warning")
        assert user.table.selectedItems()[0].row() == number
        expected = positions(lists["fixed_points"])[number]
        np.testing.assert_allclose(view_centre(user, "Fixed"), expected, atol=0.5)


@pytest.mark.parametrize(
    ("other", "message"),
    [(None, "two segmentations or two label maps"), ("ball", "two segmentations"), ("f", "same")],
)
def test_structures_that_cannot_be_paired_are_refused(user, images, other, message):
    scenes.add_ball("ball", (0, 0, 0), 9)
    choose(user, fixed_labels=add_organs("f", CENTRES))
    if other:
        user.pick("moving_labels", other)
    user.press("register")
    assert message in user.told("register") and user.session.mapping is None


def test_drawings_stay_with_their_images(user, images):
    ball = scenes.add_ball("ball", (0, 0, 0), 30)
    choose(user, moving_mask=ball, **scenes.add_pairs())
    choose(user, moving_volume=scenes.add_volume("other", scenes.tissue, (20, 20, 20)))
    assert user.session.parameters.moving_mask is None
    choose(user, **images)
    assert user.session.parameters.moving_mask is ball
    assert isinstance(user.session.mapping, gpw.Mapping)
