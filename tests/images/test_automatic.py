"""Registration by evidence: other modalities, masks, and knowing when it may be wrong."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from sklearn.metrics import mutual_info_score

import itk_transforms as gpw
from itk_transforms.images.judgement import loses_information
from itk_transforms.images.matching.search import search_steps
from itk_transforms.images.metrics.mutual_information import AtEveryShift, information
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair
from itk_transforms.images.polish import polish
from itk_transforms.images.pose import Pose
from itk_transforms.images.steps import run_to_end
from itk_transforms.points.linear import apply_matrix
from tests.images.test_refine import changed
from tests.images.test_start import scan, square, turn

POINTS = np.random.default_rng(0).uniform(-50, 50, (100, 2))


def serious(mapping):
    return [finding.kind for finding in mapping.findings if finding.serious]


def folded(image):
    """Another modality, in which both the darkest and the brightest tissue is bright."""
    return changed(image, lambda values: np.abs(values - 100))


def test_mutual_information_is_scikit_learns():
    rng = np.random.default_rng(0)
    first = rng.integers(4, size=500)
    second = (first + rng.integers(2, size=500)) % 4
    found = information(np.eye(4)[first].T, np.eye(4)[second].T)[0]
    assert found == pytest.approx(mutual_info_score(first, second), abs=1e-5)


def test_the_information_at_every_shift_is_that_of_each_overlap():
    first, second = np.random.default_rng(0).integers(3, size=(2, 20, 24))
    maps = [np.moveaxis(np.eye(3, dtype="f4")[labels], -1, 0) for labels in (first, second)]
    scores = AtEveryShift(maps[0], second.shape)(maps[1])
    overlap = first[:-2, :-5].ravel(), second[2:, 5:].ravel()
    assert scores[2, 5] == pytest.approx(18 * 19 * mutual_info_score(*overlap), abs=0.01)


def test_the_vote_is_significant_only_for_related_images_in_their_place():
    def evidence(moving, shift):
        pair = Pair.of(scan(np.eye(2)), moving)
        return Evidence.of(pair.interiors, lambda points: points + shift)

    related = folded(scan(np.eye(2), 9))
    assert evidence(related, 9).is_significant
    assert not any(evidence(related, shift).is_significant for shift in (-20, -9, 0, 20))
    assert not any(evidence(scan(np.eye(2), seed=n), 0).is_significant for n in range(1, 12))


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_polish_finds_a_shift_between_modalities_to_a_small_part_of_a_voxel(dimension):
    shift, identity = np.array([1.3, -0.6, 0.8])[:dimension], np.eye(dimension + 1)
    images = Pair.of(scan(np.eye(dimension)), folded(scan(np.eye(dimension), shift))).whole
    matrix = polish(images, identity, "rigid", exact=True)
    assert np.abs(apply_matrix(matrix, images.probes) - images.probes - shift).max() < 0.1


def test_the_cost_volume_reaches_a_bend_of_a_tenth_of_the_width():
    def bend(points):
        return points + np.c_[12 * np.sin(points[:, 1] / 40), 0 * points[:, 0]]

    fixed, moving = (
        sitk.SmoothingRecursiveGaussian(scan(np.eye(2), warp=w), 3) for w in (bend, None)
    )
    found = run_to_end(search_steps(Pair.of(fixed, moving), gpw.Affine(np.eye(3)))).warp(POINTS)
    assert np.linalg.norm(found - bend(POINTS), axis=1).mean() < 1.5


def test_a_rigid_result_between_modalities_is_exact_and_stays_rigid():
    mapping = gpw.register(scan(np.eye(2)), folded(scan(turn(25), [3, -2])), model="rigid")
    assert np.abs(mapping(POINTS) - POINTS @ turn(25).T - [3, -2]).max() < 0.05
    linear = mapping.matrix[:-1, :-1]
    assert np.allclose(linear @ linear.T, np.eye(2))


def head_and_uptake(seed):
    """A CT's skull around faint regions; and their blurred uptake, which shows no bone."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((256, 256)) - 128
    radii = np.hypot(x / 80, y / 100)
    is_fluid = ndimage.gaussian_filter(rng.normal(size=radii.shape), 9) > 0.02
    brain = (radii < 0.88) * rng.normal(70 - 40 * is_fluid, 8)
    head = brain + 255 * (radii > 0.88) * (radii < 1)
    uptake = ndimage.gaussian_filter((radii < 0.88) * (1 - 0.7 * is_fluid), 5)
    return head, np.roll(uptake, (9, -6), (0, 1))


