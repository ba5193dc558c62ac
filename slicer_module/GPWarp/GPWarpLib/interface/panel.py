"""The module's controls and their tooltips. What they do is in commands.py."""

import ctk
import qt

from GPWarpLib.interface.controls import (
    Feedback,
    button,
    check,
    choice,
    grid,
    label,
    labelled,
    row,
    selector,
)
from GPWarpLib.interface.table import PairTable
from GPWarpLib.registration import parameters
from GPWarpLib.scene.drawings import SEGMENTATION
from GPWarpLib.scene.markups import LIST
from GPWarpLib.scene.nodes import WARPABLE
from GPWarpLib.scene.sequences import SEQUENCE
from GPWarpLib.scene.volumes import LABELS

SUBJECTS = "vtkMRMLScalarVolumeNode", "vtkMRMLModelNode"  # Colour images are a subclass.
TRANSFORMS = ("vtkMRMLTransformNode",)
CHOICES = {
    "model": {name: name.capitalize() for name in ("deformable", "affine", "similarity", "rigid")},
    "outliers": {
        "auto": "Automatic",
        "ransac": "RANSAC",
        "mean-shift": "Mean shift",
        "none": "Off",
    },
    "kernel": {"multiscale": "Multiscale", "ard": "Squared exponential"},
}
MOTIONS = {"rigid": "Rigid, as of a head", "deformable": "Deformable, as in breathing"}
SELECTORS = (
    *("fixed_volume", "moving_volume", "fixed_points", "moving_points"),
    *("start", "transform", "data", *parameters.DRAWINGS),
)
SWITCHES = (
    *("exact", "three_planes", "link_views", "turn_view", "two_colours"),
    *("show_uncertainty", "show_grid", "show_matches"),
)
_HELP_HEIGHT = 50  # Pixels.


