"""A CT's padding is told from its air, and takes no part in a registration or its report."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw
from itk_transforms.images.pair import Side
from itk_transforms.images.refine.snapping import snap
from itk_transforms.voxels.padding import without_padding

RADII = np.hypot(*(np.indices((128, 128)) - 63.5))
SCENE = gaussian_filter(np.random.default_rng(0).normal(0, 2000, RADII.shape), 2.5)


def ct(values):
    return gpw.declare(sitk.GetImageFromArray(values.astype(np.int16)), "ct")


@pytest.mark.parametrize("padding", [-3024, -1024, -1000])
def test_all_beyond_the_field_of_view_is_unknown_and_air_within_it_is_not(padding):
    values = np.where(RADII > 60, padding, np.where(np.arange(128) < 30, -1000, SCENE)).round()
    found = sitk.GetArrayFromImage(without_padding(ct(values)))
    np.testing.assert_array_equal(found, np.where(RADII > 60, np.nan, values))


def test_the_padding_is_unknown_to_every_stage():
    padded = ct(np.where(RADII > 60, -3024, SCENE))
    level, marked = (Side(image).pyramid.finest for image in (padded, without_padding(padded)))
    assert np.array_equal(level.known, RADII <= 60)
    assert np.array_equal(level.values, marked.values)


@pytest.mark.parametrize(("placeholder", "kind"), [(-9999, "f4"), (65535, "u2")])
def test_a_placeholder_around_any_scan_is_unknown(placeholder, kind):
    values = np.where(RADII > 60, placeholder, SCENE + 1000).astype(kind)
    found = sitk.GetArrayFromImage(without_padding(sitk.GetImageFromArray(values)))
    np.testing.assert_array_equal(found, np.where(RADII > 60, np.nan, values))


def test_a_background_and_a_label_are_no_placeholders():
    for background, inside in (0, SCENE + 20000), (999, RADII // 20), (-0.3, 3.1):
        image = sitk.GetImageFromArray(np.where(RADII > 60, background, inside))
        assert without_padding(image) is image


def test_other_images_stay():
    padded = ct(np.where(RADII > 60, -3024, SCENE))
    in_air = ct(np.where(RADII > 60, -1024, np.where(RADII > 50, -990, SCENE)))
    for image in ct(SCENE), in_air, ct(0 * SCENE - 3024), gpw.declare(padded, "intensities"):
        assert without_padding(image) is image


def test_the_padding_s_value_changes_neither_the_warp_nor_the_report():
    moving, found = ct(np.roll(SCENE, 3, axis=1)), []
    for padding in -3024, -1000:
        fixed = ct(np.where(RADII > 50, padding, SCENE))
        found.append(gpw.evaluate(gpw.register(fixed, moving), fixed=fixed, moving=moving))
    assert found[0].to_json() == found[1].to_json()
    points = np.argwhere(RADII < 50)
    assert abs(found[0].transform(points) - points - [3, 0]).max() < 0.5


def test_a_template_is_the_mean_of_what_lies_within_each_field_of_view():
    group = gpw.build_template([ct(np.where(r < RADII, -3024, SCENE)) for r in (40, 50, 60)])
    back = gpw.resample(group.image, group.mappings[0], ct(SCENE), inverse=True)
    assert abs(sitk.GetArrayFromImage(back) - SCENE)[RADII < 48].mean() < 10


def test_a_click_beside_the_padding_snaps_to_the_anatomy_and_not_to_the_rim():
    fixed, moving = (ct(np.where(RADII > 50, -3024, np.roll(SCENE, n, axis=1))) for n in (0, 3))
    points = np.array([[19.0, 64], [40, 40], [40, 90], [80, 40], [80, 90]])
    clicks = points + np.array([3, 0])
    clicks[0] += 1, 2
    assert np.linalg.norm(snap(fixed, moving, gpw.fit(points, clicks), 0) - [22, 64]) < 0.5
