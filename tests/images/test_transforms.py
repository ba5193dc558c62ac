"""Chains, SimpleITK's transforms and sections, by every route, against ITK or point by point."""

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.points.transforms.spline import Spline
from tests import made_up

both_dimensions = pytest.mark.parametrize("dimension", [2, 3])


def of_itk(kind, dimension):
    rng, grid = np.random.default_rng(0), made_up.grid(dimension, "oblique").at_most(3000)
    if kind == "affine":
        linear = (1.1 * made_up.turn(dimension)).ravel().tolist()
        return sitk.AffineTransform(linear, [3.0] * dimension, [50.0] * dimension)
    if kind == "field":
        vectors = np.sin(grid.points() / 11).reshape(*grid.size[::-1], -1)
        return sitk.DisplacementFieldTransform(grid.image(vectors))
    if kind == "bspline":
        spline = sitk.BSplineTransformInitializer(grid.blank(sitk.sitkUInt8, 1), [4] * dimension)
        spline.SetParameters(rng.normal(0, 2, spline.GetNumberOfParameters()).tolist())
        return spline
    return sitk.CompositeTransform([of_itk(k, dimension) for k in ("affine", "bspline", "field")])


def on_grid(transform, grid):
    geometry = grid.origin.tolist(), grid.spacing.tolist(), grid.direction.ravel().tolist()
    field = sitk.TransformToDisplacementField(
        transform, sitk.sitkVectorFloat64, grid.size, *geometry
    )
    return sitk.GetArrayFromImage(field)


def worst(field, grid, function):
    """The largest error, in voxels, of the displacements on a sample of the grid."""
    rows = np.random.default_rng(0).choice(np.prod(grid.size), 2000)
    points, vectors = grid.points(rows), np.reshape(field, (-1, grid.dimension))[rows]
    return np.linalg.norm(points + vectors - function(points), axis=1).max() / grid.spacing.min()


@both_dimensions
@pytest.mark.parametrize("kind", ["affine", "field", "bspline", "composite"])
def test_simpleitks_transforms_are_taken_as_they_are(kind, dimension, tmp_path):
    given, points = of_itk(kind, dimension), 1.4 * made_up.probes(dimension) - 20
    ours = gpw.Affine(np.eye(dimension + 1)) @ given
    assert np.allclose(ours(points), [given.TransformPoint(p) for p in points.tolist()])
    assert np.array_equal(gpw.Transform.from_json(ours.to_json())(points), ours(points))
    inner = 0.3 * made_up.probes(dimension) + 35
    assert np.allclose(ours.inverse(ours(inner)), inner, atol=1e-4)
    for grid in (made_up.grid(dimension, how).at_most(20_000) for how in ("oblique", "plain")):
        field = sitk.GetArrayFromImage(gpw.displacement_field(given, grid))
        errors = np.abs(field - on_grid(given, grid)) / grid.spacing.min()
        assert np.quantile(errors, 0.999) < 0.05
    gpw.write_transform(ours, grid, tmp_path / "copy.h5")
    assert np.allclose(
        on_grid(sitk.ReadTransform(tmp_path / "copy.h5"), grid), on_grid(given, grid)
    )


def composed(kind, dimension):
    first, second = (gpw.fit(*made_up.pairs(25, dimension, seed=seed)) for seed in (0, 1))
    fixed, moving = made_up.pairs(25, dimension)
    if kind == "unfolded":
        moving[np.linalg.norm(fixed - 50, axis=1).argmin()] += 25
        mapping = gpw.fit(fixed, moving, noise=0, outliers="none")
        assert len(mapping.steps) > 1
        return mapping
    if kind == "corrected":
        return gpw.fit(fixed[:1] * 0 + 50, first(fixed[:1] * 0 + 50) + 2, initial=first)
    consensus = gpw.ransac(fixed, moving, model="affine", threshold=10)
    return {"two": second @ first, "after": second @ consensus, "before": consensus @ second}[kind]