class Panel:
    """Controls that show a stored parameter have that parameter's name."""

    def __init__(self, layout, scene):
        self._layout, self._scene = layout, scene
        self.feedback = {}  # for each control's name, where its messages go
        self.top = self._group(None, self._add_top)
        self.pairs = self._group("Pairs", self._add_pairs, collapsed=True)
        self._group("Result", self._add_result)
        self._group("View", self._add_view, collapsed=True)
        self._group("Inputs and output", self._add_inputs, collapsed=True)
        self._group("Advanced", self._add_advanced, collapsed=True)
        # With wrapped text in a panel, Slicer leaves no room for its Help section. This spacer
        # holds that room, and shrinks when the section opens.
        layout.addItem(
            qt.QSpacerItem(0, _HELP_HEIGHT, qt.QSizePolicy.Minimum, qt.QSizePolicy.Expanding)
        )
        layout.setStretch(layout.count() - 1, 1)

    def _group(self, title, fill, collapsed=False):
        """Add a section. The controls that `fill` adds share one `Feedback`, by default last."""
        group = ctk.ctkCollapsibleButton() if title else qt.QWidget()
        column, before = qt.QVBoxLayout(group), set(vars(self))
        feedback = fill(column) or Feedback(column)
        self.feedback |= dict.fromkeys(vars(self).keys() - before, feedback)
        if title:
            group.text, group.collapsed = title, collapsed
        self._layout.addWidget(group)
        return group

    def _add_top(self, column):
        scene = self._scene
        self.fixed_volume = selector(scene, SUBJECTS, "The image or model that stays as it is.")
        self.moving_volume = selector(scene, SUBJECTS, "The image or model to warp.")
        self.model = choice(CHOICES["model"].values(), "How freely the moving image may change.")
        self.register = button(
            "Register", "Let the images or models find the warp, from your pairs if any."
        )
        self.place = button("Place pairs", "Click in the fixed and the moving image in turn.")
        self.place.checkable = True
        self.confirm = button("Confirm", "Accept the predicted partner where it is.")
        self.example = button("Load example", "Load two brains with their landmarks.")
        self.discard = button("Discard result", "Forget what Register found, and keep your pairs.")
        self.warning = label("background: rgba(220, 50, 50, 110); padding: 4px")
        self.warning.setTextFormat(qt.Qt.RichText)
        self.warning.textInteractionFlags = qt.Qt.TextBrowserInteraction
        self.instruction, self.summary = label("font-weight: bold"), label("")
        self.next_doubt = button("Next doubtful place", "Go to where a pair would help most.")
        self.doubts = choice([], "The most doubtful places, with the 95% radius at each.")
        inputs = {"Fixed:": self.fixed_volume, "Moving:": self.moving_volume, "Model:": self.model}
        column.addLayout(labelled(inputs))
        column.addLayout(row(self.register, self.place, self.confirm, self.example))
        feedback = Feedback(column)
        for each in (self.warning, self.instruction, self.summary):
            column.addWidget(each)
        column.addLayout(row(self.next_doubt, self.doubts, self.discard))
        return feedback

    def _add_pairs(self, column):
        self.table = PairTable()
        self.exclude = button("Exclude", "Leave the selected pairs out, or take them back in.")
        self.pin = button("Pin", "Trust the selected pairs, so that they are never rejected.")
        self.check = button("Check point", "Measure the error at the selected pairs, unfitted.")
        self.snap = button("Snap", "Move the pair's moving point to where the images match best.")
        self.delete = button("Delete", "Delete both points of the selected pairs (Delete).")
        self.undo = button("Undo", "Undo the last change to the pairs, or Register (Ctrl+Z).")
        self.redo = button("Redo", "Redo what was undone (Ctrl+Y).")
        column.addWidget(self.table.widget)
        column.addLayout(row(self.exclude, self.pin, self.check, self.snap))
        column.addLayout(row(self.delete, self.undo, self.redo))

    def _add_result(self, column):
        tip = "An image, sequence, segmentation, model or markup to warp."
        self.data = selector(self._scene, [*WARPABLE, SEQUENCE], tip, "Moving image")
        self.resample = button("Resample", "Make a warped copy on the fixed image's grid.")
        self.apply = button("Apply transform", "Put the data under the transform, to follow it.")
        self.correct = button("Correct motion", "Align all frames of a sequence with the first.")
        self._motions = qt.QMenu(self.correct)
        self.motions = {model: self._motions.addAction(text) for model, text in MOTIONS.items()}
        self.correct.setMenu(self._motions)
        self.save_transform = button("Save transform…", "Write a file for ITK and SimpleITK.")
        self.export_mapping = button("Save mapping…", "Write a file for `gpwarp apply`.")
        self.save_report = button("Save report…", "Write a page of pictures and figures.")
        column.addLayout(labelled({"Data:": self.data}))
        column.addLayout(row(self.resample, self.apply, self.correct))
        column.addLayout(row(self.save_transform, self.export_mapping, self.save_report))

    def _add_view(self, column):
        self.side_by_side = button("Side by side", "Show the fixed, moving and blended images.")
        self.blend = qt.QSlider(qt.Qt.Horizontal)
        self.blend.maximum = 100
        self.blend.toolTip = "Fade the Result view from the fixed image to the warped one."
        self.three_planes = check("Three planes", "Show axial, sagittal and coronal rows.")
        self.link_views = check("Link views", "Scroll, pan and zoom each row's views together.")
        self.turn_view = check("Turn moving view", "Tilt the Moving view to the Fixed one's plane.")
        self.flicker = check("Flicker", "Show the two images in turn in the Result view.")
        self.two_colours = check("Two colours", "Add grey images as green and magenta.")
        self.show_grid = check("Deformed grid", "Draw a warped grid in the Result view.")
        self.show_uncertainty = check(
            "Uncertainty", "Colour the fixed image by the radius that holds 95% of true matches."
        )
        self.show_matches = check("Matches", "Show the points that Register matched.")
        column.addLayout(row(self.side_by_side, self.blend))
        switches = (
            (self.three_planes, self.link_views, self.turn_view),
            (self.flicker, self.two_colours, self.show_grid),
            (self.show_uncertainty, self.show_matches),
        )
        column.addLayout(grid(switches))

    def _add_inputs(self, column):
        """Each row of two has the fixed side on the left, as the views have."""
        scene, drawn = self._scene, (LABELS, SEGMENTATION)
        self.fixed_points = selector(scene, [LIST], "Fixed landmarks.", "New fixed list")
        self.moving_points = selector(scene, [LIST], "Their partners.", "New moving list")
        tip = "Register and look for doubt only in this part of the fixed image."
        self.mask = selector(scene, drawn, tip, "No fixed mask")
        tip = "Register only this part of the moving image."
        self.moving_mask = selector(scene, drawn, tip, "No moving mask")
        tip = "They guide Register, paired by name or by value. A hidden segment is left out."
        self.fixed_labels = selector(scene, drawn, f"Fixed structures. {tip}", "No fixed ones")
        self.moving_labels = selector(scene, drawn, f"Moving structures. {tip}", "No moving ones")
        tip = "A transform for the pairs or Register to correct."
        self.start = selector(scene, TRANSFORMS, tip)
        self.transform = selector(scene, TRANSFORMS, "The node to overwrite.", "New transform")
        rows = {
            "Points:": row(self.fixed_points, self.moving_points),
            "Masks:": row(self.mask, self.moving_mask),
            "Structures:": row(self.fixed_labels, self.moving_labels),
            "Start from:": self.start,
            "Output:": self.transform,
        }
        column.addLayout(labelled(rows))

    def _add_advanced(self, column):
        self.outliers = choice(
            CHOICES["outliers"].values(),
            "The linear estimator that starts the search for wrong pairs. Each pair is then "
            "judged with the deformation allowed for. Off keeps all pairs.",
        )
        self.kernel = choice(
            CHOICES["kernel"].values(),
            "Multiscale suits anatomy. One squared exponential suits very smooth warps.",
        )
        self.exact = check(
            "Pass exactly through the points", "Otherwise the fit allows for errors in clicking."
        )
        self.registration = selector(
            self._scene, [parameters.CLASS], "The registration to work on."
        )
        self.registration.showHidden = True
        self.registration.addAttribute(parameters.CLASS, "ModuleName", parameters.MODULE)
        names = "Registration:", "Outlier rejection:", "Kernel:"
        boxes = self.registration, self.outliers, self.kernel
        column.addLayout(labelled(dict(zip(names, boxes, strict=True))))
        column.addWidget(self.exact)
