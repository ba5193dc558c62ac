"""Structure sets, doses and segmentations, carried through known warps."""

import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from itk_transforms.files.dicom.derived import write_series
from itk_transforms.files.dicom.dose import write_dose
from itk_transforms.files.dicom.regions import read_structures
from itk_transforms.files.dicom.series import find_series
from itk_transforms.files.images import read_image
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import as_transform
from itk_transforms.voxels.grid import Grid
from itk_transforms.workflows.carry.segmentation import carry_segmentation
from itk_transforms.workflows.carry.structure_set import carry_structure_set
from tests.files.scanner import (
    CORONAL,
    circle,
    faults,
    scan,
    scan_enhanced,
    segmentation,
    stack,
    structure_set,
)

needs_tools = pytest.mark.skipif(
    not (shutil.which("dciodvfy") and shutil.which("plastimatch")),
    reason="needs dicom3tools and plastimatch",
)
IDENTITY = Affine(np.eye(4))
EVEN = stack(np.arange(12) * 2)  # x from -10 to 15, y from -15 to 14, z from 4 to 26
voxels = sitk.GetArrayFromImage


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def plastimatch(folder, *words):
    subprocess.run(["plastimatch", "convert", *words], cwd=folder, check=True, capture_output=True)


def wavy(image):
    """A turn of 6 degrees, a shift, and a B-spline of some 5 mm."""
    spline = sitk.BSplineTransformInitializer(image, [4, 4, 4])
    spline.SetParameters(np.random.default_rng(0).normal(0, 8, spline.GetNumberOfParameters()))
    centre = Grid.of(image).corners.mean(axis=0)
    return sitk.CompositeTransform(
        [sitk.Euler3DTransform(centre, 0.1, 0, 0.04, (9, -8, 4)), spline]
    )


def contours(path):
    file = pydicom.dcmread(path)
    names = {roi.ROINumber: roi.ROIName for roi in file.StructureSetROISequence}
    return {
        names[roi.ReferencedROINumber]: [
            np.reshape(contour.ContourData, (-1, 3)) for contour in roi.get("ContourSequence", [])
        ]
        for roi in file.ROIContourSequence
    }


def area(points):
    return np.linalg.norm(np.cross(points, np.roll(points, 1, axis=0)).sum(axis=0)) / 2


@pytest.fixture
def reference(tmp_path):
    scan(tmp_path / "ct", EVEN, FrameOfReferenceUID="1.2.3", StudyID="reference")
    return find_series(tmp_path / "ct")


@needs_tools
def test_a_real_tumour_follows_a_known_warp(datasets, tmp_path):
    folder = datasets / "dicom" / "rt_lung"
    source, ct = folder / "DCM_RS_00060.dcm", read_image(folder)
    carry_structure_set(source, as_transform(wavy(ct)), find_series(folder), tmp_path / "rs.dcm")
    sitk.WriteImage(ct, tmp_path / "ct.mha")
    for name, path in (("before", source), ("after", tmp_path / "rs.dcm")):
        plastimatch(tmp_path, "--input", path, "--fixed", "ct.mha", "--output-prefix", name)
    before, after = (sitk.ReadImage(tmp_path / name / "GTV-1.mha") for name in ("before", "after"))
    expected = sitk.Resample(sitk.Cast(before, sitk.sitkFloat32), wavy(ct)) > 0.5
    assert dice(voxels(after), voxels(expected)) > 0.97 > 0.8 > dice(voxels(after), voxels(before))
    assert dice(voxels(read_structures(folder, ct)), voxels(before)) > 0.995
    assert dice(voxels(read_structures(tmp_path / "rs.dcm", ct)), voxels(after)) > 0.995
    assert not faults(tmp_path / "rs.dcm")


