"""GIFTI surfaces, which are RAS, read and written by nibabel."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from itk_transforms.files.meshes import gifti
from itk_transforms.workflows.carry.context import CarryContext


def carry_gifti(path: Path, output: Path, context: CarryContext) -> None:
    image = gifti.parsed(path)
    for surface in image.get_arrays_from_intent("pointset"):
        scanner = gifti.to_scanner(surface)
        points = scanner.map(surface.data.astype(float))
        mapper = context.mapper_for(points, ("ras",))
        old, back = surface.data, scanner.inverted()
        surface.data = back.map(mapper(points)).astype(np.float32)
    mapper = replace(mapper, transform=back @ mapper.transform @ scanner)
    for vectors in image.get_arrays_from_intent("vector"):  # which GIFTI uses for normals
        if vectors.data.shape == old.shape:
            vectors.data = mapper.normals(vectors.data, old).astype(np.float32)
    if mapper.mirrors(old.astype(float)):
        for faces in image.get_arrays_from_intent("triangle"):
            faces.data = faces.data[:, ::-1]
    image.to_filename(output, mode="force")
