"""Zooming each slice view to its image."""

import numpy as np
import vtk

from GPWarpLib.scene import nodes, volumes

FRAMED = "GPWarp.framed"  # what a view was zoomed to, saved with the scene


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
        known = composite.GetNodeReference(FRAMED) is source
        composite.SetNodeReferenceID(FRAMED, nodes.id_of(source))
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
