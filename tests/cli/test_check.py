"""`gpwarp check`, and correcting what it finds with `register --initial`."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw

IMAGES = "--fixed fixed.nii.gz --moving moving.nrrd"
POINTS = "--fixed-points f.mrk.json --moving-points m.fcsv"


def record():
    return json.loads(Path("out/evaluation.json").read_text(encoding="utf-8"))


@pytest.fixture
def theirs(phantom):
    sitk.WriteTransform(phantom.transform, "theirs.tfm")
    sitk.WriteTransform(phantom.transform.GetInverse(), "back.tfm")
    return phantom


def test_every_measure_is_in_the_summary_the_report_and_the_json(gpwarp, theirs):
    for name in "fixed.nii.gz", "moving.nrrd":
        sitk.WriteImage(sitk.ReadImage(name) > 250, f"labels_{name}")
    labels = "--fixed-labels labels_fixed.nii.gz --moving-labels labels_moving.nrrd"
    line = f"check theirs.tfm {IMAGES} {POINTS} {labels} --backward back.tfm --map jacobian -o out"
    outcome = gpwarp(line, "--title", "Case 12")
    assert (outcome.status, outcome.err) == (0, "")
    found, page = record(), Path("out/report.html").read_text(encoding="utf-8")
    errors = np.linalg.norm(theirs.truth(theirs.fixed) - theirs.moving, axis=1)
    assert found["landmarks"]["after"]["mean"] == pytest.approx(errors.mean(), abs=1e-4)
    assert found["problems"] == [] and found["inverse_consistency"]["largest"] < 1e-6
    (ball,) = found["overlap"]
    assert ball["before"]["dice"] < 0.9 < 0.97 < ball["after"]["dice"]
    for text in f"{errors.max():.3g} mm", f"{ball['after']['dice']:.3f}":
        assert text in outcome.out and text in page
    assert "Case 12" in page and "theirs" not in page + json.dumps(found)
    volumes = sitk.ReadImage("out/jacobian.nii.gz")
    assert volumes.GetOrigin() == (-47,) * 3
    np.testing.assert_allclose(sitk.GetArrayFromImage(volumes), 1, atol=1e-4)


@pytest.mark.parametrize("evidence", [IMAGES, POINTS])
def test_a_backward_transform_is_diagnosed_and_the_advice_works(gpwarp, theirs, evidence):
    said = gpwarp(f"check back.tfm {evidence} -o out").out
    assert "exchanged" in said.splitlines()[0] and "[FILE,1]" in said
    assert '<h1 class="bad">' in Path("out/report.html").read_text(encoding="utf-8")
    assert record()["diagnosis"]["readings"][0]["exchanged"]
    gpwarp(f"check [back.tfm,1] {evidence} -o out --overwrite")
    assert record()["problems"] == []


def test_the_error_at_a_fits_own_landmarks_is_not_shown_as_its_accuracy(gpwarp, phantom):
    gpw.fit(phantom.fixed, phantom.moving).save("own.json")
    gpwarp(f"check own.json {POINTS} -o out")
    assert "too low, as 20 were fitted" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_chain_acts_in_the_order_given(gpwarp, theirs):
    shift = sitk.TranslationTransform(3, [20, 0, 0])
    sitk.WriteTransform(shift, "first.tfm")
    sitk.WriteTransform(sitk.CompositeTransform([theirs.transform, shift.GetInverse()]), "then.h5")
    gpwarp(f"check first.tfm then.h5 {POINTS} -o out")
    assert record()["landmarks"]["after"]["largest"] < 0.2


def test_pictures_are_judged_in_pixels(gpwarp):
    picture = sitk.Image(60, 50, sitk.sitkUInt8)
    picture.SetSpacing([25.4 / 300] * 2)
    sitk.WriteImage(picture, "a.tif")
    sitk.WriteTransform(sitk.TranslationTransform(2, [3 * 25.4 / 300, 0]), "a.tfm")
    Path("p.csv").write_text("fixed_x_px,fixed_y_px,moving_x_px,moving_y_px\n9,9,12,13\n")
    gpwarp("check a.tfm --fixed a.tif --moving a.tif --points p.csv -o out")
    (pair,) = record()["landmarks"]["pairs"]
    assert record()["units"] == {"fixed": "px", "moving": "px"}
    assert [pair["before"], pair["after"], *pair["fixed"]] == pytest.approx([5, 4, 9, 9], abs=1e-3)


def test_real_structures_under_a_known_shift(gpwarp, datasets):
    lung = datasets / "dicom/rt_lung"
    sitk.WriteTransform(sitk.TranslationTransform(3, [0, 0, 6]), "shift.tfm")
    sides = [x for s in ("fixed", "moving") for x in (f"--{s}", lung, f"--{s}-labels", lung)]
    assert gpwarp("check shift.tfm -o out", *sides).status == 0
    for structure in record()["overlap"]:
        assert structure["before"]["dice"] == 1 > structure["after"]["dice"]
        assert structure["after"]["surface_distance"]["largest"] == pytest.approx(6, abs=0.01)
    assert record()["overlap"] and record()["problems"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent.tfm", "does not exist"),
        ("m.fcsv", "not a transform"),
        ("theirs.tfm --fixed-labels fixed.nii.gz", "--moving-labels"),
        ("theirs.tfm --fixed-labels fixed.nii.gz --moving-labels moving.nrrd", "not a label map"),
        ("theirs.tfm --map uncertainty", "knows its uncertainty"),
        ("theirs.tfm --mask fixed.nii.gz", "--fixed"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(gpwarp, theirs, line, cause):
    assert gpwarp(f"check {line} -o out").refused(cause) and not Path("out").exists()


def test_one_click_corrects_their_transform_within_its_reach(gpwarp, theirs):
    spot, far = np.array([[10.0, 0, 0]]), np.array([[-25.0, 0, 0]])
    theirs.save(spot, theirs.truth(spot) + np.array([0, 2, 0]), ("a",))
    outcome = gpwarp(theirs.line, "--initial", "theirs.tfm", "--reach", 25, "--no-report")
    assert outcome.status == 0, outcome.err
    corrected = sitk.ReadTransform("out/transform.h5")
    moves = [corrected.TransformPoint(p[0]) - theirs.truth(p)[0] for p in (spot, far)]
    np.testing.assert_allclose(moves, [[0, 2, 0], [0, 0, 0]], atol=0.15)


def test_a_backward_start_is_refused_and_a_start_is_never_replaced(gpwarp, theirs):
    assert gpwarp(theirs.line, "--initial", "back.tfm").refused("[FILE,1]")
    assert gpwarp(theirs.line, "--initial", "[back.tfm,1]", "--no-report").status == 0
    assert gpwarp(theirs.line, "--initial", "out/mapping.json", "--overwrite").refused("an input")
    assert gpwarp(theirs.line, "--reach", 9).refused("--initial")


def test_register_measures_check_points_and_writes_the_maps(gpwarp, phantom):
    gpw.write_landmarks("cf.fcsv", phantom.fixed[12:])
    gpw.write_landmarks("cm.fcsv", phantom.truth(phantom.fixed[12:]) + np.array([0, 0, 2]))
    phantom.save(phantom.fixed[:12], phantom.moving[:12], phantom.labels[:12])
    more = "--check-points cf.fcsv --check-points cm.fcsv --map uncertainty --map jacobian"
    assert "Error at 8 landmarks" in gpwarp(f"{phantom.line} {more}").out
    assert record()["landmarks"]["after"]["mean"] == pytest.approx(2, abs=0.1)
    assert "Independent landmarks" in Path("out/report.html").read_text(encoding="utf-8")
    expected = gpw.Mapping.load("out/mapping.json").uncertainty([1, 1, 1])
    assert sitk.ReadImage("out/uncertainty.nii.gz")[24, 24, 24] == pytest.approx(expected, rel=0.05)
