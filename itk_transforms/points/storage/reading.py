"""The keys of format versions 2 and 3 as transforms. A file may be edited, so all is checked."""

import base64
import math
import zlib
from typing import Any, TypeAlias, get_args

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding, FindingKind
from itk_transforms.points.grid import Canvas, Grid
from itk_transforms.points.mapping import Mapping, Verdicts
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.linear_model import LinearPrior
from itk_transforms.points.process.posterior import Prior, Trend
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.estimate import DenseEstimate, Reframed
from itk_transforms.points.transforms.gaussians import Gaussians
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.points.transforms.warp import Warp
from itk_transforms.points.units import Calibration, symbol

Keys: TypeAlias = dict[str, Any]

_LONGEST_AXIS = 2**32 - 1  # as in SimpleITK
_LARGEST = 1e50  # No unit gives more, and a product of several such numbers does not overflow.


def transform_from(keys: Keys) -> Transform:
    _check_range(keys)
    return _transform(keys)


def _check_range(value: object) -> None:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_range(part)
    elif isinstance(value, int | float) and abs(value) > _LARGEST:
        raise ValueError(f"it has a number beyond {_LARGEST:g}")


def _transform(keys: Keys) -> Transform:
    match keys["kind"]:
        case "mapping":
            return _mapping(keys)
        case "affine":
            return Affine(keys["matrix"])
        case "gaussians":
            affine = Affine(keys["matrix"])
            centres = _numbers(keys, "centres", -1, affine.dimension)
            widths = _numbers(keys, "widths", -1, affine.dimension, positive=True)
            weights = _numbers(keys, "weights", len(widths), *centres.shape)
            return Warp(affine.matrix, Gaussians(centres, widths, weights))
        case "spline":
            return _spline(keys)
        case "dense":
            grid = read_grid(keys["grid"])
            variance = _unpacked(keys["variance"], *grid.size[::-1])
            tail = float(_numbers(keys, "tail", positive=True))
            return DenseEstimate(_spline(keys["spline"]), grid, variance, tail)
        case "reframed":
            return Reframed(
                Affine(keys["before"]), _mapping(keys["mapping"]), Affine(keys["after"])
            )
        case "inverse":
            return _transform(keys["of"]).inverted()
        case "chain":
            return chain(*map(_transform, keys["parts"]))
    raise ValueError(f"there is no transform of the kind {keys['kind']!r}")


def _mapping(keys: Keys) -> Mapping:
    count = len(keys["fixed"])
    pairs = Pairs.of(
        keys["fixed"],
        keys["moving"],
        labels=keys["labels"],
        trusted=_numbers(keys, "trusted", count) > 0,
        automatic=_numbers(keys, "automatic", count) > 0,
        noise=_numbers(keys, "noise", count, -1),
    )
    row = np.arange(count)  # Indexing it refuses a row that is not there.
    verdicts = Verdicts(
        _numbers(keys, "inliers", count) > 0,
        np.array(keys["leave_one_out"], np.float64).reshape(count),
        np.array(keys["expected"], np.float64).reshape(count),
        tuple((int(row[a]), int(row[b])) for a, b in keys["swaps"]),
    )
    options = Options(
        keys["model"], keys["kernel"], keys["outliers"], keys["reach"], _flag(keys, "noise_given")
    )
    mapping = Mapping(
        initial=_transform(keys["initial"]) if keys["initial"] else None,
        steps=tuple(map(_transform, keys["steps"])),
        pairs=pairs,
        verdicts=verdicts,
        prior=_prior(keys["prior"], options, pairs.moving.shape[1]) if keys["prior"] else None,
        rows=row[np.array(keys["rows"], np.intp)],
        options=options,
        findings=tuple(_finding(each, pairs.fixed.shape[1]) for each in keys["findings"]),
        images={side: _canvas(each) for side, each in keys["images"].items()},
        spaces={side: str(space) for side, space in dict(keys.get("spaces", {})).items()},
        pooling=None if keys["pooling"] is None else float(keys["pooling"]),
        shared_variance=abs(float(_numbers({"shared_variance": 0} | keys, "shared_variance"))),
        held=_numbers({"held": []} | keys, "held", -1, pairs.moving.shape[1]),
        guides=tuple(map(str, keys.get("guides", ()))),
    )
    has_uncertainty = mapping.prior or isinstance(mapping.initial, DenseEstimate | Reframed)
    if mapping.dimension != pairs.fixed.shape[1] or not (has_uncertainty and len(mapping.rows)):
        raise ValueError("its pairs and its transform do not belong together")
    return mapping


def _finding(keys: Keys, dimension: int) -> Finding:
    found = Finding(
        _one_of(keys, "kind", get_args(FindingKind)), str(keys["text"]), tuple(keys["rows"])
    )
    return found.at(_numbers({"places": []} | keys, "places", -1, dimension))


