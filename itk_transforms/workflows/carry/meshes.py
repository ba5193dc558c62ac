"""VTK's own meshes, .vtk, .vtp and .vtu, read and written by VTK."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.extras import extra
from itk_transforms.wording import listed
from itk_transforms.workflows.carry import vtk_checks
from itk_transforms.workflows.carry.passage import Passage
from itk_transforms.workflows.carry.surfaces import spaces_in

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


def carry(path: Path, output: Path, passage: Passage) -> None:
    with extra("carry"):
        from vtkmodules.util.numpy_support import numpy_to_vtk
        from vtkmodules.util.numpy_support import vtk_to_numpy as as_array
        from vtkmodules.vtkFiltersCore import vtkCellCenters

    with path.open("rb") as file:
        head = file.read(_HEAD)
    reader, writer = _legacy(path, head) if path.suffix.lower() == ".vtk" else _xml(path, head)
    with _raising(ValueError, "VTK cannot read it"):
        reader.SetFileName(str(path))
        reader.Update()
    mesh = reader.GetOutputDataObject(0)
    if mesh is None or not mesh.IsA("vtkPointSet") or not mesh.GetNumberOfPoints():
        raise ValueError("it holds no mesh; save an image as NRRD or NIfTI")
    vtk_checks.check_mesh(mesh)
    _warn_of_directions(mesh)
    stored = as_array(mesh.GetPoints().GetData())
    points, stated = stored.astype(float), mesh.GetFieldData().GetAbstractArray("SPACE")
    route = passage.route(points, spaces_in(f"SPACE={stated.GetValue(0)}" if stated else head))
    if (normals := _normals(mesh.GetPointData())) is not None:
        as_array(normals)[:] = route.normals(as_array(normals), points)
    if (normals := _normals(mesh.GetCellData())) is not None:
        centres = vtkCellCenters()
        centres.SetInputData(mesh)
        centres.Update()
        at = as_array(centres.GetOutput().GetPoints().GetData())
        as_array(normals)[:] = route.normals(as_array(normals), at)
    moved = route(points).astype(stored.dtype if stored.dtype.kind == "f" else float)
    mesh.GetPoints().SetData(numpy_to_vtk(moved))
    if route.mirrors(points):
        _reverse_cells(mesh)
    with _raising(OSError, f"VTK cannot write {output.name}"):
        writer.SetFileName(str(output))
        writer.SetInputData(mesh)
        writer.Write()


def _warn_of_directions(mesh: Any) -> None:
    """A gradient, a velocity and a diffusion tensor each turn in their own way."""
    names = [
        array.GetName()
        for arrays in (mesh.GetPointData(), mesh.GetCellData())
        for array in (arrays.GetVectors(), arrays.GetTensors())
        if array is not None and array is not _normals(arrays)
    ]
    if names:
        warnings.warn(f"Did not turn the vectors and tensors {listed(names)}.", stacklevel=2)


def _reverse_cells(mesh: Any) -> None:
    from vtkmodules.util.numpy_support import numpy_to_vtkIdTypeArray as as_ids
    from vtkmodules.util.numpy_support import vtk_to_numpy as as_array

    def arrays(cells: Any) -> tuple[np.ndarray, np.ndarray]:
        return as_array(cells.GetOffsetsArray()), as_array(cells.GetConnectivityArray())

    if mesh.IsA("vtkPolyData"):
        starts, corners = arrays(mesh.GetPolys())
        sums = np.repeat(starts[:-1] + starts[1:] - 1, np.diff(starts))  # of its two ends' places
        corners[:] = corners[sums - np.arange(len(corners))]
        if mesh.GetNumberOfStrips():  # Their triangles alternate, so one more turns them all.
            starts, corners = arrays(mesh.GetStrips())
            longer = np.insert(corners, starts[:-1], corners[starts[:-1]])
            new = (starts + np.arange(len(starts)), longer)
            mesh.GetStrips().SetData(*(as_ids(each.astype(np.int64), deep=True) for each in new))
    elif mesh.IsA("vtkUnstructuredGrid") and mesh.GetNumberOfCells():
        starts, corners = arrays(mesh.GetCells())
        types = vtk_checks.cell_types(mesh)
        if others := sorted({kind for kind in set(types.tolist()) if kind > 4} - set(_MIRRORED)):
            message = f"The warp mirrors, and cells of VTK's types {listed(others)} are inside out."
            warnings.warn(message, stacklevel=2)  # Types up to 4 are vertices and lines.
        for kind, order in _MIRRORED.items():
            first = starts[:-1][types == kind, None]
            corners[first + np.arange(len(order))] = corners[first + order]


def _legacy(path: Path, head: bytes) -> tuple[Any, Any]:
    """A reader of every array, and a writer of the same title, encoding and version."""
    from vtkmodules.vtkIOLegacy import vtkDataSetReader, vtkDataSetWriter

    if not (header := re.match(rb"# vtk DataFile Version (\d)\.\d.*\n(.*?)\r?\n\s*(\w+)", head)):
        raise ValueError("it has no VTK header")
    is_binary = header[3].upper() == b"BINARY"
    vtk_checks.check_legacy(path.read_bytes(), int(header[1]), is_binary)
    reader, writer = vtkDataSetReader(), vtkDataSetWriter()
    for attribute in _ATTRIBUTES:
        getattr(reader, f"ReadAll{attribute}On")()
    writer.SetHeader(header[2].decode(errors="replace"))
    writer.SetFileVersion(42 if int(header[1]) < 5 else 51)
    if is_binary:
        writer.SetFileTypeToBinary()
    return reader, writer


def _xml(path: Path, head: bytes) -> tuple[Any, Any]:
    from vtkmodules import vtkIOXML

    vtk_checks.check_xml(path.read_bytes())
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
    """VTK only prints what goes wrong, and goes on with half a mesh."""
    from vtkmodules import vtkCommonCore as core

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
