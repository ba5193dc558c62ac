"""PLY, STL and OBJ, whose numbers are replaced where they stand.

The libraries that read these formats drop or rebuild what they do not know: properties of vertices
and faces, groups, materials, the order of vertices. Here every other byte is copied.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from itk_transforms.files.carry.passage import PHYSICAL, Passage
from itk_transforms.files.carry.route import scaled_like
from itk_transforms.points.arrays import Bools, Floats

_PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4"}
_PLY_TYPES |= {"uint": "u4", "float": "f4", "double": "f8"}
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_STL_HEADER = 84  # bytes, of which the last four count the facets
_COMMENTS = 2**12  # bytes at the start of a text, in which its space may be noted
_BLOCK = 2**20  # bytes of text that are parsed at once
_CORNER = re.compile(rb"\s(-?\d+)/-?\d*/(-?\d+)")  # of an OBJ's face: its vertex and its normal
_NUMBER = b"%.9g"  # keeps every digit of a 32-bit float


def spaces_in(comment: str | bytes | bytearray) -> tuple[str, ...]:
    """Slicer notes the space in a mesh's header. Other programs say nothing."""
    text = comment if isinstance(comment, str) else comment.decode("latin-1")
    stated = re.search(r"SPACE=(LPS|RAS)", text)
    return (stated[1].lower(),) if stated else PHYSICAL


def carry_ply(path: Path, output: Path, passage: Passage) -> None:
    content = bytearray(path.read_bytes())
    if not (header := re.match(rb"ply\s.*?end_header *\r?\n", content, re.DOTALL)):
        raise ValueError("it has no PLY header")
    text = header[0].decode("latin-1")
    first, *_ = re.split(r"\nelement ", text)[1:]
    element, count = first.split()[0], int(first.split()[1])
    properties = re.findall(r"\nproperty +(\S+) +(\S+)", first)
    if element != "vertex" or any(kind == "list" for kind, _ in properties):
        raise ValueError("expected its vertices first, with no list among their properties")
    names, is_text = [name for _, name in properties], "format ascii" in text
    wanted = ["x", "y", "z"] + ["nx", "ny", "nz"] * ("nx" in names)
    if is_text:
        *lines, rest = bytes(content[header.end() :]).split(b"\n", count)
        columns = [names.index(name) for name in wanted]
        values = np.loadtxt(lines, usecols=columns, ndmin=2)
    else:
        order: Literal["<", ">"] = ">" if "binary_big_endian" in text else "<"
        fields = [(n, np.dtype(_PLY_TYPES.get(t, t)).newbyteorder(order)) for t, n in properties]
        if len(content) < header.end() + count * np.dtype(fields).itemsize:
            raise ValueError("it ends before its vertices do")
        vertices = np.frombuffer(content, fields, count, header.end())
        if vertices.dtype["x"].kind != "f":
            raise ValueError("its coordinates are integers, which cannot hold the new ones")
        values = structured_to_unstructured(vertices[wanted], float)
    points = values[:, :3]
    route = passage.route(points, spaces_in(text))
    new = [*route(points).T, *(route.normals(values[:, 3:], points).T if wanted[3:] else ())]
    if is_text:
        end = b"\r\n" if lines[0].endswith(b"\r") else b"\n"
        with output.open("wb") as file:
            file.write(header[0])
            for line, numbers in zip(lines, np.transpose(new), strict=True):
                cells = line.split()
                for column, number in zip(columns, numbers.tolist(), strict=True):
                    cells[column] = _NUMBER % number
                file.write(b" ".join(cells) + end)
            file.write(rest)
    else:
        for name, column in zip(wanted, new, strict=True):
            vertices[name] = column
        output.write_bytes(content)


