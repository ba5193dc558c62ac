"""Pairing unordered lists, against shuffles that are known."""

import numpy as np
import pytest

from itk_transforms import Landmarks, match_points
from tests.made_up import turn


def shuffled(count, dimension, missing=0.0, bend=0.0, noise=0.002, seed=0):
    """Two lists, and the true pairs of their rows."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (count, dimension)) * [1, 0.8, 0.6][:dimension]
    y = x + bend * np.sin(2 * np.roll(x, 1, axis=1)) + rng.normal(0, noise, x.shape)
    y = 37 * y @ turn(dimension, rng.uniform(-3, 3)) + 500
    first, second = (rng.permutation(count)[: round(count * (1 - missing))] for _ in "xy")
    return x[first], y[second], np.argwhere(first[:, None] == second)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize(
    ("count", "missing", "bend"), [(5, 0, 0), (30, 0.2, 0.05), (200, 0.1, 0.02)]
)
def test_finds_the_shuffle(dimension, count, missing, bend):
    right = most = 0
    # A point without a partner can lie just where another's should be, so small lists are pooled.
    for seed in range(4 if count < 100 else 1):
        x, y, truth = shuffled(count, dimension, missing, bend, seed=seed)
        found, truth = (set(map(tuple, rows)) for rows in (match_points(x, y), truth))
        right, most = right + len(found & truth), most + max(len(found), len(truth))
    assert right >= 0.95 * most


@pytest.mark.parametrize("count", [3, 4])
def test_a_handful_of_precise_fiducials(count):
    x, y, truth = shuffled(count, 3, noise=0.001)
    assert np.array_equal(match_points(x, y), truth)


def test_either_list_may_be_the_shorter():
    x, y, truth = shuffled(20, 3)
    assert np.array_equal(match_points(x[:8], y), truth[:8])
    assert np.array_equal(np.unique(match_points(y, x[:8])[:, ::-1], axis=0), truth[:8])


def test_points_in_one_plane_of_a_volume():
    x, y, truth = shuffled(12, 2)
    assert np.array_equal(match_points(np.insert(x, 2, 7, 1), np.insert(y, 0, -3, 1)), truth)


def test_left_and_right_are_not_exchanged():
    half = np.random.default_rng(1).uniform(0.2, 1, (8, 3))
    x = np.r_[half, half * [-1, 1, 1]]
    assert np.array_equal(*match_points(x, x * [-1, -1, 1]).T)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("count", [4, 8, 25, 120])
def test_unrelated_lists_are_refused(dimension, count):
    with pytest.raises(ValueError, match="no more alike than chance"):
        match_points(shuffled(count, dimension)[0], shuffled(count, dimension, seed=1)[1])


def test_a_symmetric_pattern_is_refused():
    grid = np.indices((3, 4)).reshape(2, -1).T
    with pytest.raises(ValueError, match="more than one way"):
        match_points(grid, grid + np.random.default_rng(0).normal(0, 0.01, grid.shape))


def test_bad_input_is_named():
    x = shuffled(6, 3)[0]
    with pytest.raises(ValueError, match="3 to 1,000 different points"):
        match_points(x[[0, 1, 1]], x)
    with pytest.raises(ValueError, match=r"moving points must have shape \(N, 3\)"):
        match_points(x, x[:, :2])


def test_a_landmark_that_was_never_placed_has_no_partner():
    x, y, truth = shuffled(12, 3)
    x[0] = np.nan
    assert np.array_equal(match_points(Landmarks(x), Landmarks(y)), truth[1:])


def test_a_strongly_bent_list_is_not_taken_for_a_symmetric_one():
    x, y, truth = shuffled(110, 3, bend=0.4, seed=3)
    found, truth = (set(map(tuple, rows)) for rows in (match_points(x, y), truth))
    assert found <= truth and len(found) >= 0.95 * len(truth)


def test_two_points_closer_than_the_noise_are_left_out():
    x, y, truth = shuffled(30, 3, noise=0.01)
    row, partner = truth[0]
    x, y = np.r_[x, x[[row]] + 1e-4], np.r_[y, y[[partner]] + 37e-4]
    assert np.array_equal(match_points(x, y), truth[1:])
