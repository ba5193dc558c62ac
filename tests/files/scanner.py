"""DICOM files as a scanner would write them, for tests."""

import subprocess
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom import uid
from pydicom.sr.codedict import codes

from itk_transforms.files.dicom.objects import item, save

AXIAL = (1, 0, 0, 0, 1, 0)
CORONAL = (1, 0, 0, 0, 0, -1)
SPACING = (0.8, 1.25)  # along x and y
SHAPE = (24, 32)
SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


def ramp(points):
    """The object that is scanned. It is linear, so interpolation is exact."""
    return np.asarray(points) @ [3.0, 5, 7] + 100


def pixel_positions(position, orientation=AXIAL):
    y, x = np.indices(SHAPE)[..., None]
    across, down = np.reshape(orientation, (2, 3))
    return np.asarray(position) + x * SPACING[0] * across + y * SPACING[1] * down


def header(**values):
    """What a CT series' slices share."""
    blank = "PatientBirthDate PatientSex ReferringPhysicianName AccessionNumber Manufacturer KVP"
    usual = dict.fromkeys([*blank.split(), "PositionReferenceIndicator", "AcquisitionNumber"], "")
    usual |= {f"{name}UID": uid.generate_uid() for name in ("StudyInstance", "SeriesInstance")}
    return usual | {
        "SOPClassUID": uid.CTImageStorage,
        "FrameOfReferenceUID": uid.generate_uid(),
        "PatientName": "Phantom^Water",
        "PatientID": "4711",
        "StudyID": "1",
        "StudyDate": "20200101",
        "StudyTime": "120000",
        "BodyPartExamined": "HEAD",
        "PatientPosition": "HFS",
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SeriesNumber": 2,
        "SliceThickness": 2,
        "Rows": SHAPE[0],
        "Columns": SHAPE[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        **values,
    }


def slice_of(position, orientation, slope, intercept):
    """One slice's own attributes, and its stored values."""
    stored = (ramp(pixel_positions(position, orientation)) - intercept) / slope
    return {
        "ImagePositionPatient": np.round(position, 6).tolist(),
        "ImageOrientationPatient": np.round(orientation, 8).tolist(),
        "PixelSpacing": list(SPACING[::-1]),
        "RescaleSlope": slope,
        "RescaleIntercept": intercept,
    }, stored.round().astype("<i2")


def scan(folder, positions, orientation=AXIAL, slopes=None, intercept=-1024, **values):
    """Write a classic series whose file names and instance numbers are in no useful order."""
    folder.mkdir(parents=True, exist_ok=True)
    shared, paths = header(**values), []
    for z, number in enumerate(np.random.default_rng(0).permutation(len(positions)).tolist()):
        own, stored = slice_of(positions[z], orientation, slopes[z] if slopes else 1, intercept)
        file = item(**own | shared, InstanceNumber=number, SOPInstanceUID=uid.generate_uid())
        file.add_new("PixelData", "OW", stored.tobytes())
        paths.append(folder / f"S{shared['SeriesNumber']}I{number}")
        save(file, paths[-1])
    return paths


def scan_enhanced(path, positions, orientation=AXIAL, slopes=None):
    """Write the same as one enhanced multi-frame file."""
    file = item(**header(SOPClassUID=uid.EnhancedCTImageStorage), NumberOfFrames=len(positions))
    slices = [
        slice_of(p, orientation, slopes[z] if slopes else 1, -1024) for z, p in enumerate(positions)
    ]

    def group(own, *keywords):
        return [item(**{keyword: own[keyword] for keyword in keywords})]

    file.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=group(slices[0][0], "ImageOrientationPatient"),
            PixelMeasuresSequence=group(slices[0][0], "PixelSpacing"),
        )
    ]
    file.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=group(own, "ImagePositionPatient"),
            PixelValueTransformationSequence=group(own, "RescaleSlope", "RescaleIntercept"),
        )
        for own, _ in slices
    ]
    file.SOPInstanceUID = uid.generate_uid()
    file.add_new("PixelData", "OW", b"".join(stored.tobytes() for _, stored in slices))
    save(file, path)
    return path


def one_file(path, stored, syntax=pydicom.uid.ExplicitVRLittleEndian, **values):
    file = item(**header(SOPInstanceUID="1.2.3", Rows=stored.shape[-2], Columns=stored.shape[-1]))
    file.update(item(**{"PixelData": stored.astype("<i2").tobytes()} | values))
    save(file, path, syntax)
    return path


def dose_file(path, **values):
    """An RT Dose of three planes, which rises to 60 Gy."""
    usual = {
        "SOPClassUID": uid.RTDoseStorage,
        "Modality": "RTDOSE",
        "ImagePositionPatient": [-10, -15, 4],
        "ImageOrientationPatient": list(AXIAL),
        "PixelSpacing": [2, 2],
        "NumberOfFrames": 3,
        "GridFrameOffsetVector": [0, 2, 4],
        "PixelRepresentation": 0,
        "DoseUnits": "GY",
        "DoseType": "PHYSICAL",
        "DoseSummationType": "PLAN",
        "DoseGridScaling": 0.001,
    }
    stored = np.linspace(0, 60000, 3 * 4 * 6).astype("u2").reshape(3, 4, 6)
    return one_file(path, stored, **usual | values)


def circle(radius, z, x=2.0, y=0.0):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    return np.c_[x + radius * np.cos(angles), y + radius * np.sin(angles), 0 * angles + z]


def structure_set(path, frame="1.2.3", **rois):
    """Each ROI is a list of contours. One of a single point is a POINT."""
    file = item(**header(SOPClassUID=pydicom.uid.RTStructureSetStorage, Modality="RTSTRUCT"))
    file.SOPInstanceUID, file.SpecificCharacterSet = "1.2.4", "ISO_IR 100"
    file.StructureSetROISequence, file.ROIContourSequence = [], []
    for number, (name, contours) in enumerate(rois.items(), 1):
        roi = item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        drawn = [
            item(
                ContourGeometricType="CLOSED_PLANAR" if len(points) > 1 else "POINT",
                ContourData=np.round(points, 4).ravel().tolist(),
            )
            for points in contours
        ]
        file.StructureSetROISequence.append(roi)
        file.ROIContourSequence.insert(0, item(ReferencedROINumber=number, ContourSequence=drawn))
    save(file, path)
    return path


def segmentation(path, frames, kind, pixels):
    described = [
        highdicom.seg.SegmentDescription(
            number,
            label,
            codes.SCT.Organ,
            codes.SCT.Liver,
            "MANUAL",
            display_color=highdicom.color.CIELabColor(50, 20 * number, 0),
        )
        for number, label in enumerate(["Leber", "Läsion"], 1)
    ]
    sources = [pydicom.dcmread(frame.path) for frame in frames]
    equipment = ("1.2.5", 1, "1.2.6", 1, "maker", "model", "1", "1")
    highdicom.seg.Segmentation(
        sources, pixels, kind, described, *equipment, specific_character_set="ISO_IR 100"
    ).save_as(path)
    return path


def faults(path):
    """The errors that dciodvfy finds in a file."""
    report = subprocess.run(["dciodvfy", path], capture_output=True, errors="replace").stderr
    assert "Abort" not in report
    return {line for line in report.splitlines() if line.startswith("Error")}


def stack(heights, axis=(0, 0, 1)):
    return np.outer(heights, axis) + np.array([-10, -15, 4])
