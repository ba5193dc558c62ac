"""`evaluate` against closed forms and SimpleITK's own measures."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw
from itk_transforms.images.diagnosis import Reading

POINTS = np.random.default_rng(0).uniform(-20, 20, (12, 3))
TURN = sitk.Euler3DTransform([0, 0, 0], 0.15, -0.1, 0.2, [5, -4, 3])
FLIP = gpw.Affine(np.diag([-1, -1, 1, 1]))


def through(transform, points):
    return np.array([transform.TransformPoint(point) for point in points.tolist()])


def grid(size, spacing):
    spacing = np.array(spacing, float)
    return gpw.Grid(size, -spacing * np.subtract(size, 1) / 2, spacing, np.eye(len(size)))


def on(where, values):
    return where.image(values.reshape(*where.size[::-1], *values.shape[1:]))


def field(where, function):
    return sitk.DisplacementFieldTransform(on(where, function(where.points())))


def texture(where):
    noise = np.random.default_rng(0).normal(size=where.size[::-1])
    return where.image(gaussian_filter(noise, 2).astype(np.float32) + 1)


def test_the_errors_are_those_of_each_pair():
    offsets = np.random.default_rng(1).normal(size=POINTS.shape)
    moving = through(TURN, POINTS) - offsets
    found = gpw.evaluate(TURN, POINTS, moving)
    lengths = np.linalg.norm(offsets, axis=1)
    np.testing.assert_allclose(found.landmarks.offsets, offsets, atol=1e-9)
    record = json.loads(found.to_json())["landmarks"]
    assert record["after"]["std"] == pytest.approx(lengths.std(ddof=1))
    assert record["before"]["mean"] == pytest.approx(np.linalg.norm(moving - POINTS, axis=1).mean())
    assert [pair["after"] for pair in record["pairs"]] == pytest.approx(lengths)
    assert f"({lengths.argmax() + 1})" in found.summary()[0] and found.diagnosis is None


def test_a_fits_own_landmarks_are_no_test_of_it():
    moving = through(TURN, POINTS)
    found = gpw.evaluate(gpw.fit(POINTS[:8], moving[:8]), POINTS[5:].round(4), moving[5:])
    again = gpw.fit(POINTS, moving, initial=found.transform, model="affine")
    assert "flatters" in " ".join(gpw.evaluate(again).summary())
    assert "fitted to 3 of the 7 landmarks" in " ".join(found.summary())


@pytest.mark.parametrize(
    ("spoiled", "reading"),
    [
        (TURN.GetInverse(), Reading(exchanged=True)),
        (FLIP @ TURN @ FLIP, Reading(("fixed", "moving"))),
        (FLIP @ TURN, Reading(("moving",))),
        (FLIP @ TURN.GetInverse() @ FLIP, Reading(("fixed", "moving"), exchanged=True)),
    ],
)
def test_landmarks_show_a_transform_that_is_backwards_or_flipped(spoiled, reading):
    moving = through(TURN, POINTS) + np.random.default_rng(1).normal(0, 1, POINTS.shape)
    found = gpw.evaluate(spoiled, POINTS, moving)
    assert found.diagnosis.readings == (reading,) and reading.text in found.summary()[0]


def test_images_alone_show_it_too():
    fixed = texture(grid((40, 40, 40), (2, 2, 2)))
    images = {"fixed": fixed, "moving": sitk.Resample(fixed, TURN.GetInverse())}
    assert gpw.evaluate(TURN, **images).diagnosis is None
    assert gpw.evaluate(TURN.GetInverse(), **images).diagnosis.readings[0].exchanged


@pytest.mark.parametrize("seed", range(5))
def test_a_poor_transform_is_not_taken_for_a_misread_one(seed):
    moving = POINTS + np.random.default_rng(seed).normal(0, 1, POINTS.shape)
    found = gpw.evaluate(TURN, POINTS, moving)
    assert found.diagnosis is None and "less well than no transform" in found.summary()[0]


def test_a_harmful_field_is_not_taken_for_a_flipped_one():
    where = replace(grid((30, 30, 30), (2, 2, 2)), origin=np.full(3, 50.0))
    image, wild = texture(where), field(where, lambda p: 8 * np.sin(p[:, ::-1] / 9))
    assert gpw.evaluate(wild, fixed=image, moving=image).diagnosis is None
    assert gpw.evaluate(wild, POINTS + 80, POINTS + 80.1).diagnosis is None


def test_a_transform_that_misses_the_moving_image_is_named():
    image, away = texture(grid((30, 30), (2, 2))), sitk.TranslationTransform(2, [500, 0])
    assert "outside the moving" in gpw.evaluate(away, fixed=image, moving=image).summary()[0]


def test_lungs_that_are_open_to_the_air_count_as_anatomy():
    where = grid((40, 40, 20), (1, 1, 1))
    tube = abs(np.linalg.norm(where.points()[:, :2], axis=1) - 14) < 3
    found = gpw.evaluate(TURN, fixed=on(where, np.where(tube, 0, -1000).astype(np.int16)))
    assert found.anatomy[20, 20, 10] and not found.anatomy[0, 0, 10]


def test_the_jacobian_and_the_folded_volume_of_a_wave():
    where, k = grid((200, 10, 8), (0.5, 2, 3)), 2 * np.pi / 50
    wave = field(where, lambda p: np.outer(2 / k * np.sin(k * p[:, 0]), [1, 0, 0]))
    found = gpw.evaluate(wave, fixed=where)  # 1 + 2 cos(k x) is negative a third of the time.
    assert (found.jacobian.lowest, found.jacobian.highest) == pytest.approx((-1, 3), abs=0.03)
    assert found.jacobian.folded_volume == pytest.approx(100 * 20 * 24 / 3, rel=0.05)
    assert abs(found.jacobian.worst[0]) == pytest.approx(25, abs=1)
    assert "folds in 3" in found.summary()[0]


def test_the_edge_of_a_field_is_no_change_of_volume():
    where = grid((20, 20, 10), (1, 1, 2))
    assert (
        gpw.evaluate(field(where, lambda p: 0 * p + 10), fixed=where).jacobian.span
        == "1 everywhere"
    )


@pytest.mark.parametrize("side", ["fixed", "moving"])
def test_a_2d_transform_is_not_judged_on_a_volume(side):
    with pytest.raises(ValueError, match=f"2D, but the {side} image is a volume"):
        gpw.evaluate(sitk.TranslationTransform(2), **{side: grid((9, 9, 9), (1, 1, 1))})


def test_a_mirror_is_named_and_is_no_fold():
    found = gpw.evaluate(gpw.Affine(np.diag([-2, 1, 1])))
    assert found.jacobian.folded_fraction == 0 and "mirror" in found.summary()[0]


def test_a_section_has_its_change_of_area():
    tilted = gpw.Affine([[2, 0, 0], [0, 3, 0], [0, 4, 0], [0, 0, 1]])
    assert gpw.evaluate(tilted, fixed=grid((9, 9), (1, 1))).jacobian.median == pytest.approx(10)


def test_inverse_consistency_is_what_the_way_back_misses():
    back = sitk.CompositeTransform([sitk.TranslationTransform(3, [0, 3, 4]), TURN.GetInverse()])
    where = grid((9, 9, 9), (5, 5, 5))
    missed = gpw.evaluate(TURN, fixed=where, backward=back).consistency
    assert missed.independent and missed.distances.mean == pytest.approx(5)
    assert gpw.evaluate(TURN, fixed=where).consistency.distances.largest < 1e-9


def balls(where, *radii):
    distances = (np.linalg.norm(where.points() - [x, 0, 0], axis=1) for x in (-20, 20))
    return [on(where, (d < r).astype(np.uint8)) for d, r in zip(distances, radii, strict=True)]


def test_overlap_and_surface_distance_agree_with_itk():
    where, shift = grid((80, 40, 20), (1, 1, 2)), sitk.TranslationTransform(3, [3, 0, 0])
    first, second = balls(where, 12, 9), balls(where, 10, 9)
    fixed, moving = first[0] + 7 * first[1], sitk.Resample(second[0] + 7 * second[1], shift)
    found = gpw.evaluate(shift.GetInverse(), fixed_labels=fixed, moving_labels=moving)
    smaller, same = found.overlaps
    assert (same.name, same.after.dice, same.after.surface.largest) == ("7", 1, 0)
    assert smaller.after.dice == pytest.approx(2 * 10**3 / (10**3 + 12**3), abs=0.02)
    assert smaller.after.surface.mean == pytest.approx(2, abs=0.25)
    overlap, hausdorff = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    overlap.Execute(fixed, moving)
    hausdorff.Execute(fixed == 7, moving == 7)
    assert same.before.dice == pytest.approx(overlap.GetDiceCoefficient(7))
    assert same.before.surface.largest == pytest.approx(hausdorff.GetHausdorffDistance())


def test_structures_pair_by_name_and_none_is_lost_in_silence():
    left, right = balls(grid((40, 20, 20), (2, 2, 2)), 12, 9)
    fixed, moving = {"GTV": left, "Cord": right, "Lung": left}, {"gtv ": left, "cord": right}
    away = sitk.TranslationTransform(3, [-45, 0, 0])
    found = gpw.evaluate(away, fixed_labels=fixed, moving_labels=moving)
    assert [(o.name, o.before.dice, o.after.dice) for o in found.overlaps] == [
        ("GTV", 1, 0),
        ("Cord", 1, 0),
    ]
    assert found.unpaired == ("Lung",)
    assert json.loads(found.to_json())["overlap"][1]["after"]["surface_distance"] is None


@pytest.mark.parametrize("size", [(200, 160), (200, 160, 1), (60, 56, 50)])
def test_the_first_region_is_where_the_warp_is_wrong_whatever_the_contrast(size):
    where = grid(size, [1] * len(size))
    fixed, centre = texture(where), np.array([12, -9, 0])[: len(size)]
    images = {"fixed": fixed, "moving": 5 - fixed * fixed}
    width, along = size[0] / 12, np.eye(len(size))[0]
    bump = field(
        where,
        lambda p: np.outer(4 * np.exp(-((p - centre) ** 2).sum(axis=1) / (2 * width**2)), along),
    )
    assert gpw.evaluate(gpw.Affine(np.eye(len(size) + 1)), **images).disagreement.regions == ()
    first, *_ = gpw.evaluate(bump, **images).disagreement.regions
    assert np.linalg.norm(first.centre - centre) < 1.5 * width


def test_a_lesion_that_lies_far_out_of_line_comes_before_a_slip_at_the_border():
    tissue = gaussian_filter(np.random.default_rng(0).normal(size=(660, 890)), 3)
    fixed, moving = tissue.copy(), tissue.copy()
    moving[:60] = np.roll(tissue[:60], 6, axis=1)
    y, x = np.indices(tissue.shape)
    fixed[np.hypot(x - 400, y - 300) < 25] = moving[np.hypot(x - 511, y - 300) < 25] = 2
    found = gpw.evaluate(gpw.Affine(np.eye(3)), fixed=fixed, moving=moving)
    first, second, *_ = found.disagreement.regions
    assert np.linalg.norm(first.centre - [400, 300]) < first.radius / 2 and second.centre[1] < 60
    np.testing.assert_allclose(first.shift, [111, 0], atol=9)


@pytest.mark.parametrize(("size", "radius", "apart"), [((400, 400), 12, 50), ((64,) * 3, 4, 9)])
def test_a_faint_lesion_is_found_amid_tissue_that_is_in_line(size, radius, apart):
    tissue = gaussian_filter(np.random.default_rng(0).normal(size=size), 1.5)
    centre, shift, images = np.divide(size, 2), apart * np.eye(len(size))[0], {}
    for side, place in ("fixed", centre), ("moving", centre + shift):
        lesion = np.linalg.norm(np.indices(size).T - place, axis=-1) < radius
        images[side] = grid(size, [1] * len(size)).image(np.where(lesion, 4, tissue / tissue.std()))
    found = gpw.evaluate(gpw.Affine(np.eye(len(size) + 1)), **images)
    first, *_ = found.disagreement.regions
    assert np.linalg.norm(found.domain.to_index(first.centre) - centre) < first.radius
    np.testing.assert_allclose(first.shift, shift, atol=radius / 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"fixed_points": POINTS}, "both images"),
        ({"fixed_points": POINTS[:, :2], "moving_points": POINTS[:, :2]}, "are 2D"),
        ({"fixed": grid((9, 9), (1, 1))}, "image is 2D"),
        ({"backward": sitk.TranslationTransform(2)}, "backward transform is 2D"),
        ({"moving_labels": {}}, "both images"),
        ({"fixed_labels": {"a": np.eye(3)}, "moving_labels": {"b": np.eye(3)}}, "in common: a, b"),
        (dict.fromkeys(["fixed_labels", "moving_labels"], texture(grid((9,) * 3, [1] * 3))), "map"),
        ({"mask": sitk.Image(4, 4, 4, sitk.sitkUInt8)}, "empty"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        gpw.evaluate(TURN, **arguments)
