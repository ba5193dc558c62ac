"""A surface from a file of any format, or from memory."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.errors import naming
from itk_transforms.files.landmarks.listing import check_range
from itk_transforms.files.landmarks.read import load, single_listing
from itk_transforms.files.landmarks.spaces import PHYSICAL
from itk_transforms.files.meshes.gifti import read_gifti
from itk_transforms.files.meshes.mesh import NO_TRIANGLES, Mesh, fans, spaces_in
from itk_transforms.files.meshes.obj import read_obj
from itk_transforms.files.meshes.ply import read_ply
from itk_transforms.files.meshes.stl import read_stl
from itk_transforms.files.vtk import process
from itk_transforms.files.vtk.geometry import Triangles


def _read_table(path: Path) -> Mesh:
    listing = single_listing(load(path))
    if (vertices := np.array(listing.values, float)).shape[1] != 3:
        raise ValueError("its points are 2D, and a surface's are 3D")
    if not (spaces := tuple(space for space in listing.spaces if space in PHYSICAL)):
        raise ValueError("it holds voxel indices, and a surface's points are physical")
    return Mesh(vertices, NO_TRIANGLES, spaces)


def _from_vtk(found: Triangles) -> Mesh:
    return Mesh(found.points.astype(float), found.corners, spaces_in(found.note))


_READERS = {
    ".ply": read_ply,
    ".stl": read_stl,
    ".obj": read_obj,
    ".gii": read_gifti,
    **dict.fromkeys((".vtk", ".vtp", ".vtu"), lambda path: _from_vtk(process.read(path))),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xyz"), _read_table),
}


def is_surface(given: object) -> bool:
    """Whether something is a mesh or a point cloud. An (N, 3) array counts as points."""
    if isinstance(given, str | os.PathLike):
        return Path(given).suffix.lower() in _READERS and not Path(given).is_dir()
    if isinstance(given, tuple) and len(given) == 2:
        given = given[0]
    if isinstance(given, np.ndarray):
        return bool(given.shape[1:] == (3,))
    return hasattr(given, "IsA") and bool(given.IsA("vtkPointSet"))


def read_mesh(given: Any) -> Mesh:
    """The mesh of anything that `is_surface` accepts, not yet converted to LPS."""
    if isinstance(given, str | os.PathLike):
        with naming(given, "a mesh"), np.errstate(invalid="ignore"):  # Damage can leave NaN.
            mesh = _READERS[Path(given).suffix.lower()](Path(given))
            check_range(mesh.vertices)
        return mesh
    if hasattr(given, "IsA"):
        from itk_transforms.files.vtk.meshes import triangulated  # VTK is loaded by now.

        return _from_vtk(triangulated(given))
    vertices, faces = given if isinstance(given, tuple) else (given, NO_TRIANGLES)
    if (faces := np.asarray(faces)).ndim != 2 or faces.dtype.kind not in "iu":
        raise ValueError("expected a mesh's faces as whole numbers, with a row for each face")
    vertices = vertices.astype(float)
    check_range(vertices)
    corners = faces.astype(np.intp).ravel()
    return Mesh(vertices, fans(corners, np.full(len(faces), faces.shape[1])), PHYSICAL)
