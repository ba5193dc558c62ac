import gzip
import shutil
import warnings
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from itk_transforms.files.dicom.objects import item, save
from itk_transforms.files.images import read_image
from itk_transforms.voxels.grid import Grid
from tests.files.scanner import (
    AXIAL,
    CORONAL,
    SAMPLES,
    SHAPE,
    SPACING,
    header,
    one_file,
    pixel_positions,
    ramp,
    scan,
    scan_enhanced,
    slice_of,
    stack,
)

EVEN = stack(np.arange(6) * 2)


def sample(image, points):
    index = np.moveaxis(Grid.of(image).to_index(points)[..., ::-1], -1, 0)
    return map_coordinates(sitk.GetArrayViewFromImage(image), index, float, order=1, mode="nearest")


def error(image, positions, orientation=AXIAL):
    """The worst difference from the scanned object, over each slice's own pixel positions."""
    points = np.array(
        [pixel_positions(position, orientation)[4:-4, 4:-4] for position in positions]
    )
    return abs(sample(image, points) - ramp(points)).max()


@given(st.integers(0, 2**31))
def test_a_regular_series_is_what_itk_reads(tmp_path_factory, seed):
    folder, axes = tmp_path_factory.mktemp("ct"), Rotation.random(random_state=seed).as_matrix()
    scan(folder, stack(np.arange(5) * 2.5, axes[2]), axes[:2].ravel())
    ours = read_image(folder)
    itk = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert np.array_equal(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(itk))
    assert np.allclose(Grid.of(ours).corners, Grid.of(itk).corners, atol=1e-4)
    assert ours.GetMetaDataKeys() == ("0020|0052", "gpwarp_kind")


@pytest.mark.parametrize(
    ("heights", "tilt", "message"),
    [
        (range(8), 20, "tilted by 20.0 degrees"),
        ([0, 1, 2, 7, 12], 0, "1 to 5 mm apart"),
        ([0, 2, 4, 8, 10], 0, "missing"),
        ([0, 1.3, 2.1, 4.7, 6.05], -15, "tilted by 15.0 degrees and .* apart"),
    ],
)
def test_tilted_uneven_and_missing_slices_keep_their_positions(tmp_path, heights, tilt, message):
    orientation = (1, 0, 0, 0, np.cos(np.radians(tilt)), np.sin(np.radians(tilt)))
    scan(tmp_path, stack(heights), orientation)
    with pytest.warns(UserWarning, match=message):
        assert error(read_image(tmp_path), stack(heights), orientation) < 1.5  # 0.2 mm


def test_rounding_noise_is_not_unevenness(tmp_path):
    scan(tmp_path, EVEN + np.random.default_rng(0).normal(0, 1e-5, EVEN.shape))
    with warnings.catch_warnings(action="error"):
        assert read_image(tmp_path).GetSize() == (32, 24, 6)


def test_each_slice_has_its_own_rescale(tmp_path):
    scan(tmp_path, EVEN, slopes=[1, 0.5, 0.25, 0.125, 0.1, 0.1])
    image = read_image(tmp_path)
    assert error(image, EVEN[:1]) <= 0.5
    assert error(image, EVEN[3:]) < 0.07


def test_a_fraction_late_in_a_long_series_is_kept(tmp_path):
    positions = stack(np.arange(40))
    scan(tmp_path, positions, slopes=[1] * 39 + [0.125])
    image = read_image(tmp_path)
    assert error(image, positions) <= 0.5
    assert error(image, positions[-1:]) < 0.07


def test_the_real_tilted_ct_slice_by_slice(datasets):
    folder = datasets / "dicom" / "ct_head_ge"
    with pytest.warns(UserWarning, match=r"tilted by 18\.5 degrees"):
        image = read_image(folder)
    y, x = np.mgrid[60:450:3, 60:450:3]
    for path in folder.iterdir():
        file = pydicom.dcmread(path)
        across, down = np.reshape(file.ImageOrientationPatient, (2, 3)) * file.PixelSpacing[0]
        points = file.ImagePositionPatient + x[..., None] * across + y[..., None] * down
        shifts = [0, *np.eye(3) * 0.3, *np.eye(3) * -0.3]  # mm
        errors = [abs(sample(image, points + s) - file.pixel_array[y, x]).mean() for s in shifts]
        assert errors[0] < 6  # HU
        assert errors[0] <= min(errors)


