"""DICOM files that are cut short, or that do not hold what they declare."""

import shutil

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.fileset import FileSet

import itk_transforms as gpw
from itk_transforms.files.dicom import damage
from itk_transforms.files.dicom.objects import item, save
from itk_transforms.files.dicom.series import find_series
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.workflows.registration_object import write_registration
from tests.files.cutting import check_cuts
from tests.files.scanner import (
    SAMPLES,
    circle,
    dose_file,
    one_file,
    scan,
    scan_enhanced,
    segmentation,
    stack,
    structure_set,
)

EVEN = stack(np.arange(3) * 2)
LABELS = np.arange(3 * 24 * 32, dtype=np.uint8).reshape(3, 24, 32) % 3
COMPRESSED = ("MR_small_RLE", "MR_small_jp2klossless", "MR_small_jpeg_ls_lossless", "JPGExtended")
KINDS = (
    *("first slice", "last slice", "multi-frame", "dose", "structures", "segmentation"),
    *("deformable", "rigid", "fiducials", "DICOMDIR", "image_dfl", *COMPRESSED),
)


def contents(image):
    return [sitk.GetArrayFromImage(image), gpw.Grid.of(image).corners]


def valid_file(folder, kind):
    """A file of this kind, and the function that reads it."""
    slices, path = scan(folder / "ct", EVEN, FrameOfReferenceUID="1.2.3"), folder / "a.dcm"
    frames = find_series(folder / "ct")
    if kind.endswith("slice"):
        return slices[0 if kind == "first slice" else -1], lambda: read(folder / "ct")
    if kind == "structures":
        structure_set(path, a=[circle(4, 4)[::20]], b=[circle(3, 6)[::20], circle(3, 8)[::20]])
        image = gpw.read_image(folder / "ct")
        return path, lambda: contents(gpw.read_structures(path, image, ["a", "b"]))
    if kind == "deformable":
        shift = Affine(np.c_[np.eye(4, 3), [3, -2, 1, 1]])
        write_registration(shift, frames[0].grid, path, frames, frames)
        return path, lambda: gpw.read_transform(path)(EVEN)
    if kind == "rigid":
        shift = item(FrameOfReferenceTransformationMatrix=[1, 0, 0, 5, *np.eye(4)[1:].flat])
        moved = item(MatrixRegistrationSequence=[item(MatrixSequence=[shift, shift])])
        identity = {"SOPClassUID": uid.SpatialRegistrationStorage, "SOPInstanceUID": "1.2"}
        save(item(**identity, Modality="REG", RegistrationSequence=[moved]), path)
        return path, lambda: gpw.read_transform(path)(EVEN)
    if kind == "fiducials":
        points = [
            item(ShapeType="POINT", FiducialIdentifier=str(n), ContourData=point.tolist())
            for n, point in enumerate(EVEN)
        ]
        identity = {"SOPClassUID": uid.SpatialFiducialsStorage, "SOPInstanceUID": "1.2"}
        save(item(**identity, FiducialSetSequence=[item(FiducialSequence=points)]), path)
        return path, lambda: np.asarray(gpw.read_landmarks(path))
    if kind == "DICOMDIR":
        disc = FileSet()
        for number, file in enumerate(map(pydicom.dcmread, slices), 1):
            file.InstanceNumber = number
            disc.add(file)
        disc.write(folder / "disc")
        disc._stage["t"].cleanup()  # pydicom leaves its scratch folder to the garbage collector.
        path = folder / "disc" / "DICOMDIR"
    elif kind == "multi-frame":
        scan_enhanced(path, EVEN)
    elif kind == "dose":
        dose_file(path)
    elif kind == "segmentation":
        segmentation(path, frames, "BINARY", LABELS)
    else:
        shutil.copy(SAMPLES / f"{kind}.dcm", path)
    return path, lambda: read(path)


def read(path):
    return contents(gpw.read_image(path))


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_file_is_refused_or_whole(tmp_path, kind):
    check_cuts(*valid_file(tmp_path, kind), count=16)


def test_a_slice_that_the_dicomdir_lists_is_missed(tmp_path):
    path, _ = valid_file(tmp_path, "DICOMDIR")
    find_series(path)[-1].path.unlink()
    with pytest.raises(ValueError, match="is missing, though"):
        gpw.read_image(path)


