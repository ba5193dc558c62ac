"""What files say of their values is believed, and reaches the output by every route."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw
from itk_transforms.voxels.kinds import declared

array = sitk.GetArrayFromImage
POINTS = np.random.default_rng(0).uniform(-7, 7, (10, 3))
QUARTER = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])  # Fixed x lies along moving y.
SCAN = (128 + 600 * gaussian_filter(np.random.default_rng(0).normal(size=(16,) * 3), 2)).astype(
    "u1"
)


@pytest.fixture(params=["in memory", "block by block"])
def warp(request, tmp_path):
    """Warp a file onto its own grid, and give the path of the result."""

    def run(path, rotation=QUARTER, shift=0):
        mapping = gpw.fit(POINTS, POINTS @ rotation.T + shift)
        output = tmp_path / f"warped_{path.name}"
        if request.param == "in memory":
            moving = gpw.read_image(path)
            gpw.write_image(gpw.resample(moving, mapping, moving), output)
        else:
            gpw.warp_large(path, mapping, path, output)
        return output

    return run


def save_nifti(path, values, intent="none", axes=((1, 0, 0), (0, 1, 0), (0, 0, 1))):
    affine = np.eye(4)
    affine[:3] = np.c_[axes, np.dot(axes, [-7.5] * 3)]
    image = nib.Nifti1Image(values, affine)
    image.header.set_intent(intent, (3,) if intent == "symmetric matrix" else ())
    nib.save(image, path)
    return path


def save_nrrd(path, pixel, kind, more=""):
    header = (
        f"NRRD0005\ntype: float\ndimension: 4\nspace: right-anterior-superior\n"
        f"sizes: {len(pixel)} 16 16 16\nspace directions: none (1,0,0) (0,1,0) (0,0,1)\n"
        f"kinds: {kind} domain domain domain\nendian: little\nencoding: raw\n"
        f"space origin: (-7.5,-7.5,-7.5)\n{more}"
    )
    voxels = np.tile(np.array(pixel, "<f4"), 16**3).tobytes()
    if path.suffix == ".nhdr":
        path.with_name("voxels.raw").write_bytes(voxels)
        path.write_text(f"{header}data file: voxels.raw\n")
    else:
        path.write_bytes(f"{header}\n".encode() + voxels)
    return path


def uniform(*pixel):
    return np.tile(np.array(pixel, "f4"), (16, 16, 16, 1, 1))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hdr", "a.img.gz"])
def test_a_label_intent_is_believed_and_kept(warp, tmp_path, name):
    warped = nib.load(warp(save_nifti(tmp_path / name, SCAN, "label"), np.eye(3), 0.3))
    assert warped.header.get_intent()[0] == "label"
    assert np.array_equal(warped.dataobj, SCAN)


def test_a_segmentation_is_believed(warp, tmp_path):
    image = sitk.GetImageFromArray(SCAN)
    image.SetOrigin([-7.5] * 3)
    image.SetMetaData("Segment0_Name", "tumour")
    sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
    assert np.array_equal(
        array(sitk.ReadImage(warp(tmp_path / "a.seg.nrrd", np.eye(3), 0.3))), SCAN
    )


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_colour_table_means_labels_and_a_grey_one_does_not(tmp_path, name):
    picture = Image.fromarray(SCAN[0]).convert("P")
    picture.save(tmp_path / name)
    assert declared(gpw.read_image(tmp_path / name)) is None
    picture.putpalette(np.random.default_rng(0).bytes(768))
    picture.save(tmp_path / name)
    assert declared(gpw.read_image(tmp_path / name)) == "labels"


def test_dicom_is_declared_by_its_modality(datasets):
    assert declared(gpw.read_image(datasets / "dicom" / "rt_lung")) == "ct"


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_nan_survives_nifti(warp, tmp_path, dtype):
    values = np.pad(np.full((8, 8, 8), 5.5, dtype), 4, constant_values=np.nan)
    warped = nib.load(warp(save_nifti(tmp_path / "a.nii.gz", values), np.eye(3), 0.3))
    assert warped.get_data_dtype() == dtype
    np.testing.assert_allclose(warped.dataobj, values, rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "intent"),
    [
        ((4, 5), "none"),
        ((4, 5, 1), "none"),
        ((4, 5, 6, 1), "none"),
        ((4, 5, 6, 3), "none"),
        ((4, 5, 1, 1, 2), "vector"),
        ((4, 5, 6, 1, 3), "vector"),
        ((4, 5, 6, 1, 3), "displacement vector"),
    ],
)
def test_floats_in_nifti_are_what_itk_reads(tmp_path, shape, intent):
    values = np.random.default_rng(0).random(shape, "f4")
    path = save_nifti(tmp_path / "a.nii", values, intent, QUARTER * [1, 2, 3])
    ours, theirs = gpw.read_image(path), sitk.ReadImage(path)
    assert ours.GetPixelID() == theirs.GetPixelID()
    assert ours.IsSameImageGeometryAs(theirs)
    assert np.array_equal(array(ours), array(theirs))


def test_nifti_vectors_turn(warp, tmp_path):
    warped = warp(save_nifti(tmp_path / "a.nii.gz", uniform(0, 2, 1), "vector"))
    assert np.allclose(nib.load(warped).dataobj[8, 8, 8, 0], [2, 0, 1], atol=1e-4)


def test_nifti_tensors_lie_in_the_voxels_axes_and_turn(warp, tmp_path):
    axes = np.eye(3)[:, [2, 0, 1]]  # The voxels run along z, x and y.
    tensors = uniform(1, 0, 2, 0, 0.5, 3)  # zz 1, xx 2, xy 0.5, yy 3
    path = save_nifti(tmp_path / "a.nii.gz", tensors, "symmetric matrix", axes)
    assert np.allclose(gpw.read_image(path)[8, 8, 8], [2, 0.5, 0, 3, 0, 1])
    warped = nib.load(warp(path))
    assert warped.header.get_intent()[:2] == ("symmetric matrix", (3,))
    assert np.allclose(warped.dataobj[8, 8, 8, 0], [1, 0, 3, 0, -0.5, 2], atol=1e-4)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
@pytest.mark.parametrize(
    ("pixel", "kind", "more", "expected"),
    [
        ((0, 2, 1), "vector", "", (-2, 0, 1)),
        ((2, 0, 1), "vector", "measurement frame: (0,1,0) (-1,0,0) (0,0,1)\n", (-2, 0, 1)),
        ((0, 2, 1), "list", "", (0, 2, 1)),
        ((2, 0, 0.5, 3, 0, 1), "3D-symmetric-matrix", "", (3, 0, 0, 2, 0.5, 1)),
        ((1, 2, 0, 0.5, 3, 0, 1), "3D-masked-symmetric-matrix", "", (3, 0, 0, 2, 0.5, 1)),
    ],
)
def test_nrrd_vectors_and_tensors_turn(warp, tmp_path, name, pixel, kind, more, expected):
    warped = warp(save_nrrd(tmp_path / name, pixel, kind, more))
    assert np.allclose(gpw.read_image(warped)[8, 8, 8], expected, atol=1e-4)
    assert f"kinds: {kind.replace('masked-', '')} ".encode() in warped.read_bytes()


def test_other_matrices_are_named_and_not_left_unturned(tmp_path):
    for path in (
        save_nrrd(tmp_path / "a.nrrd", range(9), "3D-matrix"),
        save_nrrd(tmp_path / "b.nrrd", range(3), "2D-symmetric-matrix"),
        save_nifti(tmp_path / "c.nii", uniform(1, 0, 1), "symmetric matrix"),
    ):
        with pytest.raises(ValueError, match="holds matrices"):
            gpw.read_image(path)


def test_a_plain_header_with_packed_voxels_is_read(tmp_path):
    save_nifti(tmp_path / "a.hdr", SCAN / 2)
    save_nifti(tmp_path / "b.img.gz", SCAN / 2).replace(tmp_path / "a.img.gz")
    (tmp_path / "a.img").unlink()
    assert np.array_equal(array(gpw.read_image(tmp_path / "a.hdr")).T, SCAN / 2)
