"""`gpwarp series`, `stack`, `template` and `label`, with their files read by other programs."""

import csv
import json
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import zarr
from PIL import Image
from pydicom import uid

import itk_transforms as gpw
from itk_transforms.files.dicom.objects import item, save
from itk_transforms.workflows import resuming
from itk_transforms.workflows.groups.jobs import GroupJob, run
from itk_transforms.workflows.groups.listing import files_among
from tests.files.scanner import AXIAL, header, slice_of
from tests.images.test_groups import PICTURE, VOLUME, motion, seen, wave, world


def rows(path, delimiter=","):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def write_sections(numbers):
    Path("Doe").mkdir()
    for number in numbers:
        image = seen(PICTURE, motion(PICTURE, 0.1 * number, [number, 0]))
        grey = sitk.GetArrayFromImage(image).clip(0, 255).astype(np.uint8)
        Image.fromarray(np.stack([grey, grey // 2, grey], axis=-1)).save(f"Doe/s{number}.png")


def test_a_4d_nifti_keeps_its_timing_and_its_motion_is_in_ras(gpwarp):
    frames = np.stack([world(3)[9 - n : 45 - n, :32, :24] for n in range(4)], axis=-1)
    image = nibabel.Nifti1Image(frames.astype("i2"), np.diag([2.0, 2, 2, 1]))
    image.header.set_zooms((2, 2, 2, 1.5))
    image.header.set_xyzt_units("mm", "sec")
    nibabel.save(image, "bold.nii.gz")
    assert gpwarp("series bold.nii.gz -o out").status == 0
    corrected = nibabel.load("out/series.nii.gz")
    assert corrected.header.get_zooms() == (2, 2, 2, 1.5)
    assert np.allclose(corrected.affine, image.affine)
    assert corrected.get_fdata()[2:-5, 2:-2, 2:-2].std(axis=-1).max() < 1
    table = rows("out/motion.tsv", "\t")
    assert [float(row["trans_x"]) for row in table] == pytest.approx([0, 2, 4, 6], abs=0.05)
    assert table[0]["framewise_displacement"] == "n/a"
    assert float(table[2]["framewise_displacement"]) == pytest.approx(2, abs=0.2)
    assert sorted(path.name for path in Path("out").iterdir()) == [
        *("mappings", "motion.tsv", "report.html", "run.json", "series.nii.gz", "summary.csv")
    ]
    assert "exists" in gpwarp("series bold.nii.gz -o out").err
    assert gpwarp("series bold.nii.gz -o out --overwrite --format ome.zarr").status == 0
    assert np.array_equal(zarr.open("out/series.ome.zarr/0")[:], np.asarray(corrected.dataobj).T)


def test_dicom_phases_are_found_among_other_series(gpwarp):
    Path("study").mkdir()
    shared = header()
    for number, shift in (3, 0), (4, 1), (10, 2), (20, 9):
        own = shared | {"SeriesNumber": number, "SeriesInstanceUID": uid.generate_uid()}
        own |= {"ImageType": ["DERIVED", "SECONDARY", "MIP"]} if number == 20 else {}
        for z, plane in enumerate(world(3)[:20, :32, 9 - shift : 45 - shift].astype("<i2")):
            file = item(
                **own, **slice_of([0, 0, z], AXIAL, 1, 0)[0], SOPInstanceUID=uid.generate_uid()
            )
            file.Rows, file.Columns, file.PixelSpacing = *plane.shape, [1, 1]
            file.add_new("PixelData", "OW", plane.tobytes())
            save(file, Path(f"study/{number}_{z}.dcm"))
    assert gpwarp("series study -o out").status == 0
    shifts = [float(row["trans_x"]) for row in rows("out/motion.tsv", "\t")]
    assert shifts == pytest.approx([0, -1, -2], abs=0.05)
    assert gpwarp("series study --series 3 -o other").refused("holds one volume")


def test_a_stack_has_its_thickness_its_gaps_and_mappings_that_apply(gpwarp):
    write_sections([7, 8, 9, 11, 12])
    outcome = gpwarp("stack Doe --spacing 0.5 --thickness 20 -o out")
    assert "section 3" in outcome.out
    with tifffile.TiffFile("out/stack.ome.tif") as file:
        volume = file.asarray()
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeZ"], len(volume)) == (0.5, 20, 6)
    summary = rows("out/summary.csv")
    assert [Path(row["file"]).stem for row in summary] == ["s7", "s8", "s9", "", "s11", "s12"]
    for name in "report.html", "run.json":  # Any three letters may occur in a picture's code.
        assert "Doe" not in re.sub(r"base64,[\w+/=]+", "", Path(f"out/{name}").read_text())
    assert gpwarp("apply out/mappings/004.json Doe/s11.png -o again.png").status == 0
    assert np.abs(np.asarray(Image.open("again.png"), int) - volume[4]).max() <= 1
    assert "give --spacing" in gpwarp("stack Doe --thickness 20 -o other").err


def test_a_prints_dpi_is_no_motion_and_a_volumes_planes_keep_their_distance(gpwarp):
    planes = np.array([world(2)[:80, 9 - n : 99 - n] for n in range(3)]).clip(0).astype(np.uint8)
    for n, dpi in enumerate((300, 72, 96)):
        Image.fromarray(planes[n]).save(f"{n}.png", dpi=(dpi, dpi))
    gpwarp("series 0.png 1.png 2.png -o out")
    shifts = [float(row["trans_x"]) for row in rows("out/motion.tsv", "\t")]
    assert shifts == pytest.approx([0, 1, 2], abs=0.05)
    nibabel.save(nibabel.Nifti1Image(planes.T, np.diag([0.1, 0.1, 0.5, 1])), "block.nii")
    gpwarp("stack block.nii -o block")
    assert nibabel.load("block/stack.nii.gz").header.get_zooms() == pytest.approx((0.1, 0.1, 0.5))


@pytest.mark.slow
def test_a_stack_on_dask_is_the_same_and_can_be_ome_zarr(gpwarp):
    write_sections(range(3))
    gpwarp("stack Doe -o here")
    assert gpwarp("stack Doe --workers 1 --format ome.zarr -o there").status == 0
    volume = np.moveaxis(zarr.open("there/stack.ome.zarr/0")[:], 0, -1).astype(int)
    assert np.abs(volume - tifffile.imread("here/stack.ome.tif")).max() <= 1


def test_a_stopped_job_resumes_unless_an_input_has_changed(gpwarp, monkeypatch):
    write_sections(range(4))
    job, stored, store = GroupJob("stack", (Path("Doe"),), Path("out")), [], resuming._store
    monkeypatch.setattr(resuming, "_store", lambda *a: (stored.append(a[1].name), store(*a)))

    def stop(fraction):
        if fraction > 0.6:
            raise KeyboardInterrupt

    for _ in range(2):
        stored.clear()
        Path("Doe/s1.png").write_bytes(Path("Doe/s1.png").read_bytes())
        with pytest.raises(KeyboardInterrupt):
            run(job, stop)
        assert "links 1 0" in stored
    assert [path.name for path in Path("out").iterdir()] == [".unfinished"]
    stored.clear()
    run(job, None)
    assert "warped 0" in stored
    assert not [name for name in stored if name.startswith(("sections", "links 1"))]
    assert not Path("out/.unfinished").exists()


def test_a_shells_order_is_mended_and_a_typed_one_is_kept():
    def order(names):
        return [path.stem for path in files_among([Path(f"{name}.png") for name in names.split()])]

    assert order("s1 s10 s2") == ["s1", "s2", "s10"]
    assert order("s3 s2 s1") == ["s3", "s2", "s1"]
    assert order("a2 b1") == ["a2", "b1"]


def test_a_template_leaves_out_a_damaged_file_and_its_mappings_can_be_checked(gpwarp):
    for n in range(2):
        sitk.WriteImage(seen(VOLUME, wave(1.5, 3 * n)), f"{n}.nii.gz")
    Path("2.nii.gz").write_bytes(b"damaged")
    outcome = gpwarp("template 0.nii.gz 1.nii.gz 2.nii.gz -o out")
    assert (outcome.status, "2.nii.gz" in outcome.out) == (0, True)
    assert [row["status"] for row in rows("out/summary.csv")] == ["ok", "ok", "left out"]
    gpwarp("check out/mappings/001.json --fixed out/template.nii.gz --moving 1.nii.gz -o checked")
    assert json.loads(Path("checked/evaluation.json").read_text())["problems"] == []


@pytest.mark.parametrize(
    ("output", "labels", "rest"), [("out", "out/labels.nii.gz", "out/"), ("a.nrrd", "a.nrrd", "a_")]
)
def test_fused_labels_go_to_a_folder_or_to_a_file(gpwarp, output, labels, rest):
    for name, image in ("image", seen(VOLUME)), ("atlas", seen(VOLUME, wave(1.5, 0))):
        sitk.WriteImage(image, f"{name}.nii.gz")
        sitk.WriteImage(image > 100, f"{name}_labels.nii.gz")
    gpwarp(f"label image.nii.gz --atlas atlas.nii.gz atlas_labels.nii.gz -o {output}")
    found, truth = (
        sitk.GetArrayFromImage(sitk.ReadImage(n)) for n in (labels, "image_labels.nii.gz")
    )
    assert (found == truth)[3:-3, 3:-3, 3:-3].mean() > 0.9
    assert nibabel.load(f"{rest}confidence.nii.gz").get_fdata().min() >= 0.5
    assert gpw.Mapping.load(f"{rest}mappings/000.json").dimension == 3


def test_a_batch_has_a_page_with_its_failures_first(gpwarp):
    write_sections(range(2))
    Path("cases.csv").write_text(
        "name,fixed,moving\na&b,Doe/s0.png,Doe/s1.png\nlost,Doe/s0.png,Doe/x.png\n"
    )
    gpwarp("batch cases.csv -o out")
    page = Path("out/summary.html").read_text()
    assert page.index("<td>lost") < page.rindex('<a href="a%26b/report.html">a&amp;b')
    assert page.count("<img") == 1
    assert "Doe" not in page
