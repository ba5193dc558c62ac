"""Images as people hold them, each against its own library's idea of where a voxel lies."""

import subprocess
import sys

import itk
import nibabel as nib
import numpy as np
import pydicom.examples
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import itk_transforms as gpw

RAS = np.array([-1, -1, 1])
SHIFT = gpw.Affine(np.eye(4) + np.outer([3, -2, 4, 0], [0, 0, 0, 1]))
SIZE, SPOT = (18, 20, 22), (9, 8, 12)  # x first
TURNS = Rotation.from_rotvec([[0.3, -0.2, 0.5], [-0.4, 0.1, 0.2]]).as_matrix()
SPACING = np.array([1.5, 2.0, 2.5])


def blob():
    """A Gaussian about the voxel SPOT, [x, y, z]."""
    offsets = np.moveaxis(np.indices(SIZE), 0, -1) - SPOT
    return np.exp(-(offsets**2).sum(axis=-1) / 4).astype(np.float32)


def origin_of(turn):
    return -turn @ (SPACING * SIZE / 2)


def centroid(voxels):
    return [float((voxels * index).sum() / voxels.sum()) for index in np.indices(voxels.shape)]


class Nibabel:
    kind = nib.Nifti1Image

    def make(self, turn):
        affine = nib.affines.from_matvec(turn * SPACING, origin_of(turn))
        return self.kind(blob(), affine)

    def centre(self, image):
        return nib.affines.apply_affine(image.affine, centroid(image.get_fdata())) * RAS


class FreeSurfer(Nibabel):
    kind = nib.MGHImage


class Itk:
    def make(self, turn):
        image = itk.image_from_array(blob().T.copy())
        region = image.GetLargestPossibleRegion()
        region.SetIndex([2, -1, 1])  # As a crop has it.
        image.SetRegions(region)
        image.SetOrigin(origin_of(turn))
        image.SetSpacing(SPACING)
        image.SetDirection(itk.matrix_from_array(turn))
        return image

    def centre(self, image):
        index = np.add(centroid(np.asarray(image).T), image.GetBufferedRegion().GetIndex())
        place = itk.ContinuousIndex[itk.D, 3]()
        for axis, value in enumerate(index):
            place.SetElement(axis, value)
        return np.array(image.TransformContinuousIndexToPhysicalPoint(place))


class Ants:
    def make(self, turn):
        import ants

        return ants.from_numpy(blob(), tuple(origin_of(turn)), tuple(SPACING), turn.copy())

    def centre(self, image):
        import ants

        return np.array(ants.get_center_of_mass(image))


@pytest.fixture(params=[Nibabel, FreeSurfer, Itk, pytest.param(Ants, marks=pytest.mark.peers)])
def library(request):
    return request.param()


def test_a_voxel_lies_where_its_library_has_it(library):
    image = library.make(TURNS[0])
    found = gpw.read_image(image).TransformIndexToPhysicalPoint(SPOT)
    assert_allclose(found, library.centre(image), atol=1e-3)


def test_a_warped_image_comes_back_in_its_library(library):
    moving, fixed = map(library.make, TURNS)
    for warped in gpw.resample(moving, SHIFT, fixed), gpw.apply(SHIFT, moving, reference=fixed):
        assert type(warped) is type(moving)
        assert_allclose(SHIFT(library.centre(warped)), library.centre(moving), atol=0.05)


