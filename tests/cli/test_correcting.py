"""One click on a piece that was left behind, through the command."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw

REGISTER = "register fixed.png moving.png"
LARGE_PIECE = np.random.default_rng(0).uniform(20, 130, (200, 2))


@pytest.fixture
def first(gpwarp):
    """A large piece that has not moved, and a small one that looks different and lies 40 lower."""
    rng = np.random.default_rng(0)
    large, *small = (gaussian_filter(rng.normal(size=(n, n)), 1.5) for n in (130, 24, 24))
    for name, top, piece in ("fixed", 40, small[0]), ("moving", 80, small[1]):
        picture = np.zeros((150, 260), np.uint8)
        picture[10:140, 10:140] = np.clip(128 + 200 * large, 1, 255)
        picture[top : top + 24, 218:242] = np.clip(128 + 200 * piece, 1, 255)
        sitk.WriteImage(sitk.GetImageFromArray(picture), f"{name}.png")
    assert gpwarp(f"{REGISTER} -o first --no-report").status == 0
    return gpw.Mapping.load("first/mapping.json")


def assert_corrected(outcome):
    assert outcome.status == 0, outcome.err
    mapping = gpw.Mapping.load("second/mapping.json")
    assert mapping([230, 52]) == pytest.approx([230, 92], abs=0.5)
    assert np.abs(mapping(LARGE_PIECE) - LARGE_PIECE).max() < 2
    assert "Click mine was met" in outcome.out and "Accuracy is not measured" in outcome.out
    assert "Leave-one-out" not in outcome.out


def test_a_click_over_initial_and_as_a_row_added_to_the_table(gpwarp, first):
    Path("c.csv").write_text(
        "label,fixed_x_px,fixed_y_px,moving_x_px,moving_y_px\nmine,230,52,230,92\n"
    )
    outcome = gpwarp(f"{REGISTER} --initial first/mapping.json --points c.csv -o second")
    assert_corrected(outcome)
    page = Path("second/report.html").read_text(encoding="utf-8")
    assert "the click was met" in page and ">not measured<" in page
    assert "leave-one-out" not in page.lower()
    record = gpw.evaluate(gpw.Mapping.load("second/mapping.json")).to_json()
    (click,) = json.loads(record)["corrections"]
    asked = np.linalg.norm(first([230, 52]) - [230, 92])
    assert (click["label"], click["met"]) == ("mine", True)
    assert (click["moved"], click["left"]) == pytest.approx((asked, 0), abs=0.5)

    with Path("first/landmarks.csv").open("a") as table:
        table.write("mine,230,52,230,92,1,,1,0,\n")
    outcome = gpwarp(f"{REGISTER} --points first/landmarks.csv -o second --overwrite --no-report")
    assert_corrected(outcome)
