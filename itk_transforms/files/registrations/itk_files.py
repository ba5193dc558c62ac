"""ITK's transform files, which ANTs, Slicer, SimpleITK and plastimatch write."""

import re
from pathlib import Path

import numpy as np

from itk_transforms.files.registrations import itk_entries, splines
from itk_transforms.files.registrations.itk_entries import Entry
from itk_transforms.files.registrations.itk_linear import linear
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain

_NAME = re.compile(r"(?:Inverse)?([A-Za-z\d]+)_(?:double|float)_([23])_\2(?:_(\d))?")
_INVERSE = "Inverse"  # Slicer's prefix to the class of a transform that is stored as its inverse.
_OLDER_BSPLINE = "BSplineDeformableTransform"


def read(path: Path) -> Transform:
    """The file as ITK evaluates it; or as Slicer does, if it holds what only Slicer reads."""
    entries = itk_entries.read(path)
    is_composite = bool(entries) and entries[0].kind == "CompositeTransform"
    if is_composite:
        del entries[0]
    if not entries:
        raise ValueError("it holds no transform: the file may be cut short")
    if not is_composite and len(entries) > 1:
        return _with_bulk(entries)
    is_slicers = any(entry.kind.startswith(_INVERSE) for entry in entries)
    return chain(
        *(
            _inverted_if_marked(entry, entry_transform(entry, is_slicers))
            for entry in reversed(entries)
        )
    )


def entry_transform(entry: Entry, as_in_slicer: bool = False) -> Transform:
    """The transform that an entry's numbers describe, whether or not its inverse is meant."""
    if "KernelTransform" in entry.kind:
        raise ValueError(
            "it is a thin-plate or other kernel spline. Convert it to a grid transform in Slicer's "
            "Transforms module, or register from its landmarks"
        )
    if not (name := _NAME.fullmatch(entry.name)):
        raise ValueError(f"expected one of ITK's 2D or 3D transforms, not {entry.name[:80]!r}")
    kind, dimension, degree = name[1], int(name[2]), name[3] or "3"
    if kind in ("BSplineTransform", _OLDER_BSPLINE):
        if degree != "3":
            raise ValueError("its B-spline is not cubic. Convert it to a displacement field")
        spline = splines.bspline(_grid(entry.fixed, dimension), entry.parameters)
    elif kind.endswith("DisplacementFieldTransform"):  # Its subclasses only smooth while fitting.
        spline = splines.field(_grid(entry.fixed, dimension), entry.parameters)
    else:
        return linear(kind, dimension, entry.parameters, entry.fixed)
    return splines.as_in_slicer(spline) if as_in_slicer else spline


def _with_bulk(entries: list[Entry]) -> Transform:
    """ITK 3's B-spline with its bulk transform, the only valid list that is not a composite."""
    if len(entries) == 2 and entries[0].kind.removeprefix(_INVERSE) == _OLDER_BSPLINE:
        spline, bulk = (entry_transform(entry, as_in_slicer=True) for entry in entries)
        if isinstance(bulk, Affine):
            return _inverted_if_marked(entries[0], splines.added(bulk, spline))
    raise ValueError(
        f"it lists {len(entries)} transforms, but not how they are combined. Save them as a "
        "composite, or each in a file of its own"
    )


def _inverted_if_marked(entry: Entry, transform: Transform) -> Transform:
    return transform.inverted() if entry.kind.startswith(_INVERSE) else transform


def _grid(fixed: Floats, dimension: int) -> Grid:
    """Size, origin, spacing, and the direction row by row, which the oldest files lack."""
    count = (3 + dimension) * dimension
    if len(fixed) not in (3 * dimension, count):
        raise ValueError(f"expected {count} fixed parameters for its grid, but it has {len(fixed)}")
    rows = fixed.reshape(-1, dimension)
    direction = rows[3:] if len(fixed) == count else np.eye(dimension)
    return splines.checked_grid(rows[0], rows[1], rows[2], direction)
