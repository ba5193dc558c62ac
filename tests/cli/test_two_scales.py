"""Two images of one specimen, whose pixels differ in size."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw

SIDES = "--fixed-points f.csv --moving-points m.csv"


@pytest.mark.parametrize("fixed", ["f.tif", "f.nrrd"])
def test_rigid_is_rigid_in_the_specimen(gpwarp, fixed):
    rng = np.random.default_rng(0)
    scene = gaussian_filter(rng.random((140, 140), np.float32), 3)
    for name, pixels, size in ("f.tif", scene[8:, 6:], 250), ("m.tif", scene[::2, ::2], 500):
        calibration = {"resolution": (1 / size,) * 2, "metadata": {"unit": "um"}}
        tifffile.imwrite(name, pixels, imagej=True, **calibration)
    in_mm = sitk.GetImageFromArray(scene[8:, 6:])
    in_mm.SetSpacing([0.25, 0.25])
    sitk.WriteImage(in_mm, "f.nrrd")
    first = rng.uniform(20, 110, (8, 2))
    second = (first + np.array([6, 8])) / 2
    for name, points in ("f.csv", first), ("m.csv", second):
        np.savetxt(name, points, delimiter=",", header="x_px,y_px", comments="")

    assert gpwarp(f"register {fixed} m.tif {SIDES} --model rigid -o out").status == 0
    images = gpw.read_image(fixed), gpw.read_image("m.tif")
    places = gpw.Grid.of(images[0]).to_physical(first)
    for mapping in (
        gpw.read_transform("out/mapping.json"),
        gpw.read_transform("out/transform.h5"),
        gpw.register(*images, places, second, model="rigid"),
    ):
        np.testing.assert_allclose(mapping(places), second, atol=1e-3)

    line = f"check out/mapping.json {SIDES} -o checked"
    outcome = gpwarp(f"{line} --fixed {fixed} --moving m.tif --map uncertainty")
    assert "Jacobian is 1 everywhere" in outcome.out
    found = json.loads(Path("checked/evaluation.json").read_text())
    assert found["landmarks"]["before"]["mean"] == pytest.approx(2500, rel=1e-3)  # µm
    assert gpwarp(line + "2").status == 0  # The mapping remembers its images' calibrations.
    again = json.loads(Path("checked2/evaluation.json").read_text())
    assert again["landmarks"] == found["landmarks"]


def test_a_prints_dpi_is_no_zoom(tmp_path):
    for name, dpi in ("f.jpg", 300), ("m.jpg", 72):
        Image.new("L", (64, 64)).save(tmp_path / name, dpi=(dpi, dpi))
    images = [gpw.read_image(tmp_path / name) for name in ("f.jpg", "m.jpg")]
    pixels = np.random.default_rng(0).uniform(5, 50, (6, 2))
    first, second = map(gpw.Grid.to_physical, map(gpw.Grid.of, images), (pixels, pixels + 4))
    mapping = gpw.register(*images, first, second, model="rigid", check=False)
    np.testing.assert_allclose(mapping(first), second, atol=1e-4)


def test_errors_stay_lengths_in_the_moving_image():
    rng = np.random.default_rng(0)
    first = rng.uniform(0, 60, (12, 2))
    second = first + rng.normal(0, 0.5, first.shape)
    fixed = sitk.Image(64, 64, sitk.sitkUInt8)
    moving = gpw.calibrate(sitk.Image(640, 640, sitk.sitkUInt8), 0.1, "mm")
    found = gpw.register(fixed, moving, first, 10 * second, model="rigid", check=False)
    in_mm = gpw.fit(first, second, model="rigid")
    np.testing.assert_allclose(found.leave_one_out, 10 * in_mm.leave_one_out, rtol=1e-4)
    np.testing.assert_allclose(found.uncertainty(first), 10 * in_mm.uncertainty(first), rtol=1e-4)


@pytest.mark.parametrize(
    ("ending", "header", "unit"), [("jpg", "x_px,y_px", "px"), ("tif", "x_um,y_um", "µm")]
)
def test_a_fit_without_images_remembers_its_landmarks_unit(gpwarp, ending, header, unit):
    rng = np.random.default_rng(0)
    scene = (255 * gaussian_filter(rng.random((100, 100)), 1)).astype(np.uint8)
    for name, pixels in ("f", scene[10:, 16:]), ("m", scene):
        Image.fromarray(pixels).save(f"{name}.jpg", dpi=(300, 300), quality=100)
        tifffile.imwrite(
            f"{name}.tif", pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"}
        )
    pixel = {"px": 1, "µm": 0.5}[unit]
    first = rng.uniform(5, 80, (8, 2))
    for name, points in ("f.csv", first), ("m.csv", first + np.array([16, 10])):
        np.savetxt(name, points * pixel, delimiter=",", header=header, comments="")
    assert gpwarp(f"fit {SIDES} -o out").status == 0
    assert (
        f"Before: mean {18.868 * pixel:.3g} {unit}"
        in gpwarp(f"check out/mapping.json {SIDES} -o checked").out
    )

    images = f"f.{ending} m.{ending}"
    for option in "", f"--source m.{ending} --reference f.{ending}":
        assert gpwarp(f"apply out/mapping.json m.csv {option} -o a.csv --overwrite").status == 0
        moved = np.loadtxt("a.csv", delimiter=",", skiprows=1)
        np.testing.assert_allclose(moved, first * pixel, atol=1e-3)
    gpwarp(f"apply out/mapping.json m.{ending} --reference f.{ending} -o a.tif")
    gpwarp(f"register {images} {SIDES} --initial out/mapping.json --reach 3 --format tif -o two")
    for name in "a.tif", "two/warped.tif":
        np.testing.assert_allclose(tifffile.imread(name), scene[10:, 16:], atol=3)


def test_a_bare_table_is_asked_about_and_its_pixels_hold_in_a_chain(gpwarp):
    rng = np.random.default_rng(0)
    scene = (255 * gaussian_filter(rng.random((100, 100)), 1)).astype(np.uint8)
    for name, pixels in ("f", scene[10:, 16:]), ("m", scene):
        Image.fromarray(pixels).save(f"{name}.jpg", dpi=(300, 300), quality=100)
    first = rng.uniform(5, 80, (8, 2))
    for name, points in ("f.csv", first), ("m.csv", first + np.array([16, 10])):
        np.savetxt(name, points, delimiter=",", header="x,y", comments="")
    assert gpwarp(f"fit {SIDES} -o out").refused("give its space")
    assert gpwarp(f"fit {SIDES} --space index -o out").status == 0
    there, back = "out/mapping.json", "[out/mapping.json,1]"
    given = f"--fixed f.jpg --moving m.jpg {SIDES} --space index"
    assert gpwarp(f"check {there} {back} {there} {given} -o checked").err == ""
    found = json.loads(Path("checked/evaluation.json").read_text())
    assert found["landmarks"]["after"]["mean"] < 0.01
    sitk.WriteTransform(sitk.TranslationTransform(2), "a.tfm")
    assert gpwarp(f"check {there} a.tfm {given} -o mixed").refused("starts in lps")
