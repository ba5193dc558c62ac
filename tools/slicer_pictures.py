"""Follow the tutorial in docs/slicer.md by real clicks, and take its pictures."""

import sys
from pathlib import Path

import numpy as np
from PySide6 import QtGui

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))
from tests.slicer.desktop.application import Desktop, install  # noqa: E402
from tests.slicer.desktop.user import User  # noqa: E402
from tests.slicer.scenes import positions  # noqa: E402

FOLDER = ROOT / "docs" / "pictures"


def save_views(user, name):
    pixels = np.hstack([user.view(view).picture() for view in ("Fixed", "Moving", "Result")])
    height, width, _ = pixels.shape
    image = QtGui.QImage(pixels.tobytes(), width, height, 3 * width, QtGui.QImage.Format_RGB888)
    assert image.save(str(FOLDER / f"slicer-{name}.jpg"), quality=75)


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    install()
    desktop = Desktop((320, 380))
    desktop.start()
    user = User(desktop)
    user.press("example")
    fixed, moving = map(positions, user.session.points.nodes)

    row = int(np.linalg.norm(fixed - fixed.mean(axis=0), axis=1).argmin())
    user.drag("Moving", moving[row], moving[row] + (18, 14, 0))
    user.press("two_colours")
    user.select(row)
    save_views(user, "outlier")
    user.select(row - 1)
    desktop.panel.resize(420, desktop.panel.layout().heightForWidth(420))
    desktop.idle()
    assert desktop.panel.grab().save(str(FOLDER / "slicer-panel.png"))
    user.press("undo")
    user.press("two_colours")

    user.press("show_uncertainty")
    user.press("suggest")
    user.view("Fixed").node.JumpSliceByCentering(
        *fixed[row, :2] + (12, 0), user.view("Fixed").centre[2]
    )
    save_views(user, "uncertainty")
    user.press("show_uncertainty")

    user.press("turn_view")
    user.select(row)
    user.press("place")
    user.click("Fixed", fixed[row] + (20, 30, 0))
    save_views(user, "placing")
    desktop.quit()


if __name__ == "__main__":
    main()
