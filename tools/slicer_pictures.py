"""Take the pictures of docs/slicer.md, by real clicks: python -m tools.slicer_pictures"""

from pathlib import Path

import numpy as np
from PySide6 import QtGui

from tests.slicer.desktop.application import Desktop, install
from tests.slicer.desktop.user import User
from tests.slicer.scenes import positions

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "pictures"


def save_views(user, name, rows=("",)):
    views = [[user.view(side + row) for side in ("Fixed", "Moving", "Result")] for row in rows]
    pixels = np.vstack([np.hstack([view.picture() for view in row]) for row in views])
    height, width, _ = pixels.shape
    image = QtGui.QImage(pixels.tobytes(), width, height, 3 * width, QtGui.QImage.Format_RGB888)
    assert image.save(str(FOLDER / f"slicer-{name}.jpg"), quality=75)


def main():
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

    user.pick("fixed_points", "New fixed list")
    user.pick("moving_points", "New moving list")
    user.press("register")
    user.press("turn_view")
    user.press("show_uncertainty")
    user.press("next_doubt")
    save_views(user, "uncertainty")
    user.press("show_uncertainty")

    user.press("place")
    user.view("Fixed").node.JumpSliceByCentering(*fixed[row] + (0, 0, 15))
    user.click("Fixed", fixed[row] + (17, 34, 15))
    save_views(user, "placing")
    user.press("confirm")
    user.press("place")

    desktop.view_size = (320, 230)
    user.press("three_planes")
    user.press("show_grid")
    user.select(0)
    save_views(user, "planes", ("", "Sagittal", "Coronal"))
    desktop.quit()


if __name__ == "__main__":
    main()