@pytest.mark.parametrize(
    ("keyword", "cause"),
    [
        ("Rows", "malformed header"),
        ("PixelSpacing", "2 series"),
        ("ImageOrientationPatient", "no Image Orientation"),
    ],
)
def test_a_last_slice_that_lacks_an_attribute_is_not_left_out(tmp_path, keyword, cause):
    file = pydicom.dcmread(last := scan(tmp_path, EVEN)[-1])
    del file[keyword]
    file.save_as(last)
    with pytest.raises(ValueError, match=cause):
        gpw.read_image(tmp_path)


def test_a_slice_of_zeros_is_missed_and_an_empty_marker_is_not(tmp_path):
    last = scan(tmp_path, EVEN)[-1]
    (tmp_path / "LOCKFILE").touch()
    assert gpw.read_image(tmp_path).GetDepth() == 3
    last.write_bytes(bytes(last.stat().st_size))
    with pytest.raises(ValueError, match="named like the DICOM files"):
        gpw.read_image(tmp_path)


def test_a_volume_without_a_pixel_size_is_refused(tmp_path):
    scan(tmp_path, EVEN, PixelSpacing=None)
    with pytest.raises(ValueError, match="no Pixel Spacing"):
        gpw.read_image(tmp_path)


def test_a_code_stream_larger_than_its_frame_is_not_decoded(tmp_path):
    data = pydicom.encaps.encapsulate([imagecodecs.jpegls_encode(np.zeros((99, 99), "u2"))])
    path = one_file(tmp_path / "a", np.ones((4, 4)), uid.JPEGLSLossless, PixelData=data)
    with pytest.raises(ValueError, match="damaged"):
        gpw.read_image(path)


@pytest.mark.parametrize("start", [[2, 64, 2**31], [2, 2**31, 70], [16, 64, 70], [0, 64, 70]])
def test_an_rle_frame_whose_offsets_lead_outside_it_is_not_decoded(tmp_path, start):
    frame = np.array(start + [0] * 29, "<u4").tobytes()
    data = pydicom.encaps.encapsulate([frame])
    path = one_file(tmp_path / "a", np.ones((4, 4)), uid.RLELossless, PixelData=data)
    with pytest.raises(ValueError, match="does not describe its segments"):
        gpw.read_image(path)


def test_no_contour_is_lost_in_silence(tmp_path):
    scan(tmp_path / "ct", EVEN, FrameOfReferenceUID="1.2.3")
    image, path = gpw.read_image(tmp_path / "ct"), tmp_path / "a.dcm"
    file = pydicom.dcmread(structure_set(path, a=[circle(3, 4)], b=[circle(3, 6)]))
    both = contents(gpw.read_structures(path, image, ["a", "b"]))
    del file.StructureSetROISequence[1]
    file.save_as(path)
    with pytest.raises(ValueError, match="structure 2, which it does not list"):
        gpw.read_structures(path, image)
    file.ROIContourSequence[0].ReferencedROINumber = 1
    file.save_as(path)
    np.testing.assert_equal(contents(gpw.read_structures(path, image)), both)

    structure_set(path, a=[circle(3, 4), circle(3, 6)[:2]])
    with pytest.warns(UserWarning, match="enclose nothing"):
        gpw.carry(path, Affine(np.eye(4)), tmp_path / "b.dcm", reference=tmp_path / "ct")


def test_a_contour_with_a_wild_point_is_refused_at_once(tmp_path):
    scan(tmp_path / "ct", EVEN, FrameOfReferenceUID="1.2.3")
    path = structure_set(tmp_path / "a.dcm", a=[[*circle(3, 4), [65535, 0, 4]]])
    with pytest.raises(ValueError, match="span more than"):
        gpw.read_structures(path, gpw.read_image(tmp_path / "ct"))


def test_a_label_that_is_not_described_is_refused(tmp_path):
    scan(tmp_path / "ct", EVEN)
    path = segmentation(tmp_path / "a.dcm", find_series(tmp_path / "ct"), "LABELMAP", LABELS)
    file = pydicom.dcmread(path)
    del file.SegmentSequence[-1]
    file.save_as(path)
    with pytest.raises(ValueError, match="does not describe"):
        gpw.read_image(path)


@pytest.mark.parametrize("read", [gpw.read_image, gpw.read_landmarks])
def test_a_deflated_file_is_inflated_only_up_to_a_limit(tmp_path, monkeypatch, read):
    path, _ = valid_file(tmp_path, "image_dfl")
    monkeypatch.setattr(damage, "_MOST_INFLATED", 2**19)
    assert gpw.read_image(path).GetSize()[:2] == (512, 512)
    monkeypatch.setattr(damage, "_MOST_INFLATED", 2**18)
    with pytest.raises(ValueError, match="inflates to"):
        read(path)
