import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.files.landmarks import write_landmarks
from itk_transforms.points.mapping import Mapping
from itk_transforms.workflows import register as job

RESULTS = {"run.json", "transform.h5", "inverse.h5", "mapping.json", "landmarks.csv", "report.html"}


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path)).astype(float)


def table(path="out/landmarks.csv"):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def test_every_result_agrees_with_the_true_transform(gpwarp, phantom):
    outcome = gpwarp(phantom.line, "--field", "nrrd")
    assert (outcome.status, outcome.err) == (0, "")
    assert "Leave-one-out" in outcome.out and "does not fold" in outcome.out
    assert {path.name for path in Path("out").iterdir()} == {*RESULTS, "warped.nrrd", "field.nrrd"}
    middle = (slice(16, 32),) * 3
    fixed, warped = voxels("fixed.nii.gz")[middle], voxels("out/warped.nrrd")[middle]
    assert np.corrcoef(fixed.ravel(), warped.ravel())[0, 1] > 0.98
    point = [3.0, -7.0, 11.0]
    truth = phantom.transform.TransformPoint(point)
    field = sitk.DisplacementFieldTransform(
        sitk.ReadImage("out/field.nrrd", sitk.sitkVectorFloat64)
    )
    for carry in (
        Mapping.load("out/mapping.json"),
        sitk.ReadTransform("out/transform.h5").TransformPoint,
        field.TransformPoint,
    ):
        np.testing.assert_allclose(carry(point), truth, atol=0.15)
    back = sitk.ReadTransform("out/inverse.h5").TransformPoint(truth)
    np.testing.assert_allclose(back, point, atol=0.15)


def test_wrong_pairs_are_named(gpwarp, phantom):
    phantom.save(moving=phantom.moving[[0, 5, 2, 3, 4, 1, *range(6, 20)]])
    outcome = gpwarp(phantom.line)
    assert "Rejected b: " in outcome.out and "b and f look swapped" in outcome.out
    rejected = [row for row in table() if row["inlier"] == "0"]
    assert [row["label"] for row in rejected] == ["b", "f"]
    distance = np.linalg.norm(phantom.moving[1] - phantom.moving[5])
    assert float(rejected[0]["leave_one_out_mm"]) == pytest.approx(distance, abs=0.3)


def test_a_trusted_pair_is_kept(gpwarp, phantom):
    phantom.moving[1, 0] += 5
    phantom.save()
    assert "Rejected b: " in gpwarp(phantom.line).out
    gpwarp(phantom.line, "--overwrite", "--trust", "B")
    assert table()[1]["inlier"] == table()[1]["trusted"] == "1"
    assert gpwarp(phantom.line, "--overwrite", "--trust", "nose").refused("--trust nose")


def test_folding_is_reported_wherever_a_warp_is_made(gpwarp):
    sitk.WriteImage(sitk.Image([50, 50], sitk.sitkUInt8), "a.png")
    lattice = 10 + 10 * np.argwhere(np.ones((4, 4)))
    write_landmarks("f.csv", lattice)
    write_landmarks("m.csv", lattice[[*range(5), 6, 5, *range(7, 16)]])
    line = "register a.png a.png --fixed-points f.csv --moving-points m.csv -o out"
    outcome = gpwarp(line, "--outliers", "none", "--noise", "0")
    assert outcome.status == 0 and "cross" in outcome.out.splitlines()[0]
    assert "The warp does not fold" in outcome.out
    outcome = gpwarp(line, "--outliers", "none", "--noise", "0", "--kernel", "ard", "--overwrite")
    assert "folds" in gpwarp("apply out/mapping.json a.png -o b.png").err
    assert outcome.status == 0 and "folds" in outcome.out
    assert "The warp folds" in Path("out/report.html").read_text(encoding="utf-8")