def test_an_enhanced_file_in_any_frame_order(tmp_path):
    positions = stack([4, 0, 6, 2], (0, 1, 0))
    path = scan_enhanced(tmp_path / "ct", positions, CORONAL, slopes=[0.1, 0.125, 0.1, 0.25])
    for image in (read_image(path), read_image(tmp_path)):
        assert image.GetSpacing() == (0.8, 1.25, 2)
        assert error(image, positions, CORONAL) < 0.13


@pytest.mark.parametrize(
    "kind", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"]
)
def test_every_encoding_of_one_slice_reads_the_same(kind):
    image = read_image(SAMPLES / f"MR_small_{kind}.dcm")
    expected = pydicom.dcmread(SAMPLES / "MR_small.dcm").pixel_array
    assert np.array_equal(sitk.GetArrayFromImage(image)[0], expected)


@pytest.mark.parametrize("name", ["SC_rgb_rle", "SC_rgb_rle_16bit", "rtdose", "rtdose_expb"])
def test_colour_and_dose_are_what_pydicom_reads(name):
    file = pydicom.dcmread(SAMPLES / f"{name}.dcm")
    voxels = sitk.GetArrayFromImage(read_image(SAMPLES / f"{name}.dcm")).squeeze()
    assert np.allclose(voxels, file.pixel_array * float(file.get("DoseGridScaling", 1)))


def test_compressed_frames_keep_their_own_rescale(tmp_path):
    path = scan_enhanced(tmp_path / "ct", EVEN[:3], slopes=[0.1, 0.25, 0.125])
    file = pydicom.dcmread(path)
    file.compress(pydicom.uid.RLELossless)
    file.save_as(path)
    assert error(read_image(path), EVEN[:3]) < 0.13


def test_nested_folders_copies_and_stray_files_change_nothing(tmp_path):
    paths = scan(tmp_path / "patient" / "study", EVEN)
    paths[0].rename(tmp_path / "moved.dcm")
    shutil.copy(paths[1], tmp_path / "copy of a slice")
    shutil.copy(SAMPLES / "rtplan.dcm", tmp_path)
    scan(tmp_path / "screenshot", EVEN[:1], SeriesNumber=99, PixelSpacing=[0, 0])
    for name in ("Thumbs.db", "README.txt", "._S2I0"):
        (tmp_path / name).write_bytes(b"\0\5\x16\7" * 100)
    image = read_image(tmp_path)
    assert image.GetSize() == (32, 24, 6)
    assert error(image, EVEN) <= 0.5


def test_several_series_are_listed_and_one_is_chosen(tmp_path):
    scan(tmp_path, EVEN[:1], CORONAL, SeriesNumber=1, SeriesDescription="Scout")
    scan(tmp_path, EVEN, SeriesDescription="Head 2.0", SeriesInstanceUID="1.2.3")
    listed = r"1 \(CT 'Scout', 32 x 24 x 1\); 2 \(CT 'Head 2.0', 32 x 24 x 6\)"
    for choice in (None, 7):
        with pytest.raises(ValueError, match=listed):
            read_image(tmp_path, choice)
    for choice, depth in (1, 1), ("2", 6), ("head 2.0", 6), ("1.2.3", 6):
        assert read_image(tmp_path, choice).GetDepth() == depth


def test_repeated_positions_are_separate_volumes_or_an_error(tmp_path):
    paths = scan(tmp_path, np.tile(EVEN, (2, 1)))
    with pytest.raises(ValueError, match=r"2\.1 .*; 2\.2 "):
        read_image(tmp_path)
    assert read_image(tmp_path, "2.2").GetSpacing()[2] == 2
    paths[0].unlink()
    with pytest.raises(ValueError, match="same position"):
        read_image(tmp_path)


