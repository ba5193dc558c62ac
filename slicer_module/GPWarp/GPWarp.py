"""GPWarp: register two images with one button, and correct the result with one pair of clicks.

Slicer imports this file as it starts, so whatever needs scipy or SimpleITK is imported on use.
"""

import sys
from pathlib import Path

import qt
import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from GPWarpLib.interface import layout
from GPWarpLib.interface.timers import timer
from GPWarpLib.registration import parameters

_FOLDER = Path(__file__).resolve().parent
if not (_FOLDER / "itk_transforms").is_dir():  # A checkout keeps the library at its top.
    sys.path.append(str(_FOLDER.parents[1]))


class GPWarp(ScriptedLoadableModule):
    def __init__(self, parent):
        super().__init__(parent)
        parent.title = "GPWarp"
        parent.categories = ["Registration"]
        parent.dependencies = ["Colors", "Markups", "Transforms", "Volumes"]
        parent.contributors = ["The gpwarp developers"]
        parent.helpText = (
            "Warps one image onto another. Choose a fixed and a moving image, and press "
            "<b>Register</b>. To correct the result, or to work without it, press "
            "<b>Place pairs</b> and click the same feature in each image."
        )
        parent.acknowledgementText = (
            "The example's sources are named in NOTICE.md, beside its data."
        )
        self._waking = None
        slicer.app.connect("startupCompleted()", self._on_startup)
        qt.QTimer.singleShot(0, self._on_startup)  # A dropped folder is loaded after that signal.

    def _on_startup(self):
        """Prepare for saved scenes, whose live views must be rebuilt."""
        scene = slicer.mrmlScene
        layout.accept_version_1(scene)
        if self._waking is None:
            self._waking = timer(self._wake)
            scene.AddObserver(scene.EndImportEvent, self._on_import)
        self._wake()

    def _on_import(self, *_):
        parameters.replace_singleton(slicer.mrmlScene)  # At once: another scene may follow.
        self._waking.start()

    def _wake(self):
        if parameters.find_node(slicer.mrmlScene):
            slicer.util.getModuleWidget("GPWarp")


class GPWarpLogic(ScriptedLoadableModuleLogic):
    """`session` is the registration. GPWarpLib.registration has the functions that work on it."""

    def __init__(self):
        from GPWarpLib.registration.session import session_of

        super().__init__()
        self.session = session_of(slicer.mrmlScene)


class GPWarpWidget(ScriptedLoadableModuleWidget):
    def setup(self):
        from GPWarpLib.interface.commands import Commands
        from GPWarpLib.interface.controller import Controller
        from GPWarpLib.interface.panel import Panel

        super().setup()
        self.logic = GPWarpLogic()
        self.panel = Panel(self.layout, slicer.mrmlScene)
        self.controller = Controller(self.logic.session, self.panel)
        self._commands = Commands(self.controller)

    def enter(self):
        self.controller.refresh()

    def exit(self):
        self.controller.leave()

    def cleanup(self):
        self.controller.close()


class GPWarpTest(ScriptedLoadableModuleTest):
    def runTest(self):
        self.setUp()
        self.test_example()

    def setUp(self):
        slicer.mrmlScene.Clear()

    def test_example(self):
        """Slicer's transform agrees with the library, and a spoilt pair is rejected."""
        import numpy as np

        from GPWarpLib.registration import results
        from GPWarpLib.registration.example import load_example
        from GPWarpLib.scene import frames

        self.delayDisplay("Fitting the example")
        session = GPWarpLogic().session
        load_example(session)
        moving = session.parameters.moving_points
        moving.SetNthControlPointPosition(0, *np.add(moving.GetNthControlPointPosition(0), 30))
        session.update()
        mapping, transform = session.mapping, session.parameters.transform
        self.assertFalse(mapping.inliers[0])
        moved = frames.apply(transform.GetTransformFromParent(), frames.flip(mapping.fixed))
        np.testing.assert_allclose(frames.flip(moved), mapping(mapping.fixed), atol=0.1)
        warped = results.resample_volume(session, session.parameters.moving_volume)
        size = session.parameters.fixed_volume.GetImageData().GetDimensions()
        self.assertEqual(warped.GetImageData().GetDimensions(), size)
        self.delayDisplay("Passed")
