"""A mesh through VTK's reader and writer. Call it through `process`, which survives a crash."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules import vtkCommonCore as core
from vtkmodules import vtkIOXML
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.util.numpy_support import numpy_to_vtkIdTypeArray as as_ids
from vtkmodules.util.numpy_support import vtk_to_numpy as as_array
from vtkmodules.vtkFiltersCore import vtkCellCenters, vtkTriangleFilter
from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter
from vtkmodules.vtkIOLegacy import vtkDataSetReader, vtkDataSetWriter

from itk_transforms.files.vtk import checks
from itk_transforms.files.vtk.geometry import Geometry, Move, Triangles
from itk_transforms.wording import abridged_list

_HEAD = 2**12  # bytes that show how a file is encoded
_ATTRIBUTES = ("Scalars", "ColorScalars", "Vectors", "Normals", "Tensors", "TCoords", "Fields")
_MIRRORED = {  # The order of corners that turns a cell inside out, by VTK's number for its type.
    5: (2, 1, 0),  # triangle
    9: (3, 2, 1, 0),  # quadrilateral
    10: (2, 1, 0, 3),  # tetrahedron
    12: (4, 5, 6, 7, 0, 1, 2, 3),  # hexahedron
    13: (3, 4, 5, 0, 1, 2),  # wedge
    14: (3, 2, 1, 0, 4),  # pyramid
}


def rewrite(path: Path, output: Path, move: Move) -> list[str]:
    """Write the mesh with its geometry moved, and return the warnings for the user."""
    mesh, writer, head = _opened(path)
    points, normals = as_array(mesh.GetPoints().GetData()), []
    with _raising(ValueError, "VTK cannot read its cells"):
        checks.check_mesh(mesh)
        if (array := _normals(mesh.GetPointData())) is not None:
            normals.append((as_array(array), points))
        if (array := _normals(mesh.GetCellData())) is not None:
            normals.append((as_array(array), _cell_centres(mesh)))
    moved = move(Geometry(points, normals, _note(mesh, head)))
    for (stored, _), turned in zip(normals, moved.normals, strict=True):
        stored[:] = turned
    mesh.GetPoints().SetData(numpy_to_vtk(moved.points))
    remarks = _vector_warnings(mesh)
    if moved.is_mirrored:
        remarks += _reverse_cells(mesh)
    with _raising(OSError, f"VTK cannot write {output.name}"):
        writer.SetFileName(str(output))
        writer.SetInputData(mesh)
        writer.Write()
    return remarks


def read(path: Path) -> Triangles:
    mesh, _, head = _opened(path)
    with _raising(ValueError, "VTK cannot read its cells"):
        checks.check_mesh(mesh)
        return triangulated(mesh, head)


def triangulated(mesh: Any, head: bytes = b"") -> Triangles:
    """The faces of a mesh in memory, or the boundary of its solid cells."""
    if not mesh.GetNumberOfPoints():
        raise ValueError("it holds no points")
    boundary, triangles = vtkDataSetSurfaceFilter(), vtkTriangleFilter()
    boundary.SetInputData(mesh)
    triangles.SetInputConnection(boundary.GetOutputPort())
    triangles.Update()
    surface = triangles.GetOutput()
    corners = np.array(as_array(surface.GetPolys().GetConnectivityArray()), np.intp)
    points = np.array(as_array((surface if len(corners) else mesh).GetPoints().GetData()))
    return Triangles(points, corners.reshape(-1, 3), _note(mesh, head))


def _opened(path: Path) -> tuple[Any, Any, bytes]:
    """The mesh, a writer of its format, and the start of its file."""
    with path.open("rb") as file:
        head = file.read(_HEAD)
    reader, writer = _legacy(path, head) if path.suffix.lower() == ".vtk" else _xml(path, head)
    with _raising(ValueError, "VTK cannot read it"):
        reader.SetFileName(str(path))
        reader.Update()
    mesh = reader.GetOutputDataObject(0)
    if mesh is None or not mesh.IsA("vtkPointSet") or not mesh.GetNumberOfPoints():
        raise ValueError("it holds no mesh; save an image as NRRD or NIfTI")
    return mesh, writer, head


def _note(mesh: Any, head: bytes) -> str | bytes:
    stated = mesh.GetFieldData().GetAbstractArray("SPACE")
    return f"SPACE={stated.GetValue(0)}" if stated else head


def _cell_centres(mesh: Any) -> np.ndarray:
    centres = vtkCellCenters()
    centres.SetInputData(mesh)
    centres.Update()
    return np.array(as_array(centres.GetOutput().GetPoints().GetData()))


def _vector_warnings(mesh: Any) -> list[str]:
    """A warning that names the vector and tensor arrays, which are left as they are.

    A gradient, a velocity and a tensor each transform differently, and a file does not say which an
    array is.
    """
    names = [
        array.GetName()
        for arrays in (mesh.GetPointData(), mesh.GetCellData())
        for array in (arrays.GetVectors(), arrays.GetTensors())
        if array is not None and array is not _normals(arrays)
    ]
    return [f"Did not turn the vectors and tensors {abridged_list(names)}."] if names else []


def _reverse_cells(mesh: Any) -> list[str]:
    """Turn the cells inside out, and return a warning of any types whose order is not known."""

    def arrays(cells: Any) -> tuple[np.ndarray, np.ndarray]:
        return as_array(cells.GetOffsetsArray()), as_array(cells.GetConnectivityArray())

    if mesh.IsA("vtkPolyData"):
        starts, corners = arrays(mesh.GetPolys())
        # Within a cell, the corner at position i moves to first + last - i.
        first_plus_last = np.repeat(starts[:-1] + starts[1:] - 1, np.diff(starts))
        corners[:] = corners[first_plus_last - np.arange(len(corners))]
        # A strip's triangles alternate in direction, so repeating its first corner reverses them.
        if mesh.GetNumberOfStrips():
            starts, corners = arrays(mesh.GetStrips())
            longer = np.insert(corners, starts[:-1], corners[starts[:-1]])
            new = (starts + np.arange(len(starts)), longer)
            mesh.GetStrips().SetData(*(as_ids(each.astype(np.int64), deep=True) for each in new))
    elif mesh.IsA("vtkUnstructuredGrid") and mesh.GetNumberOfCells():
        starts, corners = arrays(mesh.GetCells())
        types = checks.cell_types(mesh)
        for kind, order in _MIRRORED.items():
            first = starts[:-1][types == kind, None]
            corners[first + np.arange(len(order))] = corners[first + order]
        kinds = set(types[types > 4].tolist())  # Types up to 4 are vertices and lines.
        if others := sorted(kinds - set(_MIRRORED)):
            named = abridged_list(others)
            return [f"The warp mirrors, and cells of VTK's types {named} are inside out."]
    return []


def _legacy(path: Path, head: bytes) -> tuple[Any, Any]:
    """A reader of every array, and a writer of the same title, encoding and version."""
    if not (header := re.match(rb"# vtk DataFile Version (\d)\.\d.*\n(.*?)\r?\n\s*(\w+)", head)):
        raise ValueError("it has no VTK header")
    is_binary = header[3].upper() == b"BINARY"
    checks.check_legacy(path.read_bytes(), int(header[1]), is_binary)
    reader, writer = vtkDataSetReader(), vtkDataSetWriter()
    for attribute in _ATTRIBUTES:
        getattr(reader, f"ReadAll{attribute}On")()
    writer.SetHeader(header[2].decode(errors="replace"))
    writer.SetFileVersion(42 if int(header[1]) < 5 else 51)
    if is_binary:
        writer.SetFileTypeToBinary()
    return reader, writer


def _xml(path: Path, head: bytes) -> tuple[Any, Any]:
    checks.check_xml(path.read_bytes())
    kind = "PolyData" if path.suffix.lower() == ".vtp" else "UnstructuredGrid"
    reader, writer = (getattr(vtkIOXML, f"vtkXML{kind}{e}")() for e in ("Reader", "Writer"))
    if b"compressor" not in head:
        writer.SetCompressorTypeToNone()
    if b'format="ascii"' in head:
        writer.SetDataModeToAscii()
    return reader, writer


def _normals(arrays: Any) -> Any:
    found = arrays.GetNormals() or arrays.GetArray("Normals")
    return found if found and found.GetNumberOfComponents() == 3 else None


@contextmanager
def _raising(error: type[Exception], what: str) -> Iterator[None]:
    """Raise what VTK reports. VTK itself only prints it, and goes on with half a mesh."""
    usual, window = core.vtkOutputWindow.GetInstance(), core.vtkStringOutputWindow()
    core.vtkOutputWindow.SetInstance(window)
    core.vtkLogger.SetStderrVerbosity(core.vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        core.vtkLogger.SetStderrVerbosity(core.vtkLogger.VERBOSITY_INFO)
        core.vtkOutputWindow.SetInstance(usual)
    if said := window.GetOutput().strip():
        first = said.split("\n\n")[0].splitlines()[-1]
        raise error(f"{what}: {re.sub(r'^.*?[0-9a-fA-F][)]: ', '', first)}")
