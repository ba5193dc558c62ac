"""A scene with Slicer's logics, views that follow its layout, and the module's panel."""

import importlib
import sys
import types
from functools import partial
from pathlib import Path

import slicer
import slicer.util
import vtk
from PySide6 import QtCore, QtWidgets

from . import modules, widgets
from .pythonqt import Class, qt, wrap
from .view import SliceView, ThreeDView

MODULE = Path(__file__).parents[3] / "slicer_module" / "GPWarp"


class _Application(QtCore.QObject):
    startupCompleted = QtCore.Signal()

    def __init__(self, logic):
        super().__init__()
        self.applicationLogic = lambda: logic


def install(folder=MODULE):
    """Put the stand-ins where Slicer has the real things, and the module's folder on the path."""
    vtk.vtkLogger.SetStderrVerbosity(vtk.vtkLogger.VERBOSITY_OFF)
    QtWidgets.QApplication.instance() or QtWidgets.QApplication(["", "-platform", "offscreen"])
    ctk = types.ModuleType("ctk")
    ctk.ctkCollapsibleButton = Class(widgets.ctkCollapsibleButton)
    slicer.qMRMLNodeComboBox = Class(widgets.qMRMLNodeComboBox)
    sys.modules.update({"qt": qt, "ctk": ctk, "slicer.ScriptedLoadableModule": modules})
    sys.path.append(str(folder))


class Desktop:
    """One run of Slicer. `problems` lists what Slicer would only have printed."""

    def __init__(self, view_size=(320, 360)):
        self._exceptions = []
        self._hook, sys.excepthook = sys.excepthook, self._on_exception
        vtk.vtkOutputWindow.SetInstance(vtk.vtkStringOutputWindow())  # No colour files are here.

        self.scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        files = slicer.vtkDataIOManager()
        files.SetCacheManager(slicer.vtkCacheManager())
        self.scene.SetCacheManager(files.GetCacheManager())
        self.scene.SetDataIOManager(files)
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.logic.SetMRMLScene(self.scene)
        self.logic.SetSliceLogics(vtk.vtkCollection())
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(self.scene)
        self.scene.AddNode(slicer.vtkMRMLCrosshairNode())
        self._logics = {
            "Colors": slicer.vtkSlicerColorLogic(),
            "Volumes": slicer.vtkSlicerVolumesLogic(),
            "Markups": slicer.vtkSlicerMarkupsLogic(),
            "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
            "Sequences": slicer.vtkSlicerSequencesLogic(),
            "Cameras": slicer.vtkSlicerCamerasModuleLogic(),
        }
        for name, logic in self._logics.items():
            logic.SetMRMLApplicationLogic(self.logic)
            logic.SetMRMLScene(self.scene)
            self.logic.SetModuleLogic(name, logic)
        self.logic.SetColorLogic(self._logics["Colors"])
        self._layouts = slicer.vtkMRMLLayoutLogic()
        self._layouts.SetMRMLScene(self.scene)
        self.layout = self._layouts.GetLayoutNode()

        self._log = vtk.vtkStringOutputWindow()
        vtk.vtkOutputWindow.SetInstance(self._log)
        self.views, self.view_size = {}, view_size
        self.layout.AddObserver("ModifiedEvent", self._create_views, -1)
        self.scene.AddObserver(self.scene.EndBatchProcessEvent, self._create_views, -1)
        self._sizing = QtCore.QTimer(singleShot=True, timeout=self._size_views)
        self._application = _Application(self.logic)
        slicer.app = wrap(self._application)
        slicer.util.getModuleWidget = lambda name: self._create_widget()
        self.widget = self.panel = None

    def _on_exception(self, kind, exception, traceback):
        self._exceptions.append(exception)
        sys.__excepthook__(kind, exception, traceback)

    def _create_views(self, *_):
        """Of Slicer's own views only the red one is made. Qt sizes them at its next turn."""
        for node in self._layouts.GetViewNodes():
            name = node.GetLayoutName()
            if name.startswith(("GPWarp", "Red")) and name not in self.views:
                kind = SliceView if node.IsA("vtkMRMLSliceNode") else ThreeDView
                self.views[name] = kind(self.logic, node)
                if kind is SliceView:  # Its slider posts the offset that it was made with.
                    reset = partial(node.SetSliceOffset, node.GetSliceOffset())
                    QtCore.QTimer.singleShot(0, self._application, reset)
        self._sizing.start()

    def _size_views(self):
        for view in self.views.values():
            view.resize(self.view_size)

    @property
    def shown(self):
        """The names of the views in the layout."""
        return [node.GetLayoutName() for node in self._layouts.GetViewNodes()]

    def start(self, dropped=False):
        """Discover the module, as Slicer does when it starts or a folder is dropped on it."""
        self._create_views()
        self.module = importlib.import_module("GPWarp")
        self.description = types.SimpleNamespace()
        self._instance = self.module.GPWarp(self.description)
        if not dropped:
            self._application.startupCompleted.emit()
        self.idle()

    def click_eye(self, volume):
        """The Data module shows a volume in every slice view, whatever the view allows."""
        for view in self.views.values():
            if isinstance(view, SliceView):
                composite = view.logic.GetSliceCompositeNode()
                if volume.IsA("vtkMRMLLabelMapVolumeNode"):
                    composite.SetLabelVolumeID(volume.GetID())
                else:
                    composite.SetBackgroundVolumeID(volume.GetID())
                view.logic.FitSliceToBackground()

    def open_module(self):
        self._create_widget().enter()
        self.panel.resize(440, 700)
        self.panel.show()
        self.panel.activateWindow()
        self.idle()
        return self.widget

    def _create_widget(self):
        if not self.widget:
            self.panel = QtWidgets.QWidget()
            self.panel.setLayout(QtWidgets.QVBoxLayout())
            self.widget = self.module.GPWarpWidget(wrap(self.panel))
            self.widget.setup()
        return self.widget

    def idle(self, turns=4):
        """Let the event loop turn, and raise whatever a slot or an observer raised."""
        for _ in range(turns):
            QtWidgets.QApplication.processEvents()
        if self._exceptions:
            raise self._exceptions.pop(0)

    def save(self, path):
        assert self.scene.WriteToMRB(str(path))

    def load(self, path):
        self._read(path, True)

    def add(self, path):
        """What dropping a scene on the window does: the present one is not closed."""
        self._read(path, False)

    def _read(self, path, close):
        """Slicer's progress dialog turns the event loop in the middle of adding each node."""

        def turn(*_):
            before = self.scene.GetNumberOfNodes()
            QtWidgets.QApplication.processEvents()
            assert self.scene.GetNumberOfNodes() == before, "Slicer would crash"

        tag = self.scene.AddObserver(self.scene.NodeAddedEvent, turn)
        assert self.scene.ReadFromMRB(str(path), close)
        self.scene.RemoveObserver(tag)

    @property
    def problems(self):
        log = self._log.GetOutput().split("\n\n")
        errors = [entry for entry in log if entry.lstrip().startswith("ERROR")]
        own = "preset name: Reformat"  # Slicer says so when it closes a scene with a tilted view.
        return self._exceptions + [error for error in errors if own not in error]

    def quit(self):
        if self.widget:
            self.widget.cleanup()
            self.panel.close()
        self._sizing.stop()
        self.scene.RemoveAllObservers()
        self.layout.RemoveAllObservers()
        for view in self.views.values():
            view.close()
        sys.excepthook = self._hook
