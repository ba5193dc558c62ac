import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import AffineTransform, EuclideanTransform, SimilarityTransform

import itk_transforms as gpw
from tests.made_up import turn

both = pytest.mark.parametrize("estimator", [gpw.ransac, gpw.mean_shift])
PEERS = {"rigid": EuclideanTransform, "similarity": SimilarityTransform, "affine": AffineTransform}


def matches(right, wrong, dimension=2, model="similarity", angle=2.0, seed=0):
    rng = np.random.default_rng(seed)
    linear = turn(dimension, angle) * (1 if model == "rigid" else 0.8)
    if model == "affine":
        linear = linear + rng.normal(0, 0.1, linear.shape)
    fixed, other = rng.uniform(0, 512, (2, right + wrong, dimension))
    moving = np.r_[fixed[:right], other[right:]] @ linear.T + 30 + rng.normal(0, 0.5, fixed.shape)
    return fixed, moving, np.arange(right + wrong) < right


@both
@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("model", PEERS)
def test_the_result_is_scikit_images_fit_to_the_right_pairs(estimator, dimension, model):
    fixed, moving, right = matches(30, 45, dimension, model, seed=1)
    found = estimator(fixed, moving, model=model)
    assert np.array_equal(found.inliers, right)
    peer = PEERS[model].from_estimate(fixed[right], moving[right])
    assert np.allclose(found(fixed), peer(fixed), atol=0.02)


@both
@given(st.integers(0, 999), st.sampled_from([np.pi, -np.pi, 3.14, 0.0, 1.5]), st.integers(-3, 3))
def test_any_angle_any_unit_any_order(estimator, seed, angle, power):
    fixed, moving, right = matches(6, 4, angle=angle, seed=seed)
    found = estimator(fixed, moving)
    assert np.abs(found(fixed) - moving)[right].max() < 5
    again = estimator(fixed[::-1] * 10.0**power, moving[::-1] * 10.0**power)
    assert np.array_equal(again.inliers[::-1], found.inliers)


@both
def test_three_right_pairs_among_seven(estimator):
    found = [estimator(*matches(3, 4, seed=seed)[:2]).inliers for seed in range(60)]
    assert np.mean([inliers.tolist() == [True] * 3 + [False] * 4 for inliers in found]) >= 0.95


@both
def test_exact_and_minimal_sets(estimator):
    fixed = matches(12, 0)[0]
    for count in 2, 3, 12:
        found = estimator(fixed[:count], 2 * fixed[:count] + 1)
        assert found.inliers.all()
        assert np.allclose(found.matrix, [[2, 0, 1], [0, 2, 1], [0, 0, 1]])


def test_a_threshold_is_obeyed():
    fixed, moving, _ = matches(200, 2000)
    found = gpw.ransac(fixed, moving, threshold=1)
    assert np.array_equal(found.inliers, np.linalg.norm(found(fixed) - moving, axis=1) <= 1)
    assert 150 < found.inliers.sum() < 190


@both
def test_chance_is_no_consensus(estimator):
    with pytest.raises(ValueError, match="no consensus"):
        estimator(*matches(0, 40)[:2])


@both
def test_degenerate_and_bad_input(estimator):
    line = np.outer(np.arange(10.0), [1, 2])
    with pytest.raises(ValueError, match="collinear"):
        estimator(line, line, model="affine")
    with pytest.raises(ValueError, match="needs 3 pairs"):
        estimator(line[:2], line[:2], model="affine")
    with pytest.raises(ValueError, match="model must be"):
        estimator(line, line, model="projective")
