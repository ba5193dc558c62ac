"""Stand-ins for Slicer's and CTK's widgets.

A module sees QWidget's names, and those in PROPERTIES, METHODS and SIGNALS. The real classes
declare each of these to Qt.
"""

import vtk
from PySide6 import QtCore, QtGui, QtWidgets


class qMRMLNodeComboBox(QtWidgets.QComboBox):
    """As in Slicer, setting another node counts as an activation. Losing the current node selects
    a neighbour, and is an activation too if that node was the last of the list.
    """

    PROPERTIES = (
        *("nodeTypes", "noneEnabled", "noneDisplay"),
        *("addEnabled", "removeEnabled", "showHidden"),
    )
    METHODS = ("currentNode", "setCurrentNode", "setMRMLScene", "addAttribute")
    SIGNALS = ("nodeActivated(vtkMRMLNode*)",)
    nodeActivated = QtCore.Signal(object)

    def __init__(self):
        super().__init__()
        self.nodeTypes, self.noneEnabled, self.noneDisplay = [], False, "None"
        self.addEnabled, self.removeEnabled, self.showHidden = True, True, False
        self._nodes, self._attributes, self._scene = [], {}, None
        self.activated.connect(lambda index: self.nodeActivated.emit(self._nodes[index]))

    def setMRMLScene(self, scene):
        self._scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            scene.AddObserver(event, self._on_node)
        scene.AddObserver(scene.EndBatchProcessEvent, self.relist)
        self.relist()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _on_node(self, _scene, _event, node):
        if node in self._nodes or self._offers(node):
            self.relist()

    def addAttribute(self, _node_type, name, value):
        self._attributes[name] = value
        self.relist()

    def currentNode(self):
        return self._nodes[self.currentIndex()] if self._nodes else None

    def setCurrentNode(self, node):
        before = self.currentNode()
        self.setCurrentIndex(self._nodes.index(node if node in self._nodes else None))
        if self.currentNode() not in (None, before):
            self.nodeActivated.emit(node)

    def relist(self, *_):
        current, index = self.currentNode(), self.currentIndex()
        self._nodes = [None] * self.noneEnabled + list(filter(self._offers, self._scene.GetNodes()))
        self.clear()
        self.addItems([node.GetName() if node else self.noneDisplay for node in self._nodes])
        neighbour = min(max(index, 0), len(self._nodes) - 1)
        self.setCurrentIndex(self._nodes.index(current) if current in self._nodes else neighbour)
        if current not in self._nodes and index > neighbour and self.currentNode():
            self.nodeActivated.emit(self.currentNode())

    def _offers(self, node):
        return (
            any(map(node.IsA, self.nodeTypes))
            and (self.showHidden or not node.GetHideFromEditors())
            and all(node.GetAttribute(name) == value for name, value in self._attributes.items())
        )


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
        if self.layout():
            self.layout().setEnabled(not value)
        for child in self.children():
            if isinstance(child, QtWidgets.QWidget):
                child.setMask(QtGui.QRegion(-1, -1, 1, 1) if value else QtGui.QRegion())
