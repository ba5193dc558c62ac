"""Slicer's markups of every type, with all their fields."""

import json
import warnings
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.landmarks.listing import check_range
from itk_transforms.files.landmarks.markups import listing
from itk_transforms.files.landmarks.table import decoded
from itk_transforms.points.arrays import Floats
from itk_transforms.workflows.carry.context import CarryContext
from itk_transforms.workflows.carry.mapper import PointMapper

_UNTURNED = np.eye(3), np.diag([-1, -1, 1])  # a control point's usual orientation, in RAS and LPS
_GEOMETRY = ("orientation", "center", "size", "normal", "baseToNode", "planeBounds")


def carry(path: Path, output: Path, context: CarryContext) -> None:
    document = json.loads(decoded(path.read_bytes())[0].removeprefix("\ufeff"))
    for markup in document["markups"]:
        _move(markup, context)
    output.write_text(json.dumps(document, indent=4, ensure_ascii=False) + "\n", encoding="utf-8")


def _move(markup: dict[str, Any], context: CarryContext) -> None:
    listed = listing(markup)
    for part in markup, *markup.get("controlPoints", []):
        _check_numbers(part)
    old = np.reshape(listed.values, (-1, 3))
    placed = ~np.isnan(old[:, 0])
    # A plane or a box that was never placed has a centre all the same.
    has_box = "center" in markup and (placed.any() or np.any(markup.get("size", 0)))
    if not placed.any() and not has_box:
        return
    old = old[placed]
    if not np.isfinite(old).all():
        raise ValueError("expected finite numbers as positions")
    mapper = context.mapper_for_listing(
        listed, old if len(old) else np.array([markup["center"]], float)
    )
    new = mapper(old)
    points = compress(markup.get("controlPoints", []), placed)
    for point, before, after in zip(points, old, new, strict=True):
        point["position"] = after.tolist()
        axes = np.reshape(point.get("orientation") or _UNTURNED[0], (3, 3))
        if not any(np.allclose(axes, usual) for usual in _UNTURNED):
            point["orientation"] = _turned(axes, before, mapper)[0].ravel().tolist()
    scales = _move_box(markup, mapper) if has_box else None
    _measure_again(markup, old, new, scales)


def _check_numbers(part: dict[str, Any]) -> None:
    for key in _GEOMETRY:
        if part.get(key):
            numbers = np.array(part[key], float, ndmin=1)
            check_range(numbers)
            if not np.isfinite(numbers).all():
                raise ValueError(f"expected finite numbers as {key}, not {part[key]}")


def _turned(axes: Floats, at: Floats, mapper: PointMapper) -> tuple[Floats, Floats]:
    """Perpendicular axes (columns) that follow the first two, and how much each is stretched.

    This is the QR decomposition of the warped axes. A box with them keeps the volume that the warp
    gives it, and the way back undoes it exactly.
    """
    turned, upper = np.linalg.qr(mapper.transform.jacobian(at) @ axes)
    turned *= np.sign(np.diag(upper))
    turned[:, 2] *= np.sign(np.linalg.det(turned) * np.linalg.det(axes))  # after a mirror
    return turned, abs(np.diag(upper))


def _move_box(markup: dict[str, Any], mapper: PointMapper) -> Floats:
    """A plane or a region stays flat or a box, so it follows the warp at its centre."""
    centre = np.array(markup["center"], float)
    axes = np.reshape(markup.get("orientation") or np.eye(3), (3, 3))
    (turned, scales), moved = _turned(axes, centre, mapper), mapper([centre])[0]
    rotation = turned @ np.linalg.inv(axes)
    base = np.reshape(markup.get("baseToNode", np.eye(4)), (4, 4)).astype(float)
    base[:3] = np.c_[rotation @ base[:3, :3], moved + rotation @ (base[:3, 3] - centre)]
    normal = turned[:, 2]
    if "normal" in markup and "orientation" not in markup:
        normal = mapper.normals([markup["normal"]], [centre])
    size = markup.get("size", [])
    new = {
        "center": moved,
        "orientation": turned,
        "baseToNode": base,
        "normal": normal,
        "size": scales[: len(size)] * size,
        "planeBounds": scales[[0, 0, 1, 1]] * markup.get("planeBounds", 0),
    }
    markup.update({key: value.ravel().tolist() for key, value in new.items() if key in markup})
    return scales


def _measure_again(markup: dict[str, Any], old: Floats, new: Floats, scales: Floats | None) -> None:
    """Bring lengths, angles, areas and volumes up to date.

    A curve's length and area are scaled as those of the polygon through its control points are.
    """
    if markup.get("type") == "ClosedCurve":
        old, new = (np.vstack([points, points[:1]]) for points in (old, new))
    for measurement in markup.get("measurements", []):
        name, value = measurement.get("name"), measurement.get("value")
        if not isinstance(value, int | float):
            continue
        if scales is not None and name in ("area", "volume"):
            measurement["value"] = value * float(scales[: 2 if name == "area" else 3].prod())
        elif name in ("length", "area") and (before := _extent(old, name)):
            measurement["value"] = value * _extent(new, name) / before
        elif name == "angle" and len(old) == 3:
            # Slicer's angle may be signed, or be the reflex one, which shrinks as the other grows.
            sense = -1 if value < 0 else 1
            if abs(value) > 180:
                sense = -sense
            measurement["value"] = value + sense * (_angle(new) - _angle(old))
        else:
            message = f"Kept the old value of the measurement {name!r}, until Slicer takes it anew."
            warnings.warn(message, stacklevel=2)


def _extent(points: Floats, name: str) -> float:
    """The "length" of a polyline, or the "area" of a polygon by the shoelace formula."""
    if name == "length":
        return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
    return float(np.linalg.norm(np.cross(points, np.roll(points, 1, axis=0)).sum(axis=0)) / 2)


def _angle(points: Floats) -> float:
    first, second = points[[0, 2]] - points[1]
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second)))
