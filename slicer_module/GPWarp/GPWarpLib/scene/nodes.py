"""Finding and observing nodes, and adding those that serve only the display."""

import slicer

WARPABLE = (
    "vtkMRMLVolumeNode",
    "vtkMRMLSegmentationNode",
    "vtkMRMLModelNode",
    "vtkMRMLMarkupsNode",
)
# Up to so many nodes of a class are fetched one by one. Slicer searches the scene anew for each,
# but that is still quicker than one pass over it in Python.
_FEW = 10


class Observers:
    """Calls `callback(caller, event)` for a set of events that may change, before Slicer's own
    widgets hear of them.
    """

    def __init__(self, callback):
        self._callback = callback
        self._tags = {}

    def watch(self, wanted):
        """Observe these (object, event) pairs and no others. An object may be None."""
        wanted = {(subject, event) for subject, event in wanted if subject is not None}
        for subject, event in self._tags.keys() - wanted:
            subject.RemoveObserver(self._tags.pop((subject, event)))
        for subject, event in wanted - self._tags.keys():
            self._tags[subject, event] = subject.AddObserver(
                event, lambda caller, _, event=event: self._callback(caller, event), 100.0
            )

    def swallow(self, subject, event):
        """In the callback: keep this event from those who would hear of it later."""
        subject.GetCommand(self._tags[subject, event]).AbortFlagOn()


def add_scratch(scene, class_name, name):
    """Add a node that is hidden from selectors and never saved."""
    selection = selection_node(scene)
    active = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
    node = getattr(slicer, class_name)()
    node.SetName(name)
    node.HideFromEditorsOn()
    node.SaveWithSceneOff()
    scene.AddNode(node)
    if any(map(node.IsA, ("vtkMRMLVolumeNode", "vtkMRMLMarkupsNode", "vtkMRMLModelNode"))):
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SaveWithSceneOff()
    selection.SetReferenceActivePlaceNodeClassName(active[0])  # A new point list takes over.
    selection.SetReferenceActivePlaceNodeID(active[1])
    return node


def remove(node):
    """Remove a node, if there is one and it is in a scene, with its display and storage nodes."""
    if in_scene(node):
        scene = node.GetScene()
        count = node.GetNumberOfNodeReferences("display")
        owned = [node.GetNthNodeReference("display", n) for n in range(count)]
        for each in [node, node.GetNodeReference("storage"), *owned]:
            if in_scene(each):
                scene.RemoveNode(each)


def of_class(scene, name):
    """The scene's own GetNodesByClass leaks, and would keep deleted volumes in memory."""
    count = scene.GetNumberOfNodesByClass(name)
    if count > _FEW:
        return [node for node in scene.GetNodes() if node.IsA(name)]
    return [scene.GetNthNodeByClass(n, name) for n in range(count)]


def warpable(scene):
    """The user's data that could go under a transform."""
    found = [node for name in WARPABLE for node in of_class(scene, name)]
    return [node for node in found if not node.GetHideFromEditors()]


def is_a(node, class_name):
    return node is not None and bool(node.IsA(class_name))


def id_of(node):
    return node.GetID() if node else None


def in_scene(node):
    return node is not None and node.GetScene() is not None


def selection_node(scene):
    return scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")


def interaction_node(scene):
    return scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
