"""VTK's own meshes: .vtk, .vtp and .vtu."""

import warnings
from pathlib import Path

import numpy as np

from itk_transforms.files.meshes.mesh import spaces_in
from itk_transforms.files.vtk import process
from itk_transforms.files.vtk.geometry import Geometry, Moved
from itk_transforms.workflows.carry.passage import Passage


def carry(path: Path, output: Path, passage: Passage) -> None:
    def move(mesh: Geometry) -> Moved:
        with np.errstate(invalid="ignore"):  # Some patterns of bits are a NaN that signals.
            points = mesh.points.astype(float)
        route = passage.route(points, spaces_in(mesh.note))
        return Moved(
            route(points).astype(mesh.points.dtype if mesh.points.dtype.kind == "f" else float),
            [route.normals(normals, at) for normals, at in mesh.normals],
            route.mirrors(points),
        )

    for message in process.rewrite(path, output, move):
        warnings.warn(message, stacklevel=2)