def test_every_function_takes_it(library, tmp_path):
    held = library.make(TURNS[0])
    own = gpw.read_image(held)
    points = gpw.Grid.of(own).to_physical(np.random.default_rng(0).uniform(4, 14, (6, 3)))
    gpw.write_image(held, path := tmp_path / "a.nrrd")
    (table := tmp_path / "a.csv").write_text("i,j,k\n1,2,3\n")
    mapping = gpw.fit(points, points + 0.2 * np.sin(points))

    def answers(image):
        gpw.write_transform(mapping, image, tmp_path / "a.h5")
        images = [gpw.jacobian_image(mapping, image), gpw.uncertainty_image(mapping, image)]
        images += [gpw.displacement_field(mapping, image), gpw.channel(image, 1)]
        return [
            *map(sitk.GetArrayFromImage, images),
            gpw.read_transform(tmp_path / "a.h5")(points),
            gpw.register(image, image, points, points + 1, check=False)(points),
            gpw.suggest_landmarks(mapping, image, mask=image, moving=image),
            gpw.GaussianProcessTransform(mapping, image).domain.corners,
            gpw.evaluate(mapping, fixed=image, moving=image, mask=image).jacobian.lowest,
            gpw.find_folding(mapping, image).fraction,
            gpw.read_landmarks(table, image, "index").points,
            float(gpw.diagnose(mapping, image, image) is None),
        ]

    for image in held, path:
        for found, expected in zip(answers(image), answers(own), strict=True):
            assert_allclose(found, expected, atol=1e-4)


def test_nibabel_keeps_its_frames_and_its_scaling(tmp_path):
    series = nib.Nifti1Image(np.stack([blob(), 2 * blob()], -1), np.diag([2, 2, 2, 1]))
    series.header.set_zooms((2, 2, 2, 0.8))
    series.set_data_dtype(np.int16)
    series.to_filename(tmp_path / "a.nii")
    loaded = nib.load(tmp_path / "a.nii")
    warped = gpw.resample(loaded, gpw.Affine(np.eye(4)), loaded)
    assert_allclose(warped.get_fdata(), series.get_fdata(), atol=1e-3)
    assert_allclose(warped.header.get_zooms(), (2, 2, 2, 0.8))


def test_a_minc_series_has_time_first_and_comes_back_as_nifti():
    affine = np.diag([2.0, 2, 2, 1])
    series = nib.Minc1Image(np.stack([blob(), 2 * blob()]), affine)
    warped = gpw.resample(series, sitk.TranslationTransform(3, [-2, 0, 0]), series)
    assert type(warped) is nib.Nifti1Image
    assert_allclose(warped.get_fdata()[:-1, ..., 1], 2 * blob()[1:], atol=1e-6)


def test_itk_keeps_its_colours():
    pixels = np.random.default_rng(0).integers(0, 255, (6, 8, 3), np.uint8)
    picture = itk.image_from_array(pixels, is_vector=True)
    warped = gpw.resample(picture, sitk.TranslationTransform(2, [1, 0]), picture)
    assert type(warped) is type(picture)
    assert_array_equal(np.asarray(warped)[:, :-1], pixels[:, 1:])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((6, 8), bool), ((6, 8, 3), "u1"), ((6, 8), "f2"), ((6, 8), ">i4"), ((5, 6, 8), "i8")],
)
def test_an_array_is_indexed_z_y_x_and_keeps_its_type(shape, dtype):
    array = np.random.default_rng(0).integers(0, 2, shape).astype(dtype)
    x = 2 if shape[0] == 5 else 1
    warped = gpw.resample(array, sitk.TranslationTransform(x + 1, [1, 0, 0][: x + 1]), array)
    assert warped.dtype == array.dtype
    assert_array_equal(warped.take(range(7), x), array.take(range(1, 8), x))


def test_a_spacing_is_ordered_x_y_z():
    array = blob().T
    warped = gpw.resample(array, SHIFT, array, spacing=SPACING)
    assert_allclose(centroid(warped.T), SPOT - SHIFT.matrix[:3, 3] / SPACING, atol=0.02)
    halved = gpw.resample(array, gpw.Affine(np.eye(4)), array, spacing={"fixed": 2, "moving": 1})
    assert_allclose(halved[:11, :10, :9], array[::2, ::2, ::2], atol=1e-6)


