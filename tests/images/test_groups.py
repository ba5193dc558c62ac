"""Series, stacks, templates and atlases, made from one endless texture under known maps."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

import itk_transforms as gpw
from itk_transforms.images.groups.distortion import distortions
from itk_transforms.images.groups.temporal import neighbours_share, smoothed
from itk_transforms.images.start import poses
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.voxels.grid import Grid

PICTURE = Grid((96, 88), np.zeros(2), np.ones(2), np.eye(2))
TILT = Rotation.from_euler("xz", [20, 35], degrees=True).as_matrix()
VOLUME = Grid((36, 32, 24), np.array([5.0, -9, 3]), np.array([1, 1, 1.5]), TILT)
SLICE = replace(VOLUME, size=(80, 72, 1))


@pytest.fixture
def one_scale(monkeypatch):
    """An unrelated image is searched at every scale before it is left out, which takes long.

    The refusal of two unrelated frames, below, still runs that whole search.
    """
    monkeypatch.setattr(poses, "_OCTAVES", 0)


@cache
def world(dimension, seed=0):
    shape = [{2: 256, 3: 96}[dimension]] * dimension
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2, mode="wrap")
    return 100 + 30 * smooth / smooth.std()


def seen(grid, function=lambda points: points, seed=0):
    """The texture at the points that a function gives for those of the grid."""
    index = function(grid.points()).T
    values = ndimage.map_coordinates(world(grid.dimension, seed), index, mode="grid-wrap")
    return grid.image(values.reshape(grid.size[::-1]).astype("f4"))


def motion(grid, angle, shift):
    """A turn about the grid's centre and its last axis, and a shift along its first two."""
    n, centre = grid.dimension, grid.corners.mean(axis=0)
    turn = grid.direction @ Rotation.from_euler("z", angle).as_matrix()[:n, :n] @ grid.direction.T
    matrix = np.eye(n + 1)
    matrix[:-1] = np.c_[turn, centre + grid.direction[:, :2] @ shift - turn @ centre]
    return gpw.Affine(matrix)


def inner(grid):
    index = np.random.default_rng(0).uniform(0.25, 0.75, (60, grid.dimension))
    return grid.to_physical(index * np.subtract(grid.size, 1))


def errors(group, truths, grid):
    points = inner(grid)
    pairs = zip(group.mappings, truths, strict=True)
    return np.array([np.linalg.norm(m(points) - t(points), axis=1).mean() for m, t in pairs if m])


def wave(size, phase):
    return lambda points: points + size * np.sin(np.roll(points, 1, axis=1) / 22 + phase)


def kinds(group):
    return {finding.kind: finding.rows for finding in group.findings}


