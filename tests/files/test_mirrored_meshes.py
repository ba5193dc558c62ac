"""A mesh that is mirrored still faces outwards, and one that changes its unit loses no digits."""

import struct
from pathlib import Path

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose
from vtkmodules import vtkFiltersCore as filters
from vtkmodules import vtkIOGeometry, vtkIOLegacy, vtkIOPLY, vtkIOXML
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersSources import vtkCellTypeSource, vtkCylinderSource
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter

from itk_transforms import carry, fit

POINTS = np.random.default_rng(0).uniform(-2, 2, (12, 3))
MIRROR = fit(POINTS, POINTS * [-2, 1, 1], model="affine")
FORMATS = {
    "obj": (vtkIOGeometry, "OBJ"),
    "stl": (vtkIOGeometry, "STL"),
    "ply": (vtkIOPLY, "PLY"),
    "vtk": (vtkIOLegacy, "PolyData"),
    "vtu": (vtkIOXML, "XMLUnstructuredGrid"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, vtk_in_this_process):
    monkeypatch.chdir(tmp_path)


def mirrored(mesh, ending, encoding=None):
    module, name = FORMATS[ending]
    writer = getattr(module, f"vtk{name}Writer")(file_name=f"a.{ending}", input_data=mesh)
    if encoding:
        getattr(writer, f"SetFileTypeTo{encoding}")()
    writer.Write()
    carry(f"a.{ending}", MIRROR, f"b.{ending}", to="moving", space="lps")
    return getattr(module, f"vtk{name}Reader")(file_name=f"b.{ending}")()


def volume(mesh):
    """Negative if it is inside out."""
    triangles = filters.vtkTriangleFilter()(mesh)
    corners = vtk_to_numpy(triangles.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return np.linalg.det(vtk_to_numpy(triangles.GetPoints().GetData())[corners]).sum() / 6


@pytest.mark.parametrize(
    "kind", ["obj", "stl ASCII", "stl Binary", "ply ASCII", "ply Binary", "vtk", "vtk Binary"]
)
def test_a_surface_faces_outwards(kind):
    prism = vtkCylinderSource(resolution=5)()  # of quadrilaterals and pentagons
    if kind == "vtk Binary":
        prism = (filters.vtkTriangleFilter() >> filters.vtkStripper())(prism)
    assert_allclose(volume(mirrored(prism, *kind.split())), 2 * volume(prism), rtol=1e-4)


@pytest.mark.parametrize("cell_type", [10, 12, 13, 14])
def test_solid_cells_keep_the_sign_of_their_volume(cell_type):
    cube = vtkCellTypeSource(cell_type=cell_type)()
    before, after = (
        vtk_to_numpy(vtkCellSizeFilter()(mesh).GetCellData().GetArray("Volume"))
        for mesh in (cube, mirrored(cube, "vtu"))
    )
    assert_allclose(after, 2 * before, rtol=1e-4)


def test_a_texture_stays_on_its_corners():
    def ply(corners, texture):
        header = (
            "ply\nformat binary_big_endian 1.0\nelement vertex 3\n"
            + "".join(f"property float {axis}\n" for axis in "xyz")
            + "element face 1\nproperty uchar flag\nproperty list uchar int vertex_indices\n"
            + "property list uchar float texcoord\nend_header\n"
        )
        face = struct.pack(">BB3iB6f", 7, 3, *corners, 6, *texture)
        return header.encode() + np.eye(3, dtype=">f4").tobytes(), face

    Path("a.ply").write_bytes(b"".join(ply([0, 1, 2], range(6))))
    carry("a.ply", MIRROR, "b.ply", space="lps")
    assert Path("b.ply").read_bytes().endswith(ply([2, 1, 0], [4, 5, 2, 3, 0, 1])[1])


def test_gifti_triangles_are_reversed():
    arrays = {"pointset": np.eye(3, dtype="f4"), "triangle": np.array([[0, 1, 2]], "i4")}
    darrays = [nibabel.gifti.GiftiDataArray(data, intent) for intent, data in arrays.items()]
    nibabel.GiftiImage(darrays=darrays).to_filename("a.gii")
    carry("a.gii", MIRROR, "b.gii")
    assert nibabel.load("b.gii").agg_data("triangle").tolist() == [[2, 1, 0]]


def test_precision_follows_the_unit_of_the_result():
    np.savetxt("a.csv", POINTS * 1e4, delimiter=",", header="l,p,s", comments="")
    carry("a.csv", fit(POINTS * 1e4, POINTS / 1e4, model="affine"), "b.csv", to="moving")
    assert_allclose(np.loadtxt("b.csv", delimiter=",", skiprows=1), POINTS / 1e4, atol=1e-9)
