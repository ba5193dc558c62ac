"""STL and OBJ, whose numbers are replaced where they stand.

The libraries that read these formats drop or rebuild what they do not know: groups, materials, the
order of vertices. Here every other byte is copied.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from itk_transforms.files.landmarks.spaces import PHYSICAL
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.threads import in_parallel
from itk_transforms.workflows.carry.passage import Passage
from itk_transforms.workflows.carry.route import scaled_like

NUMBER = b"%.9g"  # keeps every digit of a 32-bit float
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_FACETS = 2**13  # whose intermediate results fit the cache
_STL_HEADER = 84  # bytes, of which the last four count the facets
_COMMENTS = 2**12  # bytes at the start of a text, in which its space may be noted
_BLOCK = 2**20  # bytes of text that are parsed at once
_STL_KEYWORD = rb"(?i:\b(?:vertex(?=\s+[-+.\d])|facet\s+normal))"  # A solid's name may have one.
_STL_END = re.compile(rb"endsolid[^\r\n]*[\s\0\x1a]*\Z", re.IGNORECASE)
_OBJ_CUT_FACE = re.compile(rb"[\r\n]f(?:[ \t]+\S+){0,2}[ \t]*\Z")  # with too few corners
_OBJ_KEYWORD = rb"[\r\n](?:\xef\xbb\xbf)?[ \t]*vn?"  # at a line's start, or a byte-order mark
_CORNER = re.compile(rb"\s(-?\d+)/-?\d*/(-?\d+)")  # of an OBJ's face: its vertex and its normal
_FACE = re.compile(rb"([\r\n][ \t]*f[ \t]+)((?:\\\r?\n|[^#\r\n])*[^#\s])")  # and its corners


def spaces_in(comment: str | bytes | bytearray) -> tuple[str, ...]:
    """Slicer notes the space in a mesh's header. Other programs say nothing."""
    text = comment if isinstance(comment, str) else comment.decode("latin-1")
    stated = re.search(r"SPACE=(LPS|RAS)", text)
    return (stated[1].lower(),) if stated else PHYSICAL


def carry_stl(path: Path, output: Path, passage: Passage) -> None:
    content = bytearray(path.read_bytes())
    count = int.from_bytes(content[_STL_HEADER - 4 : _STL_HEADER], "little")
    if is_binary := 0 <= len(content) - _STL_HEADER - count * _FACET.itemsize < _FACET.itemsize:
        facets = np.frombuffer(content, _FACET, count, _STL_HEADER)
        corners, normals = facets["corners"], facets["normal"]
    elif _STL_END.search(content[-1024:]):
        template = _Template.of(path, _STL_KEYWORD)
        triples = template.triples.reshape(-1, 4, 3)
        corners, normals = triples[:, 1:], triples[:, 0]
    else:
        raise ValueError("it is not a whole STL file")
    points = corners.astype(float, "C").reshape(-1, 3)
    route = passage.route(points, spaces_in(content[:256]))
    moved = route(points).reshape(-1, 3, 3)[:, :: -1 if route.mirrors(points) else 1]

    def replace(start: int) -> None:
        rows = slice(start, start + _FACETS)
        a, b, c = moved[rows].swapaxes(0, 1)
        corners[rows], normals[rows] = (
            moved[rows],
            scaled_like(np.cross(b - a, c - a), normals[rows]),
        )

    list(in_parallel(replace, range(0, len(moved), _FACETS)))
    if is_binary:
        output.write_bytes(content)
    else:
        template.write(output)


def carry_obj(path: Path, output: Path, passage: Passage) -> None:
    template = _Template.of(path, _OBJ_KEYWORD)
    triples, is_normal = template.triples, template.is_normal
    if is_normal.all():
        raise ValueError("it holds no vertices of a Wavefront OBJ")
    if _OBJ_CUT_FACE.search(template.blocks[-1][0][-1024:]):
        raise ValueError("it ends before its last face does")
    points, normals = triples[~is_normal], triples[is_normal]
    route = passage.route(points, spaces_in(template.blocks[0][0][:_COMMENTS]))
    triples[~is_normal] = route(points)
    if len(normals):
        places = _places_of_normals(template, points, len(normals))
        triples[is_normal] = route.normals(normals, places)
    if route.mirrors(points):
        template.blocks[:] = [(_FACE.sub(_reversed, text), n) for text, n in template.blocks]
    template.write(output)


def _reversed(face: re.Match[bytes]) -> bytes:
    return face[1] + b" ".join(face[2].replace(b"\\", b" ").split()[::-1])


def _places_of_normals(template: _Template, points: Floats, count: int) -> Floats:
    """Where each of an OBJ's normals stands: amid the corners that use it."""
    ends = (b"\n".join(block[:_COMMENTS].splitlines()[:-1]) for block, _ in template.blocks[1:])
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


@dataclass(frozen=True)
class _Template:
    """A text file with blanks in place of the three numbers that follow each of some keywords."""

    blocks: list[tuple[bytes, int]]  # each after a line break, with how many triples it takes
    triples: Floats
    is_normal: Bools  # for each triple: whether its keyword has an n, as OBJ's vn has

    @classmethod
    def of(cls, path: Path, keyword: bytes) -> _Template:
        pattern = re.compile(rb"(%b[ \t]++)(\S++(?:[ \t]++\S++){0,2}+)" % keyword)
        blocks, triples, is_normal = [], [np.empty((0, 3))], []
        letter = ord("n")
        with path.open("rb") as file:
            while block := file.read(_BLOCK) + file.readline():
                text = b"\n" + block.replace(b"%", b"%%")
                only_faces = not any(byte in block for byte in b"vVnN")  # Every keyword has one.
                pieces = [text] if only_faces else pattern.split(text)
                if found := pieces[2::3]:
                    triples.append(np.loadtxt(found, usecols=(0, 1, 2), ndmin=2))
                    is_normal += [letter in word for word in pieces[1::3]]
                    pieces[2::3] = [b" ".join([NUMBER] * 3)] * len(found)
                blocks.append((b"".join(pieces), len(found)))
        return cls(blocks, np.vstack(triples), np.array(is_normal, bool))

    def write(self, output: Path) -> None:
        parts = np.split(self.triples, np.cumsum([count for _, count in self.blocks])[:-1])
        with output.open("wb") as file:
            for (block, _), part in zip(self.blocks, parts, strict=True):
                file.write(block[1:] % tuple(part.ravel().tolist()))
