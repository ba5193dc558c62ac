"""GIFTI surfaces, which are RAS, read and written by nibabel."""

import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np

from itk_transforms.points.transforms.affine import Affine
from itk_transforms.workflows.carry.passage import Passage

# A volume's axes (columns) in FreeSurfer's surface space, whichever way they truly point.
_SURFACE_AXES = np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]])


def carry_gifti(path: Path, output: Path, passage: Passage) -> None:
    from nibabel.gifti.gifti import GiftiImage  # slow to import

    if re.search(rb'Dimensionality="\s*\d{2}', path.read_bytes()):  # nibabel counts up to it.
        raise ValueError("it announces an array of more dimensions than GIFTI allows")
    try:
        image = GiftiImage.from_filename(path)
    except (ExpatError, zlib.error, AssertionError) as error:
        raise ValueError(f"it is not a whole GIFTI file: {error}") from None
    if not (surfaces := image.get_arrays_from_intent("pointset")):
        raise ValueError("it holds values for a surface's vertices, which need no carrying")
    for surface in surfaces:
        scanner = _to_scanner(surface)
        points = scanner.map(surface.data.astype(float))
        route = passage.route(points, ("ras",))
        old, back = surface.data, scanner.inverted()
        surface.data = back.map(route(points)).astype(np.float32)
    route = replace(route, transform=back @ route.transform @ scanner)
    for vectors in image.get_arrays_from_intent("vector"):  # which GIFTI uses for normals
        if vectors.data.shape == old.shape:
            vectors.data = route.normals(vectors.data, old).astype(np.float32)
    if route.mirrors(old.astype(float)):
        for faces in image.get_arrays_from_intent("triangle"):
            faces.data = faces.data[:, ::-1]
    image.to_filename(output, mode="force")


def _to_scanner(surface: Any) -> Affine:
    """FreeSurfer's surfaces are centred on their volume, whose place their metadata give."""
    matrix = np.eye(4)
    if "VolGeomC_R" in surface.meta and not (surface.coordsys and surface.coordsys.dataspace):
        matrix[:3] = [[surface.meta[f"VolGeom{axis}_{to}"] for axis in "XYZC"] for to in "RAS"]
        matrix[:3, :3] = matrix[:3, :3] @ _SURFACE_AXES.T
    return Affine(matrix)
