"""TIFF as Fiji, Bio-Formats and scanners write it."""

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

from itk_transforms import read_image
from itk_transforms.files.sources import files_read
from itk_transforms.voxels.grid import Grid

array = sitk.GetArrayFromImage
STACK = np.random.default_rng(0).integers(0, 4000, (5, 32, 48), dtype="u2")
RGB = np.random.default_rng(0).integers(0, 255, (32, 48, 3), dtype="u1")
OME = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" {}</OME>'


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "f2", "f8"])
@pytest.mark.parametrize("compression", [None, "lzw", "zstd"])
def test_every_type_and_compression(tmp_path, dtype, compression):
    tifffile.imwrite(tmp_path / "a.tif", STACK.astype(dtype), compression=compression)
    assert np.array_equal(array(read_image(tmp_path / "a.tif")), STACK.astype(dtype))


def test_a_stack_is_whole_however_its_pages_were_written(tmp_path):
    one_directory = {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}
    tifffile.imwrite(tmp_path / "a.tif", STACK, **one_directory)
    for plane in STACK:
        tifffile.imwrite(tmp_path / "b.tif", plane, append=True)
    for name in ("a.tif", "b.tif"):
        assert np.array_equal(array(read_image(tmp_path / name)), STACK)


@pytest.mark.parametrize("kind", ["imagej", "ome", "shaped"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_stack_that_ends_early_is_refused(tmp_path, kind, compression):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK, compression=compression, metadata={"axes": "ZYX"}, **{kind: True})
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(ValueError, match="truncated"):
        read_image(path)


def test_time_points_in_colour_are_not_slices(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.array([RGB, RGB[::-1]]), imagej=True, metadata={"axes": "TYXS"}
    )
    assert np.array_equal(array(read_image(tmp_path / "a.tif"))[:, 0], [RGB, RGB[::-1]])


def test_ink_is_read_as_light(tmp_path):
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.tif")
    assert np.array_equal(array(read_image(tmp_path / "a.tif")), RGB)


def test_the_images_of_one_file_are_its_series(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(STACK, metadata={"axes": "ZYX"})
        file.write(STACK[::-1], metadata={"axes": "ZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 3})
    with pytest.raises(ValueError, match=r"several images.*1 \(48 x 32 x 5\)"):
        read_image(tmp_path / "a.ome.tif")
    assert np.array_equal(array(read_image(tmp_path / "a.ome.tif", series=0)), STACK)
    second = read_image(tmp_path / "a.ome.tif", series=1)
    assert np.array_equal(array(second), STACK[::-1])
    assert Grid.of(second).pixel_size.tolist() == [2, 3, 1]


def save_ome(path, planes, xml):
    tifffile.imwrite(path, planes, description=OME.format(xml), metadata=None)


def ome_image(planes):
    """`planes` are each slice's file and page."""
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="{page}" PlaneCount="1">'
        f'<UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID></TiffData>'
        for z, (name, page) in enumerate(planes)
    )
    return (
        '<Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="48" SizeY="32" '
        f'SizeZ="5" SizeC="1" SizeT="1"><Channel SamplesPerPixel="1"/>{data}</Pixels></Image>'
    )


def test_an_ome_tiff_in_several_files_is_whole_from_any_of_them(tmp_path):
    paths = [tmp_path / f"{z}.ome.tif" for z in range(5)]
    for z, path in enumerate(paths):
        whole, pointer = (
            ome_image((n, 0) for n in range(5)),
            '<BinaryOnly MetadataFile="0.ome.tif"/>',
        )
        save_ome(path, STACK[z], f'UUID="urn:uuid:{z}">{pointer if z else whole}')
    for path in paths:
        assert np.array_equal(array(read_image(path)), STACK)
    assert set(files_read(paths[2])) == set(paths)
    paths[3].unlink()
    with pytest.raises(ValueError, match="one of its files is missing"):
        read_image(paths[0])


def test_an_ome_tiff_may_be_renamed(tmp_path):
    save_ome(tmp_path / "new.ome.tif", STACK, ">" + ome_image(("old", z) for z in range(5)))
    assert np.array_equal(array(read_image(tmp_path / "new.ome.tif")), STACK)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_leica_slide_gives_the_scan_and_not_the_overview(tmp_path):
    def image(page, width, height):
        view = f'<view sizeX="{width}" sizeY="{height}"/>'
        size = 'sizeX="48" sizeY="32"' if page else 'sizeX="64" sizeY="192"'
        pixels = f'<pixels {size}><dimension {size} r="0" ifd="{page}"/></pixels>'
        return f"<image>{pixels}{view}</image>"

    images = image(0, 2500000, 7500000) + image(1, 48 * 500, 32 * 500)
    xml = f'<scn><collection sizeX="2500000" sizeY="7500000">{images}</collection></scn>'
    with tifffile.TiffWriter(tmp_path / "a.scn") as file:
        file.write(np.zeros((192, 64, 3), "u1"), tile=(16, 16), description=xml, metadata=None)
        file.write(RGB, tile=(16, 16), metadata=None)
    scan = read_image(tmp_path / "a.scn")
    assert np.array_equal(array(scan), RGB)
    assert (Grid.of(scan).pixel_size.tolist(), Grid.of(scan).units[0]) == ([0.5, 0.5], "µm")


def test_axes_that_are_not_read_are_named(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK, metadata={"axes": "HYX"})
    with pytest.raises(ValueError, match="has the axes lifetime"):
        read_image(tmp_path / "a.tif")


def test_only_the_exact_name_of_an_overview_hides_an_image(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(STACK[0], metadata={"Name": "Label retention, day 3"})
        file.write(STACK[1], metadata={"Name": "control"})
    with pytest.raises(ValueError, match="several images"):
        read_image(tmp_path / "a.ome.tif")


def test_planes_that_the_description_does_not_list_are_not_taken_for_slices(tmp_path):
    description = "ImageJ=1.54f\nimages=6\nchannels=2\nslices=3\nhyperstack=true\n"
    tifffile.imwrite(
        tmp_path / "a.tif", STACK, description=description, metadata=None, compression="zlib"
    )
    with pytest.raises(ValueError, match="truncated"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(("c0", "c1", "dtype"), [(-32768, 1, "i2"), (-1024, 0.5, "f4")])
@pytest.mark.parametrize("order", "<>")
def test_values_are_those_that_imagej_shows(tmp_path, c0, c1, dtype, order):
    """Fiji saves a CT as unsigned integers with a calibration function."""
    stored, fields = STACK + 31744, {"axes": "ZYX", "cf": 0, "c0": c0, "c1": c1}
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, byteorder=order, metadata=fields)
    values = array(read_image(tmp_path / "a.tif"))
    assert values.dtype == dtype and np.array_equal(values, c0 + c1 * stored.astype(float))
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata=fields | {"cf": 4})
    with pytest.warns(UserWarning, match="calibration curve"):
        assert np.array_equal(array(read_image(tmp_path / "a.tif")), stored)


def test_tiles_that_are_not_listed_are_not_made_up(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, tile=(16, 16), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages.first.tags["ImageLength"].overwrite(64)
    with pytest.raises(ValueError, match="fewer strips or tiles"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("pages", [2, 120])
def test_pages_in_a_loop_are_refused(tmp_path, pages):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.zeros((pages, 8, 8), "u1"), metadata=None)
    with tifffile.TiffFile(path) as file:
        first, pointer = file.pages.first.offset, file.pages.next_page_offset
    with path.open("r+b") as file:
        file.seek(pointer)
        file.write(first.to_bytes(4, "little"))
    with pytest.raises(ValueError, match="in a loop"):
        read_image(path)


def test_a_huge_tile_is_refused_before_it_is_allocated(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], tile=(16, 16), compression="lzw")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as file:
        file.pages.first.tags["TileLength"].overwrite(2**31, dtype=4)
    with pytest.raises(ValueError, match="tiles are far larger"):
        read_image(tmp_path / "a.tif")
