"""A mesh in text, whose coordinates can be read, and replaced where they stand."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from itk_transforms.points.arrays import Bools, Floats

NUMBER = b"%.9g"  # keeps every digit of a 32-bit float
_BLOCK = 2**20  # bytes of text that are parsed at once


@dataclass(frozen=True)
class Template:
    """A text file with blanks in place of the three numbers that follow each of some keywords."""

    # Pieces of the text as %-formats, each with an added line break in front and with the number
    # of triples that it takes.
    blocks: list[tuple[bytes, int]]
    triples: Floats
    is_normal: Bools  # for each triple: whether its keyword has an n, as OBJ's vn has

    @classmethod
    def of(cls, path: Path, keyword: bytes) -> Template:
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
