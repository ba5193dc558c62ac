"""run.json, by which a pipeline audits a folder of results; and --threads."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

import itk_transforms as gpw

POINTS = "--fixed-points f.mrk.json --moving-points m.fcsv"


def record(folder):
    return json.loads(Path(folder, "run.json").read_text())


def sha256(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


def test_it_holds_what_was_asked_and_what_was_found(gpwarp, phantom):
    phantom.save(moving=phantom.moving * [-1, 1, 1])
    assert gpwarp(phantom.line, "--no-check", "--no-report", "--noise", 0.5).status == 0
    run = record("out")
    assert (run["command"], run["version"]) == ("register", gpw.__version__)
    assert (run["options"]["noise"], run["options"]["check"]) == (0.5, False)
    files = {"fixed": "fixed.nii.gz", "moving": "moving.nrrd"}
    files |= {"fixed_points": "f.mrk.json", "moving_points": "m.fcsv"}
    assert run["inputs"] == {option: [sha256(name)] for option, name in files.items()}
    assert (run["findings"][0]["kind"], run["findings"][0]["serious"]) == ("mirrored", True)
    assert (run["figures"]["pairs"], run["figures"]["unit"]) == (20, "mm")
    assert run["figures"]["leave_one_out_median"] < 0.3 and run["seconds"] > 0


@pytest.mark.parametrize(
    "line",
    [
        f"register Doe/fixed.nii.gz Doe/Doe.nrrd {POINTS} --title Doe --mask Doe/Doe.nrrd",
        f"fit {POINTS} --title Doe --initial Doe/Doe.json",
        f"check Doe/Doe.json {POINTS} --moving Doe/Doe.nrrd --title Doe",
        "apply Doe/Doe.json Doe/Doe.nrrd m.fcsv --reference Doe/fixed.nii.gz --fill nan",
        "batch Doe/Doe.csv --no-report",
    ],
)
def test_every_folder_has_one_that_names_nobody(gpwarp, registered, line):
    Path("Doe").mkdir()
    Path("fixed.nii.gz").rename("Doe/fixed.nii.gz")
    gpw.write_image(gpw.read_image("moving.nrrd") / 1.0, "Doe/Doe.nrrd")
    Path("out/mapping.json").rename("Doe/Doe.json")
    Path("Doe/Doe.csv").write_text(
        "name,fixed,moving,fixed_points,moving_points\n"
        "Doe,fixed.nii.gz,Doe.nrrd,../f.mrk.json,../m.fcsv"
    )
    assert gpwarp(line, "-o", "Doe/results").status == 0
    assert record("Doe/results")["command"] == line.split()[0]
    for path in Path("Doe/results").rglob("run.json"):
        assert "Doe" not in path.read_text() and json.loads(path.read_text())["inputs"]


def test_no_finding_holds_a_landmarks_name(gpwarp, phantom):
    rows = [[*a, *b] for a, b in zip(phantom.fixed, phantom.moving, strict=True)]
    rows += [rows[0], [900, 0, 0, 900, 0, 0]]
    Path("pairs.csv").write_text(
        "label,fixed_l,fixed_p,fixed_s,moving_l,moving_p,moving_s\n"
        + "".join(f"Doe-{n},{','.join(map(str, row))}\n" for n, row in enumerate(rows))
    )
    Path("cohort.csv").write_text(
        "name,fixed,moving,points,check_points\na,fixed.nii.gz,moving.nrrd,pairs.csv,pairs.csv"
    )
    assert gpwarp("batch cohort.csv --no-report --no-check -o out").status == 0
    assert gpwarp("apply out/a/mapping.json moving.nrrd -o out/more").status == 0
    assert "Doe-21" in Path("out/summary.csv").read_text()
    for folder in "out", "out/a", "out/more":
        texts = " ".join(finding["text"] for finding in record(folder)["findings"])
        assert "withheld" in texts and "Doe" not in texts


def test_a_later_run_into_the_folder_keeps_the_earlier_record(gpwarp, registered):
    first = record("out")
    for name in "moving.nrrd", "m.fcsv":
        assert gpwarp(f"apply out/mapping.json {name} -o out").status == 0
    run = record("out")
    assert run["inputs"]["sources"] == [sha256("m.fcsv")]
    assert [each["command"] for each in run["earlier"]] == ["register", "apply"]
    assert run["earlier"][0]["figures"] == first["figures"]


def test_another_programs_file_of_that_name_is_kept(gpwarp, phantom):
    Path("out").mkdir()
    Path("out/run.json").write_text("{}")
    assert gpwarp(phantom.line).refused("run.json exists")


def test_threads_limits_every_library(phantom):
    script = (
        "import sys, threading; from itk_transforms.cli.main import gpwarp\n"
        "gpwarp.main(sys.argv[1:], standalone_mode=False)\n"
        "import SimpleITK as sitk, threadpoolctl\n"
        "print(sitk.ProcessObject.GetGlobalDefaultNumberOfThreads(), threading.active_count(),"
        " max(pool['num_threads'] for pool in threadpoolctl.threadpool_info()))"
    )
    line = [*phantom.line.split(), "--no-report", "--threads", "1"]
    printed = subprocess.check_output([sys.executable, "-c", script, *line], text=True)
    assert printed.splitlines()[-1] == "1 1 1"
