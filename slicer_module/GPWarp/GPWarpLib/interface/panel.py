"""The module's controls and their tooltips. What they do is in controller.py."""

import ctk
import qt
import slicer

from GPWarpLib.interface.table import PairTable
from GPWarpLib.registration.output import WARPABLE
from GPWarpLib.scene.markups import LIST

IMAGE = "vtkMRMLScalarVolumeNode"  # Colour images are a subclass.
CHOICES = {
    "outliers": {
        "auto": "Automatic",
        "ransac": "RANSAC",
        "mean-shift": "Mean shift",
        "none": "Off",
    },
    "kernel": {"multiscale": "Multiscale", "ard": "Squared exponential"},
}


class Panel:
    """Controls that show a stored parameter have that parameter's name."""

    def __init__(self, layout, scene):
        self._layout, self._scene = layout, scene
        self._add_inputs(self._section("Images and points"))
        self._add_pairs(self._section("Pairs"))
        self._add_view(self._section("View"))
        self._add_result(self._section("Result"))
        self._add_advanced(self._section("Advanced", collapsed=True))
        layout.addStretch(1)

    def _add_inputs(self, form):
        self.fixed_volume = self._selector([IMAGE], "The image that stays as it is. Optional.")
        self.moving_volume = self._selector([IMAGE], "The image to warp. Optional.")
        self.fixed_points = self._selector([LIST], "Landmarks in the fixed image.", "New list")
        self.moving_points = self._selector([LIST], "Their partners.", "New list")
        self.example = _button("Load example", "Load two brains with their landmarks.")
        form.addRow("Fixed image:", self.fixed_volume)
        form.addRow("Moving image:", self.moving_volume)
        form.addRow("Fixed points:", self.fixed_points)
        form.addRow("Moving points:", self.moving_points)
        form.addRow(self.example)

    def _add_pairs(self, form):
        self.place = _button("Place pairs", "Click in the fixed and the moving image in turn.")
        self.place.checkable = True
        self.confirm = _button("Confirm", "Accept the predicted partner where it is.")
        self.suggest = _button("Suggest next", "Go to where one more pair would help most.")
        self.instruction = _label("font-weight: bold")
        self.message = _label("background: rgba(255, 190, 0, 70); padding: 4px")
        self.table = PairTable()
        self.exclude = _button("Exclude", "Leave the selected pairs out, or take them back in.")
        self.pin = _button("Pin", "Trust the selected pairs, so that they are never rejected.")
        self.snap = _button("Snap", "Move the pair's moving point to where the images match best.")
        self.delete = _button("Delete", "Delete both points of the selected pairs.")
        self.undo = _button("Undo", "Undo the last change to the pairs.")
        self.redo = _button("Redo", "Redo what was undone.")
        self.summary = _label("")
        self.folding = _label("background: rgba(220, 50, 50, 110); padding: 4px")
        self.refine = _button("Refine", "Start from your pairs, and find many more in the images.")
        self.remove_matches = _button("Remove matches", "Go back to your own pairs.")
        self.progress = qt.QProgressBar()
        self.progress.toolTip = "How far refining has come."
        self.cancel = _button("Cancel", "Stop refining, and change nothing.")
        form.addRow(_row(self.place, self.confirm, self.suggest))
        for widget in (self.instruction, self.message, self.table.widget):
            form.addRow(widget)
        form.addRow(_row(self.exclude, self.pin, self.snap, self.delete))
        form.addRow(_row(self.undo, self.redo, self.refine, self.remove_matches))
        form.addRow(_row(self.progress, self.cancel))
        form.addRow(self.summary)
        form.addRow(self.folding)

    def _add_view(self, form):
        self.side_by_side = _button("Side by side", "Show the fixed, moving and blended images.")
        self.link_views = _check("Link views", "Scroll, pan and zoom the views together.")
        self.turn_view = _check(
            "Turn moving view", "Rotate and tilt the Moving view to show the Fixed view's plane."
        )
        self.two_colours = _check(
            "Two colours",
            "Add grey images as green and magenta, so that what disagrees is coloured.",
        )
        self.show_uncertainty = _check(
            "Uncertainty", "Colour the fixed image by the radius that holds 95% of true matches."
        )
        self.blend = qt.QSlider(qt.Qt.Horizontal)
        self.blend.maximum = 100
        self.blend.toolTip = "Fade the Result view from the fixed image to the warped one."
        form.addRow(_row(self.side_by_side, self.blend))
        form.addRow(_row(self.link_views, self.turn_view))
        form.addRow(_row(self.two_colours, self.show_uncertainty))

    def _add_result(self, form):
        self.data = self._selector(
            list(WARPABLE), "An image, segmentation, model or markup to warp.", "Moving image"
        )
        self.apply = _button("Apply transform", "Put the data under the transform, to follow it.")
        self.resample = _button("Resample", "Make a warped copy on the fixed image's grid.")
        self.save_transform = _button("Save transform…", "Write a file for ITK and SimpleITK.")
        self.export_mapping = _button("Export mapping…", "Write a file for `gpwarp apply`.")
        form.addRow("Data:", self.data)
        form.addRow(_row(self.apply, self.resample))
        form.addRow(_row(self.save_transform, self.export_mapping))

    def _add_advanced(self, form):
        self.outliers = _choice(
            "outliers",
            "The linear estimator that starts the search for wrong pairs. Each pair is then "
            "judged with the deformation allowed for. Off keeps all pairs.",
        )
        self.kernel = _choice(
            "kernel", "Multiscale suits anatomy. One squared exponential suits very smooth warps."
        )
        self.exact = _check(
            "Pass exactly through the points", "Otherwise the fit allows for errors in clicking."
        )
        self.mask = self._selector(
            ["vtkMRMLLabelMapVolumeNode"], "Refine and suggest only here, in the fixed image."
        )
        form.addRow("Outlier rejection:", self.outliers)
        form.addRow("Kernel:", self.kernel)
        form.addRow(self.exact)
        form.addRow("Mask:", self.mask)

    def _section(self, title, collapsed=False):
        section = ctk.ctkCollapsibleButton()
        section.text = title
        form = qt.QFormLayout(section)
        section.collapsed = collapsed
        self._layout.addWidget(section)
        return form

    def _selector(self, classes, tip, none="None"):
        selector = slicer.qMRMLNodeComboBox()
        selector.nodeTypes = classes
        selector.noneEnabled, selector.noneDisplay = True, none
        selector.addEnabled = selector.removeEnabled = False
        selector.toolTip = tip
        selector.setMRMLScene(self._scene)
        selector.setCurrentNode(None)
        return selector


def _button(text, tip):
    button = qt.QPushButton(text)
    button.toolTip = tip
    return button


def _check(text, tip):
    box = qt.QCheckBox(text)
    box.toolTip = tip
    return box


def _choice(name, tip):
    box = qt.QComboBox()
    box.addItems(list(CHOICES[name].values()))
    box.toolTip = tip
    return box


def _label(style):
    label = qt.QLabel()
    label.setTextFormat(qt.Qt.PlainText)  # It quotes the user's labels and file names.
    label.wordWrap, label.styleSheet = True, style
    return label


def _row(*widgets):
    row = qt.QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
