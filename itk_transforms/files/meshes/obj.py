"""Wavefront OBJ."""

import re
from pathlib import Path

import numpy as np

from itk_transforms.files.meshes.mesh import NO_TRIANGLES, Mesh, fans, spaces_in
from itk_transforms.files.meshes.template import Template
from itk_transforms.points.arrays import Ints

COMMENTS = 2**12  # bytes at the start of a text, in which its space may be noted
FACE = re.compile(rb"([\r\n][ \t]*f[ \t]+)((?:\\\r?\n|[^#\r\n])*[^#\s])")  # and its corners
_CUT_FACE = re.compile(rb"[\r\n]f(?:[ \t]+\S+){0,2}[ \t]*\Z")  # with too few corners
_KEYWORD = rb"[\r\n](?:\xef\xbb\xbf)?[ \t]*vn?"  # at a line's start, or a byte-order mark
_ELEMENT = re.compile(rb"[\r\n](?:\xef\xbb\xbf)?[ \t]*([vf])[ \t]")


def parsed(path: Path) -> tuple[Template, tuple[str, ...]]:
    """The file with its vertices and normals, and the spaces that they may be in."""
    template = Template.of(path, _KEYWORD)
    if template.is_normal.all():
        raise ValueError("it holds no vertices of a Wavefront OBJ")
    if _CUT_FACE.search(template.blocks[-1][0][-1024:]):
        raise ValueError("it ends before its last face does")
    return template, spaces_in(template.blocks[0][0][:COMMENTS])


def read_obj(path: Path) -> Mesh:
    template, spaces = parsed(path)
    text = b"".join(block for block, _ in template.blocks).replace(b"\\\n\n", b"\\\n")
    return Mesh(template.triples[~template.is_normal], _triangles(text), spaces)


def _triangles(text: bytes) -> Ints:
    """The faces as triangles. OBJ counts vertices from 1, or backwards with negative numbers."""
    if not (faces := [face[2] for face in FACE.finditer(text)]):
        return NO_TRIANGLES
    line = re.sub(rb"/\S*|\\\s+", b" ", b" 0 ".join([*faces, b""]))  # A 0 ends each face.
    numbers = np.fromstring(b"" if re.search(rb"[^-\d\s]", line) else line, np.intp, sep=" ")
    lengths = np.diff(np.flatnonzero(numbers == 0), prepend=-1) - 1
    if len(lengths) != len(faces):
        raise ValueError("its faces are not lists of vertices, counted from 1")
    corners = numbers[numbers != 0]
    if (corners < 0).any():
        is_vertex = np.array(_ELEMENT.findall(text)) == b"v"
        vertices_before = np.repeat(is_vertex.cumsum()[~is_vertex], lengths)
        corners = np.where(corners < 0, corners + vertices_before + 1, corners)
    return fans(corners - 1, lengths)
