"""A kill, a full disk and a dead cluster leave nothing behind, and no input is replaced."""

import resource
import subprocess
import sys
from functools import partial

import dask
import distributed
import numpy as np
import pytest
import SimpleITK as sitk

from itk_transforms.atomic import atomic
from itk_transforms.files.sources import files_read, refuse_to_replace
from itk_transforms.workflows import cluster
from tests.files.scheduler import LOOPBACK


def python(script, folder, **options):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


KILLED = """
import os, pathlib
from itk_transforms.atomic import atomic
with atomic("a.txt") as scratch:
    scratch.write_text("half")
    {}
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("step", ["pass", "os.rename('a.txt', scratch.parents[1] / 'old/a.txt')"])
def test_the_next_run_clears_up_after_a_kill(tmp_path, step):
    (tmp_path / "a.txt").write_text("earlier")
    assert python(KILLED.format(step), tmp_path).returncode == -9
    assert any(tmp_path.glob(".gpwarp-*"))
    with atomic(tmp_path / "b.txt") as scratch:
        scratch.touch()
    assert names(tmp_path) == ["a.txt", "b.txt"]
    assert (tmp_path / "a.txt").read_text() == "earlier"


def test_a_run_at_work_keeps_its_scratch(tmp_path):
    with atomic(tmp_path / "a.txt") as first:
        first.write_text("whole")
        with atomic(tmp_path / "b.txt") as second:
            second.touch()
    assert (tmp_path / "a.txt").read_text() == "whole"


FULL = """
import numpy as np, SimpleITK as sitk, itk_transforms as gpw
rng = np.random.default_rng(0)
image = sitk.GetImageFromArray(rng.integers(0, 255, (300, 300), np.uint8))
points = rng.uniform(0, 300, (30, 2))
mapping = gpw.fit(points, points + 5 * np.sin(points / 30))
for suffix in "mnc jpg nii nii.gz nrrd mha mhd png tif h5 tfm".split():
    try:
        if suffix in ("h5", "tfm"):
            gpw.write_transform(mapping, image, "a." + suffix)
        else:
            gpw.write_image(image, "a." + suffix)
        print(suffix, "was written")
    except OSError as error:
        print(error)
"""


def test_every_format_says_that_there_is_no_space(tmp_path):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (5000, 5000))
    run = python(FULL, tmp_path, preexec_fn=limit)
    assert run.stdout.splitlines() == ["there is no space left to write in ."] * 11
    assert (run.returncode, names(tmp_path)) == (0, [])


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.mhd", "NDims = 3\nElementDataFile = LIST 2D\ns1.raw\ns2.raw\n"),
        ("a.mhd", "NDims = 3\r\nElementDataFile = s%d.raw 1 2 1\r\n"),
        ("a.nhdr", "NRRD0004\ndata file: LIST\n./s1.raw\ns2.raw\n"),
        ("a.nhdr", "NRRD0004\ndatafile: s%01d.raw 1 2 1 2\n"),
    ],
)
def test_detached_slices_are_inputs(tmp_path, name, header):
    for file in "s1.raw", "s2.raw", "a.raw":
        (tmp_path / file).touch()
    (tmp_path / name).write_text(header)
    assert sorted(file.name for file in files_read(tmp_path / name)) == [name, "s1.raw", "s2.raw"]


@pytest.mark.parametrize(("name", "voxels"), [("a.mhd", "a.raw"), ("a.hdr", "a.img")])
def test_detached_voxels_are_not_replaced(tmp_path, name, voxels):
    sitk.WriteImage(sitk.GetImageFromArray(np.ones((3, 3, 3), np.uint8)), tmp_path / name)
    with pytest.raises(FileExistsError, match="is an input"):
        refuse_to_replace([tmp_path / voxels], [(tmp_path / name, None)])


def test_a_cluster_without_workers_is_a_warning_and_then_an_error():
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty,
        cluster.connect(empty) as client,
        dask.config.set({"distributed.scheduler.no-workers-timeout": "1s"}),
        pytest.warns(UserWarning, match="has no workers"),
        pytest.raises(OSError, match="no workers for 1 s"),
    ):
        list(cluster.submit(client, [int]))


def test_scratch_that_a_late_writer_made_again_is_cleared_up(tmp_path):
    (tmp_path / ".gpwarp-1" / "new" / "a.zarr").mkdir(parents=True)
    with atomic(tmp_path / "b.txt") as scratch:
        scratch.touch()
    assert names(tmp_path) == ["b.txt"]
