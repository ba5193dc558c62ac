import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile

import itk_transforms as gpw
from itk_transforms.files.landmarks import read_landmarks, write_landmarks
from itk_transforms.points.fit import fit
from itk_transforms.workflows import apply as application

APPLY = "apply out/mapping.json "


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


@pytest.mark.parametrize("to", ["fixed", "moving"])
def test_a_label_and_its_point_arrive_together(gpwarp, registered, to):
    start = np.array([9.0, -11.0, 5.0])
    labels = sitk.Cast(sitk.ReadImage("fixed.nii.gz") * 0, sitk.sitkUInt32)
    x, y, z = labels.TransformPhysicalPointToIndex(start)
    labels[x - 2 : x + 3, y - 2 : y + 3, z - 2 : z + 3] = 614454277
    sitk.WriteImage(labels, "labels.nii.gz")
    write_landmarks("point.fcsv", [[np.nan] * 3, start])
    assert gpwarp(APPLY + "labels.nii.gz point.fcsv -o more --to", to).status == 0

    transform = registered.transform if to == "moving" else registered.transform.GetInverse()
    truth = transform.TransformPoint(start)
    np.testing.assert_allclose(read_landmarks("more/point.fcsv"), [[np.nan] * 3, truth], atol=0.15)
    warped = voxels("more/labels.nii.gz")
    assert np.unique(warped).tolist() == [0, 614454277]
    centre = labels.TransformContinuousIndexToPhysicalPoint(np.argwhere(warped).mean(axis=0)[::-1])
    np.testing.assert_allclose(centre, truth, atol=0.5)


def test_apply_repeats_register(gpwarp, registered):
    gpwarp(APPLY + "moving.nrrd -o again.mha")
    np.testing.assert_array_equal(voxels("again.mha"), voxels("out/warped.nrrd"))


def test_the_commands_say_which_interpolator_they_chose(gpwarp, phantom):
    assert "linear interpolation" in gpwarp(phantom.line, "--no-report").out
    sitk.WriteImage(sitk.ReadImage("moving.nrrd") > 500, "mask.nrrd")
    for line, name in [
        ("mask.nrrd -o a.nrrd", "nearest"),
        ("mask.nrrd -o b.nrrd --interpolator label", "label"),
        ("mask.nrrd -o c.ome.zarr --reference fixed.nii.gz", "nearest"),
    ]:
        assert f"{name} interpolation" in gpwarp(f"apply out/mapping.json {line}").out


def test_folds_are_sought_once_for_many_images(gpwarp, registered, monkeypatch):
    search = Mock(wraps=application.find_folding)
    monkeypatch.setattr(application, "find_folding", search)
    assert gpwarp(APPLY + "moving.nrrd out/warped.nrrd -o more").status == 0
    assert search.call_count == 1


def test_a_mapping_from_python_needs_its_images(gpwarp, phantom):
    fit(phantom.fixed, phantom.moving).save("own.json")
    Path("voxels.txt").write_text("index\n1\n20 21 22\n")
    assert gpwarp("apply own.json moving.nrrd -o a.nrrd").refused("--reference")
    assert gpwarp("apply own.json voxels.txt -o a.csv").refused("--source")
    gpwarp(
        "apply own.json moving.nrrd voxels.txt --reference fixed.nii.gz --source moving.nrrd -o a"
    )
    assert voxels("a/moving.nrrd").shape == (48, 48, 48)
    np.testing.assert_allclose(
        phantom.truth(read_landmarks("a/voxels.csv").points), [[-7, -5, -3]], atol=0.15
    )


