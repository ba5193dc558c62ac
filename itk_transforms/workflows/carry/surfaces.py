"""STL and OBJ, whose numbers are replaced where they stand.

The libraries that read these formats drop or rebuild what they do not know: groups, materials, the
order of vertices. Here every other byte is copied.
"""

import re
from pathlib import Path

import numpy as np

from itk_transforms.files.meshes import obj
from itk_transforms.files.meshes.stl import Stl
from itk_transforms.files.meshes.template import Template
from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel
from itk_transforms.workflows.carry.context import CarryContext
from itk_transforms.workflows.carry.mapper import scaled_like

_FACETS = 2**13  # whose intermediate results fit the cache
_CORNER = re.compile(rb"\s(-?\d+)/-?\d*/(-?\d+)")  # of an OBJ's face: its vertex and its normal


def carry_stl(path: Path, output: Path, context: CarryContext) -> None:
    stl = Stl.of(path)
    corners, normals = stl.corners, stl.normals
    points = corners.astype(float, "C").reshape(-1, 3)
    mapper = context.mapper_for(points, stl.spaces)
    moved = mapper(points).reshape(-1, 3, 3)
    if mapper.mirrors(points):
        moved = moved[:, ::-1]

    def replace(start: int) -> None:
        rows = slice(start, start + _FACETS)
        a, b, c = moved[rows].swapaxes(0, 1)
        corners[rows] = moved[rows]
        normals[rows] = scaled_like(np.cross(b - a, c - a), normals[rows])

    list(in_parallel(replace, range(0, len(moved), _FACETS)))
    stl.write(output)


def carry_obj(path: Path, output: Path, context: CarryContext) -> None:
    template, spaces = obj.parsed(path)
    triples, is_normal = template.triples, template.is_normal
    points, normals = triples[~is_normal], triples[is_normal]
    mapper = context.mapper_for(points, spaces)
    triples[~is_normal] = mapper(points)
    if len(normals):
        places = _places_of_normals(template, points, len(normals))
        triples[is_normal] = mapper.normals(normals, places)
    if mapper.mirrors(points):
        template.blocks[:] = [(obj.FACE.sub(_reversed, text), n) for text, n in template.blocks]
    template.write(output)


def _reversed(face: re.Match[bytes]) -> bytes:
    return face[1] + b" ".join(face[2].replace(b"\\", b" ").split()[::-1])


def _places_of_normals(template: Template, points: Floats, count: int) -> Floats:
    """Where each of an OBJ's normals stands: amid the corners that use it."""
    ends = (b"\n".join(block[: obj.COMMENTS].splitlines()[:-1]) for block, _ in template.blocks[1:])
    sample = _CORNER.findall(b"\n".join([template.blocks[0][0], *ends]))
    if count == len(points) and all(vertex == normal for vertex, normal in sample):
        return points  # They are numbered alike, as most programs write them.
    sums, uses = np.zeros((count, 3)), np.zeros((count, 1))
    for block, _ in template.blocks:
        vertex, normal = np.array(_CORNER.findall(block), np.intp).reshape(-1, 2).T - 1
        if (vertex < 0).any() or (normal < 0).any():
            raise ValueError("its faces count backwards, so its normals cannot be placed")
        np.add.at(sums, normal, points[vertex])
        np.add.at(uses, normal, 1)
    return np.where(uses, sums / np.maximum(uses, 1), points.mean(axis=0))
