"""GeoJSON (RFC 7946), as QuPath and other programs for slides write it: in pixels from the corner.

A run is a list of positions: a line, a polygon's ring, or points with no edges between them.
"""

import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.workflows.carry.context import CarryContext
from itk_transforms.workflows.carry.garbage import garbage_collector_paused
from itk_transforms.workflows.carry.mapper import PointMapper

# How many lists deep each type keeps its runs of positions.
_DEPTHS = {
    "Point": -1,
    "MultiPoint": 0,
    "LineString": 0,
    "MultiLineString": 1,
    "Polygon": 1,
    "MultiPolygon": 2,
}
_QUPATH_MEMBERS = ("nucleusGeometry", "childObjects")  # of a feature, or of its properties
_MEMBERS = ("features", "geometries", "geometry", *_QUPATH_MEMBERS)
_SAG = 0.02  # Voxels by which a straight edge may depart from the curve that the warp makes of it.
_MOST_HALVINGS = 16


@garbage_collector_paused()
def carry(path: Path, output: Path, context: CarryContext) -> None:
    document = json.loads(path.read_bytes())
    shapes = list(_shapes(document))
    runs = [(run, "Point" not in shape["type"]) for shape in shapes for run in _runs(shape)]
    if runs:
        _move(runs, context)
        _update_bounding_boxes(document, context.transform.moving_dimension)
    for shape in shapes:
        shape.pop("isEllipse", None)  # QuPath would draw the bounding box's ellipse instead.
    output.write_text(
        json.dumps(document, ensure_ascii=False, check_circular=False) + "\n", encoding="utf-8"
    )


def _move(runs: list[tuple[list[list[float]], bool]], context: CarryContext) -> None:
    """Change runs of positions in place. Those that are joined by edges may gain some."""
    positions = [position for run, _ in runs for position in run]
    width = min(context.transform.dimension, *set(map(len, positions)))
    points = np.array([position[:width] for position in positions], float)
    if width < 2 or not np.isfinite(points).all():
        raise ValueError("expected positions of two or three numbers")
    listing = Listing((), (), ("corner",) if width == 2 else ("lps", "ras", "corner"))
    into_volume = context.transform.moving_dimension > context.transform.dimension
    mapper = context.mapper_for_listing(listing, points, "lps" if into_volume else None)
    lengths = [len(run) for run, _ in runs]
    ends = np.cumsum(lengths)
    has_edge = np.repeat([joined for _, joined in runs], lengths)
    has_edge[ends - 1] = False
    places, moved = _subdivided(points, has_edge, mapper)
    new, old_rows = moved.round(6).tolist(), places.astype(np.intp).tolist()
    if max(map(len, positions)) > width:
        for position, row in zip(new, old_rows, strict=True):
            position += positions[row][width:]  # a height or a measure
    bounds = np.searchsorted(places, [0, *ends]).tolist()
    for (run, joined), (start, end) in zip(runs, pairwise(bounds), strict=True):
        closed = run[0] == run[-1]
        if joined:
            run[:] = [*new[start : end - 1], list(new[start if closed else end - 1])]
        else:
            for position, values in zip(run, new[start:end], strict=True):
                position[:] = values


def _subdivided(points: Floats, has_edge: Bools, mapper: PointMapper) -> tuple[Floats, Floats]:
    """Halve each edge until it follows the warp.

    It returns each vertex's place among the old ones, as a fractional row, and where it goes.
    """
    moved, sag = mapper(points), _SAG * mapper.voxel
    places, results = [np.arange(len(points), dtype=float)], [moved]
    if isinstance(mapper.transform, Affine):  # It keeps straight edges straight.
        return places[0], moved
    starts = np.flatnonzero(has_edge)
    # The two ends of the edges still to test, (2, edges, D), before the warp and after it.
    old, new = (np.stack([side[starts], side[starts + 1]]) for side in (points, moved))
    place, longest = starts.astype(float), mapper.transform.step(sag)
    for halvings in range(1, _MOST_HALVINGS):
        if not len(place):
            break
        middle = old.mean(axis=0)
        arrived = mapper(middle)
        # The middle of a long edge can stay on the line while the rest bends like an S.
        split = np.linalg.norm(arrived - new.mean(axis=0), axis=1) > sag
        split |= np.linalg.norm(old[1] - old[0], axis=1) > longest
        places.append(place[split] + 0.5**halvings)
        results.append(arrived[split])
        place = np.concatenate([place[split], places[-1]])
        old = _halves(old[:, split], middle[split])
        new = _halves(new[:, split], arrived[split])
    all_places = np.concatenate(places)
    order = np.argsort(all_places)
    return all_places[order], np.concatenate(results)[order]


def _halves(edges: Floats, middles: Floats) -> Floats:
    """The first halves of edges, (2, edges, D), followed by their second halves."""
    return np.hstack([np.stack([edges[0], middles]), np.stack([middles, edges[1]])])


def _members(node: Any) -> list[Any]:
    """The features and geometries directly within a list or an object."""
    if isinstance(node, list):
        return node
    members = [node[key] for key in _MEMBERS if node.get(key)]
    if isinstance(properties := node.get("properties"), dict):
        members += [properties[key] for key in _QUPATH_MEMBERS if properties.get(key)]
    return members


def _shapes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and "coordinates" in node:
        if node.get("type") not in _DEPTHS:
            raise ValueError(f"the geometry {node.get('type')!r} is not one of GeoJSON's")
        yield node
    for member in _members(node):
        yield from _shapes(member)


def _runs(shape: dict[str, Any]) -> list[list[list[float]]]:
    depth = _DEPTHS[shape["type"]]
    runs = [[shape["coordinates"]]] if depth < 0 else [shape["coordinates"]]
    for _ in range(depth):
        runs = [inner for outer in runs for inner in outer]
    return [run for run in runs if run and run[0]]


def _update_bounding_boxes(node: Any, dimension: int) -> None:
    if isinstance(node, dict) and node.get("bbox"):
        width = max(len(node["bbox"]) // 2, dimension)
        if within := [p[:width] for shape in _shapes(node) for run in _runs(shape) for p in run]:
            node["bbox"] = [*np.min(within, axis=0).tolist(), *np.max(within, axis=0).tolist()]
    for member in _members(node):
        _update_bounding_boxes(member, dimension)
