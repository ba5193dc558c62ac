"""3D Slicer's .mrk.json."""

import json
import math
import warnings
from typing import Any

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.points.landmarks import Landmarks
from itk_transforms.wording import abridged_list

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)


def read(document: dict[str, Any]) -> list[Listing]:
    """Each point list, or else the curves and lines. As in Slicer, units are ignored."""
    markups = document["markups"]
    point_lists = [markup for markup in markups if markup.get("type") == "Fiducial"]
    others = [markup.get("type") for markup in markups if markup.get("type") != "Fiducial"]
    if point_lists and others:
        warnings.warn(
            f"Left out markups that are no point list: {abridged_list(others)}.", stacklevel=2
        )
    return [listing(markup) for markup in point_lists or markups]


def listing(markup: dict[str, Any]) -> Listing:
    system = markup.get("coordinateSystem", "LPS").strip().lower()
    points = markup.get("controlPoints", [])
    return Listing(
        [_position(point) for point in points],
        [str(point.get("label") or "") for point in points],
        (system,) if system in ("lps", "ras") else ("lps", "ras"),
    )


def _position(point: dict[str, Any]) -> list[float]:
    status = point.get("positionStatus", "defined").strip().lower()
    if status not in ("defined", "undefined", "preview", "missing"):
        raise ValueError(f"the positionStatus {status!r} is unknown")
    if status in ("undefined", "missing") or not point.get("position"):
        return [math.nan] * 3
    if not isinstance(point["position"], list) or len(point["position"]) != 3:
        raise ValueError(f"expected a position of three numbers, not {point['position']!r}")
    return [float(x) for x in point["position"]]


def write(landmarks: Landmarks) -> str:
    points = [
        {
            "id": str(row + 1),
            "label": landmarks.labels[row],
            "position": [*landmarks.points[row].tolist(), 0.0][:3] if placed else "",
            "positionStatus": "defined" if placed else "undefined",
        }
        for row, placed in enumerate(landmarks.placed)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}
    return json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2) + "\n"
