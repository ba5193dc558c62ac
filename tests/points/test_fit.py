import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct
from sklearn.linear_model import LinearRegression

import itk_transforms as gpw
from itk_transforms.points.process.posterior import Posterior
from itk_transforms.points.summary import summarise
from tests.made_up import bend, pairs, probes, turn

both_dimensions = pytest.mark.parametrize("dimension", [2, 3])
both_kernels = pytest.mark.parametrize("kernel", ["multiscale", "ard"])


def test_the_default_is_a_gaussian_process_that_scikit_learn_reproduces():
    fixed, moving = pairs()
    mapping, points = gpw.fit(fixed, moving, outliers="none"), probes(3)
    k, trend = mapping.prior.kernels[0], mapping.posterior.trend
    scales = (v * RBF(w) for v, w in zip(k.variances.tolist(), k.widths, strict=True))
    kernel = sum(scales, float(k.linear[0, 0]) * DotProduct(0, "fixed") + float(k.bias))
    peer = GaussianProcessRegressor(kernel, alpha=mapping.noise[:, 0] ** 2, optimizer=None)
    peer.fit(fixed - k.centre, moving - fixed @ trend[:3, :3].T - trend[:3, 3])
    mean, std = peer.predict(points - k.centre, return_std=True)
    assert np.allclose(mapping(points), mean + points @ trend[:3, :3].T + trend[:3, 3], atol=1e-7)
    assert np.allclose(mapping.std(points), std, rtol=1e-6)


def test_it_beats_the_spline_on_real_lungs(datasets):
    rng, ratios = np.random.default_rng(0), []
    for path in sorted((datasets / "pairs" / "dirlab_copd").glob("*.csv")):
        x, y = np.hsplit(rng.permutation(np.loadtxt(path, delimiter=",", skiprows=1)), 2)
        warps = gpw.fit(x[:50], y[:50]), RBFInterpolator(x[:50], y[:50], kernel="linear", degree=1)
        ours, spline = (np.linalg.norm(warp(x[50:]) - y[50:], axis=1).mean() for warp in warps)
        ratios.append(ours / spline)
    assert np.mean(ratios) < 1


@given(st.integers(0, 999), st.integers(2, 40), st.sampled_from([2, 3]), st.integers(-4, 4))
def test_units_origin_and_order_change_nothing(seed, count, dimension, power):
    fixed, moving = pairs(count, dimension, seed=seed)
    moving[0] += 30
    order = np.random.default_rng(seed).permutation(count)
    unit, points = 10.0**power, probes(dimension)
    first = gpw.fit(fixed, moving)
    second = gpw.fit((fixed[order] + 5000) * unit, (moving[order] - 700) * unit)
    assert np.array_equal(second.inliers, first.inliers[order])
    assert np.allclose(second((points + 5000) * unit) / unit + 700, first(points), atol=1e-4)
    radii = second.uncertainty((points + 5000) * unit) / unit
    assert np.allclose(radii, first.uncertainty(points), rtol=1e-3)


@given(st.integers(0, 999), st.integers(3, 30), st.sampled_from([2, 3]), st.floats(-3.1, 3.1))
def test_a_similarity_is_reproduced_everywhere(seed, count, dimension, angle):
    fixed, far = pairs(count, dimension, seed=seed)[0], 5 * probes(dimension)
    linear = 0.8 * turn(dimension, angle)
    mapping = gpw.fit(fixed, fixed @ linear.T + 9)
    assert mapping.inliers.all()
    assert np.allclose(mapping(far), far @ linear.T + 9, atol=1e-5)


@both_dimensions
@both_kernels
def test_zero_noise_passes_through_every_point(dimension, kernel):
    fixed, moving = pairs(30, dimension, noise=1)
    mapping = gpw.fit(fixed, moving, kernel=kernel, noise=0, outliers="none")
    assert np.allclose(mapping(fixed), moving, atol=1e-6 if kernel == "multiscale" else 1e-2)


def test_zero_noise_does_not_overshoot_at_a_double_click():
    fixed, moving = pairs(30, 3)
    fixed[1], moving[1] = fixed[0] + 0.05, moving[0] + 1
    mapping, around = gpw.fit(fixed, moving, noise=0), fixed[0] + probes(3) / 5 - 10
    assert np.allclose(mapping(fixed[:2]), moving[:2], atol=1e-4)
    assert np.abs(mapping(around) - bend(around)).max() < 5


