"""The parts that the panel is built from."""

import contextlib

import qt
import slicer


class Feedback:
    """The place, beside a group of controls, for their progress and their message."""

    def __init__(self, form):
        self.message = label("background: rgba(255, 190, 0, 70); padding: 4px")
        self.progress = qt.QProgressBar()
        self.cancel = button("Cancel", "Stop, and change nothing.")
        self._busy = qt.QWidget()
        line = row(self.progress, self.cancel)
        self._busy.setLayout(line)
        line.setContentsMargins(0, 0, 0, 0)
        form.addWidget(self._busy)
        form.addWidget(self.message)

    def show(self, text, busy):
        say(self.message, text)
        self._busy.visible = busy


@contextlib.contextmanager
def silenced(widget):
    """Change a widget without the signals that the user's change would give."""
    was_blocked = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(was_blocked)


def say(target, text):
    target.text, target.visible = text, bool(text)


def selector(scene, classes, tip, none="None"):
    box = slicer.qMRMLNodeComboBox()
    box.nodeTypes = list(classes)
    box.noneEnabled, box.noneDisplay = True, none
    box.addEnabled = box.removeEnabled = False
    box.toolTip = tip
    box.setMRMLScene(scene)
    box.setCurrentNode(None)
    return box


def button(text, tip):
    control = qt.QPushButton(text)
    control.toolTip = tip
    return control


def check(text, tip):
    box = qt.QCheckBox(text)
    box.toolTip = tip
    return box


def choice(texts, tip):
    box = qt.QComboBox()
    box.addItems(list(texts))
    box.toolTip = tip
    return box


def label(style):
    text = qt.QLabel()
    text.setTextFormat(qt.Qt.PlainText)  # It quotes the user's labels and file names.
    text.wordWrap, text.styleSheet = True, style
    policy = text.sizePolicy
    policy.setHorizontalPolicy(qt.QSizePolicy.Ignored)  # Slicer would widen the panel to suit it.
    text.sizePolicy = policy
    return text


def row(*widgets):
    line = qt.QHBoxLayout()
    for widget in widgets:
        line.addWidget(widget)
    return line


def grid(rows):
    cells = qt.QGridLayout()
    for number, widgets in enumerate(rows):
        for column, widget in enumerate(widgets):
            cells.addWidget(widget, number, column)
    return cells


def labelled(controls):
    """Controls one above the other, each after its name."""
    form = qt.QFormLayout()
    form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    for name, control in controls.items():
        form.addRow(name, control)
    return form
