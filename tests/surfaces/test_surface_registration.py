"""Surfaces under known maps, sampled at other places on each side."""

import numpy as np
import pytest

import itk_transforms as gpw
from itk_transforms.surfaces.surface import Surface
from tests.surfaces.shapes import TURN, directions, lumpy, specimen

FIXED, OTHERS, LANDMARKS = lumpy(2000, 0), lumpy(2000, 1), lumpy(100, 2)


def kinds(mapping):
    return {finding.kind for finding in mapping.findings if finding.serious}


def test_wrong_clicks_are_rejected_and_a_trusted_one_is_met():
    clicks = specimen(LANDMARKS[:12])
    clicks[[2, 5]] = clicks[[5, 2]]
    clicks[7] += [0, 2, 0]
    mapping = gpw.register(FIXED, specimen(OTHERS), LANDMARKS[:12], clicks, trusted=[7])
    assert np.flatnonzero(~mapping.inliers).tolist() == [2, 5] and mapping.swaps == ((2, 5),)
    assert np.linalg.norm(mapping(LANDMARKS[7]) - clicks[7]) < 0.2
    assert np.median(np.linalg.norm(mapping(LANDMARKS) - specimen(LANDMARKS), axis=1)) < 0.4
    reopened = gpw.Mapping.from_json(mapping.to_json())
    assert np.array_equal(reopened.uncertainty(LANDMARKS), mapping.uncertainty(LANDMARKS))


def test_a_fragment_finds_its_place_on_the_whole_rigidly():
    fragment = FIXED[FIXED[:, 1] > np.quantile(FIXED[:, 1], 1 / 3)] * [-1, -1, 1]
    mapping = gpw.register(fragment, OTHERS @ TURN.T * [-1, -1, 1], model="rigid", space="ras")
    assert np.allclose(mapping.matrix[:3, :3], TURN, atol=0.01) and not kinds(mapping)
    assert np.abs(mapping(LANDMARKS) - LANDMARKS @ TURN.T).max() < 0.15


def test_a_mirror_image_is_named_and_not_followed():
    mapping = gpw.register(FIXED[:1000], specimen(OTHERS[:1000]) * [-1, 1, 1])
    assert "mirrored" in kinds(mapping)
    assert np.linalg.det(mapping.jacobian(FIXED)).min() > 0


def test_a_sphere_is_ambiguous_until_it_is_clicked():
    first, second = directions(800, 0), directions(800, 1)
    mapping = gpw.register(first, second)
    assert kinds(mapping) == {"ambiguous"} and mapping.uncertainty(first).min() > 1
    assert np.abs(mapping(first) - first).max() < 0.3  # It stays about as it lies.
    clicked = gpw.register(first, second, first[:3], first[:3] @ TURN.T)
    assert not kinds(clicked) and np.abs(clicked(first) - first @ TURN.T).mean() < 0.05


def test_unrelated_shapes_are_flagged():
    u, v = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 800))
    ring = np.c_[(4 + np.cos(v)) * np.cos(u), (4 + np.cos(v)) * np.sin(u), np.sin(v)]
    assert "weak" in kinds(gpw.register(FIXED[:800], ring))


def test_samples_are_even_where_the_vertices_are_not():
    random = np.random.default_rng(0)
    sheet = np.c_[random.random((40_000, 2)) ** [3, 1], np.zeros(40_000)]
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0.01, 0.01, 0]])
    fan = np.array([[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]])
    for surface in Surface(sheet), Surface(corners, fan):
        samples = surface.sampled(1000)
        assert np.mean(samples.points[:, 0] < 0.5) == pytest.approx(0.5, abs=0.05)
        assert np.allclose(np.abs(samples.normals[:, 2]), 1)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((FIXED, np.zeros((40, 40))), {}, "two images, or two surfaces"),
        ((FIXED, FIXED[:20]), {}, "landmarks are for fit"),
        ((FIXED, FIXED * [1, 0, 0]), {}, "on a line"),
        ((FIXED, (FIXED, np.array([[0, 1, 2000]]))), {}, "vertices that it does not have"),
        ((FIXED, FIXED), {"mask": FIXED}, "`mask` applies to images"),
        ((FIXED, FIXED), {"space": "index"}, "lps or ras"),
        ((FIXED, FIXED, LANDMARKS[:, :2], LANDMARKS[:, :2]), {}, "landmarks are 2D"),
        ((FIXED, FIXED, LANDMARKS, LANDMARKS * [-1, -1, 1]), {}, "RAS and LPS exchanged"),
        ((np.zeros((40, 40)),) * 2, {"space": "lps"}, "`space` applies to surfaces"),
    ],
)
def test_bad_input_is_refused(arguments, options, cause):
    with pytest.raises(ValueError, match=cause):
        gpw.register(*arguments, **options)