@both_kernels
def test_noise_per_pair_and_axis(kernel):
    fixed, moving = pairs(noise=0.05)
    moving[3] += 4
    noise = np.full(fixed.shape, 0.05)
    noise[3] = [0.001, 0.001, 50]
    missed = (
        gpw.fit(fixed, moving, kernel=kernel, noise=noise, outliers="none")(fixed[3]) - moving[3]
    )
    assert np.allclose(missed[:2], 0, atol=0.05)
    assert missed[2] == pytest.approx(-4, abs=1.5)


def test_noise_is_learned():
    assert np.median(gpw.fit(*pairs(300, 2, noise=0.7)).noise) == pytest.approx(0.7, rel=0.2)


@both_dimensions
@both_kernels
def test_one_pair_is_a_translation(dimension, kernel):
    mapping = gpw.fit([[1.0, 2, 3][:dimension]], [[4.0, 4, 4][:dimension]], kernel=kernel)
    assert np.allclose(mapping(probes(dimension)), probes(dimension) + [3, 2, 1][:dimension])
    assert np.isfinite(mapping.uncertainty(probes(dimension))).all()


@pytest.mark.parametrize("count", [2, 3, 12])
@pytest.mark.parametrize("jitter", [0, 0.1])
def test_points_on_a_line_give_the_smallest_rotation(count, jitter):
    rng = np.random.default_rng(count)
    fixed = np.outer(np.linspace(0, 100, count), [1, 0, 0]) + rng.normal(0, jitter, (count, 3))
    moving = np.outer(np.linspace(0, 100, count), [0, 1, 0]) + rng.normal(0, jitter, (count, 3))
    assert np.allclose(gpw.fit(fixed, moving)([50, 10, 20]), [-10, 50, 20], atol=1e-3 + 50 * jitter)


def test_coplanar_points_fit_as_in_2d():
    fixed, moving = pairs(30, 2)
    moving[[2, 9]] = moving[[9, 2]]
    flat, points = gpw.fit(fixed, moving), probes(2)
    lifted = gpw.fit(np.c_[fixed, np.full(30, 4.0)], np.c_[moving, np.full(30, -2.0)])
    above = np.c_[points, np.full(len(points), 4.0)]
    assert np.allclose(lifted(above), np.c_[flat(points), np.full(len(points), -2.0)], atol=1e-6)
    assert np.allclose(lifted.uncertainty(above), flat.uncertainty(points), rtol=0.01)


@both_dimensions
@pytest.mark.parametrize("count", [6, 12, 40])
def test_mirrored_points_give_a_reflection_and_say_so(dimension, count):
    fixed, moving = pairs(count, dimension)
    flip = [-1, 1, 1][:dimension]
    mapping, points = gpw.fit(fixed, moving * flip), probes(dimension)
    assert np.allclose(mapping(points), gpw.fit(fixed, moving)(points) * flip, atol=1e-6)
    assert "mirror" in " ".join(mapping.notes)


@both_dimensions
@pytest.mark.parametrize("bows", [(15, -15), (20, -5), (3, -3), (20, 5), (3, 15)])
@pytest.mark.parametrize("count", [5, 8, 20])
def test_a_change_of_bow_is_a_bend_not_a_mirror_or_a_stretch(dimension, bows, count):
    t, beside = np.linspace(-1, 1, count), np.outer([40, -40], np.eye(dimension)[0])
    for rng in map(np.random.default_rng, range(5)):
        sides = (
            rng.normal(np.c_[bow * t**2, 80 * t, 3 * t**3][:, :dimension], 0.5) for bow in bows
        )
        mapping = gpw.fit(*sides)
        front, back = mapping(beside)[:, 0]
        assert (20 if count > 8 else 50) < front - back < 110
        assert not any(finding.serious for finding in mapping.findings)


@both_dimensions
def test_a_slender_cloud_that_is_really_mirrored_is_mirrored(dimension):
    fixed = probes(dimension, 20) * [4, 0.7, 0.7][:dimension]
    mapping = gpw.fit(fixed, fixed * [1, -1, 1][:dimension] + probes(dimension, 40)[20:] / 100)
    assert summarise(mapping)[0].text.startswith("The moving points are a mirror")
    assert (np.linalg.det(mapping.jacobian(fixed)) < 0).all()


