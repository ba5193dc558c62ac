"""Correcting a sequence frame by frame."""

import numpy as np
import pytest
import slicer
import vtk

from tests.slicer import scenes

MOTIONS = [scenes.placed((0, 0, 0.03 * n), shift=(1.5 * n, -n, 0)) for n in range(4)]
INSIDE = scenes.spread(40) * 0.6


def add_frames(size, rotation=(0, 0, 0)):
    """Each frame has at `motion(x)` what the first has at x."""
    return [
        scenes.add_volume(
            "frame",
            lambda points, back=back: scenes.tissue(scenes.through(back, points)),
            size,
            rotation,
        )
        for back in np.linalg.inv(MOTIONS)
    ]


@pytest.mark.parametrize(
    ("model", "size", "rotation"),
    [
        ("Rigid", (36, 34, 32), (0.2, 0, 0.1)),
        ("Deformable", (36, 34, 32), (0.2, 0, 0.1)),
        ("Rigid", (60, 60, 1), (0, 0, 0)),
    ],
)
def test_the_frames_and_their_transforms_play_along(user, model, size, rotation, tmp_path):
    assert not user.can_press("correct")
    scenes.add_sequence("4D", add_frames(size, rotation))
    user.pick("data", "4D")
    user.pick_from_menu("correct", model)
    assert user.told("correct") == "Made 4D corrected and 4D motion."
    user.desktop.save(tmp_path / "scene.mrb")
    user.desktop.load(tmp_path / "scene.mrb")

    scene, points = user.desktop.scene, INSIDE * (1, 1, size[2] > 1)
    browser = scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.GetAllProxyNodes(proxies := vtk.vtkCollection())
    _, image, transform = proxies
    for number, motion in enumerate(MOTIONS):
        browser.SetSelectedItemNumber(number)
        expected = scenes.through(motion, points)
        np.testing.assert_allclose(scenes.to_moving(transform, points), expected, atol=0.4)
        assert np.corrcoef(scenes.world_values(image, points), scenes.tissue(points))[0, 1] > 0.98


def test_a_blank_frame_is_named_and_shown(user):
    frames = add_frames((30, 30, 30))
    slicer.util.arrayFromVolume(frames[2])[:] = 0
    sequence, browser = scenes.add_sequence("4D", frames)
    user.session.choose(moving_volume=browser.GetProxyNode(sequence))
    user.wait()
    user.pick_from_menu("correct", "Rigid")
    assert user.told("correct").startswith("Left out") and "time 20 s." in user.told("correct")
    assert browser.GetSelectedItemNumber() == 2


def test_one_image_is_no_sequence(user, images):
    scenes.add_sequence("4D", add_frames((9, 9, 9)))
    user.wait()
    user.pick_from_menu("correct", "Rigid")
    assert "M is not a sequence" in user.told("correct")
