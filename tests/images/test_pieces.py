"""Pieces of tissue that were laid on the glass apart, and pen marks."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import itk_transforms as gpw
from itk_transforms.images.slides.ink import without_ink
from tests.made_up import turn
from tests.made_up_slides import HAEMATOXYLIN, noise

RADII = np.array([95, 70])
ON_PIECE = np.random.default_rng(0).uniform(-0.65, 0.65, (100, 2)) * RADII


def slide(poses, shape=(330, 600)):
    """Each piece's seed, with its centre and the matrix that turns it."""
    pixels, density = np.indices(shape[::-1]).T, np.zeros(shape)
    for seed, (centre, matrix) in poses.items():
        own = (pixels - centre) @ np.linalg.inv(matrix).T
        texture = noise(seed, 2, (256, 256)) + noise(seed + 10, 7, (256, 256))
        texture = ndimage.map_coordinates(texture, np.moveaxis(own, -1, 0) + 128, order=1)
        density += (np.linalg.norm(own / RADII, axis=-1) < 1) * (0.8 + 0.15 * texture)
    return (240 * np.exp(-density[..., None] * HAEMATOXYLIN)).clip(0, 255).astype(np.uint8)


def points_on(pose):
    return ON_PIECE @ pose[1].T + pose[0]


def errors(mapping, fixed, moving):
    return [np.abs(mapping(points_on(fixed[n])) - points_on(moving[n])).max() for n in moving]


def serious(mapping):
    return [finding for finding in mapping.findings if finding.serious]


FIXED = {1: ([150, 165], np.eye(2)), 2: ([440, 165], np.eye(2))}
TURNED = {1: ([130, 200], turn(2, 1.2)), 2: ([470, 130], turn(2, -1.5))}


def test_each_piece_gets_its_own_pose_and_the_glass_does_not_fold():
    fixed = slide(FIXED)
    mapping = gpw.register(fixed, slide(TURNED))
    assert max(errors(mapping, FIXED, TURNED)) < 0.5
    assert not serious(mapping)
    assert sitk.GetArrayFromImage(gpw.jacobian_image(mapping, gpw.read_image(fixed))).min() > 0
    for n in FIXED:
        assert np.abs(mapping.inverse(points_on(TURNED[n])) - points_on(FIXED[n])).max() < 0.5
    assert mapping.uncertainty([150, 165]) < 1 < 20 < mapping.uncertainty([295, 20])
    assert np.array_equal(gpw.Mapping.from_json(mapping.to_json())(ON_PIECE), mapping(ON_PIECE))


@pytest.mark.slow
def test_a_missing_piece_is_named_on_either_slide():
    both, one = slide(FIXED), slide({1: TURNED[1]})
    mapping = gpw.register(both, one)
    assert errors(mapping, FIXED, {1: TURNED[1]})[0] < 0.5
    (finding,) = serious(mapping)
    assert finding.kind == "no partner" and "around (44" in finding.text
    np.testing.assert_allclose(finding.places, [FIXED[2][0]], atol=10)
    assert gpw.Mapping.from_json(mapping.to_json()).findings == mapping.findings
    assert "moving image around (44" in " ".join(gpw.register(one, both).notes)


@pytest.mark.slow
def test_a_piece_that_was_turned_over_is_aligned_and_named():
    flipped = {1: FIXED[1], 2: ([440, 165], np.diag([-1, 1]))}
    mapping = gpw.register(slide(FIXED), slide(flipped))
    assert max(errors(mapping, FIXED, flipped)) < 0.5
    assert any("around (44" in f.text and "folds" in f.text for f in serious(mapping))


@pytest.mark.slow
def test_a_small_piece_on_a_wide_glass_is_not_turned_by_its_outline():
    fixed, moving = {1: ([300, 400], np.eye(2))}, {1: ([1300, 900], turn(2, 3.2))}
    mapping = gpw.register(slide(fixed, (1300, 1800)), slide(moving, (1300, 1800)))
    assert errors(mapping, fixed, moving)[0] < 0.5


def penned(colours, slope):
    y, x = np.indices(colours.shape[:2])
    stroke = np.abs(y - 165 - slope * (x - 300)) < 4
    return np.where(stroke[..., None], np.uint8([20, 110, 80]), colours), stroke


@pytest.mark.slow
def test_a_pen_stroke_neither_joins_two_pieces_nor_pulls_them():
    mapping = gpw.register(penned(slide(FIXED), 0.3)[0], penned(slide(TURNED), -0.5)[0])
    assert max(errors(mapping, FIXED, TURNED)) < 1.5
    assert not serious(mapping)


@pytest.mark.parametrize("has_tissue", [True, False])
def test_only_ink_beside_tissue_is_left_out(has_tissue):
    colours, stroke = penned(slide(FIXED if has_tissue else {}), 0.3)
    unknown = np.isnan(sitk.GetArrayFromImage(without_ink(gpw.read_image(colours))))[..., 0]
    assert unknown[stroke].all() if has_tissue else not unknown.any()
    assert not unknown[~ndimage.maximum_filter(stroke, 15)].any()
