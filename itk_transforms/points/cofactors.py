"""Cofactors and determinants of many small matrices, 2 x 2 or 3 x 3.

`matrices[i][j]` is the array of all their entries (i, j). On such arrays the closed forms are many
times faster than `numpy.linalg`, which takes the matrices one by one.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from itk_transforms.points.arrays import Floats

Matrices: TypeAlias = Floats | Sequence[Sequence[Floats]]


def cofactors(matrices: Matrices) -> tuple[Floats, Floats]:
    """The cofactors, (D, D, ...), and the determinants. Their ratio is the inverse's transpose.

    >>> entries, volumes = cofactors(np.array([[1.0, 2], [3, 4]])[..., None])
    >>> entries[..., 0].tolist(), volumes.tolist()
    ([[4.0, -3.0], [-2.0, 1.0]], [-2.0])
    """
    size, entry = len(matrices), matrices[0][0]
    result = np.empty((size, size, *entry.shape), entry.dtype)
    for i, j in np.ndindex(size, size):
        _cofactor(matrices, i, j, result[i, j])
    volumes = matrices[0][0] * result[0, 0]
    for j in range(1, size):
        volumes += matrices[0][j] * result[0, j]
    return result, volumes


def determinants(matrices: Matrices) -> Floats:
    """The determinants alone, by expansion along the first row."""
    total, term = np.zeros_like(matrices[0][0]), np.empty_like(matrices[0][0])
    for j, entry in enumerate(matrices[0]):
        _cofactor(matrices, 0, j, term)
        term *= entry
        total += term
    return total


def _cofactor(m: Matrices, i: int, j: int, out: Floats) -> None:
    if len(m) == 2:
        np.multiply(m[1 - i][1 - j], (-1) ** (i + j), out=out)
    else:  # Taking the other rows and columns in cyclic order gives the sign.
        np.multiply(m[i - 2][j - 2], m[i - 1][j - 1], out=out)
        out -= m[i - 2][j - 1] * m[i - 1][j - 2]
