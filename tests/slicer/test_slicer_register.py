"""Register and its correction, from the panel."""

import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

import itk_transforms as gpw
from GPWarpLib.registration import matching, results
from itk_transforms.points.transforms.base import Transform
from tests.slicer import scenes
from tests.slicer.desktop.application import MODULE
from tests.slicer.looking import PROBES, agreement, choose, coloured, error, shown
from tests.slicer.scenes import LPS, library, positions, spread, truth

HERE = np.array([10.0, -8, 4])


@pytest.fixture(scope="module")
def first_result():
    return []


@pytest.fixture
def registered(user, images, first_result):
    """After Register. The images are always the same, so the library's answer is used again."""

    def register(*arguments, **options):
        if not first_result:
            first_result.append(gpw.register(*arguments, **options))
        return first_result[0]

    with mock.patch.object(matching, "register_images", register):
        user.press("register")
        yield images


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
    corners = spread(25, seed=4) * 1.5
    scenes.add_warp("bend", scenes.thin_plate(corners, truth(corners)), registered["moving_volume"])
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
    user.save("save_transform", tmp_path / "warp.h5")
    assert (tmp_path / "warp.h5").stat().st_size < 2.5e6  # No thick stack of copies of the slice.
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
    user.wait_for_threads()
    assert user.session.mapping is user.session.parameters.automatic is None
    assert ("changed" in user.told("register")) == (how != "cancel")
    assert user.can_press("register")


def test_quitting_waits_for_cancelled_work_to_stop():
    """Python would abort if it shut down while that work is inside SimpleITK."""
    script = (
        "import time; from GPWarpLib.registration.background import in_background\n"
        "steps = in_background(lambda _: (time.sleep(0.3), print('stopped')))\n"
        "next(steps), steps.close()"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=MODULE, text=True)
    assert printed == "stopped\n"


@pytest.mark.parametrize("pairs", [0, 6])
def test_blank_images_change_nothing_and_say_so(user, pairs):
    nodes = scenes.add_images()
    slicer.util.arrayFromVolume(nodes["moving_volume"])[:] = 0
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
    scenes.add_segmentation("S", scenes.add_ball("L", HERE, 15, (0.3, 0, 0.2)))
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


def test_the_model_can_change_after_register(user, registered):
    first = user.session.parameters.automatic
    user.press("register")
    assert user.session.parameters.automatic and first.GetScene() is None
    user.pick("model", "Affine")
    assert user.session.parameters.transform.IsLinear()
    assert error(user) < 2


def test_a_rigid_result_can_be_made_deformable(user, images):
    user.pick("model", "Rigid")
    user.press("register")
    assert user.session.parameters.transform.IsLinear()
    assert 1 < error(user) < 3.5
    user.pick("model", "Deformable")
    assert error(user) < 1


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


def test_resample_gives_what_apply_gives_or_refuses_as_it_does(user, registered, tmp_path):
    session = user.session
    user.save("export_mapping", mapping := tmp_path / "mapping.json")
    for volume in registered["moving_volume"], scenes.add_ball("L", HERE, 15, (0.3, 0, 0.2)):
        expected = gpw.apply(mapping, scenes.as_file(volume, tmp_path))
        found = scenes.as_file(results.resample_volume(session, volume), tmp_path)
        np.testing.assert_allclose(*map(sitk.GetArrayFromImage, (found, expected)), atol=0.01)
        np.testing.assert_allclose(*(gpw.Grid.of(i).corners for i in (found, expected)), atol=1e-4)
    elsewhere = scenes.add_ball("far", HERE, 15)
    elsewhere.SetOrigin(900, 0, 0)
    for volume in elsewhere, scenes.add_volume("atlas", scenes.tissue, *scenes.FIXED_GRID):
        with pytest.raises(gpw.CheckError):
            gpw.apply(mapping, scenes.as_file(volume, tmp_path))
        with pytest.raises(ValueError, match=f"^{volume.GetName()} does not seem to be on the mov"):
            results.resample_volume(session, volume)


@pytest.mark.parametrize("grid", [scenes.FIXED_GRID, ((30, 30, 30),)], ids=["resampled", "cropped"])
def test_the_moving_image_is_resampled_whatever_its_new_grid(user, registered, grid):
    moving, changed = registered["moving_volume"], scenes.add_volume("new", scenes.tissue, *grid)
    moving.CopyOrientation(changed)
    moving.SetAndObserveImageData(changed.GetImageData())
    user.wait()
    warped = results.resample_volume(user.session, moving)
    near = spread(50) / 3
    expected = scenes.world_values(registered["fixed_volume"], near)
    assert np.corrcoef(scenes.world_values(warped, near), expected)[0, 1] > 0.95


def test_a_pair_just_outside_the_images_does_not_stop_register(user, images):
    points = np.r_[spread(8), [[62, 0, 0]]]
    lists = scenes.add_points("f", points), scenes.add_points("m", truth(points))
    choose(user, fixed_points=lists[0], moving_points=lists[1])
    user.pick("model", "Affine")
    user.press("register")
    assert user.session.parameters.automatic and not user.told("register")


def test_misread_pairs_and_starts_are_explained_in_the_panels_terms(user, images):
    turn = np.linalg.lstsq(np.c_[spread(50), np.ones(50)], truth(spread(50)))[0].T
    choose(user, start=scenes.add_transform(np.r_[turn, [[0, 0, 0, 1]]]))
    user.press("register")
    assert user.told("register").endswith("Transforms module, or choose no start.")
    lists = scenes.add_pairs()
    user.session.choose(start=None)
    choose(user, fixed_points=lists["moving_points"], moving_points=lists["fixed_points"])
    user.press("register")
    assert user.told("register").endswith("fixed and moving exchanged.")
