import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import itk_transforms as gpw
from tests.made_up import pairs, probes


def least_volume(transform, around):
    rng = np.random.default_rng(0)
    close = rng.choice(around, 3000) + rng.normal(size=(3000, 1)) ** 3 * rng.normal(
        size=(3000, around.shape[1])
    )
    points = np.r_[1.4 * probes(around.shape[1], 3000) - 20, close]
    return np.linalg.det(transform.jacobian(points)).min()


def lattice(dimension):
    return 20.0 * np.argwhere(np.ones([6, 6, 3][:dimension]))


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("options", [{"noise": 0, "outliers": "none"}, {"trusted": [14]}], ids=str)
def test_a_point_pushed_past_two_neighbours_is_reached_without_folding(dimension, options):
    fixed = lattice(dimension)
    moving = fixed + np.random.default_rng(0).normal(0, 0.2, fixed.shape)
    moving[14] += [50, 8, 0][:dimension]
    mapping = gpw.fit(fixed, moving, **options)
    mean = mapping.posterior.mean()
    assert least_volume(mean, fixed) < 0 < least_volume(mapping, fixed)
    assert np.allclose(mapping(fixed), mean(fixed), atol=0.01 * mapping.noise.max() + 1e-5)
    assert not any(finding.serious for finding in mapping.findings)
    points = probes(dimension, 1000)
    assert np.allclose(mapping(mapping.inverse(points)), points, atol=1e-4)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(4, 40), st.sampled_from([2, 3]), st.floats(1, 12))
def test_exact_fits_of_noisy_pairs_never_fold(seed, count, dimension, noise):
    fixed, moving = pairs(count, dimension, noise, seed)
    mapping = gpw.fit(fixed, moving, noise=0, outliers="none")
    kinds = {finding.kind: finding.rows for finding in mapping.findings}
    assert "mirrored" in kinds or least_volume(mapping, fixed) > 0
    met = np.linalg.norm(mapping(fixed) - moving, axis=1) < 1e-3
    assert set(np.flatnonzero(~met)) <= set(kinds.get("crossing", ()))


def test_a_mean_that_does_not_fold_is_left_as_it_is():
    mapping = gpw.fit(*pairs())
    mean = mapping.posterior.mean()  # Made again from the stored noise, so equal but for rounding.
    assert len(mapping.steps) == 1
    np.testing.assert_allclose(mapping(probes(3)), mean(probes(3)), rtol=0, atol=1e-9)


@pytest.mark.parametrize("dimension", [2, 3])
def test_two_that_cross_on_one_line_are_named(dimension):
    fixed = np.outer(np.arange(6) * 20.0, np.eye(dimension)[0])
    mapping = gpw.fit(fixed, fixed[[0, 1, 3, 2, 4, 5]], noise=0, outliers="none")
    assert [f.rows for f in mapping.findings if f.serious] == [(2, 3)]
    assert least_volume(mapping, fixed) > 0
    assert np.allclose(mapping(fixed[[0, 1, 4, 5]]), fixed[[0, 1, 4, 5]], atol=1e-4)


def test_the_papers_kernel_keeps_its_mean_though_it_folds():
    fixed = lattice(2)
    moving = fixed[[*range(14), 15, 14, *range(16, 36)]]
    assert least_volume(gpw.fit(fixed, moving, kernel="ard", noise=0, outliers="none"), fixed) < 0


def test_a_point_that_was_clicked_twice_does_not_stop_the_unfolding():
    fixed = 20.0 * np.indices((4, 4)).reshape(2, -1).T
    moving = fixed.copy()
    moving[5] += [45, 5]
    twice = np.r_[fixed, fixed[:7]], np.r_[moving, moving[:7] + 0.1]
    mapping = gpw.fit(*twice, noise=0, outliers="none")
    moving[:7] += 0.05
    np.testing.assert_allclose(mapping(fixed), moving, atol=0.01)


def test_a_correction_that_sends_one_point_to_two_places_has_an_inverse():
    fixed, moving = [[20, 20], [20, 20], [20, 40]], [[24, 23], [18, 17], [20, 40]]
    mapping = gpw.fit(fixed, moving, initial=gpw.fit([[0, 0]], [[0, 0]]), noise=0)
    np.testing.assert_allclose(mapping([[20, 20], [20, 40]]), [[21, 20], [20, 40]], atol=1e-3)
    points = np.random.default_rng(0).uniform(10, 50, (50, 2))
    np.testing.assert_allclose(mapping.inverse(mapping(points)), points, atol=1e-3)
