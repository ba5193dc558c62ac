"""MetaImage as ITK writes it and as people type it. ITK's reader gives the answers."""

import gzip

import numpy as np
import pytest
import SimpleITK as sitk

from itk_transforms import read_image

VALUES = np.random.default_rng(0).integers(0, 100, (3, 4, 5), dtype="<i2")
RAW = VALUES.tobytes()


def typed(folder, lines, data=RAW, name="a.raw", source="a.raw"):
    (folder / name).write_bytes(data)
    header = f"NDims = 3\nDimSize = 5 4 3\nElementType = MET_SHORT\n{lines}\n"
    (folder / "a.mhd").write_text(f"{header}ElementDataFile = {source}\n")
    return folder / "a.mhd"


def assert_as_itk(path):
    found, expected = read_image(path), sitk.ReadImage(path)
    assert (found.GetPixelID(), sitk.Hash(found)) == (expected.GetPixelID(), sitk.Hash(expected))
    for part in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(found, part)() == getattr(expected, part)()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_what_itk_writes(tmp_path, dtype):
    rng = np.random.default_rng(0)
    for n, channels in [(2, 1), (2, 3), (3, 1), (3, 2), (4, 1)]:
        values = rng.integers(0, 100, (*(2, 3, 4, 5)[:n], channels)).astype(dtype).squeeze()
        image, direction = sitk.GetImageFromArray(values, channels > 1), np.eye(n)
        direction[:2, :2] = [[0.6, -0.8], [0.8, 0.6]]
        image.SetDirection(direction.ravel())
        image.SetOrigin(rng.normal(size=n))
        image.SetSpacing(rng.uniform(1, 2, n))
        sitk.WriteImage(image, tmp_path / "a.mha", useCompression=channels > 1)
        assert_as_itk(tmp_path / "a.mha")


@pytest.mark.parametrize(
    "arguments",
    [
        ["ElementSize = 1 2 3\nPosition = 4 5 6\nOrientation = 0 1 0 0 0 1 1 0 0"],
        ["ElementSize = 1 2 3\r\nElementSpacing=2 3 4\r\n\r\nOrigin: 4 5 6\r"],
        ["ElementSpacing = 1 -2 3\nAnatomicalOrientation = LPS"],
        ["HeaderSize = 100", bytes(100) + RAW + bytes(100)],
        ["HeaderSize = -1", bytes(100) + RAW],
        ["", RAW + b"\n"],
        ["", RAW, "a scan 1.raw", "a scan 1.raw"],
        ["", gzip.compress(RAW), "a.raw.gz"],
        ["BinaryData = False", " ".join(map(str, VALUES.ravel())).encode() + b"\n"],
    ],
)
def test_what_people_type(tmp_path, arguments):
    assert_as_itk(typed(tmp_path, *arguments))


def test_a_stated_scaling_is_applied(tmp_path):
    lines = "ElementToIntensityFunctionSlope = 0.5\nElementToIntensityFunctionOffset = -1024"
    values = sitk.GetArrayFromImage(read_image(typed(tmp_path, lines)))
    assert np.array_equal(values, VALUES / 2 - 1024)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["", 2 * RAW], "240 bytes for voxels that take only 120"),
        (["ElementSpacing = 1 2"], "ElementSpacing once, as 3 numbers"),
        (["ElementSpacing = 1 2 0"], "on no grid"),
        (["Offset = 1 2 3\nOrigin = 0 0 0"], "Offset once"),
        (["BinaryDataByteOrderMSB = False\nElementByteOrderMSB = True"], "both true and false"),
        (["", RAW, "a.raw", "LIST\na.raw"], "names 1 files of voxels, but its size takes 3"),
    ],
)
def test_a_header_that_contradicts_itself_or_its_voxels_is_refused(tmp_path, arguments, message):
    with pytest.raises(ValueError, match=message):
        read_image(typed(tmp_path, *arguments))
