import re

import numpy as np
import pytest
import SimpleITK as sitk

from itk_transforms.files.images import read_image
from itk_transforms.files.landmarks import read_landmarks
from itk_transforms.images.diagnosis import diagnose, find_misreading, find_outside
from itk_transforms.points.fit import fit
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.voxels.grid import Grid
from tools.recipes import radiotherapy

FLIP = np.array([-1, -1, 1])
MISTAKES = {
    "flip of the fixed points": lambda fixed, moving: (fixed * FLIP, moving),
    "flip of the moving points": lambda fixed, moving: (fixed, moving * FLIP),
    "flip of the fixed and the moving points": lambda fixed, moving: (fixed * FLIP, moving * FLIP),
    "fixed and moving exchanged": lambda fixed, moving: (moving, fixed),
}
GRIDS = [
    Grid((50,) * 3, np.array(o), np.full(3, 2.0), np.eye(3)) for o in ([90.0] * 3, [300.0] * 3)
]
INDEX = np.random.default_rng(0).uniform(0, 49, (6, 3))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_points_that_miss_their_image_are_diagnosed(mistake):
    sides = MISTAKES[mistake](*(grid.to_physical(INDEX) for grid in GRIDS))
    text = find_outside(Pairs.of(*sides), *GRIDS).text
    assert re.search(rf"6 of the 6 .* fall outside .* {mistake}", text)


def test_voxels_taken_for_millimetres_are_diagnosed():
    assert [each.indices for each in find_outside(Pairs.of(INDEX, INDEX), *GRIDS).readings] == [
        True
    ]


def test_one_stray_point_is_named_and_can_be_overruled(gpwarp, phantom):
    phantom.moving[2, 2] = 90
    phantom.save()
    assert gpwarp(phantom.line).refused(
        "1 of the 20 moving landmarks fall outside the moving image (c)"
    )
    assert "Rejected c" in gpwarp(phantom.line, "--no-check").out


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_images_expose_points_that_fit_either_way(gpwarp, phantom, mistake):
    phantom.save(*MISTAKES[mistake](phantom.fixed, phantom.moving))
    assert gpwarp(phantom.line).refused(mistake)


def test_the_advice_works(gpwarp, phantom):
    phantom.save(fixed=phantom.fixed * FLIP)
    assert gpwarp(phantom.line).refused("--fixed-space")
    assert gpwarp(phantom.line, "--fixed-space", "ras").status == 0


@pytest.mark.parametrize("kind", ["blank", "unrelated", "inverted"])
def test_images_that_say_nothing_against_the_points_raise_no_alarm(gpwarp, phantom, kind):
    image = sitk.ReadImage("moving.nrrd")
    noise = sitk.AdditiveGaussianNoise(image * 0, 100, seed=1)
    sitk.WriteImage(
        {"blank": image * 0, "unrelated": noise, "inverted": -image}[kind], "moving.nrrd"
    )
    assert gpwarp(phantom.line).status == 0


@pytest.fixture(scope="module")
def brains(datasets):
    sides = [datasets / "brain" / side for side in ("fixed", "moving")]
    images = [read_image(f"{side}.nii.gz") for side in sides]
    return images, [read_landmarks(f"{side}.fcsv").points for side in sides]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_real_brains_are_diagnosed_although_they_nearly_coincide(brains, mistake):
    images, points = brains
    found = diagnose(fit(*MISTAKES[mistake](*points)), *images)
    assert found.kind == "misread" and mistake in found.text and "--" not in found.text


@pytest.mark.parametrize("count", [1, 3, 5, 8, 16, 32])
def test_real_clicks_raise_no_alarm_however_few_or_sloppy(brains, count):
    images, (fixed, moving) = brains
    rng = np.random.default_rng(count)
    for sloppiness in (0, 3):
        rows = rng.permutation(32)[:count]
        clicks = moving[rows] + rng.normal(0, sloppiness, (count, 3))
        assert find_misreading(fit(fixed[rows], clicks), *images) is None


def test_a_click_that_corrects_one_spot_is_not_judged_by_the_whole_image():
    """The bladder's wall moves one way, and the rest of the pelvis the other."""
    grid = radiotherapy.GRID
    points = grid.points()
    images = [
        grid.image(radiotherapy.hounsfield(p)) for p in (radiotherapy.to_plan(points), points)
    ]
    anchors = points[::997]
    initial, click = fit(anchors, radiotherapy.to_plan(anchors)), fit([[0, -70, 4]], [[5, -64, 6]])
    assert find_misreading(click, *images).kind == "misread"
    assert find_misreading(click, *images, initial) is None


@pytest.mark.parametrize("mistake", MISTAKES)
def test_misread_corrections_are_still_diagnosed(brains, mistake):
    images, points = brains
    for initial in fit(*points), Affine(np.eye(4)):
        assert mistake in find_misreading(fit(*MISTAKES[mistake](*points)), *images, initial).text