@needs_tools
def test_a_planning_systems_structures_keep_their_names_but_not_their_approval(datasets, tmp_path):
    folder = datasets / "dicom" / "rt_phantom"
    (source,) = folder.glob("RS*")
    carry_structure_set(source, IDENTITY, find_series(folder), tmp_path / "rs.dcm")
    before, after = pydicom.dcmread(source), pydicom.dcmread(tmp_path / "rs.dcm")
    for old, new in zip(before.ROIContourSequence, after.ROIContourSequence, strict=True):
        assert old.ROIDisplayColor == new.ROIDisplayColor
        slices = [
            {c.ContourImageSequence[0][0x00081155].value for c in roi.ContourSequence}
            for roi in (old, new)
        ]
        assert slices[0] == slices[1]
    for name, drawn in contours(source).items():
        found = sum(map(area, contours(tmp_path / "rs.dcm")[name]))
        assert found == pytest.approx(sum(map(area, drawn)), rel=0.005)
    assert after.RTROIObservationsSequence[0].RTROIInterpretedType == "EXTERNAL"
    assert (before.ApprovalStatus, after.ApprovalStatus) == ("APPROVED", "UNAPPROVED")
    assert not faults(tmp_path / "rs.dcm")


def test_there_and_back_within_a_twentieth_of_a_pixel(reference, tmp_path):
    rois = {"Rückenmark": [circle(5, z) for z in (10, 12, 14)], "iso": [[[1, 2, 3]]], "none": []}
    source = structure_set(tmp_path / "a.dcm", **rois)
    there = Affine([[1.1, 0.2, 0, 1], [-0.1, 0.9, 0, -2], [0, 0, 1, 4], [0, 0, 0, 1]])
    carry_structure_set(source, there, reference, tmp_path / "b.dcm")
    carry_structure_set(tmp_path / "b.dcm", there.inverted(), reference, tmp_path / "c.dcm")
    assert np.allclose(there(contours(tmp_path / "b.dcm")["iso"][0]), [1, 2, 3], atol=1e-3)
    back = contours(tmp_path / "c.dcm")
    assert list(back) == list(rois)
    points = np.concatenate(back["Rückenmark"])
    assert set(points[:, 2]) == {10, 12, 14}
    assert abs(np.hypot(points[:, 0] - 2, points[:, 1]) - 5).max() < 0.05 * 0.8
    assert pydicom.dcmread(tmp_path / "b.dcm").StudyID == "reference"


@pytest.mark.parametrize("shift", [0, 0.3, 1])
def test_holes_islands_and_gaps_keep_their_volume(reference, tmp_path, shift):
    tube = [circle(radius, z) for z in (8, 10, 12) for radius in (6, 3)]
    drawn = [*tube, circle(1.5, 10, y=11), circle(4, 20)]
    moved = Affine(np.eye(4) + shift * np.eye(4, k=3)[[1, 1, 0, 1]])
    source = structure_set(tmp_path / "a.dcm", body=drawn)
    carry_structure_set(source, moved, reference, tmp_path / "b.dcm")
    found = contours(tmp_path / "b.dcm")["body"]
    assert len(found) == 5  # A hole is part of the contour around it.
    assert sum(map(area, found)) == pytest.approx(np.pi * (3 * 27 + 1.5**2 + 16), rel=0.03)


@pytest.mark.parametrize("shape", ["rod", "tube", "specks"])
def test_thin_structures_keep_the_volume_that_the_jacobian_gives(tmp_path, shape):
    heights = np.arange(0, 30, 3)
    if shape == "rod":
        drawn = [circle(1.2, z, x=0.6 * z)[::5] for z in heights]
    elif shape == "tube":
        drawn = [circle(radius, z, x=0.5 * z)[::5] for z in heights for radius in (6, 5)]
    else:
        places = np.random.default_rng(0).uniform(0, 0.5, (20, 2)) + np.outer(range(20), (8, 0))
        drawn = [circle(1, z, *place)[::10] for place in places for z in (12, 15)]
    areas = np.array([area(contour) for contour in drawn])
    volume = 3 * (areas[::2].sum() - areas[1::2].sum() if shape == "tube" else areas.sum())
    scan(tmp_path / "ct", stack(np.arange(-8, 32, 2)), PixelSpacing=[1, 1])
    matrix = np.eye(4)
    matrix[:3] = np.c_[1.05 * Rotation.from_rotvec([0.1, 0.1, 0]).as_matrix(), [0.3, 0.2, 1.4]]
    source = structure_set(tmp_path / "a.dcm", thin=drawn)
    carry_structure_set(source, Affine(matrix), find_series(tmp_path / "ct"), tmp_path / "b.dcm")
    found = 2 * sum(map(area, contours(tmp_path / "b.dcm")["thin"]))
    assert found == pytest.approx(volume / np.linalg.det(matrix), rel=0.03)


