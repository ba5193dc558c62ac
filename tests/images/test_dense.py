"""The dense stage, on known warps. ITK evaluates its splines, and scipy makes the images."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

import itk_transforms as gpw
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.pair import Pair
from itk_transforms.images.spline import to_sitk
from itk_transforms.images.steps import run_to_end
from itk_transforms.points.process.posterior import Prior
from itk_transforms.voxels.grid import Grid


def texture(grid, seed=0):
    noise = np.random.default_rng(seed).normal(size=grid.size[::-1])
    voxels = sum(s * ndimage.gaussian_filter(noise, s / grid.spacing[::-1]) for s in (1.5, 4))
    return grid.image((voxels / voxels.std()).astype(np.float32))


def square(side=128):
    return Grid((side, side), np.zeros(2), np.ones(2), np.eye(2))


def waves(points):
    return points + 2.5 * np.sin(np.roll(points, 1, axis=1) / 14)


def seen_through(function, moving, grid):
    """The fixed image that `function` registers with `moving`."""
    index = Grid.of(moving).to_index(function(grid.points())).T[::-1]
    voxels = ndimage.map_coordinates(sitk.GetArrayFromImage(moving), index, mode="nearest")
    return grid.image(voxels.reshape(grid.size[::-1]))


def through_corners(grid, function=lambda points: points):
    return gpw.fit(grid.corners, function(grid.corners))


def run(fixed, moving, *starts, mask=None, **options):
    fractions, pair = [], Pair.of(fixed, moving, mask, starts[0].dimension)
    result = run_to_end(dense_steps(pair, starts, **options), fractions.append)
    assert fractions == sorted(fractions) and fractions[0] >= 0 and fractions[-1] == 1
    return result


def mapped(result, points):
    transform = to_sitk([result.spline])
    return np.array([transform.TransformPoint(point) for point in points.tolist()])


def inner(grid, count=300):
    shares = np.random.default_rng(1).uniform(0.15, 0.85, (count, grid.dimension))
    return grid.to_physical(shares * (np.array(grid.size) - 1))


def errors(result, function, points):
    return np.linalg.norm(mapped(result, points) - function(points), axis=1)


def half_inverted(voxels):
    return voxels * np.tanh((np.arange(voxels.shape[1], dtype=np.float32) - 60) / 4)


@pytest.mark.parametrize(
    "contrast",
    [
        lambda v: v,
        lambda v: 1000 - 50 * v,
        half_inverted,
        lambda v: np.stack([v, -v, 0 * v], axis=-1),
    ],
    ids=["same", "inverted", "half inverted", "colours of one brightness"],
)
def test_finds_a_known_warp(contrast):
    grid = square()
    moving = texture(grid)
    fixed = grid.image(contrast(sitk.GetArrayFromImage(seen_through(waves, moving, grid))))
    result = run(fixed, moving, through_corners(grid))
    found = errors(result, waves, inner(grid))
    assert found.mean() < 0.35
    assert np.mean(found < result.uncertainty(inner(grid))) > 0.9


def test_the_same_image_is_followed_closely_from_a_start_that_is_rough():
    grid = square()
    moving, points = sitk.SmoothingRecursiveGaussian(texture(grid), 1), grid.coarsened(16).points()
    start = gpw.fit(points, (points + waves(points)) / 2)
    result = run(seen_through(waves, moving, grid), moving, start)
    assert errors(result, waves, inner(grid)).mean() < 0.05


def test_volumes_in_any_pose_with_thick_slices():
    turn = Rotation.from_rotvec([0.4, -2.0, 0.9]).as_matrix()
    grid = Grid((56, 56, 24), np.array([10.0, -40, 7]), np.array([1, 1, 2.5]), turn)
    linear = 1.6 * Rotation.from_rotvec([1.0, 0.3, 2]).as_matrix() @ np.diag([1, -1, 1])
    moving = texture(Grid.around(grid.corners @ linear.T, 1.7))

    def truth(points):
        return waves(points) @ linear.T

    start = through_corners(grid, lambda points: points @ linear.T)
    result = run(seen_through(truth, moving, grid), moving, start)
    assert errors(result, truth, inner(grid)).mean() < 0.6


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_volume_of_one_slice(dimension):
    grid = square()
    moving = texture(grid)
    images = [sitk.JoinSeries([image]) for image in (seen_through(waves, moving, grid), moving)]
    corners = np.c_[grid.corners, np.zeros(4)][:, :dimension]
    points = np.c_[inner(grid), np.zeros(300)][:, :dimension]
    found = mapped(run(*images, gpw.fit(corners, corners)), points)
    assert np.linalg.norm(found[:, :2] - waves(points[:, :2]), axis=1).mean() < 0.3
    assert np.abs(found[:, 2:]).sum() < 1e-3


def test_an_outline_counts_but_does_not_drag_inverted_images_along():
    grid = square()
    radii = np.linalg.norm(grid.points() - 64, axis=1).reshape(128, 128)
    start, voxels = through_corners(grid), sitk.GetArrayFromImage(texture(grid))
    plain = [grid.image((radii < radius).astype(np.uint8)) for radius in (44, 47)]
    stripped = grid.image((5 + voxels) * (radii < 44)), grid.image((5 - voxels) * (radii < 47))
    rim = grid.points()[np.abs(radii.ravel() - 44) < 0.3]
    assert np.abs(np.linalg.norm(mapped(run(*plain, start), rim) - 64, axis=1) - 47).mean() < 0.5
    assert errors(run(*stripped, start), start, rim).mean() < 1.5


def test_each_place_takes_the_start_that_is_right_there():
    def apart(points):
        return points + np.outer(np.tanh((points[:, 1] - 96) / 15), [14, 0])

    grid = square(192)
    moving, points = sitk.DiscreteGaussian(texture(grid), 0.5), inner(grid)
    moving = moving - sitk.SmoothingRecursiveGaussian(moving, 3)  # No coarse detail leads the way.
    starts = [through_corners(grid, lambda p, x=x: p + np.array([x, 0])) for x in (14, -14)]
    far = points[np.abs(points[:, 1] - 96) > 45]
    fixed = seen_through(apart, moving, grid)
    assert errors(run(fixed, moving, starts[0]), apart, far).mean() > 5
    assert errors(run(fixed, moving, *starts), apart, far).mean() < 0.3


def test_exchanging_the_images_gives_the_inverse():
    grid = square()
    moving, points, start = texture(grid), inner(grid), through_corners(grid)
    fixed = seen_through(waves, moving, grid) + texture(grid, seed=1) * 0.7
    there, back = (
        run(*images, start, backward=[start]) for images in ((fixed, moving), (moving, fixed))
    )
    assert errors(there, waves, points).mean() > 0.3
    assert np.linalg.norm(mapped(back, mapped(there, points)) - points, axis=1).mean() < 0.12


def test_a_difference_in_sharpness_is_no_displacement():
    grid = square()
    sharp = grid.image(np.tanh(3 * sitk.GetArrayFromImage(texture(grid))))
    result = run(sitk.SmoothingRecursiveGaussian(sharp, 1.5), sharp, through_corners(grid))
    assert errors(result, lambda points: points, inner(grid)).mean() < 0.06


def test_a_lesion_that_only_one_image_shows_does_not_pull():
    grid = square()
    moving = texture(grid)
    fixed = sitk.GetArrayFromImage(seen_through(waves, moving, grid))
    distances = np.linalg.norm(grid.points() - 64, axis=1)
    fixed[distances.reshape(fixed.shape) < 16] = -6
    result = run(grid.image(fixed), moving, through_corners(grid, waves))
    assert errors(result, waves, grid.points()[distances < 24]).mean() < 0.8


def test_values_in_a_relation_that_has_no_sign():
    grid = square()
    moving = sitk.SmoothingRecursiveGaussian(texture(grid), 1)
    fixed = np.abs(sitk.GetArrayFromImage(seen_through(waves, moving, grid)))
    result = run(grid.image(fixed), moving, through_corners(grid))
    assert errors(result, waves, inner(grid)).mean() < 0.8


def test_a_stain_that_only_one_image_has_does_not_pull():
    grid = square()
    moving, other = texture(grid), sitk.GetArrayFromImage(texture(grid, seed=1))
    shared = sitk.GetArrayFromImage(seen_through(waves, moving, grid))
    fixed = grid.image(np.stack([shared + 3 * other, 3 * other, shared - 3 * other], axis=-1))
    assert errors(run(fixed, moving, through_corners(grid)), waves, inner(grid)).mean() < 0.2


def test_organs_slide():
    def slip(points):
        return points + np.where(points[:, 1:] < 64, [3, 0], [-3, 0])

    grid = square()
    moving, points = texture(grid), inner(grid)
    result = run(seen_through(slip, moving, grid), moving, through_corners(grid))
    assert errors(result, slip, points[np.abs(points[:, 1] - 64) > 5]).max() < 0.6


def least_determinant(result, grid):
    fine = grid.coarsened(0.25)
    geometry = fine.origin.tolist(), fine.spacing.tolist(), fine.direction.ravel().tolist()
    field = sitk.TransformToDisplacementField(
        to_sitk([result.spline]), sitk.sitkVectorFloat64, fine.size, *geometry
    )
    return sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(field)).min()


def test_never_folds_though_the_images_and_the_start_do():
    def fold(points):
        return points + [9, 0] * np.sin(points[:, :1] / 6)

    grid = square(96)
    moving, points = texture(grid), grid.coarsened(6).points()
    prior = Prior.learn("multiscale", points, fold(points), None)
    start = prior.given(points, fold(points), prior.variances(None, points.shape)).mean()
    assert np.linalg.det(start.jacobian(points)).min() < 0
    assert least_determinant(run(seen_through(fold, moving, grid), moving, start), grid) > 0.05


@pytest.mark.parametrize("blank", [False, True])
def test_images_that_tell_nothing_leave_the_start(blank):
    grid = square(200)
    points = grid.coarsened(20).points()
    start = gpw.fit(points, waves(points))
    result = run(texture(grid), texture(grid, seed=1) * (1.0 - blank), start)
    assert errors(result, start, inner(grid)).mean() < (0.01 if blank else 0.4)


def test_sections_are_not_bent_to_match_nuclei_that_they_do_not_share():
    def section(seed):
        centres = np.random.default_rng(seed).random(tissue.shape) < 0.02
        return grid.image(tissue / tissue.std() + 25 * ndimage.gaussian_filter(1.0 * centres, 1.2))

    grid = square(300)
    tissue = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=grid.size), 6)
    result = run(section(1), section(2), through_corners(grid))
    assert errors(result, lambda points: points, inner(grid)).mean() < 2


def test_unknown_and_masked_voxels_are_not_seen():
    grid = square()
    moving = texture(grid)
    voxels = sitk.GetArrayFromImage(seen_through(waves, moving, grid))
    voxels[:, 80:] = sitk.GetArrayFromImage(moving)[:, 75:-5]  # It matches, and misleads.
    mask = grid.image((np.indices(voxels.shape)[1] < 80).astype(np.uint8))
    unknown = grid.image(np.where(sitk.GetArrayFromImage(mask), voxels, np.nan))
    points, start = inner(grid), through_corners(grid)
    for result in run(grid.image(voxels), moving, start, mask=mask), run(unknown, moving, start):
        assert errors(result, waves, points[points[:, 0] < 75]).mean() < 0.35
        beyond = points[points[:, 0] > 95]
        assert errors(result, lambda p: p - [5, 0], beyond).min() > 1.5


def test_empty_background_is_more_uncertain_than_the_anatomy_and_its_radius_holds():
    grid = square()
    points, radii = grid.points(), np.linalg.norm(grid.points() - 64, axis=1)
    voxels = sitk.GetArrayFromImage(texture(grid))
    moving = grid.image((5 + voxels) * (radii < 32).reshape(voxels.shape))
    result = run(seen_through(waves, moving, grid), moving, gpw.Affine(np.eye(3)))
    anatomy, background = points[radii < 28], points[radii > 55][::10]
    assert np.median(result.uncertainty(background)) > result.uncertainty(anatomy).max()
    assert np.mean(errors(result, waves, background) < result.uncertainty(background)) > 0.9


def test_anchors_pull_where_the_images_are_blank():
    grid = square()
    voxels = sitk.GetArrayFromImage(texture(grid))
    voxels[30:98, 30:98] = 0
    image, click = grid.image(voxels), np.array([[64.0, 64.0]])
    anchors = click, click + np.array([2, -1]), np.array([0.01])
    without, heeded = (run(image, image, through_corners(grid), anchors=a) for a in (None, anchors))
    assert np.linalg.norm(mapped(without, click) - anchors[1]) > 2
    assert np.linalg.norm(mapped(heeded, click) - anchors[1]) < 1.5


def test_refuses_an_empty_mask_and_a_mapping_of_other_dimension():
    grid = square(32)
    image = texture(grid)
    with pytest.raises(ValueError, match="mask is empty"):
        run(image, image, through_corners(grid), mask=image * 0)
    with pytest.raises(ValueError, match="the mapping is 3D"):
        run(image, image, gpw.fit(np.eye(3), np.eye(3)))
