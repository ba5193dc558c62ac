"""Surfaces in each format, most of them written by VTK or nibabel."""

import nibabel
import numpy as np
import pytest
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from itk_transforms.files.meshes.read import is_surface, read_mesh
from itk_transforms.files.vtk import meshes, process
from itk_transforms.inputs.surfaces import read_surfaces

VOLUME = 2 * 6 * np.sqrt(3) / 4 * 1.5**2  # Of the prism below.
SQUARE = "v 0 0 0\nv 2 0 0\nv 2 3 0\nv 0 3 0\n"


def prism():
    """A hexagonal one of radius 1.5 and height 2, whose faces have four corners or six."""
    source = vtk.vtkCylinderSource()
    source.SetRadius(1.5), source.SetHeight(2), source.SetCenter(5, 6, 7), source.Update()
    return source.GetOutput()


def volume(mesh):
    return np.linalg.det(mesh.vertices[mesh.triangles]).sum() / 6


def written(writer, path, form=""):
    writer = getattr(vtk, f"vtk{writer}Writer")()
    writer.SetFileName(str(path)), writer.SetInputData(prism())
    if form:
        getattr(writer, f"SetFileTypeTo{form}")()
    writer.Write()
    return path


@pytest.mark.parametrize(
    ("name", "writer", "form"),
    [
        *(("a.ply", "PLY", form) for form in ("ASCII", "Binary")),
        *(("a.stl", "STL", form) for form in ("ASCII", "Binary")),
        ("a.obj", "OBJ", ""),
        ("a.vtk", "PolyData", "Binary"),
    ],
)
def test_polygons_become_triangles_that_face_outwards(tmp_path, monkeypatch, name, writer, form):
    monkeypatch.setattr(process, "read", meshes.read)
    assert volume(read_mesh(written(writer, tmp_path / name, form))) == pytest.approx(VOLUME, 1e-4)


def test_vtk_reads_in_a_child_and_in_memory(tmp_path):
    for given in written("XMLPolyData", tmp_path / "a.vtp"), prism():
        assert is_surface(given) and volume(read_mesh(given)) == pytest.approx(VOLUME, 1e-5)


@pytest.mark.parametrize("face", ["f 1 2 3 4", "f -4/1 -3/2 -2/3 -1/4\nv 9 9 9", "f 1 2 \\\n3 4"])
def test_the_corners_of_an_obj(tmp_path, face):
    (tmp_path / "a.obj").write_text(f"{SQUARE}{face}\n")
    assert read_mesh(tmp_path / "a.obj").triangles.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_a_stated_space_holds_beside_a_silent_file(tmp_path):
    points = vtk_to_numpy(prism().GetPoints().GetData())
    arrays = (points, "pointset"), (np.array([[0, 1, 2]], np.int32), "triangle")
    image = nibabel.GiftiImage(darrays=[nibabel.gifti.GiftiDataArray(*each) for each in arrays])
    image.to_filename(tmp_path / "a.gii")
    given = {"fixed": tmp_path / "a.gii", "moving": written("PLY", tmp_path / "a.ply")}
    surfaces, _, notes = read_surfaces(given, dict.fromkeys(given, "lps"))
    assert np.allclose(surfaces["fixed"].vertices, points * [-1, -1, 1])
    assert np.allclose(surfaces["moving"].vertices, points) and not notes
    assert "read as LPS" in read_surfaces(given, dict.fromkeys(given))[2][0].text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.obj", SQUARE + "f 1 2 5\n", "vertices that it does not have"),
        ("a.obj", SQUARE + "f 1 2 x\nf 1 3 4\n", "not lists of vertices"),
        ("a.ply", "", "no PLY header"),
        ("a.csv", "x,y\n1,2\n", "2D"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, cause):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_surfaces({"fixed": path}, {"fixed": None})
