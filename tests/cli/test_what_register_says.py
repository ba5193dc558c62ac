"""Pairing, an edited table and serious findings, in the summary and in the report."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

from itk_transforms import Landmarks, Mapping, write_landmarks

AGAIN = "register fixed.nii.gz moving.nrrd --points edited.csv -o out --overwrite --no-report"


def table():
    with Path("out/landmarks.csv").open(newline="") as file:
        return {row["label"]: row for row in csv.DictReader(file)}


def pass_back(gpwarp, **edits):
    rows = [row | edits.get(label, {}) for label, row in table().items()]
    with Path("edited.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    outcome = gpwarp(AGAIN)
    assert outcome.status == 0, outcome.err
    return outcome.out


@pytest.fixture
def d_is_rejected(gpwarp, phantom):
    phantom.save(moving=phantom.moving + np.outer(np.arange(20) == 3, [0, 8, 0]))
    gpwarp(phantom.line, "--no-report")
    assert table()["d"]["inlier"] == "0"


@pytest.mark.parametrize("column", ["inlier", "trusted"])
def test_edited_verdicts_are_heeded_and_last(gpwarp, d_is_rejected, column):
    said = pass_back(gpwarp, b={"inlier": "0"}, d={column: "TRUE"})
    assert "set to 0: b." in said and "order" not in said
    for _ in range(2):
        mapping = Mapping.load("out/mapping.json")
        assert "b" not in mapping.labels and mapping.inliers[mapping.labels.index("d")]
        assert [(row["inlier"], row["trusted"]) for row in table().values()][1:4:2] == [
            ("0", "0"),
            ("1", "1"),
        ]
        pass_back(gpwarp)


def test_a_rejected_pair_that_was_corrected_is_judged_anew(gpwarp, phantom, d_is_rejected):
    pass_back(gpwarp, d={"moving_y_mm": phantom.moving[3, 1]})
    assert (table()["d"]["inlier"], table()["d"]["trusted"]) == ("1", "0")


@pytest.mark.parametrize("labels", [(), tuple(f"{n}th" for n in range(20)), None])
def test_pairing_by_order_is_said_once(gpwarp, phantom, labels):
    if labels is not None:
        write_landmarks("m.fcsv", Landmarks(phantom.moving, labels))
    outcome = gpwarp(phantom.line)
    for text in outcome.out + outcome.err, Path("out/report.html").read_text():
        assert text.count("by their order") == (labels is not None)


@pytest.mark.parametrize("word", ["mirror", "rejected"])
def test_a_serious_finding_comes_first_and_nothing_is_green(gpwarp, phantom, word):
    wrong = np.random.default_rng(1).uniform(-25, 25, (8, 3))
    spoiled = {"mirror": phantom.moving * [-1, 1, 1], "rejected": [*wrong, *phantom.moving[8:]]}
    phantom.save(moving=spoiled[word])
    first = gpwarp(phantom.line, "--no-check").out.splitlines()[0]
    assert word in first
    page = Path("out/report.html").read_text()
    assert first in re.search('<h1 class="bad">(.*)</h1>', page)[1]
    assert 'class="good"' not in page
