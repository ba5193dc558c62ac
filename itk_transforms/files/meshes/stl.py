"""STL, in binary or in text."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from itk_transforms.files.meshes.mesh import Mesh, spaces_in
from itk_transforms.files.meshes.template import Template
from itk_transforms.points.arrays import Floats

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_HEADER = 84  # bytes, of which the last four count the facets
_KEYWORD = rb"(?i:\b(?:vertex(?=\s+[-+.\d])|facet\s+normal))"  # A solid's name may have one.
_END = re.compile(rb"endsolid[^\r\n]*[\s\0\x1a]*\Z", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Stl:
    """Each facet's corners, (M, 3, 3), and its normal: views of the `content` that is written."""

    content: bytearray | Template
    corners: Floats
    normals: Floats
    spaces: tuple[str, ...]

    @classmethod
    def of(cls, path: Path) -> Stl:
        content = bytearray(path.read_bytes())
        count = int.from_bytes(content[_HEADER - 4 : _HEADER], "little")
        spaces = spaces_in(content[:256])
        spare_bytes = len(content) - _HEADER - count * _FACET.itemsize
        is_binary = 0 <= spare_bytes < _FACET.itemsize
        if is_binary:
            facets = np.frombuffer(content, _FACET, count, _HEADER)
            return cls(content, facets["corners"], facets["normal"], spaces)
        if not _END.search(content[-1024:]):
            raise ValueError("it is not a whole STL file")
        template = Template.of(path, _KEYWORD)
        triples = template.triples.reshape(-1, 4, 3)
        return cls(template, triples[:, 1:], triples[:, 0], spaces)

    def write(self, output: Path) -> None:
        if isinstance(self.content, Template):
            self.content.write(output)
        else:
            output.write_bytes(self.content)


def read_stl(path: Path) -> Mesh:
    stl = Stl.of(path)
    vertices = stl.corners.astype(float, "C").reshape(-1, 3)
    return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3), stl.spaces)