def test_an_array_of_the_registered_size_lies_on_the_registered_image():
    moving, fixed = (gpw.read_image(Nibabel().make(turn)) for turn in TURNS)
    points = np.random.default_rng(0).uniform(-8, 8, (6, 3))
    mapping = gpw.register(fixed, moving, points, SHIFT(points), check=False)
    expected = sitk.GetArrayFromImage(gpw.resample(moving, mapping, fixed))
    assert expected.max() > 0.5
    assert_array_equal(gpw.apply(mapping, sitk.GetArrayFromImage(moving)), expected)


@pytest.mark.parametrize(
    ("image", "spacing", "cause"),
    [
        ([[1, 2]], None, "not list"),
        (np.zeros(5), None, "2 to 4 axes"),
        (np.array([["a"]]), None, "array of numbers"),
        (np.eye(4), [1, 2, 3], "x first"),
        (np.eye(4), -1, "positive"),
        (np.eye(4), {"left": 1}, "keys"),
        (sitk.Image(4, 4, sitk.sitkUInt8), 2, "for numpy arrays"),
    ],
)
def test_what_is_no_image_is_named(image, spacing, cause):
    with pytest.raises(ValueError, match=cause):
        gpw.resample(image, gpw.Affine(np.eye(3)), image, spacing=spacing)


def test_no_other_library_is_imported():
    script = (
        "import sys, numpy as np, itk_transforms as gpw\n"
        "gpw.apply(gpw.Affine(np.eye(3)), np.eye(4), reference=np.eye(4))\n"
        "assert not {'nibabel', 'ants', 'itk'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_masked_values_stay_masked_and_do_not_leak():
    ramp = np.ma.masked_equal(np.tile([1.5, 2.5, -9999, 4.5, 5.5, 6.5], (4, 1)), -9999)
    warped = gpw.resample(ramp, sitk.TranslationTransform(2, [1, 0]), ramp)
    assert_array_equal(warped.mask[0], [0, 1, 0, 0, 0, 1])
    assert_allclose(warped[0].compressed(), [2.5, 4.5, 5.5, 6.5])


def test_two_spacings_make_the_third_axis_channels():
    stains = np.random.default_rng(0).random((6, 8, 5))
    shift = sitk.TranslationTransform(2, [2, 0])
    assert_allclose(gpw.resample(stains, shift, stains, spacing=[2, 3])[:, :-1], stains[:, 1:])


def test_a_spacing_serves_the_arrays_of_a_list():
    array = blob().T
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(SPACING)
    first, second = gpw.apply(SHIFT, [array, image], reference=image, spacing=SPACING)
    assert_array_equal(first, sitk.GetArrayFromImage(second))


@pytest.mark.parametrize(
    ("array", "options", "cause"),
    [
        (blob(), {}, "indexed z, y, x"),
        (blob().T[2:], {}, "same="),
        (blob().T[2:], {"spacing": SPACING}, "same="),
        (blob().T, {"spacing": SPACING[::-1]}, "registered image's is 1.5 x 2 x 2.5"),
        (np.ones((9, 3)), {}, "not points"),
        (blob().T, {"space": "ras"}, "give an `output`"),
    ],
)
def test_an_array_that_cannot_be_placed_on_the_registered_scan_is_refused(array, options, cause):
    scan, points = Nibabel().make(TURNS[0]), 5 * np.eye(3)
    with pytest.raises(ValueError, match=cause):
        gpw.apply(gpw.register(scan, scan, points, points, check=False), array, **options)


def test_an_array_is_written_as_dicom_where_its_scan_lies(tmp_path):
    scan = gpw.read_image(path := pydicom.examples.get_path("ct"))
    array = sitk.GetArrayFromImage(scan)
    gpw.write_dicom(array, tmp_path / "a.dicom", path, path)
    written = pydicom.dcmread(next((tmp_path / "a.dicom").iterdir()))
    assert_allclose(written.ImagePositionPatient, scan.GetOrigin(), atol=1e-4)
    assert_allclose(written.PixelSpacing, scan.GetSpacing()[:2], atol=1e-6)
    with pytest.raises(ValueError, match="no position"):
        gpw.write_dicom(array[:, 5:], tmp_path / "b.dicom", path, path)
