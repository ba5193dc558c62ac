import numpy as np
import pytest

import itk_transforms as gpw
from tests.made_up import bend, pairs, probes


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("outliers", ["auto", "ransac", "mean-shift"])
@pytest.mark.parametrize("wrong", [0, 5, 25])
def test_wrong_pairs_are_as_if_never_clicked(dimension, outliers, wrong):
    fixed, moving = pairs(50, dimension, seed=1)
    moving[:wrong] = np.roll(moving[:wrong], 1, axis=0)
    mapping, points = gpw.fit(fixed, moving, outliers=outliers), probes(dimension)
    assert np.array_equal(mapping.inliers, np.arange(50) >= wrong)
    clean = gpw.fit(fixed[wrong:], moving[wrong:], outliers="none")
    assert np.allclose(mapping(points), clean(points))
    distances = np.linalg.norm(clean(fixed) - moving, axis=1)
    assert np.allclose(mapping.leave_one_out[:wrong], distances[:wrong])


@pytest.mark.parametrize("options", [{"noise": 0}, {"noise": 0.3}, {"kernel": "ard"}])
def test_swapped_labels_are_named_with_any_settings(options):
    fixed, moving = pairs(40)
    moving[[4, 30, 11, 12]] = moving[[30, 4, 12, 11]]
    moving[20] += 25
    mapping = gpw.fit(fixed, moving, **options)
    assert np.flatnonzero(~mapping.inliers).tolist() == [4, 11, 12, 20, 30]
    assert mapping.swaps == ((4, 30), (11, 12))


def test_a_strong_local_deformation_is_kept():
    fixed, moving = pairs(150, 2)
    moving[:, 0] += 12 * np.exp(-((fixed - 30) ** 2).sum(axis=1) / (2 * 12**2))
    assert not gpw.ransac(fixed, moving, model="affine", threshold=5).inliers.all()
    assert gpw.fit(fixed, moving).inliers.all()


def test_a_separate_piece_is_kept_but_not_a_cluster_among_right_pairs():
    fixed, moving = pairs(100, 2)
    piece = probes(2, 12) / 4
    for corner, kept in ([140, 0], True), ([30, 30], False):
        mapping = gpw.fit(np.r_[fixed, piece + corner], np.r_[moving, piece + corner + [0, 90]])
        assert mapping.inliers[:100].all()
        assert (mapping.inliers[100:] == kept).all()


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("degrees", [30, 60, 90])
def test_a_bent_joint_is_kept_but_not_a_wrong_click_in_it(dimension, degrees):
    rng = np.random.default_rng(degrees)
    fixed = rng.uniform(-1, 1, (30, dimension)) * [200, 35, 35][:dimension]
    angle = np.radians(degrees) / (1 + np.exp(-fixed[:, 0] / 10))
    turned = (fixed[:, 0] + 1j * fixed[:, 1]) * np.exp(1j * angle)
    moving = rng.normal(np.c_[turned.real, turned.imag, fixed[:, 2:]], 0.5)
    assert gpw.fit(fixed, moving).inliers.all()
    wrong = np.argsort(fixed[:, 0])[-4]
    moving[wrong, 0] -= 120
    assert np.flatnonzero(~gpw.fit(fixed, moving).inliers).tolist() == [wrong]


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_shift_under_four_clicks_is_kept(dimension, seed):
    rng, centre = np.random.default_rng(seed), np.full(dimension, 30)
    fixed = np.r_[rng.uniform(-70, 70, (16, dimension)), rng.normal(centre, 6, (4, dimension))]
    moving = rng.normal(fixed, 0.5)
    moving[:, 0] += 12 * np.exp(-((fixed - centre) ** 2).sum(axis=1) / (2 * 18**2))
    assert gpw.fit(fixed, moving).inliers.all()


def test_left_and_right_mixed_up_twice_over_is_no_deformation():
    fixed, moving = pairs(30)
    fixed[:4] = [[20, 50, 50], [80, 50, 50], [20, 54, 52], [80, 54, 52]]
    moving[:4] = bend(fixed[[1, 0, 3, 2]])
    assert np.flatnonzero(~gpw.fit(fixed, moving).inliers).tolist() == [0, 1, 2, 3]


def test_many_rejected_pairs_are_serious_and_a_few_are_not():
    for wrong, kinds in (3, []), (12, ["many rejected"]):
        fixed, moving = pairs(30)
        moving[:wrong] = np.roll(moving[:wrong], 1, axis=0)
        assert [f.kind for f in gpw.fit(fixed, moving).findings if f.serious] == kinds


@pytest.mark.parametrize("pin", [[5], np.arange(30) == 5])
def test_a_trusted_pair_stays_and_is_met(pin):
    fixed, moving = pairs(30)
    moving[5] += 15
    assert not gpw.fit(fixed, moving).inliers[5]
    mapping = gpw.fit(fixed, moving, trusted=pin)
    assert mapping.inliers.all()
    assert np.linalg.norm(mapping(fixed[5]) - moving[5]) < 2


def test_too_few_pairs_are_not_judged():
    fixed, moving = pairs(6)
    moving[0] += 60
    mapping = gpw.fit(fixed, moving)
    assert mapping.inliers.all()
    assert mapping.notes[0].startswith("Too few pairs to judge")


def test_unrelated_lists_are_called_out():
    assert "check that they correspond" in gpw.fit(pairs(30)[0], pairs(30, seed=1)[0]).notes[0]


def test_the_two_real_outliers_between_the_brains(datasets):
    sides = (gpw.read_landmarks(datasets / "brain" / f"{s}.fcsv") for s in ("fixed", "moving"))
    assert (np.flatnonzero(~gpw.fit(*sides).inliers) + 1).tolist() == [29, 30]


@pytest.mark.parametrize("noise", [1e-9, 1e4])
def test_an_unrealistic_noise_rejects_nothing(noise):
    assert gpw.fit(*pairs(40), noise=noise).inliers.all()


def test_a_voxel_of_difference_is_no_error_among_exact_pairs():
    fixed = (2 * pairs(40)[0]).round()
    moving = fixed + (np.random.default_rng(0).random(fixed.shape) < 0.15)
    assert gpw.fit(fixed, moving).inliers.all()
