"""`register` from end to end, against a warp that is known in closed form."""

import pickle
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.points.summary import summarise
from tests.images.test_refine import case, inside, scan, square, texture, truth

POINTS = inside(2, 200, 7)


@cache
def plain():
    return gpw.register(case().fixed, case().moving)


def error(mapping, points=POINTS):
    return np.linalg.norm(mapping(points) - truth(points), axis=1).mean()


@pytest.mark.parametrize("dimension", [2, 3])
def test_it_needs_no_clicks_and_reports_true_progress(dimension):
    done = []
    mapping = gpw.register(case(dimension).fixed, case(dimension).moving, progress=done.append)
    assert error(mapping, inside(dimension, 200, 7)) < 0.2
    assert gpw.find_folding(mapping, case(dimension).fixed).fraction == 0
    assert (done, done[-1]) == (sorted(done), 1)
    assert np.diff(done).max() < 0.3
    assert mapping.automatic.all()
    assert not any("Leave-one-out" in line for line in [each.text for each in summarise(mapping)])


def test_an_exception_in_progress_cancels_it():
    def cancel(done):
        if done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpw.register(case().fixed, case().moving, progress=cancel)


@pytest.mark.slow
def test_unrelated_images_ask_for_clicks():
    answers = []
    for seed in 5, 7, 9:
        try:
            found = gpw.register(case().fixed, texture((160, 160), seed))
        except gpw.MatchError as error:
            answers.append(str(error))
        else:
            answers.append(" ".join(each.text for each in found.findings if each.serious))
    assert all("click a few pairs" in answer for answer in answers)
    assert sum("no more alike than unrelated" in answer for answer in answers) >= 2


def test_the_result_saves_exports_and_inverts(tmp_path):
    plain().save(tmp_path / "mapping.json")
    for copy in gpw.Mapping.load(tmp_path / "mapping.json"), pickle.loads(pickle.dumps(plain())):
        for name in "__call__", "std", "uncertainty":
            assert np.array_equal(getattr(copy, name)(POINTS), getattr(plain(), name)(POINTS))
        assert copy.images["moving"].grid.size == case().moving.GetSize()
    there = plain()(POINTS)
    assert np.allclose(plain().inverse(there), POINTS, atol=1e-4)
    for inverse, (given, expected) in enumerate([(POINTS, there), (there, POINTS)]):
        gpw.write_transform(plain(), case().fixed, tmp_path / "t.h5", inverse=bool(inverse))
        read = sitk.ReadTransform(tmp_path / "t.h5")
        found = [read.TransformPoint(point) for point in given.tolist()]
        assert np.allclose(found, expected, atol=0.1 if inverse else 1e-4)


def test_landmarks_are_used_alone_unless_refine_asks_for_the_images():
    alone = gpw.register(case().fixed, case().moving, case().x, case().y)
    assert np.array_equal(alone(POINTS), gpw.fit(case().x, case().y)(POINTS))
    both = gpw.register(case().fixed, case().moving, case().x, case().y, refine=True)
    assert error(both) < 0.2 < error(alone)
    assert np.allclose(both(case().x), case().y, atol=0.1)


def test_it_starts_from_any_transform_and_takes_a_linear_model():
    shift = sitk.TranslationTransform(2, [3, 1])
    assert error(gpw.register(case().fixed, case().moving, initial=shift)) < 0.2
    matrix = np.array([[0.8, -0.6, 64], [0.6, 0.8, -32], [0, 0, 1]])
    turned = scan(square(2), lambda points: gpw.Affine(matrix)(points).clip(-19, 179))
    rigid = gpw.register(turned, case().moving, model="rigid")
    assert np.allclose(rigid(POINTS), gpw.Affine(matrix)(POINTS), atol=0.1)
    assert np.linalg.det(rigid.matrix) == pytest.approx(1)


def test_a_later_click_is_met_at_once_by_every_route(tmp_path):
    click = np.array([[80.0, 80]])
    corrected = gpw.fit(click, truth(click + 4), initial=plain())
    field = gpw.displacement_field(corrected, case().fixed)
    gpw.write_transform(corrected, case().fixed, tmp_path / "t.h5")
    exported = sitk.ReadTransform(tmp_path / "t.h5").TransformPoint((80, 80))
    for found in corrected(click), click + field[80, 80], exported:
        assert np.allclose(found, truth(click + 4), atol=0.05)
    assert corrected.uncertainty([10, 10]) == pytest.approx(plain().uncertainty([10, 10]))


def test_a_stack_is_registered_in_its_own_proportions():
    images = [sitk.Image(case(3).fixed), sitk.Image(case(3).moving)]
    for image in images:
        image.SetSpacing([1, 1, 500])
        gpw.calibrate(image, [0.5, 0.5, 0.5])
    points = inside(3, 50, 7)
    found = gpw.register(*images)(points * [1, 1, 500]) / [1, 1, 500]
    assert np.abs(found - truth(points)).mean() < 0.2


def test_a_mask_of_a_part_keeps_its_place_when_the_images_are_brought_to_scale():
    fixed, moving = sitk.Image(case().fixed), sitk.Image(case().moving)
    fixed.SetSpacing([2, 2])
    images = [gpw.calibrate(image, 0.5) for image in (fixed, moving)]
    mapping = gpw.register(*images, mask=sitk.Cast(fixed[70:, 70:] * 0 + 1, sitk.sitkUInt8))
    assert mapping.fixed.min() > 2 * 65


def test_a_wrong_click_among_three_is_found_by_the_images():
    x, y = case().x[:3], case().y[:3].copy()
    y[2] = y[2, ::-1] / 3
    mapping = gpw.register(case().fixed, case().moving, x, y, refine=True)
    assert mapping.inliers[:3].tolist() == [True, True, False]
    assert error(mapping) < 0.2


def test_a_small_slip_is_rejected_by_the_dense_result_and_followed_if_pinned():
    x, y = case().x, case().y.copy()
    y[2, 0] += 3.5
    images = case().fixed, case().moving
    assert np.flatnonzero(~gpw.register(*images, x, y, refine=True).inliers[:6]).tolist() == [2]
    assert np.allclose(gpw.register(*images, x, y, refine=True, trusted=[2])(x[2]), y[2], atol=0.1)


def test_flipped_landmarks_are_refused():
    with pytest.raises(ValueError, match="RAS/LPS flip of the moving points"):
        gpw.register(case().fixed, case().moving, case().x, -case().y)
    assert gpw.register(case().fixed, case().moving, case().x, -case().y, check=False).inliers.all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"fixed_points": POINTS}, "both images"), ({"noise": 1}, "there are none")],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gpw.register(case().fixed, case().moving, **arguments)


def test_a_series_that_begins_blank_is_refused_for_its_first_frame():
    volume = sitk.GetImageFromArray(texture((24, 24, 24), seed=5))
    with pytest.raises(ValueError, match="first frame"):
        gpw.register(volume, sitk.JoinSeries(volume * 0, volume))
