"""A mesh as its file has it."""

import re
from typing import NamedTuple

import numpy as np

from itk_transforms.files.landmarks.spaces import PHYSICAL
from itk_transforms.points.arrays import Floats, Ints

NO_TRIANGLES = np.zeros((0, 3), np.intp)


class Mesh(NamedTuple):
    vertices: Floats
    triangles: Ints
    spaces: tuple[str, ...]  # What the numbers can mean; one if the file says.


def spaces_in(comment: str | bytes | bytearray) -> tuple[str, ...]:
    """The spaces that a mesh may be in. Slicer notes one in the header; other programs do not."""
    text = comment if isinstance(comment, str) else comment.decode("latin-1")
    stated = re.search(r"SPACE=(LPS|RAS)", text)
    return (stated[1].lower(),) if stated else PHYSICAL


def fans(corners: Ints, lengths: Ints) -> Ints:
    """The fan triangulation of polygons of these lengths, whose corners follow each other.

    >>> fans(np.arange(7), np.array([4, 3])).tolist()
    [[0, 1, 2], [0, 2, 3], [4, 5, 6]]
    """
    if (lengths == 3).all():
        return corners.reshape(-1, 3)
    firsts = np.repeat(lengths.cumsum() - lengths, lengths)
    lasts = np.flatnonzero(np.arange(len(corners)) >= firsts + 2)
    return np.asarray(corners[np.column_stack([firsts[lasts], lasts - 1, lasts])])
