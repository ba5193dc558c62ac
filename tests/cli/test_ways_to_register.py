"""With no clicks, with no images, with unordered lists, with a linear model, and of a section."""

import csv
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw

NO_CLICKS = "register fixed.nii.gz moving.nrrd -o out"
NO_IMAGES = "fit --fixed-points f.mrk.json --moving-points m.fcsv -o out"


def error(phantom, path="out/mapping.json"):
    mapped = gpw.read_transform(path)(phantom.fixed)
    return np.linalg.norm(mapped - phantom.truth(phantom.fixed), axis=1).mean()


def test_no_clicks_and_the_table_passed_back(gpwarp, phantom):
    outcome = gpwarp(NO_CLICKS)
    assert (outcome.status, outcome.err) == (0, "") and error(phantom, "out/transform.h5") < 0.5
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "eave-one-out" not in outcome.out + page
    assert "not measured" in page and page.count("&quot;match&quot;") > 30
    again = gpwarp(f"{NO_CLICKS}2 --points out/landmarks.csv --no-report").out
    assert error(phantom, "out2/mapping.json") < 0.5
    assert "images again" in again and "eave-one-out" not in again
    assert "too small" not in outcome.out + again
    first, second = (gpw.Mapping.load(f"{name}/mapping.json") for name in ("out", "out2"))
    radii = [np.median(mapping.uncertainty(phantom.fixed)) for mapping in (first, second)]
    assert radii[1] == pytest.approx(radii[0], rel=0.5)
    assert "too small" in gpw.fit(first.fixed, first.moving, automatic=first.automatic).notes[-1]

    place, target = phantom.fixed[0], phantom.moving[0] + [2, 0, 0]
    with Path("out/landmarks.csv").open("a") as table:
        table.write(",".join(map(str, ["mine", *place, *target, 1, "", 0, 0, ""])) + "\n")
    assert gpwarp(f"{NO_CLICKS}3 --points out/landmarks.csv --no-report").status == 0
    corrected = gpw.Mapping.load("out3/mapping.json")
    assert corrected.labels[0] == "mine" and np.linalg.norm(corrected(place) - target) < 0.5
    assert np.median(np.linalg.norm(corrected(phantom.fixed) - phantom.moving, axis=1)) < 0.5


def test_unrelated_images_and_idle_options_are_refused(gpwarp, phantom):
    assert gpwarp(NO_CLICKS, "--noise", 0).refused("--noise applies to landmarks")
    plane = sitk.ReadImage("fixed.nii.gz")[:, :, 24]
    sitk.WriteImage(plane, "fixed.nii.gz")
    sitk.WriteImage(sitk.AdditiveGaussianNoise(plane * 0, 100, seed=1), "moving.nrrd")
    assert gpwarp(NO_CLICKS).refused("click")
    assert [path.name for path in Path("out").iterdir()] == ["clicks.html"]


