"""Doses that are linear in space, so that their carried sum is known exactly."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

import itk_transforms as gpw
from itk_transforms.files.dicom.objects import item
from tests.files.scanner import dose_file, faults

HERE, THERE = "1.2.3.1", "1.2.3.2"  # Frames of reference.
PLANES, ROWS, COLUMNS = np.indices((3, 4, 6))
GRAY = 60 * (24 * PLANES + 6 * ROWS + COLUMNS) / 71  # What `dose_file` holds, in voxels of 2 mm.


def dose(name, plan, frame=HERE, beam=None, **values):
    reference = item(ReferencedSOPClassUID=uid.RTPlanStorage, ReferencedSOPInstanceUID=plan)
    if beam:
        beams = [item(ReferencedBeamNumber=beam)]
        group = item(ReferencedFractionGroupNumber=1, ReferencedBeamSequence=beams)
        reference.ReferencedFractionGroupSequence, values["DoseSummationType"] = [group], "BEAM"
    identity = {"FrameOfReferenceUID": frame, "SOPInstanceUID": uid.generate_uid()}
    dose_file(Path(name), ReferencedRTPlanSequence=[reference], **identity | values)


def gray(path):
    file = pydicom.dcmread(path)
    return file.pixel_array * file.DoseGridScaling


@pytest.fixture
def courses(gpwarp):
    """Two plans' doses, and a transform by which the second is two columns further on."""
    dose("first.dcm", "1.2.4.1")
    dose("second.dcm", "1.2.4.2", THERE)
    sitk.WriteTransform(sitk.TranslationTransform(3, [4, 0, 0]), "shift.tfm")
    return "apply --sum first.dcm shift.tfm second.dcm --reference first.dcm -o sum.dcm"


def test_each_dose_goes_through_its_own_transform(gpwarp, courses):
    done = gpwarp(courses)
    assert "Dose 1 reaches all" in done.out and "Dose 2 does not reach 33.3%" in done.out
    assert "x -10 to -4" in done.out and "up to 60.0 Gy, at (-4, -9, 8)" in done.out
    assert np.allclose(gray("sum.dcm"), GRAY + (GRAY + 120 / 71) * (COLUMNS < 4), atol=0.003)
    file = pydicom.dcmread("sum.dcm")
    plans = [plan.ReferencedSOPInstanceUID for plan in file.ReferencedRTPlanSequence]
    assert (file.DoseSummationType, plans) == ("MULTI_PLAN", ["1.2.4.1", "1.2.4.2"])
    assert file.FrameOfReferenceUID == HERE and len(file.ReferencedInstanceSequence) == 2
    assert not faults("sum.dcm")

    expected = gray("sum.dcm")
    assert gpwarp(courses).refused("exists")
    other_way = courses.replace("shift.tfm", "[shift.tfm,1]") + " --to moving --overwrite"
    assert gpwarp(other_way).status == 0 and np.array_equal(gray("sum.dcm"), expected)


def test_beams_of_one_plan_stay_beams(gpwarp):
    dose("a.dcm", "1.2.4.1", beam=3), dose("b.dcm", "1.2.4.1", beam=1), dose("c.dcm", "1.2.4.1")
    gpw.sum_doses([(None, "a.dcm"), (None, "b.dcm")], "beams.dcm", "a.dcm")
    file = pydicom.dcmread("beams.dcm")
    (group,) = file.ReferencedRTPlanSequence[0].ReferencedFractionGroupSequence
    assert [beam.ReferencedBeamNumber for beam in group.ReferencedBeamSequence] == [1, 3]
    assert (file.DoseSummationType, file.SpatialTransformOfDose) == ("BEAM", "NONE")
    with pytest.warns(UserWarning, match="both count in full"):
        gpw.sum_doses([(None, "a.dcm"), (None, "c.dcm")], "plan.dcm", "a.dcm")
    assert pydicom.dcmread("plan.dcm").DoseSummationType == "PLAN"
    assert not faults("beams.dcm") | faults("plan.dcm")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"DoseUnits": "RELATIVE"}, "different units, GY and RELATIVE"),
        ({"DoseType": "EFFECTIVE"}, "different types"),
        ({"PatientID": "815"}, "different patients"),
        ({"ImagePositionPatient": [500, 0, 0]}, "wholly outside"),
    ],
)
def test_doses_that_do_not_add_up(gpwarp, courses, values, cause):
    dose("second.dcm", "1.2.4.2", THERE, **values)
    assert gpwarp(courses).refused(cause) and not Path("sum.dcm").exists()


def test_another_patients_dose_brings_nothing_personal(gpwarp, courses):
    dose("second.dcm", "1.2.4.2", THERE, PatientName="Doe^Jane", DoseComment="Doe")
    assert "different patients" in gpwarp(courses, "--no-check").err
    content = Path("sum.dcm").read_bytes()
    assert b"Doe" not in content and b"1.2.4.2" not in content and not faults("sum.dcm")


def test_a_wrong_side_or_a_missing_transform_is_refused(gpwarp, courses):
    points = np.array([[-9, -14, 5], [-6, -10, 7], [-8, -10, 5], [-7, -13, 7]])
    gpw.register("first.dcm", "second.dcm", points, points, check=False).save("m.json")
    line = courses.replace("shift.tfm", "m.json")
    assert gpwarp(line, "--to", "moving").refused("is --to right?")
    assert gpwarp(courses.replace("shift.tfm", "")).refused("give its transform before it")
    assert gpwarp(courses, "shift.tfm").refused("no dose follows it")
    assert gpwarp(courses, "--fill", "0").refused("--fill does not apply")
    assert gpwarp(line).status == 0 and np.allclose(gray("sum.dcm"), 2 * GRAY, atol=0.003)


@pytest.mark.parametrize("kind", ["RECORD", "PLAN"])
def test_doses_that_name_no_plan_give_a_valid_sum(gpwarp, kind):
    for number in "12":
        record = item(ReferencedSOPClassUID=uid.RTBeamsTreatmentRecordStorage)
        record.ReferencedSOPInstanceUID = f"1.2.5.{number}"
        values = {"ReferencedTreatmentRecordSequence": [record]} if kind == "RECORD" else {}
        values |= {"FrameOfReferenceUID": HERE, "SOPInstanceUID": f"1.2.6.{number}"}
        dose_file(Path(f"{number}.dcm"), DoseSummationType=kind, **values)
    assert gpwarp("apply --sum 1.dcm 2.dcm --reference 1.dcm -o sum.dcm").status == 0
    assert pydicom.dcmread("sum.dcm").DoseSummationType == "PLAN" and not faults("sum.dcm")