@pytest.mark.parametrize("kind", ["coronal", "tilted and uneven", "enhanced"])
def test_a_ball_is_contoured_on_any_slices(tmp_path, kind):
    if kind == "coronal":
        scan(tmp_path / "ct", stack(np.arange(14) * 2, (0, 1, 0)) + np.array([0, 0, 26]), CORONAL)
    elif kind == "enhanced":
        scan_enhanced(tmp_path / "ct", EVEN[::-1])
    else:
        scan(tmp_path / "ct", stack([-6, 0, 2, 3, 7, 9, 12, 20]), (1, 0, 0, 0, 0.96, 0.28))
    ball = [circle(np.sqrt(64 - z**2), 15 + z) for z in np.arange(-7.75, 8, 0.5)]
    turn = sitk.VersorTransform(Rotation.random(random_state=1).as_quat(), (2, 0, 15))
    frames, source = find_series(tmp_path / "ct"), structure_set(tmp_path / "a.dcm", ball=ball)
    carry_structure_set(source, as_transform(turn), frames, tmp_path / "b.dcm")
    written = pydicom.dcmread(tmp_path / "b.dcm").ROIContourSequence[0].ContourSequence
    assert len(written) == sum(abs((f.position - (2, 0, 15)) @ f.normal) < 8 for f in frames)
    named = {(frame.header.SOPInstanceUID, frame.index + 1): frame for frame in frames}
    for contour in written:
        points, (image,) = np.reshape(contour.ContourData, (-1, 3)), contour.ContourImageSequence
        frame = named[image.ReferencedSOPInstanceUID, image.get("ReferencedFrameNumber", 1)]
        assert abs((points - frame.position) @ frame.normal).max() < 1e-3
        assert abs(np.linalg.norm(points - (2, 0, 15), axis=1) - 8).max() < 0.4  # at the flat poles


def test_what_cannot_be_contoured_is_said(reference, tmp_path):
    rois = {"long": [circle(3, z) for z in range(10, 50, 2)], "far": [circle(3, 90)]}
    source = structure_set(tmp_path / "a.dcm", **rois)
    with pytest.warns(UserWarning) as said:
        carry_structure_set(source, IDENTITY, reference, tmp_path / "b.dcm")
    assert "'long' is cut off" in str(said[0].message)
    assert "'far' meets no reference slice" in str(said[1].message)
    with pytest.raises(ValueError, match="must be a DICOM volume"):
        carry_structure_set(source, IDENTITY, None, tmp_path / "c.dcm")
    for kept in (0.1, 0.5, 0.99):
        (tmp_path / "cut.dcm").write_bytes(source.read_bytes()[: int(kept * source.stat().st_size)])
        with pytest.raises(ValueError, match="truncated"):
            carry_structure_set(tmp_path / "cut.dcm", IDENTITY, reference, tmp_path / "c.dcm")


def test_named_structures_make_a_mask(reference, tmp_path):
    image, rois = read_image(tmp_path / "ct"), {"Left": [circle(4, 8)], "Right": [circle(3, 12)]}
    x, y, z = Grid.of(image).points().T
    left, right = (np.hypot(x - 2, y) < 4) & (z == 8), (np.hypot(x - 2, y) < 3) & (z == 12)
    structure_set(tmp_path / "ct" / "rs.dcm", **rois, spare=[circle(1, z) for z in (4, 6)])
    mask = read_structures(tmp_path / "ct", image, ["left", "RIGHT"])
    assert dice(voxels(mask).ravel(), left | right) > 0.99
    for names in ([], ["Lung"]):
        with pytest.raises(ValueError, match="'Left', 'Right', 'spare'"):
            read_structures(tmp_path / "ct", image, names)
    with pytest.raises(ValueError, match="drawn on another image"):
        read_structures(structure_set(tmp_path / "b.dcm", "1.2.9", **rois), image, ["Left"])


