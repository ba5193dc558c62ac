"""The approximation for many pairs, against the exact regression."""

import numpy as np
import pytest

import itk_transforms as gpw
from itk_transforms.points.process import posterior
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
    exact = gpw.fit(fixed, moving, noise=noise, outliers="none")
    exact = exact.moved(fixed, moving)  # The plain mean, though it may fold.
    points = fixed[::5] + 0.5
    mean, std = exact(points), exact.std(points)
    monkeypatch.setattr(posterior, "EXACT_UP_TO", 100)
    near = exact.moved(fixed, moving)
    assert np.abs(near(points) - mean).max() < 0.03
    assert np.median(near.std(points) / std) == pytest.approx(1, abs=0.15)
    assert near.leave_one_out.mean() == pytest.approx(exact.leave_one_out.mean(), rel=0.1)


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
