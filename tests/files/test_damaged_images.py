"""A damaged image is refused in one line, with nothing else printed, or is read as if whole."""

import gzip
import struct
import zlib

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from itk_transforms import read_image, warp_large
from itk_transforms.files.large import formats
from tests.files.cutting import check_cuts
from tests.files.image_samples import SAMPLES, VOLUME, VOLUMES

pytestmark = pytest.mark.filterwarnings("ignore:.*analyze.* does not say where it lies")


def saved(folder, name):
    SAMPLES[name](folder / name)
    return folder / name


def files_in(folder):
    """One of each kind: the first of several chunks or slices stands for the others."""
    files = sorted((path for path in folder.rglob("*") if path.is_file()), reverse=True)
    return {"".join(filter(str.isalpha, path.name)): path for path in files}.values()


def contents(path):
    image = read_image(path)
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    geometry = image.GetOrigin(), image.GetSpacing(), image.GetDirection()
    return [sitk.GetArrayFromImage(image), geometry, fields]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_that_was_cut_short(tmp_path, capfd, name):
    path = saved(tmp_path, name)
    if name in VOLUMES:  # In either byte order.
        assert (contents(path)[0] == VOLUME).all()
    for file in files_in(tmp_path):
        check_cuts(file, lambda: contents(path), count=4 if path.is_dir() else 12)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name", ["a.mhd", "big-endian-strips.tif", "a.ome.tif", "jpeg.svs", "blosc.zarr", "shard.zarr"]
)
def test_a_file_that_was_cut_short_and_is_warped_block_by_block(tmp_path, capfd, monkeypatch, name):
    monkeypatch.setattr(formats, "_LARGE", 0)
    (tmp_path / "in").mkdir()
    path, reference, output = saved(tmp_path / "in", name), tmp_path / "a.nrrd", tmp_path / "b.nrrd"
    part = read_image(path)[3:, 10:]
    sitk.WriteImage(part, reference)

    def warped():
        identity = sitk.Transform(part.GetDimension(), sitk.sitkIdentity)
        warp_large(path, identity, reference, output, interpolator="nearest", fill=0)
        return sitk.GetArrayFromImage(sitk.ReadImage(output))

    assert np.array_equal(warped(), sitk.GetArrayFromImage(part))
    largest = max(files_in(tmp_path / "in"), key=lambda file: file.stat().st_size)
    check_cuts(largest, warped, count=4)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name", ["a.nii.gz", "a.mgz", "compressed.mha", "compressed.nrrd", "zlib.zarr", "a.png"]
)
def test_a_changed_bit_in_compressed_voxels_is_noticed(tmp_path, capfd, name):
    path = saved(tmp_path, name)
    file = max(files_in(tmp_path), key=lambda file: file.stat().st_size)
    whole = file.read_bytes()
    for at in range(len(whole) // 2, len(whole) // 2 + 10):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            read_image(path)
    assert capfd.readouterr() == ("", "")


def test_a_small_file_that_declares_gigabytes_is_refused_before_they_are_allocated(tmp_path):
    header = nib.Nifti1Image(VOLUME, np.eye(4)).header
    header.set_data_shape((1500, 1500, 1500))
    files = {
        "a.nii": header.binaryblock + bytes(100),
        "a.nii.gz": gzip.compress(header.binaryblock + bytes(100)),
        "a.nrrd": b"NRRD0004\ntype: short\ndimension: 3\nsizes: 1500 1500 1500\nendian: little\n"
        b"encoding: gzip\n\n" + gzip.compress(bytes(100)),
        "a.mha": b"NDims = 3\nDimSize = 1500 1500 1500\nElementType = MET_SHORT\n"
        b"ElementDataFile = LOCAL\n" + bytes(100),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match="bytes for voxels that take 6750000000"):
            read_image(tmp_path / name)


def test_raw_voxels_beyond_those_of_a_detached_nrrd_are_not_dropped(tmp_path):
    path = saved(tmp_path, "a.nhdr")
    path.write_text(path.read_text().replace("sizes: 20 18 5", "sizes: 20 18 4"))
    with pytest.raises(ValueError, match="3600 bytes for voxels that take only 2880"):
        read_image(path)


@pytest.mark.parametrize(
    "rest",
    [
        "encoding: raw\ndata file: a%d%s%s%s%s 0 1 1\n",
        "encoding: raw\ndata file: a%09999999d 0 1 1\n",
        "encoding: raw\nkinds: {long}\n\n1234",
        "encoding: ascii\n\n{long} 2 3 4\n",
    ],
)
def test_a_nrrd_that_would_crash_itk_is_refused(tmp_path, rest):
    header, long = "NRRD0004\ntype: uchar\ndimension: 2\nsizes: 2 2\n", "1" * 5000
    (tmp_path / "a.nrrd").write_text(f"{header}note:=a: {long}\nencoding: raw\n\n1234")
    assert read_image(tmp_path / "a.nrrd")[1, 1] == ord("4")
    (tmp_path / "a.nrrd").write_text(header + rest.format(long=long))
    with pytest.raises(ValueError, match=r"over 700 characters|one number in the name"):
        read_image(tmp_path / "a.nrrd")


@pytest.mark.parametrize(
    ("is_interlaced", "rows"), [(False, [3] * 5), (True, [1, 1, 1, 1, 2, 1, 1, 1, 3, 3])]
)
def test_a_png_with_valid_checksums_must_hold_its_rows(tmp_path, is_interlaced, rows):
    """`rows` are the widths of the rows that store 3 x 5 pixels."""

    def save(rows, value):
        header = b"IHDR" + struct.pack(">2I5B", 3, 5, 8, 0, 0, 0, is_interlaced)
        pixels = b"IDAT" + zlib.compress(b"".join(bytes([0, *[value] * width]) for width in rows))
        chunks = (
            struct.pack(f">I{len(chunk)}sI", len(chunk) - 4, chunk, zlib.crc32(chunk))
            for chunk in (header, pixels, b"IEND")
        )
        (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
        return tmp_path / "a.png"

    for value in 0, 7:
        assert sitk.GetArrayFromImage(read_image(save(rows, value))).tolist() == [[value] * 3] * 5
        with pytest.raises(ValueError, match="fewer than the 5 rows"):
            read_image(save(rows[:-1], value))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("a.mha", b"Matrix = 1 0 0", b"Matrix = 1 0 1e-320"), ("a.nrrd", b"(1,0,0)", b"(1,0,1e-320)")],
)
def test_a_subnormal_direction_is_refused(tmp_path, capfd, name, old, new):
    path = tmp_path / name
    sitk.WriteImage(sitk.Image(2, 2, 2, sitk.sitkUInt8), path)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match="direction"):
        read_image(path)
    assert capfd.readouterr() == ("", "")
