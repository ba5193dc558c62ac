"""A click over an earlier result is met, spares what was right, and is reported as what it is."""

import numpy as np
import pytest

import itk_transforms as gpw
from itk_transforms.points.corrections import corrections
from itk_transforms.points.summary import accuracy, summarise
from tests.made_up import pairs, probes

both_dimensions = pytest.mark.parametrize("dimension", [2, 3])


def matched_cube(dimension):
    """A shift by 5, known from matches in the cube of side 100 and nowhere else."""
    rng = np.random.default_rng(0)
    fixed = rng.uniform(0, 100, (200, dimension))
    moving = rng.normal(fixed + 5 + 0.5 * np.sin(fixed / 10), 0.05)
    return gpw.fit(fixed, moving, outliers="none")


def along(axis, length, dimension):
    return length * np.eye(dimension)[axis]


def largest_move(mapping, initial, points):
    return np.linalg.norm(mapping(points) - initial(points), axis=1).max()


@both_dimensions
@pytest.mark.parametrize(("axis", "length"), [(1, 15), (1, 50), (0, -30)])
def test_a_click_beside_a_well_matched_piece_leaves_it_in_place(dimension, axis, length):
    initial, click = matched_cube(dimension), 50 + along(0, 120, dimension)[None]
    target = initial(click) + along(axis, length, dimension)
    mapping, piece = gpw.fit(click, target, initial=initial), probes(dimension)
    assert np.linalg.norm(mapping(click) - target) < 0.02 * abs(length)
    assert largest_move(mapping, initial, piece) < 2
    assert np.median(mapping.uncertainty(piece) / initial.uncertainty(piece)) < 1.1
    assert (np.linalg.det(mapping.jacobian(3 * probes(dimension, 2000) - 50)) > 0).all()
    copy = gpw.Mapping.from_json(mapping.to_json())
    assert np.array_equal(copy.uncertainty(piece), mapping.uncertainty(piece))


def test_clicks_that_agree_on_one_piece_do_not_move_the_other():
    initial, clicks = matched_cube(2), probes(2, 8) / 3 + [170, 30]
    mapping = gpw.fit(clicks, np.add(initial(clicks), [0, 40]), initial=initial)
    assert np.abs(mapping(clicks) - initial(clicks) - [0, 40]).max() < 2
    assert largest_move(mapping, initial, probes(2)) < 1


def test_clicks_that_agree_all_over_it_move_all_of_it():
    initial, clicks = matched_cube(2), probes(2, 12)
    mapping = gpw.fit(clicks, np.add(initial(clicks), [0, 4]), initial=initial)
    assert np.allclose(mapping(probes(2)) - initial(probes(2)), [0, 4], atol=0.05)


def test_a_second_correction_spares_the_first_and_what_that_spared():
    initial, places = matched_cube(2), np.array([[170.0, 50], [-70, 50]])
    targets = np.add(initial(places), [0, 40])
    first = gpw.fit(places[:1], targets[:1], initial=initial)
    second = gpw.fit(places[1:], targets[1:], initial=first)
    assert np.abs(second(places) - targets).max() < 1
    assert largest_move(second, initial, probes(2)) < 1


def test_over_a_transform_without_evidence_a_click_fades_within_five_times_its_length():
    mapping = gpw.fit([[0, 0]], [[0, 10]], initial=gpw.Affine(np.eye(3)))
    assert np.allclose(mapping([[0, 0], [50, 0]]), [[0, 10], [50, 0]], atol=0.05)


@both_dimensions
@pytest.mark.parametrize("has_evidence", [True, False])
def test_one_correction_among_clicks_that_confirm_is_met(dimension, has_evidence):
    initial = matched_cube(dimension) if has_evidence else gpw.Affine(np.eye(dimension + 1))
    clicks = np.r_[[[50] * dimension], 50 + 40 * np.r_[np.eye(dimension), -np.eye(dimension)]]
    clicks = np.r_[clicks, [[10] * dimension, [90] * dimension]]
    targets = initial(clicks)
    targets[0, 0] += 8
    mapping = gpw.fit(clicks, targets, initial=initial)
    assert np.abs(mapping(clicks) - targets).max() < 0.1
    found = corrections(mapping)
    assert all(click.met for click in found) and not mapping.notes
    assert [click.moved for click in found] == pytest.approx([8] + [0] * (len(found) - 1), abs=0.1)
    assert accuracy(mapping) is None


def test_a_click_that_others_contradict_is_named_and_is_met_once_trusted():
    clicks, same = probes(2, 20), gpw.Affine(np.eye(3))
    targets = clicks.copy()
    targets[3] = 100 - clicks[3] + 5
    mapping = gpw.fit(clicks, targets, initial=same, labels=list("abcdefghijklmnopqrst"))
    assert [click.row for click in corrections(mapping) if not click.met] == [3]
    assert [f.text[-4:] for f in mapping.findings if f.kind == "contradicted"] == [": d."]
    assert corrections(gpw.fit(clicks, targets, initial=same, trusted=[3]))[3].met


def test_two_clicks_that_send_one_place_apart_are_a_serious_finding():
    mapping = gpw.fit([[9, 9], [9, 9]], [[19, 9], [-1, 9]], initial=gpw.Affine(np.eye(3)))
    assert [(f.kind, f.rows) for f in mapping.findings if f.serious] == [("not met", (0, 1))]


def test_the_summary_gives_the_move_and_no_accuracy():
    mapping = gpw.fit([[9, 9]], [[19, 9]], initial=gpw.Affine(np.eye(3)), labels=["tip"], noise=0)
    assert [each.text for each in summarise(mapping)] == [
        "Used 1 of 1 pairs.",
        "Click tip was met: its place moved by 10 mm, and is 0 mm from the click.",
    ]


def test_pairs_that_correct_the_whole_image_still_measure_its_accuracy():
    mapping = gpw.fit(*pairs(30, 2), initial=gpw.Affine(np.eye(3)))
    assert accuracy(mapping).mean == pytest.approx(accuracy(gpw.fit(*pairs(30, 2))).mean, rel=0.5)
