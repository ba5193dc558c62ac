"""The red box. Each serious finding that has places ends in a link, which goes to each in turn."""

import html

from GPWarpLib.interface.controls import say


class Alerts:
    def __init__(self, box):
        self._box = box
        self._shown, self._visits = [], []

    def show(self, alerts):
        if alerts != self._shown:
            self._shown, self._visits = alerts, [0] * len(alerts)
        say(self._box, "<br>".join(map(self._line, range(len(alerts)))))

    def next_place(self, link):
        """The fixed point that a link leads to this time."""
        number = int(link)
        places, visits = self._shown[number].places, self._visits[number]
        self._visits[number] += 1
        return places[visits % len(places)]

    def _line(self, number):
        text, places = self._shown[number]
        line = html.escape(text, quote=False)
        if not places:
            return line
        upcoming = self._visits[number] % len(places) + 1
        caption = f"Show {upcoming} of {len(places)}" if len(places) > 1 else "Show"
        return f'{line} <a href="{number}">{caption}</a>'
