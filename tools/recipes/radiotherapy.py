"""A synthetic pelvis: a planning CT, structures and dose, and a later scan with a full bladder."""

from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from scipy import ndimage, special
from skimage.measure import find_contours

import itk_transforms as gpw
from itk_transforms.files.dicom.objects import image_layout, item, save

GRID = gpw.Grid((96, 72, 32), np.array([-142.5, -106.5, -46.5]), np.full(3, 3.0), np.eye(3))
ELLIPSOIDS = {  # Centre and radii in mm, and Hounsfield units. Each covers those before it.
    "fat": ((0, 0, 0), (130, 90, 400), -90),
    "muscle": ((0, 8, 0), (112, 66, 300), 20),
    "left femur": ((78, 8, 8), (22, 22, 26), 600),
    "right femur": ((-78, 8, 8), (22, 22, 26), 600),
    "sacrum": ((0, 68, 15), (30, 10, 45), 500),
    "Bladder": ((0, -36, 4), (32, 22, 26), -40),
    "Prostate": ((0, 8, -2), (24, 19, 22), 90),
    "Rectum": ((0, 43, 0), (15, 12, 36), -160),
}
STRUCTURES = {"Bladder": "yellow", "Prostate": "red", "Rectum": "cyan"}


def to_plan(points):
    """Where the later scan's points were at planning: a set-up error, and the bladder's filling."""
    offsets = points - ELLIPSOIDS["Bladder"][0]
    filling = np.exp(-(offsets**2).sum(axis=-1, keepdims=True) / (2 * 40**2))
    return points - 0.3 * offsets * filling + [5, -4, 2]


def radius(name, points):
    """Under 1 inside an ellipsoid."""
    centre, radii, _ = ELLIPSOIDS[name]
    return np.linalg.norm((points - centre) / radii, axis=-1).reshape(GRID.size[::-1])


def hounsfield(points):
    values = np.full(GRID.size[::-1], -1000.0)
    for name, (_, radii, value) in ELLIPSOIDS.items():
        values += (value - values) * special.expit((1 - radius(name, points)) * min(radii))
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 200, values.shape), 1.2)
    index = GRID.to_index(points).T[::-1]
    texture = ndimage.map_coordinates(texture, index, mode="mirror").reshape(values.shape)
    return values + texture * (values > -500)


def dataset(study, modality, storage, **attributes):
    identity = {"SeriesInstanceUID": uid.generate_uid(), "SOPInstanceUID": uid.generate_uid()}
    return item(**identity | study | attributes, Modality=modality, SOPClassUID=storage)


def write_scan(folder, points):
    """Write the CT of these points of the phantom, and return what its study's objects share."""
    folder.mkdir()
    study = {f"{name}UID": uid.generate_uid() for name in ("StudyInstance", "FrameOfReference")}
    study |= {"PatientName": "Phantom^Pelvis", "PatientID": "phantom"}
    shared = {"SeriesInstanceUID": uid.generate_uid(), "SeriesNumber": 1, "PatientPosition": "HFS"}
    for z, plane in enumerate(hounsfield(points).round().astype("<i2")):
        file = dataset(study, "CT", uid.CTImageStorage, **shared, InstanceNumber=z + 1)
        file.update(image_layout(GRID, plane.dtype))
        file.ImagePositionPatient = GRID.to_physical([0, 0, z]).tolist()
        file.RescaleSlope, file.RescaleIntercept = 1, 0
        file.add_new("PixelData", "OW", plane.tobytes())
        save(file, folder / f"CT{z:02}.dcm")
    return study


def write_structures(path, study, points):
    file = dataset(study, "RTSTRUCT", uid.RTStructureSetStorage, StructureSetLabel="Phantom")
    file.StructureSetROISequence, file.ROIContourSequence = [], []
    for number, name in enumerate(STRUCTURES, 1):
        outlines = [
            GRID.to_physical(np.c_[rows[:-1, ::-1], np.full(len(rows) - 1, z)]).round(3)
            for z, plane in enumerate(radius(name, points))
            for rows in find_contours(plane, 1)
        ]
        contours = [
            item(ContourGeometricType="CLOSED_PLANAR", ContourData=outline.ravel().tolist())
            for outline in outlines
        ]
        frame = study["FrameOfReferenceUID"]
        roi = item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        file.StructureSetROISequence.append(roi)
        file.ROIContourSequence.append(item(ReferencedROINumber=number, ContourSequence=contours))
    save(file, path)


def write_dose(path, study):
    gray = 78 * special.expit((1.6 - radius("Prostate", GRID.points())) * 5)
    stored = (100 * gray).round().astype("<u2")
    file = dataset(study, "RTDOSE", uid.RTDoseStorage, DoseUnits="GY", DoseGridScaling=0.01)
    file.update(image_layout(GRID, stored.dtype))
    file.DoseType, file.DoseSummationType = "PHYSICAL", "PLAN"
    file.ImagePositionPatient, file.NumberOfFrames = GRID.origin.tolist(), len(stored)
    file.GridFrameOffsetVector = (GRID.spacing[2] * np.arange(len(stored))).tolist()
    file.add_new("PixelData", "OW", stored.tobytes())
    save(file, path)


def inputs():
    planned, later = GRID.points(), to_plan(GRID.points())
    study = write_scan(Path("plan"), planned)
    write_structures(Path("plan/RS.dcm"), study, planned)
    write_dose(Path("plan/RD.dcm"), study)
    study = write_scan(Path("week3"), later)
    write_structures(Path("drawn.dcm"), study, later)
    write_dose(Path("week3/RD.dcm"), study)
    points = np.random.default_rng(0).uniform(-1, 1, (12, 3)) * [80, 55, 30]
    gpw.write_landmarks("week3.mrk.json", points)
    gpw.write_landmarks("plan.mrk.json", to_plan(points))


def draw(axes):
    z = GRID.size[2] // 2
    panels = {
        "The plan": ("plan", "plan", True),
        "Week 3, with the plan's contours": ("week3", "plan", False),
        "Week 3, contours and dose carried": ("week3", "carried", True),
    }
    for axis, (title, (scan, objects, with_dose)) in zip(axes, panels.items(), strict=True):
        ct = gpw.read_image(scan)
        axis.imshow(sitk.GetArrayFromImage(ct)[z], "gray", vmin=-250, vmax=250)
        if with_dose:
            dose = sitk.GetArrayFromImage(gpw.read_image(f"{objects}/RD.dcm"))[z]
            axis.contour(dose, [20, 45, 70], colors="lime", linewidths=0.7, linestyles="dashed")
        rois = pydicom.dcmread(f"{objects}/RS.dcm").ROIContourSequence
        for roi, colour in zip(rois, STRUCTURES.values(), strict=True):
            for contour in roi.ContourSequence:
                index = GRID.to_index(np.reshape(contour.ContourData, (-1, 3)))
                if round(index[0, 2]) == z:
                    axis.fill(*index[:, :2].T, fill=False, color=colour, linewidth=1.2)
        axis.set(title=title, xlim=(12, 83), ylim=(66, 8))