def test_a_batch_needs_no_landmarks_and_heeds_a_changed_start(gpwarp, phantom):
    sitk.WriteTransform(phantom.transform, "start.tfm")
    Path("c.csv").write_text("name,fixed,moving,initial\na,fixed.nii.gz,moving.nrrd,start.tfm\n")
    line = "batch c.csv -o out --model rigid --no-report"
    assert "1 ok" in gpwarp(line).out and error(phantom, "out/a/mapping.json") < 0.5
    with Path("out/summary.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["median_error"] == "" and int(row["matches"]) > 0 < float(row["uncertainty"])
    assert "Already done" in gpwarp(line).out
    sitk.WriteTransform(phantom.transform, "start.tfm")
    assert "Already done" not in gpwarp(line).out


@pytest.mark.parametrize("line", [NO_IMAGES, f"{NO_CLICKS} {NO_IMAGES[4:-7]}"])
def test_a_rigid_model_is_a_plain_itk_transform(gpwarp, phantom, line):
    assert gpwarp(line, "--model", "rigid").status == 0
    transform = sitk.ReadTransform("out/transform.h5")
    np.testing.assert_allclose(transform.GetMatrix(), phantom.transform.GetMatrix(), atol=0.005)
    assert "rigid, with this matrix" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_fit_with_no_images_carries_a_mesh(gpwarp, phantom):
    assert "Used 20 of 20" in gpwarp(NO_IMAGES).out
    Path("a.obj").write_text("".join(f"v {x} {y} {z}\n" for x, y, z in phantom.moving[:3]))
    assert gpwarp("apply out/mapping.json a.obj --space lps -o b.obj").status == 0
    np.testing.assert_allclose(np.loadtxt("b.obj", usecols=(1, 2, 3)), phantom.fixed[:3], atol=0.2)
    assert gpwarp("fit -o none").refused("give the landmarks")


def test_a_fit_to_pixels_speaks_of_pixels(gpwarp):
    rows = [f"{x},{y},{x + 3},{y}" for x, y in np.random.default_rng(0).uniform(0, 99, (8, 2))]
    Path("p.csv").write_text("\n".join(["fixed_x_px,fixed_y_px,moving_x_px,moving_y_px", *rows]))
    said = gpwarp("fit --points p.csv -o out").out
    assert " px" in said and " mm" not in said
    assert "fixed_x_px" in Path("out/landmarks.csv").read_text()


def test_a_fit_to_micrometres_does_not_call_them_millimetres(gpwarp):
    points = np.random.default_rng(0).uniform(0, 99, (8, 2))
    for name, shift in ("f.csv", 0), ("m.csv", 3):
        np.savetxt(name, points + shift, delimiter=",", header="x_um,y_um", comments="")
    gpwarp("fit --fixed-points f.csv --moving-points m.csv -o out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Fixed, µm" in page and " mm" not in page


def test_every_command_names_what_an_earlier_run_left(gpwarp, phantom):
    check = "check out/mapping.json --fixed fixed.nii.gz -o checked"
    gpwarp(NO_IMAGES, "--model", "rigid")
    gpwarp(check, "--map", "jacobian")
    assert "earlier run: transform.h5." in gpwarp(NO_IMAGES, "--overwrite").err
    assert "earlier run: jacobian.nii.gz." in gpwarp(check, "--overwrite").err


@pytest.mark.parametrize("count", [20, 18])
def test_unordered_lists_are_suggested_and_paired(gpwarp, phantom, count):
    gpw.write_landmarks("f.mrk.json", phantom.fixed)
    gpw.write_landmarks("m.fcsv", np.random.default_rng(0).permutation(phantom.moving)[:count])
    first = gpwarp(NO_IMAGES)
    assert "add --unordered" in first.out + first.err
    said = gpwarp(NO_IMAGES, "--unordered", "--overwrite").out
    assert f"Paired {count} landmarks" in said and "--unordered" not in said
    assert error(phantom) < 0.2 and ("without a partner" in said) == (count < 20)


@pytest.mark.parametrize("tilt", [0, 0.4])
def test_a_section_gets_the_volume_its_labels_and_its_points_in_3d(gpwarp, phantom, tilt):
    across = 0.9 * np.array([[1, 0, 0], [0, np.cos(tilt), np.sin(tilt)]])

    def truth(pixels):
        return (pixels - 40) @ across + np.array([0, 0, 3])

    volume, every = sitk.ReadImage("fixed.nii.gz"), np.indices((80, 80)).T.reshape(-1, 2)
    places = [volume.TransformPhysicalPointToContinuousIndex(p) for p in truth(every).tolist()]
    values = np.reshape([volume.EvaluateAtContinuousIndex(p) for p in places], (80, 80))
    sitk.WriteImage(sitk.GetImageFromArray((values / 4).astype(np.uint8)), "section.png")
    pixels = np.random.default_rng(0).uniform(15, 65, (6, 2))
    np.savetxt("s.csv", pixels, delimiter=",", header="x_px,y_px", comments="")
    gpw.write_landmarks("v.fcsv", truth(pixels))
    sides = "--fixed-points s.csv --moving-points v.fcsv -o out"
    outcome = gpwarp(f"register section.png fixed.nii.gz {sides}")
    assert (outcome.status, outcome.err) == (0, "")
    warped = sitk.GetArrayFromImage(sitk.ReadImage("out/warped.nii.gz"))
    np.testing.assert_allclose(warped, values, atol=3)

    sitk.WriteImage((volume > 0) * 7, "atlas.nii.gz")
    gpwarp("apply out/mapping.json atlas.nii.gz -o labels.png")
    labels = sitk.GetArrayFromImage(sitk.ReadImage("labels.png"))
    assert np.mean(labels == 7 * (values > 250)) > 0.98
    gpwarp("apply out/mapping.json s.csv --to moving -o in_3d.csv")
    np.testing.assert_allclose(gpw.read_landmarks("in_3d.csv"), truth(pixels), atol=0.01)
    Path("cells.csv").write_text("kind;x_px;y_px;area\n007;40,5;40;1,50\nlost;;\n")
    gpw.carry("cells.csv", gpw.read_transform("out/mapping.json"), "atlas.csv", to="moving")
    header, cell, lost = (line.split(";") for line in Path("atlas.csv").read_text().splitlines())
    assert header == ["kind", "x_px", "y_px", "area", "l", "p", "s"] and lost[0] == "lost"
    assert cell[:4] == ["007", "40,5", "40", "1,50"]
    assert [float(x.replace(",", ".")) for x in cell[4:]] == pytest.approx([0.45, 0, 3], abs=0.01)
    assert gpwarp("register section.png fixed.nii.gz --points out/landmarks.csv -o two").status == 0

    assert gpwarp("register section.png fixed.nii.gz -o no").refused("by landmarks")
    assert gpwarp(f"register fixed.nii.gz section.png {sides}2").refused("as the fixed image")


def test_two_lists_of_landmarks_make_a_section():
    flat = np.random.default_rng(0).uniform(0, 50, (6, 2))
    mapping = gpw.fit(gpw.Landmarks(flat), gpw.Landmarks(flat @ [[1, 0, 0], [0, 0.6, 0.8]]))
    np.testing.assert_allclose(mapping([10, 10]), [10, 6, 8], atol=1e-3)
