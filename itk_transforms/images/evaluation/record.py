"""An evaluation's numbers as JSON, in the units of the report."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from itk_transforms.images.diagnosis import Diagnosis
from itk_transforms.images.evaluation.disagreement import Disagreement
from itk_transforms.images.evaluation.landmarks import LandmarkErrors
from itk_transforms.images.evaluation.overlap import Agreement
from itk_transforms.images.evaluation.spread import Spread
from itk_transforms.images.evaluation.summary import cautions, problems
from itk_transforms.images.evaluation.units import folded_size, shown
from itk_transforms.points.corrections import corrections

if TYPE_CHECKING:
    from itk_transforms.images.evaluation.evaluation import Evaluation

VERSION = 1


def to_json(evaluation: Evaluation) -> str:
    jacobian, consistency = evaluation.jacobian, evaluation.consistency
    disagreement, scale = evaluation.disagreement, evaluation.unit("fixed")[1]
    diagnosis, errors = evaluation.diagnosis, evaluation.landmarks
    record = {
        "version": VERSION,
        "units": {side: evaluation.unit(side)[0] for side in ("fixed", "moving")},
        "problems": problems(evaluation),
        "cautions": list(cautions(evaluation)),
        "diagnosis": _diagnosis(diagnosis) if diagnosis else None,
        "landmarks": _landmarks(evaluation, errors) if errors else None,
        "corrections": _corrections(evaluation),
        "jacobian": {
            "lowest": jacobian.lowest,
            "median": jacobian.median,
            "highest": jacobian.highest,
            "in_anatomy": jacobian.in_anatomy,
            "folded_fraction": jacobian.folded_fraction,
            "folded_volume": folded_size(evaluation)[0],
        },
        "inverse_consistency": {
            "independent": consistency.independent,
            **_spread(consistency.distances, scale),
        },
        "overlap": [
            {
                "name": o.name,
                "guided": o.guided,
                "before": _overlap(o.before, scale),
                "after": _overlap(o.after, scale),
            }
            for o in evaluation.overlaps
        ],
        "disagreement": _disagreement(evaluation, disagreement) if disagreement else None,
    }
    return json.dumps(record, indent=1, default=np.ndarray.tolist, allow_nan=False)


def _corrections(evaluation: Evaluation) -> list[dict[str, Any]]:
    if not (mapping := evaluation.mapping):
        return []
    scale = evaluation.unit()[1]
    return [
        {
            "label": mapping.labels[click.row],
            "moved": click.moved / scale,
            "left": click.left / scale,
            "met": click.met,
        }
        for click in corrections(mapping)
    ]


def _diagnosis(diagnosis: Diagnosis) -> dict[str, Any]:
    return {"kind": diagnosis.kind, "readings": [asdict(each) for each in diagnosis.readings]}


def _disagreement(evaluation: Evaluation, found: Disagreement) -> dict[str, Any]:
    regions = [
        {
            "centre": shown(evaluation, "fixed", region.centre[None])[0],
            "radius": region.radius / evaluation.unit("fixed")[1],
            "gain": region.gain,
        }
        for region in found.regions
    ]
    return {"typical": found.typical, "regions": regions}


def _landmarks(evaluation: Evaluation, errors: LandmarkErrors) -> dict[str, Any]:
    scale, pairs, before = evaluation.unit()[1], errors.pairs, errors.distances_before
    columns = {
        "label": pairs.labels,
        "fixed": shown(evaluation, "fixed", pairs.fixed),
        "moving": shown(evaluation, "moving", pairs.moving),
        "before": [None] * len(pairs) if before is None else before / scale,
        "after": errors.distances / scale,
        "offset": errors.offsets / scale,
    }
    rows = zip(*columns.values(), strict=True)
    return {
        "before": _spread(errors.before, scale) if errors.before else None,
        "after": _spread(errors.after, scale),
        "fitted": errors.fitted,
        "pairs": [dict(zip(columns, row, strict=True)) for row in rows],
    }


def _overlap(agreement: Agreement | None, scale: float) -> dict[str, Any] | None:
    if agreement is None:
        return None
    surface = _spread(agreement.surface, scale) if agreement.surface else None
    return {"dice": agreement.dice, "surface_distance": surface}


def _spread(spread: Spread, scale: float) -> dict[str, float]:
    return {name: x / scale for name, x in asdict(spread).items()}