def test_the_table_can_be_registered_again(gpwarp, phantom):
    phantom.save(labels=("=cmd()", *phantom.labels[1:]))
    gpwarp(phantom.line)
    assert table()[0]["label"] == "'=cmd()"
    gpwarp("register fixed.nii.gz moving.nrrd --points out/landmarks.csv -o again")
    first, second = Mapping.load("out/mapping.json"), Mapping.load("again/mapping.json")
    assert second.labels == first.labels
    np.testing.assert_allclose(second(phantom.fixed), first(phantom.fixed), atol=1e-4)


def test_space_serves_the_silent_file_only(gpwarp, phantom):
    np.savetxt("m.txt", phantom.moving * [-1, -1, 1])
    line = phantom.line.replace("m.fcsv", "m.txt")
    assert gpwarp(line).refused("give its space")
    assert gpwarp(line, "--space", "ras").err == ""
    np.testing.assert_allclose(Mapping.load("out/mapping.json").moving, phantom.moving)


def test_nothing_is_overwritten_unasked_and_inputs_never(gpwarp, phantom):
    gpwarp(phantom.line)
    before = contents()
    assert gpwarp(phantom.line).refused("--overwrite")
    again = phantom.line.replace("moving.nrrd", "out/warped.nrrd")
    assert gpwarp(again, "--overwrite").refused("is an input")
    assert contents() == before
    assert gpwarp(phantom.line, "--overwrite", "--fill", "7").status == 0
    assert voxels("out/warped.nrrd")[0, 0, 0] == 7
    outcome = gpwarp(phantom.line, "--overwrite", "--no-report", "--format", "mha")
    assert "earlier run: report.html, warped.nrrd" in outcome.err


def test_a_small_image_can_be_written_as_ome_zarr(gpwarp, phantom):
    gpwarp(phantom.line, "--no-report")
    assert gpwarp(phantom.line, "--overwrite", "--no-report", "--format", "ome.zarr").status == 0
    from_zarr = sitk.GetArrayFromImage(gpw.read_image("out/warped.ome.zarr"))
    np.testing.assert_allclose(from_zarr, voxels("out/warped.nrrd"), atol=1)


def test_a_late_failure_changes_nothing(gpwarp, phantom, monkeypatch):
    def full(*_, **__):
        raise OSError("No space left on device")

    gpwarp(phantom.line)
    before = contents()
    monkeypatch.setattr(job, "write_job_report", full)
    assert gpwarp(phantom.line, "--overwrite", "--fill", "7").refused("No space")
    assert gpwarp(phantom.line + "/deep/er").refused("No space")
    assert contents() == before


