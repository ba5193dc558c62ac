"""What the formats that nibabel reads have in common: RAS affines, scaled values and errors."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.minc1 import MincError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from itk_transforms.files import errors
from itk_transforms.files.limits import check_geometry, check_length
from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.grid import Grid

RAS = np.diag([-1.0, -1, 1, 1])  # Converts LPS to RAS, and RAS to LPS.
# With a step of 2/3 or more, any stored value can lie within half a step of a whole number.
_COARSEST_STEP = 0.6
_SAMPLE_STRIDE = 101  # One voxel in so many is tested first, which is enough to rule out a scan.


def grid_at(affine: Floats, size: tuple[int, ...], path: Path) -> Grid:
    """The grid, in 2D or 3D, that a 4 x 4 index-to-RAS affine describes. It may be sheared."""
    n, matrix = len(size), RAS @ affine + 0.0
    if not (np.isfinite(matrix[:n]).all() and np.linalg.matrix_rank(matrix[:n, :n]) == n):
        raise ValueError(f"{path} places its voxels on no {'axial plane' if n < 3 else 'grid'}")
    lengths = np.linalg.norm(matrix[:n, :n], axis=0)
    spacing = np.linalg.norm(matrix[:3, :n], axis=0)
    geometry = matrix[:n, 3], spacing, matrix[:n, :n] / lengths
    check_geometry(path, *geometry)
    return Grid(tuple(map(int, size)), *geometry)


def affine_of(grid: Grid) -> Floats:
    """The 4 x 4 index-to-RAS affine of a grid."""
    grid, matrix = grid.raised(1), np.eye(4)
    matrix[:3] = np.column_stack([grid.direction * grid.spacing, grid.origin])
    return RAS @ matrix + 0.0


def with_integers_restored(values: np.ndarray, step: float) -> np.ndarray:
    """Values that were quantised in steps of this size, rounded if all were whole numbers before.

    nibabel and MINC scale floats to an integer type's range, so label 17 returns as 16.998.

    >>> [with_integers_restored(np.array([0, 0.998, x]), 0.01).tolist() for x in (17.004, 17.02)]
    [[0.0, 1.0, 17.0], [0.0, 0.998, 17.02]]
    """
    if abs(step) > _COARSEST_STEP:
        return values
    for part in values.ravel("K")[::_SAMPLE_STRIDE], values:
        slack = abs(step) / 2 + 2 * np.spacing(np.float32(abs(part).max()))
        if not (abs(part - part.round()) <= slack).all():
            return values
    return np.asarray(values.round() + 0)  # Adding 0 turns -0.0 into 0.0.


@contextmanager
def as_damage(path: Path, kind: str) -> Iterator[None]:
    with errors.as_damage(path, kind, ImageFileError, HeaderDataError, WrapStructError):
        try:
            yield
        except MincError as error:
            raise ValueError(
                f"{path} is a kind of MINC that gpwarp does not read: {error}"
            ) from None


@contextmanager
def opened(path: Path, start: int, needed: int) -> Iterator[Any]:
    """The file, if it can hold so many bytes after `start`.

    gzip verifies its checksum only at the end, so a compressed file is then read to there.
    """
    is_compressed = path.suffix.lower() in (".gz", ".mgz")
    check_length(path, 0 if is_compressed else start, needed, is_compressed)
    with gzip.open(path) if is_compressed else path.open("rb") as file:
        yield file
        file.seek(0, os.SEEK_END)
