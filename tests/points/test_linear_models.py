import numpy as np
import pytest
from skimage.transform import estimate_transform
from sklearn.linear_model import LinearRegression

import itk_transforms as gpw
from tests.made_up import probes, turn

every_model = pytest.mark.parametrize("model", ["rigid", "similarity", "affine"])
both_dimensions = pytest.mark.parametrize("dimension", [2, 3])


def clicks(count, dimension, seed=0):
    rng = np.random.default_rng(seed)
    fixed = rng.uniform(0, 100, (count, dimension))
    return fixed, rng.normal(fixed @ turn(dimension, 2).T + 7, 0.5)


def peer(model, fixed, moving):
    if model == "affine":
        return LinearRegression().fit(fixed, moving).predict
    return estimate_transform({"rigid": "euclidean"}.get(model, model), fixed, moving)


@every_model
@both_dimensions
def test_it_is_least_squares_on_the_right_pairs(model, dimension):
    fixed, moving = clicks(20, dimension)
    moving[[0, 1]] = moving[[1, 0]]
    mapping, points = gpw.fit(fixed, moving, model=model), probes(dimension)
    assert mapping.swaps == ((0, 1),)
    assert np.allclose(mapping(points), peer(model, fixed[2:], moving[2:])(points))
    assert np.allclose(gpw.Affine(mapping.matrix)(points), mapping(points))
    without = peer(model, fixed[3:], moving[3:])(fixed[[2]])
    assert mapping.leave_one_out[2] == pytest.approx(np.linalg.norm(without - moving[2]))
    copy = gpw.Mapping.from_json(mapping.to_json())
    assert np.array_equal(copy.uncertainty(points), mapping.uncertainty(points))


@every_model
@both_dimensions
def test_the_radius_holds_new_landmarks(model, dimension):
    inside = []
    for seed in range(20):
        fixed, moving = clicks(110, dimension, seed)
        mapping = gpw.fit(fixed[:10], moving[:10], model=model)
        distances = np.linalg.norm(mapping(fixed[10:]) - moving[10:], axis=1)
        inside.append(distances < mapping.uncertainty(fixed[10:]))
    assert 0.93 < np.mean(inside) < 0.999


@every_model
@both_dimensions
@pytest.mark.parametrize("count", [1, 2, 3, 400])
def test_any_number_of_pairs_gives_a_proper_map(model, dimension, count):
    fixed, moving = clicks(count, dimension)
    mapping = gpw.fit(fixed, moving, model=model)
    assert np.abs(mapping(fixed) - moving).max() < 2.5
    assert np.linalg.det(mapping.matrix) == pytest.approx(1, abs=1e-9 if model == "rigid" else 0.3)
    assert np.isfinite(mapping.uncertainty(probes(dimension))).all()


def test_a_rigid_map_does_not_mirror_and_says_that_it_cannot():
    fixed, moving = clicks(12, 3)
    mapping = gpw.fit(fixed, moving * [-1, 1, 1], model="rigid")
    assert np.linalg.det(mapping.matrix) == pytest.approx(1)
    assert [finding.kind for finding in mapping.findings if finding.serious] == ["mirrored"]


@pytest.mark.parametrize(("zoom", "kinds"), [(1.05, []), (0.5, ["zoomed"]), (1000, ["zoomed"])])
def test_a_rigid_fit_to_another_magnification_is_no_success(zoom, kinds):
    fixed = np.random.default_rng(0).uniform(0, 100, (12, 3))
    findings = gpw.fit(fixed, zoom * fixed, model="rigid").findings
    assert [finding.kind for finding in findings if finding.serious] == kinds
