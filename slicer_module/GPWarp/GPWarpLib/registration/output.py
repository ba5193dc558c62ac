"""The transform node, kept equal to the mapping."""

import warnings

import numpy as np
import vtk

from GPWarpLib.registration import domain
from GPWarpLib.scene import frames, nodes, transforms

WARPABLE = (
    "vtkMRMLVolumeNode",
    "vtkMRMLSegmentationNode",
    "vtkMRMLModelNode",
    "vtkMRMLMarkupsNode",
)


def warpable_nodes(scene):
    """The user's data that could go under a transform."""
    return [node for node in nodes.of_class(scene, *WARPABLE) if not node.GetHideFromEditors()]


class Output:
    def __init__(self, scene, parameters):
        self._scene, self._parameters = scene, parameters
        self._given = None, None  # the node, and the VTK transform that it was last given
        self._basis = None  # what that was made from, or None for a draft
        self.domain = None
        self.warning = ""  # how the node falls short of the mapping, if it does

    @property
    def edited(self):
        """Whether someone else has changed the transform, as Invert does."""
        node, transform = self._given
        ours = node is not None and node is self._parameters.transform
        return ours and node.GetTransformFromParent() is not transform

    def write(self, mapping, fixed_volume, moving_volume):
        """Write the mapping, unless the node already holds it wherever it is needed."""
        parameters = self._parameters
        if parameters.transform is None:
            name = self._scene.GetUniqueNameByString("GPWarp transform")
            parameters.transform = self._scene.AddNewNodeByClass("vtkMRMLTransformNode", name)
        frame = frames.Frame(parameters.transform)
        moving = [n for n in warpable_nodes(self._scene) if frame.warps(n) or n is moving_volume]
        extent = np.concatenate([np.empty((0, 3))] + [domain.extent(n, frame) for n in moving])
        fixed_extent = fixed_volume and domain.extent(fixed_volume, frame).tolist()
        basis = parameters.transform, mapping, extent.tolist(), fixed_extent
        if basis != self._basis:
            self.domain = domain.covering(mapping, fixed_volume, extent, frame)
            with warnings.catch_warnings(record=True, action="always") as caught:
                self._give(transforms.exact(mapping, self.domain), basis)
            self.warning = " ".join(str(warning.message) for warning in caught)

    def write_draft(self, mapping):
        """Show a mapping quickly, over the last domain, until the next `write`."""
        self._give(transforms.draft(mapping, self.domain))

    def clear(self):
        """Stop warping, because the last pair has gone."""
        if self._basis and self._given[0] is self._parameters.transform:
            self._give(vtk.vtkTransform())

    def release_if_used(self):
        """Leave a transform that has data under it as it is. The next fit gets a new node."""
        frame = frames.Frame(self._parameters.transform)
        if any(map(frame.warps, warpable_nodes(self._scene))):
            self._parameters.transform = None

    def _give(self, transform, basis=None):
        self._given, self._basis = (self._parameters.transform, transform), basis
        self._parameters.transform.SetAndObserveTransformFromParent(transform)