def test_pictures_and_pixels_keep_their_place_without_the_dpi_tag(gpwarp):
    slide = sitk.Image([80, 60], sitk.sitkUInt8)
    slide.SetSpacing([0.25, 0.25])
    sitk.WriteImage(slide, "slide.tif")
    Path("pairs.csv").write_text("fixed_x_px,fixed_y_px,moving_x_px,moving_y_px\n10,10,30,15\n")
    assert gpwarp("register slide.tif slide.tif --points pairs.csv -o out").status == 0
    mask = np.zeros((60, 80), np.uint8)
    mask[25, 50] = 255
    sitk.WriteImage(sitk.GetImageFromArray(mask), "mask.png")
    sitk.WriteImage(sitk.GetImageFromArray(mask.repeat(3, 0).repeat(3, 1)), "large.png")
    Path("cell.csv").write_text(" ,X,Y\n1,50,25\n")
    assert gpwarp(APPLY + "mask.png large.png cell.csv --same area -o more").status == 0
    for name in "mask.png", "large.png":
        assert np.argwhere(voxels(f"more/{name}")).tolist() == [[20, 30]]
    assert np.loadtxt("more/cell.csv", delimiter=",", skiprows=1) == pytest.approx([1, 30, 20])


def test_a_table_comes_back_whole_through_a_chain_of_other_programs_transforms(gpwarp):
    sitk.WriteTransform(sitk.TranslationTransform(3, [1, 2, 3]), "shift.tfm")
    sitk.WriteTransform(sitk.AffineTransform(np.diag([2.0] * 3).ravel(), [0] * 3), "zoom.mat")
    Path("cells.tsv").write_text("id\tml\tap\tdv\ttype\n007\t10\t20\t30\tT cell\n")
    line = "apply [shift.tfm,1] --then zoom.mat cells.tsv --to moving -o out"
    assert gpwarp(line).refused("--columns")
    assert gpwarp(line, "--columns", "ml, ap, dv").refused("--space")
    assert gpwarp(line, "--columns", "ml, ap, dv", "--space", "ras").status == 0
    moved = "007\t22.000000\t44.000000\t54.000000\tT cell"
    assert Path("out/cells.tsv").read_text().splitlines() == ["id\tml\tap\tdv\ttype", moved]


def test_an_image_goes_through_another_programs_transform(gpwarp, phantom):
    sitk.WriteTransform(phantom.transform, "theirs.h5")
    assert gpwarp("apply theirs.h5 moving.nrrd -o a.nrrd").refused("--reference")
    assert gpwarp("apply theirs.h5 moving.nrrd --reference fixed.nii.gz -o a.nrrd").status == 0
    theirs = sitk.Resample(sitk.ReadImage("moving.nrrd", sitk.sitkFloat32), phantom.transform)
    np.testing.assert_allclose(voxels("a.nrrd"), sitk.GetArrayFromImage(theirs), atol=1)


def test_a_pathologists_files_follow_their_calibrated_pictures(gpwarp):
    for side, width, microns in ("fixed", 200, 0.25), ("moving", 100, 0.5):
        tags = {"resolution": (1 / microns,) * 2, "metadata": {"unit": "um"}}
        tifffile.imwrite(f"{side}.tif", np.ones((width, width), np.uint8), imagej=True, **tags)
    pixels = np.array([[10, 10], [80, 15], [20, 70], [75, 85]])
    header = "fixed_x_px,fixed_y_px,moving_x_px,moving_y_px"
    np.savetxt("p.csv", np.c_[2 * pixels + 10, pixels], delimiter=",", header=header, comments="")
    assert gpwarp("register fixed.tif moving.tif --points p.csv --no-report -o out").status == 0
    Path("cells.tsv").write_text("Centroid X µm\tCentroid Y µm\n15.25\t20.25\n", "utf-8")
    Path("dot.geojson").write_text('{"type": "Point", "coordinates": [30.5, 40.5]}')
    write_landmarks(
        "dot.mrk.json", [sitk.ReadImage("moving.tif").TransformIndexToPhysicalPoint([30, 40])]
    )
    assert gpwarp(APPLY + "cells.tsv dot.geojson dot.mrk.json -o more").status == 0
    arrived = np.array([70, 90])
    cell = np.loadtxt("more/cells.tsv", skiprows=1, encoding="utf-8")
    assert cell == pytest.approx((arrived + 0.5) * 0.25, abs=0.01)
    dot = json.loads(Path("more/dot.geojson").read_text())["coordinates"]
    assert dot == pytest.approx(arrived + 0.5, abs=0.01)
    point = read_landmarks("more/dot.mrk.json").points[0, :2]
    index = sitk.ReadImage("fixed.tif").TransformPhysicalPointToContinuousIndex(point)
    assert index == pytest.approx(arrived, abs=0.01)


