"""elastix's TransformParameters files, each of which may name the one that acts before it.

The parameters are described in elastix's manual. See also Klein, Staring, Murphy, Viergever and
Pluim (2010), "elastix: a toolbox for intensity-based medical image registration", IEEE Trans. Med.
Imaging 29(1).
"""

import warnings
from pathlib import Path

import numpy as np

from itk_transforms.files.errors import naming
from itk_transforms.files.registrations import fields, itk_files, splines
from itk_transforms.files.registrations.elastix_parameters import Parameters
from itk_transforms.files.registrations.itk_entries import Entry
from itk_transforms.files.registrations.itk_linear import linear
from itk_transforms.files.registrations.text import finite_numbers
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.spline import Spline

_LINEAR = {  # ITK's class with the same parameters, given the dimension
    "TranslationTransform": "TranslationTransform",
    "EulerTransform": "Euler{}DTransform",
    "SimilarityTransform": "Similarity{}DTransform",
    "AffineTransform": "AffineTransform",
}
_BSPLINES = ("BSplineTransform", "RecursiveBSplineTransform")
_INITIAL = ("InitialTransformParameterFileName", "InitialTransformParametersFileName")
_NONE = "NoInitialTransform"


def read(path: Path, listed_before: Path | None = None) -> Transform:
    """The whole chain that ends in this file.

    `listed_before` is a file of elastix that the user lets act just before this one.
    """
    files = _stages(path)
    stages = [_stage_transform(file) for file in files]
    for file, stage in zip(files, stages, strict=True):
        _check_directions(file, stage)
    # ITKElastix leaves the name empty if the stage before was only in memory.
    if not _initial_file_name(files[0]):
        can_be_listed = not any(map(_is_added, files))
        if not (listed_before and can_be_listed):
            advice = ", or list the files of all stages, from the first on" if can_be_listed else ""
            raise ValueError(
                f"{files[0].path.name} builds on an earlier stage, but does not name its file. "
                f"Put that name in its {_INITIAL[0]}{advice}"
            )
    if listed_before and len(stages) > 1:
        listed = _stage_transform(Parameters(listed_before)).to_json()
        if any(stage.to_json() == listed for stage in stages[:-1]):
            raise ValueError(
                f"it includes the stage in {listed_before.name}, which would act twice. Give only "
                "the last stage's file"
            )
    whole = stages[0]
    for file, stage in zip(files[1:], stages[1:], strict=True):
        if not _is_added(file):
            whole = chain(whole, stage)
        elif isinstance(whole, Affine):
            whole = splines.added(whole, stage)
        else:
            raise ValueError("it is added to a deformable one; have transformix write the field")
    return whole


def _stages(path: Path) -> list[Parameters]:
    """This file and those that it builds on, in the order in which they act."""
    files = [Parameters(path)]
    while (name := _initial_file_name(files[0])) not in (_NONE, ""):
        taken = tuple(file.path.resolve() for file in files)
        files.insert(0, Parameters(files[0].find_file(name, taken)))
    return files


def _initial_file_name(file: Parameters) -> str:
    """The name of the file that this one builds on, `_NONE`, or "" if it is left empty."""
    names = [file.word(key) for key in _INITIAL if key in file.values] or [_NONE]
    return next(filter(None, names), "")


def _is_added(file: Parameters) -> bool:
    return file.choice("HowToCombineTransforms", "compose", "add") == "add"


def _check_directions(file: Parameters, own: Transform) -> None:
    """Without direction cosines, elastix's points are physical only for images along x, y, z."""
    if file.choice("UseDirectionCosines", "true", "false") == "true":
        return
    directions = [file.numbers("Direction", own.dimension**2)]
    if isinstance(own, Spline):
        directions.append(own.grid.direction.ravel())
    if not np.allclose(directions, np.eye(own.dimension).ravel(), atol=1e-6):
        raise ValueError(
            "elastix ignored the images' directions, so its points are not physical. Register "
            'again with UseDirectionCosines "true"'
        )
    warnings.warn(
        "elastix ignored the images' directions. The fixed image's is the identity, and the "
        "transform holds only if the moving image's, which elastix does not save, is so too.",
        stacklevel=2,
    )


def _stage_transform(file: Parameters) -> Transform:
    """The transform of this file alone, without those that it builds on."""
    kind = file.word("Transform")
    if kind == "File":
        path = file.find_file(file.word("TransformFileName"))
        with naming(path, "a transform"):
            return itk_files.read(path)
    if "ITKTransformParameters" in file.values:  # As elastix saves a "File" that it has read.
        numbers = map(file.numbers, ["ITKTransformParameters", "ITKTransformFixedParameters"])
        return itk_files.entry_transform(Entry(file.word("ITKTransformType"), *numbers))
    if (
        kind == "DeformationFieldTransform"
        and file.word("DeformationFieldInterpolationOrder") == "1"
    ):
        path = file.find_file(file.word("DeformationFieldFileName"))
        with naming(path, "a field"):
            return fields.read_as_itk_does(path)
    if not kind:
        raise ValueError(f"{file.path.name} has no Transform: is it elastix's result, and whole?")
    if kind not in (*_LINEAR, *_BSPLINES):
        raise ValueError(f"its transform {kind!r} is not read; have transformix write the field")
    parameters, dimension = _parameters(file), _dimension(file)
    if kind in _BSPLINES:
        return _bspline(file, parameters, dimension)
    fixed: Floats = np.empty(0)
    if kind != "TranslationTransform":
        fixed = file.numbers("CenterOfRotationPoint", dimension)
    if kind == "EulerTransform" and dimension == 3:
        fixed = np.append(fixed, file.flag("ComputeZYX"))
    return linear(_LINEAR[kind].format(dimension), dimension, parameters, fixed)


def _parameters(file: Parameters) -> Floats:
    if file.flag("UseBinaryFormatForTransformationParameters"):
        stored = np.fromfile(file.find_file(file.word("TransformParameters")))
        parameters = finite_numbers(stored, "TransformParameters")
    else:
        parameters = file.numbers("TransformParameters")
    if len(parameters) != file.numbers("NumberOfParameters", 1)[0]:
        raise ValueError(f"{file.path.name} does not have as many parameters as it announces")
    return parameters


def _dimension(file: Parameters) -> int:
    if (dimension := file.numbers("FixedImageDimension", 1)[0]) not in (2, 3):
        raise ValueError(f"expected a 2D or 3D transform, not {dimension:g}D")
    if float(file.word("MovingImageDimension", str(dimension))) != dimension:
        raise ValueError("its fixed and moving images differ in their number of axes")
    return int(dimension)


def _bspline(file: Parameters, parameters: Floats, dimension: int) -> Spline:
    if file.word("BSplineTransformSplineOrder", "3") != "3" or file.flag("UseCyclicTransform"):
        raise ValueError("its B-spline is not a plain cubic one; have transformix write the field")
    size, origin, spacing, start = (
        file.numbers(f"Grid{name}", dimension) for name in ("Size", "Origin", "Spacing", "Index")
    )
    columns = file.numbers("GridDirection", dimension**2).reshape(dimension, dimension)
    grid = splines.checked_grid(size, origin, spacing, columns.T)
    return splines.bspline(grid.block(start, grid.size), parameters)
