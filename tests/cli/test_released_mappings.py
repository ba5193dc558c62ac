"""What a release saved gives the same results in every later one.

The releases wrote the files in tests/released. They are never made anew.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose

from itk_transforms import Mapping, Transform

RELEASED = Path(__file__).parents[1] / "released"
ROUTES = [("moving", "fixed"), ("fixed", "moving")]
# Fits to clicks on oblique NIfTI, on PNGs with DPI tags, and on ImageJ TIFFs in micrometres.
VERSION_1 = ["volume", "picture", "calibrated"]
# Two results without clicks, one of them corrected by a click, and a chain that holds an inverse.
VERSION_2 = ["dense_volume", "dense_picture", "corrected", "chain"]


@pytest.fixture(params=[*VERSION_1, *VERSION_2])
def folder(request):
    return RELEASED / request.param


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def test_the_library_gives_the_same_mapping(folder, expected):
    mapping = Transform.load(folder / "mapping.json")
    assert_allclose(mapping(expected["probes"]), expected["mapped"], atol=1e-6)
    assert_allclose(mapping.inverse(expected["moving_probes"]), expected["mapped_back"], atol=1e-4)
    assert isinstance(mapping, Mapping) == (folder.name != "chain")
    if isinstance(mapping, Mapping):
        assert mapping.inliers.tolist() == expected["inliers"]
        assert_allclose(mapping.uncertainty(expected["probes"]), expected["uncertainty"], rtol=1e-4)


@pytest.mark.parametrize(("source", "to"), ROUTES)
@pytest.mark.parametrize("name_the_images", [False, True])
def test_points_land_in_the_same_place(gpwarp, folder, expected, source, to, name_the_images):
    name_the_images |= folder.name == "chain"  # A chain knows no images.
    images = ["--source", *folder.glob(f"{source}.*"), "--reference", *folder.glob(f"{to}.*")]
    files = folder / "mapping.json", folder / "points.csv", *images * name_the_images
    assert gpwarp(f"apply --to {to} -o out.csv", *files).status == 0
    points = np.loadtxt("out.csv", delimiter=",", skiprows=1)
    if folder.name == "volume":  # That release gave voxels back as LPS.
        image = sitk.ReadImage(*folder.glob(f"{to}.*"))
        points = [image.TransformContinuousIndexToPhysicalPoint(index) for index in points]
    assert_allclose(points, expected[f"points_to_{to}"], atol=1e-3)


@pytest.mark.parametrize(("source", "to"), ROUTES)
def test_images_land_in_the_same_place(gpwarp, folder, source, to):
    files = folder / "mapping.json", *folder.glob(f"{source}.*")
    if folder.name == "chain":
        files += "--reference", *folder.glob(f"{to}.*")
    line = f"apply --to {to} --interpolator linear --fill 0 -o out.nii.gz"
    assert gpwarp(line, *files).status == 0
    now, then = sitk.ReadImage("out.nii.gz"), sitk.ReadImage(folder / f"to_{to}.nii.gz")
    assert now.IsSameImageGeometryAs(then, 1e-4, 1e-4)
    change = abs(sitk.GetArrayFromImage(now).astype(int) - sitk.GetArrayFromImage(then))
    assert (change > 1).mean() < 0.005  # It truncated to integers, and an edge voxel may tip.
