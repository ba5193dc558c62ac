"""The part of a mesh that a transform changes, and the part that is registered."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np


class Geometry(NamedTuple):
    points: np.ndarray
    normals: list[tuple[np.ndarray, np.ndarray]]  # each array, and the places that it is for
    note: str | bytes  # the text in which the file may state its space


class Triangles(NamedTuple):
    points: np.ndarray
    corners: np.ndarray
    note: str | bytes


class Moved(NamedTuple):
    points: np.ndarray
    normals: list[np.ndarray]
    is_mirrored: bool


Move: TypeAlias = Callable[[Geometry], Moved]
