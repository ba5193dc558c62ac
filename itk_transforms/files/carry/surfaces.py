"""PLY, STL and OBJ, whose numbers are replaced where they stand.

The libraries that read these formats drop or rebuild what they do not know: properties of vertices
and faces, groups, materials, the order of vertices. Here every other byte is copied.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from itk_transforms.files.carry.passage import PHYSICAL, Passage, scaled_like
from itk_transforms.points.arrays import Floats

_PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4"}
_PLY_TYPES |= {"uint": "u4", "float": "f4", "double": "f8"}
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_STL_HEADER = 84  # bytes, of which the last four count the facets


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
        order = ">" if "binary_big_endian" in text else "<"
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
        cells = np.array([line.split() for line in lines], object)
        cells[:, columns] = np.reshape(b" ".join(_spelled(np.transpose(new))).split(), values.shape)
        end = b"\r\n" if lines[0].endswith(b"\r") else b"\n"
        content[header.end() :] = end.join([*map(b" ".join, cells.tolist()), rest])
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
        pieces = _split(rb"\b(?:vertex|facet\s+normal)", bytes(content))
        triples = _numbers(pieces[2::3]).reshape(-1, 4, 3)
        points, normals = triples[:, 1:].reshape(-1, 3), triples[:, 0]
    else:
        raise ValueError("it is not a whole STL file")
    corners = passage.route(points, spaces_in(content[:256]))(points).reshape(-1, 3, 3)
    sides = corners[:, 1:] - corners[:, :1]
    normals = scaled_like(np.cross(sides[:, 0], sides[:, 1]), normals)
    if is_binary:
        facets["corners"], facets["normal"] = corners, normals
    else:
        pieces[2::3] = _spelled(np.hstack([normals[:, None], corners]).reshape(-1, 3))
    output.write_bytes(content if is_binary else b"".join(pieces))


def carry_obj(path: Path, output: Path, passage: Passage) -> None:
    content = path.read_bytes()
    pieces = _split(rb"^[ \t]*v", content)
    if len(pieces) == 1:
        raise ValueError("it holds no vertices of a Wavefront OBJ")
    points = _numbers(pieces[2::3])
    route = passage.route(points, spaces_in(pieces[0]))
    pieces[2::3] = _spelled(route(points))
    pieces = _split(rb"^[ \t]*vn", b"".join(pieces))
    if len(pieces) > 1:
        normals = _numbers(pieces[2::3])
        pieces[2::3] = _spelled(route.normals(normals, _sites(content, points, len(normals))))
    output.write_bytes(b"".join(pieces))


def _sites(content: bytes, points: Floats, count: int) -> Floats:
    """Where each of an OBJ's normals stands: amid the corners that use it."""
    corners = np.array(re.findall(rb"\s(-?\d+)/-?\d*/(-?\d+)", content), np.intp).reshape(-1, 2)
    if (corners < 0).any():
        raise ValueError("its faces count backwards, so its normals cannot be placed")
    sums, uses = np.zeros((count, 3)), np.bincount(corners[:, 1] - 1, minlength=count)[:, None]
    np.add.at(sums, corners[:, 1] - 1, points[corners[:, 0] - 1])
    unused = points if count == len(points) else points.mean(axis=0)  # as in a cloud of points
    return np.where(uses, sums / np.maximum(uses, 1), unused)


def _split(keyword: bytes, content: bytes) -> list[bytes]:
    """The text cut so that every third piece, from the third, is the numbers after a keyword."""
    return re.split(rb"(?im)(%b[ \t]+)(\S+[ \t]+\S+[ \t]+\S+)" % keyword, content)


def _numbers(triples: Iterable[bytes]) -> Floats:
    return np.loadtxt(triples, ndmin=2)


def _spelled(rows: Floats) -> list[bytes]:
    pattern = b" ".join([b"%.9g"] * rows.shape[1]) + b"\n"
    return (pattern * len(rows) % tuple(rows.ravel().tolist())).splitlines()
