"""Registration with no clicks, scored on real images. A figure that gets clearly worse fails."""

import numpy as np
import pytest

import itk_transforms as gpw
from group_sets import displaced_stack
from groups import inner, stack_errors
from image_sets import case_of, ct_other_mr, kidney, templates
from itk_transforms.example import FOLDER

MORE_ERROR, LESS_DICE = 1.15, 0.015  # What counts as clearly worse.

FIGURES = {  # The mean distance at the landmarks, in mm or pixels, or the mean of Dice.
    "abdomen_mr/chaos01_02": 0.777,
    "brain_slices/s13_s14": 0.516,
    "brains/s04_s05": 0.79,
    "cephalogram/001_002": 6.7,
    "chest_xray/2_4": 0.939,
    "ct_mr_slices/20014": 1.5,
    "em_sections/0_isbi2012": 3.2,
    "flair_t1/brats01": 0.94,
    "glioma/002_t1_t2": 1.5,
    "harmonic/2B_H7": 1.52,
    "harmonic/pancreas_29": 0.43,
    "head_ct_mr/aanlib02": 2.6,
    "heart/acdc001": 0.807,
    "hippocampus/msd001_015": 0.755,
    "liver/dataset18_cyc_1_10": 2.21,
    "lung/case1": 1.03,
    "neck/kbp012_013": 0.57,
    "pet_mr_slices/case_001": 1.0,
    "retina/r024": 5.88,
    "stains/lesion3_CD31_Cc10": 6.8,
}


def assert_holds(case, figure):
    score = case.score(gpw.register(case.fixed, case.moving))
    if case.unit == "Dice":
        assert score > figure - LESS_DICE
    else:
        assert score < figure * MORE_ERROR


@pytest.mark.slow
def test_the_shipped_brains():
    """Their pairs come from ITK's demons, so they are another program's answer, not the truth."""
    sides = [FOLDER / "fixed", FOLDER / "moving"]
    mapping = gpw.register(*(gpw.read_image(f"{side}.nii.gz") for side in sides))
    fixed, moving = (gpw.read_landmarks(f"{side}.mrk.json").points for side in sides)
    errors = np.linalg.norm(mapping(fixed) - moving, axis=1)
    assert errors.mean() < 2.15 * MORE_ERROR
    assert np.mean(errors < mapping.uncertainty(fixed)) > 0.8  # As in any one public set.


@pytest.mark.real_images
@pytest.mark.parametrize("name", FIGURES)
def test_one_case_of_each_public_set(datasets, name):
    assert_holds(case_of(datasets / "images" / name), FIGURES[name])


@pytest.mark.real_images
def test_thin_structures_keep_their_fit_when_the_directions_are_reconciled(datasets):
    case = case_of(datasets / "images" / "neck" / "kbp001_002")
    labels = {"fixed_labels": case.fixed_labels, "moving_labels": case.moving_labels}
    assert case.dice(gpw.register(case.fixed, case.moving, **labels)) > 0.82


@pytest.mark.real_images
def test_a_ct_and_another_persons_mr_keep_their_pose_and_are_doubted(datasets):
    case = case_of(datasets / "images" / "abdomen_ct_mr" / "ircad17_chaos31")
    mapping = gpw.register(case.fixed, case.moving)
    assert case.score(mapping) > 0.6
    assert any(finding.serious for finding in mapping.findings)


@pytest.mark.real_images
@pytest.mark.parametrize("row", [0, 4, 5], ids=["far headers", "half the size", "flattened"])
def test_a_pose_that_wins_by_chance_does_not_displace_the_right_one(datasets, row):
    case = ct_other_mr()[row]
    assert case.score(gpw.register(case.fixed, case.moving)) > 0.6


@pytest.mark.real_images
@pytest.mark.parametrize(("case", "figure"), [(kidney, 3.9), (templates, 1.18)])
def test_two_stains_and_two_templates(datasets, case, figure):
    assert_holds(case(), figure)


@pytest.mark.real_images
def test_distorted_sections_are_joined_across_a_blank_one(datasets):
    sections, truths = (each[4:] for each in displaced_stack(10, distortion=6, damaged=True))
    group = gpw.register_stack(sections)
    assert [finding.rows for finding in group.findings if finding.kind == "left out"] == [(2,)]
    mappings, truths = ([*each[:2], *each[3:]] for each in (group.mappings, truths))
    assert stack_errors(mappings, truths, mappings[0].inverse(inner(sections[0]))).mean() < 9
