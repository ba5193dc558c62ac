"""An evaluation's numbers as JSON, in the units of the report."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from itk_transforms.images.evaluation.evaluation import Evaluation
from itk_transforms.images.evaluation.landmarks import LandmarkErrors
from itk_transforms.images.evaluation.overlap import Agreement
from itk_transforms.images.evaluation.spread import Spread
from itk_transforms.images.evaluation.summary import cautions, problems
from itk_transforms.images.grid import lifted, wide
from itk_transforms.points.arrays import Floats

VERSION = 1


def to_json(evaluation: Evaluation) -> str:
    jacobian, diagnosis, differences = (
        evaluation.jacobian,
        evaluation.diagnosis,
        evaluation.disagreement,
    )
    scale = evaluation.unit("fixed")[1]
    record = {
        "version": VERSION,
        "units": {side: evaluation.unit(side)[0] for side in ("fixed", "moving")},
        "problems": problems(evaluation),
        "cautions": list(cautions(evaluation)),
        "diagnosis": diagnosis
        and {"kind": diagnosis.kind, "readings": [asdict(each) for each in diagnosis.readings]},
        "landmarks": evaluation.landmarks and _landmarks(evaluation, evaluation.landmarks),
        "jacobian": {
            "lowest": jacobian.lowest,
            "median": jacobian.median,
            "highest": jacobian.highest,
            "in_anatomy": jacobian.in_anatomy,
            "folded_fraction": jacobian.folded_fraction,
            "folded_volume": jacobian.folded_volume / scale ** long_axes(evaluation),
        },
        "inverse_consistency": {"independent": evaluation.consistency.independent}
        | (_spread(evaluation.consistency.distances, scale) or {}),
        "overlap": [
            {"name": o.name, "before": _overlap(o.before, scale), "after": _overlap(o.after, scale)}
            for o in evaluation.overlaps
        ],
        "disagreement": differences
        and {
            "typical": differences.typical,
            "regions": [
                {
                    "centre": _shown(evaluation, "fixed", region.centre[None])[0],
                    "radius": region.radius / scale,
                    "gain": region.gain,
                }
                for region in differences.regions
            ],
        },
    }
    return json.dumps(record, indent=1, default=np.ndarray.tolist, allow_nan=False)


def long_axes(evaluation: Evaluation) -> int:
    """3 if the folded volume is a volume, and 2 if it is an area."""
    return int(wide(evaluation.domain).sum())


def _landmarks(evaluation: Evaluation, errors: LandmarkErrors) -> dict[str, Any]:
    scale, pairs, before = evaluation.unit()[1], errors.pairs, errors.distances_before
    columns = {
        "label": pairs.labels,
        "fixed": _shown(evaluation, "fixed", pairs.fixed),
        "moving": _shown(evaluation, "moving", pairs.moving),
        "before": [None] * len(pairs) if before is None else before / scale,
        "after": errors.distances / scale,
        "offset": errors.offsets / scale,
    }
    rows = zip(*columns.values(), strict=True)
    return {
        "before": _spread(errors.before, scale),
        "after": _spread(errors.after, scale),
        "fitted": errors.fitted,
        "pairs": [dict(zip(columns, row, strict=True)) for row in rows],
    }


def _shown(evaluation: Evaluation, side: str, points: Floats) -> Floats:
    canvas = evaluation.images.get(side)
    return canvas.shown(lifted(points, canvas.grid))[:, : points.shape[1]] if canvas else points


def _overlap(agreement: Agreement | None, scale: float) -> dict[str, Any] | None:
    if agreement is None:
        return None
    return {"dice": agreement.dice, "surface_distance": _spread(agreement.surface, scale)}


def _spread(spread: Spread | None, scale: float) -> dict[str, float] | None:
    return None if spread is None else {name: x / scale for name, x in asdict(spread).items()}
