"""Objects that are made for another patient hold nothing of the first."""

import numpy as np
import pydicom
import pytest

from itk_transforms import carry
from itk_transforms.files.dicom.objects import item, save
from itk_transforms.files.dicom.patients import compare_patients
from itk_transforms.files.dicom.registration import read_registration
from itk_transforms.files.dicom.series import find_series
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.workflows.registration_object import write_registration
from tests.files.scanner import (
    circle,
    dose_file,
    faults,
    scan,
    segmentation,
    stack,
    structure_set,
)

IDENTITY = Affine(np.eye(4))
EVEN = stack(np.arange(4) * 2)
JANE = {"PatientName": "Doe^Jane", "PatientID": "770123"}
HER_UID = "1.2.826.0.1.77777"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (JANE, {"PatientName": "DOE^JANE^M^^", "PatientID": "770123"}, "same"),
        ({"StudyInstanceUID": "1.2"}, {"StudyInstanceUID": "1.2"}, "same"),
        (JANE, JANE | {"PatientID": "770124"}, "different"),
        (JANE, JANE | {"PatientName": "Doe^John"}, "different"),
        (JANE | {"IssuerOfPatientID": "A"}, JANE | {"IssuerOfPatientID": "B"}, "different"),
        (
            JANE | {"PatientBirthDate": "19700101"},
            JANE | {"PatientBirthDate": "19800101"},
            "different",
        ),
        ({}, {}, "unproven"),
        (JANE, {"PatientName": "Doe^Jane"}, "unproven"),
        *((both, both, "unproven") for both in ({"PatientID": "1"}, JANE | {"PatientID": "0000"})),
        (*[{"PatientName": "Anonymous", "PatientID": "1"}] * 2, "unproven"),
    ],
)
def test_what_proves_one_patient(first, second, expected):
    assert compare_patients(item(**first), item(**second)) == expected


def her_object(folder, kind):
    """An object with her name or UID in descriptions, nested items and private attributes."""
    path = folder / "a.dcm"
    if kind == "dose":
        beams = [item(ReferencedBeamNumber=2)]
        plan = item(
            ReferencedSOPClassUID=pydicom.uid.RTPlanStorage,
            ReferencedSOPInstanceUID=HER_UID,
            ReferencedFractionGroupSequence=[
                item(ReferencedFractionGroupNumber=1, ReferencedBeamSequence=beams)
            ],
        )
        values = {"DoseComment": "secret", "ReferencedRTPlanSequence": [plan]}
        file = pydicom.dcmread(dose_file(path, DoseSummationType="BEAM", **values))
        nested = file.ReferencedRTPlanSequence[0].ReferencedFractionGroupSequence[0]
    elif kind == "structures":
        file = pydicom.dcmread(structure_set(path, PTV1_JaneDOE=[circle(4, 6)]))
        file.StructureSetLabel = file.StructureSetROISequence[0].ROIDescription = "secret"
        nested = item(ObservationNumber=1, ReferencedROINumber=1, RTROIInterpretedType="PTV")
        nested.ROIObservationLabel = nested.ROIInterpreter = "secret"
        file.RTROIObservationsSequence = [nested]
    else:
        scan(folder / "hers", EVEN)
        labels = np.arange(4 * 24 * 32, dtype=np.uint8).reshape(4, 24, 32) % 3
        file = pydicom.dcmread(segmentation(path, find_series(folder / "hers"), "BINARY", labels))
        first = file.SegmentSequence[0]
        first.SegmentLabel, first.SegmentAlgorithmType = "PTV1_770123", "AUTOMATIC"
        first.TrackingID, first.TrackingUID = "secret", HER_UID
        file.ContentDescription = first.SegmentAlgorithmName = first.SegmentDescription = "secret"
        nested = first.SegmentedPropertyTypeCodeSequence[0]
        nested.ContextGroupExtensionCreatorUID = HER_UID
    nested.private_block(0x0009, "vendor", create=True).add_new(1, "LO", "private")
    file.update(item(**JANE, SeriesDescription="secret", StudyInstanceUID=HER_UID))
    save(file, path)
    return path


@pytest.mark.parametrize("kind", ["dose", "structures", "segmentation"])
def test_another_patient_gets_only_what_is_safe(tmp_path, kind):
    source, output = her_object(tmp_path, kind), tmp_path / "b.dcm"
    scan(tmp_path / "other", EVEN)
    with pytest.warns(UserWarning, match="are of different patients") as said:
        carry(source, IDENTITY, output, reference=tmp_path / "other")
    written = output.read_bytes().lower() + str(said[0].message).lower().encode()
    for word in ("secret", "private", "jane", "770123\0", "_770123", HER_UID):
        assert word.encode() not in written
    assert kind == "dose" or b"ptv1_x" in written
    assert pydicom.dcmread(output).PatientID == "4711"
    assert not faults(output)


@pytest.mark.parametrize("kind", ["dose", "structures", "segmentation"])
def test_her_own_next_scan_keeps_her_descriptions(tmp_path, kind):
    scan(tmp_path / "next", EVEN, **JANE)
    carry(her_object(tmp_path, kind), IDENTITY, tmp_path / "b.dcm", reference=tmp_path / "next")
    assert pydicom.dcmread(tmp_path / "b.dcm").SeriesDescription == "Warped secret"
    assert b"private" not in (tmp_path / "b.dcm").read_bytes()


def test_a_registration_names_no_image_of_another_patient(tmp_path):
    scan(tmp_path / "fixed", EVEN)
    scan(tmp_path / "moving", EVEN, **JANE)
    fixed, moving = find_series(tmp_path / "fixed"), find_series(tmp_path / "moving")
    with pytest.warns(UserWarning, match="are of different patients"):
        write_registration(IDENTITY, fixed[0].grid, tmp_path / "reg.dcm", fixed, moving)
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        assert moving[0].header.get(keyword).encode() not in (tmp_path / "reg.dcm").read_bytes()
    assert np.allclose(read_registration(tmp_path / "reg.dcm")([1, 2, 4]), [1, 2, 4])
    assert not faults(tmp_path / "reg.dcm")
