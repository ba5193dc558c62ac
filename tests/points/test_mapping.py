import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import itk_transforms as gpw
from itk_transforms.points.summary import summarise
from tests.made_up import bend, pairs, probes


@pytest.fixture(scope="module", params=[(2, "multiscale"), (3, "multiscale"), (3, "ard")], ids=str)
def mapping(request):
    fixed, moving = pairs(40, request.param[0])
    moving[[3, 7]] = moving[[7, 3]]
    return gpw.fit(fixed, moving, kernel=request.param[1], trusted=[0])


def test_jacobian_equals_finite_differences(mapping):
    points, steps = probes(mapping.dimension), 1e-3 * np.eye(mapping.dimension)
    columns = [(mapping(points + step) - mapping(points - step)) / 2e-3 for step in steps]
    assert np.allclose(mapping.jacobian(points), np.stack(columns, axis=-1), atol=1e-6)


def test_inverse_undoes_the_mapping_far_outside_too(mapping):
    points = 3 * probes(mapping.dimension) - 100
    assert np.allclose(mapping.inverse(mapping(points)), points, atol=1e-5)


def test_inverse_of_a_folded_warp_is_right_or_reported(recwarn):
    fixed, moving = pairs(40, 2)
    moving[:6] = np.roll(moving[:6], 1, axis=0)
    folded, targets = gpw.fit(fixed, moving, noise=0, outliers="none"), probes(2, 1000)
    folded = folded.moved(fixed, moving)  # The plain mean.
    found = folded.inverse(targets)
    lost = np.isnan(found[:, 0])
    assert lost.mean() < 0.05
    assert bool(len(recwarn)) == lost.any()
    assert np.allclose(folded(found[~lost]), targets[~lost], atol=1e-4)


def test_inverse_reports_points_that_nothing_maps_to():
    collapsed = gpw.fit(probes(2, 20), probes(2, 20) * [1, 0], kernel="ard", outliers="none")
    with pytest.warns(RuntimeWarning, match="1 of 2 points"):
        found = collapsed.inverse([[50, 0], [50, 30]])
    assert np.isnan(found).any(axis=1).tolist() == [False, True]


def test_one_point_and_no_points(mapping):
    point = probes(mapping.dimension)[:1]
    for method in mapping, mapping.inverse, mapping.jacobian, mapping.std, mapping.uncertainty:
        assert np.array_equal(method(point[0]), method(point)[0])
        assert len(method(point[:0])) == 0
    with pytest.raises(ValueError, match="must have shape"):
        mapping(np.ones((2, 5 - mapping.dimension)))


def test_very_many_points_agree_with_a_few(mapping):
    points = probes(mapping.dimension, 400_000)
    assert np.abs(mapping(points)[:500] - mapping(points[:500])).max() < 2e-3
    assert np.abs(mapping.inverse(mapping(points[:50_000])) - points[:50_000]).max() < 4e-3


@pytest.mark.parametrize("copy", ["file", "pickle"])
def test_a_copy_gives_the_same_numbers_and_cannot_be_changed(mapping, copy, tmp_path):
    mapping.save(tmp_path / "mapping.json")
    loaded = gpw.Mapping.load(tmp_path / "mapping.json")
    other = loaded if copy == "file" else pickle.loads(pickle.dumps(mapping))
    points = probes(mapping.dimension)
    for name in "__call__", "inverse", "jacobian", "std", "uncertainty":
        assert np.array_equal(getattr(other, name)(points), getattr(mapping, name)(points))
    assert other.to_json() == mapping.to_json()
    with pytest.raises(AttributeError):
        other.inliers = None
    with pytest.raises(ValueError, match="read-only"):
        other.fixed[0] = 0


def test_a_lone_pair_is_saved_as_strict_json():
    text = gpw.fit([[0, 0]], [[1, 2]]).to_json()
    assert "NaN" not in text
    assert gpw.Mapping.from_json(text)([5, 5]).tolist() == [6, 7]


def test_format_version_1_keeps_opening():
    path = Path(__file__).with_name("mapping_version_1.json")
    mapping, saved = gpw.Mapping.load(path), json.loads(path.read_text())
    point, matrix = np.array([40.0, 60.0]), np.array(saved["matrix"])
    offsets = (point - np.array(saved["fixed"])[saved["rows"]]) / np.array(saved["widths"])[:, None]
    bumps = np.einsum("rn,rnd->d", np.exp(-(offsets**2).sum(axis=-1) / 2), saved["weights"])
    assert np.allclose(mapping(point), matrix[:2, :2] @ point + matrix[:2, 2] + bumps)
    assert mapping.swaps == ((3, 7),)
    assert 0 < mapping.uncertainty(point) < 10


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "cut short"),
        (lambda text: "[]", "not a saved mapping"),
        (lambda text: text.replace('"version": 3', '"version": 9'), "upgrade gpwarp"),
        (lambda text: text.replace('"weights": [[', '"weights": [[[1], '), "damaged"),
        (lambda text: text.replace('"rows"', '"other"'), "damaged"),
        (lambda text: text.replace('"LPS"', '"RAS"'), "space is always 'LPS'"),
        (lambda text: text.replace("fixed to moving", "moving to fixed"), "direction is always"),
        (lambda text: text.replace('"rows": [', '"rows": [99, '), "damaged"),
        (lambda text: text.replace('"widths": [[', '"widths": [[-'), "widths must be positive"),
        (lambda text: text.replace('"auto"', '"some"'), "outliers must be"),
    ],
)
def test_a_damaged_file_is_refused(mapping, damage, message):
    with pytest.raises(ValueError, match=message):
        gpw.Mapping.from_json(damage(mapping.to_json()))


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_the_radius_holds_new_landmarks_as_often_as_it_claims(level):
    rng, inside = np.random.default_rng(0), []
    for seed in range(30):
        fixed = pairs(130, 2, seed=seed)[0]
        moving = bend(fixed) + 0.5 * rng.standard_t(5, (130, 2))
        fitted = gpw.fit(fixed[:30], moving[:30])
        distances = np.linalg.norm(fitted(fixed[30:]) - moving[30:], axis=1)
        inside.append(distances < fitted.uncertainty(fixed[30:], level))
    assert np.mean(inside) == pytest.approx(level, abs=0.04 if level > 0.9 else 0.07)


def test_uncertainty_grows_away_from_the_landmarks_and_wants_a_fraction(mapping):
    near, far = mapping.uncertainty([mapping.fixed[0], mapping.fixed[0] + 300])
    assert far > 3 * near
    with pytest.raises(ValueError, match="between 0 and 1"):
        mapping.uncertainty(mapping.fixed, 95)


def test_moved_follows_a_dragged_point_and_holds_the_rest(mapping):
    points = probes(mapping.dimension)
    assert np.allclose(mapping.moved(mapping.fixed, mapping.moving)(points), mapping(points))
    shifted = mapping.moved(mapping.fixed, mapping.moving + 2)
    assert np.allclose(shifted(points), mapping(points) + 2)
    assert np.array_equal(shifted.inliers, mapping.inliers)


def test_the_summary_names_rejected_and_swapped_pairs(mapping):
    lines = [each.text for each in summarise(mapping, "px", scale=0.5)]
    assert lines[0] == "Used 38 of 40 pairs."
    assert lines[2].startswith(f"Rejected 4: {2 * mapping.leave_one_out[3]:.3g} px")
    assert lines[4] == "4 and 8 look swapped."
