"""The transform node, kept equal to the mapping."""

import numpy as np
import vtk

from GPWarpLib.registration import domain
from GPWarpLib.scene import frames, transforms

WARPABLE = (
    "vtkMRMLVolumeNode",
    "vtkMRMLSegmentationNode",
    "vtkMRMLModelNode",
    "vtkMRMLMarkupsNode",
)


def warpable_nodes(scene):
    """The user's data that could go under a transform."""
    found = (node for name in WARPABLE for node in scene.GetNodesByClass(name))
    return [node for node in found if not node.GetHideFromEditors()]


class Output:
    def __init__(self, scene, parameters):
        self._scene, self._parameters = scene, parameters
        self._written = None
        self.domain = None

    def write(self, mapping, fixed_volume, moving_volume):
        """Write the mapping, unless the node already holds it wherever it is needed."""
        parameters = self._parameters
        if parameters.transform is None:
            name = self._scene.GetUniqueNameByString("GPWarp transform")
            parameters.transform = self._scene.AddNewNodeByClass("vtkMRMLTransformNode", name)
        node, frame = parameters.transform, frames.Frame(parameters.transform)
        moving = [n for n in warpable_nodes(self._scene) if frame.warps(n) or n is moving_volume]
        extent = np.concatenate([np.empty((0, 3))] + [domain.extent(n, frame) for n in moving])
        fixed_extent = fixed_volume and domain.extent(fixed_volume, frame).tolist()
        wanted = node, mapping, extent.tolist(), fixed_extent
        if self._written != (wanted, node.GetTransformFromParent()):
            self.domain = domain.covering(mapping, fixed_volume, extent, frame)
            transform = transforms.exact(mapping, self.domain)
            node.SetAndObserveTransformFromParent(transform)
            self._written = wanted, transform

    def write_draft(self, mapping):
        """Show a mapping quickly, over the last domain, until the next `write`."""
        draft = transforms.draft(mapping, self.domain)
        self._parameters.transform.SetAndObserveTransformFromParent(draft)

    def clear(self):
        """Stop warping, because the last pair has gone."""
        if self._written and self._written[0][0] is self._parameters.transform:
            self._parameters.transform.SetAndObserveTransformFromParent(vtk.vtkTransform())
        self._written = None

    def release_if_used(self):
        """Leave a transform that has data under it as it is. The next fit gets a new node."""
        frame = frames.Frame(self._parameters.transform)
        if any(map(frame.warps, warpable_nodes(self._scene))):
            self._parameters.transform = None
