"""GIFTI surfaces, which are RAS, read and written by nibabel."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from itk_transforms.files.meshes import gifti
from itk_transforms.workflows.carry.passage import Passage


def carry_gifti(path: Path, output: Path, passage: Passage) -> None:
    image = gifti.parsed(path)
    for surface in image.get_arrays_from_intent("pointset"):
        scanner = gifti.to_scanner(surface)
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
