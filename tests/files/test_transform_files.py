"""Each file is read by a program that it is meant for."""

import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from itk_transforms.images.resample import resample
from itk_transforms.voxels.grid import Grid
from itk_transforms.workflows.export import write_field, write_transform
from tests.files.warps import bent, inside

TURNED = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()
SPACING = np.array([1.5, 2, 2.5])
GRIDS = {
    "oblique": Grid((40, 32, 24), np.array([15.0, -40, 8]), SPACING, TURNED),
    "left-handed": Grid((40, 32, 24), np.array([15.0, -40, 8]), SPACING, np.diag([1.0, -1, 1])),
    "2D": Grid((80, 60), np.array([3.0, -4]), SPACING[:2], np.eye(2)),
}
VOLUMES = pytest.mark.parametrize("case", ["oblique", "left-handed"], indirect=True)
CLOSE = 0.05 * SPACING.min()
RAS = np.array([-1, -1, 1])


@pytest.fixture(scope="module", params=GRIDS)
def case(request):
    return GRIDS[request.param], bent(GRIDS[request.param])


def farthest(found, expected):
    return np.linalg.norm(np.asarray(found) - expected, axis=-1).max()


@pytest.mark.parametrize("suffix", [".h5", ".tfm"])
def test_itk_reads_both_directions_out_to_the_corners(case, tmp_path, suffix):
    grid, mapping = case
    points = np.r_[inside(grid, 200, 1), grid.corners]
    for inverse, expected in ((False, mapping(points)), (True, mapping.inverse(points))):
        write_transform(mapping, grid, tmp_path / f"t{suffix}", inverse=inverse)
        transform = sitk.ReadTransform(str(tmp_path / f"t{suffix}"))
        assert farthest([transform.TransformPoint(p) for p in points], expected) < CLOSE


def test_a_2d_mapping_written_for_one_slice_is_3d_and_stays_in_its_plane(tmp_path):
    grid = GRIDS["2D"]
    mapping, points = bent(grid), inside(grid, 50, 1)
    write_transform(mapping, sitk.JoinSeries(grid.image(np.zeros((60, 80)))), tmp_path / "t.h5")
    transform = sitk.ReadTransform(str(tmp_path / "t.h5"))
    found = [transform.TransformPoint([*point, 0]) for point in points]
    assert farthest(found, np.c_[mapping(points), np.zeros(50)]) < CLOSE


def test_the_size_follows_the_warp_and_not_the_image(tmp_path):
    small = GRIDS["oblique"]
    large = Grid(tuple(10 * n for n in small.size), small.origin, small.spacing / 10, TURNED)
    write_transform(bent(small), large, tmp_path / "t.h5")
    assert (tmp_path / "t.h5").stat().st_size < np.prod(large.size) * 24 / 100


@pytest.mark.parametrize("name", ["field.nii.gz", "transform.h5"])
@pytest.mark.peers
def test_ants_moves_points_and_images_as_we_do(case, tmp_path, name):
    ants, pandas = pytest.importorskip("ants"), pytest.importorskip("pandas")
    grid, mapping = case
    files = [str(tmp_path / name)]
    (write_field if "field" in name else write_transform)(mapping, grid, files[0])
    points = inside(grid, 50, 1)
    table = pandas.DataFrame(points, columns=list("xyz"[: grid.dimension]))
    moved = ants.apply_transforms_to_points(grid.dimension, table, files, [False])
    assert farthest(moved, mapping(points)) < CLOSE

    ramp = grid.image((grid.points().sum(axis=1) + 500).reshape(grid.size[::-1]).astype("f4"))
    sitk.WriteImage(ramp, tmp_path / "ramp.nii")
    theirs = ants.image_read(str(tmp_path / "ramp.nii"))
    theirs = ants.apply_transforms(theirs, theirs, files).numpy().T
    ours = sitk.GetArrayFromImage(resample(ramp, mapping, grid, fill=0))
    assert np.percentile(abs(theirs - ours), 99) < 2 * CLOSE


def test_nibabel_sees_a_vector_image_in_lps(case, tmp_path, monkeypatch):
    grid, mapping = case
    monkeypatch.setattr("itk_transforms.images.field._BLOCK", {2: (25, 20), 3: (15, 15, 15)})
    write_field(mapping, grid, tmp_path / "field.nii.gz")
    field, axes = nib.load(tmp_path / "field.nii.gz"), grid.dimension
    assert field.shape == (*(*grid.size, 1)[:3], 1, axes)
    assert field.header["intent_code"] == 1007
    index = np.indices(field.shape[:3]).reshape(3, -1).T
    points = (nib.affines.apply_affine(field.affine, index) * RAS)[:, :axes]
    assert farthest(points + field.get_fdata().reshape(-1, axes), mapping(points)) < CLOSE


@VOLUMES
def test_slicer_reads_the_transform_its_inverse_and_the_field(case, tmp_path):
    slicer = pytest.importorskip("slicer")
    grid, mapping = case
    points = inside(grid, 50, 1)
    write_transform(mapping, grid, tmp_path / "transform.h5")
    write_transform(mapping, grid, tmp_path / "inverse.h5", inverse=True)
    write_field(mapping, grid, tmp_path / "field.nrrd")
    names = {"transform.h5": mapping, "inverse.h5": mapping.inverse, "field.nrrd": mapping}
    scene, node = slicer.vtkMRMLScene(), slicer.vtkMRMLTransformNode()
    storage = slicer.vtkMRMLTransformStorageNode()
    scene.AddNode(node)
    scene.AddNode(storage)
    for name, expected in names.items():
        storage.SetFileName(str(tmp_path / name))
        assert storage.ReadData(node)
        found = [node.GetTransformFromParent().TransformDoublePoint(p) for p in points * RAS]
        assert farthest(found * RAS, expected(points)) < 2 * CLOSE
    assert b"intent_code:=1006" in (tmp_path / "field.nrrd").read_bytes()[:1000]


@VOLUMES
@pytest.mark.skipif(not shutil.which("plastimatch"), reason="needs plastimatch")
def test_plastimatch_warps_with_the_field(case, tmp_path):
    grid, mapping = case
    ramp = grid.image((grid.points().sum(axis=1) + 500).reshape(grid.size[::-1]).astype("f4"))
    sitk.WriteImage(ramp, tmp_path / "ramp.mha")
    write_field(mapping, grid, tmp_path / "field.mha")
    command = "plastimatch warp --input ramp.mha --xf field.mha --output-img warped.mha"
    subprocess.run([*command.split(), "--algorithm", "itk"], cwd=tmp_path, check=True)
    theirs = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "warped.mha"))
    ours = sitk.GetArrayFromImage(resample(ramp, mapping, grid, fill=0))
    assert np.percentile(abs(theirs - ours), 99) < 2 * CLOSE


def test_formats_that_would_lose_the_warp_are_refused(tmp_path):
    grid = GRIDS["2D"]
    for write, name in ((write_transform, "t.xfm"), (write_field, "field.png")):
        with pytest.raises(ValueError, match="expected"):
            write(bent(grid), grid, tmp_path / name)
    assert not list(tmp_path.iterdir())
