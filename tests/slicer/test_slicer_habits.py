"""The table, the keys, lists as they come, sequences and files."""

import threading
from unittest import mock

import numpy as np
import pytest
import slicer
from PySide6 import QtCore

from GPWarpLib.registration import exports, fitting
from tests.slicer import scenes
from tests.slicer.looking import choose, error
from tests.slicer.scenes import add_points, library, positions, spread, truth


@pytest.fixture
def nodes(user):
    return choose(user, **scenes.add_images(oblique=False), **scenes.add_pairs(wrong=[3]))


def labels(user):
    return [row[0] for row in user.rows]


def test_the_panel_is_short_and_messages_are_near_their_cause(user, nodes):
    def top(control):
        return control.mapTo(user.desktop.panel, QtCore.QPoint()).y()

    assert top(user.control("resample")) + user.control("resample").height() < 700
    user.pick("data", "m")
    user.press("resample")
    assert 0 < top(user.beside("resample")) - top(user.control("resample")) < 100


def test_keys_step_through_delete_and_undo(user, nodes):
    rows = user.rows
    for keys, row in (("PgDown", 0), ("PgDown", 1), ("PgUp", 0), ("PgUp", 15)):
        user.shortcut(keys)
        np.testing.assert_allclose(user.view("Fixed").centre, spread(16)[row], atol=1e-6)
    user.shortcut("Del")
    assert labels(user) == [row[0] for row in rows[:15]]
    user.shortcut("Ctrl+Z")
    assert user.rows == rows
    user.shortcut("Ctrl+Y")
    assert len(user.rows) == 15
    user.select(0)
    user.scroll_to("Fixed", spread(16)[7])
    user.view("Fixed").render()
    user.view("Fixed").hover(spread(16)[7])
    user.shortcut("Del")
    assert "f-1" in labels(user) and "f-8" not in labels(user)


def test_the_table_sorts_and_acts_on_the_pair_that_it_shows(user, nodes):
    user.select(3)
    user.sort(1)
    assert user.rows[0][::2] == ["f-4", "Outlier"]
    user.press("exclude")
    assert user.rows[-1][::2] == ["f-4", "Excluded"]
    user.sort(0)
    assert labels(user) == [f"f-{number}" for number in range(1, 17)]
    user.sort(0)
    user.rename(0, "apex")
    assert [node.GetNthControlPointLabel(15) for node in user.session.points.nodes] == ["apex"] * 2
    user.rename(0, "apex")
    assert "Another pair is called" in user.told("table")
    assert labels(user).count("apex") == 1


@pytest.mark.parametrize("registered", [False, True])
def test_an_edit_that_changes_no_geometry_fits_nothing(user, nodes, registered):
    if registered:
        user.press("register")
    warp = user.session.parameters.transform.GetTransformFromParent()
    with mock.patch.object(fitting.editing, "fit_marked", side_effect=AssertionError):
        user.rename(3, "apex")
        nodes["fixed_points"].SetNthControlPointDescription(2, "unsure")
        nodes["moving_points"].SetNthControlPointLocked(2, True)
        nodes["moving_volume"].SetName("renamed")
        user.press("two_colours")
        user.shortcut("Ctrl+Z")
        user.shortcut("Ctrl+Y")
    assert user.session.mapping.labels[3] == "apex"
    assert "Check apex" in user.reads("instruction")
    assert user.session.parameters.transform.GetTransformFromParent() is warp


def test_a_check_point_is_measured_and_not_fitted(user, nodes):
    user.select(3)
    user.press("check")
    assert len(user.session.mapping.fixed) == 15
    fixed, moving = (positions(node)[3] for node in user.session.points.nodes)
    distance = f"{np.linalg.norm(library(user.session, fixed) - moving):.3g} mm"
    assert user.rows[3] == ["f-4", distance, "Check point"]
    assert f"Check points: mean {distance}" in user.reads("summary")


def test_unordered_lists_are_paired_by_their_shape(user):
    order = np.random.default_rng(0).permutation(16)[:14]
    lists = add_points("f", spread(16)), add_points("m", truth(spread(16))[order])
    choose(user, fixed_points=lists[0], moving_points=lists[1])
    assert "Paired 14 points" in user.told("moving_points")
    assert sorted(user.statuses) == ["No moving point"] * 2 + ["Used"] * 14
    assert error(user) < 1


@pytest.mark.parametrize("mistake", ["flip", "exchanged"])
def test_flipped_or_exchanged_lists_are_not_taken_for_a_success(user, mistake):
    sides = spread(16), truth(spread(16))
    sides = (sides[0], sides[1] * scenes.LPS) if mistake == "flip" else sides[::-1]
    choose(user, **scenes.add_images(oblique=False))
    choose(user, fixed_points=add_points("f", sides[0]), moving_points=add_points("m", sides[1]))
    assert mistake in user.reads("warning")
    assert "Do not use" in user.reads("instruction")
    choose(
        user,
        fixed_points=add_points("g", spread(16)),
        moving_points=add_points("n", truth(spread(16))),
    )
    assert not user.reads("warning")


def test_a_whole_sequence_is_resampled(user, nodes):
    scene, moving = user.desktop.scene, nodes["moving_volume"]
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", "beat")
    for time in range(3):
        frame = sequence.SetDataNodeAtValue(moving, str(time / 2))
        slicer.util.arrayFromVolume(frame)[:] += 100 * time
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    user.press("resample")
    expected = slicer.util.arrayFromVolume(user.session.resampled[0])[10:-10, 10:-10, 10:-10]
    user.control("data").relist()
    user.session.choose(data=sequence)
    user.press("resample")
    for time in (2, 0, 1):
        browser.SetSelectedItemNumber(time)
        shown = slicer.util.arrayFromVolume(user.view("Result").layers[1])
        np.testing.assert_allclose(shown[10:-10, 10:-10, 10:-10], expected + 100 * time, atol=0.01)


def test_files_get_their_suffix_and_replace_nothing_unasked(user, nodes, tmp_path):
    user.save("save_transform", tmp_path / "warp")
    user.save("save_transform", tmp_path / "other.tfm")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other.tfm", "warp.h5"]
    user.save("save_transform", tmp_path / "warp")
    assert "exists" in user.told("save_transform")


def test_the_report_is_saved(user, nodes, tmp_path):
    user.rename(5, "apex")
    user.select(5)
    user.press("check")
    user.save("save_report", tmp_path / "report")
    page = (tmp_path / "report.html").read_text()
    assert "apex" in page and "data:image" in page and "not those of its file" not in page


def test_the_report_says_when_its_coordinates_are_not_the_files(user, nodes, tmp_path):
    scenes.add_transform(scenes.placed((0, 0, 0), shift=(1, 0, 0)), nodes["moving_volume"])
    user.save("save_report", tmp_path / "report")
    assert "not those of its file" in (tmp_path / "report.html").read_text()


def test_a_report_that_is_cancelled_while_it_is_written_leaves_no_file(user, tmp_path):
    choose(user, **scenes.add_pairs())
    cancelled = threading.Event()

    def write_report(_, path, notes):
        cancelled.wait()
        path.write_text("late")

    with mock.patch.object(exports, "write_report", write_report):
        steps = exports.report_steps(user.session, tmp_path / "report.html")
        while next(steps) < 0.5:
            pass
        steps.close()
        cancelled.set()
        user.wait_for_threads()
    assert list(tmp_path.iterdir()) == []
