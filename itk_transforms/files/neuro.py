"""What the formats of nibabel share: RAS affines, and the ways in which a file can be bad."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.minc1 import MincError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from itk_transforms.images.grid import Grid
from itk_transforms.points.arrays import Floats

RAS = np.diag([-1.0, -1, 1, 1])  # From LPS, and back.
_DAMAGE = (EOFError, OSError, zlib.error, ImageFileError, HeaderDataError, WrapStructError)


def grid_at(affine: Floats, size: tuple[int, ...], path: Path) -> Grid:
    """The grid, in 2D or 3D, that a 4 x 4 index-to-RAS affine describes. It may be sheared."""
    n, matrix = len(size), RAS @ affine + 0.0
    if not (np.isfinite(matrix[:n]).all() and np.linalg.matrix_rank(matrix[:n, :n]) == n):
        raise ValueError(f"{path} places its voxels on no {'axial plane' if n < 3 else 'grid'}")
    lengths = np.linalg.norm(matrix[:n, :n], axis=0)
    spacing = np.linalg.norm(matrix[:3, :n], axis=0)
    return Grid(tuple(map(int, size)), matrix[:n, 3], spacing, matrix[:n, :n] / lengths)


def affine_of(grid: Grid) -> Floats:
    """The 4 x 4 index-to-RAS affine of a grid."""
    grid, matrix = grid.raised(1), np.eye(4)
    matrix[:3] = np.column_stack([grid.direction * grid.spacing, grid.origin])
    return RAS @ matrix + 0.0


@contextmanager
def as_damage(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except MincError as error:
        raise ValueError(f"{path} is a kind of MINC that gpwarp does not read: {error}") from None
    except (*_DAMAGE, LookupError, TypeError, OverflowError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"{path} is truncated, damaged or not {kind}: {reason}") from None
