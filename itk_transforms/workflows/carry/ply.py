"""PLY, whose numbers are replaced where they stand, since libraries drop unknown properties."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from itk_transforms.files.meshes import ply_faces
from itk_transforms.files.meshes.mesh import spaces_in
from itk_transforms.files.meshes.ply import Ply
from itk_transforms.files.meshes.template import NUMBER
from itk_transforms.points.arrays import Floats
from itk_transforms.workflows.carry.context import CarryContext

_NORMALS = ["nx", "ny", "nz"], ["normal_x", "normal_y", "normal_z"]  # The second are PCL's.
_LINES = 2**14  # that are written at once


def carry(path: Path, output: Path, context: CarryContext) -> None:
    ply = Ply.of(path)
    normal_names = next((names for names in _NORMALS if names[0] in ply.names), [])
    wanted = ["x", "y", "z", *normal_names]
    points, normals = np.hsplit(ply.values(wanted), [3])
    mapper = context.mapper_for(points, spaces_in(ply.header))
    new = list(mapper(points).T)
    if normals.size:
        new.extend(mapper.normals(normals, points).T)
    mirrors = mapper.mirrors(points)
    if ply.is_text:
        lines, rest = ply.lines
        columns = dict(zip(map(ply.names.index, wanted), new, strict=True))
        with output.open("wb") as file:
            file.write(ply.content[: len(ply.header)])
            file.writelines(_rewritten(lines, len(ply.names), columns))
            file.write(ply_faces.reversed_in_text(rest, ply.header) if mirrors else rest)
    else:
        vertices, end = ply.records
        for name, column in zip(wanted, new, strict=True):
            vertices[name] = column
        if mirrors:
            ply_faces.reverse_in_binary(ply.content, end, ply.header)
        output.write_bytes(ply.content)


def _rewritten(lines: list[bytes], width: int, new: dict[int, Floats]) -> Iterator[bytes]:
    """Lines of so many words, with new numbers in some columns."""
    end = b"\r\n" if lines[0].endswith(b"\r") else b"\n"
    template = b" ".join(NUMBER if column in new else b"%b" for column in range(width)) + end
    for start in range(0, len(lines), _LINES):
        some = lines[start : start + _LINES]
        words: list[object] = [*b" ".join(some).split()]
        if len(words) != width * len(some):
            raise ValueError(f"expected {width} numbers on the line of each vertex")
        for column, numbers in new.items():
            words[column::width] = numbers[start : start + _LINES].tolist()
        yield template * len(some) % tuple(words)
