"""Coordinates: RAS and LPS, and the parent transforms between a node and the fit.

The fit is made in the frame that the output transform sits in, which is usually the world. A node
under a warp is read as it was before that warp, with its other transforms applied.
"""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from GPWarpLib.scene import nodes

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])
OUTPUT = "GPWarp.output"  # An attribute of every transform node that a fit was written to.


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


def chained(*transforms):
    """VTK transforms, or 4 x 4 matrices as 16 numbers, in the order in which they act."""
    chain = vtk.vtkGeneralTransform()
    chain.PostMultiply()
    for transform in transforms:
        chain.Concatenate(transform)
    return chain


def matrix_of(transform):
    """The 4 x 4 matrix of a VTK transform, or None if it is a warp."""
    linear = vtk.vtkTransform()
    if slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return slicer.util.arrayFromVTKMatrix(linear.GetMatrix())
    return None


def ancestors(node):
    """The transform nodes above a node, nearest first."""
    if not nodes.is_a(node, "vtkMRMLTransformableNode"):
        return []
    parent = node.GetParentTransformNode()
    return [parent, *ancestors(parent)] if parent else []


def transforms_of(above):
    """The transforms to their parents. A node that was just created has none."""
    return list(filter(None, (node.GetTransformToParent() for node in above)))


def is_in_use(scene, transform):
    """Whether any of the user's data is under a transform node."""
    return any(transform in ancestors(node) for node in nodes.warpable(scene))


def put_under(node, parent):
    node.SetAndObserveTransformNodeID(nodes.id_of(parent))


class Frame:
    """The frame of the fit, and the warps, which the fit replaces and must not be added to.

    Those are the output, the transform that it starts from, and every earlier output, unless one
    of the `anchors` is under it too: then the user works on data as that output has placed it.
    """

    def __init__(self, output, start=None, anchors=()):
        self.output, self._start = output, start
        self.parent = output.GetParentTransformNode() if output else None
        self._kept = [each for node in (output, *anchors) for each in ancestors(node)]

    def follows(self, node):
        """Whether a node is under the output."""
        return self.output in ancestors(node)

    def warp_of(self, node):
        """The nearest warp above a node, or None."""
        for each in ancestors(node):
            is_earlier_output = bool(each.GetAttribute(OUTPUT)) and each not in self._kept
            if is_earlier_output or each in (self.output, self._start):
                return each
        return None

    def placing_transforms(self, node):
        """The transform nodes above a node that place it, nearest first: all but the warps."""
        if (warp := self.warp_of(node)) is None:
            return ancestors(node)
        above = ancestors(node)
        return above[: above.index(warp)] + self.placing_transforms(warp)

    def placement(self, node):
        """The VTK transform from a node's own coordinates to this frame, in RAS."""
        warp = self.warp_of(node)
        transform = between(node.GetParentTransformNode(), warp or self.parent)
        if warp and warp is not self.output:
            return chained(transform, self.placement(warp))
        return transform

    def stamp(self, node):
        """A value that changes whenever `placement(node)` does."""
        above = self.placing_transforms(node) + ancestors(self.output)
        return above, [transform.GetMTime() for transform in transforms_of(above)]

    def from_node(self, node, points):
        return flip(apply(self.placement(node), points))

    def to_node(self, node, points):
        return apply(self.placement(node).GetInverse(), flip(points))

    def from_world(self, points):
        return flip(apply(between(None, self.parent), points))

    def to_world(self, points):
        return apply(between(self.parent, None), flip(points))
