"""An image and its points land in the same place by every route, or the command asks."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from itk_transforms import (
    fit,
    read_image,
    read_landmarks,
    read_transform,
    warp_large,
    write_landmarks,
)
from tests.files import scanner

APPLY = "apply out/mapping.json "
SHIFT, SPOT = np.array([20, -8]), np.array([150, 100])
ROUTES = [("png", "a.png"), ("png", "a.ome.zarr"), ("btf", "a.png"), ("btf", "a.ome.zarr")]


def table(name, header, rows):
    np.savetxt(name, np.atleast_2d(rows), delimiter=",", header=header, comments="")


def register_part(gpwarp, part, zoom):
    """Two pictures of 320 x 240, in which moving = fixed + SHIFT; a part of each is registered."""
    texture = gaussian_filter(np.random.default_rng(0).normal(size=(240, 320)), 4)
    moving = (100 + 20 * texture / texture.std()).astype(np.uint8)
    moving[SPOT[1], SPOT[0]] = 255
    for side, pixels in ("fixed", np.roll(moving, -SHIFT, (1, 0))), ("moving", moving):
        tifffile.imwrite(f"{side}.btf", pixels, tile=(64, 64))
        sitk.WriteImage(sitk.GetImageFromArray(pixels), f"{side}.png")
        sitk.WriteImage(sitk.GetImageFromArray(pixels[part]), f"small_{side}.png")
    points = np.random.default_rng(1).uniform(10, 50, (6, 2))
    header = "fixed_x_px,fixed_y_px,moving_x_px,moving_y_px"
    table("pairs.csv", header, np.hstack([points, points + SHIFT / zoom]))
    line = "register small_fixed.png small_moving.png --points pairs.csv --no-report -o out"
    assert gpwarp(line).status == 0
    table("spot.csv", "x_px,y_px", SPOT)


def assert_spot_arrives(gpwarp, kind, output, answer=""):
    images = f" --reference fixed.{kind} {answer} -o "
    assert gpwarp(f"{APPLY} moving.{kind} {images} {output}").status == 0
    warped = sitk.GetArrayFromImage(read_image(output))
    assert_allclose(np.unravel_index(warped.argmax(), warped.shape)[::-1], SPOT - SHIFT)
    assert gpwarp(f"{APPLY} spot.csv --source moving.{kind} {images} a.csv").status == 0
    assert_allclose(np.genfromtxt("a.csv", delimiter=",")[1], SPOT - SHIFT, atol=0.01)


@pytest.mark.parametrize(("kind", "output"), ROUTES)
def test_thumbnails_that_the_images_bear_out_need_no_answer(gpwarp, kind, output):
    register_part(gpwarp, np.s_[2::4, 2::4], zoom=4)
    assert_spot_arrives(gpwarp, kind, output)


@pytest.mark.parametrize("answer", ["--same area", "--thumbnails small_fixed.png small_moving.png"])
def test_one_image_alone_cannot_bear_them_out(gpwarp, answer):
    register_part(gpwarp, np.s_[2::4, 2::4], zoom=4)
    assert gpwarp(APPLY + "moving.png -o a.png").refused("--same area")
    assert gpwarp(APPLY + "spot.csv --source moving.btf -o a.csv").refused("--same area")
    assert gpwarp(APPLY + "spot.csv -o a.csv").refused("--source")
    assert_spot_arrives(gpwarp, "png", "a.png", answer)


@pytest.mark.parametrize(("kind", "output"), ROUTES)
@pytest.mark.parametrize("part", [np.s_[:60, :80], np.s_[:90, :80]])
def test_a_crop_is_not_taken_for_a_thumbnail(gpwarp, part, kind, output):
    register_part(gpwarp, part, zoom=1)
    line = f"{APPLY} moving.{kind} --reference fixed.{kind} -o {output}"
    assert gpwarp(line).refused("--same pixels")
    assert_spot_arrives(gpwarp, kind, output, "--same pixels")


def test_points_outside_their_image_stop_it(gpwarp, registered):
    write_landmarks("far.fcsv", registered.moving + 200)
    assert gpwarp(APPLY + "far.fcsv -o a.csv").refused(
        "far.fcsv: 100.0% of its points fall outside"
    )
    assert gpwarp(APPLY + "far.fcsv -o a.csv --no-check").status == 0


def test_an_image_from_elsewhere_stops_it(gpwarp, registered):
    image = sitk.ReadImage("moving.nrrd")
    image.SetOrigin([300, 0, 0])
    sitk.WriteImage(image, "far.nrrd")
    assert gpwarp(APPLY + "far.nrrd -o a.nrrd").refused("wholly outside")


def test_an_mni_table_is_asked_about_and_comes_back_in_ras(gpwarp, registered):
    table("mni.csv", "x,y,z", registered.fixed * [-1, -1, 1])
    assert gpwarp(APPLY + "mni.csv --to moving -o a.csv").refused("give its space")
    assert gpwarp(APPLY + "mni.csv --to moving -o a.csv --space ras").status == 0
    truth = registered.truth(registered.fixed)
    assert_allclose(np.genfromtxt("a.csv", delimiter=",")[1:], truth * [-1, -1, 1], atol=0.15)
    assert gpwarp(APPLY + "mni.csv --to moving -o a.fcsv --space ras").status == 0
    assert_allclose(read_landmarks("a.fcsv").points, truth, atol=0.15)


def test_landmarks_in_one_corner_of_a_volume_are_no_sign_of_a_thumbnail(gpwarp, phantom):
    corner = phantom.fixed / 2 - 15
    phantom.save(corner, phantom.truth(corner))
    assert gpwarp(phantom.line, "--no-report").status == 0
    assert gpwarp(APPLY + "moving.nrrd --reference fixed.nii.gz -o a.ome.zarr").status == 0
    warp_large("moving.nrrd", fit(corner, phantom.truth(corner)), "fixed.nii.gz", "b.ome.zarr")
    whole = sitk.GetArrayFromImage(read_image("out/warped.nrrd"))
    for name in "a.ome.zarr", "b.ome.zarr":
        assert_allclose(sitk.GetArrayFromImage(read_image(name)), whole, atol=2)


def test_dicom_from_the_other_side_stops_it(gpwarp):
    for side, uid in ("fixed", "1.2.3"), ("moving", "1.2.4"):
        scanner.scan(Path(side), scanner.stack(range(4)), FrameOfReferenceUID=uid)
    scanner.scan(Path("pet"), scanner.stack(range(3)), FrameOfReferenceUID="1.2.3")
    table("p.csv", "fixed_i,fixed_j,fixed_k,moving_i,moving_j,moving_k", [1, 1, 1, 2, 1, 1])
    line = "register fixed moving --points p.csv --space index --no-report --no-check -o out"
    assert gpwarp(line).status == 0
    assert '"1.2.3"' not in Path("out/mapping.json").read_text()
    assert gpwarp(APPLY + "moving -o a").refused("give --reference")
    assert gpwarp(APPLY + "pet -o a.nrrd").refused("--to")
    assert gpwarp(APPLY + "moving --reference moving -o a.nrrd").refused("--to")
    assert gpwarp(APPLY + "pet --to moving -o a.nrrd").status == 0


def register_slides(gpwarp, kind, series):
    """Those pictures as .btf pyramids and as OME-Zarr, in pixels of 0.65 µm."""
    register_part(gpwarp, np.s_[:, :], 1)
    for side in "fixed", "moving":
        pixels, size = (
            tifffile.imread(f"{side}.btf"),
            {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65},
        )
        with tifffile.TiffWriter(f"{side}.btf", ome=True) as file:
            file.write(pixels, subifds=1, metadata=size)
            file.write(pixels[::2, ::2], subfiletype=1)
        warp_large(f"{side}.btf", sitk.TranslationTransform(2), f"{side}.btf", f"{side}.zarr")
    points = np.random.default_rng(1).uniform(10, 100, (6, 2))
    header = "fixed_x_px,fixed_y_px,moving_x_px,moving_y_px"
    table("pairs.csv", header, np.hstack([points, points + SHIFT / 2**series]))
    line = f"register fixed.{kind} moving.{kind} --points pairs.csv --no-report -o out --overwrite"
    outcome = gpwarp(line, "--fixed-series", series, "--moving-series", series)
    assert outcome.status == 0
    return outcome


@pytest.mark.parametrize(
    ("registered", "series", "given"), [("btf", 1, "zarr"), ("zarr", 0, "btf"), ("zarr", 0, "png")]
)
def test_a_slide_lies_on_its_copy_in_another_format(gpwarp, registered, series, given):
    register_slides(gpwarp, registered, series)
    assert_spot_arrives(gpwarp, given, "a.ome.zarr")


def test_pixels_are_not_taken_for_those_of_a_coarser_level(gpwarp):
    assert "LPS" not in register_slides(gpwarp, "btf", 1).out
    assert gpwarp(APPLY + "spot.csv -o a.csv").refused("--source")
    assert gpwarp(APPLY + "spot.csv --source moving.btf -o a.csv").refused("--reference")


@pytest.mark.parametrize(("part", "zoom"), [(np.s_[::2, ::2], 2), (np.s_[:120, :160], 1)])
def test_a_smaller_pictures_mapping_is_a_start_once_it_is_placed(gpwarp, part, zoom):
    register_part(gpwarp, part, zoom)
    table("click.csv", "fixed_x_px,fixed_y_px,moving_x_px,moving_y_px", [50, 50, *(50 + SHIFT)])
    line = "register fixed.png moving.png --points click.csv --initial out/mapping.json -o again"
    if zoom == 1:  # The images bear out a thumbnail, but nothing proves where a crop was cut.
        assert gpwarp(line).refused("--same pixels")
        line += " --same pixels"
    assert gpwarp(line, "--no-report").status == 0
    assert_allclose(read_transform("again/mapping.json")(SPOT - SHIFT), SPOT, atol=0.01)
