"""A second node for a volume's voxels or a model's mesh, so that two views can differ."""

import numpy as np
import vtk

from GPWarpLib.scene import filling, frames, nodes, volumes


class Alias:
    def __init__(self, scene, suffix):
        self._scene, self._suffix = scene, suffix
        self._node = self._original = self._placement = self._geometry = self._look = None
        self._observers = nodes.Observers(self._on_display_changed)

    def show(self, original, frame, parent, colour=None):
        """A node that shows `original` in the frame of the fit, under `parent`; or None for None.

        `colour` is a colour table for a volume, or RGB for a model.
        """
        if original is None:
            return self.remove()
        is_volume = original.IsA(volumes.VOLUME)
        content = (volumes.stamp(original), original.GetImageData()) if is_volume else original
        geometry = content, frame.stamp(original), parent
        if geometry != self._geometry or not nodes.in_scene(self._node):
            self._create(original, frame.placement(original), parent)
            self._geometry, self._look = geometry, None
        display, own = original.GetDisplayNode(), self._node.GetDisplayNode()
        look = (display.GetMTime() if display else None), colour
        if look != self._look and is_volume:
            self._observers.watch([])
            filling.copy_display(original, self._node)
            if colour:
                own.SetAndObserveColorNodeID(colour)
            self._observers.watch([(own, vtk.vtkCommand.ModifiedEvent)])
        elif look != self._look:
            own.SetColor(colour)
        self._look = look
        return self._node

    def remove(self):
        self._observers.watch([])
        nodes.remove(self._node)
        nodes.remove(self._placement)
        self._node = self._original = self._placement = self._geometry = None

    def _on_display_changed(self, own, _event):
        """A window and level that the user sets in the alias's view are meant for the original."""
        display = self._original.GetDisplayNode()
        if nodes.is_a(display, "vtkMRMLScalarVolumeDisplayNode"):
            wanted = own.GetWindow(), own.GetLevel()
            if wanted != (display.GetWindow(), display.GetLevel()):
                display.AutoWindowLevelOff()
                display.SetWindowLevel(*wanted)

    def _create(self, original, placement, parent):
        self.remove()
        name = f"{original.GetName()} {self._suffix}"
        if not np.array_equal(frames.matrix_of(placement), np.eye(4)):
            self._placement = nodes.add_scratch(self._scene, "vtkMRMLTransformNode", name)
            self._placement.SetAndObserveTransformToParent(placement)
            frames.put_under(self._placement, parent)
        self._original = original
        self._node = nodes.add_scratch(self._scene, original.GetClassName(), name)
        if original.IsA(volumes.VOLUME):
            self._node.CopyOrientation(original)
            self._node.SetVoxelVectorType(original.GetVoxelVectorType())
            self._node.SetImageDataConnection(original.GetImageDataConnection())
        else:
            self._node.SetPolyDataConnection(original.GetPolyDataConnection())
        frames.put_under(self._node, self._placement or parent)