@pytest.mark.parametrize("linear", [[[1.5, 0.5], [0, 0.8]], np.diag([1, 1, 2.0])], ids=str)
@pytest.mark.parametrize("count", [6, 8, 12])
def test_a_strong_affine_is_learned_from_few_pairs(linear, count):
    errors, points = [], probes(len(linear))
    for rng in map(np.random.default_rng, range(10)):
        fixed = rng.uniform(0, 100, (count, len(linear)))
        moving = rng.normal(fixed @ linear, 0.3)
        mapping, best = gpw.fit(fixed, moving), LinearRegression().fit(fixed, moving).predict
        assert mapping.inliers.all()
        errors.append([np.abs(warp(points) - points @ linear).mean() for warp in (mapping, best)])
    ours, least_squares = np.mean(errors, axis=0)
    assert ours < 1.7 * least_squares


def test_a_thin_slab_is_not_flattened_by_its_noise():
    rng = np.random.default_rng(0)
    flat = np.c_[probes(2, 15), np.zeros(15)]
    mapping = gpw.fit(rng.normal(flat, 0.7), rng.normal(flat * [1.5, 0.8, 1], 0.7))
    assert np.diff(mapping([[50, 50, -20], [50, 50, 20]])[:, 2]) == pytest.approx(44, abs=6)


def test_repeated_pairs_count_once():
    fixed, moving = pairs(20)
    once = gpw.fit(fixed, moving)
    twice = gpw.fit(np.r_[fixed, fixed[:3]], np.r_[moving, moving[:3]])
    assert np.array_equal(once(probes(3)), twice(probes(3)))
    assert np.array_equal(twice.leave_one_out[20:], once.leave_one_out[:3])
    assert "21, 22, 23" in twice.notes[0]


@both_kernels
def test_one_point_sent_to_two_places_goes_between_them(kernel):
    fixed, moving = pairs(20)
    fixed[1], moving[1] = fixed[0], moving[0] + 1
    mapping = gpw.fit(fixed, moving, kernel=kernel, noise=0, outliers="none")
    assert np.allclose(mapping(fixed[0]), moving[0] + 0.5, atol=0.01)
    assert "share a fixed point" in mapping.notes[0]


@pytest.mark.parametrize("side", [0, 1])
def test_points_all_in_one_place_give_something_finite(side):
    sides = list(pairs(10))
    sides[side][:] = 5
    mapping = gpw.fit(*sides)
    assert np.isfinite(mapping(probes(3))).all()
    assert np.isfinite(mapping.uncertainty(probes(3))).all()


@pytest.mark.parametrize("count", [2, 5, 25])
def test_leave_one_out_equals_refitting_with_the_kernel_held(count):
    fixed, moving = pairs(count)
    mapping = gpw.fit(fixed, moving, outliers="none")
    for row in range(count):
        rest = np.arange(count) != row
        without = Posterior(mapping.prior, fixed[rest], moving[rest], mapping.noise[rest] ** 2)
        distance = np.linalg.norm(without.mean()(fixed[[row]]) - moving[row])
        assert mapping.leave_one_out[row] == pytest.approx(distance, rel=1e-4)


def test_landmarks_pair_by_label():
    fixed, moving = pairs(5)
    labels = ("nose", "chin", "ear", "eye", "brow")
    mapping = gpw.fit(gpw.Landmarks(fixed, labels), gpw.Landmarks(moving[::-1], labels[::-1]))
    assert mapping.labels == labels
    assert np.array_equal(mapping.moving, moving)


@pytest.mark.parametrize(
    ("fixed", "moving", "options", "message"),
    [
        ([], [], {}, "at least one pair"),
        (np.empty((0, 3)), np.empty((0, 3)), {}, "at least one pair"),
        ([[0, np.nan]], [[0, 0]], {}, "finite, but row 0"),
        (np.ones((3, 2)), np.ones((4, 2)), {}, r"\(3, 2\).*\(4, 2\)"),
        (np.ones((3, 4)), np.ones((3, 4)), {}, r"\(N, 2\) or \(N, 3\)"),
        (np.ones((100_001, 2)), np.ones((100_001, 2)), {}, "at most 100,000"),
        (*pairs(5), {"kernel": "tps"}, "kernel must be one of"),
        (*pairs(5), {"outliers": None}, "outliers must be one of"),
        (*pairs(5), {"noise": -1}, "zero or more"),
        (*pairs(5), {"noise": [1, 2]}, "noise must be one number"),
        (*pairs(5), {"trusted": [7]}, "row numbers below 5"),
        (*pairs(5), {"trusted": [0, 1, 0, 0, 0]}, "pass booleans"),
        (*pairs(5), {"labels": ["a"]}, "expected 5 labels"),
    ],
)
def test_bad_input_says_what_was_expected(fixed, moving, options, message):
    with pytest.raises(ValueError, match=message):
        gpw.fit(fixed, moving, **options)
