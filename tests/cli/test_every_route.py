"""The command and each function of the library give the same result, or the same refusal."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw
from tests.files import scanner

SHIFT = np.array([7, -4])
PIXELS = "fixed_x_px,fixed_y_px,moving_x_px,moving_y_px"
MAPPING = "out/mapping.json"


def array(image):
    return sitk.GetArrayFromImage(gpw.read_image(image))


def table(name, header, rows):
    np.savetxt(name, np.atleast_2d(rows), delimiter=",", header=header, comments="")


def library_routes(source, reference, to="fixed", **options):
    """Each way to warp a file from Python, as a function that gives the voxels."""
    saved, inverse = gpw.read_transform(MAPPING), to == "moving"

    def in_memory():
        images = gpw.read_image(source), gpw.read_image(reference)
        return array(gpw.resample(images[0], saved, images[1], inverse=inverse, **options))

    def in_blocks():
        gpw.warp_large(source, saved, reference, "blocks.ome.zarr", inverse=inverse, **options)
        return array("blocks.ome.zarr")

    return [
        in_memory,
        in_blocks,
        lambda: array(gpw.resample(source, MAPPING, reference, inverse=inverse, **options)),
        lambda: array(gpw.apply(saved, source, to=to, reference=reference, **options)),
        lambda: array(
            gpw.apply(MAPPING, source, "a.nrrd", to, reference, overwrite=True, **options)
        ),
    ]


@pytest.fixture
def labels(gpwarp):
    """Two TIFFs at 300 dpi are registered, and their labels are in a PNG without a DPI tag."""
    rng = np.random.default_rng(0)
    scene = (255 * gaussian_filter(rng.random((60, 80)), 1.5)).astype(np.uint8)
    for name, pixels in ("fixed", np.roll(scene, -SHIFT, (1, 0))), ("moving", scene):
        tifffile.imwrite(f"{name}.tif", pixels, resolution=(300, 300))
    points = rng.uniform([10, 10], [65, 50], (6, 2))
    table("pairs.csv", PIXELS, np.hstack([points, points + SHIFT]))
    assert gpwarp("register fixed.tif moving.tif --points pairs.csv --no-report -o out").status == 0
    drawn = np.zeros((60, 80), np.uint8)
    drawn[20:30, 30:50] = 3
    Image.fromarray(drawn).save("labels.png")
    return np.roll(drawn, -SHIFT, (1, 0))


def test_labels_that_lost_their_dpi_tag_arrive(gpwarp, labels):
    assert gpwarp(f"apply {MAPPING} labels.png -o command.png").status == 0
    assert_array_equal(array("command.png"), labels)
    for route in library_routes("labels.png", "fixed.tif"):
        assert_array_equal(route(), labels)
    fixed, moving = gpw.read_image("fixed.tif"), gpw.read_image("moving.tif")
    mapping = gpw.register(fixed, moving, *gpw.read_pairs("pairs.csv", fixed, moving))
    assert mapping.to_json() == Path(MAPPING).read_text()
    corrected = gpw.fit(mapping.fixed[:1], mapping.moving[:1], initial=mapping)
    for transform in mapping, corrected:
        for held in "labels.png", sitk.ReadImage("labels.png"), array("labels.png"):
            assert_array_equal(array(gpw.resample(held, transform, fixed)), labels)


def test_a_picture_that_was_given_a_position_keeps_it(labels):
    tile = gpw.read_image("labels.png")
    tile.SetSpacing([25.4 / 300] * 2)
    tile.SetOrigin([5 * 25.4 / 300, 0])
    assert_array_equal(array(gpw.apply(MAPPING, tile)), np.roll(labels, 5, 1))


def test_a_picture_of_another_size_is_asked_about(gpwarp, labels):
    Image.open("labels.png").resize((160, 120), Image.NEAREST).save("large.png")
    assert gpwarp(f"apply {MAPPING} large.png -o a.png").refused("Give --same area")
    for route in library_routes("large.png", "fixed.tif"):
        with pytest.raises(ValueError, match='Give `same="area"`'):
            route()
    for route in library_routes("large.png", "fixed.tif", same="area"):
        assert_array_equal(route(), labels)


def test_points_go_where_their_pixels_go(gpwarp, labels):
    table("spot.csv", "x_px,y_px", [40, 25])
    images = {"source": "labels.png", "reference": "labels.png"}
    gpwarp(f"apply {MAPPING} spot.csv --source labels.png --reference labels.png -o a.csv")
    gpw.carry("spot.csv", gpw.read_transform(MAPPING), "b.csv", **images)
    gpw.apply(MAPPING, "spot.csv", "c.csv", reference="labels.png", source_image="labels.png")
    for name in "a.csv", "b.csv", "c.csv":
        assert_allclose(np.genfromtxt(name, delimiter=",")[1], [40, 25] - SHIFT, atol=0.01)


@pytest.mark.parametrize(
    ("source", "cause"), [("far.nrrd", "wholly outside"), ("fixed.nii.gz", "very grid")]
)
def test_an_image_of_another_place_is_refused(gpwarp, phantom, source, cause):
    moving = sitk.ReadImage("moving.nrrd")[1:]
    sitk.WriteImage(moving, "moving.nrrd")
    assert gpwarp(phantom.line, "--no-report").status == 0
    moving.SetOrigin([300, 0, 0])
    sitk.WriteImage(moving, "far.nrrd")
    assert gpwarp(f"apply {MAPPING} {source} -o a.nrrd").refused(cause)
    for route in library_routes(source, "fixed.nii.gz"):
        with pytest.raises(gpw.CheckError, match=cause):
            route()
    for route in library_routes(source, "fixed.nii.gz", check=False):
        assert route().shape == (48, 48, 48)


@pytest.fixture
def scans(gpwarp):
    for name, uid in ("fixed", "1.2.3"), ("moving", "1.2.4"), ("later", "1.2.5"):
        scanner.scan(Path(name), scanner.stack(range(4)), FrameOfReferenceUID=uid)
    grid = gpw.Grid.of(gpw.read_image("fixed"))
    points = grid.to_physical([[1, 1, 1]]), grid.to_physical([[2, 1, 1]])
    Path("out").mkdir()
    gpw.register("fixed", "moving", *points, check=False).save(MAPPING)


@pytest.mark.parametrize(
    ("source", "cause"), [("fixed", "the fixed image's frame"), ("later", "another scan")]
)
def test_dicom_of_another_frame_is_refused(gpwarp, scans, source, cause):
    assert gpwarp(f"apply {MAPPING} {source} -o a.nrrd").refused(cause)
    table("a.csv", "i,j,k", [1, 1, 1])
    others = [
        lambda: gpw.carry("a.csv", MAPPING, "b.csv", source=source, space="index"),
        lambda: gpw.register("fixed", source, initial=MAPPING),
        lambda: gpw.write_registration(MAPPING, "fixed", source, "a.dcm"),
    ]
    for route in library_routes(source, "fixed") + others:
        with pytest.raises(gpw.CheckError, match=cause):
            route()
    assert cause in gpw.evaluate(MAPPING, fixed="fixed", moving=source).doubts[0]


def test_a_script_writes_dicom_as_the_command_does(gpwarp, scans):
    assert gpwarp(f"apply {MAPPING} moving --reference fixed -o a.dicom").status == 0
    gpw.apply(MAPPING, "moving", "b.dicom", reference="fixed")
    gpw.write_dicom(gpw.apply(MAPPING, "moving"), "c.dicom", "moving", "fixed")
    for name in "b.dicom", "c.dicom":
        assert_array_equal(array(name), array("a.dicom"))
        assert gpw.read_image(name).GetMetaData("0020|0052") == "1.2.3"
    with pytest.raises(ValueError, match=r"ends in \.dicom"):
        gpw.write_dicom("moving", "later", "moving")
    gpw.write_registration(MAPPING, "fixed", "moving", "registration.dcm")
    mapping = gpw.Mapping.load(MAPPING)
    assert_allclose(
        gpw.read_transform("registration.dcm")(mapping.fixed), mapping.moving, atol=0.01
    )


def test_a_stray_landmark_stops_both(gpwarp, phantom):
    phantom.moving[2, 2] = 90
    phantom.save()
    cause = "1 of the 20 moving landmarks fall outside"
    assert gpwarp(phantom.line).refused(cause)
    with pytest.raises(gpw.CheckError, match=cause):
        gpw.register("fixed.nii.gz", "moving.nrrd", phantom.fixed, phantom.moving)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mask": np.ones((9, 9))}, "`mask`"),
        ({"refine": True, "reach": 5, "initial": gpw.Affine(np.eye(3))}, "`reach`"),
        ({"same": "area"}, "`same`"),
        ({"fixed_points": None, "moving_points": None, "noise": 0}, "`noise`"),
    ],
)
def test_no_option_of_register_is_ignored(options, cause):
    clicks = {"fixed_points": [[4, 4]], "moving_points": [[5, 4]]}
    with pytest.raises(ValueError, match=cause):
        gpw.register(np.eye(9), np.eye(9), **clicks | options)


def test_images_that_do_not_match_have_an_error_of_their_own():
    with pytest.raises(gpw.MatchError, match="click"):
        gpw.register(*np.random.default_rng(0).random((2, 64, 64)))


def test_a_series_is_told_that_one_mapping_serves_it(gpwarp, phantom):
    sitk.WriteImage(sitk.JoinSeries([sitk.ReadImage("moving.nrrd")] * 3), "moving.nrrd")
    mapping = gpw.register("fixed.nii.gz", "moving.nrrd", phantom.fixed, phantom.moving)
    assert "One mapping serves all 3 frames" in mapping.notes[0]
    assert mapping.notes[0] in gpwarp(phantom.line, "--no-report").out


def test_a_chain_converts_between_its_units(gpwarp, labels):
    """Pixels meet the millimetres of a DPI tag; then the same picture without that tag."""
    assert gpwarp("fit --points pairs.csv --no-report -o pixels").status == 0
    line = "register labels.png labels.png --points pairs.csv --no-report --no-check -o plain"
    assert gpwarp(line).status == 0
    for other in "pixels/mapping.json", "plain/mapping.json":
        for links in (MAPPING, other), (other, MAPPING):
            warped = gpw.apply(links, "labels.png", reference="labels.png", check=False)
            assert_array_equal(array(warped), np.roll(labels, -SHIFT, (1, 0)))
    in_pixels, in_mm = map(gpw.read_transform, ("pixels/mapping.json", MAPPING))
    with pytest.raises(ValueError, match="different units"):
        in_pixels @ in_mm


def test_a_stack_is_judged_in_its_true_proportions(gpwarp):
    calibration = {"resolution": (2, 2), "metadata": {"unit": "um", "spacing": 3, "axes": "ZYX"}}
    tifffile.imwrite("a.tif", np.ones((8, 30, 30), np.uint8), imagej=True, **calibration)
    sitk.WriteTransform(sitk.TranslationTransform(3), "none.tfm")
    table("p.csv", "fixed_i,fixed_j,fixed_k,moving_i,moving_j,moving_k", [9, 9, 2, 17, 9, 3])
    gpwarp("check none.tfm --fixed a.tif --moving a.tif --points p.csv --space index -o checked")
    expected = Path("checked/evaluation.json").read_text()
    assert json.loads(expected)["landmarks"]["after"]["mean"] == pytest.approx(5)  # µm
    images = {"fixed": "a.tif", "moving": "a.tif"}
    assert (
        gpw.check("none.tfm", "again", **images, points="p.csv", space="index").to_json()
        == expected
    )
    points = gpw.read_pairs("p.csv", "a.tif", "a.tif", "index")
    assert gpw.evaluate("none.tfm", *points, **images).to_json() == expected


def test_whole_jobs_run_from_a_script(gpwarp, registered):
    points = {"fixed_points": "f.mrk.json", "moving_points": "m.fcsv"}
    mapping = gpw.register_files("fixed.nii.gz", "moving.nrrd", "own", **points, report=False)
    assert mapping.to_json() == Path(MAPPING).read_text()
    Path("cohort.csv").write_text(
        "name,fixed,moving,fixed_points,moving_points\na,fixed.nii.gz,moving.nrrd,f.mrk.json,m.fcsv"
    )
    (row,) = gpw.batch("cohort.csv", "cohort", report=False)
    assert (row["name"], row["status"], row["pairs"]) == ("a", "ok", 20)
    assert Path("cohort/a/mapping.json").read_text() == mapping.to_json()
    with pytest.raises(TypeError, match="no option 'modle'"):
        gpw.batch("cohort.csv", "cohort", modle="rigid")


def test_an_ome_zarr_is_summarised_in_its_own_unit(gpwarp, labels):
    for side in "fixed", "moving":
        picture = gpw.calibrate(array(f"{side}.tif"), 0.5)
        gpw.warp_large(picture, gpw.Affine(np.eye(3)), picture, f"{side}.zarr")
    shutil.rmtree("out")
    said = gpwarp("register fixed.zarr moving.zarr --points pairs.csv --no-report -o out").out
    assert "mm" not in said and ") µm" in said
    assert "mm" not in Path("out/landmarks.csv").read_text()
    line = "register fixed.zarr moving.zarr --points out/landmarks.csv --no-report -o again"
    assert gpwarp(line).status == 0
    assert_allclose(*(gpw.Mapping.load(f"{name}/mapping.json").moving for name in ("out", "again")))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"initial": gpw.Affine(np.eye(4))}, "`initial` as a path, not Affine"),
        ({"same": "area"}, "there is none"),
        ({"same": "size", "mask": "a.nii"}, '"area" or "pixels"'),
    ],
)
def test_a_scripts_job_is_refused_before_it_starts(options, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        gpw.register_files("a.nii", "b.nii", tmp_path / "out", **options)
