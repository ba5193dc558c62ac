import gzip
import zlib
from pathlib import Path

import h5py
import imagecodecs
import nibabel as nib
import nibabel.testing
import numpy as np
import pytest
import SimpleITK as sitk
import skimage.data
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps
from scipy.spatial.transform import Rotation

from itk_transforms.example import FOLDER
from itk_transforms.files.images import read_image, write_image
from itk_transforms.images.resample import resample
from itk_transforms.voxels.grid import Grid
from itk_transforms.workflows.export import write_transform
from tests.files.warps import bent

VOLUMES = [".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd"]
VOXELS = np.random.default_rng(0).integers(0, 255, (20, 30, 40), dtype=np.uint8)
OBLIQUE = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()
GRID = Grid((40, 30, 20), np.array([5.0, -8, 30]), np.array([0.5, 1, 2]), OBLIQUE * [1, 1, -1])
RAS = np.array([-1, -1, 1])


def affine(linear, shift=(10, -20, 30)):
    return nib.affines.from_matvec(np.asarray(linear, float), shift)


def save_nifti(path, qform=None, sform=None, sform_code=2, voxels=VOXELS):
    image = nib.Nifti1Image(voxels.T, None)
    image.header.set_zooms(nib.affines.voxel_sizes(np.eye(4) if sform is None else sform))
    image.set_qform(qform, 0 if qform is None else 1)
    image.set_sform(sform, 0 if sform is None else sform_code)
    nib.save(image, path)
    return path


def lies_at(image, ras_affine):
    grid = Grid.of(image)
    expected = nib.affines.apply_affine(ras_affine, grid.to_index(grid.corners)) * RAS
    return np.allclose(grid.corners, expected, atol=0.02)


@pytest.mark.parametrize(
    "suffix", [*VOLUMES, ".NII.GZ", ".Nii.gz", ".MHA", ".NRRD", ".mnc", ".mgz"]
)
def test_a_volume_comes_back_as_it_was_written(tmp_path, suffix):
    write_image(GRID.image(VOXELS), tmp_path / f"Kopf ä{suffix}")
    image = read_image(tmp_path / f"Kopf ä{suffix}")
    assert np.array_equal(sitk.GetArrayFromImage(image), VOXELS)
    assert np.allclose(Grid.of(image).corners, GRID.corners, atol=1e-4)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", [*VOLUMES, ".mnc", ".tif", ".png", ".jpg"])
