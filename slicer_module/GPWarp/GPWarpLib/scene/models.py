"""Model nodes as the library's surfaces."""

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy


def reader(model, frame):
    """A function that gives a model's mesh in the frame of the fit. Any thread may call it."""
    vertices, mesh = vertices_of(model, frame), model.GetMesh()
    if not len(vertices):
        raise ValueError(f"{model.GetName()} has no points.")
    copy, points = mesh.NewInstance(), vtk.vtkPoints()
    copy.CopyStructure(mesh)  # Without the field data, which names the space of the model's file.
    points.SetData(numpy_to_vtk(vertices, deep=True))
    copy.SetPoints(points)
    return lambda: copy


def vertices_of(model, frame, most=None):
    """Its vertices in the frame of the fit: all, or so many from all through their list."""
    if not (total := count(model)):
        return np.empty((0, 3))
    vertices = vtk_to_numpy(model.GetMesh().GetPoints().GetData())
    rows = np.linspace(0, total - 1, min(most, total)).astype(int) if most else slice(None)
    return frame.from_node(model, vertices[rows])


def stamp(model):
    """A value that changes whenever a model's vertices do."""
    modified = model.GetMesh().GetPoints().GetMTime() if count(model) else 0
    return model, modified


def count(model):
    return model.GetMesh().GetNumberOfPoints() if model.GetMesh() else 0
