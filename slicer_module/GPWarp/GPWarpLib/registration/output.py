"""The transform node, kept equal to the mapping."""

import warnings

import numpy as np
import slicer
import vtk

from GPWarpLib.registration import domain
from GPWarpLib.scene import frames, nodes, transforms
from itk_transforms.images.spline import image_of
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import chain

WARPABLE = (
    "vtkMRMLVolumeNode",
    "vtkMRMLSegmentationNode",
    "vtkMRMLModelNode",
    "vtkMRMLMarkupsNode",
)
_CLASSES = {False: "vtkMRMLTransformNode", True: "vtkMRMLLinearTransformNode"}
_MADE = "made"  # The value of frames.OUTPUT on a node that the module made itself.


def warpable_nodes(scene):
    """The user's data that could go under a transform."""
    return [node for node in nodes.of_class(scene, *WARPABLE) if not node.GetHideFromEditors()]


def is_in_use(scene, transform):
    return any(transform in frames.ancestors(node) for node in warpable_nodes(scene))


class Output:
    def __init__(self, session):
        self._session = session
        self._given = None, None  # the node, and its content when it was last written
        self._basis = None  # what that was made from, or None for a draft
        self._start = None, None, [], None  # its parts, its domain, its VTK parts, and its range
        self.domain = None
        self.warning = ""  # how the node falls short of the mapping, if it does

    @property
    def edited(self):
        """Whether someone else has changed the transform, as Invert does."""
        node, content = self._given
        ours = node is not None and node is self._session.parameters.transform
        return ours and _content(node) != content

    def write(self):
        """Write the mapping, unless the node already holds it wherever it is needed."""
        session, parameters = self._session, self._session.parameters
        frame, (fixed, moving) = session.frame, session.volumes
        moved = [n for n in warpable_nodes(session.scene) if frame.follows(n) or n is moving]
        moved += filter(None, session.models[1:])
        extent = np.concatenate([np.empty((0, 3))] + [domain.extent(n, frame) for n in moved])
        fixed_extent = fixed and domain.extent(fixed, frame).tolist()
        basis = session.revision, extent.tolist(), fixed_extent
        if basis == self._basis and self._given[0] is parameters.transform is not None:
            return
        self.domain = domain.covering(session.mapping, fixed, extent, frame)
        if parameters.transform or not parameters.written:
            with warnings.catch_warnings(record=True, action="always") as caught:
                self._give(self._parts(session.mapping, transforms.exact), basis)
            self.warning = " ".join(dict.fromkeys(str(warning.message) for warning in caught))
            parameters.written = True

    def write_draft(self, mapping):
        """Show a mapping quickly, over the last domain, until the next `write`."""
        self._give(self._parts(mapping, transforms.draft))

    def clear(self):
        """Stop warping, because there is no mapping any more."""
        if self._basis and self._given[0] is self._session.parameters.transform is not None:
            self._give([])

    def release(self):
        """Leave the node as it is. The next `write` makes another."""
        self._session.parameters.transform, self._session.parameters.written = None, False
        self._given = None, None

    def _parts(self, mapping, convert):
        """A dense start is large and rarely changes, so it is converted once and shared."""
        start, steps = None, [mapping]
        if isinstance(mapping, Mapping) and mapping.initial:
            start, steps = mapping.initial, mapping.steps
        elif mapping is self._session.base:
            start, steps = mapping, []
        if start is None:
            return self._converted(steps, convert, self.domain)
        if start.parts != self._start[0] or not self._start[1].contains(self.domain.corners).all():
            region = domain.widened(self.domain)
            parts = transforms.exact(start, region)
            self._start = start.parts, region, parts, image_of(start, region)
        return self._start[2] + self._converted(steps, convert, self._start[3])

    def _converted(self, steps, convert, region):
        if not steps:
            return []
        linear = self._session.parameters.model != "deformable"
        return (transforms.exact if linear else convert)(chain(*steps), region)

    def _give(self, parts, basis=None):
        transform = transforms.joined(parts)
        linear = bool(transform.IsA("vtkLinearTransform"))
        node = self._node(linear and self._session.parameters.model != "deformable", basis)
        if linear:
            node.SetAndObserveTransformToParent(_matrix_to_parent(transform))
        else:
            node.SetAndObserveTransformFromParent(transform)
        self._given, self._basis = (node, _content(node)), basis

    def _node(self, linear, may_replace):
        """The output. One that the module made is of the class that other modules ask for."""
        scene, parameters = self._session.scene, self._session.parameters
        old = parameters.transform
        made = old is not None and old.GetAttribute(frames.OUTPUT) == _MADE
        if old and not (may_replace and made and old.GetClassName() != _CLASSES[linear]):
            old.SetAttribute(frames.OUTPUT, old.GetAttribute(frames.OUTPUT) or "chosen")
            return old
        name = old.GetName() if old else scene.GetUniqueNameByString("GPWarp transform")
        node = parameters.transform = scene.AddNewNodeByClass(_CLASSES[linear], name)
        node.SetAttribute(frames.OUTPUT, _MADE)
        if old:
            frames.put_under(node, old.GetParentTransformNode())
            for child in nodes.of_class(scene, "vtkMRMLTransformableNode"):
                if child.GetParentTransformNode() is old:
                    frames.put_under(child, node)
            nodes.remove(old)
        return node


def _matrix_to_parent(from_parent):
    """A plain matrix to the parent is what the Transforms module shows and lets the user edit."""
    transform = vtk.vtkTransform()
    transform.SetMatrix(from_parent.GetLinearInverse().GetMatrix())
    return transform


def _content(node):
    if node.IsLinear():
        return slicer.util.arrayFromTransformMatrix(node).tolist()
    return node.GetTransformFromParent()
