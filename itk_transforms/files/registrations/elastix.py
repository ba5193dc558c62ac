"""elastix's TransformParameters files, each of which may name the one that acts before it."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.registrations import fields
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform, as_transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.spline import Spline

_LINEAR = {  # ITK's classes with the same parameters, in 2D and 3D
    "TranslationTransform": (
        lambda: sitk.TranslationTransform(2),
        lambda: sitk.TranslationTransform(3),
    ),
    "EulerTransform": (sitk.Euler2DTransform, sitk.Euler3DTransform),
    "SimilarityTransform": (sitk.Similarity2DTransform, sitk.Similarity3DTransform),
    "AffineTransform": (lambda: sitk.AffineTransform(2), lambda: sitk.AffineTransform(3)),
}
_INITIAL = ("InitialTransformParameterFileName", "InitialTransformParametersFileName")
_NONE = "NoInitialTransform"


class _Parameters:
    """A file's values by name, in elastix's own syntax or in TOML."""

    def __init__(self, path: Path) -> None:
        self.path, text = path, path.read_text("utf-8-sig", "replace")
        if path.suffix.lower() == ".toml":
            entries = tomllib.loads(text).items()
            self.values = {k: v if isinstance(v, list) else [v] for k, v in entries}
        else:
            lines = re.findall(r'(?m)^\s*\((\w+)((?:"[^"\n]*"|[^")\n]+)*+)\)', text)
            self.values = {key: re.findall(r'"[^"]*"|\S+', words) for key, words in lines}

    def word(self, name: str, usual: str = "") -> str:
        return str((self.values.get(name) or [usual])[0]).strip('"')

    def says(self, name: str, usual: bool = False) -> bool:
        return self.word(name, str(usual)).lower() == "true"

    def numbers(self, name: str) -> Floats:
        if name not in self.values:
            raise ValueError(f"{self.path.name} has no {name}: is it elastix's result, and whole?")
        return np.array([str(word).strip('"') for word in self.values[name]], float)


def is_one(head: bytes) -> bool:
    return re.search(rb'(?m)^\s*(\([A-Z]\w+ [^\n]*\)|[A-Z]\w+ = ["\[\d])', head) is not None


def read(path: Path, later: tuple[Path, ...] = ()) -> Transform:
    """The whole chain that ends in this file. `later` are the files that led here."""
    file = _Parameters(path)
    own = _own(file)
    name = file.word(_INITIAL[0], file.word(_INITIAL[1], _NONE))
    if name == _NONE:
        return own
    later = (*later, path.resolve())
    initial = read(_beside(name, path, later), later)
    if file.word("HowToCombineTransforms", "Compose") == "Compose":
        return chain(initial, own)
    if isinstance(initial, Affine) and isinstance(own, Affine):  # "Add" sums the displacements.
        return Affine(initial.matrix + own.matrix - np.eye(own.dimension + 1))
    if isinstance(initial, Affine) and isinstance(own, Spline):
        coefficients = own.coefficients @ np.linalg.inv(initial.matrix[:-1, :-1]).T
        return replace(own, matrix=initial.matrix, coefficients=coefficients)
    raise ValueError("it is added to a deformable transform; have transformix write the field")


def _own(file: _Parameters) -> Transform:
    kind = file.word("Transform")
    if not file.says("UseDirectionCosines", usual=True):
        raise ValueError("elastix ignored the images' directions, so its points are not physical")
    if (
        kind == "DeformationFieldTransform"
        and file.word("DeformationFieldInterpolationOrder") == "1"
    ):
        return fields.read(_beside(file.word("DeformationFieldFileName"), file.path))
    if kind not in (*_LINEAR, "BSplineTransform", "RecursiveBSplineTransform"):
        raise ValueError(f"its transform {kind!r} is not read; have transformix write the field")
    if file.says("UseBinaryFormatForTransformationParameters"):
        parameters: Floats = np.fromfile(_beside(file.word("TransformParameters"), file.path))
    else:
        parameters = file.numbers("TransformParameters")
    if (dimension := int(file.numbers("FixedImageDimension")[0])) not in (2, 3):
        raise ValueError(f"expected a 2D or 3D transform, not {dimension}D")
    if len(parameters) != file.numbers("NumberOfParameters")[0]:
        raise ValueError(f"{file.path.name} does not have as many parameters as it announces")
    if kind not in _LINEAR:
        return _bspline(file, parameters, dimension)
    transform = _LINEAR[kind][dimension - 2]()
    if kind != "TranslationTransform":
        transform.SetCenter(file.numbers("CenterOfRotationPoint").tolist())
    if isinstance(transform, sitk.Euler3DTransform):
        transform.SetComputeZYX(file.says("ComputeZYX"))
    transform.SetParameters(parameters.tolist())
    return as_transform(transform)


def _bspline(file: _Parameters, parameters: Floats, dimension: int) -> Spline:
    if file.word("BSplineTransformSplineOrder", "3") != "3" or file.says("UseCyclicTransform"):
        raise ValueError("its B-spline is not a plain cubic one; have transformix write the field")
    size = tuple(file.numbers("GridSize").astype(int).tolist())
    direction = file.numbers("GridDirection").reshape(dimension, -1).T  # column by column
    grid = Grid(size, file.numbers("GridOrigin"), file.numbers("GridSpacing"), direction)
    coefficients = np.moveaxis(parameters.reshape(dimension, *size[::-1]), 0, -1).copy()
    grid = grid.block(file.numbers("GridIndex"), size)
    return Spline(np.eye(dimension + 1), grid, coefficients, bounded=True)


def _beside(name: str, path: Path, taken: tuple[Path, ...] = ()) -> Path:
    """The file that another names, though from another working folder, or before both moved."""

    def candidates() -> Iterator[Path]:
        folder, parts = path.resolve().parent, PureWindowsPath(name).parts
        yield folder / name
        for start in range(len(parts)):  # The longest ending of the name that fits is the surest.
            ending = parts[start:]
            yield from (base.joinpath(*ending) for base in [folder, *folder.parents][: len(ending)])

    if found := next((c for c in candidates() if c.is_file() and c.resolve() not in taken), None):
        return found
    raise ValueError(f"it builds on {name}, which is neither there nor beside {path.name}")
