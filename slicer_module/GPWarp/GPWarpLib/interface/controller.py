"""Keeps the panel and the views in step with the session."""

import contextlib

from GPWarpLib.interface import layers, layout
from GPWarpLib.interface.navigation import Navigation
from GPWarpLib.interface.panel import CHOICES
from GPWarpLib.interface.placing import Placing
from GPWarpLib.interface.watching import Watcher, timer
from GPWarpLib.registration import assessment, matching
from GPWarpLib.registration.pairs import EXCLUDED, PINNED

SELECTORS = ("fixed_volume", "moving_volume", "fixed_points", "moving_points", "mask")
SWITCHES = ("exact", "link_views", "turn_view", "two_colours", "show_uncertainty")


class Controller:
    def __init__(self, session, panel):
        self.session, self.panel = session, panel
        self.navigation = Navigation(session)
        self.placing = Placing(session, self.navigation)
        self._layers = layers.Layers(session)
        self._watcher = Watcher(session, self._on_scene_changed)
        self._step_timer = timer(self._step)
        self._refinement = None
        self._problem = ""  # why the session cannot update, for as long as it cannot
        self._assessed = None
        self.refresh()

    def close(self):
        self.cancel_refining()
        self.placing.remove()
        self._layers.remove()
        self.navigation.stop()
        self._watcher.stop()

    def run(self, command, *arguments):
        """Do what the user asked, and show what the command says or why it failed."""
        self.refresh()
        self.session.notice = ""
        with self._explaining() as reasons:
            reasons.append(command(*arguments) or "")
        self.session.notice = reasons[0]
        self.refresh()

    def refresh(self):
        session, placing = self.session, self.placing
        with self._explaining() as reasons:
            pairs, notice = session.pairs, session.notice
            placing.name_new_points()
            session.update()
            if placing.proposal.dragged and self._watcher.held is None:
                placing.confirm()
            if session.pairs != pairs and session.notice == notice:
                session.notice = ""  # It is about something earlier.
        with self._explaining() as later, self.navigation.unlinked():
            self._layers.update()
        placing.update()
        self._confine_points()
        self._problem = " ".join(reasons + later)
        self._show_parameters()
        self._show_state()
        self._watcher.watch([placing.proposal.node])
        self._watcher.settle()

    def start_refining(self):
        self._refinement = matching.refine(self.session)
        self.panel.progress.value = 0
        self._step_timer.start()

    def cancel_refining(self):
        self._step_timer.stop()
        self._refinement = None

    def _step(self):
        """One short step, after which Slicer draws and takes clicks. A thread would starve."""
        with self._explaining() as said:
            try:
                self.panel.progress.value = round(100 * next(self._refinement))
                return self._step_timer.start()
            except StopIteration as stop:
                said.append(stop.value)
            finally:
                if not self._step_timer.active:
                    self._refinement = None
        self.run(said.pop)

    def _on_scene_changed(self, dragging):
        with self._explaining():
            if dragging and self.session.drag(self._watcher.held):
                return self._watcher.settle()
        self.refresh()

    @staticmethod
    @contextlib.contextmanager
    def _explaining():
        """Collect, in the list that is yielded, the message of a failure that the user can mend."""
        reasons = []
        try:
            yield reasons
        except (ValueError, OSError) as error:
            reasons.append(str(error)[:1].upper() + str(error)[1:])
        except RuntimeError as error:  # SimpleITK's, whose last line is the reason
            reasons.append(str(error).strip().rpartition("\n")[2])
        except MemoryError:
            reasons.append("There is not enough memory. Close other data, or crop the images.")

    def _confine_points(self):
        parameters, placing = self.session.parameters, self.placing
        for node in (parameters.fixed_points, placing.suggestion.node):
            layers.keep_out(node, layout.MOVING)
        layers.keep_out(parameters.fixed_matches, layout.MOVING, layout.RESULT)
        for node in (parameters.moving_points, parameters.moving_matches, placing.proposal.node):
            layers.keep_out(node, layout.FIXED, layout.RESULT)

    def _show_parameters(self):
        panel, parameters = self.panel, self.session.parameters
        for name in SELECTORS:
            getattr(panel, name).setCurrentNode(getattr(parameters, name))
        for name in SWITCHES:
            getattr(panel, name).checked = getattr(parameters, name)
        for name, choices in CHOICES.items():
            getattr(panel, name).currentIndex = list(choices).index(getattr(parameters, name))
        was_blocked = panel.blend.blockSignals(True)
        panel.blend.value = parameters.blend
        panel.blend.blockSignals(was_blocked)
        panel.blend.enabled = not layers.in_two_colours(self.session)

    def _show_state(self):
        panel, session = self.panel, self.session
        fitted, refining = session.mapping is not None, self._refinement is not None
        panel.table.show(session.pairs, assessment.verdicts(session))
        _say(panel.instruction, self._problem or self.placing.instruction)
        _say(panel.message, session.notice if session.notice != self._problem else "")
        if self._assessed != (session.mapping, session.volumes):
            self._assessed = session.mapping, session.volumes
            _say(panel.summary, "\n".join(assessment.summary(session)))
            _say(panel.folding, assessment.folding(session))
        panel.place.checked = self.placing.active
        panel.confirm.enabled = self.placing.proposal.position is not None
        panel.undo.enabled, panel.redo.enabled = session.history.can_undo, session.history.can_redo
        panel.refine.enabled = fitted and not refining
        panel.remove_matches.enabled = any(session.matches.nodes)
        panel.progress.visible = panel.cancel.visible = refining
        results = panel.apply, panel.resample, panel.save_transform, panel.export_mapping
        for button in (panel.suggest, *results):
            button.enabled = fitted
        self.show_selection()

    def show_selection(self):
        panel, pairs = self.panel, self.panel.table.selected
        marks = {pair.mark for pair in pairs}
        panel.exclude.text = "Include" if marks == {EXCLUDED} else "Exclude"
        panel.pin.text = "Unpin" if marks == {PINNED} else "Pin"
        panel.exclude.enabled = panel.pin.enabled = panel.delete.enabled = bool(pairs)
        panel.snap.enabled = len(pairs) == 1


def _say(label, text):
    label.text, label.visible = text, bool(text)
