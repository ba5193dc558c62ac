"""Every way to apply a mapping agrees with `mapping(points)` to 0.05 voxel."""

import copy
import pickle

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.images import field, spline
from tests import made_up

CASES = [(2, "multiscale", None), (2, "ard", None), (3, "multiscale", 0), (3, "ard", None)]


@pytest.fixture(scope="module", params=CASES, ids=str)
def mapping(request):
    dimension, kernel, noise = request.param
    return gpw.fit(*made_up.pairs(30, dimension), kernel=kernel, noise=noise)


@pytest.fixture(params=["plain", "oblique", "left-handed"])
def grid(request, mapping):
    return made_up.grid(mapping.dimension, request.param)


def misses(vectors, grid, function):
    """The largest error of a field, in voxels, on a sample of them."""
    rows = np.random.default_rng(0).choice(np.prod(grid.size), 1500)
    mapped = grid.points(rows) + sitk.GetArrayFromImage(vectors).reshape(-1, grid.dimension)[rows]
    return np.linalg.norm(mapped - function(grid.points(rows)), axis=1).max() / grid.spacing.min()


def sampled_by_itk(transform, grid):
    geometry = grid.origin.tolist(), grid.spacing.tolist(), grid.direction.ravel().tolist()
    return sitk.TransformToDisplacementField(
        transform, sitk.sitkVectorFloat64, grid.size, *geometry
    )


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("route", ["field", "transform", "spline"])
def test_routes_agree(mapping, grid, route, inverse):
    if route == "field":
        vectors = gpw.displacement_field(mapping, grid, inverse=inverse)
    elif route == "spline":
        vectors = sampled_by_itk(
            spline.to_sitk(spline.exported(field.directed(mapping, inverse), grid)), grid
        )
    else:
        vectors = sampled_by_itk(gpw.GaussianProcessTransform(mapping, grid, inverse=inverse), grid)
    assert misses(vectors, grid, mapping.inverse if inverse else mapping) < 0.05


def test_resampling_reads_the_moving_image_at_the_mapped_points(mapping, grid):
    source = made_up.grid(mapping.dimension, "oblique")
    source = source.block(-np.array(source.size) // 2, 2 * np.array(source.size))
    coordinates = source.image(source.points().reshape(*source.size[::-1], -1))
    read = sitk.GetArrayFromImage(gpw.resample(coordinates, mapping, grid))
    assert misses(grid.image(read - grid.points().reshape(read.shape)), grid, mapping) < 0.05


def test_a_field_in_parts_equals_the_whole(mapping, grid, monkeypatch):
    whole = sitk.GetArrayFromImage(gpw.displacement_field(mapping, grid))
    monkeypatch.setattr(field, "_MOST_NODES", 10)
    monkeypatch.setattr(field, "_BLOCK", {2: (130, 90), 3: (30, 25, 20)})
    assert np.allclose(
        sitk.GetArrayFromImage(gpw.displacement_field(mapping, grid)), whole, atol=5e-3
    )


def test_the_transform_is_right_beyond_its_domain(mapping):
    grid = made_up.grid(mapping.dimension)
    transform, far = gpw.GaussianProcessTransform(mapping, grid), grid.corners[0] - 40
    assert not transform.domain.contains(far)
    assert np.allclose(transform.TransformPoint(far), mapping(far))
    assert np.allclose(transform.GetInverse().TransformPoint(mapping(far)), far, atol=1e-4)
    transform.AddTransform(sitk.TranslationTransform(grid.dimension, [1.0] * grid.dimension))
    assert np.allclose(transform.TransformPoint(grid.origin), mapping(grid.origin + 1), atol=0.1)
    assert np.allclose(transform.TransformPoint(far), mapping(far + 1))


@pytest.mark.parametrize("inverse", [False, True])
def test_itk_filters_get_the_mapping_around_a_small_crop_and_far_beyond(mapping, inverse):
    whole = made_up.grid(mapping.dimension, "oblique")
    crop = whole.block(np.array(whole.size) // 3, np.array(whole.size) // 3)
    transform = gpw.GaussianProcessTransform(mapping, crop, inverse=inverse)
    for zoom in 1, 3, 20:
        grid = gpw.Grid.around(50 + zoom * (whole.corners - 50), 8 * zoom)
        vectors = sampled_by_itk(transform, grid)
        voxels = misses(vectors, grid, mapping.inverse if inverse else mapping)
        assert voxels * grid.spacing.min() < 0.5 * zoom


def test_simpleitk_takes_the_transform_as_it_is(mapping, tmp_path):
    grid = made_up.grid(mapping.dimension, "oblique")
    transform = gpw.GaussianProcessTransform(mapping, grid)
    sitk.WriteTransform(transform, tmp_path / "transform.h5")
    for other in (
        sitk.ReadTransform(tmp_path / "transform.h5"),
        sitk.CompositeTransform([sitk.AffineTransform(grid.dimension), transform]),
        pickle.loads(pickle.dumps(transform)),
        copy.deepcopy(transform),
    ):
        assert misses(sampled_by_itk(other, grid), grid, mapping) < 0.05
    moving = grid.image(np.sin(grid.points()[:, 0] / 9).reshape(grid.size[::-1]))
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMeanSquares()
    method.SetMovingInitialTransform(transform)
    method.SetInitialTransform(sitk.TranslationTransform(grid.dimension))
    assert method.MetricEvaluate(gpw.resample(moving, mapping, grid), moving) < 1e-3


@pytest.mark.slow
def test_itk_takes_it_too(mapping):
    itk = pytest.importorskip("itk")
    grid = made_up.grid(mapping.dimension, "left-handed")
    moving = grid.image(np.sin(grid.points()[:, 0] / 9).reshape(grid.size[::-1]).astype("f4"))
    image = itk.image_from_array(sitk.GetArrayFromImage(moving))
    image.SetOrigin(moving.GetOrigin())
    image.SetSpacing(moving.GetSpacing())
    image.SetDirection(itk.matrix_from_array(grid.direction.copy()))
    transform = gpw.GaussianProcessTransform(mapping, moving)
    warped = itk.resample_image_filter(
        image, transform=transform.to_itk(), reference_image=image, use_reference_image=True
    )
    assert np.allclose(warped, sitk.GetArrayFromImage(sitk.Resample(moving, transform)), atol=1e-4)


def test_a_spline_grows_with_the_warp_not_the_image(mapping, monkeypatch):
    coarse = made_up.grid(mapping.dimension)
    fine = coarse.coarsened(np.full(mapping.dimension, 0.25))
    sizes = [np.prod(spline.spline_of(mapping, grid).grid.size) for grid in (coarse, fine)]
    assert sizes[1] < 4 * sizes[0]
    monkeypatch.setattr(spline, "_MOST_NODES", 5**mapping.dimension)
    with pytest.warns(RuntimeWarning, match="finer detail"):
        spline.spline_of(mapping, fine)