def carry_stl(path: Path, output: Path, passage: Passage) -> None:
    content = bytearray(path.read_bytes())
    count = int.from_bytes(content[_STL_HEADER - 4 : _STL_HEADER], "little")
    if is_binary := 0 <= len(content) - _STL_HEADER - count * _FACET.itemsize < _FACET.itemsize:
        facets = np.frombuffer(content, _FACET, count, _STL_HEADER)
        points, normals = facets["corners"].reshape(-1, 3).astype(float), facets["normal"]
    elif b"endsolid" in content[-1024:].lower():
        form = _Form.of(path, rb"(?i:\b(?:vertex|facet\s+normal))")
        triples = form.triples.reshape(-1, 4, 3)
        points, normals = triples[:, 1:].reshape(-1, 3), triples[:, 0]
    else:
        raise ValueError("it is not a whole STL file")
    corners = passage.route(points, spaces_in(content[:256]))(points).reshape(-1, 3, 3)
    sides = corners[:, 1:] - corners[:, :1]
    normals = scaled_like(np.cross(sides[:, 0], sides[:, 1]), normals)
    if is_binary:
        facets["corners"], facets["normal"] = corners, normals
        output.write_bytes(content)
    else:
        triples[:, 0], triples[:, 1:] = normals, corners
        form.write(output)


def carry_obj(path: Path, output: Path, passage: Passage) -> None:
    form = _Form.of(path, rb"\n[ \t]*vn?")
    triples, is_normal = form.triples, form.is_normal
    if is_normal.all():
        raise ValueError("it holds no vertices of a Wavefront OBJ")
    points, normals = triples[~is_normal], triples[is_normal]
    route = passage.route(points, spaces_in(form.blocks[0][0][:_COMMENTS]))
    triples[~is_normal] = route(points)
    if len(normals):
        triples[is_normal] = route.normals(normals, _sites(form, points, len(normals)))
    form.write(output)


def _sites(form: _Form, points: Floats, count: int) -> Floats:
    """Where each of an OBJ's normals stands: amid the corners that use it."""
    ends = (b"\n".join(block[:_COMMENTS].splitlines()[:-1]) for block, _ in form.blocks[1:])
    sample = _CORNER.findall(b"\n".join([form.blocks[0][0], *ends]))
    if count == len(points) and all(vertex == normal for vertex, normal in sample):
        return points  # They are numbered alike, as most programs write them.
    sums, uses = np.zeros((count, 3)), np.zeros((count, 1))
    for block, _ in form.blocks:
        vertex, normal = np.array(_CORNER.findall(block), np.intp).reshape(-1, 2).T - 1
        if (vertex < 0).any() or (normal < 0).any():
            raise ValueError("its faces count backwards, so its normals cannot be placed")
        np.add.at(sums, normal, points[vertex])
        np.add.at(uses, normal, 1)
    return np.where(uses, sums / np.maximum(uses, 1), points.mean(axis=0))


@dataclass(frozen=True)
class _Form:
    """A text file with blanks in place of the three numbers that follow each of some keywords."""

    blocks: list[tuple[bytes, int]]  # each after a line break, with how many triples it takes
    triples: Floats
    is_normal: Bools  # for each triple: whether its keyword has an n, as OBJ's vn has

    @classmethod
    def of(cls, path: Path, keyword: bytes) -> _Form:
        pattern = re.compile(rb"(%b[ \t]+)(\S+[ \t]+\S+[ \t]+\S+)" % keyword)
        blocks, triples, is_normal = [], [np.empty((0, 3))], []
        with path.open("rb") as file:
            while block := file.read(_BLOCK) + file.readline():
                pieces = pattern.split(b"\n" + block.replace(b"%", b"%%"))
                if found := pieces[2::3]:
                    triples.append(np.loadtxt(found, ndmin=2))
                    is_normal += [ord("n") in word for word in pieces[1::3]]
                    pieces[2::3] = [b" ".join([_NUMBER] * 3)] * len(found)
                blocks.append((b"".join(pieces), len(found)))
        return cls(blocks, np.vstack(triples), np.array(is_normal, bool))

    def write(self, output: Path) -> None:
        parts = np.split(self.triples, np.cumsum([count for _, count in self.blocks])[:-1])
        with output.open("wb") as file:
            for (block, _), part in zip(self.blocks, parts, strict=True):
                file.write(block[1:] % tuple(part.ravel().tolist()))
