"""An image keeps what it is, in memory and block by block. Other libraries read the results."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import zarr
from PIL import Image
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw
from itk_transforms.files.large import ome_zarr
from itk_transforms.voxels.description import described
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import declared
from tests.files.warps import inside

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.uniform(0, 4000, (2, 3, 5, 70, 90))  # t, z, channel, y, x
HYPERSTACK = gaussian_filter(NOISE, 2, axes=(3, 4)).astype("u2")
NAMES = ["DAPI", "CD8 <&>", "α-SMA", "Ki67", "PanCK"]  # noqa: RUF001
LABELS = np.kron(RANDOM.integers(0, 5, (7, 9), dtype="u1"), np.ones((10, 10), "u1"))
IN_BLOCKS = pytest.mark.parametrize("warp", ["block by block"], indirect=True)


@pytest.fixture(params=["in memory", "block by block"])
def warp(request, tmp_path, monkeypatch):
    """Warp a file by the identity, and give the path of the result."""
    monkeypatch.setattr(ome_zarr, "CHUNK", {2: 64, 3: 48})

    def run(path, name, reference=None, dimension=None):
        moving, fixed = gpw.read_image(path), gpw.read_image(reference or path)
        points = inside(Grid.of(fixed))[:, :dimension]
        mapping, output = gpw.fit(points, points), tmp_path / name
        if request.param == "in memory":
            gpw.write_image(gpw.resample(moving, mapping, fixed), output)
        else:
            gpw.warp_large(path, mapping, reference or path, output)
        return output

    return run


@pytest.fixture(params=["ImageJ", "OME"])
def hyperstack(request, tmp_path):
    if request.param == "OME":
        sizes = {"PhysicalSizeX": 500, "PhysicalSizeY": 500, "PhysicalSizeZ": 2}
        fields = sizes | {"PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm", "TimeIncrement": 7}
        fields |= {"Name": "Jane Roe", "Channel": {"Name": NAMES, "Color": [65535] * 5}}
        options = {"ome": True}
    else:
        blue = np.outer([0, 0, 1], range(256)).astype("u1")
        fields = {"unit": "micron", "spacing": 2, "finterval": 7, "Info": "Jane Roe"}
        fields |= {"Labels": NAMES * 6, "LUTs": [blue] * 5}
        options = {"imagej": True, "resolution": (2, 2)}
    tifffile.imwrite(tmp_path / "a.tif", HYPERSTACK, metadata=fields | {"axes": "TZCYX"}, **options)
    return tmp_path / "a.tif"


def test_a_hyperstack_as_ome_tiff(warp, hyperstack):
    output = warp(hyperstack, "b.ome.tif")
    with tifffile.TiffFile(output) as file:
        fine, coarse = (level.asarray() for level in file.series[0].levels)
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert np.array_equal(fine, HYPERSTACK.swapaxes(1, 2))
    assert np.allclose(coarse, fine.reshape(2, 5, 3, 35, 2, 45, 2).mean((4, 6)), atol=0.5)
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == [0.5, 0.5, 2]
    assert (pixels["PhysicalSizeXUnit"], pixels["TimeIncrement"]) == ("µm", 7)
    assert [(c["Name"], c["Color"]) for c in pixels["Channel"]] == [(n, 65535) for n in NAMES]
    assert b"Roe" not in output.read_bytes()


def test_a_hyperstack_for_imagej(warp, hyperstack):
    with tifffile.TiffFile(warp(hyperstack, "b.tif")) as file:
        fields = file.imagej_metadata
        assert np.array_equal(file.asarray(), HYPERSTACK)
        assert (file.pages[0].resolution, fields["unit"], fields["spacing"]) == ((2, 2), "um", 2)
    assert (fields["finterval"], fields["Labels"][:5], "Info" in fields) == (7, NAMES, False)
    assert fields["LUTs"][4][:, 255].tolist() == [0, 0, 255]


@IN_BLOCKS
def test_a_hyperstack_as_ome_zarr(warp, hyperstack):
    output = warp(hyperstack, "b.ome.zarr")
    group = zarr.open_group(output)
    image = group.attrs["multiscales"][0]
    assert np.array_equal(group["0"], HYPERSTACK.swapaxes(1, 2))
    assert [axis.get("unit") for axis in image["axes"]] == ["second", None, *["micrometer"] * 3]
    assert image["datasets"][0]["coordinateTransformations"][0]["scale"] == [7, 1, 2, 0.5, 0.5]
    assert [channel["label"] for channel in group.attrs["omero"]["channels"]] == NAMES
    assert gpw.read_image(output).IsSameImageGeometryAs(gpw.read_image(hyperstack))


@IN_BLOCKS
@pytest.mark.parametrize("hyperstack", ["OME"], indirect=True)
def test_each_axis_of_an_ome_zarr_keeps_its_unit(warp, hyperstack):
    source = warp(hyperstack, "b.zarr")
    group = zarr.open_group(source)
    images = group.attrs["multiscales"]
    images[0]["axes"][3]["unit"] = images[0]["axes"][4]["unit"] = "nanometer"
    group.attrs["multiscales"] = images
    warped = zarr.open_group(warp(source, "c.zarr"))
    assert warped.attrs["multiscales"][0]["axes"] == images[0]["axes"]


def test_a_channel_is_picked_by_name_or_number(hyperstack):
    image = gpw.read_image(hyperstack)
    for which in ("ki67", 4, "4"):
        assert np.array_equal(
            sitk.GetArrayFromImage(gpw.channel(image, which)), HYPERSTACK[:, :, 3]
        )
    with pytest.raises(ValueError, match="1 DAPI; 2 CD8"):
        gpw.channel(image, 0)


def test_time_points_of_a_picture_go_onto_a_picture(warp, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", HYPERSTACK[:, 0], imagej=True, metadata={"axes": "TCYX"})
    Image.fromarray(LABELS).save(tmp_path / "fixed.png")
    with tifffile.TiffFile(warp(tmp_path / "a.tif", "b.tif", tmp_path / "fixed.png")) as file:
        assert file.series[0].axes == "TCYX"
        assert np.array_equal(file.asarray(), HYPERSTACK[:, 0])


def test_slice_labels_that_may_name_a_patient_are_no_channel_names(tmp_path):
    labels = ["c:1/3 - roe.czi #1", "roe.tif", "1\n0010,0010 Patient's Name: Roe"]
    metadata = {"axes": "CYX", "Labels": labels}
    tifffile.imwrite(tmp_path / "a.tif", HYPERSTACK[0, 0, :3], imagej=True, metadata=metadata)
    assert described(gpw.read_image(tmp_path / "a.tif")).channels == ["", "", ""]


@pytest.mark.parametrize("name", ["b.nii", "b.nrrd"])
def test_three_channels_of_floats_do_not_become_vectors(warp, tmp_path, name):
    channels = HYPERSTACK[0, :, :3].astype("f4")
    tifffile.imwrite(tmp_path / "a.tif", channels, imagej=True, metadata={"axes": "ZCYX"})
    output = warp(tmp_path / "a.tif", name)
    assert sitk.ReadImage(output).GetNumberOfComponentsPerPixel() == 3
    assert declared(gpw.read_image(output)) != "vectors"


@pytest.mark.parametrize("source", ["a.png", "a.tif"])
@pytest.mark.parametrize("name", ["b.png", "b.tif", "b.ome.tif"])
def test_labels_keep_their_colour_table(warp, tmp_path, source, name):
    picture = Image.fromarray(LABELS)
    picture.putpalette(np.random.default_rng(0).bytes(768))
    picture.save(tmp_path / source)
    with Image.open(warp(tmp_path / source, name)) as warped:
        assert np.array_equal(warped, LABELS)
        assert warped.getpalette() == picture.getpalette()


@pytest.mark.parametrize("name", ["b.tif", "b.ome.tif"])
@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (300, 300), "resolutionunit": 2},
        {"resolution": (2e4, 2e4), "resolutionunit": 3},
        {"resolution": (4, 2), "imagej": True, "metadata": {"unit": "nm"}},
        {"resolution": (72, 72), "resolutionunit": 2, "ome": True}
        | {"metadata": {"PhysicalSizeX": 3, "PhysicalSizeY": 3}},
    ],
)
def test_the_result_has_the_fixed_images_spacing_and_its_calibration(warp, tmp_path, name, options):
    tifffile.imwrite(tmp_path / "a.tif", LABELS, **options)
    output = warp(tmp_path / "a.tif", name)
    assert sitk.ReadImage(output).IsSameImageGeometryAs(sitk.ReadImage(tmp_path / "a.tif"))
    before, after = (Grid.of(gpw.read_image(path)) for path in (tmp_path / "a.tif", output))
    assert before.calibration.measured == after.calibration.measured
    if before.calibration.measured:
        assert np.allclose(after.calibration.scale_in("mm"), before.calibration.scale_in("mm"))


def test_nifti_keeps_its_intent_and_timing_and_takes_the_fixed_images_space(warp, tmp_path):
    series = nib.Nifti1Image(RANDOM.random((9, 8, 7, 3), "f4"), np.diag([25, 25, 25, 1]))
    series.header.set_intent("t test", (17,), name="Roe")
    series.header.set_xyzt_units("micron", "msec")
    series.header["pixdim"][4], series.header["descrip"] = 800, "Roe"
    nib.save(series, tmp_path / "a.nii")
    fixed = series.slicer[..., 0]
    fixed.set_sform(fixed.affine, "mni")
    nib.save(fixed, tmp_path / "fixed.nii")
    output = warp(tmp_path / "a.nii", "b.nii", tmp_path / "fixed.nii")
    header = nib.load(output).header
    assert (header.get_intent(), header["sform_code"]) == (("t test", (17,), ""), 4)
    assert (header.get_xyzt_units(), header.get_zooms()) == (("micron", "msec"), (25, 25, 25, 800))
    assert b"Roe" not in output.read_bytes()


def test_a_segmentation_keeps_its_names_colours_and_layers(warp, tmp_path):
    layers = sitk.GetImageFromArray(RANDOM.integers(0, 2, (6, 7, 8, 2), dtype="u1"))
    fields = {"Segment0_Name": "liver", "Segment1_Name": "lésion", "Segment1_Color": "1 0 0"}
    fields |= {"Segment0_Layer": "0", "Segment1_Layer": "1", "Segment1_ID": "b"}
    lost = {"Segment1_Extent": "1 2 1 2 1 2", "Segment1_Tags": "Patient:Roe|", "Patient": "Roe"}
    for key, value in (fields | lost).items():
        layers.SetMetaData(key, value)
    sitk.WriteImage(layers, tmp_path / "a.seg.nrrd")
    output = warp(tmp_path / "a.seg.nrrd", "b.seg.nrrd")
    warped = sitk.ReadImage(output)
    assert sitk.Hash(warped) == sitk.Hash(layers)
    assert {key: warped.GetMetaData(key) for key in fields} == fields
    assert warped.GetMetaData("Segment1_Extent") == "0 7 0 6 0 5"
    assert b"kinds: list" in output.read_bytes() and b"Roe" not in output.read_bytes()
