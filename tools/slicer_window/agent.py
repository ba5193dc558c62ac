"""Runs inside Slicer, and answers the questions of `Window`, which come as files."""

import json
import os
import time
import traceback
from pathlib import Path

import numpy as np
import qt
import slicer

FOLDER = Path(os.environ["GPWARP_WINDOW"])


def module():
    return slicer.util.getModuleWidget("GPWarp")


def is_busy():
    widget = getattr(slicer.modules, "GPWarpWidget", None)
    controller = getattr(widget, "controller", None)
    return bool(controller and (controller.job.active or controller.inspection.job.active))


def on_screen(widget, point=None):
    """The screen's pixel at a widget's centre, or at a point of it. It is scrolled into sight."""
    point = point or qt.QPoint(widget.width // 2, widget.height // 2)
    for area in slicer.util.mainWindow().findChildren("QScrollArea"):
        if area.widget() and area.widget().isAncestorOf(widget):
            inside = widget.mapTo(area.widget(), point)
            area.ensureVisible(inside.x(), inside.y(), 0, 20)
    place = widget.mapToGlobal(point)
    return place.x(), place.y()


def control(name):
    """Where to click one of the panel's controls. Its section is opened."""
    parent = widget = getattr(module().panel, name)
    while parent := parent.parentWidget():
        if parent.inherits("ctkCollapsibleButton"):
            parent.collapsed = False
    assert widget.visible and widget.enabled, f"{name} cannot be pressed"
    return on_screen(widget, qt.QPoint(10, widget.height // 2))


def entry(text):
    """Where to click the entry that begins so, in the list or menu that is open."""
    popup = qt.QApplication.activePopupWidget()
    if popup.inherits("QMenu"):
        action = next(each for each in popup.actions() if each.text.startswith(text))
        return on_screen(popup, popup.actionGeometry(action).center())
    listing = popup.findChild("QAbstractItemView")
    rows = (listing.model().index(n, 0, listing.rootIndex()) for n in range(1000))
    index = next(each for each in rows if str(each.data()).startswith(text))
    listing.scrollTo(index)
    return on_screen(listing.viewport(), listing.visualRect(index).center())


def row(number):
    table = module().panel.table.widget
    table.scrollToItem(item := table.item(number, 0))
    return on_screen(table.viewport(), table.visualItemRect(item).center())


def view(name):
    return slicer.app.layoutManager().sliceWidget(f"GPWarp{name}")


def in_view(name, ras):
    """The screen's pixel at a point, to which the view is scrolled."""
    node, canvas = view(name).mrmlSliceNode(), view(name).sliceView()
    node.JumpSliceByOffsetting(*ras)
    x, y, *_ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()), [*ras, 1])
    return on_screen(canvas, qt.QPoint(round(x), canvas.height - 1 - round(y)))


def points(side):
    node = getattr(module().logic.session.parameters, f"{side}_points")
    return slicer.util.arrayFromMarkupsControlPoints(node, world=True).tolist()


def answer():
    """The value of the last line, which is an expression. The lines before it are statements."""
    beats.append((time.perf_counter(), is_busy()))
    if (question := FOLDER / "question").exists():
        *statements, last = question.read_text("utf-8").splitlines()
        question.unlink()
        try:
            exec("\n".join(statements), globals())
            reply = {"value": eval(last, globals())}
        except Exception:
            reply = {"error": traceback.format_exc()}
        (FOLDER / "draft").write_text(json.dumps(reply, default=str), "utf-8")
        (FOLDER / "draft").replace(FOLDER / "answer")


beats = []  # When the event loop turned, and whether the module was busy.
heart = qt.QTimer()
heart.connect("timeout()", answer)
heart.start(10)
