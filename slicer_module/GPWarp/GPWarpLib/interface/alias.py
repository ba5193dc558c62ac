"""A second node for a volume's voxels, so that two views can show them differently."""

from GPWarpLib.scene import frames, nodes, volumes


class Alias:
    def __init__(self, scene, suffix):
        self._scene, self._suffix = scene, suffix
        self._node = self._placement = self._geometry = self._look = None

    def show(self, volume, frame, parent, colour=None):
        """A node that is `volume` in the frame of the fit, under `parent`, in a colour table."""
        if volume is None:
            return self.remove()
        geometry = volumes.stamp(volume), frame.stamp(volume), parent, volume.GetImageData()
        if geometry != self._geometry or not nodes.in_scene(self._node):
            self._create(volume, frame.placement(volume), parent)
            self._geometry, self._look = geometry, None
        display = volume.GetDisplayNode()
        look = display and display.GetMTime(), colour
        if look != self._look:
            volumes.copy_display(volume, self._node)
            if colour:
                self._node.GetDisplayNode().SetAndObserveColorNodeID(colour)
            self._look = look
        return self._node

    def remove(self):
        nodes.remove(self._node)
        nodes.remove(self._placement)
        self._node = self._placement = self._geometry = None

    def _create(self, volume, placement, parent):
        self.remove()
        name = f"{volume.GetName()} {self._suffix}"
        if placement.GetNumberOfConcatenatedTransforms():
            self._placement = nodes.add_scratch(self._scene, "vtkMRMLTransformNode", name)
            self._placement.SetAndObserveTransformToParent(placement)
            frames.put_under(self._placement, parent)
        self._node = nodes.add_scratch(self._scene, volume.GetClassName(), name)
        self._node.CopyOrientation(volume)
        self._node.SetVoxelVectorType(volume.GetVoxelVectorType())
        self._node.SetImageDataConnection(volume.GetImageDataConnection())
        frames.put_under(self._node, self._placement or parent)
