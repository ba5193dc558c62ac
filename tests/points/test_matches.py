"""Clicks among matches: each kind has its own noise, and matches alone reject no click."""

import numpy as np
import pytest

from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping


def pairs(seed, dimension):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 100, (308, dimension))
    automatic = np.arange(len(x)) >= 8
    noise = rng.normal(size=x.shape) * np.where(automatic, 0.05, 0.5)[:, None]
    return x, x + 2 * np.sin(np.roll(x, 1, axis=1) / 25) + noise, automatic


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("seed", range(3))
class TestClicksAmongMatches:
    def test_each_kind_has_its_own_noise(self, seed, dimension):
        x, y, automatic = pairs(seed, dimension)
        mapping = fit(x, y, automatic=automatic)
        assert mapping.inliers[:8].all()
        np.testing.assert_allclose(
            mapping.noise, np.where(automatic, 0.05, 0.5)[:, None] + 0 * x, 0.5
        )

    def test_a_wrong_click_is_rejected_unless_pinned(self, seed, dimension):
        x, y, automatic = pairs(seed, dimension)
        y[0, 0] += 12
        assert np.flatnonzero(~fit(x, y, automatic=automatic).inliers[:8]).tolist() == [0]
        pinned = fit(x, y, automatic=automatic, trusted=[0])
        assert np.linalg.norm(pinned(x[0]) - y[0]) < 2

    def test_a_false_cluster_gives_way_to_a_click(self, seed, dimension):
        x, y, automatic = pairs(seed, dimension)
        distances = np.linalg.norm(x - x[0], axis=1)
        pull = np.exp(-((distances / np.quantile(distances, 0.12)) ** 4))
        y[:, 0] += 12 * pull * automatic
        mapping = fit(x, y, automatic=automatic)
        assert mapping.inliers[:8].all()
        assert np.linalg.norm(mapping(x[0]) - y[0]) < 2
        assert not mapping.inliers[automatic & (pull > 0.8)].any()


def radius_holds(mapping, truth):
    points = np.random.default_rng(9).uniform(0, 100, (300, mapping.dimension))
    errors = np.linalg.norm(mapping(points) - truth(points), axis=1)
    return np.mean(errors < mapping.uncertainty(points))


@pytest.mark.parametrize("model", ["deformable", "rigid"])
def test_the_radius_allows_for_an_error_that_all_the_matches_share(model):
    x = np.random.default_rng(0).uniform(0, 100, (200, 2))
    mapping = fit(x, np.add(x, [1, 0]), model=model, automatic=np.arange(200))
    assert mapping.leave_one_out.max() < 0.01
    assert radius_holds(mapping, lambda points: points) > 0.9
    assert mapping.uncertainty([50, 50]) < 5
    assert Mapping.from_json(mapping.to_json()).uncertainty([9, 9]) == mapping.uncertainty([9, 9])


def test_a_lucky_click_does_not_hide_what_a_rigid_map_leaves_out():
    def waves(points):
        return points + 8 * np.sin((points[:, ::-1] - 50) / 12)

    x = np.r_[[[50, 50]], np.random.default_rng(0).uniform(0, 100, (200, 2))]
    assert radius_holds(fit(x, waves(x), model="rigid", automatic=np.arange(1, 201)), waves) > 0.9
