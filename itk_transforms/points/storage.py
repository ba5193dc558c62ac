"""The saved form of a `Mapping`: JSON, described in docs/scripting.md."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding, Kind
from itk_transforms.points.function.gaussians import Gaussians
from itk_transforms.points.function.warp import Warp
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.posterior import Prior

FORMAT = "gpwarp mapping"
VERSION = 1


def dumps(mapping: dict[str, Any]) -> str:
    """A mapping's fields as text, one field to a line."""
    mapping = dict(mapping)
    warp, prior = mapping.pop("warp"), mapping.pop("prior")
    mapping["notes"] = [finding.text for finding in mapping.pop("findings")]
    for name in "leave_one_out", "expected":  # A lone pair has neither, and JSON has no NaN.
        mapping[name] = np.where(np.isnan(mapping[name]), np.array(None), mapping[name])
    document = {
        "format": FORMAT,
        "version": VERSION,
        "space": "LPS",
        "direction": "fixed to moving",
        **mapping,
        "similarity": prior.similarity,
        "kernels": [asdict(kernel) for kernel in prior.kernels],
        "matrix": warp.matrix,
        "widths": warp.gaussians.widths,
        "weights": warp.gaussians.weights,
    }
    encode = json.JSONEncoder(default=lambda array: array.tolist(), allow_nan=False).encode
    return "{\n" + ",\n".join(f' "{k}": {encode(v)}' for k, v in document.items()) + "\n}\n"


def loads(text: str | bytes) -> dict[str, Any]:
    """A mapping's fields from text."""
    try:
        document = json.loads(text)
    except ValueError as error:
        raise ValueError(f"not a saved mapping, or one cut short: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("not a saved mapping: expected the mapping.json that gpwarp writes")
    if document.get("version") != VERSION:
        raise ValueError(
            f"the mapping has format version {document.get('version')!r}, but this gpwarp reads "
            f"up to {VERSION}: upgrade gpwarp"
        )
    try:
        return _fields(document)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"the saved mapping is damaged: {error!r}") from None


def _fields(document: dict[str, Any]) -> dict[str, Any]:
    count, dimension = np.shape(document["fixed"])

    def numbers(name: str, *shape: int, source: dict[str, Any] = document) -> Floats:
        values = np.array(source[name], dtype=np.float64).reshape(shape)
        if not np.isfinite(values).all() and (count > 1 and len(document["rows"]) > 1):
            raise ValueError(f"{name} is not finite")
        return values

    fields: dict[str, Any] = {}
    fields |= {name: numbers(name, count, dimension) for name in ("fixed", "moving", "noise")}
    fields |= {name: numbers(name, count) for name in ("leave_one_out", "expected")}
    fields |= {name: numbers(name, count) > 0 for name in ("inliers", "trusted", "automatic")}
    rows, widths = numbers("rows", -1).astype(np.intp), numbers("widths", -1, dimension)
    weights = numbers("weights", len(widths), len(rows), dimension)
    kernels = tuple(
        Kernel(
            numbers("centre", dimension, source=kernel),
            numbers("widths", -1, dimension, source=kernel),
            numbers("variances", len(kernel["widths"]), source=kernel),
            *(float(kernel[name]) for name in ("bias", "linear", "noise")),
        )
        for kernel in document["kernels"]
    )
    return fields | {
        "labels": tuple(str(document["labels"][row]) for row in range(count)),
        "swaps": tuple((int(a), int(b)) for a, b in document["swaps"]),
        "findings": tuple(map(_finding, document["notes"])),
        **{name: document[name] for name in ("kernel", "outliers", "noise_given")},
        "prior": Prior(kernels, bool(document["similarity"])),
        "rows": rows,
        "warp": Warp(
            numbers("matrix", dimension + 1, dimension + 1),
            Gaussians(fields["fixed"][rows], widths, weights),
        ),
    }


def _finding(note: str) -> Finding:
    kinds: dict[str, Kind] = {
        "The moving points are a mirror": "mirrored",
        "No linear map": "no consensus",
        "Not refined": "not refined",
    }
    return Finding(next((kinds[start] for start in kinds if note.startswith(start)), "note"), note)
