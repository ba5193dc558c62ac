"""VTK's own meshes: .vtk, .vtp and .vtu."""

import warnings
from pathlib import Path

import numpy as np

from itk_transforms.files.meshes.mesh import spaces_in
from itk_transforms.files.vtk import process
from itk_transforms.files.vtk.geometry import Geometry, Moved
from itk_transforms.workflows.carry.context import CarryContext


def carry(path: Path, output: Path, context: CarryContext) -> None:
    def move(mesh: Geometry) -> Moved:
        with np.errstate(invalid="ignore"):  # Some patterns of bits are a NaN that signals.
            points = mesh.points.astype(float)
        mapper = context.mapper_for(points, spaces_in(mesh.note))
        return Moved(
            mapper(points).astype(mesh.points.dtype if mesh.points.dtype.kind == "f" else float),
            [mapper.normals(normals, at) for normals, at in mesh.normals],
            mapper.mirrors(points),
        )

    for message in process.rewrite(path, output, move):
        warnings.warn(message, stacklevel=2)
