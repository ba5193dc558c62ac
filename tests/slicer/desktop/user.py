"""Someone at the module's panel, with a mouse and a keyboard."""

import re
import threading
from unittest import mock

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtTest import QTest

from .pythonqt import unwrap
from .widgets import ctkCollapsibleButton

LEFT = QtCore.Qt.MouseButton.LeftButton


class User:
    def __init__(self, desktop):
        self.desktop = desktop
        widget = desktop.open_module()
        self._panel, self.session = widget.panel, widget.logic.session
        self._controller = widget.controller
        self.table = unwrap(self._panel.table.widget)

    def control(self, name):
        return unwrap(getattr(self._panel, name))

    def view(self, name):
        return self.desktop.views[f"GPWarp{name}"]

    def reads(self, name):
        label = self.control(name)
        text = label.text() if label.isVisible() else ""
        if label.textFormat() == QtCore.Qt.TextFormat.RichText:
            return QtGui.QTextDocumentFragment.fromHtml(text).toPlainText()
        return text

    def follow_link(self, name):
        label = self.control(name)
        label.linkActivated.emit(re.search('href="(.*?)"', label.text())[1])
        self.wait()

    def pick_from_menu(self, name, start):
        assert self.can_press(name), f"{name} cannot be pressed"
        actions = self.control(name).menu().actions()
        next(each for each in actions if each.text().startswith(start)).trigger()
        self.wait()

    def beside(self, name, part="message"):
        """The message, the progress bar or the Cancel button that serves a control."""
        return unwrap(getattr(self._panel.feedback[name], part))

    def told(self, name):
        return self.beside(name).text() if self.beside(name).isVisible() else ""

    @property
    def rows(self):
        columns = range(self.table.columnCount())
        rows = range(self.table.rowCount())
        return [[self.table.item(row, column).text() for column in columns] for row in rows]

    @property
    def statuses(self):
        return [row[2] for row in self.rows]

    def can_press(self, name):
        return self.control(name).isEnabled() and self.control(name).isVisible()

    def press(self, name, wait=True):
        assert self.can_press(name), f"{name} cannot be pressed"
        self._click(self.control(name))
        if wait:
            self.wait()

    def cancel(self, name):
        assert self.beside(name, "cancel").isVisible()
        self._click(self.beside(name, "cancel"))

    def _click(self, button):
        QTest.mouseClick(button, LEFT, pos=QtCore.QPoint(8, button.height() // 2))

    @property
    def is_waiting(self):
        """Whether anything goes on in the background."""
        return self._controller.job.active or self._controller.inspection.job.active

    def wait(self):
        self.desktop.idle()
        while self.is_waiting:
            self.desktop.idle()

    def wait_for_threads(self):
        """Cancelled work goes on until it next reports its progress."""
        for thread in threading.enumerate():
            if thread.name == "GPWarp":
                thread.join()
        self.wait()

    def shortcut(self, keys):
        QTest.keySequence(self.desktop.panel, QtGui.QKeySequence(keys))
        self.wait()

    def rename(self, row, text):
        self.table.editItem(self.table.item(row, 0))
        editor = self.table.findChild(QtWidgets.QLineEdit)
        editor.setText(text)
        QTest.keyClick(editor, QtCore.Qt.Key.Key_Return)
        self.wait()
        QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.Type.DeferredDelete)

    def sort(self, column):
        header = self.table.horizontalHeader()
        place = QtCore.QPoint(header.sectionPosition(column) + 20, 8)
        QTest.mouseClick(header.viewport(), LEFT, pos=place)
        self.desktop.idle()

    def key(self, name, key):
        QTest.keyClick(self.control(name), key)
        self.desktop.idle()

    def unfold(self):
        for section in self.desktop.panel.findChildren(ctkCollapsibleButton):
            section.collapsed = False
        self.desktop.idle()

    def pick(self, name, text):
        """Choose from a drop-down list."""
        self.desktop.idle()
        box = self.control(name)
        getattr(box, "relist", lambda: None)()  # The stand-in does not hear of new names.
        assert box.findText(text) >= 0, f"{name} does not offer {text}"
        box.setCurrentText(text)
        box.activated.emit(box.currentIndex())
        self.wait()

    def select(self, row, modifier=QtCore.Qt.KeyboardModifier.NoModifier):
        item = self.table.item(row, 0)
        self.table.scrollToItem(item)
        place = self.table.visualItemRect(item).center()
        QTest.mouseClick(self.table.viewport(), LEFT, modifier, place)
        self.desktop.idle()

    def save(self, name, path):
        """Press a button that asks for a file name, and answer."""
        with mock.patch.object(QtWidgets.QFileDialog, "getSaveFileName", return_value=str(path)):
            self.press(name)

    def click(self, view, ras):
        """Scroll a view to a point, and click it."""
        self.scroll_to(view, ras)
        self.view(view).click(ras)
        self.desktop.idle()

    def scroll_to(self, view, ras):
        self.view(view).node.JumpSliceByOffsetting(*ras)

    def drag(self, view, start, end, release=True):
        self.scroll_to(view, start)
        self.view(view).press(start)
        self.desktop.idle()
        self.view(view).hover(end)
        self.desktop.idle()
        if release:
            self.let_go(view)

    def let_go(self, view):
        self.view(view).release()
        self.view(view).leave()
        self.desktop.idle()