def test_a_failed_move_is_undone(gpwarp, phantom, monkeypatch):
    def rename(path, target):
        if path.match("new/report.html"):
            raise PermissionError("in use")
        os.replace(path, target)  # noqa: PTH105
        return target

    gpwarp(phantom.line)
    before = contents()
    monkeypatch.setattr(Path, "rename", rename)
    assert gpwarp(phantom.line, "--overwrite", "--noise", "1").refused("in use")
    assert contents() == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("moving.nrrd", "absent.nrrd", "does not exist"),
        ("moving.nrrd", "m.fcsv", "not an image"),
        ("m.fcsv", "moving.nrrd", "moving.nrrd: "),
        ("--moving-points m.fcsv", "", "Give each side its own file"),
        ("--fixed-points", "--points", "either"),
        ("-o out", "-o m.fcsv", "is a file"),
        ("-o out", "-o out --format doc", "expected a format"),
        ("-o out", "-o out --format dicom", "only DICOM"),
        ("-o out", "-o out --format png", "does not hold"),
        ("-o out", "-o out --registration-object", "DICOM"),
        ("-o out", "-o out --kernel cubic", "cubic"),
        ("-o out", "-o out --noise nan", "noise"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(gpwarp, phantom, old, new, cause):
    before = contents()
    assert gpwarp(phantom.line.replace(old, new)).refused(cause)
    assert contents() == before


def test_refine_adds_marked_pairs_within_the_mask(gpwarp, phantom):
    phantom.save(phantom.fixed[:6], phantom.moving[:6] + np.eye(6, 3), phantom.labels[:6])
    mask = sitk.ReadImage("fixed.nii.gz") > 0
    mask[24:, :, :] = 0
    sitk.WriteImage(mask, "mask.nrrd")
    assert "image matches" in gpwarp(phantom.line, "--refine", "--mask", "mask.nrrd").out
    assert [row["automatic"] for row in table()[:7]] == ["0"] * 6 + ["1"]
    assert max(float(row["fixed_x_mm"]) for row in table()[6:]) < 2


def test_a_picture_registers_to_a_volume_of_one_slice(gpwarp, phantom):
    plane = sitk.Cast(sitk.ReadImage("fixed.nii.gz")[:, :, 24:25], sitk.sitkUInt16)
    sitk.WriteImage(plane, "plane.nii.gz")
    sitk.WriteImage(sitk.GetImageFromArray(sitk.GetArrayFromImage(plane)[0]), "plane.png")
    Path("p.csv").write_text(" ,X,Y\n1,12,14\n2,35,15\n3,30,36\n4,13,30\n")
    line = "register plane.png plane.nii.gz --fixed-points p.csv --moving-points p.csv -o out"
    assert gpwarp(line).refused("give its space")  # In millimetres, they fit the volume too.
    assert gpwarp(line, "--space", "index").status == 0
    np.testing.assert_allclose(voxels("out/warped.nii.gz"), voxels("plane.nii.gz"), atol=1)


def test_demo(gpwarp):
    outcome = gpwarp("demo")
    assert (outcome.status, outcome.err) == (0, "")
    assert {path.name for path in Path("gpwarp-demo").iterdir()} == {*RESULTS, "warped.nii.gz"}


def test_help_has_examples_and_imports_nothing_heavy():
    script = (
        "import sys\nfrom itk_transforms.cli.main import gpwarp\n"
        "for name in ['', *gpwarp.commands]:\n"
        "    gpwarp.main([*name.split(), '--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'SimpleITK'} & set(sys.modules)"
    )
    text = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert text.count("Example") == text.count("Usage:") >= 4


def test_real_brains(gpwarp, datasets):
    Path("b").symlink_to(datasets / "brain")
    outcome = gpwarp(
        "register b/fixed.nii.gz b/moving.nii.gz --fixed-points b/fixed.fcsv "
        "--moving-points b/moving.fcsv -o out"
    )
    assert outcome.status == 0
    assert [row["label"] for row in table() if row["inlier"] == "0"] == ["29", "30"]


def test_real_kidney_with_two_surplus_points(gpwarp, datasets):
    fixed, moving = (datasets / f"histology/Rat-Kidney_{s}" for s in ("HE", "PanCytokeratin"))
    images = f"{fixed}.jpg", f"{moving}.jpg"
    points = "--fixed-points", f"{fixed}.csv", "--moving-points", f"{moving}.csv"
    outcome = gpwarp("register -o out", *images, *points)
    assert outcome.status == 0 and "without a partner: 70, 71" in outcome.err
    assert " px" in outcome.out and " mm" not in outcome.out
    assert (len(table()), table()[0]["fixed_x_px"], table()[0]["moving_y_px"]) == (
        69,
        "63.0",
        "290.0",
    )
    assert voxels("out/warped.jpg").shape == voxels(images[0]).shape


def test_real_dicom_in_and_out(gpwarp, datasets):
    head = datasets / "dicom/ct_head_ge"
    points = np.random.default_rng(0).uniform([-50, -50, 20], [50, 50, 60], (8, 3))
    header = "fixed_x,fixed_y,fixed_z,moving_x,moving_y,moving_z"
    np.savetxt("p.csv", np.hstack([points, points]), delimiter=",", header=header, comments="")
    outcome = gpwarp("register --points p.csv --space lps --registration-object -o out", head, head)
    assert outcome.status == 0 and "tilted" in outcome.err
    assert Path("out/registration.dcm").exists()
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames("out/warped.dicom")
    assert voxels(files).max() > 1000  # bone, in Hounsfield units
    assert "ct_head_ge" not in Path("out/report.html").read_text(encoding="utf-8")
