"""The harness is only worth having if it fails where Slicer would."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer


@pytest.mark.parametrize(
    "pyside_only",
    [
        lambda: qt.QLabel("a").text(),
        lambda: qt.QLabel(text="a"),
        lambda: setattr(qt.QLabel(), "extra", 1),
        lambda: qt.QSlider().setValue(np.int64(1)),
        lambda: qt.QPushButton().connect("clicked(int)", print),
        lambda: slicer.qMRMLNodeComboBox().addItems(["a"]),
        lambda: slicer.qMRMLNodeComboBox().count,
    ],
)
def test_what_pythonqt_refuses_is_refused(pyside_only):
    with pytest.raises((AttributeError, TypeError, ValueError)):
        pyside_only()


def test_exceptions_in_slots_and_observers_surface(desktop):
    button = qt.QPushButton()
    button.connect("clicked()", lambda: 1 / 0)
    desktop.scene.AddObserver("ModifiedEvent", lambda *_: 1 / 0)
    for trigger in (button.click, desktop.scene.Modified):
        trigger()
        with pytest.raises(ZeroDivisionError):
            desktop.idle()
    desktop.scene.RemoveObservers("ModifiedEvent")


def test_without_system_libraries_the_tests_skip_and_name_them():
    script = (
        "import ctypes.util, pytest; ctypes.util.find_library = lambda name: None; "
        f"pytest.main([{str(Path(__file__).parent)!r}, '-rs', '-n0', '-p', 'no:cacheprovider'])"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "apt-get install libgl1 libegl1" in output
    assert "skipped" in output.splitlines()[-1]
    assert "error" not in output.splitlines()[-1]
