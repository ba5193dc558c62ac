"""Pairing, marks, undo and saved scenes, on real point lists."""

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from GPWarpLib.registration import assessment, editing, parameters
from GPWarpLib.registration.session import Session
from itk_transforms.points.fit import fit
from tests.slicer import scenes
from tests.slicer.scenes import LPS, add_points, positions, register, spread, truth


def statuses(session):
    return [verdict.status for verdict in assessment.verdicts(session)]


def assert_rightly_paired(session, count):
    assert len(session.mapping.fixed) == count
    np.testing.assert_allclose(truth(session.mapping.fixed * LPS), session.mapping.moving * LPS)


@pytest.mark.parametrize(
    "options",
    [{}, {"outliers": "ransac"}, {"outliers": "mean-shift"}, {"outliers": "none", "kernel": "ard"}],
)
def test_the_fit_is_the_librarys(session, options):
    for name, value in options.items():
        setattr(session.parameters, name, value)
    nodes = scenes.add_pairs(wrong=[3])
    register(session, **nodes)
    expected = fit(*(positions(node) * LPS for node in nodes.values()), **options)
    np.testing.assert_allclose(session.mapping(spread(9, 4)), expected(spread(9, 4)), atol=1e-6)
    for node in nodes.values():
        assert [node.GetNthControlPointSelected(n) for n in range(16)] == list(expected.inliers)


def test_labels_pair_lists_that_are_in_different_orders(session):
    names, order = ["nasion", "tip", "chin", "left ear", "right ear"], [3, 0, 4, 1]
    register(
        session,
        fixed_points=add_points("f", spread(5), names),
        moving_points=add_points("m", truth(spread(5))[order], [names[n] for n in order]),
    )
    assert_rightly_paired(session, 4)
    assert statuses(session)[2] == "No moving point"
    assert "Place one more moving point, for pair chin" in assessment.next_step(session)


def test_deleting_one_point_does_not_shift_the_later_pairs(session):
    nodes = scenes.add_pairs(8)
    register(session, **nodes)
    nodes["moving_points"].RemoveNthControlPoint(2)
    session.update()
    assert_rightly_paired(session, 7)
    nodes["moving_points"].AddControlPoint(truth(spread(8)[2]))
    session.update()
    assert_rightly_paired(session, 8)


def test_points_that_are_not_placed_do_not_count(session):
    nodes = scenes.add_pairs(8)
    nodes["moving_points"].UnsetNthControlPointPosition(1)
    nodes["fixed_points"].SetNthControlPointPositionMissing(4)
    register(session, **nodes)
    assert_rightly_paired(session, 6)
    assert (statuses(session)[1], statuses(session)[4]) == ("No moving point", "Skipped")


def test_a_file_with_repeated_ids_pairs_in_order(desktop, session, tmp_path):
    rows = [f"a,{x},{y},{z},0,0,0,1,1,1,0,m-{n},," for n, (x, y, z) in enumerate(truth(spread(6)))]
    header = "# Markups fiducial file version = 4.11\n# CoordinateSystem = RAS\n"
    (tmp_path / "m.fcsv").write_text(header + "\n".join(rows) + "\n")
    key = desktop.logic.GetModuleLogic("Markups").LoadMarkups(str(tmp_path / "m.fcsv"))
    moving = desktop.scene.GetNodeByID(key)
    register(session, fixed_points=add_points("f", spread(6)), moving_points=moving)
    assert_rightly_paired(session, 6)


def test_a_template_keeps_its_slots_when_a_pair_is_deleted(session):
    nodes = scenes.add_pairs(6)
    for node in nodes.values():
        node.SetFixedNumberOfControlPoints(True)
    register(session, **nodes)
    editing.delete(session, session.pairs[2:3])
    assert statuses(session)[2] == "Not placed"
    editing.undo(session)
    assert_rightly_paired(session, 6)
    assert nodes["fixed_points"].GetFixedNumberOfControlPoints()


def test_marks_come_back_with_their_lists(session):
    nodes = scenes.add_pairs(6)
    register(session, **nodes)
    editing.toggle_mark(session, session.pairs[:1], "pinned")
    register(session, moving_points=add_points("other", spread(6)))
    assert "Pinned" not in statuses(session)
    register(session, **nodes)
    assert statuses(session)[0] == "Pinned"


