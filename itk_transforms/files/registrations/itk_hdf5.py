"""Writing ITK's transform file in HDF5. ITK reads compressed numbers, but never writes them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from itk_transforms.atomic import require_room
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.spline import Spline

_CHUNK = 2**18  # Numbers that are compressed together.


def write_hdf5(pieces: Sequence[Affine | Spline], path: Path) -> None:
    """Write pieces that act in this order, exactly: one affine, or else a composite."""
    import h5py  # slow to import

    entries = [entry for piece in pieces for entry in _entries(piece)][::-1]
    require_room(path, sum(parameters.nbytes + 2**14 for _, parameters, _ in entries) + 2**16)
    dimension, text = pieces[0].dimension, h5py.string_dtype("ascii")
    with h5py.File(path, "w", locking=False) as file:  # Some shared disks have no locks.
        groups = file.create_group("TransformGroup")

        def add_group(kind: str) -> h5py.Group:
            group = groups.create_group(str(len(groups)))
            name = f"{kind}Transform_double_{dimension}_{dimension}"
            group.create_dataset("TransformType", data=[name], dtype=text)
            return group

        if len(entries) > 1:
            add_group("Composite")
        for kind, parameters, fixed in entries:
            group = add_group(kind)
            group["TransformFixedParameters"] = fixed
            packing = {"chunks": (min(_CHUNK, parameters.size),), "shuffle": True, "compression": 1}
            is_single_precision = parameters.dtype == np.float32  # Doubles would hardly compress.
            group.create_dataset(
                "TransformParameters",
                data=parameters.ravel(),
                **(packing if is_single_precision else {}),
            )


def _entries(piece: Affine | Spline) -> Iterator[tuple[str, Floats, Floats]]:
    """A piece as ITK's classes, in the order in which they act.

    Each is a name, the parameters and the fixed parameters.
    """
    if isinstance(piece, Spline):
        grid = piece.grid
        nodes = np.r_[grid.size, grid.origin, grid.spacing, grid.direction.ravel()].astype(float)
        if piece.degree == 1:
            yield "DisplacementField", piece.coefficients, nodes
        else:
            yield "BSpline", np.moveaxis(piece.coefficients, -1, 0), nodes
    linear, offset = piece.matrix[:-1, :-1], piece.matrix[:-1, -1]
    yield "Affine", np.r_[linear.ravel(), offset], np.zeros(len(offset))
