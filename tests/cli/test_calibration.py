"""Each program's points are read in that program's units, and reach the pixel that was clicked."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw
from itk_transforms.voxels.grid import Grid

RANDOM = np.random.default_rng(0)
NOISE = gaussian_filter(RANDOM.normal(size=(16, 60, 80)), 1.5)
STACK = np.interp(NOISE, (NOISE.min(), NOISE.max()), (0, 255)).astype("u1")
CLICKS = RANDOM.uniform([8, 8, 1], [66, 48, 12], (12, 3)).round()
SHIFT = np.array([5, 3, 2])


def tiff(**options):
    def save(path, pixels):
        fields = options.get("metadata", {}) | {"axes": "ZYX"[-pixels.ndim :]}
        tifffile.imwrite(path, pixels, **options | {"metadata": fields})

    return save


def pillow(dpi):
    return lambda path, pixels: Image.fromarray(pixels).save(path, dpi=(dpi, dpi), quality=100)


MICRONS = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
FILES = {  # How each is saved, and the size that Fiji gives its voxels.
    "plain.tif": (tiff(), [1, 1, 1]),
    "72.tif": (tiff(resolution=(72, 72), resolutionunit=2), [1, 1, 1]),
    "300.tif": (tiff(resolution=(300, 300), resolutionunit=2), [1 / 300, 1 / 300, 1]),
    "print.tif": (tiff(resolution=(40, 40), resolutionunit=3), [0.025, 0.025, 1]),
    "camera.tif": (tiff(resolution=(2e4, 2e4), resolutionunit=3), [0.5, 0.5, 1]),
    "imagej.tif": (
        tiff(imagej=True, resolution=(1 / 0.65, 1 / 0.65), metadata={"unit": "um", "spacing": 3}),
        [0.65, 0.65, 3],
    ),
    "oblong.tif": (tiff(imagej=True, resolution=(0.5, 2), metadata={"unit": "nm"}), [2, 0.5, 1]),
    "a.ome.tif": (tiff(resolution=(2e4, 2e4), resolutionunit=3, metadata=MICRONS), [0.5, 0.5, 2]),
    "72.png": (pillow(72), [1, 1]),
    "300.jpg": (pillow(300), [1, 1]),
}
CASES = [(name, n) for name, (_, size) in FILES.items() for n in range(2, len(size) + 1)]


def save_pair(name, n):
    """The moving image is the fixed one shifted. Returns the fixed pixels."""
    save, size = FILES[name]
    pixels = STACK if n == 3 else STACK[0]
    save(f"f{name}", pixels)
    save(f"m{name}", np.roll(pixels, SHIFT[:n][::-1], range(n)))
    save_bigwarp(size[:n])
    return pixels


def save_bigwarp(size):
    n = len(size)
    rows = np.c_[(CLICKS + SHIFT)[:, :n] * size, CLICKS[:, :n] * size]
    lines = (",".join(f'"{x}"' for x in [f"Pt-{i}", "true", *row]) for i, row in enumerate(rows))
    Path("bigwarp.csv").write_text("\n".join(lines))


@pytest.mark.parametrize(("name", "n"), CASES)
def test_bigwarp_and_fiji_points_are_the_clicked_pixels(gpwarp, name, n):
    save_pair(name, n)
    rows = np.c_[range(12), np.zeros(12), CLICKS[:, :2] * FILES[name][1][:2], CLICKS[:, 2] + 1]
    header = ",".join([" ", "Area", "X", "Y", "Slice"][: n + 2])
    np.savetxt("fiji.csv", rows[:, : n + 2], "%.8g", ",", header=header, comments="")
    image = gpw.read_image(f"f{name}")
    assert image.GetSpacing() == pytest.approx(sitk.ReadImage(f"f{name}").GetSpacing())
    for found in (
        gpw.read_pairs("bigwarp.csv", image, image)[0],
        gpw.read_landmarks("fiji.csv", image),
    ):
        assert np.allclose(Grid.of(image).to_index(found.points), CLICKS[:, :n], atol=1e-3)


def test_imagej_and_bigwarp_each_have_their_own_use_for_an_origin(gpwarp):
    fields = {"unit": "um", "xorigin": 10, "yorigin": 4}
    tifffile.imwrite("a.tif", STACK[0], imagej=True, resolution=(2, 2), metadata=fields)
    Path("fiji.csv").write_text(" ,Area,X,Y\n1,0,5,8\n")
    Path("unnumbered.csv").write_text("Area,Mean,X,Y\n0,9,5,8\n")
    Path("bigwarp.csv").write_text('"a","true","20","14","20","14"\n')
    image = gpw.read_image("a.tif")
    for name in ("fiji.csv", "unnumbered.csv"):
        assert gpw.read_landmarks(name, image).points.tolist() == [[20, 20]]
    assert gpw.read_pairs("bigwarp.csv", image, image)[0].points.tolist() == [[20, 20]]


@pytest.mark.parametrize(
    ("name", "n", "unit"),
    [
        ("imagej.tif", 2, "µm"),
        ("300.tif", 2, "px"),
        ("oblong.tif", 2, "nm"),
        ("a.ome.tif", 3, "µm"),
    ],
)
def test_every_result_holds_in_itk_and_distances_have_the_images_unit(gpwarp, name, n, unit):
    pixels = save_pair(name, n)
    inner = (slice(None, -6),) * n
    done = gpwarp(f"register f{name} m{name} --points bigwarp.csv -o out")
    assert done.status == 0 and not done.err, done.err
    assert f" {unit}" in done.out and " mm" not in done.out
    (warped,) = Path("out").glob("warped.*")
    assert np.array_equal(tifffile.imread(warped)[inner], pixels[inner])
    assert np.allclose(Grid.of(gpw.read_image(warped)).pixel_size, FILES[name][1][:n])

    fixed, moving = sitk.ReadImage(f"f{name}"), sitk.ReadImage(f"m{name}")
    by_itk = sitk.Resample(
        moving, fixed, sitk.ReadTransform("out/transform.h5"), sitk.sitkNearestNeighbor
    )
    mapping = gpw.Mapping.load("out/mapping.json")
    in_python = gpw.resample(gpw.read_image(f"m{name}"), mapping, gpw.read_image(f"f{name}"))
    assert gpwarp(f"apply out/mapping.json m{name} -o again.tif").status == 0
    for image in by_itk, in_python, gpw.read_image("again.tif"):
        assert np.array_equal(sitk.GetArrayFromImage(image)[inner], pixels[inner])
    assert np.allclose(Grid.of(gpw.read_image("again.tif")).pixel_size, FILES[name][1][:n])


def test_a_stack_is_fitted_in_its_true_proportions(gpwarp):
    save_pair("a.ome.tif", 3)
    pairs = np.c_[CLICKS, CLICKS + SHIFT]
    pairs[0, 5] += 3  # Three slices are 6 µm.
    header = ",".join(f"{side}_{axis}_px" for side in ("fixed", "moving") for axis in "xyz")
    np.savetxt("pairs.csv", pairs, "%g", ",", header=header, comments="")
    assert gpwarp("register fa.ome.tif ma.ome.tif --points pairs.csv -o out").status == 0
    table = np.genfromtxt("out/landmarks.csv", delimiter=",", names=True)
    assert table["leave_one_out_um"][0] == pytest.approx(6, abs=0.05)
    assert np.allclose(table["moving_z_px"], pairs[:, 5])
    mapping = gpw.Mapping.load("out/mapping.json")
    x, _, z = mapping.std(mapping.fixed[1]) / Grid.of(gpw.read_image("ma.ome.tif")).spacing
    assert 0.5 * x == pytest.approx(2 * z)  # In µm it is as uncertain along z as along x.


def test_a_missing_calibration_is_given(gpwarp):
    pixels = save_pair("72.png", 2)
    save_bigwarp([0.25, 0.25])
    line = "register f72.png m72.png --points bigwarp.csv --format ome.tif -o out"
    assert gpwarp(f"{line} --fixed-spacing wide").refused("expected a spacing")
    assert gpwarp(f"{line} --fixed-spacing 1furlong").refused("expected a unit")
    assert " µm" in gpwarp(f"{line} --fixed-spacing 0.25 --moving-spacing 0.25,0.25um").out
    with tifffile.TiffFile("out/warped.ome.tif") as file:
        assert 'PhysicalSizeX="0.25"' in file.ome_metadata
        assert np.array_equal(file.asarray()[:-6, :-6], pixels[:-6, :-6])


def test_one_channel_is_matched_and_all_are_warped(gpwarp, monkeypatch):
    matched = []
    monkeypatch.setattr(
        "itk_transforms.images.diagnosis.find_misreading",
        lambda _, *images: matched.extend(images),
    )
    save_pair("plain.tif", 2)
    movie = np.roll(STACK[:10], SHIFT[1::-1], (1, 2)).reshape(2, 5, 60, 80)
    fields = {"axes": "TCYX", "Channel": {"Name": [*"abcd", "DAPI"]}}
    tifffile.imwrite("m.ome.tif", movie, metadata=fields)
    line = "register fplain.tif m.ome.tif --points bigwarp.csv -o out --moving-channel"
    assert gpwarp(f"{line} CD8").refused("5 DAPI")
    assert gpwarp(f"{line} dapi").status == 0
    assert np.array_equal(sitk.GetArrayFromImage(matched[1])[:, 0], movie[:, 4])
    assert gpwarp("register fplain.tif mplain.tif --points bigwarp.csv -o flat").status == 0
    assert gpwarp("apply flat/mapping.json m.ome.tif -o again.ome.tif").status == 0
    for path in ("out/warped.ome.tif", "again.ome.tif"):
        warped = tifffile.imread(path).reshape(10, 60, 80)
        assert np.array_equal(warped[:, :-6, :-6], STACK[:10, :-6, :-6])


@pytest.mark.parametrize("output", ["a.nii", "a.ome.zarr"])
def test_a_coarse_series_keeps_its_spacing(gpwarp, phantom, output):
    affine = nib.affines.from_matvec([[0, 0, 6], [4, 0, 0], [0, 4, 0]], [-45, -46, -46])
    where = nib.affines.apply_affine(affine, np.moveaxis(np.indices((24, 24, 16)), 0, -1))
    nib.save(nib.Nifti1Image(where.astype("f4") + 0.25, affine), "bold.nii")
    assert gpwarp(phantom.line).status == 0
    line = f"apply out/mapping.json bold.nii --reference fixed.nii.gz --keep-spacing -o {output}"
    assert gpwarp(line).status == 0
    warped = gpw.read_image(output)
    assert (warped.GetSize(), warped.GetSpacing()[:3]) == ((16, 24, 24, 3), (6, 4, 4))
    expected = phantom.truth(Grid.of(warped).to_physical([[8, 12, 12]]))[0] * [-1, -1, 1] + 0.25
    assert np.allclose(sitk.GetArrayFromImage(warped)[:, 12, 12, 8], expected, atol=0.2)


def test_a_finer_picture_keeps_its_pixels(gpwarp):
    Image.fromarray(STACK[0]).save("f.png")
    Image.fromarray(STACK[0].repeat(2, 0).repeat(2, 1)).save("m.png")
    header = "fixed_x_px,fixed_y_px,moving_x_px,moving_y_px"
    np.savetxt(
        "p.csv", np.c_[CLICKS[:, :2], 2 * CLICKS[:, :2]], "%g", ",", header=header, comments=""
    )
    assert gpwarp("register f.png m.png --points p.csv --keep-spacing -o out").status == 0
    assert np.array_equal(Image.open("out/warped.png"), Image.open("m.png"))


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize(("ending", "unit"), [("nii.gz", 1e-3), ("nrrd", 1), ("mha", 1e-3)])
def test_a_volume_format_gets_the_true_size_and_can_be_carried_on(gpwarp, n, ending, unit):
    pixels = save_pair("imagej.tif", n)
    line = "register fimagej.tif mimagej.tif --points bigwarp.csv --no-report --field nrrd -o out"
    done = gpwarp(line, "--format", ending)
    assert "true pixel size, 0.65 µm" in done.err
    spacing = sitk.ReadImage(f"out/warped.{ending}").GetSpacing()
    assert spacing == pytest.approx(np.multiply([0.65, 0.65, 3][:n], unit), rel=1e-4)
    assert sitk.ReadImage("out/field.nrrd").GetSpacing() == (1,) * n
    if ending != "mha":
        assert Grid.of(gpw.read_image(f"out/warped.{ending}")).units == ("µm",) * n

    inner = (slice(6, -6),) * n
    gpwarp(f"apply out/mapping.json out/warped.{ending} --to moving -o back.tif")
    assert np.array_equal(tifffile.imread("back.tif")[inner], tifffile.imread("mimagej.tif")[inner])
    gpwarp(f"apply out/mapping.json mimagej.tif --reference out/warped.{ending} -o again.{ending}")
    again = sitk.ReadImage(f"again.{ending}")
    assert again.GetSpacing() == pytest.approx(spacing)
    assert np.array_equal(sitk.GetArrayFromImage(again)[inner], pixels[inner])


def test_a_stack_that_keeps_its_spacing_is_not_called_misplaced(gpwarp):
    save_pair("a.ome.tif", 3)
    tiff(metadata=MICRONS | {"PhysicalSizeZ": 4})("thick.ome.tif", STACK[::2])
    sitk.WriteTransform(sitk.ScaleTransform(3, [1, 1, 0.5]), "a.tfm")
    done = gpwarp("apply a.tfm thick.ome.tif --reference fa.ome.tif --keep-spacing -o b.ome.tif")
    assert (done.status, done.err) == (0, "")
    assert Grid.of(gpw.read_image("b.ome.tif")).pixel_size.tolist() == [0.5, 0.5, 4]