def test_a_brains_uptake_is_registered_to_its_ct():
    points, mapping = 128 + 1.2 * POINTS, gpw.register(*head_and_uptake(0))
    assert np.linalg.norm(mapping(points) - points - [-6, 9], axis=1).mean() < 2


def test_a_warp_loses_information_only_if_it_is_worse_than_the_pose():
    pair = Pair.of(scan(np.eye(2)), folded(scan(np.eye(2), [3, -2])))
    right, near, wrong = (
        Pose(pair, np.array([[1, 0, x], [0, 1, -2], [0, 0, 1.0]])) for x in (3, 4, 7)
    )
    assert loses_information(wrong.mapping, near)
    assert not loses_information(right.mapping, near)


def test_a_warp_that_loses_information_gives_way_to_the_pose(monkeypatch):
    monkeypatch.setattr("itk_transforms.images.automatic.loses_information", lambda *_: True)
    points, mapping = 128 + POINTS, gpw.register(*head_and_uptake(0))
    assert "the result is linear" in " ".join(mapping.notes)
    assert np.ptp(mapping.derivative(points), axis=0).max() < 1e-4
    errors = np.linalg.norm(mapping(points) - points - [-6, 9], axis=1)
    assert np.mean(errors < mapping.uncertainty(points)) > 0.9


def test_two_masks_are_registered_by_their_outlines():
    def blob(points):
        inside = ((points / [50, 35]) ** 2).sum(axis=1) < 1
        return square(2).image(inside.reshape(160, 160).astype("u1"))

    points = square(2).points()
    fixed, moving = blob(points), blob(points + 6 * np.sin(points[:, ::-1] / 30))
    warped = gpw.resample(moving, gpw.register(fixed, moving), fixed)
    first, second = map(sitk.GetArrayFromImage, (fixed, warped))
    assert 2 * (first & second).sum() / (first.sum() + second.sum()) > 0.98


def test_a_piece_that_was_left_behind_is_named():
    def slide(drop):
        picture = np.zeros((260, 420), "f4")
        picture[20:180, 20:180] = sitk.GetArrayFromImage(scan(np.eye(2)))
        picture[20 + drop : 130 + drop, 280:390] = sitk.GetArrayFromImage(scan(turn(0), seed=1))[
            :110, :110
        ]
        return picture

    assert serious(gpw.register(slide(0), slide(0))) == []
    mapping = gpw.register(slide(0), slide(100), initial=gpw.Affine(np.eye(3)))
    assert serious(mapping) == ["no partner"]
    assert "around (33" in mapping.notes[0]


def test_a_nearly_symmetric_volume_against_its_mirror_image_is_named():
    half = sitk.GetArrayFromImage(scan(np.eye(3)))
    head = half + half[..., ::-1] + 1.2 * sitk.GetArrayFromImage(scan(np.eye(3), seed=1))
    assert "mirrored" in serious(gpw.register(head, head[..., ::-1].copy()))


def test_a_moving_mask_hides_what_only_that_image_shows(tmp_path):
    fixed, truth = scan(np.eye(2)), np.array([4.0, 2])
    lesion = np.linalg.norm(square(2).points(), axis=1).reshape(160, 160) < 28
    # The lesion shows tissue from nearby, so it matches well in the wrong place.
    moving = changed(scan(np.eye(2), truth), lambda v: np.where(lesion, np.roll(v, 4, 1), v))
    mask = square(2).image((~ndimage.binary_dilation(lesion)).astype("u1"))
    assert np.linalg.norm(gpw.register(fixed, moving)([0, 0]) - truth) > 2
    assert np.linalg.norm(gpw.register(fixed, moving, moving_mask=mask)([0, 0]) - truth) < 0.5

    paths = [tmp_path / f"{name}.nrrd" for name in ("fixed", "moving", "mask")]
    for image, path in zip((fixed, moving, mask), paths, strict=True):
        sitk.WriteImage(image, path)
    found = gpw.register_files(*paths[:2], tmp_path / "result", moving_mask=paths[2], report=False)
    assert np.linalg.norm(found([0, 0]) - truth) < 0.5


def test_a_moving_mask_that_would_have_no_effect_is_refused():
    image, mask = scan(np.eye(2)), square(2).image(np.zeros((160, 160), "u1"))
    with pytest.raises(ValueError, match="`moving_mask` says where"):
        gpw.register(image, image, POINTS, POINTS, moving_mask=mask + 1)
    with pytest.raises(ValueError, match="the mask is empty"):
        gpw.register(image, image, moving_mask=mask)
