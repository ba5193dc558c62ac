"""Stanford's polygon format, PLY (Turk, 1994): its header and its vertices, binary or text."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from itk_transforms.caching import cached_property
from itk_transforms.files.meshes import ply_faces
from itk_transforms.files.meshes.mesh import Mesh, spaces_in
from itk_transforms.points.arrays import Floats


@dataclass(frozen=True, eq=False)
class Ply:
    """A file's bytes, with `count` vertices of the type `vertex` after its header."""

    content: bytearray
    header: str
    count: int
    vertex: np.dtype

    @classmethod
    def of(cls, path: Path) -> Ply:
        content = bytearray(path.read_bytes())
        if not (header := re.match(rb"ply\s.*?end_header *\r?\n", content, re.DOTALL)):
            raise ValueError("it has no PLY header")
        text = header[0].decode("latin-1")
        return cls(content, text, *_vertex_element(text))

    @property
    def names(self) -> list[str]:
        """The names of a vertex's properties."""
        return list(self.vertex.names or ())

    @property
    def is_text(self) -> bool:
        return bool(re.search(r"\nformat +ascii", self.header))

    @cached_property
    def lines(self) -> tuple[list[bytes], bytes]:
        """For a text file, the line of each vertex, and all that follows them."""
        lines = bytes(self.content[len(self.header) :]).split(b"\n", self.count)
        if len(lines) < self.count or not lines[self.count - 1].strip():
            raise ValueError("it ends before its vertices do")
        rest = b"".join(lines[self.count :])
        ply_faces.check_text(rest, self.header)
        return lines[: self.count], rest

    @cached_property
    def records(self) -> tuple[np.ndarray, int]:
        """For a binary file, a view of the vertices, and the offset at which they end."""
        end = len(self.header) + self.count * self.vertex.itemsize
        if len(self.content) < end:
            raise ValueError("it ends before its vertices do")
        ply_faces.check_binary(self.content, end, self.header)
        return np.frombuffer(self.content, self.vertex, self.count, len(self.header)), end

    def values(self, wanted: list[str]) -> Floats:
        """These properties of each vertex."""
        if not all(name in self.names and self.vertex[name].kind == "f" for name in wanted):
            raise ValueError(
                f"expected vertices with {', '.join(wanted)} as floating-point numbers"
            )
        if self.is_text:
            columns = list(map(self.names.index, wanted))
            return np.loadtxt(self.lines[0], usecols=columns, ndmin=2, comments=None)
        return structured_to_unstructured(self.records[0][wanted], float)


def read_ply(path: Path) -> Mesh:
    ply = Ply.of(path)
    vertices = ply.values(["x", "y", "z"])
    if ply.is_text:
        triangles = ply_faces.triangles_in_text(ply.lines[1], ply.header)
    else:
        triangles = ply_faces.triangles_in_binary(ply.content, ply.records[1], ply.header)
    return Mesh(vertices, triangles, spaces_in(ply.header))


def _vertex_element(header: str) -> tuple[int, np.dtype]:
    """How many vertices there are, and the type of one."""
    name, count, properties = ply_faces.elements(header)[0]
    if name != "vertex" or any(each.length_type for each in properties):
        raise ValueError("expected its vertices first, with no list among their properties")
    if count < 1:
        raise ValueError("it holds no vertices")
    return count, np.dtype([(each.name, each.dtype) for each in properties])
