"""ITK's transform files, which ANTs, Slicer, SimpleITK and plastimatch write."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.files import itk_io
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.base import Transform, as_transform
from itk_transforms.points.transforms.chain import chain

_HDF5, _TEXT = b"\x89HDF", b"#Insight Transform File"
_MATLAB = re.compile(rb".{20}\w+_(double|float)_\d_\d\0", re.DOTALL)  # a matrix named by its class
_CLASSES = {
    "AffineTransform": sitk.AffineTransform,
    "BSplineTransform": sitk.BSplineTransform,
    "BSplineDeformableTransform": sitk.BSplineTransform,
    "DisplacementFieldTransform": sitk.DisplacementFieldTransform,
}


def is_one(head: bytes) -> bool:
    return head.startswith((_HDF5, _TEXT)) or bool(_MATLAB.match(head))


def read(path: Path, head: bytes) -> Transform:
    names = [name for name, *_ in _entries(path, head, with_numbers=False)]
    if any("KernelTransform" in name for name in names):
        raise ValueError(
            "it is a thin-plate or other kernel spline. Convert it to a grid transform in Slicer's "
            "Transforms module, or register from its landmarks"
        )
    if len(names) > 1 and not names[0].startswith("Composite"):  # ITK would read only the first.
        raise ValueError(f"it lists {len(names)} transforms, but not how they are combined")
    try:
        if not any(re.match("Inverse|BSplineDeformable", name) for name in names):
            return as_transform(sitk.ReadTransform(str(path)))
        entries = list(_entries(path, head, with_numbers=True))[len(names) > 1 :]
        return chain(*(_built(*entry) for entry in reversed(entries)))
    except RuntimeError as error:
        raise ValueError(f"ITK cannot read it: {itk_io.reason(error)}") from None


def _built(name: str, parameters: Floats, fixed: Floats) -> Transform:
    """A class that SimpleITK lacks: ITK's older B-spline, or the inverse of one, from Slicer."""
    kind, _, dimension, _ = name.split("_")
    if (forward := kind.removeprefix("Inverse")) not in _CLASSES:
        raise ValueError(f"its {kind} cannot be read beside an inverse or an older B-spline")
    transform = _CLASSES[forward](int(dimension))
    transform.SetFixedParameters(fixed.tolist())
    transform.SetParameters(parameters.tolist())
    return as_transform(transform) if kind == forward else as_transform(transform).inverted()


def _entries(path: Path, head: bytes, with_numbers: bool) -> Iterator[tuple[str, Floats, Floats]]:
    """Each transform's class, and perhaps its parameters and fixed parameters."""
    keys = ("Parameters", "FixedParameters")
    if head.startswith(_TEXT):
        for entry in path.read_text("latin-1").split("\nTransform:")[1:]:
            found = (with_numbers and re.search(f"\n{key}:(.*)", entry) for key in keys)
            first, second = (np.array(line[1].split() if line else [], float) for line in found)
            yield entry.split(maxsplit=1)[0], first, second
    elif head.startswith(_HDF5):
        import h5py  # slow to import

        try:
            file = h5py.File(path)
        except OSError as error:
            raise ValueError(f"it is not a whole HDF5 file: {error}") from None
        with file:
            if "TransformGroup" not in file:
                raise ValueError("it is an HDF5 file, but holds no ITK transform")
            for number in range(len(file["TransformGroup"])):
                group = file[f"TransformGroup/{number}"]
                first, second = (
                    np.array(group.get(f"Transform{key}", []) if with_numbers else [], float)
                    for key in keys
                )
                yield group["TransformType"][0].decode(), first, second
