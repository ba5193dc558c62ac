"""Someone at the module's panel, with a mouse and a keyboard."""

from unittest import mock

from PySide6 import QtCore, QtWidgets
from PySide6.QtTest import QTest

from .pythonqt import unwrap
from .widgets import ctkCollapsibleButton

LEFT = QtCore.Qt.MouseButton.LeftButton


class User:
    def __init__(self, desktop):
        self.desktop = desktop
        widget = desktop.open_module()
        self._panel, self.session = widget.panel, widget.logic.session
        self.table = unwrap(self._panel.table.widget)

    def control(self, name):
        return unwrap(getattr(self._panel, name))

    def view(self, name):
        return self.desktop.views[f"GPWarp{name}"]

    def reads(self, name):
        label = self.control(name)
        return label.text() if label.isVisible() else ""

    @property
    def rows(self):
        columns = range(self.table.columnCount())
        rows = range(self.table.rowCount())
        return [[self.table.item(row, column).text() for column in columns] for row in rows]

    @property
    def statuses(self):
        return [row[2] for row in self.rows]

    def press(self, name, turns=4):
        button = self.control(name)
        assert button.isEnabled() and button.isVisible(), f"{name} cannot be pressed"
        QTest.mouseClick(button, LEFT, pos=QtCore.QPoint(8, button.height() // 2))
        self.desktop.idle(turns)

    def key(self, name, key):
        QTest.keyClick(self.control(name), key)
        self.desktop.idle()

    def unfold(self):
        for section in self.desktop.panel.findChildren(ctkCollapsibleButton):
            section.collapsed = False
        self.desktop.idle()

    def pick(self, name, text):
        """Choose from a drop-down list."""
        box = self.control(name)
        assert box.findText(text) >= 0, f"{name} does not offer {text}"
        box.setCurrentText(text)
        box.activated.emit(box.currentIndex())
        self.desktop.idle()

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

    def wait_for_refining(self):
        while self.control("cancel").isVisible():
            self.desktop.idle()
