"""Do the tutorial of docs/slicer.md in the application, and take its pictures.

python -m tools.slicer_pictures SLICER
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tools.slicer_window import Window

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "pictures"
VIEWS = "slicer.app.layoutManager().viewport()"


def resize(window, height):
    window.ask(f"slicer.util.mainWindow().resize(1620, {height})")


def save(window, name, widget=VIEWS):
    window.point_at(5, 5)
    window.wait()
    window.save_picture(FOLDER / f"slicer-{name}.jpg", widget)


def tutorial(window):
    window.ask("slicer.util.setDataProbeVisible(False), slicer.util.setStatusBarVisible(False)")
    resize(window, 830)
    window.press("example")
    fixed, moving = (np.array(window.ask(f"points({side!r})")) for side in ("fixed", "moving"))
    row = int(np.linalg.norm(fixed - fixed.mean(axis=0), axis=1).argmin())
    window.click(f"row({row})")
    window.drag("Moving", moving[row].tolist(), np.add(moving[row], (18, 14, 0)).tolist())
    assert f"Check P{row + 1}" in window.reads("instruction")
    window.press("two_colours")
    window.click(f"row({row})")
    window.ask("on_screen(module().panel.fixed_volume)")
    save(window, "outlier", "slicer.util.mainWindow()")
    window.press("undo")
    window.press("two_colours")

    resize(window, 540)
    window.pick("fixed_points", "New")
    window.pick("moving_points", "New")
    for button in "register", "turn_view", "show_uncertainty", "next_doubt":
        window.press(button)
    save(window, "uncertainty")
    window.press("show_uncertainty")

    window.press("place")
    window.ask(
        f"module().controller.navigation.jump({np.add(fixed[row], (0, 0, 15)).tolist()}, None)"
    )
    window.click(f"in_view('Fixed', {np.add(fixed[row], (17, 34, 15)).tolist()})")
    save(window, "placing")
    window.press("confirm")
    window.press("place")

    resize(window, 900)
    window.press("three_planes")
    window.press("show_grid")
    window.click("row(0)")
    save(window, "planes")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        window = Window(folder).start(sys.argv[1])
        try:
            tutorial(window)
        finally:
            window.process.kill()