def _prior(keys: Keys, options: Options, dimension: int) -> Prior | LinearPrior:
    if options.model != "deformable":
        return LinearPrior(options.model, float(keys["noise"]))
    kernels = tuple(
        Kernel(
            _numbers(kernel, "centre", dimension),
            _numbers(kernel, "widths", -1, dimension, positive=True),
            _numbers(kernel, "variances", len(kernel["widths"])),
            float(kernel["bias"]),
            _numbers(kernel, "linear", dimension, dimension),
            float(kernel["noise"]),
        )
        for kernel in keys["kernels"]
    )
    if len(kernels) not in (1, dimension):
        raise ValueError(f"it has {len(kernels)} kernels")
    return Prior(kernels, _one_of(keys, "trend", get_args(Trend)))


def _spline(keys: Keys) -> Spline:
    grid = read_grid(keys["grid"])
    coefficients = _unpacked(keys["coefficients"], *grid.size[::-1], grid.dimension)
    matrix = Affine(_numbers(keys, "matrix", grid.dimension + 1, grid.dimension + 1)).matrix
    degree, bounded = int(_one_of(keys, "degree", (1, 3))), _flag(keys, "bounded")
    clamped = "clamped" in keys and _flag(keys, "clamped")
    if degree == 3 and (bounded or clamped) and min(grid.size) < 3:
        raise ValueError(f"a grid of size {grid.size} is too small for its cubic spline")
    return Spline(matrix, grid, coefficients, degree, bounded, clamped)


def _canvas(keys: Keys) -> Canvas:
    return Canvas(read_grid(keys["grid"]), _one_of(keys, "unit", ("mm", "px")), str(keys["frame"]))


def read_grid(keys: Keys) -> Grid:
    counts = _numbers(keys, "size", -1, positive=True)
    if (counts % 1).any() or (counts > _LONGEST_AXIS).any():
        raise ValueError(f"a grid's size must be whole numbers up to {_LONGEST_AXIS}")
    size = tuple(counts.astype(int).tolist())
    direction = _numbers(keys, "direction", len(size), len(size))
    if len(size) not in (2, 3) or abs(np.linalg.det(direction)) < 1e-6:
        raise ValueError("a grid must have two or three independent axes")
    spacing = _numbers(keys, "spacing", len(size), positive=True)
    origin, code = _numbers(keys, "origin", len(size)), int(keys.get("sform_code", 0))
    own = _calibration(keys["calibration"], len(size)) if "calibration" in keys else None
    return Grid(size, origin, spacing, direction, own, code)


def _calibration(keys: Keys, dimension: int) -> Calibration:
    scale = _numbers(keys, "scale", dimension, positive=True).tolist()
    units = tuple(symbol(keys["units"][axis]) for axis in range(dimension))
    origin = tuple(map(float, keys["origin"]))
    return Calibration(tuple(scale), units, _flag(keys, "measured"), origin)


def _unpacked(keys: Keys, *shape: int) -> Floats:
    kind = np.dtype(_one_of(keys, "type", ("float32", "float64"))).newbyteorder("<")
    if "zlib" in keys:
        shuffled = _inflated(base64.b64decode(keys["zlib"]), math.prod(shape) * kind.itemsize)
        planes = np.frombuffer(shuffled, np.uint8).reshape(kind.itemsize, -1)
        values: Floats = np.stack(list(planes), axis=-1).view(kind).ravel()
    else:
        values = np.frombuffer(base64.b64decode(keys["base64"]), kind)
    if len(values) != math.prod(shape):
        raise ValueError(
            f"a grid's size takes {math.prod(shape)} numbers, but it has {len(values)}"
        )
    if not np.isfinite(values).all():
        raise ValueError("a field is not finite")
    return values.reshape(shape)


def _inflated(packed: bytes, most: int) -> bytes:
    """A little zlib can hold gigabytes, so no more is unpacked than the grid takes."""
    unpacker = zlib.decompressobj()
    try:
        content = unpacker.decompress(packed, most + 1)
    except zlib.error as error:
        raise ValueError(f"zlib cannot be unpacked: {error}") from None
    if not unpacker.eof or len(content) > most:
        raise ValueError("zlib is cut short, or holds more numbers than its grid's size takes")
    return content


def _numbers(keys: Keys, name: str, *shape: int, positive: bool = False) -> Floats:
    try:
        values = np.array(keys[name], dtype=np.float64).reshape(shape)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is not numbers of the right shape") from None
    if not np.isfinite(values).all() or (positive and not (values > 1 / _LARGEST).all()):
        raise ValueError(f"{name} must be {'positive' if positive else 'finite'}")
    return values


def _flag(keys: Keys, name: str) -> bool:
    return bool(_one_of(keys, name, (True, False)))


def _one_of(keys: Keys, name: str, choices: tuple[Any, ...]) -> Any:
    if keys[name] not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {keys[name]!r}")
    return keys[name]