@given(st.floats(0, 1, exclude_max=True))
def test_a_slice_cut_anywhere_is_reported(tmp_path_factory, kept):
    folder = tmp_path_factory.mktemp("ct")
    last = scan(folder, EVEN)[-1]  # the one whose absence leaves no gap
    last.write_bytes(last.read_bytes()[: 132 + int(kept * (last.stat().st_size - 132))])
    with pytest.raises(ValueError, match=f"{last.name} is truncated"):
        read_image(folder)


def test_an_oversized_or_empty_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no DICOM image"):
        read_image(tmp_path)
    scan(tmp_path, EVEN, Rows=60000, Columns=60000)
    with pytest.raises(ValueError, match="too large"):
        read_image(tmp_path)


@pytest.mark.parametrize("name", ["JPGExtended", "SC_rgb_jpeg_gdcm", "examples_palette"])
def test_twelve_bit_and_lossless_jpeg_and_a_palette_are_what_itk_reads(name):
    ours, itk = read_image(SAMPLES / f"{name}.dcm"), sitk.ReadImage(SAMPLES / f"{name}.dcm")
    assert ours.GetPixelID() == itk.GetPixelID()
    assert np.allclose(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(itk), atol=1)


def test_signed_jpeg_ls_of_fewer_bits_than_allocated(tmp_path):
    stored = np.random.default_rng(0).integers(-2048, 2048, SHAPE)
    data = pydicom.encaps.encapsulate([imagecodecs.jpegls_encode((stored % 4096).astype("u2"))])
    path = one_file(
        tmp_path / "a", stored, pydicom.uid.JPEGLSLossless, PixelData=data, BitsStored=12
    )
    assert np.array_equal(sitk.GetArrayFromImage(read_image(path))[0], stored)


def test_a_modality_lut_is_applied(tmp_path):
    table = item(LUTDescriptor=[3, 10, 16])
    table.add_new("LUTData", "US", [500, 7, 60000])
    path = one_file(tmp_path / "a", np.array([[0, 10, 11, 12, 99, 9]]), ModalityLUTSequence=[table])
    assert sitk.GetArrayFromImage(read_image(path)).tolist() == [[[500, 500, 7, 60000, 60000, 500]]]


def test_a_spacing_of_zero_is_no_spacing(tmp_path):
    path = one_file(tmp_path / "a", np.ones(SHAPE), PixelSpacing=[0, 0])
    assert read_image(path).GetSpacing()[:2] == (1, 1)


@pytest.mark.parametrize("step", [2, -2])
def test_spect_is_stacked_by_the_sign_of_its_spacing(tmp_path, step):
    positions = stack(np.arange(5) * step)
    slices = [slice_of(position, AXIAL, 1, 0)[1] for position in positions]
    detector = item(ImagePositionPatient=positions[0].tolist(), ImageOrientationPatient=list(AXIAL))
    path = one_file(
        tmp_path / "a",
        np.array(slices),
        Modality="NM",
        NumberOfFrames=5,
        SliceVector=[1, 2, 3, 4, 5],
        SpacingBetweenSlices=step,
        PixelSpacing=list(SPACING[::-1]),
        DetectorInformationSequence=[detector],
    )
    assert error(read_image(path), positions) <= 0.5


def test_a_siemens_mosaic_is_what_nibabel_unpacks(tmp_path):
    packed = Path(nibabel.__file__).parent / "nicom" / "tests" / "data" / "siemens_dwi_0.dcm.gz"
    (tmp_path / "a").write_bytes(gzip.decompress(packed.read_bytes()))
    file = pydicom.dcmread(tmp_path / "a")
    file.PixelData = np.random.default_rng(0).integers(0, 4000, 896**2, "<u2").tobytes()
    file.save_as(tmp_path / "a")
    with warnings.catch_warnings(action="ignore"):
        from nibabel.nicom.dicomwrappers import wrapper_from_data
    theirs, ours = wrapper_from_data(file), read_image(tmp_path / "a")
    index = np.random.default_rng(0).integers(0, theirs.image_shape, (50, 3))
    points = nibabel.affines.apply_affine(theirs.affine, index)
    assert np.allclose(sample(ours, points), theirs.get_data()[*index.T], atol=2)

    file.remove_private_tags()
    file.save_as(tmp_path / "a")
    with pytest.raises(ValueError, match="mosaic without the private attributes"):
        read_image(tmp_path / "a")


