"""Stand-ins for Slicer's and CTK's widgets.

A module sees QWidget's names, and those in PROPERTIES, METHODS and SIGNALS. The real classes
declare each of these to Qt.
"""

from PySide6 import QtCore, QtWidgets


class qMRMLNodeComboBox(QtWidgets.QComboBox):
    """As in Slicer, losing the current node selects a neighbour, and that is no activation."""

    PROPERTIES = ("nodeTypes", "noneEnabled", "noneDisplay", "addEnabled", "removeEnabled")
    METHODS = ("currentNode", "setCurrentNode", "setMRMLScene")
    SIGNALS = ("nodeActivated(vtkMRMLNode*)",)
    nodeActivated = QtCore.Signal(object)

    def __init__(self):
        super().__init__()
        self.nodeTypes, self.noneEnabled, self.noneDisplay = [], False, "None"
        self.addEnabled = self.removeEnabled = True
        self._nodes = []
        self.activated.connect(lambda index: self.nodeActivated.emit(self._nodes[index]))

    def setMRMLScene(self, scene):
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._list)
        self._list(scene)

    def currentNode(self):
        return self._nodes[self.currentIndex()] if self._nodes else None

    def setCurrentNode(self, node):
        self.setCurrentIndex(self._nodes.index(node if node in self._nodes else None))

    def _list(self, scene, _event=None):
        current, index = self.currentNode(), self.currentIndex()
        self._nodes = [None] * self.noneEnabled + [
            node
            for node in scene.GetNodes()
            if any(map(node.IsA, self.nodeTypes)) and not node.GetHideFromEditors()
        ]
        self.clear()
        self.addItems([node.GetName() if node else self.noneDisplay for node in self._nodes])
        neighbour = min(max(index, 0), len(self._nodes) - 1)
        self.setCurrentIndex(self._nodes.index(current) if current in self._nodes else neighbour)


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    PROPERTIES = ("text", "collapsed")
    METHODS = ()
    text = property(QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)
    _collapsed = False

    @property
    def collapsed(self):
        return self._collapsed

    @collapsed.setter
    def collapsed(self, value):
        self._collapsed = value
        self.setMaximumHeight(22 if value else 10_000)