def test_a_large_image_is_warped_in_blocks(gpwarp, registered):
    zarr = pytest.importorskip("zarr")
    assert gpwarp(APPLY + "moving.nrrd --reference fixed.nii.gz -o big.ome.zarr").status == 0
    blocks = zarr.open_group("big.ome.zarr", mode="r")["0"][...]
    np.testing.assert_allclose(blocks.squeeze(), voxels("out/warped.nrrd"), atol=2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("moving.nrrd -o moving.nrrd --overwrite", "is an input"),
        ("moving.nrrd m.fcsv -o . --overwrite", "is an input"),
        ("moving.nrrd -o out/warped.nrrd", "--overwrite"),
        ("moving.nrrd m.fcsv -o a.nrrd", "must be a folder"),
        ("moving.nrrd moving.nrrd -o a", "both be called"),
        ("moving.nrrd -o a.csv", "do not mix"),
        ("m.fcsv -o a.doc", "expected a folder"),
        ("m.fcsv -o a.ply", "must end in .fcsv or"),
        ("moving.nrrd -o a.nrrd --format mha", "contradicts"),
        ("out -o a", "no DICOM"),
        ("moving.nrrd -o a.dicom", "only DICOM"),
        ("moving.nrrd out/transform.h5 -o a", "transform.h5 is a transform"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(gpwarp, registered, line, cause):
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*.*")}
    assert gpwarp(APPLY + line).refused(cause)
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*.*")} == before


def test_a_chain_of_mappings_in_the_reverse_order_is_refused(gpwarp):
    images = [sitk.Image([n] * 3, sitk.sitkUInt8) for n in (8, 9, 10)]
    sitk.WriteImage(images[2], "last.nrrd")
    for n in 0, 1:
        gpw.register(*images[n : n + 2], [[4, 4, 4]], [[5, 4, 4]]).save(f"{n}.json")
    assert gpwarp("apply 1.json --then 0.json last.nrrd -o a.nrrd").refused("reverse order")
    assert gpwarp("apply 0.json --then 1.json last.nrrd -o a.nrrd").status == 0
    assert gpwarp("apply [1.json,1] --then [0.json,1] a.nrrd -o b.nrrd").status == 0
    assert gpwarp("apply 1.json last.nrrd --to moving -o c.nrrd").refused("is --to right?")


def test_the_affine_and_the_field_of_ants_in_the_reverse_order_are_refused(gpwarp):
    sitk.WriteImage(sitk.Image([8] * 3, sitk.sitkVectorFloat32), "w.nii")
    sitk.WriteTransform(sitk.AffineTransform(3), "a.mat")
    for name, size in ("f.nii", 8), ("m.nii", 9):
        sitk.WriteImage(sitk.Image([size] * 3, sitk.sitkUInt32), name)
    for first, then, images in (
        ("w.nii", "a.mat", "m.nii --reference f.nii --overwrite -o"),
        ("[a.mat,1]", "w.nii", "f.nii --reference m.nii --overwrite -o"),
    ):
        assert gpwarp(f"apply {first} --then {then} {images} out.nii").status == 0
        assert gpwarp(f"apply {then} --then {first} {images} out.nii").refused("reverse order")


def test_an_error_names_the_result_and_not_its_scratch_copy(gpwarp):
    sitk.WriteTransform(sitk.AffineTransform(3), "a.mat")
    sitk.WriteImage(sitk.Image([8] * 3, sitk.sitkUInt32), "m.nii")
    line = "apply a.mat m.nii --reference m.nii -o out/m.mgz"
    assert gpwarp(line).refused(f"cannot write {Path('out/m.mgz')}:")
