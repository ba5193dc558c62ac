"""Keeps the panel and the views in step with the session."""

import inspect

from GPWarpLib.interface import layers, layout, state
from GPWarpLib.interface.alerts import Alerts
from GPWarpLib.interface.controls import say
from GPWarpLib.interface.doubts import Doubts
from GPWarpLib.interface.framing import Framing
from GPWarpLib.interface.inspection import Inspection
from GPWarpLib.interface.jobs import Job, collecting_failures
from GPWarpLib.interface.navigation import Navigation
from GPWarpLib.interface.overlays import Overlays
from GPWarpLib.interface.placing import Placing
from GPWarpLib.interface.watching import Watcher
from GPWarpLib.registration import assessment

_PUT_BACK = "These views keep their own images. To see another, choose one of Slicer's layouts."


class Controller:
    def __init__(self, session, panel):
        self.session, self.panel = session, panel
        self.watcher = Watcher(session, self._on_scene_changed)
        self.navigation = Navigation(session)
        self.placing = Placing(session, self.navigation)
        self.doubts = Doubts(session, self.navigation)
        self.alerts = Alerts(panel.warning)
        self._framing = Framing(self.navigation)
        self.layers = layers.Layers(session, self._framing, self.watcher.notify_soon)
        self._overlays = Overlays(session)
        self.inspection = Inspection(session, self._show_state)
        self.job = Job(self._on_job_finished, self._on_job_progressed)
        self._job_place = None  # where the job's progress is shown
        self._message = None, ""  # its place, and its text
        self._problem = ""  # why the session cannot update, for as long as it cannot
        self._had_pairs = False
        self.refresh()

    @property
    def rows(self):
        """The layout that suits the registration."""
        if any(self.session.models) and not any(self.session.volumes):
            return layout.MODELS
        return layout.THREE_PLANES if self.session.parameters.three_planes else layout.ONE_PLANE

    def show_views(self):
        self.session.parameters.writable()
        layout.show(self.session.scene, self.rows)
        layers.show_in_ordinary_views(self.session)

    def leave(self):
        self.placing.stop()
        self.layers.flicker(False)
        self.refresh()

    def close(self):
        for job in (self.job, self.inspection.job):
            job.cancel()
        for part in (self.placing, self.doubts.cross, self.layers, self._overlays):
            part.remove()
        for part in (self.navigation, self._framing, self.watcher):
            part.stop()

    def run(self, control, command, *arguments):
        """Do what the user asked of a control, and show beside it what the command says, or why
        it failed. A command that returns a generator goes on in steps.
        """
        place, said = self.panel.feedback[control], []
        self.refresh()
        self._message = None, ""
        with collecting_failures(said):
            result = command(*arguments)
            if not inspect.isgenerator(result):
                said.append(result or "")
            elif not self.job.active:
                self._job_place, place.progress.value = place, 0
                self.job.start(result)
        self.refresh(place, "".join(said))

    def refresh(self, place=None, said=""):
        """Catch up with the scene. What there is to say goes in `place`, or else at the top."""
        session, placing, reasons = self.session, self.placing, []
        with collecting_failures(reasons):
            before = session.pairs, session.parameters.stored
            placing.name_new_points()
            session.update()
            if placing.proposal.dragged and self.watcher.held is None:
                placing.confirm()
            if (session.pairs, session.parameters.stored) != before:
                self._message = None, ""  # It is about something earlier.
        self._update_views(reasons)
        problem = " ".join(dict.fromkeys(reasons))
        notice, session.notice = session.notice, ""
        top = self.panel.feedback["register"]
        is_at_top = place in (None, top)
        if not is_at_top and problem != self._problem:
            said = said or problem
        if text := " ".join(filter(None, (said, notice))):
            is_shown_already = is_at_top and text == problem  # The instruction there says it.
            self._message = place or top, "" if is_shown_already else text
        self._problem = problem
        self.inspection.update()
        state.show_parameters(self.panel, session)
        self._show_state()
        self.watcher.watch([placing.proposal.node])
        self.watcher.settle()

    def _update_views(self, reasons):
        session = self.session
        has_inputs = any((*session.parameters.subjects, *session.points.nodes))
        layout.follow(session.scene, self.rows if has_inputs else None)
        with collecting_failures(reasons), self.navigation.unlinked():
            framed = self._framing.count
            if self.layers.update():
                session.notice = session.notice or _PUT_BACK
            if self._framing.count != framed:
                self.navigation.realign()
        self.placing.update()
        self.doubts.update()
        with collecting_failures(reasons):
            self._overlays.update([self.doubts.cross.node], [self.placing.proposal.node])

    def _on_job_progressed(self, fraction):
        self._job_place.progress.value = round(100 * fraction)

    def _on_job_finished(self, result, reason):
        self.refresh(self._job_place, reason or result or "")

    def _on_scene_changed(self, dragging):
        held = self.watcher.held
        with collecting_failures([]):
            if dragging and self.session.drag(held):
                pairs = self.pairs_under_cursor()
                if pairs not in ([], self.panel.table.selected):
                    self.panel.table.select(pairs)
                return self.watcher.settle()
        self.refresh()

    def pairs_under_cursor(self):
        displays = [node.GetDisplayNode() if node else None for node in self.session.points.nodes]
        active = [display.GetActiveControlPoint() if display else None for display in displays]
        return [
            pair
            for pair in self.session.pairs
            if any(pair[side] and pair[side].index == active[side] for side in (0, 1))
        ]

    def _show_state(self):
        panel, session = self.panel, self.session
        panel.table.show(session.pairs, assessment.verdicts(session))
        if bool(session.pairs) != self._had_pairs:
            self._had_pairs, panel.pairs.collapsed = bool(session.pairs), not session.pairs
        serious, others = assessment.summary(session)
        serious = self.inspection.warnings + serious
        self.alerts.show(serious)
        say(panel.summary, " ".join(others))
        say(panel.instruction, self._problem or self._instruction(serious))
        for place in set(panel.feedback.values()):
            text = self._message[1] if place is self._message[0] else ""
            place.show(text, self.job.active and place is self._job_place)
        panel.place.checked = self.placing.active
        panel.confirm.visible = self.placing.proposal.position is not None
        panel.flicker.checked = self.layers.flickering
        state.show_doubts(panel, self.doubts)
        state.show_buttons(panel, session, self.job.active)

    def _instruction(self, serious):
        at_top = self.job.active and self._job_place is self.panel.feedback["register"]
        if at_top and not self.session.mapping:
            return "Registering. You can go on looking at the images."
        if self.doubts.cross.position and not self.session.waiting_pair:
            return "If the images disagree near the pink cross, place a pair there."
        if self.placing.instruction:
            return self.placing.instruction
        if serious:
            return "Do not use this result before you have looked into the red warning."
        return assessment.next_step(self.session)
