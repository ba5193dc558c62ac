"""The start from any pose, against poses that are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from itk_transforms.images.matching.search import search_steps
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.registration import register
from itk_transforms.images.start import poses, start_steps
from itk_transforms.images.start.features import Features
from itk_transforms.images.steps import run_to_end
from itk_transforms.voxels.grid import Grid
from tests.images.test_refine import changed

SIDE = {2: 160, 3: 48}


def posed(fixed, moving, **options):
    return run_to_end(start_steps(Pair.of(fixed, moving, **options)))


def start(fixed, moving, **options):
    found = posed(fixed, moving, **options)
    assert found.is_sure
    assert not found.findings
    return found.pose.mapping


@pytest.fixture
def one_scale(monkeypatch):
    """It shortens a search that goes on to the end."""
    monkeypatch.setattr(poses, "_OCTAVES", 0)


@cache
def world(dimension, seed):
    noise = np.random.default_rng(seed).normal(size=(2 * SIDE[dimension],) * dimension)
    smooth = ndimage.gaussian_filter(noise, 2.5)
    return 100 + 20 * smooth / smooth.std()


def square(dimension):
    side = SIDE[dimension]
    origin = np.full(dimension, (1 - side) / 2)
    return Grid((side,) * dimension, origin, np.ones(dimension), np.eye(dimension))


def scan(linear, shift=0, seed=0, warp=None):
    """An image that shows the world's point p at linear @ p + shift."""
    grid = square(len(linear))
    points = (grid.points() - shift) @ np.linalg.inv(linear).T
    points = warp(points) if warp else points
    values = ndimage.map_coordinates(world(len(linear), seed), points.T + grid.size[0], order=1)
    return grid.image(values.reshape(grid.size).astype(np.float32))


def turn(degrees, scale=1.0):
    return scale * Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2, :2]


def error(mapping, linear, shift=0):
    """In the middle of the fixed image along each axis, in its voxels."""
    x = np.random.default_rng(0).uniform(-1, 1, (50, len(linear))) * SIDE[len(linear)] / 3
    misses = (mapping(x) - shift) @ np.linalg.inv(linear).T - x
    return np.linalg.norm(misses, axis=1).mean()


def through_a_lens(image):
    radii = np.linalg.norm(square(2).points(), axis=1).reshape(160, 160)
    return changed(image, lambda v: np.where(radii < 76, v, 0))


@pytest.mark.parametrize(
    ("linear", "shift"),
    [
        (turn(131), 9),
        (turn(250, 0.55), 0),
        (turn(30, 1.9), 0),
        (turn(75) * [1, -1], 0),
        (turn(0), [80, 0]),
    ],
    ids=["turned", "half", "double", "turned over", "half an overlap"],
)
def test_any_pose_of_a_picture_in_another_contrast(linear, shift):
    moving = changed(scan(linear, shift), lambda v: np.sqrt(np.maximum(250 - v, 0)))
    mapping = start(scan(np.eye(2)), moving)
    assert error(mapping, linear, shift) < 1.5


@pytest.mark.parametrize("angles", [(180, 0, 10), (8, 180, 0), (40, 25, 130)])
def test_a_volume_prone_feet_first_or_tilted_with_another_origin(angles):
    linear = Rotation.from_euler("zyx", angles, degrees=True).as_matrix()
    moving = scan(linear)
    moving.SetOrigin(np.add(moving.GetOrigin(), 500))
    assert error(start(scan(np.eye(3)), moving), linear, 500) < 1


def test_a_printers_spacing_is_no_obstacle():
    moving = scan(turn(20))
    grid = Grid.of(moving)
    replace(grid, origin=grid.origin / 12, spacing=grid.spacing / 12).place(moving)
    assert error(start(scan(np.eye(2)), moving), turn(20) / 12) < 1


def test_single_slices_in_different_planes():
    upright = Rotation.from_euler("x", 90, degrees=True).as_matrix()
    flat = Grid((160, 160, 1), np.array([-79.5, -79.5, 4]), np.ones(3), np.eye(3))
    tilted = replace(flat, origin=upright @ flat.origin, direction=upright)
    fixed = flat.image(sitk.GetArrayFromImage(scan(np.eye(2)))[None])
    moving = tilted.image(sitk.GetArrayFromImage(scan(turn(100)))[None])
    linear = upright @ Rotation.from_euler("z", 100, degrees=True).as_matrix()
    points = flat.points()[::997]
    assert np.abs(start(fixed, moving)(points) - points @ linear.T).max() < 1.5


@pytest.mark.parametrize("dimension", [2, 3])
def test_headers_that_align_the_images_stand(dimension):
    fixed = scan(np.eye(dimension))
    steps = list(start_steps(Pair.of(fixed, changed(fixed, np.negative))))
    assert steps == sorted(steps)
    assert error(start(fixed, scan(np.eye(dimension), 0.3)), np.eye(dimension)) < 1e-6


def test_a_field_of_view_does_not_match_itself():
    fixed, moving = through_a_lens(scan(np.eye(2))), through_a_lens(scan(np.eye(2), [14, 0]))
    found = run_to_end(search_steps(Pair.of(fixed, moving), start(fixed, moving)))
    misses = np.linalg.norm(found.warp(found.points) - found.points - [14, 0], axis=1)
    assert misses.mean() < 0.2
    assert misses.max() < 3  # On the rim, a match of the lens itself would miss by 14.