def test_one_list_for_both_sides_is_refused(session):
    points = add_points("f", spread(5))
    with pytest.raises(ValueError, match="Choose two lists"):
        register(session, fixed_points=points, moving_points=points)


EDITS = st.tuples(
    st.sampled_from(["pinned", "excluded", "delete", "move", "add", "lose"]), st.integers(0, 99)
)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(EDITS, min_size=1, max_size=5))
def test_any_edits_can_be_undone_and_redone(desktop, session, edits):
    def state():
        return session.pairs, session.mapping.to_json()

    desktop.scene.Clear()
    nodes = scenes.add_pairs(8)
    register(session, **nodes)
    states = [state()]
    for edit, number in edits:
        pair = session.fitted[number % len(session.fitted)]
        if edit == "delete":
            editing.delete(session, [pair])
        elif edit == "move":
            editing.set_moving_point(session, pair, np.add(pair.moving.position, 1) * LPS)
        elif edit == "add":
            nodes["fixed_points"].AddControlPoint(*spread(1, number + 1)[0])
        elif edit == "lose":
            nodes["moving_points"].RemoveNthControlPoint(pair.moving.index)
        else:
            editing.toggle_mark(session, [pair], edit)
        session.update()
        states.append(state())
    for earlier in states[-2::-1]:
        editing.undo(session)
        assert state() == earlier
    assert not session.history.can_undo
    for later in states[1:]:
        editing.redo(session)
        assert state() == later


def test_the_warp_goes_with_the_last_pair(session):
    transform = register(session, **scenes.add_pairs(4))
    editing.delete(session, session.pairs)
    np.testing.assert_allclose(scenes.to_moving(transform, spread(3)), spread(3))


def test_a_saved_scene_opens_as_it_was(desktop, session, tmp_path):
    session.parameters.outliers = "ransac"
    register(session, **scenes.add_images(), **scenes.add_pairs(wrong=[1]))
    editing.toggle_mark(session, session.pairs[5:6], "pinned")
    editing.toggle_mark(session, session.pairs[7:8], "excluded")
    session.parameters.moving_points.RemoveNthControlPoint(2)
    session.update()
    before = statuses(session), session.mapping.to_json()
    assert {"Outlier", "Pinned", "Excluded", "No moving point"} < set(before[0])
    desktop.save(tmp_path / "scene.mrb")
    desktop.scene.Clear()
    session.update()
    assert (session.pairs, session.parameters.outliers) == ([], "auto")

    scenes.add_pairs(3)  # These take the saved nodes' IDs.
    assert desktop.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    opened = Session(desktop.scene)
    opened.update()
    assert (statuses(opened), opened.mapping.to_json()) == before
    assert opened.parameters.outliers == "ransac"
    assert [volume.GetName() for volume in opened.volumes] == ["F", "M"]


def test_version_1_of_the_stored_parameters_is_read(desktop, session):
    """This is what the first release writes. It must pass, unchanged, in every later one."""
    nodes = scenes.add_pairs(5)
    node = desktop.scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode")
    node.SetSingletonTag("GPWarp")
    rows = [["1", "1", "pinned"], ["2", "2", "excluded"], ["3", "4", ""], ["4", "3", ""]]
    stored = {"version": 1, "outliers": "none", "kernel": "ard", "exact": True, "points_rows": rows}
    for name, value in stored.items():
        node.SetParameter(name, json.dumps(value))
    node.SetNodeReferenceID("fixed_points", nodes["fixed_points"].GetID())
    node.SetNodeReferenceID("moving_points", nodes["moving_points"].GetID())
    session.update()
    assert statuses(session) == ["Pinned", "Excluded", "Used", "Used", "Used"]
    np.testing.assert_allclose(session.mapping.moving * LPS, truth(spread(5)[[0, 3, 2, 4]]))
    assert (session.input.options["kernel"], session.input.options["noise"]) == ("ard", 0)


def test_a_scene_from_a_newer_release_is_left_alone(desktop, session):
    register(session, **scenes.add_pairs(5))
    node = parameters.find_node(desktop.scene)
    node.SetParameter("version", "3")
    node.SetParameter("points_rows", "in a later format")
    for action in (session.update, lambda: session.choose(fixed_points=None)):
        with pytest.raises(ValueError, match="newer GPWarp"):
            action()
    assert node.GetParameter("points_rows") == "in a later format"
