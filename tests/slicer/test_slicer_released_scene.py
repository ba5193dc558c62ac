"""A scene that a release saved opens whole in every later one."""

import json
from pathlib import Path

from numpy.testing import assert_allclose

from GPWarpLib.registration import assessment, choosing, parameters
from tests.slicer.scenes import LPS, library, to_moving

SCENE = Path(__file__).parents[1] / "released" / "scene_v1.mrb"
EXPECTED = json.loads(SCENE.with_suffix(".json").read_text())


def assert_whole(session):
    probes, parameters = EXPECTED["fixed_ras"], session.parameters
    assert_allclose(library(session, probes), EXPECTED["mapping_moving_ras"], atol=1e-4)
    assert_allclose(to_moving(parameters.transform, probes), EXPECTED["moving_ras"], atol=0.05)
    verdicts = assessment.verdicts(session)
    assert {verdict.label: verdict.status for verdict in verdicts} == EXPECTED["statuses"]
    used = session.mapping.automatic & session.mapping.inliers
    assert used.sum() == EXPECTED["match_statuses"]["Match"]
    every = session.scene.GetFirstNodeByName("Moving matches").GetNumberOfControlPoints()
    assert every == sum(EXPECTED["match_statuses"].values())
    assert {n: getattr(parameters, n) for n in EXPECTED["settings"]} == EXPECTED["settings"]
    assert parameters.mask.GetName() == "Mask"


def test_the_released_scene_gives_the_same_results(desktop, session, tmp_path):
    desktop.load(SCENE)
    session.update()
    assert_whole(session)
    desktop.save(tmp_path / "again.mrb")
    desktop.load(tmp_path / "again.mrb")
    session.update()
    assert_whole(session)


def test_it_opens_in_its_views_and_can_be_worked_on(user):
    user.desktop.load(SCENE)
    user.wait()
    assert user.desktop.shown == ["GPWarpFixed", "GPWarpMoving", "GPWarpResult"]
    assert user.view("Result").picture().mean() > 20
    assert user.desktop.scene.GetFirstNodeByName("GPWarp matches").GetNumberOfControlPoints() == 45
    user.select(0)
    user.press("delete")
    probes = EXPECTED["fixed_ras"]
    assert_allclose(library(user.session, probes), EXPECTED["mapping_moving_ras"], atol=0.3)
    user.press("undo")
    assert_whole(user.session)


def test_two_released_scenes_added_at_once_both_stay(desktop, session):
    desktop.add(SCENE)
    desktop.add(SCENE)
    nodes = [each.node for each in parameters.registrations(desktop.scene)]
    assert len(nodes) == 2
    for node in nodes:
        choosing.turn_to(desktop.scene, session.parameters, node)
        session.update()
        assert_whole(session)


def test_a_corrected_result_of_register_gives_the_same_results(desktop, session, tmp_path):
    scene = SCENE.with_name("scene_v2.mrb")
    expected = json.loads(scene.with_suffix(".json").read_text())
    probes = expected["fixed_ras"]
    for path in scene, tmp_path / "again.mrb":
        desktop.load(path)
        session.update()
        assert_allclose(library(session, probes), expected["mapping_moving_ras"], atol=1e-4)
        shown = to_moving(session.parameters.transform, probes)
        assert_allclose(shown, expected["moving_ras"], atol=0.05)
        radii = session.mapping.uncertainty(probes * LPS)
        assert_allclose(radii, expected["uncertainty"], rtol=1e-4)
        assert {v.label: v.status for v in assessment.verdicts(session)} == expected["statuses"]
        assert session.automatic.get().result.inliers.sum() == expected["matches"]
        desktop.save(tmp_path / "again.mrb")
