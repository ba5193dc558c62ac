"""Refinement and snapping, against warps that are known in closed form."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from itk_transforms.images.refine import refine, refine_steps, snap
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping
from itk_transforms.voxels.grid import Grid

SIDE = {2: 160, 3: 48}


def texture(shape, seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return (100 + 30 * smooth / smooth.std()).astype(np.float32)


def square(dimension):
    return Grid(
        (SIDE[dimension],) * dimension, *np.outer([0, 1], [1.0] * dimension), np.eye(dimension)
    )


def truth(points):
    side = SIDE[points.shape[1]]
    return points + side / 20 * np.sin(np.roll(points, 1, axis=1) * 5 / side) + 2


def scan(grid, warp=None):
    """One endless texture, seen on this grid through this warp."""
    points = warp(grid.points()) if warp else grid.points()
    world = texture((SIDE[grid.dimension] + 40,) * grid.dimension)
    values = ndimage.map_coordinates(world, points.T + 20, mode="mirror")
    return grid.image(values.reshape(grid.size[::-1]))


@dataclass(frozen=True)
class Case:
    fixed: sitk.Image
    moving: sitk.Image
    x: np.ndarray
    y: np.ndarray

    @property
    def clicks(self):
        return fit(self.x, self.y)

    def refined(self, mask=None, **options):
        return refine(self.fixed, self.moving, fit(self.x, self.y, **options), mask=mask)


def inside(dimension, count, seed):
    return np.random.default_rng(seed).uniform(0.15, 0.8, (count, dimension)) * SIDE[dimension]


@cache
def case(dimension=2):
    x = inside(dimension, 2 * dimension + 2, 1)
    y = truth(x) + np.random.default_rng(2).normal(0, 0.4, x.shape)
    return Case(scan(square(dimension), truth), scan(square(dimension)), x, y)


@cache
def plain():
    return case().refined()


def error(mapping):
    points = inside(mapping.dimension, 200, 3)
    return np.linalg.norm(mapping(points) - truth(points), axis=1).mean()


def changed(image, function):
    return Grid.of(image).image(function(sitk.GetArrayFromImage(image)))


def test_matches_find_a_known_warp_and_leave_the_clicks_first():
    refined, count = plain(), len(case().x)
    assert error(case().clicks) > 1.5
    assert error(refined) < 0.2
    assert np.array_equal(refined.moving[:count], case().y)
    assert refined.inliers[:count].all()
    assert np.array_equal(np.flatnonzero(~refined.automatic), range(count))


def test_the_radius_holds_new_clicks_without_being_loose():
    points = inside(2, 500, 4)
    clicked = truth(points) + np.random.default_rng(5).normal(0, 0.4, points.shape)
    radii = plain().uncertainty(points)
    assert np.mean(np.linalg.norm(plain()(points) - clicked, axis=1) < radii) > 0.9
    assert np.median(radii) < 3


def test_the_radius_of_a_linear_model_is_a_fraction_of_a_pixel_between_like_images():
    moving = scan(square(2), lambda points: points - 3)
    guess = fit([[80, 80]], [[82, 82]], model="rigid", automatic=[0])
    rigid = refine(case().moving, moving, guess)
    assert rigid.leave_one_out.mean() < 0.05
    assert 0.2 < rigid.uncertainty([80, 80]) < 1
    assert not rigid.notes


def test_a_later_click_corrects_the_result_where_it_lies_and_nowhere_else():
    points = case().x
    corrected = fit(points[:1], plain()(points[:1]) + 2, initial=plain())
    moved = np.linalg.norm(corrected(points) - plain()(points), axis=1)
    assert moved[0] == pytest.approx(2 * np.sqrt(2), rel=0.01)
    assert moved[np.linalg.norm(points - points[0], axis=1) > 40].max() < 0.01


def test_refining_again_replaces_the_matches():
    again = refine(case().fixed, case().moving, Mapping.from_json(plain().to_json()))
    np.testing.assert_allclose(again.moving, plain().moving, atol=1e-6)


def test_steps_count_up_to_one():
    fractions = list(refine_steps(case().fixed, case().moving, case().clicks))
    assert len(fractions) > 10
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_oblique_anisotropic_volumes_of_different_spacing():
    turn = Rotation.from_euler("xz", [20, 35], degrees=True).as_matrix()
    grid = Grid((80, 70, 36), np.zeros(3), np.array([0.8, 0.9, 1.7]), turn)
    grid = replace(grid, origin=24 - grid.corners.mean(axis=0))
    moving = changed(scan(grid), lambda v: (1000 - 10 * v).astype(np.int16))
    assert error(case(3).clicks) > 1
    assert error(replace(case(3), moving=moving).refined()) < 0.3


@pytest.mark.parametrize(
    "change",
    [
        lambda v: np.abs(v - 100),
        lambda v: np.stack([255 - v, 0 * v, v / 2, 0 * v + 255], -1).clip(0, 255).astype(np.uint8),
        lambda v: np.where(np.arange(160) > 150, np.nan, v * 1e-20),
    ],
    ids=["folded contrast", "RGBA", "tiny and NaN"],
)
def test_other_contrasts(change):
    assert error(replace(case(), moving=changed(case().moving, change)).refined()) < 0.55


@pytest.mark.parametrize("dimension", [2, 3])
def test_one_slice_volumes(dimension):
    turn = Rotation.from_euler("x", 70 * (dimension == 3), degrees=True).as_matrix()
    grid = Grid((160, 160, 1), np.array([0, 0, 7.0]), np.array([1, 1, 0.01]), turn)
    images = [
        grid.image(np.stack([sitk.GetArrayFromImage(image)[None]] * 3, axis=-1))
        for image in (case().fixed, case().moving)
    ]

    def lift(points):
        return grid.to_physical(np.c_[points, np.zeros(len(points))])[:, :dimension]

    clicks, points = fit(lift(case().x), lift(case().y)), inside(2, 50, 3)
    refined = refine(*images, clicks)
    assert np.linalg.norm(refined(lift(points)) - lift(truth(points)), axis=1).mean() < 0.2
    assert np.linalg.norm(snap(*images, clicks, 0) - lift(truth(case().x))[0]) < 0.5


def test_matches_stay_in_the_mask():
    mask = np.zeros((40, 40), np.uint8)
    mask[5:25, 10:35] = 2
    grid = replace(square(2), size=(40, 40), spacing=np.full(2, 4.0))
    refined = case().refined(grid.image(mask))
    found = refined.fixed[refined.automatic]
    assert len(found) > 20
    assert mask[*(found / 4 + 0.5).astype(int).T[::-1]].all()


def slipped():
    y = case().y.copy()
    y[2] += [18, -14]
    return replace(case(), y=y)


def test_a_wrong_click_is_rejected():
    refined = slipped().refined()
    assert np.array_equal(np.flatnonzero(~refined.inliers[:6]), [2])
    assert error(refined) < 0.2


def test_a_pinned_click_is_followed():
    refined = slipped().refined(trusted=[2])
    assert refined.inliers[2]
    assert np.linalg.norm(refined(slipped().x[2]) - slipped().y[2]) < 0.01
    assert error(refined) < 2.5


def test_a_decoy_does_not_outvote_a_click():
    def with_decoy(voxels):
        column, row = truth(case().x)[0].astype(int)
        near = np.s_[max(row - 25, 0) : row + 25, max(column - 25, 0) : column + 25]
        voxels[near] = np.roll(voxels, 7, axis=1)[near]
        return voxels

    refined = replace(case(), moving=changed(case().moving, with_decoy)).refined()
    assert refined.automatic.any()
    assert refined.inliers[:6].all()
    assert np.linalg.norm(refined(case().x[0]) - case().y[0]) < 2


def test_the_users_options_are_kept():
    refined = case().refined(noise=0, outliers="none", labels=list("abcdef"))
    np.testing.assert_allclose(refined(case().x), case().y, atol=0.01)
    assert (refined.outliers, refined.labels[:7]) == ("none", (*"abcdef", "match 1"))
    assert error(refined) < 0.4


@pytest.mark.parametrize("side", ["fixed", "moving"])
@pytest.mark.parametrize("change", [lambda v: 0 * v + 9, lambda v: texture(v.shape, 7)])
def test_blank_or_unrelated_images_change_nothing(side, change):
    refined = replace(case(), **{side: changed(case().fixed, change)}).refined()
    assert refined.notes[-1] == "Not refined: the images show too little that looks alike."
    assert np.array_equal(refined(case().x), case().clicks(case().x))


def test_clicks_that_agree_with_each_other_but_not_the_images_stand():
    refined = replace(case(), y=case().x + 3).refined()
    assert not refined.automatic.any()
    assert "your own pairs would fit worse" in refined.notes[-1]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_few_clicks(count):
    assert error(replace(case(), x=case().x[:count], y=case().y[:count]).refined()) < 0.3


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="two volumes or two slices"):
        refine(case(3).fixed, case(3).moving[:, :, :1], case(3).clicks)
    with pytest.raises(ValueError, match="the mapping is 2D"):
        refine(case(3).fixed, case(3).moving, case().clicks)
    with pytest.raises(ValueError, match="the mask is empty"):
        case().refined(sitk.Image(8, 8, sitk.sitkUInt8))
    with pytest.raises(ValueError, match="one of the 6 pairs"):
        snap(case().fixed, case().moving, case().clicks, 6)


@pytest.mark.parametrize(("dimension", "slip"), [(2, 3), (2, 15), (3, 2)])
def test_snap_finds_the_true_point(dimension, slip):
    given = case(dimension)
    y = given.y + slip * (np.arange(len(given.y)) == 1)[:, None]
    best = snap(given.fixed, given.moving, fit(given.x, y), 1)
    assert np.linalg.norm(best - truth(given.x)[1]) < 0.5


def test_snap_refuses_a_blank_image():
    with pytest.raises(ValueError, match="nothing near pair 2"):
        snap(case().fixed, changed(case().moving, np.zeros_like), case().clicks, 1)
