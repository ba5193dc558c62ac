"""`register` with label maps, from the command line."""

import json
from pathlib import Path

import SimpleITK as sitk

from tests.images.test_structures import ball, image, scene, tube


def test_the_results_tell_a_guide_from_a_label_that_measures_accuracy(gpwarp):
    sitk.WriteImage(scene(), "scan.nii.gz")
    for name, radius in ("full", 10), ("empty", 7):
        sitk.WriteImage(image(ball(radius) + 2 * tube(6, 40)), f"{name}.nii.gz")
    labels = "--fixed-labels", "full.nii.gz", "--moving-labels", "empty.nii.gz"
    gpwarp("register", "scan.nii.gz", "scan.nii.gz", *labels, "--guide", "1", "-o", "result")
    guide, other = json.loads(Path("result/evaluation.json").read_text())["overlap"]
    assert (guide["guided"], other["guided"]) == (True, False)
    assert guide["before"]["dice"] < 0.6 < 0.9 < guide["after"]["dice"]
    assert "1 (guide)" in Path("result/report.html").read_text()
    figures = json.loads(Path("result/run.json").read_text())["figures"]
    assert figures["dice_mean"] == other["after"]["dice"]