@needs_tools
@pytest.mark.parametrize("hand", [1, -1])
def test_a_dose_stays_a_dose(datasets, reference, tmp_path, hand):
    source = sorted((datasets / "dicom" / "rt_phantom").glob("RD*"))[0]
    dose, frames = read_image(source), find_series(source)
    dose.SetDirection([1, 0, 0, 0, 1, 0, 0, 0, hand])
    for keyword in ("PatientName", "PatientID"):
        reference[0].header[keyword] = frames[0].header[keyword]
    write_dose(dose, tmp_path / "rd.dcm", frames, reference)
    plastimatch(tmp_path, "--input", "rd.dcm", "--output-dose-img", "dose.mha")
    for found in (sitk.ReadImage(tmp_path / "dose.mha"), read_image(tmp_path / "rd.dcm")):
        assert np.allclose(voxels(sitk.Resample(found, dose)), voxels(dose), atol=1e-5)
    before, after = pydicom.dcmread(source), pydicom.dcmread(tmp_path / "rd.dcm")
    for keyword in ("SOPClassUID", "DoseUnits", "DoseSummationType", "ReferencedRTPlanSequence"):
        assert before[keyword] == after[keyword]
    assert after.FrameOfReferenceUID == "1.2.3"
    assert "RTDoseROISequence" not in after
    assert not faults(tmp_path / "rd.dcm")
    write_series(dose, tmp_path / "series", frames)
    assert pydicom.dcmread(tmp_path / "series" / "dose.dcm").Modality == "RTDOSE"


@needs_tools
@pytest.mark.parametrize("kind", ["BINARY", "overlapping", "FRACTIONAL", "LABELMAP"])
def test_a_segmentation_stays_one(reference, tmp_path, kind):
    pixels = np.zeros((12, 24, 32, 2), np.float32 if kind == "FRACTIONAL" else np.uint8)
    pixels[[2, 3, 7], 5:12, 6:20, 0] = 1
    pixels[3:5, 10 if kind == "overlapping" else 14 : 18, 8:12, 1] = 0.6 if kind[0] == "F" else 1
    kind = "BINARY" if kind == "overlapping" else kind
    source = segmentation(tmp_path / "a.dcm", reference, kind, pixels)
    shift = as_transform(sitk.TranslationTransform(3, (-0.8, -2.5, -6)))
    carry_segmentation(find_series(source), shift, reference, tmp_path / "b.dcm")

    before, after = highdicom.seg.segread(source), highdicom.seg.segread(tmp_path / "b.dcm")
    found = after.get_pixels_by_source_instance(
        [frame.header.SOPInstanceUID for frame in reference], assert_missing_frames_are_empty=True
    )
    assert np.allclose(found, np.roll(pixels, (3, 2, 1), (0, 1, 2)), atol=0.002)
    assert after.SegmentationType == kind
    assert list(after.SegmentSequence[-2:]) == list(before.SegmentSequence[-2:])
    assert kind == "LABELMAP" or faults(tmp_path / "b.dcm") <= faults(source)  # too new for it
    mask = read_structures(source, read_image(tmp_path / "ct"), ["läsion"])
    assert np.array_equal(voxels(mask), pixels[..., 1] > 0.5)


@pytest.mark.filterwarnings("ignore:The slices in")
@pytest.mark.parametrize("kind", ["uneven", "enhanced"])
def test_a_segmentation_goes_onto_any_slices_and_back(reference, tmp_path, kind):
    labels = np.zeros((12, 24, 32), np.uint8)
    labels[2:6, 5:12, 6:20], labels[4:8, 14:18, 8:12] = 1, 2
    source = segmentation(tmp_path / "a.dcm", reference, "BINARY", labels)
    if kind == "uneven":
        scan(tmp_path / "other", stack([0, 2, 4, 6, 7.5, 10, 12, 14, 17]))
    else:
        scan_enhanced(tmp_path / "other", EVEN[::-1])
    other = find_series(tmp_path / "other")
    carry_segmentation(find_series(source), IDENTITY, other, tmp_path / "b.dcm")
    carry_segmentation(find_series(tmp_path / "b.dcm"), IDENTITY, reference, tmp_path / "c.dcm")
    back = sitk.Resample(read_image(tmp_path / "c.dcm"), read_image(tmp_path / "ct"))
    assert np.array_equal(voxels(back), labels)