@pytest.mark.parametrize("grid", [PICTURE, VOLUME, SLICE], ids=["picture", "volume", "slice"])
def test_a_series_is_moved_onto_its_first_frame(grid):
    truths = [motion(grid, 0.01 * n, [0.7 * n, -0.4 * n]) for n in range(5)]
    frames = [seen(grid, truth.inverse) for truth in truths]
    group = gpw.register_series(frames)
    assert errors(group, truths, grid).max() < 0.03
    assert not group.findings
    assert group.image.GetSize()[3] == 5
    theirs = sitk.Resample(frames[3], gpw.GaussianProcessTransform(group.mappings[3], frames[0]))
    middle = np.s_[..., 8:-8, 8:-8]
    ours = sitk.GetArrayFromImage(group.image)[3]
    assert np.abs(ours - sitk.GetArrayFromImage(theirs))[middle][len(ours) // 2].max() < 0.1


def test_a_changing_contrast_does_not_pull_and_a_large_turn_is_followed():
    truths = [motion(PICTURE, 1.2 * (n == 4), [n, 0]) for n in range(7)]
    frames = np.array([sitk.GetArrayFromImage(seen(PICTURE, each.inverse)) for each in truths])
    bolus = np.hypot(*np.indices(frames.shape[1:]) - 30) < 16
    frames += 60 * np.arange(7)[:, None, None] * bolus
    frames[5] *= -1
    group = gpw.register_series(frames)
    assert errors(group, truths, PICTURE).max() < 0.1
    assert group.image.shape == frames.shape


def test_frames_may_be_stored_in_any_order_of_the_axes():
    truths = [motion(VOLUME, 0.01 * n, [0.7 * n, -0.4 * n]) for n in range(4)]
    frames = [seen(VOLUME, truth.inverse) for truth in truths]
    stored = list(map(sitk.DICOMOrient, frames, ["LPS", "RAS", "PIL", "LAS"]))
    assert errors(gpw.register_series(stored), truths, VOLUME).max() < 0.03


def test_frames_of_opposite_contrast_do_not_cancel_in_the_reference():
    truths = [motion(PICTURE, 0, [n, 0]) for n in range(4)]
    frames = [seen(PICTURE, truth.inverse) * (-1) ** n for n, truth in enumerate(truths)]
    group = gpw.register_series(frames)
    assert not group.findings
    assert errors(group, truths, PICTURE).max() < 0.03


def test_noisy_frames_borrow_from_their_neighbours_and_a_jerk_is_still_followed():
    truths = [motion(PICTURE, 0, [5 * (n >= 20), 0]) for n in range(40)]
    clean = np.array([sitk.GetArrayFromImage(seen(PICTURE, each.inverse)) for each in truths])
    group = gpw.register_series(clean + np.random.default_rng(0).normal(0, 60, clean.shape))
    shifts = np.array([mapping([48, 44]) - [48, 44] for mapping in group.mappings])
    assert shifts[:20].std(axis=0).max() < 0.03
    assert shifts[20, 0] - shifts[19, 0] == pytest.approx(5, abs=0.2)


@pytest.mark.slow
def test_bad_frames_are_left_out_and_named_even_if_they_come_first(tmp_path, one_scale):
    frames = [seen(PICTURE, motion(PICTURE, 0, [n, 0]).inverse) for n in range(7)]
    frames[0], frames[3], frames[5] = frames[0] * 0, seen(PICTURE, seed=1), tmp_path / "no.png"
    group = gpw.register_series(frames)
    assert kinds(group) == {"left out": (0, 3, 5), "note": (1,)}
    assert [mapping is None for mapping in group.mappings] == [1, 0, 0, 1, 0, 1, 0]
    assert group.mappings[6]([40, 40]) == pytest.approx([45, 40], abs=0.05)
    assert "no.png" not in repr(group.findings)


def test_a_deformable_series_follows_breathing_and_takes_a_correcting_click():
    truths = [wave(3 * np.sin(n / 2), 0) for n in range(5)]
    frames = [seen(PICTURE, truth) for truth in truths]
    group, points = gpw.register_series(frames, model="deformable"), inner(PICTURE)
    for mapping, truth in zip(group.mappings, truths, strict=True):
        assert np.linalg.norm(truth(mapping(points)) - points, axis=1).mean() < 0.15
    clicked = group.mappings[2](points[:1]) + 1
    corrected = gpw.register(frames[0], frames[2], points[:1], clicked, initial=group.mappings[2])
    assert corrected(points[:1]) == pytest.approx(clicked, abs=0.05)


def test_the_smoother_is_the_gaussian_processs_posterior_at_one_of_its_rates():
    rng, times = np.random.default_rng(0), np.delete(np.arange(30), 7)
    values = np.cumsum(rng.uniform(-0.5, 0.5, 29)) + rng.uniform(-1, 1, 29)
    means, variances = smoothed(times, values[:, None], np.full((29, 1), 0.4))
    misses = []
    for rate in np.geomspace(1e-4, 1e6, 41) * 0.4:
        prior = 1e5 + rate * np.minimum.outer(times, times)
        gain = prior @ np.linalg.inv(prior + 0.4 * np.eye(29))
        misses.append(
            np.abs([gain @ values - means[:, 0], 0.4 * gain.diagonal() - variances[:, 0]]).max()
        )
    assert min(misses) < 1e-3


def test_warps_borrow_only_if_they_are_noisy():
    rng = np.random.default_rng(0)
    smooth = np.sin(np.arange(20)[:, None] / 2) * rng.normal(size=500)
    assert neighbours_share(smooth) == 0
    assert neighbours_share(0.01 * smooth + rng.normal(size=smooth.shape)) > 0.3


def test_a_stack_keeps_what_changes_slowly_and_removes_the_rest():
    rng = np.random.default_rng(0)
    slow = (np.arange(40) / 10)[:, None, None, None] ** 2 * rng.normal(size=(8, 8, 2))
    own = rng.normal(size=slow.shape)
    assert (distortions(slow + own)[0] - own).std() < 0.4
    assert distortions(slow)[0].std() < 0.02


def test_a_stack_is_built_from_any_poses_across_flipped_blank_and_missing_sections():
    rng, truths = np.random.default_rng(0), []
    for row in range(9):
        pose, bend = motion(PICTURE, rng.uniform(-3, 3), rng.normal(0, 3, 2)), wave(2, 2.4 * row)
        flip = [-1, 1] if row == 2 else [1, 1]
        truths.append(lambda p, a=pose, b=bend, f=flip: a(b((p - 47) * f + 47)))
    sections = [seen(replace(PICTURE, size=(96 - n, 88)), each) for n, each in enumerate(truths)]
    sections[4], sections[6] = sections[4] * 0, None
    group = gpw.register_stack(sections, thickness=4)
    assert kinds(group) == {"left out": (4, 6), "mirrored": (2,)}
    points = group.mappings[0].inverse(inner(PICTURE))
    found = np.array([t(m(points)) for m, t in zip(group.mappings, truths, strict=True) if m])
    assert np.linalg.norm(found - found.mean(axis=0), axis=2).mean() < 0.6
    assert group.image.GetSize()[2] == 9
    assert group.image.GetSpacing() == (1, 1, 4)


@pytest.mark.slow
def test_a_torn_section_and_a_break_are_named(one_scale):
    sections = [sitk.GetArrayFromImage(seen(PICTURE, wave(1, 2.4 * n), n // 5)) for n in range(7)]
    sections[2][:, 40:] = 0
    assert [each.rows for each in gpw.register_stack(sections).findings][-2:] == [(2,), (5,)]


@pytest.mark.slow
def test_a_template_has_the_mean_shape_whatever_the_order(one_scale):
    truths = [wave(size, 1) for size in (-4, -1, 0.5, 4.5)]
    images = [seen(PICTURE, truth) * (1 + n) for n, truth in enumerate(truths)]
    group = gpw.build_template([*images, seen(PICTURE, seed=1)])
    # The stranger may match by chance. It is named either way, and has no part in the mean.
    assert kinds(group) in ({"left out": (4,)}, {"weak": (4,)})
    points = inner(Grid.of(group.image))
    found = np.array([t(m(points)) for m, t in zip(group.mappings, truths, strict=False)])
    assert np.linalg.norm(found - found.mean(axis=0), axis=2).mean() < 0.2
    unbent = apply_matrix(least_squares(points, found[0], "rigid"), points)
    assert np.linalg.norm(found[0] - unbent, axis=1).mean() < 0.3
    other = gpw.build_template([seen(PICTURE, seed=1), *images[::-1]])
    assert np.array_equal(*(sitk.GetArrayFromImage(each.image) for each in (group, other)))


def test_subjects_that_show_different_parts_leave_no_seam_in_the_template(one_scale):
    whole = sitk.GetArrayFromImage(seen(PICTURE)) + np.linspace(0, 300, 96, dtype="f4")
    group = gpw.build_template([PICTURE.image(whole)[n:, :] for n in (0, 0, 30)])
    back = gpw.resample(group.image, group.mappings[0], PICTURE, inverse=True)
    assert np.std((sitk.GetArrayFromImage(back) - whole)[8:-8, 8:-8]) < 1.5


def test_the_atlas_that_agrees_outvotes_two_that_do_not():
    def with_labels(image):
        voxels = sitk.GetArrayFromImage(image).copy()
        return voxels, np.digitize(voxels, [85, 115]).astype(np.uint16) * 300

    (image, truth), spot = with_labels(seen(PICTURE)), np.s_[30:50, 30:50]
    atlases = [with_labels(seen(PICTURE, wave(2, n))) for n in range(3)]
    for atlas in atlases[1:]:
        for own, other in zip(atlas, with_labels(seen(PICTURE, seed=1)), strict=True):
            own[spot] = other[spot]
    with pytest.warns(UserWarning, match="Left out.*atlas 3"):
        labels, confidence = gpw.fuse_labels(
            image, [*atlases, (0 * image, truth)], return_confidence=True
        )
    assert labels.dtype == np.uint16
    assert (labels == truth)[spot].mean() > 0.88
    assert confidence[labels == truth].mean() > confidence[labels != truth].mean() + 0.1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gpw.register_series([seen(PICTURE)] * 2, model="bent"), "one of"),
        (lambda: gpw.register_series([]), "expected 2 to"),
        (lambda: gpw.register_series(seen(PICTURE)), "expected 2 to"),
        (lambda: gpw.register_series(np.zeros((3, 30, 30))), "it is blank"),
        (lambda: gpw.register_series([seen(PICTURE, seed=n) for n in (0, 1)]), "no two frames"),
        (lambda: gpw.register_stack([seen(VOLUME)] * 2), "expected 2D sections"),
        (lambda: gpw.register_stack([seen(PICTURE)] * 2, thickness=0), "positive length"),
        (lambda: gpw.build_template([seen(PICTURE)] * 2, spacing=2), "for numpy arrays"),
        (lambda: gpw.fuse_labels(seen(PICTURE), []), "at least one atlas"),
        (lambda: gpw.fuse_labels(seen(PICTURE), [[seen(PICTURE)] * 2]), "not a label map"),
    ],
)
def test_what_cannot_be_done_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


SHIFTS = np.array([[0, 0], [5, -3], [-4, 6], [2, 2], [-6, -5], [7, 1]])


def shift_errors(frames):
    mappings = gpw.register_series(frames).mappings
    return np.linalg.norm([each([60, 60]) - 60 for each in mappings] - SHIFTS, axis=1)


@pytest.mark.parametrize("overlay", ["lettering", "cone"])
def test_what_is_burned_into_every_frame_does_not_hold_the_series_still(overlay):
    y, x = np.indices((160, 160))
    still, value = {
        "lettering": ((abs(y - 15) < 8) & (x % 9 < 3), 900),
        "cone": (abs(x - 80) > 0.7 * y, -600),
    }[overlay]
    frames = [np.roll(world(2), shift, (1, 0))[:160, :160] for shift in SHIFTS]
    assert shift_errors([np.where(still, value, frame) for frame in frames]).max() < 0.1


def test_the_outline_of_a_mask_is_no_overlay():
    y, x = np.indices((120, 120))
    mask = (np.hypot(x - 60, y - 55) < 30) | ((abs(x - 75) < 9) & (abs(y - 70) < 30))
    frames = [np.roll(mask, shift, (1, 0)).astype(np.uint8) for shift in SHIFTS]
    assert shift_errors(frames).max() < 0.1


def test_a_stack_of_which_no_section_can_be_warped_says_why(one_scale):
    """The first section sets the number of channels, even if it is then left out."""
    colour = sitk.Compose([sitk.Cast(seen(PICTURE) + 50, sitk.sitkUInt8)] * 3)
    with pytest.raises(ValueError, match=r"no section can be warped.*3 channels"):
        gpw.register_stack([seen(PICTURE, seed=1), colour, colour])
