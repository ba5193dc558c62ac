"""Pairs on top of an initial transform."""

import numpy as np
import pytest

import itk_transforms as gpw
from tests.made_up import bend, pairs, probes, turn

both_dimensions = pytest.mark.parametrize("dimension", [2, 3])


def bump(points):
    heights = np.exp(-((points - 50) ** 2).sum(axis=1) / (2 * 15**2))
    return 5 * np.outer(heights, np.eye(points.shape[1])[0])


def on_a_sphere(radius, dimension):
    directions = probes(dimension) - 50
    return 50 + radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)


@both_dimensions
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_clicks_correct_their_spot_and_leave_the_rest(dimension, count):
    initial, left = gpw.fit(*pairs(40, dimension)), []
    for rng in map(np.random.default_rng, range(8)):
        clicks, near = np.split(rng.normal(50, 6, (count + 100, dimension)), [count])
        mapping = gpw.fit(clicks, rng.normal(initial(clicks) + bump(clicks), 0.2), initial=initial)
        missed = mapping(near) - initial(near) - bump(near)
        left.append(np.linalg.norm(missed, axis=1).sum() / np.abs(bump(near)).sum())
        far = on_a_sphere(80, dimension)
        assert mapping.inliers.all()
        assert np.abs(mapping(far) - initial(far)).max() < 0.1
        assert np.allclose(mapping.uncertainty(far), initial.uncertainty(far), rtol=0.01)
    assert np.mean(left) < (0.4 if count == 3 else 0.55)


@both_dimensions
def test_thirty_spread_pairs_correct_it_everywhere_and_a_wrong_one_is_rejected(dimension):
    fixed, moving = pairs(31, dimension)
    moving[0] += 40
    matrix = np.eye(dimension + 1)
    matrix[:-1, :-1] = turn(dimension, 0.1)
    mapping, points = gpw.fit(fixed, moving, initial=gpw.Affine(matrix)), probes(dimension)
    assert np.flatnonzero(~mapping.inliers).tolist() == [0]
    errors = [np.abs(m(points) - bend(points)).mean() for m in (mapping, gpw.fit(fixed, moving))]
    assert errors[0] < 1.1 * errors[1]


def test_unrelated_corrections_in_several_spots_each_stay_in_theirs():
    initial, rng = gpw.fit(*pairs()), np.random.default_rng(1)
    clicks = 50 + 60 * np.r_[np.eye(3), -np.eye(3)]
    targets = initial(clicks) + rng.normal(0, 2, clicks.shape)
    mapping = gpw.fit(clicks, targets, initial=initial)
    assert np.allclose(mapping(clicks), targets, atol=0.1)
    assert np.allclose(mapping([50, 50, 50]), initial([50, 50, 50]), atol=0.1)


@both_dimensions
@pytest.mark.parametrize("reach", [12, 40, 200])
@pytest.mark.parametrize("zoom", [0.5, 3])
def test_reach_is_a_distance_in_the_fixed_space(dimension, reach, zoom):
    initial, click = gpw.Affine(np.diag([zoom] * dimension + [1])), np.full((1, dimension), 50.0)
    mapping = gpw.fit(click, initial(click) + zoom, initial=initial, reach=reach)
    moved = [
        np.abs(mapping(points) - initial(points)).max() / zoom
        for points in (click, on_a_sphere(reach / 4, dimension), on_a_sphere(reach, dimension))
    ]
    assert moved == pytest.approx([1, 0.6, 0], abs=0.03)


def test_a_large_correction_within_a_short_reach_does_not_fold():
    mapping = gpw.fit([[50, 50]], [[65, 50]], initial=gpw.Affine(np.eye(3)), reach=30)
    assert np.allclose(mapping([50, 50]), [65, 50], atol=0.1)
    assert (np.linalg.det(mapping.jacobian(probes(2, 5000))) > 0).all()
    assert np.allclose(mapping(on_a_sphere(45, 2)), on_a_sphere(45, 2), atol=0.1)


def test_a_correction_of_a_correction_is_saved_whole():
    first = gpw.fit([[9, 9, 9]], [[12, 9, 9]], initial=gpw.fit(*pairs()))
    second, points = gpw.fit([[70, 9, 9]], [[80, 20, 9]], initial=first, reach=90), probes(3)
    copy = gpw.Mapping.from_json(second.to_json())
    for name in "__call__", "inverse", "std", "uncertainty":
        assert np.array_equal(getattr(copy, name)(points), getattr(second, name)(points))
    assert copy.initial.initial.labels == first.initial.labels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reach": 5}, "give one"),
        ({"initial": np.eye(4)}, "expected a Mapping, another Transform"),
        ({"initial": gpw.Affine(np.eye(3))}, "maps 2D to 2D, but the pairs map 3D"),
        ({"initial": gpw.Affine(np.eye(4)), "reach": -1}, "positive distance"),
        ({"model": "rigid", "kernel": "ard"}, "no kernel or reach"),
        ({"model": "elastic"}, "model must be one of"),
    ],
)
def test_bad_options_say_what_is_wrong(options, message):
    with pytest.raises(ValueError, match=message):
        gpw.fit(*pairs(5), **options)
