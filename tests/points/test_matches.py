"""Clicks among matches: each kind has its own noise, and matches alone reject no click."""

import numpy as np
import pytest

from itk_transforms.points.fit import fit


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
