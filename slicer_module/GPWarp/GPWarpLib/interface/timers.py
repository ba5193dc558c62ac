"""Timers that wait until the scene is at rest. Slicer imports this as it starts.

While Slicer loads a file, its progress dialog turns the event loop each time that a node is added.
A slot that changed the scene then would do so in the middle of Slicer's own code, and crash it.
"""

import functools

import qt
import slicer

_Scene = slicer.vtkMRMLScene
_CHANGES = (
    *(_Scene.NodeAddedEvent, _Scene.NodeRemovedEvent),
    *(_Scene.EndImportEvent, _Scene.EndCloseEvent, _Scene.EndBatchProcessEvent),
)
_FIRST, _LAST = 1e6, -1e6  # Priorities of observers.


def timer(slot, milliseconds=0):
    """A timer that calls `slot` once after each start. The caller must keep it."""
    result, scene = qt.QTimer(), slicer.mrmlScene
    under_way = _changes_under_way(scene)
    result.setSingleShot(True)
    result.setInterval(milliseconds)

    def on_timeout():
        if under_way or scene.IsBatchProcessing():
            result.start()
        else:
            slot()

    result.connect("timeout()", on_timeout)
    return result


@functools.lru_cache(maxsize=1)
def _changes_under_way(scene):
    """A list that holds each event for as long as the scene is telling its observers of it."""
    events = []
    for event in _CHANGES:
        scene.AddObserver(event, lambda _, name: events.append(name), _FIRST)
        scene.AddObserver(event, lambda *_: events.pop(), _LAST)
    return events
