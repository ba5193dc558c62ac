"""PLY, whose numbers are replaced where they stand: libraries drop properties that they lack."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from itk_transforms.points.arrays import Floats
from itk_transforms.workflows.carry import ply_faces
from itk_transforms.workflows.carry.passage import Passage
from itk_transforms.workflows.carry.surfaces import NUMBER, spaces_in

_NORMALS = ["nx", "ny", "nz"], ["normal_x", "normal_y", "normal_z"]  # The second are PCL's.
_LINES = 2**14  # that are written at once


def carry(path: Path, output: Path, passage: Passage) -> None:
    content = bytearray(path.read_bytes())
    if not (header := re.match(rb"ply\s.*?end_header *\r?\n", content, re.DOTALL)):
        raise ValueError("it has no PLY header")
    text = header[0].decode("latin-1")
    count, vertex = _vertex_element(text)
    names = list(vertex.names or ())
    wanted = ["x", "y", "z", *next((each for each in _NORMALS if each[0] in names), [])]
    if not all(name in names and vertex[name].kind == "f" for name in wanted):
        raise ValueError(f"expected vertices with {', '.join(wanted)} as floating-point numbers")

    def moved(values: Floats) -> tuple[list[Floats], bool]:
        """The new columns, and whether the faces must be reversed."""
        points, normals = values[:, :3], values[:, 3:]
        route = passage.route(points, spaces_in(text))
        new = [*route(points).T, *(route.normals(normals, points).T if normals.size else ())]
        return new, route.mirrors(points)

    if re.search(r"\nformat +ascii", text):
        lines = bytes(content[header.end() :]).split(b"\n", count)
        if len(lines) < count or not lines[count - 1].strip():
            raise ValueError("it ends before its vertices do")
        rest = b"".join(lines[count:])
        ply_faces.check_text(rest, text)
        columns = list(map(names.index, wanted))
        new, mirrors = moved(np.loadtxt(lines[:count], usecols=columns, ndmin=2, comments=None))
        with output.open("wb") as file:
            file.write(header[0])
            file.writelines(
                _rewritten(lines[:count], len(names), dict(zip(columns, new, strict=True)))
            )
            file.write(ply_faces.reversed_in_text(rest, text) if mirrors else rest)
    else:
        if len(content) < header.end() + count * vertex.itemsize:
            raise ValueError("it ends before its vertices do")
        vertices = np.frombuffer(content, vertex, count, header.end())
        ply_faces.check_binary(content, header.end() + vertices.nbytes, text)
        new, mirrors = moved(structured_to_unstructured(vertices[wanted], float))
        for name, column in zip(wanted, new, strict=True):
            vertices[name] = column
        if mirrors:
            ply_faces.reverse_in_binary(content, header.end() + vertices.nbytes, text)
        output.write_bytes(content)


def _vertex_element(header: str) -> tuple[int, np.dtype]:
    """How many vertices there are, and the type of one."""
    name, count, properties = ply_faces.elements(header)[0]
    if name != "vertex" or any(each.counter for each in properties):
        raise ValueError("expected its vertices first, with no list among their properties")
    if count < 1:
        raise ValueError("it holds no vertices")
    return count, np.dtype([(each.name, each.dtype) for each in properties])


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