@both_dimensions
@pytest.mark.parametrize("kind", ["two", "after", "before", "unfolded", "corrected"])
def test_a_chain_is_the_same_by_every_route(kind, dimension, tmp_path):
    chain, grid = composed(kind, dimension), made_up.grid(dimension, "left-handed").at_most(30_000)
    for inverse, function in (False, chain), (True, chain.inverse):
        field = sitk.GetArrayFromImage(gpw.displacement_field(chain, grid, inverse=inverse))
        assert worst(field, grid, function) < (0.15 if kind == "unfolded" else 0.06)
    gpw.write_transform(chain, grid, tmp_path / "chain.h5")
    assert worst(on_grid(sitk.ReadTransform(tmp_path / "chain.h5"), grid), grid, chain) < 0.2
    volumes = sitk.GetArrayFromImage(gpw.jacobian_image(chain, grid)).ravel()[::29]
    errors = volumes / np.linalg.det(chain.jacobian(grid.points()[::29])) - 1
    assert np.quantile(np.abs(errors), 0.99) < 0.05
    assert gpw.find_folding(chain, grid.at_most(2000)).fraction == 0


def test_a_chain_runs_right_to_left_and_its_jacobian_is_the_product():
    first, second, points = composed("two", 3), of_itk("affine", 3), made_up.probes(3)
    expected = [second.TransformPoint(point) for point in first(points).tolist()]
    assert np.allclose((second @ first)(points), expected)
    linear = np.reshape(second.GetMatrix(), (3, 3))
    assert np.allclose((second @ first).jacobian(points), linear @ first.jacobian(points))
    assert np.allclose((first.inverted() @ first)(points), points, atol=1e-5)
    with pytest.raises(ValueError, match="2D transform cannot follow a 3D one"):
        of_itk("affine", 2) @ first


@pytest.mark.parametrize("model", ["rigid", "similarity", "affine"])
def test_a_linear_model_is_exported_as_a_plain_affine(model, tmp_path):
    mapping, grid = gpw.fit(*made_up.pairs(), model=model), made_up.grid(3)
    for inverse, function in (False, mapping), (True, mapping.inverse):
        gpw.write_transform(mapping, grid, tmp_path / "plain.tfm", inverse=inverse)
        read = sitk.ReadTransform(tmp_path / "plain.tfm")
        assert read.GetName() == "AffineTransform"
        assert np.allclose(read.TransformPoint((900, -700, 5)), function([900, -700, 5]))


def test_our_own_itk_transform_is_taken_back():
    mapping, grid = gpw.fit(*made_up.pairs(20, 2)), made_up.grid(2)
    image = grid.image(np.sin(grid.points()[:, 0] / 9).reshape(grid.size[::-1]))
    for transform in (
        (ours := gpw.GaussianProcessTransform(mapping, grid)),
        sitk.CompositeTransform(ours),
    ):
        difference = gpw.resample(image, transform, grid) - gpw.resample(image, mapping, grid)
        assert np.quantile(np.abs(sitk.GetArrayFromImage(difference)), 0.99) < 2e-3


@pytest.mark.parametrize("model", ["deformable", "affine"])
def test_a_section_reads_the_volume_on_its_own_pixels(model):
    def truth(points):
        dome = 3 * np.sin(points[:, 0] / 30) * (model == "deformable")
        return np.c_[points / 2 - 25, dome] @ made_up.turn(3, 1).T + 50

    clicks, points = np.split(made_up.probes(2), [25])
    mapping, picture = gpw.fit(clicks, truth(clicks), model=model), made_up.grid(2)
    assert np.abs(mapping(points) - truth(points)).mean() < 0.05
    assert np.allclose(mapping.inverse(mapping(points)), points, atol=1e-4)
    assert mapping.jacobian(points).shape == (len(points), 3, 2)
    assert np.array_equal(gpw.Mapping.from_json(mapping.to_json())(points), mapping(points))
    volume = gpw.Grid.around(np.array([[0.0] * 3, [100.0] * 3]), 4)
    coordinates = volume.image(volume.points().reshape(*volume.size[::-1], 3))
    read = gpw.resample(coordinates, mapping, picture, interpolator="linear")
    assert read.GetSize() == picture.size
    assert np.allclose(
        sitk.GetArrayFromImage(read).reshape(-1, 3), mapping(picture.points()), atol=0.01
    )
    assert gpw.find_folding(mapping, picture).fraction == 0
    assert gpw.uncertainty_image(mapping, picture).GetSize() == picture.size


