"""GIFTI surfaces, which are RAS, read by nibabel."""

import re
import zlib
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np

from itk_transforms.files.meshes.mesh import NO_TRIANGLES, Mesh
from itk_transforms.points.transforms.affine import Affine

# A volume's axes (columns) in FreeSurfer's surface space, whichever way they truly point.
_SURFACE_AXES = np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]])


def parsed(path: Path) -> Any:
    """nibabel's image, which holds at least one set of points."""
    from nibabel.gifti.gifti import GiftiImage  # slow to import

    if re.search(rb'Dimensionality="\s*\d{2}', path.read_bytes()):  # nibabel counts up to it.
        raise ValueError("it announces an array of more dimensions than GIFTI allows")
    try:
        image = GiftiImage.from_filename(path)
    except (ExpatError, zlib.error, AssertionError) as error:
        raise ValueError(f"it is not a whole GIFTI file: {error}") from None
    if not image.get_arrays_from_intent("pointset"):
        raise ValueError("it holds values for a surface's vertices, which need no carrying")
    return image


def read_gifti(path: Path) -> Mesh:
    image = parsed(path)
    points, faces = map(image.get_arrays_from_intent, ("pointset", "triangle"))
    vertices = to_scanner(points[0]).map(points[0].data.astype(float))
    return Mesh(vertices, faces[0].data.astype(np.intp) if faces else NO_TRIANGLES, ("ras",))


def to_scanner(surface: Any) -> Affine:
    """The map from a surface's coordinates to the scanner's RAS.

    FreeSurfer's surfaces are centred on their volume, and their metadata say where that lies. For
    any other surface it is the identity.
    """
    matrix = np.eye(4)
    if "VolGeomC_R" in surface.meta and not (surface.coordsys and surface.coordsys.dataspace):
        matrix[:3] = [[surface.meta[f"VolGeom{axis}_{to}"] for axis in "XYZC"] for to in "RAS"]
        matrix[:3, :3] = matrix[:3, :3] @ _SURFACE_AXES.T
    return Affine(matrix)
