"""Zooming each view to its image or model."""

import numpy as np
import vtk

from GPWarpLib.scene import nodes, volumes

_FRAMED = "GPWarp.framed"  # what a view was zoomed to, saved with the scene


class Framing:
    """Qt sizes a new view only later, so a view is fitted again at each size until it is zoomed."""

    def __init__(self, navigation):
        self._navigation = navigation
        self._observers = nodes.Observers(self._on_view_changed)
        self.count = 0  # of the times that a view was zoomed to an image
        self._fitted = {}  # for each view: its logic, its size in pixels and its height in mm

    def frame(self, logic, source, again=False):
        """Zoom a slice view to its background, if that stands for another image than before."""
        composite = logic.GetSliceCompositeNode()
        known = composite.GetNodeReference(_FRAMED) is source
        composite.SetNodeReferenceID(_FRAMED, source and source.GetID())
        if source and (again or not known):
            if volumes.is_flat(source):
                logic.RotateSliceToLowestVolumeAxes()
            self._fit(logic)
            logic.SnapSliceOffsetToIJK()
            self._observers.watch((each, vtk.vtkCommand.ModifiedEvent) for each in self._fitted)
            self.count += 1

    def stop(self):
        self._observers.watch([])

    def _fit(self, logic):
        view = logic.GetSliceNode()
        self._fitted.pop(view, None)
        if volume := logic.GetBackgroundLayer().GetVolumeNode():
            logic.FitSliceToVolume(volume, *view.GetDimensions()[:2])
            self._fitted[view] = logic, view.GetDimensions()[:2], view.GetFieldOfView()[1]

    def _on_view_changed(self, view, _event):
        if view not in self._fitted:
            return
        logic, pixels, height = self._fitted[view]
        if not np.isclose(view.GetFieldOfView()[1], height):  # Resizing keeps the height.
            del self._fitted[view]
        elif view.GetDimensions()[:2] != pixels:
            with self._navigation.unlinked(), self._navigation.in_place(view):
                self._fit(logic)


def frame_model(view, model):
    """Point a 3D view's camera at a model, from the front, if it has not been before."""
    cameras = nodes.of_class(view.GetScene(), "vtkMRMLCameraNode")
    camera = next((each for each in cameras if each.GetLayoutName() == view.GetLayoutName()), None)
    if model and camera and view.GetNodeReference(_FRAMED) is not model:
        view.SetNodeReferenceID(_FRAMED, model.GetID())
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        model.GetRASBounds(bounds := np.zeros(6))
        centre, size = (bounds[::2] + bounds[1::2]) / 2, np.linalg.norm(bounds[1::2] - bounds[::2])
        distance = size / np.tan(np.radians(camera.GetViewAngle()) / 2) / 1.5  # Views are narrow.
        camera.SetFocalPoint(*centre)
        camera.SetPosition(*np.add(centre, (0, distance, 0)))
        camera.SetViewUp(0, 0, 1)
        camera.ResetClippingRange()
