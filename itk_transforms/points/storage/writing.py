"""Each kind of transform as the keys of format version 3."""

import base64
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.process.linear_model import LinearPrior
from itk_transforms.points.process.posterior import Prior
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate, Reframed
from itk_transforms.points.transforms.inverse import Inverse
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.points.transforms.warp import Warp
from itk_transforms.points.units import Calibration


def keys_of(transform: Transform) -> dict[str, Any]:
    match transform:
        case Mapping():
            return {"kind": "mapping", **_mapping(transform)}
        case Affine(matrix):
            return {"kind": "affine", "matrix": matrix}
        case Warp(matrix, gaussians):
            return {
                "kind": "gaussians",
                "matrix": matrix,
                "centres": gaussians.centres,
                "widths": gaussians.widths,
                "weights": gaussians.weights,
            }
        case Spline(matrix, grid, coefficients, degree, bounded, clamped):
            return {
                "kind": "spline",
                "matrix": matrix,
                "grid": _grid(grid),
                "degree": degree,
                "bounded": bounded,
                **({"clamped": True} if clamped else {}),
                "coefficients": _packed(coefficients),
            }
        case DenseEstimate(spline, grid, variance, tail):
            return {
                "kind": "dense",
                "spline": keys_of(spline),
                "grid": _grid(grid),
                "variance": _packed(variance),
                "tail": tail,
            }
        case Reframed(before, estimate, after):
            frames = {"before": before.matrix, "after": after.matrix}
            return {"kind": "reframed", "mapping": keys_of(estimate), **frames}
        case Inverse(forward):
            return {"kind": "inverse", "of": keys_of(forward)}
    if transform.parts == (transform,):
        raise ValueError(f"cannot save a {type(transform).__name__}")
    return {"kind": "chain", "parts": [keys_of(part) for part in transform.parts]}


def _mapping(mapping: Mapping) -> dict[str, Any]:
    options = mapping.options
    return {
        "fixed": mapping.fixed,
        "moving": mapping.moving,
        "labels": mapping.labels,
        "trusted": mapping.trusted,
        "automatic": mapping.automatic,
        "noise": mapping.noise,
        "inliers": mapping.inliers,
        "leave_one_out": _with_nulls(mapping.leave_one_out),
        "expected": _with_nulls(mapping.verdicts.expected),
        "swaps": mapping.swaps,
        "findings": [asdict(finding) for finding in mapping.findings],
        "model": options.model,
        "kernel": options.kernel,
        "outliers": options.outliers,
        "reach": None if options.reach is None else float(options.reach),
        "noise_given": options.noise_given,
        "images": {
            side: {"grid": _grid(canvas.grid), "unit": canvas.unit, "frame": canvas.frame}
            for side, canvas in mapping.images.items()
        },
        "prior": _prior(mapping.prior) if mapping.prior else None,
        "rows": mapping.rows,
        "spaces": mapping.spaces,
        "pooling": mapping.pooling,
        "shared_variance": mapping.shared_variance,
        **({"held": mapping.held} if len(mapping.held) else {}),
        **({"guides": mapping.guides} if mapping.guides else {}),
        "initial": keys_of(mapping.initial) if mapping.initial else None,
        "steps": [keys_of(step) for step in mapping.steps],
    }


def _prior(prior: Prior | LinearPrior) -> dict[str, Any]:
    if isinstance(prior, LinearPrior):
        return {"noise": prior.noise_variance}
    kernels = [
        {
            "centre": kernel.centre,
            "widths": kernel.widths,
            "variances": kernel.variances,
            "bias": kernel.bias,
            "linear": kernel.linear,
            "noise": kernel.noise_variance,
        }
        for kernel in prior.kernels
    ]
    return {"trend": prior.trend, "kernels": kernels}


def _grid(grid: Grid) -> dict[str, Any]:
    return {
        "size": [int(count) for count in grid.size],
        "origin": grid.origin,
        "spacing": grid.spacing,
        "direction": grid.direction,
        **({"sform_code": grid.sform_code} if grid.sform_code else {}),
        **({"calibration": _calibration(grid.calibration)} if grid.calibration else {}),
    }


def _calibration(own: Calibration) -> dict[str, Any]:
    return {"scale": own.scale, "units": own.units, "measured": own.measured, "origin": own.origin}


def _packed(array: Floats) -> dict[str, str]:
    """An array, exactly and compressed.

    The first bytes of all numbers come first, then the second bytes, as in HDF5's shuffle filter.
    """
    kind = array.dtype.newbyteorder("<")
    shuffled = np.frombuffer(array.astype(kind).tobytes(), np.uint8).reshape(-1, kind.itemsize).T
    packer = zlib.compressobj(strategy=zlib.Z_RLE)  # A search for repeats would find none.
    packed = packer.compress(shuffled.tobytes()) + packer.flush()
    return {"type": kind.name, "zlib": base64.b64encode(packed).decode()}


def _with_nulls(values: Floats) -> list[float | None]:
    """A lone pair has no leave-one-out, and JSON has no NaN."""
    return [value if np.isfinite(value) else None for value in values.tolist()]
