"""The files of a dense result, whose spline compresses sharply: small, and right at every voxel."""

import base64
import json
import zlib

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid
from itk_transforms.workflows.export import write_transform
from tests.files.warps import inside

TURNED = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()
GRIDS = {
    "volume": Grid((24, 20, 18), np.array([15.0, -40, 8]), np.ones(3), TURNED),
    "thick slices": Grid((24, 20, 5), np.zeros(3), np.array([1, 1, 4.0]), np.diag([1.0, -1, 1])),
    "picture": Grid((90, 70), np.array([3.0, -4]), np.full(2, 0.01), np.eye(2)),
}
RAS = np.array([-1, -1, 1])
every_grid = pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)


def rough(grid, slope=0.8):
    """Nodes two voxels apart. `slope` is the steepest at a voxel, where 1 could fold."""
    step, axes = 2 * grid.spacing.min(), grid.dimension
    nodes = Grid.around(grid.block([-8] * axes, np.add(grid.size, 16)).corners, step)
    noise = np.random.default_rng(0).normal(size=(*nodes.size[::-1], axes))
    vectors = gaussian_filter(noise, [0.7] * axes + [0])
    slopes = Spline(np.eye(axes + 1), nodes, vectors * step).derivative(grid.points())
    steepest = np.linalg.norm(slopes - np.eye(axes), 2, axis=(1, 2)).max()
    matrix = np.eye(axes + 1)
    matrix[:2, :2] = [[1, -0.05], [0.05, 1]]
    return Spline(matrix, nodes, (vectors * step * slope / steepest).astype(np.float32))


def voxels_off(found, expected, grid):
    return np.linalg.norm(np.asarray(found) - expected, axis=1).max() / grid.spacing.min()


@every_grid
def test_itk_reads_both_directions_at_every_voxel(grid, tmp_path):
    spline, voxels, between = rough(grid), grid.points(), inside(grid, 2000)

    def read(inverse, points):
        write_transform(spline, grid, tmp_path / "t.h5", inverse=inverse)
        transform = sitk.ReadTransform(tmp_path / "t.h5")
        return [transform.TransformPoint(point) for point in points.tolist()]

    assert voxels_off(read(False, voxels), spline(voxels), grid) < 1e-6
    assert voxels_off(read(True, voxels), spline.inverse(voxels), grid) < 0.03
    assert voxels_off(read(True, between), spline.inverse(between), grid) < 0.5


def test_the_inverse_takes_under_four_bytes_a_node(tmp_path):
    grid = GRIDS["volume"]
    write_transform(rough(grid), grid, tmp_path / "t.h5", inverse=True)
    spline = sitk.CompositeTransform(sitk.ReadTransform(tmp_path / "t.h5")).GetNthTransform(1)
    assert (tmp_path / "t.h5").stat().st_size < 4 * spline.GetNumberOfParameters() / 3


def test_a_smooth_spline_has_an_inverse_with_fewer_nodes_than_voxels(tmp_path):
    small = GRIDS["picture"]
    large = Grid((600, 500), small.origin, small.spacing / 40, small.direction)
    spline, points = rough(small, 0.1), inside(large, 500)
    write_transform(spline, large, tmp_path / "t.h5", inverse=True)
    transform = sitk.CompositeTransform(sitk.ReadTransform(tmp_path / "t.h5"))
    found = [transform.TransformPoint(point) for point in points.tolist()]
    assert voxels_off(found, spline.inverse(points), large) < 0.1
    assert transform.GetNthTransform(1).GetNumberOfParameters() < np.prod(large.size) / 10


@pytest.mark.peers
def test_ants_and_slicer_read_the_compressed_inverse(tmp_path):
    ants, pandas, slicer = map(pytest.importorskip, ("ants", "pandas", "slicer"))
    grid, path = GRIDS["volume"], str(tmp_path / "t.h5")
    spline, points = rough(grid), grid.points()[::97]
    write_transform(spline, grid, path, inverse=True)
    scene, node = slicer.vtkMRMLScene(), slicer.vtkMRMLTransformNode()
    storage = slicer.vtkMRMLTransformStorageNode()
    scene.AddNode(node)
    scene.AddNode(storage)
    storage.SetFileName(path)
    assert storage.ReadData(node)
    table = pandas.DataFrame(points, columns=list("xyz"))
    for found in (
        [node.GetTransformFromParent().TransformDoublePoint(p) for p in points * RAS] * RAS,
        ants.apply_transforms_to_points(3, table, [path], [False]),
    ):
        assert voxels_off(found, spline.inverse(points), grid) < 0.03


def test_saved_coefficients_are_as_the_format_describes_and_come_back_exactly(tmp_path):
    spline = rough(GRIDS["picture"])
    spline.save(tmp_path / "m.json")
    packed = json.loads((tmp_path / "m.json").read_text())["coefficients"]["zlib"]
    plain = spline.coefficients.astype("<f4").tobytes()
    assert zlib.decompress(base64.b64decode(packed)) == b"".join(plain[n::4] for n in range(4))
    assert Transform.load(tmp_path / "m.json").coefficients.tobytes() == plain


@pytest.mark.parametrize(
    "damage",
    [
        lambda packed: packed[:-2],
        lambda packed: packed[:-1] + bytes([packed[-1] ^ 1]),
        lambda packed: zlib.compress(zlib.decompress(packed) * 2),
        lambda packed: zlib.compress(zlib.decompress(packed)[:-4]),
    ],
)
def test_damaged_coefficients_are_refused(damage, tmp_path):
    rough(GRIDS["picture"]).save(path := tmp_path / "m.json")
    document = json.loads(path.read_text())
    keys = document["coefficients"]
    keys["zlib"] = base64.b64encode(damage(base64.b64decode(keys["zlib"]))).decode()
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"damaged: (zlib|a grid's size)"):
        Transform.load(path)
