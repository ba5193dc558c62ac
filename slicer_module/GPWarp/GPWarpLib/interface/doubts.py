"""The list of the most doubtful places, and the cross that marks the one in view."""

from GPWarpLib.interface.hints import Hint
from GPWarpLib.registration import checks
from GPWarpLib.scene import frames


class Doubts:
    """The doubtful places, and the one that is shown.

    Placing a pair at one of them does not renew the list, because each place was chosen as if
    those before it had been given a pair.
    """

    def __init__(self, session, navigation):
        self._session, self._navigation = session, navigation
        self.cross = Hint(session.scene, "GPWarp doubtful place")
        self.places, self.index = [], -1
        self._listed_for = self._shown_for = None

    @property
    def names(self):
        return [f"{n}: within {radius:.2g} mm" for n, (_, radius) in enumerate(self.places, 1)]

    def next_steps(self):
        """Go to the next place. After the last, make a new list."""
        if self.index + 1 >= len(self.places):
            subject = self._subject()
            places = yield from checks.doubtful_steps(self._session)
            if subject != self._subject():
                return
            self.places, self.index = places, -1
        self.go(self.index + 1)

    def go(self, index):
        self.index = index
        self.mark(self.places[index][0])

    def mark(self, point):
        """Put the cross on any fixed point, and go there."""
        session = self._session
        self._listed_for, self._shown_for = self._subject(), (session.revision, len(session.pairs))
        self.cross.show(frames.flip(point), session.frame.parent, "?")
        self.cross.node.SetLocked(True)
        self._navigation.jump(session.frame.to_world(point)[0], None)

    def update(self):
        if self._listed_for != self._subject() or not self._session.mapping:
            self.places, self.index, self._shown_for = [], -1, None
        if self._shown_for != (self._session.revision, len(self._session.pairs)):
            self.cross.hide()

    def _subject(self):
        """All that the list depends on, apart from the pairs."""
        session, given = self._session, self._session.parameters
        frame = session.frame.stamp(given.fixed_volume) if given.fixed_volume else None
        return given.node, given.automatic, given.start, given.mask, frame
