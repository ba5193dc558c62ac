"""The elements of a PLY file, and reversing its faces, as a mirror image needs."""

import re
from typing import Literal, NamedTuple

import numpy as np

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4"}
_TYPES |= {"uint": "u4", "float": "f4", "double": "f8"}
_PER_CORNER = {"vertex_indices": 1, "vertex_index": 1, "texcoord": 2}  # numbers, in a face's lists
_RUN = 2**12  # records that are tried at once for having lists of the same lengths


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    counter: str  # the type of a list's length; empty for a single number


def elements(header: str) -> list[tuple[str, int, list[Property]]]:
    """Each element's name, its number of records, and their properties."""
    order: Literal["<", ">"] = ">" if "binary_big_endian" in header else "<"

    def typed(kind: str) -> np.dtype:
        return np.dtype(_TYPES.get(kind, kind)).newbyteorder(order)

    found = []
    for text in re.split(r"\nelement ", header)[1:]:
        name, count = text.split()[:2]
        words = re.findall(r"\nproperty +(?:list +(\S+) +)?(\S+) +(\S+)", text)
        properties = [Property(key, typed(kind), n and typed(n).str) for n, kind, key in words]
        found.append((name, int(count), properties))
    return found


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
        end = at + 1 + (int(words[at]) if each.counter else 0)
        if step := _PER_CORNER.get(each.name):
            words[at + 1 : end] = [
                w for n in range(end, at + 1, -step) for w in words[n - step : n]
            ]
        at = end
    return b" ".join(words) + line[len(line.rstrip()) :]


def reverse_in_binary(content: bytearray, at: int, header: str) -> None:
    """The same in place, from the byte that follows the vertices."""
    for name, count, properties in elements(header)[1:]:
        while count:
            records = _run(content, at, properties, min(count, _RUN))
            for each in properties:
                lists, step = records[each.name], _PER_CORNER.get(each.name)
                if name == "face" and step and lists.size:
                    lists[:] = lists.reshape(len(lists), -1, step)[:, ::-1].reshape(lists.shape)
            at, count = at + records.nbytes, count - len(records)


def _run(content: bytearray, at: int, properties: list[Property], most: int) -> np.ndarray:
    """A view of the next records, as far as their lists are as long as those of the first."""
    fields: list[tuple[str, np.dtype, int]] = []
    for each in properties:
        length = 1
        if each.counter:
            length = int(np.frombuffer(content, each.counter, 1, at + np.dtype(fields).itemsize)[0])
            fields.append((f"{each.name} length", np.dtype(each.counter), 1))
        fields.append((each.name, each.dtype, length))
    record = np.dtype(fields)
    if not (room := (len(content) - at) // record.itemsize):
        raise ValueError("it ends before its faces do")
    records = np.frombuffer(content, record, min(most, room), at)
    for lengths in (f"{each.name} length" for each in properties if each.counter):
        records = records[: np.argmax(records[lengths] != records[lengths][0]) or None]
    return records
