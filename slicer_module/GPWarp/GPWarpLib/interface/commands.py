"""What each control does. A command may return a sentence for the user."""

import contextlib
from pathlib import Path

import qt

from GPWarpLib.interface import layout
from GPWarpLib.interface.controller import SELECTORS, SWITCHES
from GPWarpLib.interface.navigation import world_position
from GPWarpLib.interface.panel import CHOICES
from GPWarpLib.registration import editing, matching, results
from GPWarpLib.registration.example import load_example
from GPWarpLib.registration.pairs import EXCLUDED, PINNED


class Commands:
    def __init__(self, controller):
        self._controller = controller
        self._session, self._panel = session, panel = controller.session, controller.panel
        table, placing = panel.table, controller.placing
        buttons = {
            "example": self._load_example,
            "confirm": placing.confirm,
            "suggest": placing.suggest,
            "exclude": lambda: editing.toggle_mark(session, table.selected, EXCLUDED),
            "pin": lambda: editing.toggle_mark(session, table.selected, PINNED),
            "snap": self._snap,
            "delete": lambda: editing.delete(session, table.selected),
            "undo": lambda: editing.undo(session),
            "redo": lambda: editing.redo(session),
            "refine": controller.start_refining,
            "cancel": controller.cancel_refining,
            "remove_matches": lambda: editing.remove_matches(session),
            "side_by_side": lambda: layout.show(session.scene),
            "apply": self._apply,
            "resample": self._resample,
            "save_transform": self._save_transform,
            "export_mapping": self._export_mapping,
        }
        for name, command in buttons.items():
            self._connect(name, "clicked()", command)
        self._connect("place", "clicked(bool)", self._place)
        # These signals come only from the user. When a node is deleted, a selector moves to its
        # neighbour and signals a change, which must not make the neighbour an input.
        for name in SELECTORS:
            self._connect(name, "nodeActivated(vtkMRMLNode*)", self._choose, name)
        for name in SWITCHES:
            self._connect(name, "clicked(bool)", self._set, name)
        for name in CHOICES:
            self._connect(name, "activated(int)", self._set_choice, name)
        self._connect("blend", "valueChanged(int)", self._set, "blend")
        table.widget.connect("itemSelectionChanged()", self._jump)
        table.widget.connect("cellClicked(int,int)", self._jump)

    def _connect(self, name, signal, command, *arguments):
        control = getattr(self._panel, name)
        control.connect(signal, lambda *values: self._controller.run(command, *arguments, *values))

    def _choose(self, role, node):
        self._session.choose(**{role: node})
        if role.endswith("volume") and all(self._session.volumes):
            layout.show(self._session.scene)

    def _set(self, name, value):
        setattr(self._session.parameters, name, value)
        if name == "turn_view":
            self._controller.navigation.realign()
        if name in ("two_colours", "show_uncertainty") and value:
            layout.show(self._session.scene)

    def _set_choice(self, name, index):
        self._set(name, list(CHOICES[name])[index])

    def _load_example(self):
        with _busy():
            load_example(self._session)
        layout.show(self._session.scene)

    def _place(self, on):
        if not on:
            return self._controller.placing.stop()
        if all(self._session.volumes):
            layout.show(self._session.scene)
        return self._controller.placing.start()

    def _jump(self):
        self._controller.show_selection()
        if len(pairs := self._panel.table.selected) == 1:
            lists = self._session.matches if pairs[0].automatic else self._session.points
            ends = zip(lists.nodes, pairs[0][:2], strict=True)
            positions = [node and world_position(node, end and end.position) for node, end in ends]
            self._controller.navigation.jump(*positions)

    def _snap(self):
        with _busy():
            for pair in self._panel.table.selected:
                matching.snap_pair(self._session, pair)
        self._controller.refresh()
        self._jump()

    def _data(self):
        node = self._panel.data.currentNode() or self._session.volumes[1]
        if node is None:
            raise ValueError("Choose the data to warp.")
        return node

    def _apply(self):
        results.apply_transform(self._session, node := self._data())
        return f"{node.GetName()} now follows {self._session.parameters.transform.GetName()}."

    def _resample(self):
        with _busy():
            return f"Made {results.resample_volume(self._session, self._data()).GetName()}."

    def _save_transform(self):
        return self._save(results.save_transform, "transform.h5", "ITK transform (*.h5 *.tfm)")

    def _export_mapping(self):
        return self._save(results.export_mapping, "mapping.json", "gpwarp mapping (*.json)")

    def _save(self, write, name, kinds):
        window = self._panel.data.window()
        if path := qt.QFileDialog.getSaveFileName(window, f"Save {Path(name).stem}", name, kinds):
            with _busy():
                write(self._session, path)
            return f"Saved {path}."
        return None


@contextlib.contextmanager
def _busy():
    qt.QApplication.setOverrideCursor(qt.QCursor(qt.Qt.WaitCursor))
    try:
        yield
    finally:
        qt.QApplication.restoreOverrideCursor()