def test_a_stretch_that_is_still_at_the_one_nearest_sample_is_not_left_out():
    corners = np.array([[0.0, 0], [90, 0], [0, 20], [90, 20]])
    squeeze = gpw.Affine(np.diag([1, 0.25, 1]))
    chain = squeeze.inverted() @ gpw.fit(corners, corners) @ squeeze
    grid = gpw.Grid((9, 9), np.full(2, -384.0), np.full(2, 96.0), np.eye(2))
    assert abs(sitk.GetArrayFromImage(gpw.displacement_field(chain, grid))).max() < 1


@pytest.mark.filterwarnings("error")
def test_the_rim_of_a_field_is_not_taken_for_a_fold():
    field = sitk.GetImageFromArray(np.tile([4.0, 0], (30, 30, 1)), isVector=True)
    ramp = sitk.GetImageFromArray(np.tile(np.arange(30.0) + 0.5, (30, 1)))
    back = gpw.resample(ramp, sitk.DisplacementFieldTransform(field), ramp, inverse=True)
    row = sitk.GetArrayFromImage(back)[15]
    np.testing.assert_allclose(row, np.r_[[0] * 4, np.arange(26) + 0.5], atol=0.05)


def test_a_small_correction_is_exported_as_a_small_spline(tmp_path):
    first, click = gpw.fit(*made_up.pairs()), np.array([[50.0, 50, 50]])
    corrected, grid = gpw.fit(click, first(click) + 0.3, initial=first), made_up.grid(3)
    for name, mapping in ("first", first), ("corrected", corrected):
        gpw.write_transform(mapping, grid, tmp_path / f"{name}.h5")
    sizes = [(tmp_path / f"{name}.h5").stat().st_size for name in ("first", "corrected")]
    assert sizes[1] < sizes[0] + 4e6
    read, points = sitk.ReadTransform(tmp_path / "corrected.h5"), 45 + made_up.probes(3) / 10
    assert np.allclose(
        [read.TransformPoint(p) for p in points.tolist()], corrected(points), atol=0.05
    )


@pytest.mark.parametrize("shift", [-3.0, 3.0])
def test_a_fields_inverse_at_its_rim(shift):
    """The field pushes over one end, where its own point is taken, and opens a gap at the other."""
    vectors = sitk.GetImageFromArray(np.tile([shift, 0.0], (11, 11, 1)), isVector=True)
    transform = gpw.Affine(np.eye(3)) @ sitk.DisplacementFieldTransform(vectors)
    over, gap, far = ([[5 + side * np.sign(shift), 5]] for side in (7, -4, 20))
    assert np.allclose(transform.inverse(over), np.subtract(over, [shift, 0]))
    assert np.allclose(transform.inverse(far), far)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        assert np.isnan(transform.inverse(gap)).all()
    bridged = gpw.displacement_field(transform, sitk.Image(11, 11, sitk.sitkUInt8), inverse=True)
    assert np.allclose(sitk.GetArrayFromImage(bridged), [-shift, 0], atol=0.05)


def test_a_warp_in_a_stacks_true_proportions_is_sampled_as_finely_as_any():
    depth = gpw.Affine(np.diag([1, 1, 8, 1]))
    chain = depth.inverted() @ gpw.fit(*made_up.pairs(60), noise=0) @ depth
    grid = gpw.Grid((100, 100, 13), np.zeros(3), np.ones(3), np.eye(3))
    for inverse, function in (False, chain), (True, chain.inverse):
        field = sitk.GetArrayFromImage(gpw.displacement_field(chain, grid, inverse=inverse))
        assert worst(field, grid, function) < 0.03


def test_faint_detail_of_a_spline_is_not_lost_between_coarse_samples():
    nodes = gpw.Grid((40, 40, 40), np.zeros(3), np.full(3, 2.0), np.eye(3))
    ripples = np.random.default_rng(0).normal(0, 0.1, (40, 40, 40, 3))
    chain = Spline(np.eye(4), nodes, ripples) @ gpw.Affine(np.diag([1.01, 1, 1, 1]))
    grid = gpw.Grid((60, 60, 60), np.full(3, 9.0), np.ones(3), np.eye(3))
    assert worst(sitk.GetArrayFromImage(gpw.displacement_field(chain, grid)), grid, chain) < 0.03
