"""Coordinates: RAS and LPS, and the parent transforms between a node and the fit.

The fit is made in the frame that the output transform sits in, which is usually the world. A node
under the output transform is read as it was before the warp, with its other transforms applied.
"""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


def flip(points):
    """RAS points or vectors as LPS, or LPS as RAS."""
    return np.asarray(points) * (-1.0, -1.0, 1.0)


def apply(transform, points):
    """Points, (N, 3), through a VTK transform."""
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    source.SetData(numpy_to_vtk(np.array(points, dtype=float).reshape(-1, 3), deep=True))
    target.SetDataTypeToDouble()
    transform.TransformPoints(source, target)
    return vtk_to_numpy(target.GetData()).copy()


def between(source, target):
    """From the coordinates of nodes under one transform node to another's. None is the world."""
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    return transform


def matrix_of(transform):
    """The 4 x 4 matrix of a VTK transform, or None if it is a warp."""
    linear = vtk.vtkTransform()
    if slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return slicer.util.arrayFromVTKMatrix(linear.GetMatrix())
    return None


def ancestors(node):
    """The transform nodes above a node, nearest first."""
    parent = node and node.GetParentTransformNode()
    return [parent, *ancestors(parent)] if parent else []


def transforms_of(nodes):
    """The transforms to their parents. A node that was just created has none."""
    return list(filter(None, (node.GetTransformToParent() for node in nodes)))


def put_under(node, parent):
    node.SetAndObserveTransformNodeID(parent and parent.GetID())


class Frame:
    """The frame of the fit, given the output transform node or None."""

    def __init__(self, output):
        self.output = output
        self.parent = output and output.GetParentTransformNode()

    def warps(self, node):
        return self.output in ancestors(node)

    def placement(self, node):
        """The VTK transform from a node's own coordinates to this frame, in RAS."""
        target = self.output if self.warps(node) else self.parent
        return between(node.GetParentTransformNode(), target)

    def stamp(self, node):
        """A value that changes whenever `placement(node)` does."""
        above = [
            each for each in ancestors(node) + ancestors(self.output) if each is not self.output
        ]
        return self.warps(node), above, [transform.GetMTime() for transform in transforms_of(above)]

    def from_node(self, node, points):
        return flip(apply(self.placement(node), points))

    def to_node(self, node, points):
        return apply(self.placement(node).GetInverse(), flip(points))

    def from_world(self, points):
        return flip(apply(between(None, self.parent), points))

    def to_world(self, points):
        return apply(between(self.parent, None), flip(points))
