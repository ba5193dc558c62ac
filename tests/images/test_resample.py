import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import itk_transforms as gpw
from itk_transforms.images.interpolation import INTERPOLATORS
from tests import made_up

GRID = made_up.grid(3, "left-handed")
SHAPE = GRID.size[::-1]
array = sitk.GetArrayFromImage


@pytest.fixture(scope="module")
def mapping():
    return gpw.fit(*made_up.pairs())


def texture(shape=SHAPE, seed=0, blur=1.5):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return (noise - noise.min()) / np.ptp(noise)


def through_itk(moving, mapping, method, fill):
    field = sitk.DisplacementFieldTransform(gpw.displacement_field(mapping, moving))
    return sitk.Resample(moving, moving, field, method, fill)


@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_every_pixel_type_equals_sitk_resample(mapping, kind):
    moving = GRID.image((120 * texture()).astype(kind))
    ours = array(gpw.resample(moving, mapping, moving, fill=0))
    assert ours.dtype == kind
    exact = array(through_itk(sitk.Cast(moving, sitk.sitkFloat64), mapping, sitk.sitkLinear, 0))
    assert np.isclose(ours, exact if "f" in kind else exact.round()).mean() > 0.9999


@pytest.mark.parametrize("name", INTERPOLATORS)
def test_every_interpolator_equals_sitk_resample(mapping, name):
    moving = GRID.image((255 * (texture() > 0.5)).astype("u1"))
    ours = array(gpw.resample(moving, mapping, moving, interpolator=name, fill=3))
    theirs = array(through_itk(moving, mapping, INTERPOLATORS[name], 3))
    assert np.abs(ours.astype(int) - theirs).max() <= 1


def test_blobs_at_the_moving_landmarks_land_on_the_fixed_ones():
    fixed = np.array([[30.0, 30, 40], [70, 35, 60], [45, 70, 35], [60, 60, 70], [30, 55, 65]])
    mapping, points = gpw.fit(fixed, made_up.bend(fixed), noise=0), GRID.points()
    for inverse in False, True:
        source, target = (mapping.fixed, mapping.moving)[:: 1 if inverse else -1]
        blob = np.exp(-((points - source[1]) ** 2).sum(axis=1) / 18).reshape(SHAPE)
        warped = array(gpw.resample(GRID.image(blob), mapping, GRID, inverse=inverse)).ravel()
        assert np.allclose(warped @ points / warped.sum(), target[1], atol=0.3)


def test_colour_and_time_go_channel_by_channel(mapping):
    layers = [GRID.image((255 * texture(seed=seed)).astype("u1")) for seed in range(3)]
    each = np.array([array(gpw.resample(layer, mapping, GRID, fill=9)) for layer in layers])
    colour = gpw.resample(sitk.Compose(layers), mapping, GRID, fill=9)
    assert np.array_equal(np.moveaxis(array(colour), -1, 0), each)
    series = sitk.JoinSeries(layers, 4.0, 2.5)
    warped = gpw.resample(series, mapping, series, fill=9)
    assert np.array_equal(array(warped), each)
    assert (warped.GetOrigin()[3], warped.GetSpacing()[3]) == (4, 2.5)


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_one_slice_volume_warps_as_a_picture(dimension):
    sides, flat = made_up.pairs(20, 2), made_up.grid(2)
    picture = flat.image(texture(flat.size[::-1], blur=5))
    expected = array(gpw.resample(picture, gpw.fit(*sides), picture, fill=0))
    if dimension == 3:
        sides = [np.c_[side, np.full(20, z)] for side, z in zip(sides, (7, -3), strict=True)]
    fixed, moving = sitk.JoinSeries([picture], 7.0), sitk.JoinSeries([picture], -3.0)
    warped = gpw.resample(moving, gpw.fit(*sides), fixed, fill=0)
    assert warped.GetOrigin() == fixed.GetOrigin()
    assert np.isclose(array(warped)[0], expected, atol=1e-3).mean() > 0.999


def test_progress_reaches_one(mapping):
    seen = []
    gpw.resample(GRID.image(texture()), mapping, GRID, progress=seen.append)
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_bad_requests_are_refused(mapping):
    image, flat = GRID.image(np.zeros(SHAPE, "u1")), gpw.fit([[0, 0]], [[1, 1]])
    for message, *arguments, options in [
        ("does not fit", image, mapping, image, {"fill": -1000}),
        ("interpolator must be", image, mapping, image, {"interpolator": "cubic"}),
        ("is a volume", image, flat, image, {}),
        ("mapping is 3D", image[:, :, 0], mapping, image[:, :, 0], {}),
        ("image is 2D", image[:, :, 0], mapping, image, {}),
        ("expected a Mapping", image, image, image, {}),
        ("complex", GRID.image(np.zeros(SHAPE, "c8")), mapping, image, {}),
        ("GiB", image, mapping, GRID.block([0, 0, 0], [9000] * 3), {}),
    ]:
        with pytest.raises(ValueError, match=message):
            gpw.resample(*arguments, **options)
