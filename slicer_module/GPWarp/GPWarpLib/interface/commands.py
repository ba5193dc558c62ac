"""What each control does. A command may return a sentence for the user, or steps that do."""

import contextlib
from pathlib import Path

import qt

from GPWarpLib.interface import layers, state
from GPWarpLib.interface.panel import CHOICES, SELECTORS, SWITCHES
from GPWarpLib.registration import choosing, editing, exports, matching, motion, results
from GPWarpLib.registration.example import load_example
from GPWarpLib.registration.pairs import CHECK, EXCLUDED, PINNED
from GPWarpLib.scene import sequences
from GPWarpLib.scene.markups import world_position


class Commands:
    def __init__(self, controller):
        self._controller = controller
        self._session, self._panel = session, panel = controller.session, controller.panel
        table = panel.table
        buttons = {
            "example": self._load_example,
            "register": self._register,
            "discard": lambda: editing.discard_automatic(session),
            "confirm": controller.placing.confirm,
            "next_doubt": controller.doubts.next_steps,
            "exclude": lambda: editing.toggle_mark(session, table.selected, EXCLUDED),
            "pin": lambda: editing.toggle_mark(session, table.selected, PINNED),
            "check": lambda: editing.toggle_mark(session, table.selected, CHECK),
            "snap": self._snap,
            "delete": lambda: editing.delete(session, table.selected),
            "undo": lambda: editing.undo(session),
            "redo": lambda: editing.redo(session),
            "side_by_side": controller.show_views,
            "apply": self._apply,
            "resample": self._resample,
            "save_transform": lambda: self._save(exports.save_transform, "transform.h5", ".tfm"),
            "export_mapping": lambda: self._save(exports.export_mapping, "mapping.json"),
            "save_report": lambda: self._save(exports.report_steps, "report.html"),
        }
        for name, command in buttons.items():
            self._connect(name, "clicked()", command)
        for place in set(panel.feedback.values()):
            place.cancel.connect(
                "clicked()", lambda: controller.run("register", controller.job.cancel)
            )
        for model, action in panel.motions.items():
            action.connect("triggered()", self._on_motion(model))
        self._connect("warning", "linkActivated(QString)", self._show_alert)
        self._connect("place", "clicked(bool)", self._place)
        self._connect("flicker", "clicked(bool)", self._flicker)
        for name in (*SELECTORS, "registration"):
            getattr(panel, name).connect("nodeActivated(vtkMRMLNode*)", self._on_activated(name))
        for name in SWITCHES:
            self._connect(name, "clicked(bool)", self._set, name)
        for name in CHOICES:
            self._connect(name, "activated(int)", self._set_choice, name)
        self._connect("blend", "valueChanged(int)", self._set, "blend")
        self._connect("doubts", "activated(int)", controller.doubts.go)
        table.widget.connect("itemSelectionChanged()", self._jump)
        table.widget.connect("cellClicked(int,int)", self._jump)
        table.widget.connect("cellChanged(int,int)", self._rename)
        table.widget.horizontalHeader().connect(
            "sectionClicked(int)", lambda column: controller.run("table", table.sort, column)
        )
        keys = {
            "Del": self._delete_by_key,
            "Ctrl+Z": buttons["undo"],
            "Ctrl+Y": buttons["redo"],
            "Ctrl+Shift+Z": buttons["redo"],
            "PgDown": lambda: self._step(1),
            "PgUp": lambda: self._step(-1),
        }
        self._shortcuts = [self._shortcut(*each) for each in keys.items()]

    def _connect(self, name, signal, command, *arguments):
        control, run = getattr(self._panel, name), self._controller.run
        control.connect(signal, lambda *values: run(name, command, *arguments, *values))

    def _shortcut(self, key, command):
        """It works anywhere in the window, for as long as the panel is shown."""
        shortcut = qt.QShortcut(self._panel.top)
        shortcut.setKey(qt.QKeySequence(key))
        shortcut.connect("activated()", lambda: self._controller.run("table", command))
        return shortcut

    def _on_activated(self, role):
        def choose(node):
            # A selector whose node is deleted moves to a neighbour, and may call that a choice.
            is_losing_nodes = self._controller.watcher.losing_nodes
            if not (is_losing_nodes or self._session.scene.IsBatchProcessing()):
                self._controller.run(role, self._choose, role, node)

        return choose

    def _on_motion(self, model):
        return lambda: self._controller.run("correct", self._correct, model)

    def _choose(self, role, node):
        session, parameters = self._session, self._session.parameters
        if role != "registration":
            session.choose(**{role: node})
        elif node:
            choosing.turn_to(session.scene, parameters, node)
        if role in choosing.IMAGES and all(parameters.subjects):
            self._controller.show_views()

    def _set(self, name, value):
        setattr(self._session.parameters, name, value)
        if name == "turn_view":
            self._controller.navigation.realign()
        if name in ("three_planes", "two_colours", "show_uncertainty") and value:
            self._controller.show_views()

    def _set_choice(self, name, index):
        self._set(name, list(CHOICES[name])[index])

    def _flicker(self, on):
        if on:
            self._controller.show_views()
        self._controller.layers.flicker(on)

    def _load_example(self):
        with _busy():
            load_example(self._session)
        self._controller.show_views()

    def _register(self):
        self._controller.placing.stop()
        said = yield from matching.register_steps(self._session)
        self._controller.navigation.realign()
        return said

    def _place(self, on):
        if not on:
            return self._controller.placing.stop()
        if all(self._session.parameters.subjects):
            self._controller.show_views()
        return self._controller.placing.start()

    def _jump(self):
        state.show_selection(self._panel)
        if len(pairs := self._panel.table.selected) == 1:
            positions = []
            for node, point in zip(self._session.points.nodes, pairs[0].points, strict=True):
                position = point.position if point else None
                positions.append(world_position(node, position) if node else None)
            self._controller.navigation.jump(*positions)

    def _show_alert(self, link):
        """Go to a finding's next place. If a pair is there, select it."""
        session, point = self._session, self._controller.alerts.next_place(link)
        places = session.input.fixed.tolist()
        if point not in places:
            return self._controller.doubts.mark(point)
        self._panel.table.select([session.fitted[places.index(point)]])
        return self._jump()

    def _step(self, by):
        """Go to the next pair in the table, or the one before."""
        table = self._panel.table
        if table.pairs:
            first_or_last = 0 if by > 0 else -1
            row = table.rows[0] + by if table.rows else first_or_last
            table.select([table.pairs[row % len(table.pairs)]])
            self._jump()

    def _rename(self, row):
        pair, label = self._panel.table.pairs[row], self._panel.table.take_label(row)
        self._controller.run("table", editing.rename, self._session, pair, label)

    def _delete_by_key(self):
        """In Slicer the key deletes the point under the cursor, so that pair comes first."""
        pairs = self._controller.pairs_under_cursor() or self._panel.table.selected
        editing.delete(self._session, pairs)

    def _snap(self):
        with _busy():
            for pair in self._panel.table.selected:
                matching.snap_pair(self._session, pair)
        self._controller.refresh()
        self._jump()

    def _data(self):
        node = self._session.parameters.data or self._session.parameters.moving_volume
        if node is None:
            raise ValueError("Choose the data to warp.")
        return node

    def _apply(self):
        node = self._data()
        results.apply_transform(self._session, node)
        return f"{node.GetName()} now follows {self._session.parameters.transform.GetName()}."

    def _resample(self):
        result = yield from results.resample_steps(self._session, self._data())
        layers.show_in_ordinary_views(self._session, self._session.resampled[0])
        return f"Made {result.GetName()}."

    def _correct(self, model):
        result = yield from motion.correct_steps(self._data(), model)
        layers.show_alone(sequences.proxy_of(result.images))
        made = f"Made {result.images.GetName()} and {result.transforms.GetName()}."
        return " ".join([*result.warnings, made])

    def _save(self, write, name, *others):
        """Ask for a file's name, and give it the suffix that it lacks."""
        name, window = Path(name), self._panel.top.window()
        suffixes = name.suffix, *others
        kinds = f"{name.stem.capitalize()} ({' '.join(f'*{suffix}' for suffix in suffixes)})"
        path = qt.QFileDialog.getSaveFileName(window, f"Save {name.stem}", str(name), kinds)
        if path and not path.lower().endswith(suffixes):
            path += name.suffix
            if Path(path).exists():  # The dialog asked about another name.
                raise ValueError(f"{path} exists. To replace it, choose it by its whole name.")
        return self._write(write, path) if path else None

    def _write(self, write, path):
        with _busy():
            steps = write(self._session, path)
        yield from steps or ()
        return f"Saved {path}."


@contextlib.contextmanager
def _busy():
    qt.QApplication.setOverrideCursor(qt.QCursor(qt.Qt.WaitCursor))
    try:
        yield
    finally:
        qt.QApplication.restoreOverrideCursor()
