"""`gpwarp register` on whole slides, and what one then does with its result."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile

import itk_transforms as gpw
from itk_transforms.workflows import resuming
from tests.made_up_slides import (
    SIZE,
    lower_limits,
    stained,
    tissue,
    true_pairs,
    write_ome,
    write_svs,
)

LINE = "register he.svs ihc.ome.tif"


@pytest.fixture(autouse=True)
def slides(gpwarp, monkeypatch):
    lower_limits(monkeypatch)
    write_svs("he.svs", stained(False))
    write_ome("ihc.ome.tif", stained(True))


def write_pairs(path, fixed, moving):
    header = "fixed_x,fixed_y,moving_x,moving_y"
    np.savetxt(path, np.c_[fixed, moving], delimiter=",", header=header, comments="")


def test_the_result_carries_the_slide_and_its_cells_and_takes_a_click(gpwarp):
    fixed, moving = true_pairs()
    done = gpwarp(f"{LINE} -o out")
    assert done.status == 0 and "pixels of 0.25 µm" in done.out and not done.err
    warped = tifffile.imread("out/warped.ome.tif").astype(float)
    assert warped.shape == (SIZE, SIZE, 3)
    middle = np.s_[300:700, 300:700]
    assert (
        np.corrcoef(warped[middle][..., 0].ravel(), tissue(False)[2][middle].ravel())[0, 1] < -0.7
    )
    for name, here, there in ("transform", fixed, moving), ("inverse", moving, fixed):
        transform = sitk.ReadTransform(f"out/{name}.h5")
        assert np.abs([transform.TransformPoint(point) for point in here] - there).max() < 0.6
    page = Path("out/report.html").read_text("utf-8")
    assert page.index("Least certain, 1") < page.index("A usual place")
    assert not Path("out/.unfinished").exists()

    cells = [
        {
            "type": "Feature",
            "geometry": {"type": "MultiPoint", "coordinates": (moving + 0.5).tolist()},
        }
    ]
    Path("cells.geojson").write_text(json.dumps(cells))
    assert gpwarp("apply out/mapping.json cells.geojson -o on_he.geojson").status == 0
    carried = json.loads(Path("on_he.geojson").read_text())[0]["geometry"]["coordinates"]
    assert np.abs(carried - fixed - 0.5).max() < 0.6

    write_pairs("click.csv", fixed[:1], moving[:1] + np.array([6, 0]))
    line = f"{LINE} --initial out/mapping.json --points click.csv --space index --no-warped -o new"
    assert gpwarp(line).status == 0 and not list(Path("new").glob("warped*"))
    moves = gpw.Mapping.load("new/mapping.json")(fixed) - moving
    assert np.abs(moves[0] - [6, 0]).max() < 1 and np.median(np.abs(moves)) < 0.2

    write_pairs("truth.csv", fixed[:20], moving[:20])
    line = "check out/mapping.json --fixed he.svs --moving ihc.ome.tif --points truth.csv"
    assert gpwarp(f"{line} --space index --map jacobian -o checked").status == 0
    figures = json.loads(Path("checked/run.json").read_text("utf-8"))["figures"]
    assert figures["unit"] == "µm" and figures["landmark_error_largest"] < 0.15


@pytest.mark.slow
def test_a_stopped_job_goes_on_with_the_tiles_that_are_left(monkeypatch):
    stored, store = [], resuming._store

    def counted(task, place):
        if len(stored) == 4 and not is_again:
            raise KeyboardInterrupt
        store(task, place)
        stored.append(place.name)

    monkeypatch.setattr(resuming, "_store", counted)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    options, is_again = {"warped": False, "report": False}, False
    with pytest.raises(KeyboardInterrupt):
        gpw.register_files("he.svs", "ihc.ome.tif", "out", **options)
    assert [path.name for path in Path("out").iterdir()] == [".unfinished"]
    is_again = True
    mapping = gpw.register_files("he.svs", "ihc.ome.tif", "out", **options)
    assert len(set(stored)) == len(stored) > 4
    fixed = true_pairs()[0]
    assert np.allclose(mapping(fixed), gpw.register("he.svs", "ihc.ome.tif")(fixed), atol=1e-3)


@pytest.mark.slow
def test_dask_gives_the_same_and_can_write_ome_zarr(gpwarp):
    done = gpwarp(f"{LINE} --workers 1 --format ome.zarr --no-report --moving-spacing 0.25 -o out")
    assert done.status == 0, done.err
    fixed, moving = true_pairs()
    assert np.abs(gpw.Mapping.load("out/mapping.json")(fixed) - moving).max() < 0.6
    assert gpw.read_image("out/warped.ome.zarr").GetSize() == (SIZE, SIZE)


def test_what_cannot_be_done_is_refused_before_the_work(gpwarp):
    assert gpwarp(f"{LINE} --format dicom -o out").refused("cannot be written as DICOM")
    assert gpwarp(f"{LINE} --moving-channel DAPI -o out").refused("1 red; 2 green")
    gpw.write_image(stained(True)[::4, ::4], "small.png")
    assert gpwarp("register small.png small.png --workers 2 -o out").refused("read whole")
    assert gpwarp(f"{LINE} --workers 2 --scheduler unused -o out").refused("not both")
    assert not Path("out").exists()
