"""The transform node, kept equal to the mapping."""

import warnings
from typing import NamedTuple

import numpy as np
import slicer

from GPWarpLib.registration import domain
from GPWarpLib.scene import frames, nodes, transforms
from itk_transforms import Mapping
from itk_transforms.images.spline import image_of
from itk_transforms.points.editing import correction_of

NAME = "GPWarp transform"
MADE = "made"  # The value of frames.OUTPUT on a node that the module made itself.


class _ConvertedStart(NamedTuple):
    """The transform that the pairs correct, converted for VTK."""

    parts: tuple  # the library's
    converted: list
    domain: object  # the grid on which they agree
    image: object  # the grid around where that one goes


class Output:
    def __init__(self, session):
        self._session = session
        self._node = self._content = None  # the node that was last written, and what it held then
        self._basis = None  # what that was made from, or None for a draft
        self._start = None
        self.domain = None
        self.warning = ""  # how the node falls short of the mapping, if it does

    @property
    def edited(self):
        """Whether someone else has changed the transform, as Invert does."""
        return self._is_written and _content(self._node) != self._content

    @property
    def _is_written(self):
        """Whether the output is still the node that was last written."""
        return self._node is not None and self._node is self._session.parameters.transform

    def write(self):
        """Write the mapping, unless the node already holds it wherever it is needed."""
        session, parameters = self._session, self._session.parameters
        frame, (fixed, moving) = session.frame, session.volumes
        moved = [n for n in nodes.warpable(session.scene) if frame.follows(n) or n is moving]
        if moving_model := session.models[1]:
            moved.append(moving_model)
        extent = np.concatenate([np.empty((0, 3))] + [domain.extent(n, frame) for n in moved])
        fixed_extent = domain.extent(fixed, frame).tolist() if fixed else None
        basis = session.revision, extent.tolist(), fixed_extent
        if basis == self._basis and self._is_written:
            return
        self.domain = domain.covering(session.mapping, fixed, extent, frame)
        if parameters.transform or not parameters.written:
            with warnings.catch_warnings(record=True, action="always") as caught:
                self._write_parts(self._parts(session.mapping, transforms.exact_parts), basis)
            self.warning = " ".join(dict.fromkeys(str(warning.message) for warning in caught))
            parameters.written = True

    def write_draft(self, mapping):
        """Show a mapping quickly, over the last domain, until the next `write`."""
        self._write_parts(self._parts(mapping, transforms.draft_parts))

    def clear(self):
        """Stop warping, because there is no mapping any more."""
        if self._basis and self._is_written:
            self._write_parts([])

    def release(self):
        """Leave the node as it is. The next `write` makes another."""
        self._session.parameters.transform, self._session.parameters.written = None, False
        self._node = self._content = None

    def _parts(self, mapping, convert):
        """A dense start is large and rarely changes, so it is converted once and shared."""
        start, rest = None, mapping
        if isinstance(mapping, Mapping) and mapping.initial:
            start, rest = mapping.initial, correction_of(mapping)
        elif mapping is self._session.base:
            start, rest = mapping, None
        if start is None:
            return self._converted(rest, convert, self.domain)
        kept, corners = self._start, self.domain.corners
        if not (kept and kept.parts == start.parts and kept.domain.contains(corners).all()):
            region = domain.widened(self.domain)
            converted = transforms.exact_parts(start, region)
            kept = self._start = _ConvertedStart(
                start.parts, converted, region, image_of(start, region)
            )
        return kept.converted + self._converted(rest, convert, kept.image)

    def _converted(self, transform, convert, region):
        if transform is None:
            return []
        linear = self._session.parameters.model != "deformable"
        if linear:  # Its exact form is a matrix, which is quicker than any draft.
            return transforms.exact_parts(transform, region)
        return convert(transform, region)

    def _write_parts(self, parts, basis=None):
        transform = transforms.joined(parts)
        linear = bool(transform.IsA("vtkLinearTransform"))
        wants_linear = linear and self._session.parameters.model != "deformable"
        node = self._output(wants_linear, may_replace=basis is not None)
        transforms.set_transform(node, transform)
        self._node, self._content, self._basis = node, _content(node), basis

    def _output(self, linear, may_replace):
        """The output. One that the module made is of the class that other modules ask for."""
        scene, parameters = self._session.scene, self._session.parameters
        old = parameters.transform
        made = old is not None and old.GetAttribute(frames.OUTPUT) == MADE
        if old and not (may_replace and made and old.GetClassName() != transforms.CLASSES[linear]):
            old.SetAttribute(frames.OUTPUT, old.GetAttribute(frames.OUTPUT) or "chosen")
            return old
        name = old.GetName() if old else scene.GetUniqueNameByString(NAME)
        node = parameters.transform = scene.AddNewNodeByClass(transforms.CLASSES[linear], name)
        node.SetAttribute(frames.OUTPUT, MADE)
        if old:
            frames.put_under(node, old.GetParentTransformNode())
            for child in nodes.of_class(scene, "vtkMRMLTransformableNode"):
                if child.GetParentTransformNode() is old:
                    frames.put_under(child, node)
            nodes.remove(old)
        return node


def _content(node):
    if node.IsLinear():
        return slicer.util.arrayFromTransformMatrix(node).tolist()
    return node.GetTransformFromParent()
