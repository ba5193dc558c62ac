"""Reading and making point lists."""

from typing import NamedTuple

import slicer

from GPWarpLib.scene import frames

LIST = "vtkMRMLMarkupsFiducialNode"
_STATUS = slicer.vtkMRMLMarkupsNode


class Point(NamedTuple):
    """A control point. Its position is in the list's own RAS, or None until it is placed."""

    id: str
    index: int
    label: str
    position: tuple | None
    skipped: bool


def read(node, known=()):
    """A list's points by their ID.

    Slicer shows a point under the cursor while placing. That is left out, unless it fills one of
    the `known` points, which then counts as not placed.
    """
    points = {}
    for index in range(node.GetNumberOfControlPoints()):
        while (key := node.GetNthControlPointID(index)) in points:  # Files may repeat an ID.
            node.ResetNthControlPointID(index)
        status = node.GetNthControlPointPositionStatus(index)
        if status == _STATUS.PositionPreview and key not in known:
            continue
        placed = status == _STATUS.PositionDefined
        position = tuple(node.GetNthControlPointPosition(index)) if placed else None
        label = node.GetNthControlPointLabel(index)
        points[key] = Point(key, index, label, position, status == _STATUS.PositionMissing)
    return points


def world_position(node, position):
    """A position in a list's own coordinates as world RAS. None stays None."""
    to_world = frames.between(node.GetParentTransformNode(), None)
    return None if position is None else frames.apply(to_world, position)[0]


def add_list(scene, name):
    return scene.AddNewNodeByClass(LIST, scene.GetUniqueNameByString(name))


def set_colours(node, selected, unselected):
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSelectedColor(selected)
    node.GetDisplayNode().SetColor(unselected)


def fill(node, positions, labels):
    """Replace a list's points."""
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for position, label in zip(positions, labels, strict=True):
            node.AddControlPoint(*position, label)


def remove(node, index):
    """Remove a point, or only unset it if the list's length is locked, as a template's is."""
    if node.GetFixedNumberOfControlPoints():
        node.UnsetNthControlPointPosition(index)
    else:
        node.RemoveNthControlPoint(index)


def append(node, position, label):
    """Add a point with an ID of its own, and return its index."""
    index = node.AddControlPoint(*position, label)
    read(node)
    return index