def test_a_uih_mosaic_of_two_rows_of_three(tmp_path):
    slices = [slice_of(position, AXIAL, 1, 0)[1] for position in EVEN[:5]]
    path = one_file(
        tmp_path / "a",
        np.block([slices[:3], [*slices[3:], 0 * slices[0]]]),
        ImageType=["ORIGINAL", "PRIMARY", "M", "VFRAME"],
        ImageOrientationPatient=list(AXIAL),
        PixelSpacing=list(SPACING[::-1]),
    )
    file = pydicom.dcmread(path)
    places = [item(ImagePositionPatient=position.tolist()) for position in EVEN[:5]]
    file.private_block(0x0065, "Image Private Header", create=True).add_new(0x51, "SQ", places)
    file.save_as(path)
    assert read_image(path).GetSize() == (32, 24, 5)
    assert error(read_image(path), EVEN[:5]) <= 0.5


@pytest.mark.parametrize(
    "marks",
    [
        [{"EchoNumbers": 1}, {"EchoNumbers": 2}],
        [{"EchoTime": 5}, {"EchoTime": 12}],
        [{"ImageType": ["ORIGINAL", "PRIMARY", part]} for part in "MP"],
        [{}, {}],
    ],
)
def test_echoes_that_share_their_numbers_are_never_mixed(tmp_path, marks):
    names = iter(np.random.default_rng(0).permutation(12))
    for echo, mark in enumerate(marks):
        shared = {"SeriesInstanceUID": "1.2.3", "RescaleIntercept": 5000 * echo - 1024}
        for path in scan(tmp_path, EVEN, **shared, **mark):
            path.rename(tmp_path / str(next(names)))
    if not marks[0]:
        with pytest.raises(ValueError, match="same position"):
            read_image(tmp_path)
        return
    first, second = (sitk.GetArrayFromImage(read_image(tmp_path, s)) for s in ("2.1", "2.2"))
    assert (second - first == 5000).all()


def test_a_ct_among_its_rt_objects_is_the_image(datasets):
    folder = datasets / "dicom" / "rt_phantom"
    assert read_image(folder).GetSpacing()[0] < 5
    assert read_image(folder, "1.2").GetSize() == (22, 22, 5)


def test_what_is_not_read_is_named(tmp_path):
    with pytest.raises(ValueError, match="only: RT Plan"):
        read_image(SAMPLES / "rtplan.dcm")
    film = pydicom.encaps.encapsulate([b"film"])
    path = one_file(tmp_path / "a", np.ones(SHAPE), pydicom.uid.MPEG2MPML, PixelData=film)
    with pytest.raises(ValueError, match="not read: MPEG2"):
        read_image(path)


def test_a_big_endian_palette(tmp_path):
    file = item(**header(SOPInstanceUID="1.2.3", Rows=1, Columns=2, PixelRepresentation=0))
    file.PhotometricInterpretation = "PALETTE COLOR"
    file.add_new("PixelData", "OW", np.array([1, 0], ">u2").tobytes())
    for number, colour in enumerate(["Red", "Green", "Blue"]):
        file.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [2, 0, 16])
        table = np.array([number, 1000], ">u2").tobytes()
        file.add_new(f"{colour}PaletteColorLookupTableData", "OW", table)
    save(file, tmp_path / "a", pydicom.uid.ExplicitVRBigEndian)
    assert sitk.GetArrayFromImage(read_image(tmp_path / "a")).tolist() == [
        [[[1000] * 3, [0, 1, 2]]]
    ]


def test_a_dose_with_a_file_for_each_plane_is_one_volume(tmp_path):
    scan(tmp_path, EVEN, Modality="RTDOSE")
    assert error(read_image(tmp_path), EVEN) <= 0.5