def test_a_nearly_symmetric_picture_is_not_mirrored():
    def symmetric(seed):
        def folded(points):
            return np.c_[np.abs(points[:, 0]), points[:, 1]]

        return sitk.Cast(scan(np.eye(2), warp=folded) + 0.5 * scan(np.eye(2), seed=seed), 8)

    moving = changed(symmetric(1), lambda v: np.rot90(v[:, ::-1]).copy())
    assert np.linalg.det(start(symmetric(1), moving).jacobian([0, 0])) > 0


def test_a_mask_chooses_between_two_things_that_move_apart():
    fixed = scan(np.eye(2))
    moving = scan(np.eye(2), warp=lambda p: p + np.where(p[:, :1] < 0, [0, 20], [0, -20]))
    for side in -1, 1:
        mask = square(2).image((square(2).points()[:, 0] * side > 0).reshape(160, 160).astype("u1"))
        assert error(start(fixed, moving, mask=mask), np.eye(2), [0, 20 * side]) < 1


@pytest.mark.parametrize(
    "other",
    [
        lambda: through_a_lens(scan(np.eye(2), seed=3)),
        lambda: changed(scan(np.eye(2)), np.zeros_like),
        lambda: sitk.Image(3, 2, sitk.sitkUInt8),
    ],
    ids=["unrelated", "blank", "tiny"],
)
def test_what_does_not_match_is_refused(other):
    with pytest.raises(ValueError, match=r"no more alike.*click a few"):
        register(through_a_lens(scan(np.eye(2))), other())


def test_a_volume_is_never_mirrored(one_scale):
    """Only a slab about the mirror's plane matches, which may or may not be enough for a pose."""
    try:
        mapping = register(scan(np.eye(3)), scan(np.diag([-1.0, 1, 1])))
    except ValueError as error:
        said = str(error)
    else:
        assert np.linalg.det(mapping.jacobian([24, 24, 24])) > 0
        said = " ".join(finding.text for finding in mapping.findings if finding.serious)
    assert "mirror image" in said


def test_two_poses_that_fit_alike_are_named_and_widen_the_radius(one_scale):
    fixed = changed(scan(np.eye(2)), lambda v: v + v[::-1, ::-1])
    mapping = register(fixed, changed(fixed, lambda v: np.rot90(v).copy()))
    assert [finding.kind for finding in mapping.findings if finding.serious] == ["ambiguous"]
    assert mapping.uncertainty([0, 0]) > 16


def test_a_shell_that_fits_upside_down_does_not_end_the_search(one_scale):
    def head(linear):
        radii = np.linalg.norm(square(3).points() @ linear / [17, 22, 20], axis=1).reshape(
            48, 48, 48
        )
        skull = 100 * np.exp(-(((radii - 0.8) / 0.08) ** 2))
        return changed(scan(linear), lambda v: (v + skull) * (radii < 1))

    prone = np.diag([-1.0, -1, 1])
    assert error(start(head(np.eye(3)), head(prone)), prone) < 1


def test_sections_whose_fine_textures_do_not_correspond():
    def section(linear, seed):
        cells = np.random.default_rng(seed).normal(100, 20, (160, 160))
        return changed(
            scan(linear), lambda density: np.where(cells < density, 40, 255).astype("u1")
        )

    fixed, moving = section(np.eye(2), 1), section(turn(200), 2)
    found = run_to_end(search_steps(Pair.of(fixed, moving), start(fixed, moving)))
    assert found.is_clear
    assert error(found.warp, turn(200)) < 0.6


def test_bad_input_is_named():
    volume = scan(np.eye(3))
    with pytest.raises(ValueError, match="a slice in a volume"):
        start(volume[:, :, :1], volume)
    with pytest.raises(ValueError, match="the mask is empty"):
        start(volume, volume, mask=sitk.Image(8, 8, 8, sitk.sitkUInt8))


@pytest.mark.parametrize("turned_over", [False, True])
def test_a_thin_stack_is_found_from_above(turned_over, one_scale):
    noise = np.random.default_rng(0).normal(size=(3, 160, 160))
    voxels = ndimage.gaussian_filter(noise, (1, 2.5, 2.5))
    moved = np.rot90(voxels, axes=(1, 2))[:, 10:]  # (x, y) is now at (y, 149 - x).
    moved = moved[::-1, :, ::-1] if turned_over else moved
    mapping = start(*map(sitk.GetImageFromArray, (voxels, moved)))
    expected = np.array([[40, 89, 0], [110, 49, 2]])
    expected = [159, 0, 2] + expected * [-1, 1, -1] if turned_over else expected
    assert (abs(mapping([[60, 40, 0], [100, 110, 2]]) - expected) < [3, 3, 0.1]).all()


@pytest.mark.parametrize("kind", ["edges", "shades"])
def test_unknown_voxels_do_not_spread_through_a_field(kind):
    whole = world(2, 0)[:160, :160].astype(np.float32)
    padded = whole.copy()
    padded[:20, :20] = np.nan
    pyramids = [Side(sitk.GetImageFromArray(voxels)).pyramid for voxels in (whole, padded)]
    expected, found = (Features.of(pyramid, 4.0, kind).field for pyramid in pyramids)
    assert np.corrcoef(expected.ravel(), found.ravel())[0, 1] > 0.9
