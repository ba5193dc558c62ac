"""Which scaling holds for each kind of DICOM object, read and written, and MONOCHROME1."""

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

import itk_transforms as gpw
from itk_transforms.files.dicom.derived import write_series
from itk_transforms.files.dicom.objects import item, save
from itk_transforms.files.images import read_with_frames
from tests.files.scanner import dose_file, faults, one_file, scan_enhanced, stack

voxels = sitk.GetArrayFromImage
STORED = np.array([[0, 1, 2], [100, 200, 400]])


def real_world(slope, intercept=0.0):
    unit = item(CodeValue="ms", CodingSchemeDesignator="UCUM", CodeMeaning="millisecond")
    return item(
        RealWorldValueSlope=slope,
        RealWorldValueIntercept=intercept,
        LUTLabel="T1",
        LUTExplanation="T1",
        MeasurementUnitsCodeSequence=[unit],
    )


@pytest.mark.parametrize(
    "rescale", [{}, {"RescaleSlope": 1}, {"RescaleSlope": 0.001}, {"RescaleIntercept": -1024}]
)
def test_a_dose_is_scaled_by_its_dose_grid_scaling_alone(tmp_path, rescale):
    source = dose_file(tmp_path / "a.dcm", **rescale)
    assert voxels(gpw.read_image(source)).max() == pytest.approx(60)
    gpw.carry(source, sitk.TranslationTransform(3), tmp_path / "b.dcm", reference=source)
    carried = pydicom.dcmread(tmp_path / "b.dcm")
    assert carried.pixel_array.max() * carried.DoseGridScaling == pytest.approx(60)
    assert not carried.dir("Rescale")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"DoseGridScaling": None}, "without the Dose Grid Scaling"),
        ({"DoseGridScaling": 0}, "by 0"),
        ({"GridFrameOffsetVector": [7, 9, 11]}, "neither at 0 nor at its position"),
        ({"GridFrameOffsetVector": [0, 2, 4, 6]}, "declares 3 frames, and places 4"),
        ({"GridFrameOffsetVector": [0, 2], "NumberOfFrames": 2}, "more pixels than the 2 frames"),
    ],
)
def test_a_dose_that_contradicts_itself_is_refused(tmp_path, values, cause):
    with pytest.raises(ValueError, match=cause):
        gpw.read_image(dose_file(tmp_path / "a.dcm", **values))


def test_a_doses_offsets_may_be_heights(tmp_path):
    image = gpw.read_image(dose_file(tmp_path / "a.dcm", GridFrameOffsetVector=[4, 6, 8]))
    assert (image.GetOrigin()[2], image.GetSpacing()[2]) == (4, 2)


@pytest.mark.parametrize(
    ("modality", "values", "slope"),
    [
        ("CT", {"RescaleSlope": 2, "DoseGridScaling": 5}, 2),
        ("DX", {"DoseGridScaling": 5}, 1),
        ("RTIMAGE", {"RescaleSlope": 0.5, "DoseGridScaling": 5}, 0.5),
        ("PT", {"RescaleSlope": 1, "RealWorldValueMappingSequence": [real_world(0.25)]}, 1),
        ("MR", {"RescaleSlope": 2, "RealWorldValueMappingSequence": [real_world(2.0)]}, 2),
        ("MR", {"RealWorldValueMappingSequence": [real_world(0.25)]}, 0.25),
        ("NM", {"RealWorldValueMappingSequence": [real_world(300.0)]}, 300),
        ("NM", {"RealWorldValueMappingSequence": [real_world(3.0), real_world(4.0)]}, 1),
    ],
)
def test_one_scaling_holds_and_the_written_one_fits(tmp_path, modality, values, slope):
    image, frames = read_with_frames(one_file(tmp_path / "a", STORED, Modality=modality, **values))
    assert np.allclose(voxels(image), STORED * slope)
    write_series(image, tmp_path / "out", frames)
    file = pydicom.dcmread(tmp_path / "out" / "00001.dcm")
    assert np.allclose(pydicom.pixels.apply_modality_lut(file.pixel_array, file), STORED * slope)
    assert "DoseGridScaling" not in file
    for mapping in file.get("RealWorldValueMappingSequence", []):
        assert np.allclose(file.pixel_array * mapping.RealWorldValueSlope, STORED * slope)


def test_a_parametric_map_is_read_in_its_quantity(tmp_path):
    path = scan_enhanced(tmp_path / "a", stack([0, 2]))
    file = pydicom.dcmread(path)
    file.SOPClassUID, file.Modality, file.WindowCenter = uid.ParametricMapStorage, "MR", 1000
    for group, slope in zip(file.PerFrameFunctionalGroupsSequence, (0.5, 2.0), strict=True):
        group.PixelValueTransformationSequence = [item(RescaleSlope=1, RescaleIntercept=0)]
        group.RealWorldValueMappingSequence = [real_world(slope, 3.0)]
    save(file, path)
    expected = file.pixel_array * np.reshape([0.5, 2], (2, 1, 1)) + 3
    image, frames = read_with_frames(path)
    assert np.allclose(voxels(image), expected)

    write_series(image, tmp_path / "out", frames)
    written = tmp_path / "out" / "00002.dcm"
    found = highdicom.imread(written).get_frame(1, apply_real_world_transform=True)
    assert np.allclose(found, expected[1], atol=0.05)
    assert "WindowCenter" not in pydicom.dcmread(written)
    assert not faults(written)

    group.RealWorldValueMappingSequence.append(real_world(7.0))
    save(file, path)
    with pytest.raises(ValueError, match="not one slope and intercept"):
        gpw.read_image(path)


@pytest.mark.parametrize(("modality", "fill"), [("DX", 4000), ("CR", 4000), ("PT", 0)])
def test_a_monochrome1_radiograph_is_filled_like_air(tmp_path, modality, fill):
    stored = np.pad(np.full((8, 8), 4000), 4, constant_values=50)  # Its rim is collimated.
    path = one_file(
        tmp_path / "a", stored, Modality=modality, PhotometricInterpretation="MONOCHROME1"
    )
    image, frames = read_with_frames(path)
    warped = gpw.resample(image, sitk.TranslationTransform(3, (5, 0, 0)), image)
    write_series(warped, tmp_path / "out", frames)
    file = pydicom.dcmread(tmp_path / "out" / "00001.dcm")
    assert file.PhotometricInterpretation == "MONOCHROME1"
    assert file.pixel_array[8, [0, 9, 15]].tolist() == [4000, 50, fill]