def test_a_truncated_file_is_refused(tmp_path, suffix, compressed):
    image = sitk.GetImageFromArray(VOXELS[0] if suffix in (".png", ".jpg") else VOXELS)
    sitk.WriteImage(image, tmp_path / f"a{suffix}", compressed)
    data = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    data.write_bytes(data.read_bytes()[: data.stat().st_size * 3 // 4])
    with pytest.raises(ValueError, match="truncated"):
        read_image(tmp_path / f"a{suffix}")


def test_an_oversized_header_is_refused_before_anything_is_allocated(tmp_path):
    header = nib.Nifti1Image(VOXELS, np.eye(4)).header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    (tmp_path / "a.nrrd").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\n"
        "encoding: raw\n\n0000"
    )
    for name in ("a.nii.gz", "a.nrrd"):
        with pytest.raises(ValueError, match=r"too large.*limit is 8 GiB"):
            read_image(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.nii", b"", "empty"), ("a.txt", b"1 2 3", "not an image"), ("a.nii.gz", b"hi", "NIfTI")],
)
def test_what_is_no_image_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_image(tmp_path / name)


def test_a_compressed_nifti_is_not_mistaken_for_its_uncompressed_namesake(tmp_path):
    save_nifti(tmp_path / "a.nii", np.eye(4), voxels=0 * VOXELS)
    image = read_image(save_nifti(tmp_path / "a.nii.gz", np.eye(4)))
    assert np.array_equal(sitk.GetArrayFromImage(image), VOXELS)


@given(st.integers(0, 2**32), st.sampled_from(["qform", "sform", "both"]), st.sampled_from([1, -1]))
def test_nifti_lies_where_nibabel_puts_it(tmp_path_factory, seed, forms, hand):
    matrix = affine(Rotation.random(random_state=seed % 2**32).as_matrix() * [0.5, 1, 2 * hand])
    qform, sform = (matrix if forms != other else None for other in ("sform", "qform"))
    path = save_nifti(tmp_path_factory.mktemp("nifti") / "a.nii", qform, sform)
    assert lies_at(read_image(path), nib.load(path).affine)


@pytest.mark.parametrize("sform_code", [1, 2, 4])
def test_a_qform_and_an_sform_that_disagree_need_a_choice(tmp_path, sform_code):
    qform, sform = affine(np.diag([1, 1, 2])), affine(OBLIQUE * [-1, 1, 2], (0, 5, 0))
    path = save_nifti(tmp_path / "a.nii.gz", qform, sform, sform_code)
    with pytest.raises(ValueError, match=r"qform and an sform .* mm apart"):
        read_image(path)
    assert lies_at(read_image(path, "qform"), qform)
    assert lies_at(read_image(path, "sform"), sform)


def test_a_stale_voxel_size_does_not_rescale_the_sform(tmp_path):
    image = nib.Nifti1Image(VOXELS.T, None)
    image.set_sform(affine(OBLIQUE * [1, 2, 3]), 1)
    nib.save(image, tmp_path / "a.nii")
    with pytest.warns(UserWarning, match="pixdim"):
        assert lies_at(read_image(tmp_path / "a.nii"), affine(OBLIQUE * [1, 2, 3]))


def test_an_unplaced_nifti_does_not_pass_in_silence(tmp_path):
    with pytest.warns(UserWarning, match="no qform or sform"):
        read_image(save_nifti(tmp_path / "b.nii"))


def test_a_time_series_keeps_its_timing_when_it_is_placed(tmp_path):
    series = nib.Nifti1Image(np.stack([VOXELS.T] * 3, -1), affine(OBLIQUE))
    series.set_qform(np.eye(4), 1)
    series.header["pixdim"][4] = 2.5
    nib.save(series, tmp_path / "a.nii")
    image = read_image(tmp_path / "a.nii", "sform")
    assert (image.GetSize()[3], image.GetSpacing()[3]) == (3, 2.5)
    assert lies_at(image, affine(OBLIQUE))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_a_picture_lies_where_itk_puts_it(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(VOXELS[:3].T).save(path, dpi=(300, 300), subsampling=0)
    image = read_image(path)
    assert image.GetSpacing() == sitk.ReadImage(path).GetSpacing()
    with Image.open(path) as picture:
        assert np.allclose(sitk.GetArrayFromImage(image), picture, atol=1)
    write_image(image, path)
    assert np.allclose(sitk.ReadImage(path).GetSpacing(), image.GetSpacing())


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["P", "RGBA"])
def test_a_photograph_with_a_palette_or_idle_alpha_is_plain_colour(tmp_path, mode, suffix):
    picture = Image.fromarray(skimage.data.astronaut()).convert(mode, palette=Image.ADAPTIVE)
    picture.save(tmp_path / f"a{suffix}")
    pixels = sitk.GetArrayFromImage(read_image(tmp_path / f"a{suffix}"))
    assert np.array_equal(pixels, picture.convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_upright_in_jpeg_and_in_tiff(tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(VOXELS[0]).save(tmp_path / "a.jpg", exif=exif, dpi=(254, 127))
    stored = np.asarray(Image.open(tmp_path / "a.jpg"))
    tifffile.imwrite(tmp_path / "a.tif", stored, extratags=[(274, 3, 1, orientation, True)])
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg"))
    for name in ("a.jpg", "a.tif"):
        assert np.array_equal(sitk.GetArrayFromImage(read_image(tmp_path / name)), upright)
    spacing = read_image(tmp_path / "a.jpg").GetSpacing()
    assert np.allclose(spacing, (0.2, 0.1) if orientation > 4 else (0.1, 0.2))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_png_keeps_every_bit(tmp_path, channels, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (9, 7, channels), dtype)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    write_image(read_image(tmp_path / "a.png"), tmp_path / "b.png")
    assert np.array_equal(imagecodecs.imread(tmp_path / "b.png"), pixels.squeeze())


@pytest.mark.parametrize("name", ["small.mnc", "tiny.mnc", "minc1_4d.mnc", "minc2_4d.mnc"])
def test_minc_is_in_ras_whichever_way_it_goes(tmp_path, name):
    original = nib.load(Path(nib.testing.data_path, name))
    image = read_image(original.get_filename())
    assert lies_at(image, original.affine[:, [2, 1, 0, 3]])
    write_image(image, tmp_path / "a.mnc")
    copy = nib.load(tmp_path / "a.mnc")
    assert np.allclose(copy.affine, original.affine)
    assert np.allclose(copy.header.get_zooms(), original.header.get_zooms())
    assert np.allclose(copy.get_fdata(), original.get_fdata())
    assert np.isclose(
        sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "a.mnc")).mean(), copy.get_fdata().mean()
    )


@pytest.mark.parametrize(("kind", "name"), [(nib.Nifti2Image, "a.nii"), (nib.MGHImage, "a.mgz")])
def test_nifti_2_and_mgh_lie_where_nibabel_puts_them(tmp_path, kind, name):
    nib.save(kind(VOXELS.T, affine(OBLIQUE * [1, -2, 3])), tmp_path / name)
    image = read_image(tmp_path / name)
    assert lies_at(image, affine(OBLIQUE * [1, -2, 3]))
    assert np.array_equal(sitk.GetArrayFromImage(image), VOXELS)


def test_a_sheared_sform_is_warped_from_and_onto(tmp_path):
    sheared = affine([[1, 0, 0], [0.2, 1, 0.4], [0, 0, 1]])
    ramp = np.fromfunction(lambda z, y, x: x + 2 * y + 3 * z, (20, 30, 40), dtype="f4")
    image = read_image(save_nifti(tmp_path / "a.nii", sform=sheared, voxels=ramp))
    grid = Grid.of(image)
    assert lies_at(image, sheared)
    mapping = bent(grid)
    write_image(resample(image, mapping, image, interpolator="linear"), tmp_path / "b.nii")
    warped = nib.load(tmp_path / "b.nii")
    assert np.allclose(warped.affine, sheared)
    reached = mapping(grid.points())
    error = warped.get_fdata().T.ravel() - grid.to_index(reached) @ [1, 2, 3]
    assert abs(error[grid.contains(reached)]).max() < 0.1
    write_transform(mapping, image, tmp_path / "a.tfm")
    exported = map(sitk.ReadTransform(tmp_path / "a.tfm").TransformPoint, grid.points()[::97])
    assert np.allclose(list(exported), reached[::97], atol=0.1)


@pytest.mark.parametrize(("name", "kind"), [("a.czi", "Zeiss CZI"), ("a+orig.HEAD", "AFNI")])
def test_a_format_that_is_not_read_is_named(tmp_path, name, kind):
    (tmp_path / name).write_bytes(bytes(1000))
    with pytest.raises(ValueError, match=f"is {kind}, which gpwarp does not read"):
        read_image(tmp_path / name)
    with pytest.raises(ValueError, match="is CIFTI"):
        read_image(Path(nib.testing.data_path, "row_major.dconn.nii"))


def test_writing_refuses_or_reports_what_the_format_would_lose(tmp_path):
    unfit = {"a.png": VOXELS, "a.jpg": np.zeros((1, 70000), "u1"), "a.mnc": VOXELS.astype("i8")}
    for name, voxels in unfit.items():
        with pytest.raises(ValueError, match="does not hold"):
            write_image(sitk.GetImageFromArray(voxels), tmp_path / name)
    with pytest.raises(ValueError, match="pattern"):
        write_image(GRID.image(VOXELS), tmp_path / "50%stain.mhd")
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match="not their position"):
        write_image(GRID.image(VOXELS), tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd"])
def test_complex_voxels_come_back(tmp_path, name):
    write_image(GRID.image(VOXELS * (1 + 2j)), tmp_path / name)
    assert np.array_equal(sitk.GetArrayFromImage(read_image(tmp_path / name)), VOXELS * (1 + 2j))


def test_a_name_in_the_header_is_not_passed_on(tmp_path):
    image = GRID.image(VOXELS)
    image.SetMetaData("PatientName", "Phantom^Water")
    write_image(image, tmp_path / "a.nrrd")
    assert b"Phantom" not in (tmp_path / "a.nrrd").read_bytes()
    assert image.HasMetaDataKey("PatientName")


def test_the_example_is_small_and_readable():
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) <= 3e6
    for path in (FOLDER / "fixed.nii.gz", FOLDER / "moving.nii.gz"):
        assert lies_at(read_image(path), nib.load(path).affine)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spacing", [1, 25.4 / 300, 10 / 28])  # none, per inch, per centimetre
