"""A transform's file gives what its program meant, or is refused in one line."""

import json
import struct
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from itk_transforms import read_transform
from tests.files.cutting import check_cuts
from tests.files.transform_samples import POINTS, SAMPLES, affine, composite, field


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sample(name):
    SAMPLES[name](name)
    return Path(name)


def assert_maps_as(name, expected):
    theirs = [expected.TransformPoint(point) for point in POINTS]
    np.testing.assert_allclose(read_transform(name)(POINTS), theirs, atol=1e-5)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_that_was_cut_short(name):
    sample(name)
    for part in Path().glob(f"{Path(name).stem}.*"):  # A header may have its voxels beside it.
        check_cuts(part, lambda: read_transform(name)(POINTS), count=20)


@pytest.mark.parametrize("name", ["affine.tfm", "affine.mat", "euler.txt", "euler.toml"])
def test_a_short_file_that_was_cut_anywhere(name):
    path = sample(name)
    whole, expected = path.read_bytes(), read_transform(name)(POINTS)
    for length in range(len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=name):
            read_transform(name)
    path.write_bytes(whole)
    np.testing.assert_array_equal(read_transform(name)(POINTS), expected)


@pytest.mark.parametrize("name", ["composite.tfm", "euler.toml", "elastix.txt", "plastimatch.txt"])
def test_text_as_an_editor_on_windows_saves_it(name):
    path = sample(name)
    expected = read_transform(name)(POINTS)
    path.write_text(f"\n{path.read_text()}\n".replace("\n", " \n"), "utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(read_transform(name)(POINTS), expected)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("bspline.tfm", "FixedParameters: 4 4 4", "FixedParameters: 900 900 900", "900 x 900"),
        ("bspline.tfm", "FixedParameters: 4 4 4", "FixedParameters: 4.5 4 4", "whole numbers"),
        ("bspline.tfm", "_3_3", "_3_3_2", "not cubic"),
        ("affine.tfm", " 1 2 3\n", " 1 2\n", "expected 12 numbers"),
        ("affine.tfm", " 1 2 3\n", " 1 2 3 4\n", "expected 12 numbers"),
        ("affine.tfm", " 1 2 3\n", " 1 2\n3\n", "line 5"),
        ("affine.tfm", " 1 2 3\n", " 1 2 nan\n", "finite"),
        ("affine.tfm", "3.125", "3,125", "must be numbers"),
        ("affine.tfm", "3.125\n", "3.125\n#Transform 1\n", "cut short"),
        ("elastix.txt", "(GridSize 4 4 4)", "(GridSize 900 900 900)", "900 x 900"),
        ("elastix.txt", "(GridSpacing 5 5 5)", "(GridSpacing 5 0 5)", "positive"),
        ("euler.txt", "(ComputeZYX", '(ComputeZYX "false")\n(ComputeZYX', "twice"),
        ("euler.txt", '"true"', '"yes"', "false or true"),
        ("plastimatch.txt", "roi_dim = 5 5 5", "roi_dim = 4485 4485 4485", "900 x 900"),
        ("plastimatch.txt", "vox_per_rgn = 5", "vox_per_rgn = 0", "impossible"),
        ("plastimatch.txt", "direction_cosines", "direction", "does not write"),
    ],
)
def test_numbers_that_do_not_fit_their_transform(name, old, new, cause):
    path = sample(name)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=cause):
        read_transform(name)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda keys: keys["grid"].update(size=[60_000] * 3), "takes 648000000000000 numbers"),
        (lambda keys: keys["grid"].update(size=[1e30] * 3), "whole numbers"),
        (lambda keys: keys["grid"].update(size=[1e300] * 3), "a number beyond"),
        (lambda keys: keys.update(bounded="false"), "bounded must be"),
    ],
)
def test_an_edited_mapping(edit, cause):
    keys = json.loads(read_transform(sample("bspline.tfm")).to_json())
    edit(keys)
    Path("mapping.json").write_text(json.dumps(keys))
    with pytest.raises(ValueError, match=cause):
        read_transform("mapping.json")


@pytest.mark.parametrize("chunks", [None, (1024,)])
def test_hdf5_that_declares_values_which_it_does_not_hold(chunks):
    with h5py.File(sample("affine.h5"), "a") as file:
        group = file["TransformGroup/0"]
        del group["TransformParameters"]
        group.create_dataset("TransformParameters", (3 * 900**3,), "f8", chunks=chunks)
    with pytest.raises(ValueError, match="declares 2187000000 values, but holds 0"):
        read_transform("affine.h5")


def test_hdf5_whose_heap_of_strings_is_damaged():
    content = bytearray(sample("affine.h5").read_bytes())
    first_object = content.index(b"GCOL") + 16
    content[first_object : first_object + 16] = bytes(16)
    Path("affine.h5").write_bytes(content)
    with pytest.raises(ValueError, match="TransformType is damaged"):
        read_transform("affine.h5")


def test_hdf5_in_the_other_byte_order_and_itks_older_spelling():
    with h5py.File(sample("composite.h5"), "a") as file:
        for group in file["TransformGroup"].values():
            for name in set(group) - {"TransformType"}:
                group[name.replace("Transform", "Tranform")] = group.pop(name)[()].astype(">f8")
    assert_maps_as("composite.h5", composite())


@pytest.mark.parametrize(("code", "dtype"), [(10, "<f4"), (1000, ">f8"), (1010, ">f4")])
def test_matlab_in_either_byte_order_and_precision(code, dtype):
    def vector(name, values):
        header = struct.pack(f"{dtype[0]}5i", code, len(values), 1, 0, len(name) + 1)
        return header + name + b"\0" + np.array(values, dtype).tobytes()

    parameters = vector(b"AffineTransform_float_3_3", affine().GetParameters())
    Path("a.mat").write_bytes(parameters + vector(b"fixed", affine().GetFixedParameters()))
    assert_maps_as("a.mat", affine())


def test_a_field_in_the_other_byte_order():
    little = nibabel.load(sample("field.nii"))
    header = little.header.as_byteswapped(">")
    nibabel.Nifti1Image(little.get_fdata(), None, header).to_filename("big.nii")
    assert_maps_as("big.nii", sitk.DisplacementFieldTransform(field()))


def test_a_field_with_holes_is_not_filled_with_zeros():
    image = field()
    image[1, 1, 1] = (np.nan, 0, 0)
    sitk.WriteImage(image, "a.nii")
    with pytest.raises(ValueError, match="finite"):
        read_transform("a.nii")
