"""Turning the scene's many events into one call for each turn of the event loop."""

import slicer
import vtk

from GPWarpLib.interface import layout
from GPWarpLib.interface.timers import timer
from GPWarpLib.scene import nodes

_List, _Scene = slicer.vtkMRMLMarkupsNode, slicer.vtkMRMLScene
_MODIFIED = vtk.vtkCommand.ModifiedEvent
_MOVED = slicer.vtkMRMLTransformableNode.TransformModifiedEvent
_LIST_EVENTS = (
    _List.PointAddedEvent,
    _List.PointModifiedEvent,
    _List.PointRemovedEvent,
    _List.PointStartInteractionEvent,
    _List.PointEndInteractionEvent,
)
_VOLUME_EVENTS = (
    _MODIFIED,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkMRMLDisplayableNode.DisplayModifiedEvent,
)
_SCENE_EVENTS = (
    _Scene.NodeAddedEvent,
    _Scene.NodeAboutToBeRemovedEvent,
    _Scene.NodeRemovedEvent,
    _Scene.EndBatchProcessEvent,
)

# A drag that rests this long gets the full fit. Slicer's "snap to slice" key starts a drag that it
# never ends, so a release cannot be waited for.
REST_MS = 1500


class Watcher:
    """Calls `changed(dragging)` soon after anything that the session depends on changes."""

    def __init__(self, session, changed):
        self._session, self._changed = session, changed
        self._observers = nodes.Observers(self._on_event)
        self._soon, self._rest = timer(self._notify), timer(lambda: changed(False), REST_MS)
        self.held = None  # the list whose point the mouse holds
        self.losing_nodes = False  # whether one was removed since the session last caught up

    def watch(self, extra_lists=()):
        session, scene = self._session, self._session.scene
        lists = [*session.points.nodes, *extra_lists]
        settings = (
            session.parameters.stored,
            layout.layout_node(scene),
            nodes.interaction_node(scene),
        )
        transforms = session.parameters.transform, session.parameters.start
        self._observers.watch(
            [(scene, event) for event in _SCENE_EVENTS]
            + [(node, event) for node in lists for event in _LIST_EVENTS]
            + [(node, event) for node in session.parameters.subjects for event in _VOLUME_EVENTS]
            + [(node, _MOVED) for node in [*nodes.warpable(scene), *transforms]]
            + [(node, _MODIFIED) for node in (*settings, nodes.selection_node(scene))]
        )

    def settle(self):
        """Forget the events so far, because the session has just caught up with them."""
        self.losing_nodes = False
        self._soon.stop()

    def stop(self):
        self._observers.watch([])
        self._soon.stop()
        self._rest.stop()

    def _on_event(self, caller, event):
        if event == _List.PointStartInteractionEvent:
            self.held = caller
        elif event == _List.PointEndInteractionEvent:
            self.held = None
        elif event == _Scene.NodeAboutToBeRemovedEvent:
            self.losing_nodes = True
        self.notify_soon()

    def notify_soon(self):
        self._soon.start()

    def _notify(self):
        self._rest.stop()
        if nodes.in_scene(self.held):
            self._rest.start()
        self._changed(nodes.in_scene(self.held))
