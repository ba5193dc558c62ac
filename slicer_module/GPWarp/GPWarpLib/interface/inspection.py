"""The slower checks of a fit, which run in the background after it."""

from GPWarpLib.interface.jobs import Job
from GPWarpLib.registration import checks


class Inspection:
    """Calls `changed()` when it has new `warnings`."""

    def __init__(self, session, changed):
        self._session, self._changed = session, changed
        self.job = Job(self._on_finished)
        self._folds = self._mistake = None
        self._revision = self._inputs = None  # what the warnings are about
        self._asked = None  # the same two, for the check that is under way

    @property
    def warnings(self):
        if not self._session.mapping or self._revision != self._session.revision:
            return []
        return [alert for alert in (self._mistake, self._folds) if alert]

    def update(self):
        session = self._session
        if not (self.job.active or session.mapping):
            self._inputs = self._asked = None  # They would keep deleted images in memory.
        if self.job.active or not session.mapping:
            return
        inputs = session.volumes, session.points.nodes, len(session.fitted)
        if (session.revision, inputs) != (self._revision, self._inputs):
            # Looking for exchanged sides copies the images, and moving a point cannot exchange
            # them. So it is done only for new inputs, or to see whether a mistake is mended.
            check_sides = inputs != self._inputs or bool(self._mistake)
            self._asked = session.revision, inputs
            self.job.start(self._steps(check_sides))

    def _steps(self, check_sides):
        if self._asked[0] == self._session.revision:
            return (yield from checks.inspection_steps(self._session, check_sides))
        self._asked = None, None
        return None

    def _on_finished(self, result, _reason):
        self._folds, self._mistake = result or (None, None)
        self._revision, self._inputs = self._asked
        self.update()
        self._changed()
