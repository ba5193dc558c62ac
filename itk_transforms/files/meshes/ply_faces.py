"""The elements of a PLY file: checking that they are whole, and reading or reversing faces."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from itk_transforms.files.meshes.mesh import NO_TRIANGLES, fans
from itk_transforms.points.arrays import Ints

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4"}
_TYPES |= {"uint": "u4", "float": "f4", "double": "f8"}
_TYPES |= {np.dtype(code).name: code for code in (*_TYPES.values(), "i8", "u8")}  # such as uint8
# The lists of a face that follow its corners, and how many numbers each has for a corner.
_PER_CORNER = {"vertex_indices": 1, "vertex_index": 1, "texcoord": 2}
_RUN = 2**12  # So many records are tested at once for having lists of the same lengths.


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    length_type: str  # the type of a list's length; empty for a single number


def elements(header: str) -> list[tuple[str, int, list[Property]]]:
    """Each element's name, its number of records, and their properties."""
    order: Literal["<", ">"] = ">" if re.search(r"\nformat +binary_big", header) else "<"

    def typed(kind: str) -> np.dtype:
        if kind not in _TYPES:
            raise ValueError(f"the type {kind!r} is not one of PLY's")
        return np.dtype(_TYPES[kind]).newbyteorder(order)

    found = []
    for text in re.split(r"\nelement ", header)[1:]:
        name, count = text.split()[:2]
        words = re.findall(r"\nproperty +(?:list +(\S+) +)?(\S+) +(\S+)", text)
        properties = [
            Property(key, typed(kind), typed(length_type).str if length_type else "")
            for length_type, kind, key in words
        ]
        if int(count) < 0 or (int(count) and not properties):
            raise ValueError(f"its element {name} has a negative count, or no properties")
        found.append((name, int(count), properties))
    return found


def check_text(text: bytes, header: str) -> None:
    """Refuse the lines that follow the vertices if they end too soon."""
    if not (others := [element for element in elements(header)[1:] if element[1]]):
        return
    text, (name, _, properties) = text.strip(), others[-1]
    words, at = text[text.rfind(b"\n") + 1 :].split(), 0
    for each in properties:
        at += 1 + (int(words[at]) if each.length_type and at < len(words) else 0)
    if at > len(words) or text.count(b"\n") + 1 < sum(count for _, count, _ in others):
        raise ValueError(f"it ends before its last {name} does")


def check_binary(content: bytearray, at: int, header: str) -> None:
    """Refuse a binary file that ends too soon. Its vertices end at the offset `at`."""
    for name, count, properties in elements(header)[1:]:
        if not count:
            continue
        alike = _uniform_records(content, at, properties, count)
        at += alike.nbytes
        length_types = [
            np.dtype(each.length_type) if each.length_type else None for each in properties
        ]
        for _ in range(count - len(alike)):
            for each, length_type in zip(properties, length_types, strict=True):
                length = 1
                if length_type is not None:
                    start, at = at, at + length_type.itemsize
                    is_big_endian = each.length_type[0] == ">"
                    length = int.from_bytes(content[start:at], "big" if is_big_endian else "little")
                at += length * each.dtype.itemsize
            if at > len(content):
                raise ValueError(f"it ends before its last {name} does")


def reversed_in_text(text: bytes, header: str) -> bytes:
    """The lines that follow the vertices, with each face's corners in the opposite order."""
    lines, start = text.splitlines(keepends=True), 0
    for name, count, properties in elements(header)[1:]:
        if name == "face":
            rows = slice(start, start + count)
            lines[rows] = [_reversed_line(line, properties) for line in lines[rows]]
        start += count
    return b"".join(lines)


def _reversed_line(line: bytes, properties: list[Property]) -> bytes:
    words, at = line.split(), 0
    for each in properties:
        if at >= len(words):
            raise ValueError("it ends before its faces do")
        end = at + 1 + (int(words[at]) if each.length_type else 0)
        if step := _PER_CORNER.get(each.name):
            words[at + 1 : end] = [
                w for n in range(end, at + 1, -step) for w in words[n - step : n]
            ]
        at = end
    return b" ".join(words) + line[len(line.rstrip()) :]


def reverse_in_binary(content: bytearray, at: int, header: str) -> None:
    """Reverse each face's corners in place. The vertices end at the offset `at`."""
    for lists, step in _lists_of_faces(content, at, header):
        lists[:] = lists.reshape(len(lists), -1, step)[:, ::-1].reshape(lists.shape)


def triangles_in_binary(content: bytearray, at: int, header: str) -> Ints:
    """The faces as triangles. The vertices end at the offset `at`."""
    runs = [lists for lists, step in _lists_of_faces(content, at, header) if step == 1]
    if not runs:
        return NO_TRIANGLES
    lengths = np.repeat([run.shape[1] for run in runs], list(map(len, runs)))
    return fans(np.concatenate(runs, axis=None, dtype=np.intp, casting="unsafe"), lengths)


def triangles_in_text(text: bytes, header: str) -> Ints:
    """The faces among the lines that follow the vertices."""
    lines, start = list(filter(bytes.strip, text.splitlines())), 0
    for name, count, properties in elements(header)[1:]:
        kinds = [_PER_CORNER.get(each.name) for each in properties]
        if name == "face" and count and 1 in kinds:
            faces, before = lines[start : start + count], properties[: kinds.index(1)]
            with suppress(ValueError):  # Most files hold triangles and nothing else.
                table = np.loadtxt(faces, np.intp, ndmin=2, comments=None)
                if not before and (table[:, 0] == 3).all():
                    return table[:, 1:4].reshape(count, 3)
            polygons = [_list_after(before, line.split()) for line in faces]
            return fans(np.concatenate(polygons), np.array(list(map(len, polygons))))
        start += count
    return NO_TRIANGLES


def _list_after(properties: list[Property], words: list[bytes]) -> Ints:
    """The list that follows these properties in a line's words."""
    at = 0
    for each in properties:
        at += 1 + (int(words[at]) if each.length_type else 0)
    return np.array([int(words[at + 1 + n]) for n in range(int(words[at]))], np.intp)


def _lists_of_faces(content: bytearray, at: int, header: str) -> Iterator[tuple[np.ndarray, int]]:
    """Views of the faces' lists that are of one length, each with its numbers per corner."""
    for name, count, properties in elements(header)[1:]:
        while count:
            records = _uniform_records(content, at, properties, min(count, _RUN))
            for each in properties:
                lists, step = records[each.name], _PER_CORNER.get(each.name)
                if name == "face" and step and lists.size:
                    yield lists, step
            at, count = at + records.nbytes, count - len(records)


def _uniform_records(
    content: bytearray, at: int, properties: list[Property], most: int
) -> np.ndarray:
    """A view of the next records, as far as their lists are as long as those of the first."""
    fields: list[tuple[str, np.dtype, int]] = []
    for each in properties:
        length = 1
        if each.length_type:
            start = at + np.dtype(fields).itemsize
            if start + np.dtype(each.length_type).itemsize > len(content):
                raise ValueError("it ends before its faces do")
            length = int(np.frombuffer(content, each.length_type, 1, start)[0])
            fields.append((f"{each.name} length", np.dtype(each.length_type), 1))
        fields.append((each.name, each.dtype, length))
    record = np.dtype(fields)
    if not (room := (len(content) - at) // record.itemsize):
        raise ValueError("it ends before its faces do")
    records = np.frombuffer(content, record, min(most, room), at)
    for lengths in (f"{each.name} length" for each in properties if each.length_type):
        differs = records[lengths] != records[lengths][0]
        if differs.any():
            records = records[: differs.argmax()]
    return records