def test_a_jpeg_keeps_its_density_in_either_unit(tmp_path, spacing):
    picture = sitk.Image(900, 8, sitk.sitkUInt8) + 100
    picture.SetSpacing([spacing] * 2)
    write_image(picture, tmp_path / "a.jpg")
    written = sitk.ReadImage(tmp_path / "a.jpg")
    assert written.GetSpacing() == pytest.approx([spacing] * 2) and written[5, 5] == 100


@pytest.mark.parametrize("name", ["small.mnc", "minc1_4d.mnc", "minc2_1_scale.mnc"])
def test_minc_is_scaled_alike_slice_by_slice(monkeypatch, name):
    monkeypatch.setattr("itk_transforms.files.minc._PART", 0)
    path = Path(nib.testing.data_path, name)
    assert np.allclose(sitk.GetArrayFromImage(read_image(path)), nib.load(path).get_fdata())


@pytest.mark.parametrize(("dtype", "highest"), [("u1", 116), ("i2", 2035), ("i4", 14175)])
def test_labels_that_nibabel_stretched_over_an_integer_type_are_whole_again(
    tmp_path, dtype, highest
):
    labels = np.random.default_rng(0).integers(0, highest, (9, 8, 7)).astype(float)
    nib.Nifti1Image(labels, np.eye(4), dtype=dtype).to_filename(path := tmp_path / "atlas.nii")
    assert (nib.load(path).get_fdata() != labels).any()
    assert np.array_equal(sitk.GetArrayFromImage(read_image(path)).T, labels)
    labels[4, 4, 4] += 0.5  # One fraction makes them measurements, which stay as they are stored.
    nib.Nifti1Image(labels, np.eye(4), dtype=dtype).to_filename(path)
    found = sitk.GetArrayFromImage(read_image(path)).T
    assert np.allclose(found, nib.load(path).get_fdata(), rtol=0, atol=highest * 1e-6)


