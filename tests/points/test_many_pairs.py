"""The approximation for many pairs, against the exact regression."""

import numpy as np
import pytest

import itk_transforms as gpw
from itk_transforms.points.process import posterior, unfolding
from tests.made_up import bend, pairs, probes


def layout(kind):
    fixed, moving = pairs(900, 2 if kind == "2D" else 3)
    noise = moving - bend(fixed)
    if kind == "clusters":
        fixed[:800] = fixed[:800] / 8 + 80 * (np.arange(800)[:, None] % 2)
    if kind == "grid":
        fixed = np.indices((10, 10, 9)).reshape(3, -1).T * 10.0
    if kind == "plane":
        fixed[:, 2] = 3
    return fixed, bend(fixed) + noise


@pytest.mark.parametrize("kind", ["2D", "3D", "clusters", "grid", "plane"])
@pytest.mark.parametrize("noise", [None, 0])
def test_it_agrees_with_the_exact_fit(kind, noise, monkeypatch):
    fixed, moving = layout(kind)
    known, points = None if noise is None else np.zeros(fixed.shape), fixed[::5] + 0.5
    prior = posterior.Prior.learn("multiscale", fixed, moving, known)
    exact = prior.given(fixed, moving, prior.variances(known, fixed.shape))
    monkeypatch.setattr(posterior, "EXACT_UP_TO", 100)
    near = prior.given(fixed, moving, exact.variances)
    assert np.abs(near.mean()(points) - exact.mean()(points)).max() < 0.03
    ratios = np.sqrt(near.predict(points)[1] / exact.predict(points)[1])
    assert np.median(ratios) == pytest.approx(1, abs=0.15)
    errors = [np.linalg.norm(each.leave_one_out[0], axis=1).mean() for each in (near, exact)]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


def test_thousands_of_pairs_with_wrong_ones_through_the_same_calls():
    fixed, moving = pairs(4000)
    moving[:800] = np.roll(moving[:800], 1, axis=0)
    mapping, points = gpw.fit(fixed, moving), probes(3)
    assert (mapping.inliers == (np.arange(4000) >= 800)).mean() > 0.999
    assert np.linalg.norm(mapping(points) - bend(points), axis=1).mean() < 0.25
    assert np.median(mapping.uncertainty(points)) == pytest.approx(0.3 * 2.8, rel=0.3)
    assert np.array_equal(gpw.Mapping.from_json(mapping.to_json())(points), mapping(points))


def test_a_smooth_warp_without_noise_converges():
    fixed = pairs(2500)[0]
    assert np.allclose(gpw.fit(fixed, bend(fixed))(probes(3)), bend(probes(3)), atol=0.1)


@pytest.mark.parametrize("relaxations", [12, 1])
def test_many_pairs_are_unfolded_or_else_say_that_they_are_not_met(relaxations, monkeypatch):
    monkeypatch.setattr(unfolding, "EXACT_UP_TO", 100)
    monkeypatch.setattr(unfolding, "_RELAXATIONS", relaxations)
    fixed, moving = pairs(150, 2, noise=1.5)
    mapping = gpw.fit(fixed, moving, noise=0, outliers="none")
    around = np.repeat(fixed, 20, axis=0) + probes(2, 3000) / 25 - 2
    volumes = [np.linalg.det(m.jacobian(around)).min() for m in (mapping.posterior.mean(), mapping)]
    assert volumes[0] < 0 < volumes[1]
    is_met = np.median(np.linalg.norm(mapping(fixed) - moving, axis=1)) < 2
    assert is_met == (relaxations > 1)
    assert is_met != any(finding.serious for finding in mapping.findings)