def test_scaled_values_that_were_not_stretched_are_not_rounded(tmp_path):
    image = nib.Nifti1Image(3 * (VOXELS > 100).astype("i2"), np.eye(4))
    image.header.set_slope_inter(0.4, 0)
    image.to_filename(tmp_path / "a.nii")
    assert sitk.GetArrayFromImage(read_image(tmp_path / "a.nii")).max() == pytest.approx(1.2)


def test_one_slice_of_vectors_keeps_its_place(tmp_path):
    image = nib.Nifti1Image(np.ones((6, 5, 1, 1, 3), "f4"), affine(OBLIQUE))
    image.header.set_intent("vector")
    image.to_filename(tmp_path / "a.nii")
    assert lies_at(read_image(tmp_path / "a.nii"), affine(OBLIQUE))


def test_the_frames_of_an_animated_png_are_not_dropped(tmp_path):
    first, *others = map(Image.fromarray, VOXELS[:3])
    first.save(tmp_path / "a.png", save_all=True, append_images=others)
    with pytest.raises(ValueError, match="animation of 3 frames"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_png_of_16_bit_colours_is_upright(tmp_path, orientation):
    exif, pixels = Image.Exif(), VOXELS[:3].T
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    chunk, deep = b"eXIf" + exif.tobytes()[6:], imagecodecs.png_encode(pixels.astype("u2", "C"))
    chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    (tmp_path / "b.png").write_bytes(deep[:33] + chunk + deep[33:])
    with Image.open(tmp_path / "a.png") as picture:
        upright = ImageOps.exif_transpose(picture)
    assert np.array_equal(sitk.GetArrayFromImage(read_image(tmp_path / "b.png")), upright)


def test_units_that_itk_ignores_are_kept(tmp_path):
    (tmp_path / "a.nrrd").write_bytes(
        b"NRRD0004\ntype: uchar\ndimension: 2\nsizes: 2 2\nspacings: 0.5 1\n"
        b'units: "um" "um"\nencoding: raw\n\n1234'
    )
    (tmp_path / "a.mha").write_bytes(
        b"NDims = 2\nDimSize = 2 2\nElementSpacing = 0.5 1\nDistanceUnits = um\n"
        b"ElementType = MET_UCHAR\nElementDataFile = LOCAL\n1234"
    )
    write_image(GRID.image(VOXELS), tmp_path / "a.mnc")
    with h5py.File(tmp_path / "a.mnc", "r+") as file:
        for axis in file["minc-2.0/dimensions"].values():
            axis.attrs["units"] = np.bytes_("um")
    for name in ("a.nrrd", "a.mha", "a.mnc"):
        grid = Grid.of(read_image(tmp_path / name))
        assert (grid.pixel_size[:2], grid.units[:2]) == (pytest.approx([0.5, 1]), ("µm", "µm"))


def test_a_png_has_the_spacing_that_itk_gives_it_and_libpng_prints_nothing(tmp_path, capfd):
    image, path = sitk.GetImageFromArray(VOXELS[0]), tmp_path / "a.png"
    image.SetSpacing([0.25, 3])
    sitk.WriteImage(image, path)
    chunk, whole = b"iCCPa\0\0" + zlib.compress(b"no profile"), path.read_bytes()
    chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    path.write_bytes(whole[:33] + chunk + whole[33:])
    assert read_image(path).GetSpacing() == (0.25, 3)
    assert capfd.readouterr() == ("", "")
